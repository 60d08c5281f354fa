//! A wrapped tool that runs only when the person at the terminal says yes.

use std::io;

use sayso::policies::{Approval, Context, ToolMetadata, ToolPolicy};
use sayso::{Call, Error, Gate};
use serde_json::json;

/// What the model is told.
fn deploy(approves: impl Fn(&Context) -> bool + Send + Sync + 'static) -> Result<String, Error> {
    let gate = Gate::builder()
        .without_judge()
        .tool_metadata("deploy", ToolMetadata::new().requires_approval())
        .tool_policy("person", Approval::by(approves).for_tools(["deploy"]))
        .build()?;
    let tool = gate.wrap(|call| format!("deployed {}", call.arguments()));
    Ok(tool(&Call::new("deploy", json!({"to": "staging"}))).unwrap_or_else(|denial| denial.to_string()))
}

fn main() -> Result<(), Error> {
    let result = deploy(|context| {
        println!("Run {:?} with {:?}? [y/N]", context.tool(), context.arguments().to_string());
        io::stdin().lines().next().is_some_and(|line| line.is_ok_and(|line| line.trim() == "y"))
    })?;
    println!("{result}");
    Ok(())
}

#[test]
fn it_runs_only_on_a_yes() {
    assert_eq!(deploy(|_| true).unwrap(), r#"deployed {"to":"staging"}"#);
    assert_eq!(deploy(|_| false).unwrap(), r#"{"error":"Tool call denied by policy","reason":"block: denied"}"#);
}
