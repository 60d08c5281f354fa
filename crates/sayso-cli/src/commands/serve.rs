//! `sayso serve`.

use std::env;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use reqwest::Url;
use sayso::Home;
use sayso_server::{Server, Settings};

use crate::options::{self, GateOptions};

/// Serve a team's gate, and the page on which people approve
#[derive(Args)]
#[command(after_help = "Examples:
  sayso token create --role approver --name on-call
  sayso serve
  sayso serve --policies ./policies --database postgres://sayso@db/sayso --public-url https://sayso.example.com")]
pub struct Serve {
    /// The address and port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
    /// A folder of named policies: NAME.md, and NAME.toml for its settings
    #[arg(long, value_name = "FOLDER")]
    policies: Option<PathBuf>,
    /// Where people reach the page, for links and for the check of host names
    #[arg(long, value_name = "URL", value_parser = options::url)]
    public_url: Option<Url>,
    /// Another host name by which the server is reached
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Announce each new ask here, signed with SAYSO_WEBHOOK_SECRET
    #[arg(long, value_name = "URL", env = "SAYSO_WEBHOOK", hide_env_values = true, value_parser = options::url)]
    webhook: Option<Url>,
    #[command(flatten)]
    gate: GateOptions,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<u8> {
        let secret = || env::var("SAYSO_WEBHOOK_SECRET").ok().filter(|own| !own.is_empty());
        let webhook = self
            .webhook
            .map(|url| Some(url).zip(secret()).context("a webhook is signed: set SAYSO_WEBHOOK_SECRET"))
            .transpose()?;
        let listener = TcpListener::bind(&self.listen).with_context(|| format!("cannot listen on {}", self.listen))?;
        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let mut public_url = self.public_url.map_or_else(|| format!("http://{address}").parse(), Ok)?;
        public_url.set_path(&format!("{}/", public_url.path().trim_end_matches('/')));

        tracing_subscriber::fmt().json().flatten_event(true).with_target(false).with_writer(std::io::stderr).init();
        allow_many_connections();
        let journal = options::journal()?;
        let has_files = |folder: &Path| ["POLICY.md", "sayso.toml"].iter().any(|name| folder.join(name).exists());
        let is_found =
            Home::project_of(Path::new("."))?.is_some() || Home::locate().is_ok_and(|home| has_files(home.path()));
        let has_own_default = is_found || !self.gate.policy.is_empty() || self.gate.config.is_some();
        let (default, base) = (self.gate.builder().discover("."), self.gate.judge());
        let (policies, hosts) = (self.policies, self.allow_host);
        let server =
            Server::new(Settings { journal, default, has_own_default, base, policies, public_url, hosts, webhook })?;

        let runtime = tokio::runtime::Builder::new_multi_thread()
            .max_blocking_threads(sayso_server::THREADS)
            .enable_all()
            .build()?;
        runtime.block_on(async {
            listener.set_nonblocking(true)?;
            let (listener, stop) = (tokio::net::TcpListener::from_std(listener)?, crate::signals::to_stop()?);
            tracing::info!(url = format!("http://{address}"), "listening");
            server.run(listener, stop).await;
            anyhow::Ok(())
        })?;
        runtime.shutdown_background();
        Ok(crate::SUCCESS)
    }
}

/// The usual limit on open files is below the server's own on connections.
fn allow_many_connections() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        let current = limit.current.map(|own| own.max(8192).min(limit.maximum.unwrap_or(u64::MAX)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
