//! The MCP proxy. The client speaks to it over standard input and output, and only its tool calls are held up.

mod asking;
mod calls;
mod client;
mod http;
mod message;
mod process;

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstream::eprintln;
use reqwest::Url;
use reqwest::header::HeaderMap;
use sayso_effects::MAX_CALL_BYTES;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, Stdin};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

pub use calls::Terms;
use calls::{Calls, Fate};
use client::Client;
use http::Endpoint;
use message::{INTERNAL_ERROR, INVALID_REQUEST, Message, Outline, PARSE_ERROR};
use process::{Input, Process};

use crate::{FAILURE, SUCCESS, show};

const MOST_HELD: usize = 1024;
/// How long answers may still come once the client's input has ended.
const LINGER: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(5);

/// Where the server is.
pub enum Address {
    Command(Vec<OsString>),
    Url(Url, HeaderMap),
}

enum Server {
    Process(Input),
    Http(Arc<Endpoint>),
}

struct Proxy {
    client: Arc<Client>,
    server: Server,
    calls: Calls,
    /// The calls that are being decided, by the JSON of their ids. Dropping a sender cancels its call.
    held: Mutex<HashMap<String, (Value, oneshot::Sender<()>)>>,
}

/// Relays until either side ends, and gives the server's exit status.
pub fn run(address: Address, terms: Terms) -> anyhow::Result<u8> {
    // One thread: nothing comes between a call's last look at `held` and its place in the line to the server.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(serve(address, terms));
    // A read of standard input cannot be cancelled.
    runtime.shutdown_background();
    status
}

async fn serve(address: Address, terms: Terms) -> anyhow::Result<u8> {
    let (client, told_to_stop) = (Arc::new(Client::new()), crate::signals::to_stop()?);
    let calls = Calls::new(terms, client.clone())?;
    let (mut process, server) = match address {
        Address::Command(words) => {
            Process::start(&words, client.clone()).map(|(process, input)| (Some(process), Server::Process(input)))?
        }
        Address::Url(url, headers) => (None, Server::Http(Endpoint::new(url, headers, client.clone())?)),
    };
    let proxy = Arc::new(Proxy { client, server, calls, held: Mutex::default() });
    let server_ended = async {
        match (&mut process, &proxy.server) {
            (Some(process), _) => process.ended().await,
            (_, Server::Http(endpoint)) => endpoint.ended.notified().await,
            _ => {}
        }
    };
    let status = tokio::select! {
        () = proxy.read_client() => SUCCESS,
        () = proxy.client.gone.notified() => SUCCESS,
        () = told_to_stop => SUCCESS,
        () = server_ended => FAILURE,
    };

    let held: Vec<Value> = proxy.held().drain().map(|(_, (id, _))| id).collect();
    proxy.close().await;
    let status = if let Some(process) = process { process.end().await } else { status };
    let tell_the_rest = async {
        for id in held.iter().chain(&proxy.client.owed()) {
            proxy.client.tell(message::error(id, INTERNAL_ERROR, "the server has ended")).await;
        }
    };
    let _ = timeout(LINGER, tell_the_rest).await;
    Ok(status)
}

/// The next line. One that is too long is still read some way, to find its id.
async fn next_line(input: &mut BufReader<Stdin>) -> Option<Vec<u8>> {
    let mut part = async || {
        let mut bytes = Vec::new();
        (&mut *input).take(8 * MAX_CALL_BYTES as u64).read_until(b'\n', &mut bytes).await.ok()?;
        Some(bytes).filter(|bytes| !bytes.is_empty())
    };
    let line = part().await?;
    while !line.ends_with(b"\n") && part().await.is_some_and(|rest| !rest.ends_with(b"\n")) {}
    Some(line)
}

