//! One module for each command. A command parses, calls the library and prints.

pub mod approvals;
pub mod calibrate;
pub mod check;
pub mod doctor;
pub mod eval;
pub mod explain;
mod export;
pub mod grants;
pub mod hook;
pub mod init;
pub mod label;
pub mod log;
pub mod mcp;
pub mod replay;
pub mod scan;
mod score;
pub mod serve;
mod summary;
pub mod sweep;
pub mod token;
mod tools;
pub mod trust;
