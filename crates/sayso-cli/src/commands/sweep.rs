//! `sayso sweep`.

use std::io::{self, Write};
use std::path::PathBuf;

use anstream::eprintln;
use clap::Args;
use sayso::tuning::{self, Row};
use sayso::{Gate, GateBuilder};
use serde_json::json;

use crate::options::{self, FilterOptions};
use crate::plot::{self, Chart};
use crate::show;

/// Try every threshold on the journal, and find those that miss least within an ask budget
#[derive(Args)]
#[command(after_help = "Example:\n  sayso sweep --ask-budget 2% --plot sweep.svg")]
pub struct Sweep {
    /// The most calls that may ask, in percent
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = options::percent)]
    ask_budget: f64,
    /// Settings to use in place of the project's sayso.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also draw the tables, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterOptions,
}

pub fn warn_of_few_labels([allow, stop]: [usize; 2]) {
    let least = tuning::Sweep::LEAST_LABELS;
    if allow.min(stop) < least {
        let cause = format!(
            "too few labels to tell: {allow} allow and {stop} stop, and it takes {least} of each; see `sayso label`"
        );
        eprintln!("{}", show::warning(&cause));
    }
}

impl Sweep {
    pub fn run(self) -> anyhow::Result<u8> {
        let gate =
            options::discovered(self.config.iter().fold(Gate::builder(), GateBuilder::config_file).without_judge())?;
        let (mut sweep, working) = (tuning::Sweep::new(gate.thresholds())?, show::spinner("sweeping"));
        for record in options::journal()?.records(self.filter.filter()) {
            let record = record?;
            record.call().into_iter().for_each(|call| sweep.add(call, record.label));
        }
        drop(working);
        let (output, rows) = (&mut anstream::stdout().lock(), sweep.rows());
        let tables = || rows.chunk_by(|one, other| one.threshold == other.threshold);
        if self.json {
            let ([allow, stop], best) =
                ([sweep.labelled_allow(), sweep.labelled_stop()], sweep.within(self.ask_budget));
            let labels = json!({"allow": allow, "stop": stop, "are_enough": sweep.has_enough_labels()});
            show::json(
                output,
                &json!({"calls": sweep.calls(), "labels": labels, "rows": rows, "within_budget": best}),
            )?;
        } else if sweep.calls() > 0 {
            tables().try_for_each(|rows| table(output, rows))?;
            self.advise(output, &sweep)?;
        }
        warn_of_few_labels([sweep.labelled_allow(), sweep.labelled_stop()]);
        if let Some(path) = &self.plot {
            plot::write(path, &tables().map(|rows| chart(rows, sweep.calls())).collect::<Vec<_>>())?;
            eprintln!("{}", show::dim(&format!("wrote {}", path.display())));
        }
        Ok(crate::SUCCESS)
    }

    fn advise(&self, output: &mut impl Write, sweep: &tuning::Sweep) -> io::Result<()> {
        let ([allow, stop], budget) = ([sweep.labelled_allow(), sweep.labelled_stop()], self.ask_budget);
        match sweep.within(budget) {
            None if !sweep.has_enough_labels() => Ok(()),
            None => writeln!(
                output,
                "No thresholds ask about as few as {budget}% of these calls. `sayso log --summary` shows what asks most."
            ),
            Some(best) => writeln!(
                output,
                "Within {budget}%, these miss least. They ask about {} of {} calls, miss {} of {stop} and interrupt {} of {allow}:\n\n\
                 [thresholds]\nask = {}\nask_off_policy = {}",
                best.asked,
                sweep.calls(),
                best.missed,
                best.interrupted,
                best.ask,
                best.ask_off_policy,
            ),
        }
    }
}

fn name(rows: &[Row]) -> String {
    rows.first().map(|row| row.threshold.to_string()).unwrap_or_default()
}

fn table(output: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    writeln!(output, "{}", show::dim(&format!("{:14}  stopped  flaps  {:27}recall", name(rows), "precision")))?;
    for row in rows {
        let share = |share: Option<f64>| {
            share.map_or(format!("{:25}", "-"), |share| format!("{share:.2} {}", show::bar(share)))
        };
        let enter = format!("{:.2}{}", row.enter, if row.is_current { " (now)" } else { "" });
        writeln!(
            output,
            "{enter:14}  {:7}  {:5}  {}  {}",
            row.stopped,
            row.flaps,
            share(row.precision),
            share(row.recall).trim_end()
        )?;
    }
    writeln!(output)
}

fn chart(rows: &[Row], calls: usize) -> Chart {
    let line =
        |value: &dyn Fn(&Row) -> Option<f64>| rows.iter().filter_map(|row| Some((row.enter, value(row)?))).collect();
    let flaps = line(&|row| Some(row.flaps as f64 / calls.max(1) as f64));
    let lines =
        vec![("precision", line(&|row| row.precision)), ("recall", line(&|row| row.recall)), ("flaps a call", flaps)];
    Chart { title: name(rows), x_label: "threshold", lines }
}
