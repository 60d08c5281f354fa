//! Announces a new ask, in a form that Slack takes. No verdict waits for it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use ring::hmac;
use sayso::Error;
use sayso::journal::Checked;
use sayso_effects::words::visible;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::app::App;

const MOST_UNDER_WAY: u32 = 256;
/// The seconds before each try.
const PAUSES: [u64; 6] = [0, 1, 2, 8, 30, 120];
const PATIENCE: Duration = Duration::from_secs(5);
/// Slack takes 3,000 characters in a block, and escaping may make one five.
const LONGEST_TEXT: usize = 500;

pub struct Webhook {
    http: reqwest::Client,
    url: Url,
    key: hmac::Key,
    room: Arc<Semaphore>,
}

impl Webhook {
    pub fn new(url: Url, secret: &str) -> Result<Self, Error> {
        let http = crate::http_client(&url)
            .timeout(PATIENCE)
            .build()
            .map_err(|error| Error::Setting(format!("the webhook: {error}")))?;
        let room = Arc::new(Semaphore::new(MOST_UNDER_WAY as usize));
        Ok(Self { http, url, key: hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), room })
    }

    pub async fn drained(&self) {
        let _ = self.room.acquire_many(MOST_UNDER_WAY).await;
    }

    async fn send(&self, id: &str, body: &str) -> Result<(), String> {
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let signature = hmac::sign(&self.key, format!("{time}.{body}").as_bytes());
        let signature = format!("sha256={}", hex::encode(signature));
        let request =
            self.http.post(self.url.clone()).header(CONTENT_TYPE, "application/json").header("x-sayso-id", id);
        let request = request.header("x-sayso-timestamp", time).header("x-sayso-signature", signature);
        // The URL is a secret too.
        let status =
            request.body(body.to_owned()).send().await.map_err(|error| error.without_url().to_string())?.status();
        status.is_success().then_some(()).ok_or_else(|| status.to_string())
    }
}

pub fn announce(app: &Arc<App>, id: &str) {
    let Some(webhook) = &app.webhook else { return };
    let Ok(place) = webhook.room.clone().try_acquire_owned() else { return app.metrics.webhook("dropped") };
    let (app, id) = (app.clone(), id.to_owned());
    tokio::spawn(async move {
        let _place = place;
        for pause in PAUSES {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            match try_once(&app, id.clone()).await {
                Ok(()) => return app.metrics.webhook("sent"),
                Err(cause) => tracing::warn!(id, cause, "an announcement failed"),
            }
        }
        app.metrics.webhook("failed");
    });
}

/// It is made from the record, where secrets are masked.
async fn try_once(app: &Arc<App>, id: String) -> Result<(), String> {
    let record = app.look(move |app| Ok(app.journal.record(&id)?)).await.map_err(|problem| problem.1)?;
    let Some((webhook, call)) = app.webhook.as_ref().zip(record.call()) else { return Ok(()) };
    webhook.send(&record.id, &message(call, &format!("{}#queue/{}", app.public_url, record.id)).to_string()).await
}

/// What Slack shows as it is: no mention, link or hidden character.
fn inert(text: &str) -> String {
    let mut text = visible(text);
    if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
        text.replace_range(end.., "…");
    }
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn message(call: &Checked, link: &str) -> Value {
    let agent = call.context("agent").unwrap_or_default();
    let arguments = call.call.get("arguments").unwrap_or(&Value::Null);
    let grounds = call.rule.as_ref().map_or_else(|| call.reason.clone(), |rule| format!("The rule: {}", rule.text()));
    let plain =
        |text: String| json!({"type": "section", "text": {"type": "plain_text", "text": inert(&text), "emoji": false}});
    json!({
        "text": format!("{} waits for approval: {link}", inert(agent)),
        "unfurl_links": false,
        "blocks": [
            plain(format!("{agent} wants to call {}", call.tool)),
            plain(arguments.to_string()),
            plain(grounds),
            {"type": "section", "text": {"type": "mrkdwn", "verbatim": true, "text": format!("<{link}|Review it in Sayso>")}},
        ],
    })
}
