//! Blocks tools above a risk level. A tool that nobody has rated asks.

use sayso::policies::{MaxRisk, Risk, ToolMetadata};
use sayso::{Call, Error, Gate, Verdict};
use serde_json::json;

fn verdicts() -> Result<Vec<Verdict>, Error> {
    let gate = Gate::builder()
        .without_judge()
        .tool_metadata("read_*", ToolMetadata::new().risk_level(Risk::Low))
        .tool_metadata("delete_database", ToolMetadata::new().risk_level(Risk::High))
        .tool_policy("risk", MaxRisk(Risk::Medium))
        .build()?;
    Ok(["read_file", "delete_database", "rotate_keys"].map(|tool| gate.check(&Call::new(tool, json!({})))).into())
}

fn main() -> Result<(), Error> {
    verdicts()?.iter().for_each(|verdict| println!("{:16} {verdict}", verdict.tool()));
    Ok(())
}

#[test]
fn it_gives_its_outcomes() {
    let outcomes: Vec<String> = verdicts().unwrap().iter().map(|verdict| verdict.outcome().to_string()).collect();
    assert_eq!(outcomes, ["allow", "block", "ask"]);
}