impl Proxy {
    fn held(&self) -> MutexGuard<'_, HashMap<String, (Value, oneshot::Sender<()>)>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn read_client(self: &Arc<Self>) {
        let mut input = BufReader::with_capacity(1 << 16, tokio::io::stdin());
        while let Some(line) = next_line(&mut input).await {
            if line.trim_ascii().is_empty() {
                continue;
            }
            match Message::read(&line) {
                Ok(message) => self.take(message).await,
                Err(cause) => self.turn_away(Outline::of(&line), &cause).await,
            }
        }
        self.calls.is_closing.send_replace(true);
        while !self.held().is_empty() {
            sleep(POLL).await;
        }
        if let Server::Process(input) = &self.server {
            input.close();
        }
        let answered = async {
            while !self.client.owed().is_empty() {
                sleep(POLL).await;
            }
        };
        let _ = timeout(LINGER, answered).await;
    }

    /// Tells whoever waits on a line that cannot be read.
    async fn turn_away(&self, line: Outline, cause: &str) {
        match line {
            Outline { id: Some(id), method: None } => {
                let value = message::error(&id, INVALID_REQUEST, cause);
                self.refuse(&Value::Null, INVALID_REQUEST, cause).await;
                if !self.calls.takes(&value) {
                    self.forward(Message { text: value.to_string(), value }).await;
                }
            }
            Outline { id: Some(id), .. } => self.refuse(&id, INVALID_REQUEST, cause).await,
            Outline { id: None, .. } => self.refuse(&Value::Null, PARSE_ERROR, cause).await,
        }
    }

    async fn refuse(&self, id: &Value, code: i32, cause: &str) {
        eprintln!("{}", show::warning(&format!("a message was not passed on: {cause}")));
        self.client.tell(message::error(id, code, cause)).await;
    }

    async fn take(self: &Arc<Self>, message: Message) {
        if message::is_call(&message.value) {
            return self.hold(message).await;
        }
        if message.members().iter().any(message::is_call) {
            let refusal = |id| message::error(id, INVALID_REQUEST, "a tool call must be sent alone, not in a batch");
            let refusals: Vec<Value> = message.members().iter().filter_map(message::request_id).map(refusal).collect();
            return self.client.tell(if refusals.is_empty() { refusal(&Value::Null) } else { refusals.into() }).await;
        }
        let mut is_for_server = message.members().is_empty();
        for member in message.members() {
            let is_cancellation = message::method(member) == "notifications/cancelled";
            let cancelled = member.pointer("/params/requestId").filter(|_| is_cancellation);
            let was_held = cancelled.is_some_and(|id| self.held().remove(&id.to_string()).is_some());
            cancelled.map(|id| self.client.forget(id));
            is_for_server |= !(was_held || self.calls.takes(member));
        }
        if is_for_server {
            self.forward(message).await;
        }
    }

    async fn hold(self: &Arc<Self>, call: Message) {
        let Some(id) = message::request_id(&call.value).cloned() else {
            return self.refuse(&Value::Null, INVALID_REQUEST, "a tool call must have an id").await;
        };
        let key = id.to_string();
        if self.held().contains_key(&key) || self.client.is_owed(&id) {
            return self.refuse(&id, INVALID_REQUEST, "another request has this id").await;
        }
        if self.held().len() >= MOST_HELD {
            return self.refuse(&id, INTERNAL_ERROR, "1,024 calls are held already").await;
        }
        let (proxy, (holder, cancelled)) = (self.clone(), oneshot::channel());
        self.held().insert(key.clone(), (id.clone(), holder));
        tokio::spawn(async move {
            let fate = tokio::select! {
                biased;
                _ = cancelled => None,
                fate = proxy.calls.fate(&id, call) => Some(fate),
            };
            match fate {
                None => {}
                Some(Fate::Forward(call)) => {
                    proxy.held().remove(&key);
                    proxy.forward(call).await;
                }
                Some(Fate::Reply(reply)) => {
                    proxy.client.tell(reply).await;
                    proxy.held().remove(&key);
                }
            }
            proxy.calls.withdraw().await;
        });
    }

    async fn forward(&self, message: Message) {
        self.client.expect(&message);
        match &self.server {
            Server::Process(input) => input.send(message.text),
            Server::Http(endpoint) => endpoint.send(message).await,
        }
    }

    async fn close(&self) {
        match &self.server {
            Server::Process(input) => input.close(),
            Server::Http(endpoint) => endpoint.close().await,
        }
    }
}
