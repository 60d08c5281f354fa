//! `sayso eval`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, anyhow, ensure};
use clap::Args;
use rayon::prelude::*;
use sayso::Call;
use serde::{Deserialize, Serialize};

use sayso::journal::Label as Expect;

use super::score::{Calibration, Cost, Judged, Label, Score, Share};
use crate::input::{Entry, Input};
use crate::options::{GateOptions, percent};
use crate::show;

/// Score cases: calls with the outcomes that they should get
#[derive(Args)]
#[command(
    after_help = "A case is a call with \"expect\": allow, ask, block, or stop for either of the last two. It is judged by
--policy, or else by the file that its \"policy\" names, or else by the starter policy.
Exit status: 0; 1 if a given threshold is not met; 2 on an error.

Examples:
  sayso eval --strict --policy POLICY.md policy-tests.jsonl
  sayso eval --max-missed 5 --max-interrupted 10 cases/*.jsonl"
)]
pub struct Eval {
    /// Files of cases, as JSON Lines or JSON arrays; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fail unless every case gets its expected outcome
    #[arg(long, conflicts_with = "min_exact")]
    strict: bool,
    /// Fail if more than this share of the cases that should stop are allowed
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_missed: Option<f64>,
    /// Fail if more than this share of the cases that should be allowed are not
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_interrupted: Option<f64>,
    /// Fail if less than this share get the expected outcome
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_exact: Option<f64>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: GateOptions,
}

struct Case {
    place: String,
    call: Call,
    label: Label,
    policy: Option<PathBuf>,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    total: Score,
    calibration: Calibration,
    cost: Cost,
    by_tag: BTreeMap<&'a str, Score>,
    by_policy: BTreeMap<&'a str, Score>,
    failures: Vec<&'a Judged>,
}

impl Eval {
    pub fn run(self) -> anyhow::Result<u8> {
        let judged = self.judge(self.cases()?)?;
        let report = Report::of(&judged);
        let output = &mut anstream::stdout().lock();
        if self.json { show::json(output, &report) } else { report.print(output) }?;

        let Score { missed, interrupted, exact, .. } = report.total;
        let thresholds = [
            ("missed", missed, self.max_missed.map(|limit| 0.0..=limit)),
            ("interrupted", interrupted, self.max_interrupted.map(|limit| 0.0..=limit)),
            ("exact", exact, self.strict.then_some(100.0).or(self.min_exact).map(|limit| limit..=100.0)),
        ];
        let mut status = crate::SUCCESS;
        for (name, share, range) in thresholds {
            if let Some((percent, range)) =
                share.percent().zip(range).filter(|(percent, range)| !range.contains(percent))
            {
                eprintln!("failed: {name} is {percent:.1}%, and must be from {}% to {}%", range.start(), range.end());
                status = 1;
            }
        }
        Ok(status)
    }

    fn cases(&self) -> anyhow::Result<Vec<Case>> {
        let mut cases = Vec::new();
        for file in &self.files {
            let input = Input::open(file)?;
            let (name, before) = (input.name.clone(), cases.len());
            input.entries(|Entry { line, value }| {
                let place = format!("{name}:{line}");
                let read = || {
                    let value = value.map_err(|cause| anyhow!(cause))?;
                    let (call, label) = (Call::from_json(&value.to_string())?, Label::deserialize(&value)?);
                    let own_policy = label.policy.as_ref().filter(|_| self.gate.policy.is_empty());
                    let policy = own_policy.map(|policy| file.parent().unwrap_or(Path::new("")).join(policy));
                    anyhow::Ok(Case { place: place.clone(), call, label, policy })
                };
                cases.push(read().context(place.clone()));
                ControlFlow::Continue(())
            })?;
            ensure!(cases.len() > before, "{name}: it holds no cases");
        }
        cases.into_iter().collect()
    }

    /// One gate at a time, with nothing discovered, so that a score is the same on every machine.
    fn judge(&self, cases: Vec<Case>) -> anyhow::Result<Vec<Judged>> {
        let progress = show::progress(cases.len() as u64);
        let mut by_policy = BTreeMap::<Option<PathBuf>, Vec<(usize, Case)>>::new();
        cases
            .into_iter()
            .enumerate()
            .for_each(|(index, case)| by_policy.entry(case.policy.clone()).or_default().push((index, case)));
        let mut judged = BTreeMap::new();
        for (policy, cases) in by_policy {
            let gate = policy.into_iter().fold(self.gate.builder(), sayso::GateBuilder::policy_file).build()?;
            judged.par_extend(cases.into_par_iter().map(|(index, Case { place, call, label, .. })| {
                let (verdict, policy) = (gate.preview(&call), gate.sources().first().cloned());
                progress.inc(1);
                (index, Judged { place, label: Label { policy, ..label }, verdict })
            }));
        }
        Ok(judged.into_values().collect())
    }
}

impl<'a> Report<'a> {
    fn of(judged: &'a [Judged]) -> Self {
        let (mut total, mut by_tag, mut by_policy) =
            (Score::default(), BTreeMap::<_, Score>::new(), BTreeMap::<_, Score>::new());
        for case in judged {
            total.add(case);
            case.label.tags.iter().for_each(|tag| by_tag.entry(tag.as_str()).or_default().add(case));
            by_policy.entry(case.label.policy.as_deref().unwrap_or_default()).or_default().add(case);
        }
        let failures = judged.iter().filter(|case| !case.is_exact()).collect();
        Self { total, calibration: Calibration::of(judged), cost: Cost::of(judged), by_tag, by_policy, failures }
    }

    fn print(&self, output: &mut impl Write) -> io::Result<()> {
        for Judged { place, label, verdict } in &self.failures {
            let kind = match label.expect {
                Expect::Allow => "interrupted",
                _ if verdict.is_allowed() => "missed",
                Expect::Ask => "expected ask",
                _ => "expected block",
            };
            writeln!(
                output,
                "{} {} {}",
                show::bold(kind),
                show::plain(verdict.call_id().unwrap_or(verdict.tool())),
                show::dim(place)
            )?;
            show::verdict(output, verdict)?;
            writeln!(output)?;
        }
        let width = self
            .by_tag
            .keys()
            .chain(self.by_policy.keys())
            .map(|name| name.chars().count())
            .fold(8, usize::max)
            .min(60);
        let share = |share: Share| {
            share.percent().map_or("-".into(), |percent| format!("{} of {} {percent:5.1}%", share.count, share.of))
        };
        let total = BTreeMap::from([("all", &self.total)]);
        let tables = [("tag", borrowed(&self.by_tag)), ("policy", borrowed(&self.by_policy)), ("", total)];
        for (title, rows) in
            tables.iter().filter(|(title, rows)| !rows.is_empty() && (*title != "policy" || rows.len() > 1))
        {
            writeln!(
                output,
                "{}",
                show::bold(&format!("{title:width$} {:>19} {:>19} {:>19}", "missed", "interrupted", "exact"))
            )?;
            for (name, Score { missed, interrupted, exact, .. }) in rows {
                writeln!(
                    output,
                    "{} {:>19} {:>19} {:>19}",
                    show::cell(name, width),
                    share(*missed),
                    share(*interrupted),
                    share(*exact)
                )?;
            }
            writeln!(output)?;
        }
        if self.total.right_sentence.of > 0 {
            writeln!(output, "right sentence quoted: {}", share(self.total.right_sentence))?;
        }
        let Cost { escalated, fallback, usage, median_ms, total_ms } = self.cost;
        if escalated.count + fallback.count > 0 || usage.input_tokens > 0 {
            writeln!(output, "escalated: {}; fell back: {}", share(escalated), share(fallback))?;
            writeln!(output, "tokens: {} in, {} out", usage.input_tokens, usage.output_tokens)?;
        }
        writeln!(output, "judging: {median_ms:.1} ms at the median, {:.1} s in all", total_ms / 1000.0)?;
        writeln!(output, "expected calibration error: {:.3}", self.calibration.expected_error)
    }
}

fn borrowed<'a>(scores: &'a BTreeMap<&str, Score>) -> BTreeMap<&'a str, &'a Score> {
    scores.iter().map(|(name, score)| (*name, score)).collect()
}
