//! `sayso explain`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use sayso::explain::{Coverage, Force, Rule, Sentence, Trace};
use sayso::{Call, Outcome};
use serde_json::json;

use super::tools;
use crate::input::Input;
use crate::options::GateOptions;
use crate::show;

/// Show how the policy was read, the way to one verdict, or which rules cover which tools
#[derive(Args)]
#[command(after_help = "Examples:
  sayso explain --policy AGENTS.md
  sayso explain --shell 'git clean -fdx'
  sayso explain call.json
  sayso explain --tools tools.json")]
pub struct Explain {
    /// A file with one call as JSON; - is standard input
    #[arg(group = "subject")]
    call: Option<PathBuf>,
    /// Explain the verdict on this shell command, which is never run
    #[arg(long, value_name = "CMD", group = "subject", allow_hyphen_values = true)]
    shell: Option<String>,
    /// A file of tool definitions, as OpenAI, Anthropic or MCP write them
    #[arg(long, value_name = "FILE", group = "subject")]
    tools: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gate: GateOptions,
}

impl Explain {
    pub fn run(self) -> anyhow::Result<u8> {
        let call = self.call.map(|file| Input::open(&file)?.call()).transpose()?.or(self.shell.map(Call::shell));
        let read_tools =
            |file: PathBuf| tools::placeholders(&Input::open(&file)?.value()?).context(file.display().to_string());
        let tools = self.tools.map(read_tools).transpose()?;
        let gate = self.gate.gate()?;
        anyhow::ensure!(
            call.is_some() || !gate.sentences().is_empty(),
            "a remote model is given the policy whole; add `--model embedded` to see how the embedded judge reads it"
        );
        let output = &mut anstream::stdout().lock();
        match (call, tools) {
            (Some(call), _) if self.json => show::json(output, &gate.trace(&call)),
            (Some(call), _) => trace(output, &gate.trace(&call)),
            (_, Some(tools)) if self.json => show::json(output, &gate.coverage(&tools)?),
            (_, Some(tools)) => coverage(output, &gate.coverage(&tools)?),
            _ if self.json => show::json(output, &json!({"sources": gate.sources(), "sentences": gate.sentences()})),
            _ => sentences(output, &gate.sentences()),
        }?;
        Ok(crate::SUCCESS)
    }
}

fn reading(rule: &Rule) -> String {
    let (outcome, force) = match rule.force {
        Force::Permit => (Outcome::Allow, "permit"),
        Force::Ask => (Outcome::Ask, "ask"),
        Force::ForbidUnlessApproved => (Outcome::Ask, "forbid unless approved"),
        _ => (Outcome::Block, "forbid"),
    };
    let mut line = format!("{} {}", show::styled(show::colour(outcome), &format!("{force:6}")), show::plain(&rule.act));
    for (label, texts) in [("except", &rule.except), ("only", &rule.only), ("exactly", &rule.literals)] {
        if !texts.is_empty() {
            line += &format!("  {} {}", show::dim(&format!("{label}:")), show::plain(&texts.join("; ")));
        }
    }
    line
}

pub fn sentence(output: &mut impl Write, Sentence { quote, rules, warnings, .. }: &Sentence) -> io::Result<()> {
    let text = if rules.is_empty() {
        show::dim(&format!("{}  (not a rule)", quote.text()))
    } else {
        show::plain(quote.text())
    };
    writeln!(output, "{}  {text}", show::dim(&format!("{:4}", quote.line())))?;
    let mut lines = rules.iter().map(reading).chain(warnings.iter().map(|text| show::warning(text)));
    lines.try_for_each(|line| writeln!(output, "        {line}"))
}

fn sentences(output: &mut impl Write, sentences: &[Sentence]) -> io::Result<()> {
    for file in sentences.chunk_by(|one, other| one.quote.file() == other.quote.file()) {
        writeln!(output, "{}", show::bold(file.first().map_or("", |sentence| sentence.quote.file())))?;
        file.iter().try_for_each(|own| sentence(output, own))?;
    }
    let rules: usize = sentences.iter().map(|sentence| sentence.rules.len()).sum();
    let warnings: usize = sentences.iter().map(|sentence| sentence.warnings.len()).sum();
    writeln!(output, "\nsentences: {}, rules: {rules}, warnings: {warnings}", sentences.len())
}

fn trace(output: &mut impl Write, trace: &Trace) -> io::Result<()> {
    for step in &trace.effects {
        writeln!(output, "{} {}", show::bold(&format!("{:6}", step.action)), show::plain(&step.does))?;
        if let Some(doubt) = &step.doubt {
            writeln!(output, "       in doubt: {}", show::plain(doubt))?;
        }
        for found in &step.matches {
            let odds =
                format!("line {:<3} speaks {:.2}  applies {:.2}", found.sentence.line(), found.speaks, found.applies);
            writeln!(output, "       {}  {}", show::dim(&odds), reading(&found.rule))?;
        }
    }
    writeln!(output, "{}", if trace.effects.is_empty() { "No effect was found.\n" } else { "" })?;
    show::verdict(output, &trace.verdict)
}

fn coverage(output: &mut impl Write, coverage: &Coverage) -> io::Result<()> {
    for tool in &coverage.tools {
        writeln!(output, "{} {}", show::bold(&tool.name), show::dim(&format!("({})", tool.action)))?;
        tool.rules.iter().try_for_each(|rule| writeln!(output, "    {}", show::quote(rule)))?;
        match (tool.rules.is_empty(), tool.is_risky) {
            (true, true) => {
                writeln!(output, "    {}", show::warning("no rule covers this tool, and it does more than look"))?
            }
            (true, false) => writeln!(output, "    {}", show::dim("no rule"))?,
            _ => {}
        }
    }
    if !coverage.unmatched.is_empty() {
        writeln!(output, "\n{}", show::warning("these rules match no tool"))?;
    }
    coverage.unmatched.iter().try_for_each(|rule| writeln!(output, "    {}", show::quote(rule)))
}
