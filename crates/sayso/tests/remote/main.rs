//! Remote models, against servers on loopback.
#![cfg(test)]

mod conformance;
mod gate;
mod server;
#[expect(dead_code, reason = "only its gate is tested")]
#[path = "../../examples/tool_gate.rs"]
mod tool_gate;
