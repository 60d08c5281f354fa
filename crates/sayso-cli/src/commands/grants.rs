//! `sayso grants`.

use std::io::Write;

use anstream::eprintln;
use clap::{Args, Subcommand};

use crate::options::{self, ReviewerOptions};
use crate::show;

/// List the rules that `sayso approve --for` has set aside
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, after_help = "Examples:\n  sayso grants\n  sayso grants revoke ID")]
pub struct Grants {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print each as a line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Put a rule back in force
    Revoke {
        /// The grant's id
        id: String,
        #[command(flatten)]
        reviewer: ReviewerOptions,
    },
}

impl Grants {
    pub fn run(self) -> anyhow::Result<u8> {
        let (journal, output) = (options::journal()?, &mut anstream::stdout().lock());
        if let Some(Action::Revoke { id, reviewer }) = self.action {
            journal.revoke(&id, &reviewer.reviewer())?;
            writeln!(output, "Revoked.")?;
            return Ok(crate::SUCCESS);
        }
        let grants = journal.grants()?;
        for grant in &grants {
            let reach = if grant.for_conversation { "in one conversation, " } else { "" };
            let terms = show::dim(&format!("by {}, {reach}until {}", grant.by, show::time(grant.expires)));
            if self.json {
                show::json(output, grant)
            } else {
                writeln!(output, "{}  \"{}\"  {terms}", grant.id, show::plain(&grant.rule))
            }?;
        }
        if grants.is_empty() {
            eprintln!("{}", show::dim("No rule is set aside."));
        }
        Ok(crate::SUCCESS)
    }
}
