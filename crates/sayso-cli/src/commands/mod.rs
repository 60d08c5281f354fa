//! One module for each command. A command parses, calls the library and prints.

pub mod check;
pub mod eval;
pub mod explain;
pub mod init;
pub mod scan;
mod score;
mod tools;
