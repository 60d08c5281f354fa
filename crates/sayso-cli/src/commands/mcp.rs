//! `sayso mcp`.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anstream::eprintln;
use anyhow::Context;
use clap::Args;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};

use crate::mcp::{self, Address, Terms};
use crate::options::{self, GateOptions, ServerOption};
use crate::show;

/// Stand between an MCP client and a server, and judge each tool call
#[derive(Args)]
#[command(after_help = "Give this command to the client in place of the server's own; `sayso init --mcp` does that.

Examples:
  sayso mcp -- npx @modelcontextprotocol/server-filesystem ~/notes
  sayso mcp --url https://mcp.example.org/mcp --header-from Authorization=EXAMPLE_KEY")]
pub struct Mcp {
    /// The server's command
    #[arg(last = true, required_unless_present = "url", conflicts_with = "url")]
    command: Vec<OsString>,
    /// The address of a server that speaks streamable HTTP
    #[arg(long, value_parser = options::url)]
    url: Option<Url>,
    /// A header to send there, as 'Name: value'
    #[arg(long, requires = "url")]
    header: Vec<String>,
    /// The same, with its value in an environment variable
    #[arg(long, value_name = "NAME=VARIABLE", requires = "url")]
    header_from: Vec<String>,
    /// The server's name in the journal [default: its command or host]
    #[arg(long)]
    name: Option<String>,
    /// The folder from which the policy is looked for
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    project: PathBuf,
    /// How long a call is held for `sayso approve`, where the client cannot ask
    #[arg(long, value_name = "DURATION", default_value = "50s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Record what would have happened, and stop no call
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    gate: GateOptions,
    #[command(flatten)]
    server: ServerOption,
}

/// Its errors never show the value, which may be a key.
fn header(name: &str, value: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let name = HeaderName::try_from(name.trim()).context("a header is written 'Name: value'")?;
    let value = HeaderValue::try_from(value.trim()).with_context(|| format!("the header {name}"))?;
    Ok((name, value))
}

impl Mcp {
    pub fn run(self) -> anyhow::Result<u8> {
        let given = self
            .header
            .iter()
            .map(|text| text.split_once(':').map_or(header("", ""), |(name, value)| header(name, value)));
        let from_variables = self.header_from.iter().map(|text| {
            let (name, variable) = text.split_once('=').context("--header-from takes NAME=VARIABLE")?;
            header(name, &env::var(variable).with_context(|| variable.to_owned())?)
        });
        let headers = given.chain(from_variables).collect::<anyhow::Result<_>>()?;
        let words: Vec<_> = self.command.iter().take(3).map(|word| word.to_string_lossy()).collect();
        let name = self.name.or_else(|| self.url.as_ref()?.host_str().map(Into::into)).unwrap_or(words.join(" "));

        let builder = self.gate.for_an_agent(&self.project).discover(&self.project);
        let (builder, journal) = match self.server.or_journal(builder.clone()) {
            Err(error) if self.watch => {
                eprintln!("{}", show::warning(&format!("nothing will be recorded: {error:#}")));
                (builder, None)
            }
            result => result?,
        };
        // A broken policy shows now, and not at the first call.
        if let Err(error) = options::built(builder.clone())
            && !self.watch
        {
            return Err(error);
        }
        let agent = format!("mcp {name}");
        let terms = Terms { builder, journal, agent, wait: self.timeout, only_watches: self.watch };
        mcp::run(self.url.map_or(Address::Command(self.command), |url| Address::Url(url, headers)), terms)
    }
}
