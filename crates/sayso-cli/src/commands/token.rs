//! `sayso token`.

use std::io::Write;

use anstream::eprintln;
use clap::{Args, Subcommand};
use sayso::serving::Role;

use crate::{options, show};

/// Make, list and revoke the tokens of a team's server
#[derive(Args)]
#[command(after_help = "Examples:
  sayso token create --role agent --name support-bot --policy support
  sayso token revoke support-bot")]
pub struct Token {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print a new token; only its hash is kept
    Create {
        /// agent or approver
        #[arg(long, value_parser = options::word::<Role>)]
        role: Role,
        /// Who it is for, as the journal and rate limits will know them
        #[arg(long)]
        name: Option<String>,
        /// The named policy that judges an agent's calls [default: default]
        #[arg(long, value_name = "NAME")]
        policy: Option<String>,
    },
    /// List them, without their secrets
    List {
        /// Print each as a line of JSON
        #[arg(long)]
        json: bool,
    },
    /// End a token at once, on every replica
    Revoke {
        /// Its id, or a name for all the tokens that have it
        which: String,
    },
}

impl Token {
    pub fn run(self) -> anyhow::Result<u8> {
        let (journal, output) = (options::journal()?, &mut anstream::stdout());
        match self.action {
            Action::Create { role, name, policy } => {
                anyhow::ensure!(role == Role::Agent || policy.is_none(), "only an agent's token has a policy");
                writeln!(output, "{}", journal.create_token(name.as_deref(), role, policy.as_deref())?)?;
                eprintln!("{}", show::dim("It will not be shown again."));
            }
            Action::List { json: true } => journal.tokens()?.iter().try_for_each(|token| show::json(output, token))?,
            Action::List { json: false } => {
                for token in journal.tokens()? {
                    let policy = token
                        .policy
                        .as_deref()
                        .or((token.role == Role::Agent).then_some("default"))
                        .unwrap_or_default();
                    let revoked =
                        token.revoked.map(|time| format!("  revoked {}", show::time(time))).unwrap_or_default();
                    let (name, made) = (show::plain(&token.name), show::time(token.created));
                    writeln!(
                        output,
                        "{}  {:8}  {name:24} {:16} {made}{revoked}",
                        token.id,
                        token.role.word(),
                        show::plain(policy)
                    )?;
                }
            }
            Action::Revoke { which } => writeln!(output, "Tokens revoked: {}.", journal.revoke_tokens(&which)?)?,
        }
        Ok(crate::SUCCESS)
    }
}
