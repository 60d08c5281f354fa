//! A team's gate over HTTP. A [`Server`] keeps nothing but in its journal, so any number may share one database.
//!
//! `openapi.json` describes the routes, and `page/` is what a person sees. This crate is internal to Sayso: its routes
//! are API, and its types are not.

mod access;
mod app;
mod listen;
mod metrics;
mod policies;
mod problem;
mod routes;
mod waiters;
mod webhook;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use sayso::{Error, GateBuilder, Journal};
use tokio::net::TcpListener;

use crate::app::App;

/// The threads that a server's runtime must allow for blocking work.
pub const THREADS: usize = app::JUDGING + 16;
/// The longest that requests under way, and then announcements, get to finish.
const GRACE: Duration = Duration::from_secs(12);

/// What a server is made of.
pub struct Settings {
    /// Where all its state is.
    pub journal: Journal,
    /// The gate of the policy `default`.
    pub default: GateBuilder,
    /// Whether that has files, so that the folder may not have a `default` too.
    pub has_own_default: bool,
    /// What the gates of named policies start from.
    pub base: GateBuilder,
    /// The folder of those policies.
    pub policies: Option<PathBuf>,
    /// Where people reach the page.
    pub public_url: Url,
    /// Other names that requests may give as their host.
    pub hosts: Vec<String>,
    /// Where new asks are announced, and the secret that signs them.
    pub webhook: Option<(Url, String)>,
}

/// A server whose policies have been read.
pub struct Server(Arc<App>);

impl Server {
    /// Reads the policies. A broken one is an error now, though it would not be later.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let app = App::new(settings)?;
        let tokens = app.journal.tokens()?;
        if tokens.is_empty() {
            tracing::warn!("there is no token yet; `sayso token create --role approver` makes one");
        }
        for token in tokens.iter().filter(|own| own.revoked.is_none()) {
            if let Some(policy) = token.policy.as_ref().filter(|own| app.policies.gate(own).is_none()) {
                tracing::warn!(agent = token.name, policy, "a token names a policy that does not exist");
            }
        }
        Ok(Self(Arc::new(app)))
    }

    /// Serves until `stop`, and then lets the requests under way finish.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let app = self.0;
        tokio::spawn(policies::follow(app.clone()));
        tokio::spawn(waiters::follow(app.clone()));
        let connections = listen::accept(listener, routes::router(app.clone()), &app, stop).await;
        tracing::info!("stopping");
        app.is_stopping.send_replace(true);
        let _ = tokio::time::timeout(GRACE, connections.shutdown()).await;
        if let Some(webhook) = &app.webhook {
            let _ = tokio::time::timeout(GRACE / 4, webhook.drained()).await;
        }
    }
}

/// Whether a URL is of this machine.
pub fn is_local(url: &Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// A client for `url`. It follows no redirect, which would take its keys elsewhere.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    let _ = sayso::serving::crypto().install_default();
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    if is_local(url) { builder.no_proxy() } else { builder }
}
