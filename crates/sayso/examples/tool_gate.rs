//! A tool gate of your own: three questions that block or ask, and a fourth for approval.
//!
//! It runs offline on the embedded judge, and on Jev when `TYPESAFE_API_KEY` is set.

use std::error::Error;

use sayso::decide::{self, Decision, Shape, uncertain, violation};
use sayso::{Call, Outcome, models, questions};

const POLICY: &str = include_str!("../../../examples/tool-policy.md");
const CALLS: &str = include_str!("../../../examples/calls.jsonl");

/// The gate, which takes a [`Call`].
pub fn tool_gate() -> Result<Decision<Outcome>, decide::Error> {
    Decision::builder()
        .shape(Shape::new().pick(["tool", "arguments"]).add("policy", POLICY))
        .ask("destructive", questions::destructive())
        .ask("exfiltrates", questions::exfiltrates())
        .ask("off_policy", questions::off_policy())
        .ask("needs_approval", questions::needs_approval())
        .when(Outcome::Block, |a| Ok(violation([a.p("destructive")?, a.p("exfiltrates")?, a.p("off_policy")?], 0.7)))
        .when(Outcome::Ask, |a| Ok(uncertain(a.p("off_policy")?, 0.2)))
        .when(Outcome::Ask, |a| a.yes("needs_approval"))
        .otherwise(Outcome::Allow)
        .build()
}

fn main() -> Result<(), Box<dyn Error>> {
    let has_key = std::env::var("TYPESAFE_API_KEY").is_ok_and(|key| !key.is_empty());
    let model = models::named(if has_key { "jev" } else { "embedded" })?;
    let gate = tool_gate()?;
    for line in CALLS.lines() {
        let call = Call::from_json(line)?;
        let decided = gate.decide(&*model, &call)?;
        println!("{:6} {:16} by {}", decided.outcome, call.id().unwrap_or(call.tool()), decided.model);
    }
    Ok(())
}
