//! A server that the proxy reaches over streamable HTTP, in either generation of the protocol.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use super::client::Client;
use super::message::{self, Message};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// The longest that other traffic waits behind a message whose order matters.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a notification or a reply may hold up the next message, so that it arrives first as a rule.
const HEAD_START: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_secs(1);

pub struct Endpoint {
    http: reqwest::Client,
    url: Url,
    client: Arc<Client>,
    session: Mutex<Option<HeaderValue>>,
    /// Dropping one closes the stream of the request with that id.
    streams: Mutex<HashMap<String, oneshot::Sender<()>>>,
    /// Fires when the server has forgotten the session.
    pub ended: Notify,
}

/// Where a stream of events stopped.
struct Cursor {
    last: String,
    retry: Duration,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Endpoint {
    pub fn new(url: Url, headers: HeaderMap, client: Arc<Client>) -> anyhow::Result<Arc<Self>> {
        let builder = sayso_server::http_client(&url).default_headers(headers);
        let http = builder.connect_timeout(PATIENCE).build().context("cannot set up HTTP")?;
        Ok(Arc::new(Self { http, url, client, session: None.into(), streams: Mutex::default(), ended: Notify::new() }))
    }

    pub async fn send(self: &Arc<Self>, message: Message) {
        let (own, method) = (self.clone(), message::method(&message.value).to_owned());
        if method == "notifications/cancelled" {
            message.param("requestId").map(|id| locked(&self.streams).remove(&id.to_string()));
            // In the newer generation, closing the stream says it.
            if self.client.version().is_none() {
                return;
            }
        }
        let (stream, closed) = oneshot::channel();
        let id = message::request_id(&message.value).map(Value::to_string);
        let patience = match method.as_str() {
            "initialize" | "notifications/initialized" => Some(PATIENCE),
            _ => id.is_none().then_some(HEAD_START),
        };
        let key = id.clone();
        let unkept = match id {
            Some(id) => locked(&self.streams).insert(id, stream),
            None => Some(stream),
        };
        let exchange = tokio::spawn(async move {
            let _open = unkept;
            tokio::select! {
                () = own.exchange(&message) => {}
                _ = closed => return,
            }
            key.map(|id| locked(&own.streams).remove(&id));
        });
        if let Some(patience) = patience {
            let _ = timeout(patience, exchange).await;
        }
        if method == "notifications/initialized" {
            tokio::spawn(self.clone().listen());
        }
    }

    /// Tells the server that the session is over.
    pub async fn close(&self) {
        if locked(&self.session).is_some() {
            let _ = self.request(Method::DELETE, None).timeout(RETRY).send().await;
        }
    }

    fn request(&self, method: Method, version: Option<&str>) -> RequestBuilder {
        let request = self.http.request(method, self.url.clone()).header(ACCEPT, "application/json, text/event-stream");
        let request = locked(&self.session).iter().fold(request, |own, session| own.header(SESSION, session));
        version
            .map(String::from)
            .or(self.client.version())
            .iter()
            .fold(request, |own, version| own.header(VERSION, version))
    }

    async fn exchange(&self, message: &Message) {
        let ids: Vec<&Value> = message.members().iter().filter_map(message::request_id).collect();
        let cause = match self.post(message, &ids).await {
            Ok(()) => "the server ended its answer early".into(),
            Err(error) => format!("{error:#}"),
        };
        for id in ids {
            self.client.fail(id, &cause).await;
        }
    }

    async fn post(&self, message: &Message, ids: &[&Value]) -> anyhow::Result<()> {
        let version = message.meta("protocolVersion").and_then(Value::as_str);
        let request = self.request(Method::POST, version).header(CONTENT_TYPE, "application/json");
        let mirrored = version.map(|_| self.mirrored(message)).unwrap_or_default();
        let request = mirrored.into_iter().fold(request, |own, (name, value)| own.header(name, header_text(&value)));
        let response = request.body(message.text.clone()).send().await.map_err(reqwest::Error::without_url);
        let response = response.context("the server cannot be reached")?;
        if !response.status().is_success() {
            return self.refused(response, ids).await;
        }
        if let Some(session) = response.headers().get(SESSION) {
            *locked(&self.session) = Some(session.clone());
        }
        let mut cursor = Cursor { last: String::new(), retry: RETRY };
        self.read(response, &mut cursor).await?;
        // The older generation may cut a stream, and give the rest to a GET.
        while !cursor.last.is_empty() && ids.iter().any(|id| self.client.is_owed(id)) {
            sleep(cursor.retry).await;
            self.get(&mut cursor).await?;
        }
        Ok(())
    }

    /// The server's own error goes on whole, as a client tells the generation from it.
    async fn refused(&self, response: Response, ids: &[&Value]) -> anyhow::Result<()> {
        let status = response.status();
        let body: Value = serde_json::from_slice(&response.bytes().await.unwrap_or_default()).unwrap_or_default();
        if let Some(error) = body.get("error").filter(|error| error.get("code").is_some_and(Value::is_i64)) {
            for id in ids {
                self.client.relay(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string().into()).await;
            }
        }
        if status == StatusCode::NOT_FOUND && locked(&self.session).take().is_some() {
            self.ended.notify_one();
        }
        let advice = if status == StatusCode::UNAUTHORIZED { "; give its key with --header" } else { "" };
        anyhow::bail!("the server answered {status}{advice}")
    }

    /// Relays what the server says unasked, if it offers such a stream.
    async fn listen(self: Arc<Self>) {
        let mut cursor = Cursor { last: String::new(), retry: RETRY };
        while self.get(&mut cursor).await.is_ok() {
            sleep(cursor.retry).await;
        }
    }

    async fn get(&self, cursor: &mut Cursor) -> anyhow::Result<()> {
        let request = self.request(Method::GET, None);
        let request = if cursor.last.is_empty() { request } else { request.header("last-event-id", &cursor.last) };
        let response =
            request.send().await.and_then(Response::error_for_status).map_err(reqwest::Error::without_url)?;
        anyhow::ensure!(is_stream(&response), "the server offers no stream");
        self.read(response, cursor).await
    }

    async fn read(&self, response: Response, cursor: &mut Cursor) -> anyhow::Result<()> {
        if !is_stream(&response) {
            self.relay(&response.bytes().await.map_err(reqwest::Error::without_url)?).await;
            return Ok(());
        }
        let mut events = response.bytes_stream().eventsource();
        while let Some(Ok(event)) = events.next().await {
            (cursor.last, cursor.retry) = (event.id, event.retry.unwrap_or(cursor.retry));
            self.relay(event.data.as_bytes()).await;
        }
        Ok(())
    }

    /// On standard output a message is one line.
    async fn relay(&self, body: &[u8]) {
        if body.trim_ascii_start().starts_with(b"{") || body.trim_ascii_start().starts_with(b"[") {
            self.client.relay(body.iter().copied().filter(|byte| !b"\r\n".contains(byte)).collect()).await;
        }
    }

    /// The newer generation repeats parts of a request in headers, for routers.
    fn mirrored(&self, message: &Message) -> Vec<(String, Value)> {
        let mut headers = vec![("mcp-method".into(), message::method(&message.value).into())];
        let name = ["name", "uri", "taskId"].iter().find_map(|key| message.param(key));
        headers.extend(name.map(|name| ("mcp-name".into(), name.clone())));
        let tool = self
            .client
            .tool(name.and_then(Value::as_str).filter(|_| message::is_call(&message.value)).unwrap_or_default());
        let mut pending = Vec::from_iter(tool.get("inputSchema").zip(message.param("arguments")));
        while let Some((schema, value)) = pending.pop() {
            let header = schema.get("x-mcp-header").and_then(Value::as_str).filter(|_| !value.is_null());
            headers.extend(header.map(|name| (format!("mcp-param-{name}"), value.clone())));
            let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
            pending.extend(properties.filter_map(|(key, schema)| Some((schema, value.get(key)?))));
        }
        headers
    }
}

fn is_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

fn header_text(value: &Value) -> String {
    let text = sayso_effects::words::plain(value);
    let is_safe =
        text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !text.starts_with("=?");
    if is_safe && !text.is_empty() { text } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) }
}
