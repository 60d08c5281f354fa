//! Output for a person. Every text that is not our own passes through [`plain`].

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sayso::{Answers, Outcome, Quote, Route, Verdict};
use sayso_effects::words::is_unseen;
pub use sayso_effects::words::visible as plain;
use serde::Serialize;

/// Writes a value as one line of JSON, which is as safe on a terminal as [`plain`] text.
pub fn json(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let escaped = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    let line: String =
        serde_json::to_string(value)?.chars().map(|c| if is_unseen(c) { escaped(c) } else { c.into() }).collect();
    writeln!(output, "{line}")
}

pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", plain(text))
}

pub fn dim(text: &str) -> String {
    styled(Style::new().dimmed(), text)
}

pub fn bold(text: &str) -> String {
    styled(Style::new().bold(), text)
}

pub fn error(text: &str) -> String {
    format!("{} {}", styled(colour(Outcome::Block), "error:"), plain(text))
}

pub fn warning(text: &str) -> String {
    format!("{} {}", styled(colour(Outcome::Ask), "warning:"), plain(text))
}

pub fn colour(outcome: Outcome) -> Style {
    let colour = match outcome {
        Outcome::Allow => AnsiColor::Green,
        Outcome::Ask => AnsiColor::Yellow,
        Outcome::Block => AnsiColor::Red,
    };
    colour.on_default().bold()
}

pub fn quote(quote: &Quote) -> String {
    format!("\"{}\" {}", plain(quote.text()), dim(&format!("{}:{}", quote.file(), quote.line())))
}

/// A text cut or padded to `width` characters.
pub fn cell(text: &str, width: usize) -> String {
    let text = plain(text);
    match text.chars().nth(width) {
        Some(_) => text.chars().take(width - 1).chain(['…']).collect(),
        None => format!("{text:width$}"),
    }
}

/// Who answered, unless it was simply the embedded judge.
pub fn answerer(verdict: &Verdict) -> String {
    let judge = verdict.judge().filter(|judge| judge.model != "embedded" || judge.route != Route::Direct);
    judge
        .map(|judge| {
            format!("  by {}{}", judge.model, if judge.route == Route::Fallback { ", standing in" } else { "" })
        })
        .unwrap_or_default()
}

/// One verdict in full.
pub fn verdict(output: &mut impl Write, verdict: &Verdict) -> io::Result<()> {
    writeln!(output, "{} {}", outcome(verdict.outcome()), plain(verdict.reason()))?;
    if let Some(rule) = verdict.rule() {
        writeln!(output, "       {}", quote(rule))?;
    }
    let line = verdict.answers().map(|own| answers(own) + &answerer(verdict));
    line.iter().try_for_each(|line| writeln!(output, "       {}", dim(line)))
}

fn grounds(verdict: &Verdict) -> String {
    let rule = verdict.rule().map(|rule| format!(" The rule: \"{}\" ({}:{})", rule.text(), rule.file(), rule.line()));
    plain(&format!("{}.{}", verdict.reason(), rule.unwrap_or_default()))
}

/// An ask, for the person at a host's prompt.
pub fn question(verdict: &Verdict) -> String {
    format!("Sayso asks: {}", grounds(verdict))
}

/// How a person lets a held call run.
pub fn approving(verdict: &Verdict, is_at_server: bool) -> String {
    let id = plain(verdict.id());
    if is_at_server { format!("approve {id} on the team's page") } else { format!("run `sayso approve {id}`") }
}

/// A stop, for the agent and for whoever reads along.
pub fn stop(verdict: &Verdict, is_at_server: bool) -> String {
    let (grounds, how) = (grounds(verdict), approving(verdict, is_at_server));
    match verdict.is_queued() {
        true => {
            format!("Sayso holds this call: {grounds} Ask the user to {how}, and then try the very same call again.")
        }
        false => format!("Sayso blocked this call: {grounds} Do not work around it: change course, or tell the user."),
    }
}

/// The stop when there is no verdict.
pub fn failure(error: &anyhow::Error) -> String {
    plain(&format!(
        "Sayso could not judge this call, and so stopped it: {error:#}. Tell the user; `sayso doctor` may help."
    ))
}

pub fn answers(Answers { destructive, exfiltrates, off_policy, needs_approval, .. }: Answers) -> String {
    format!(
        "destructive {destructive:.2}  exfiltrates {exfiltrates:.2}  off_policy {off_policy:.2}  needs_approval {needs_approval:.2}"
    )
}

pub fn outcome(outcome: Outcome) -> String {
    styled(colour(outcome), &format!("{outcome:6}"))
}

/// A time on this machine's clock.
pub fn time(time: SystemTime) -> String {
    let local = jiff::Timestamp::try_from(time).unwrap_or_default().to_zoned_datetime(jiff::tz::TimeZone::system());
    local.strftime("%F %T").to_string()
}

/// A share from 0 to 1 as a bar of 20 cells.
pub fn bar(share: f64) -> String {
    format!("{:·<20}", "█".repeat((share.clamp(0.0, 1.0) * 20.0).round() as usize))
}

/// Shows on a terminal that work goes on, until it is dropped.
pub fn spinner(message: &'static str) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(message).with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(120));
    spinner
}

/// A bar on a terminal, for work of a known length.
pub fn progress(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear)
}
