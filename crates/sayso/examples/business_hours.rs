//! An allow list that holds only in business hours. The clock is set, to show a Monday noon and a Saturday noon.

use std::time::{Duration, UNIX_EPOCH};

use sayso::policies::{All, AllowList, TimeWindow};
use sayso::{Call, Error, Gate, Verdict};
use serde_json::json;

fn verdicts() -> Result<Vec<Verdict>, Error> {
    let mut verdicts = Vec::new();
    for seconds in [1_767_610_800, 1_768_042_800] {
        let hours = TimeWindow::new("09:00-17:00", "Europe/Berlin")?.on("mon-fri")?;
        let gate = Gate::builder()
            .without_judge()
            .tool_policy("office", All::of(hours).with(AllowList::new(["search_*", "send_email"])))
            .clock(move || UNIX_EPOCH + Duration::from_secs(seconds))
            .build()?;
        verdicts.extend(["send_email", "issue_refund"].map(|tool| gate.check(&Call::new(tool, json!({})))));
    }
    Ok(verdicts)
}

fn main() -> Result<(), Error> {
    verdicts()?.iter().for_each(|verdict| println!("{:16} {verdict}", verdict.tool()));
    Ok(())
}

#[test]
fn it_gives_its_outcomes() {
    let outcomes: Vec<String> = verdicts().unwrap().iter().map(|verdict| verdict.outcome().to_string()).collect();
    assert_eq!(outcomes, ["allow", "block", "block", "block"]);
}
