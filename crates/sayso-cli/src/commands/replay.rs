//! `sayso replay`.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};

use anstream::eprintln;
use clap::Args;
use sayso::tuning::{self, Threshold, Thresholds};
use serde_json::json;

use crate::options::{self, FilterOptions, GateOptions};
use crate::show;

/// Show what other thresholds, or an edited policy, would have changed
#[derive(Args)]
#[command(
    after_help = "Without --policy or --model, it uses the recorded answers and loads no model. Thresholds that no flag
sets come from sayso.toml. Nothing is recorded.

Examples:
  sayso replay --ask 0.6 --ask-off-policy 0.4
  sayso replay --policy NEW.md --project . --since 7d"
)]
pub struct Replay {
    /// Block when destructive, exfiltrates or off_policy reaches this
    #[arg(long, value_name = "P")]
    block: Option<f64>,
    /// Ask when off_policy is above this
    #[arg(long, value_name = "P")]
    ask_off_policy: Option<f64>,
    /// Ask when any other answer reaches this
    #[arg(long, value_name = "P")]
    ask: Option<f64>,
    /// Print each change as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    filter: FilterOptions,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<u8> {
        let flags = [
            (Threshold::Block, self.block),
            (Threshold::AskOffPolicy, self.ask_off_policy),
            (Threshold::Ask, self.ask),
        ];
        let mut flags = flags.into_iter().filter_map(|(threshold, enter)| Some((threshold, enter?)));
        let thresholds =
            flags.try_fold(Thresholds::default(), |all, (threshold, enter)| all.with(threshold, enter, None))?;
        let (builder, judges_again) = (self.gate.builder().thresholds(thresholds), self.gate.names_a_judge());
        let gate = options::discovered(if judges_again { builder } else { builder.without_judge() })?;
        let mut replay = if judges_again {
            tuning::Replay::with_policy_of(&gate)
        } else {
            tuning::Replay::with_thresholds(gate.thresholds())
        };

        let (output, working) = (&mut BufWriter::new(anstream::stdout().lock()), show::spinner("replaying"));
        let (mut calls, mut changes) = (0, BTreeMap::<_, usize>::new());
        for record in options::journal()?.records(self.filter.filter()) {
            let record = record?;
            let Some((call, new)) = record.call().and_then(|call| Some((call, replay.decide(call)?))) else { continue };
            calls += 1;
            if new.was == new.outcome {
                continue;
            }
            *changes.entry((new.was, new.outcome)).or_default() += 1;
            if self.json {
                let (id, tool, label) = (&record.id, &call.tool, record.label);
                show::json(
                    output,
                    &json!({"id": id, "tool": tool, "was": new.was, "outcome": new.outcome, "rule": new.rule, "label": label}),
                )?;
                continue;
            }
            let rule =
                new.rule.as_ref().or(call.rule.as_ref().filter(|_| !judges_again)).map(show::quote).unwrap_or_default();
            let label = record.label.map(|label| format!("  (labelled {label})")).unwrap_or_default();
            let (was, outcome, gist) =
                (show::outcome(new.was), show::outcome(new.outcome), show::cell(call.gist(), 44));
            writeln!(output, "{}  {was}→ {outcome} {gist}  {rule}{label}", record.id)?;
        }
        drop(working);
        output.flush()?;
        let kinds: String =
            changes.iter().map(|((was, outcome), count)| format!("; {count} from {was} to {outcome}")).collect();
        eprintln!("{} of {calls} calls would change{kinds}", changes.values().sum::<usize>());
        Ok(crate::SUCCESS)
    }
}
