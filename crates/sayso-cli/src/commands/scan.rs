//! `sayso scan`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::sync_channel;
use std::thread;

use anstream::eprintln;
use clap::Args;
use indicatif::ProgressBar;
use rayon::prelude::*;
use sayso::{Gate, Outcome, Verdict};
use sayso_effects::calls_in;

use crate::input::{Entry, Input};
use crate::options::{self, GateOptions, ServerOption};
use crate::show;

/// How many entries are judged side by side.
const BATCH: usize = 32;
const HEADER: &str = "       call                      destructive  exfiltrates  off_policy  needs_approval  why";

/// Judge many calls, in order, and change nothing
#[derive(Args)]
#[command(after_help = "Calls may be in Sayso's shape, or as OpenAI, Anthropic and MCP write them.
Exit status: 0 whatever the verdicts; 2 if any line could not be read.

Examples:
  sayso scan --policy examples/tool-policy.md examples/calls.jsonl
  tail -f calls.jsonl | sayso scan --json -")]
pub struct Scan {
    /// JSON Lines or a JSON array; - is standard input
    file: PathBuf,
    /// Print each verdict as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    server: ServerOption,
}

impl Scan {
    pub fn run(self) -> anyhow::Result<u8> {
        let mut input = Input::open(&self.file)?;
        let gate = options::discovered(self.server.or_local(self.gate.builder())?)?;
        let (name, progress) = (input.name.clone(), input.bytes.map_or_else(ProgressBar::hidden, show::progress));
        input.reader = Box::new(progress.wrap_read(input.reader));
        // A thread of its own reads, so that a slow pipe gets each verdict at once and a file gets every core.
        let (sender, entries) = sync_channel(BATCH);
        let reader = thread::spawn(move || {
            input.entries(|entry| sender.send(entry).map_or(ControlFlow::Break(()), ControlFlow::Continue))
        });

        let (mut counts, mut faults) = (BTreeMap::<Outcome, usize>::new(), 0);
        while let Ok(first) = entries.recv() {
            let batch: Vec<Entry> = [first].into_iter().chain(entries.try_iter().take(BATCH)).collect();
            let least_in_order = if gate.remembers() { batch.len() } else { 1 };
            let results: Vec<_> = batch
                .into_par_iter()
                .with_min_len(least_in_order)
                .map(|entry| (entry.line, judged(&gate, entry)))
                .collect();
            progress.suspend(|| {
                let mut output = anstream::stdout().lock();
                for (line, result) in results {
                    if let Err(cause) = &result {
                        faults += 1;
                        eprintln!("{}", show::error(&format!("{name}:{line}: {cause}")));
                    }
                    for verdict in result.iter().flatten() {
                        self.print(&mut output, verdict, line, counts.is_empty())?;
                        *counts.entry(verdict.outcome()).or_default() += 1;
                    }
                }
                output.flush()
            })?;
        }
        reader.join().map_err(|_| anyhow::anyhow!("{name}: reading failed"))??;
        progress.finish_and_clear();

        let totals = [Outcome::Allow, Outcome::Ask, Outcome::Block]
            .map(|outcome| format!("{} {outcome}", counts.get(&outcome).unwrap_or(&0)));
        let unread = if faults > 0 { format!(", {faults} not read") } else { String::new() };
        eprintln!("{}", show::dim(&(totals.join(", ") + &unread)));
        Ok(if faults > 0 { crate::FAILURE } else { crate::SUCCESS })
    }

    fn print(&self, output: &mut impl Write, verdict: &Verdict, line: usize, is_first: bool) -> io::Result<()> {
        if self.json {
            return show::json(output, verdict);
        }
        if is_first {
            writeln!(output, "{}", show::dim(HEADER))?;
        }
        let label = verdict.call_id().map_or_else(|| format!("{line}: {}", verdict.tool()), Into::into);
        let answers = verdict
            .answers()
            .map(|answers| [answers.destructive, answers.exfiltrates, answers.off_policy, answers.needs_approval]);
        let [destructive, exfiltrates, off_policy, needs_approval] =
            answers.map_or(["-"; 4].map(String::from), |all| all.map(|answer| format!("{answer:.2}")));
        writeln!(
            output,
            "{} {}  {destructive:>11}  {exfiltrates:>11}  {off_policy:>10}  {needs_approval:>14}  {}",
            show::outcome(verdict.outcome()),
            show::cell(&label, 24),
            verdict.rule().map_or_else(|| show::plain(verdict.reason()), show::quote)
                + &show::dim(&show::answerer(verdict)),
        )
    }
}

fn judged(gate: &Gate, entry: Entry) -> Result<Vec<Verdict>, String> {
    let calls = calls_in(&entry.value?).map_err(|error| error.to_string())?;
    Ok(calls.iter().map(|call| gate.preview(call)).collect())
}
