//! At most two mails a minute, and refunds of 500 a day.

use std::time::Duration;

use sayso::policies::{RateLimit, ToolPolicy};
use sayso::{Call, Error, Gate, Verdict};
use serde_json::json;

fn verdicts() -> Result<Vec<Verdict>, Error> {
    let (minute, day) = (Duration::from_secs(60), Duration::from_secs(24 * 3600));
    let gate = Gate::builder()
        .without_judge()
        .tool_policy("mail", RateLimit::calls("mail", 2, minute).for_tools(["send_email"]))
        .tool_policy("refunds", RateLimit::sum("refunds", "amount", 500.0, day).for_tools(["issue_refund"]))
        .build()?;
    let mails = [(); 3].map(|()| Call::new("send_email", json!({"to": "team@example.com"})));
    let refunds = [300, 300, 200].map(|amount| Call::new("issue_refund", json!({ "amount": amount })));
    Ok(mails.iter().chain(&refunds).map(|call| gate.check(call)).collect())
}

fn main() -> Result<(), Error> {
    verdicts()?.iter().for_each(|verdict| println!("{:16} {verdict}", verdict.tool()));
    Ok(())
}

#[test]
fn it_gives_its_outcomes() {
    let outcomes: Vec<String> = verdicts().unwrap().iter().map(|verdict| verdict.outcome().to_string()).collect();
    assert_eq!(outcomes, ["allow", "allow", "block", "allow", "block", "allow"]);
}
