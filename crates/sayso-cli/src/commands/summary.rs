//! `sayso log --summary`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use sayso::Outcome;
use sayso::journal::{Checked, Record, Records};
use serde::Serialize;

use crate::show;

const ROWS_SHOWN: usize = 15;
/// An agent chooses its tools' names, so there may be any number of them.
const MOST_ROWS: usize = 10_000;

#[derive(Default, Serialize)]
pub struct Summary {
    total: Counts,
    /// Stops by the sentence, the code policy or the kind of reason that decided.
    by_rule: BTreeMap<String, Counts>,
    by_tool: BTreeMap<String, Counts>,
}

#[derive(Default, Serialize)]
struct Counts {
    allow: usize,
    ask: usize,
    block: usize,
    approved: usize,
    denied: usize,
}

impl Counts {
    fn add(&mut self, record: &Record, outcome: Outcome) {
        *match outcome {
            Outcome::Allow => &mut self.allow,
            Outcome::Ask => &mut self.ask,
            Outcome::Block => &mut self.block,
        } += 1;
        if let Some(review) = &record.review {
            *if review.approved { &mut self.approved } else { &mut self.denied } += 1;
        }
    }
}

fn ground(call: &Checked) -> String {
    let by_code = || call.events.iter().find(|event| event.reason == call.reason).map(|event| event.policy.as_str());
    let named = call.rule.as_ref().map(|rule| rule.text()).or_else(by_code);
    named.unwrap_or_else(|| call.reason.split(": ").next().unwrap_or_default()).into()
}

fn row(rows: &mut BTreeMap<String, Counts>, name: String) -> &mut Counts {
    let has_room = rows.len() < MOST_ROWS || rows.contains_key(&name);
    rows.entry(if has_room { name } else { "(others)".into() }).or_default()
}

impl Summary {
    pub fn of(records: Records) -> Result<Self, sayso::Error> {
        let mut summary = Self::default();
        for record in records {
            let record = record?;
            let Some(call) = record.call() else { continue };
            summary.total.add(&record, call.outcome);
            row(&mut summary.by_tool, call.tool.clone()).add(&record, call.outcome);
            if call.outcome != Outcome::Allow {
                row(&mut summary.by_rule, ground(call)).add(&record, call.outcome);
            }
        }
        Ok(summary)
    }

    pub fn print(&self, output: &mut impl Write, as_json: bool) -> io::Result<()> {
        if as_json {
            return show::json(output, self);
        }
        let Counts { allow, ask, block, approved, denied } = self.total;
        writeln!(output, "{allow} allow, {ask} ask, {block} block; {approved} approved, {denied} denied")?;
        for (title, rows) in [("rule", &self.by_rule), ("tool", &self.by_tool)] {
            let mut rows: Vec<_> = rows.iter().filter(|(_, own)| own.ask + own.block > 0).collect();
            rows.sort_by_key(|(_, own)| Reverse((own.ask, own.block)));
            if !rows.is_empty() {
                writeln!(output, "\n{}", show::dim(&format!("    ask    block  approved   denied  {title}")))?;
            }
            for (name, Counts { ask, block, approved, denied, .. }) in rows.into_iter().take(ROWS_SHOWN) {
                writeln!(output, "{ask:7}  {block:7}  {approved:8}  {denied:7}  {}", show::cell(name, 90).trim_end())?;
            }
        }
        Ok(())
    }
}
