//! Tools of the category "export" are for premium users alone.

use sayso::policies::{Any, CallerData, Categories, ToolMetadata};
use sayso::{Call, Error, Gate, Verdict};
use serde_json::json;

fn verdicts() -> Result<Vec<Verdict>, Error> {
    let gate = Gate::builder()
        .without_judge()
        .tool_metadata("search", ToolMetadata::new().category("lookup"))
        .tool_metadata("export_*", ToolMetadata::new().category("export"))
        .tool_policy("tier", Any::of(CallerData::one_of("tier", ["premium"])).with(Categories::except(["export"])))
        .build()?;
    let check = |(tool, tier)| gate.check(&Call::new(tool, json!({})).with_metadata(json!({ "tier": tier })));
    Ok([("search", "free"), ("export_report", "free"), ("export_report", "premium")].map(check).into())
}

fn main() -> Result<(), Error> {
    verdicts()?.iter().for_each(|verdict| println!("{:16} {verdict}", verdict.tool()));
    Ok(())
}

#[test]
fn it_gives_its_outcomes() {
    let outcomes: Vec<String> = verdicts().unwrap().iter().map(|verdict| verdict.outcome().to_string()).collect();
    assert_eq!(outcomes, ["allow", "block", "allow"]);
}
