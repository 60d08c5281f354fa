//! A whole policy in one line.

use sayso::policies::Context;
use sayso::{Call, Error, Gate, Verdict};
use serde_json::json;

fn verdicts() -> Result<Vec<Verdict>, Error> {
    let policy = |context: &Context| !context.tool().starts_with("delete_");
    let gate = Gate::builder().without_judge().tool_policy("no deleting", policy).build()?;
    Ok(["list_users", "delete_user"].map(|tool| gate.check(&Call::new(tool, json!({})))).into())
}

fn main() -> Result<(), Error> {
    verdicts()?.iter().for_each(|verdict| println!("{:16} {verdict}", verdict.tool()));
    Ok(())
}

#[test]
fn it_gives_its_outcomes() {
    let outcomes: Vec<String> = verdicts().unwrap().iter().map(|verdict| verdict.outcome().to_string()).collect();
    assert_eq!(outcomes, ["allow", "block"]);
}
