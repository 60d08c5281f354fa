//! Exchanges JSON with a model or a team's server, within a deadline, and says what went wrong in words that hold no key.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy, RequestBuilder};

use crate::decide::Error;

const RETRIES: u32 = 2;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const WITHOUT_DEADLINE: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: u64 = 4 << 20;
const EXCERPT: usize = 200;

#[derive(Clone)]
pub(crate) struct Endpoint {
    /// What errors call it.
    noun: &'static str,
    agent: Agent,
    url: Uri,
    pub key: Option<String>,
    /// Marks the tries of one request as one.
    pub idempotency_key: Option<String>,
}

/// A failed attempt, and how long the server asks us to wait.
struct Failure(Error, Option<Duration>);

/// The cryptography of every TLS connection.
#[allow(deprecated, reason = "the other provider has post-quantum key exchange, but adds minutes to a build")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl Endpoint {
    pub fn new(noun: &'static str, url: &str) -> Result<Self, Error> {
        let is_plain = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.authority().is_some_and(|own| !own.as_str().contains('@'))
        };
        let url = url.parse().ok().filter(is_plain);
        let url: Uri = url.ok_or_else(|| {
            Error::Setup(format!("a {noun}'s URL must start with http:// or https://, and hold no password"))
        })?;
        let is_local = matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let settings = Agent::config_builder()
            .tls_config(
                TlsConfig::builder()
                    .root_certs(RootCerts::PlatformVerifier)
                    .unversioned_rustls_crypto_provider(Arc::new(crypto()))
                    .build(),
            )
            .proxy(Proxy::try_from_env().filter(|_| !is_local))
            .user_agent(concat!("sayso/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            // A redirect would carry the call, and perhaps the key, to a host that the user did not choose.
            .max_redirects(0);
        Ok(Self { noun, idempotency_key: None, agent: settings.build().into(), url, key: None })
    }

    pub fn host(&self) -> &str {
        self.url.authority().map_or("", |authority| authority.as_str())
    }

    pub fn post(&self, body: &Value, deadline: Option<Instant>) -> Result<Value, Error> {
        self.exchange(Some(body), deadline)
    }

    /// The same server, at a path below this one.
    pub fn below(&self, path: &str) -> Result<Self, Error> {
        let url = format!("{}/{path}", self.url.to_string().trim_end_matches('/')).parse();
        Ok(Self { url: url.map_err(|error| Error::Setup(format!("{error}")))?, ..self.clone() })
    }

    /// Posts `body`, or gets if there is none.
    pub fn exchange(&self, body: Option<&Value>, deadline: Option<Instant>) -> Result<Value, Error> {
        let (body, deadline) =
            (body.map(Value::to_string), deadline.unwrap_or_else(|| Instant::now() + WITHOUT_DEADLINE));
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut retries = 0;
        loop {
            let Failure(error, asked) = match self.attempt(body.as_deref(), left()) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let wait = asked.unwrap_or_else(|| (FIRST_WAIT * (1 << retries)).mul_f64(1.0 - fastrand::f64() / 4.0));
            if !matches!(error, Error::Unavailable(_)) || retries == RETRIES || wait >= left() {
                return Err(error);
            }
            std::thread::sleep(wait);
            retries += 1;
        }
    }

    fn attempt(&self, body: Option<&str>, time: Duration) -> Result<Value, Failure> {
        let unreachable = |error: ureq::Error| {
            let cause = match error {
                ureq::Error::Timeout(_) => "did not answer before the deadline".into(),
                error => format!("gave no whole reply: {error}"),
            };
            Failure(Error::Unavailable(self.blame(&cause)), None)
        };
        let mut response = match body {
            Some(body) => self.dressed(self.agent.post(&self.url), time).content_type("application/json").send(body),
            None => self.dressed(self.agent.get(&self.url), time).call(),
        }
        .map_err(unreachable)?;
        let reply = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec();
        let status = response.status().as_u16();
        if response.status().is_success() {
            let reply = serde_json::from_slice(&reply.map_err(unreachable)?);
            return reply.map_err(|error| {
                Failure(Error::Model(self.blame(&format!("replied with broken JSON: {error}"))), None)
            });
        }
        let cause = self.blame(&format!("answered {status}: {}", complaint(status, &reply.unwrap_or_default())));
        let is_passing = matches!(status, 408 | 429 | 500..);
        Err(Failure(
            if is_passing { Error::Unavailable(cause) } else { Error::Model(cause) },
            retry_after(response.headers()),
        ))
    }

    fn dressed<B>(&self, request: RequestBuilder<B>, time: Duration) -> RequestBuilder<B> {
        let request = request.config().timeout_global(Some(time)).build();
        let request = self.key.iter().fold(request, |own, key| own.header("Authorization", format!("Bearer {key}")));
        self.idempotency_key.iter().fold(request, |own, key| own.header("Idempotency-Key", key))
    }

    /// A message about this server. Servers repeat a bad key in their errors.
    pub fn blame(&self, cause: &str) -> String {
        let cause = self.key.iter().fold(cause.to_owned(), |cause, key| cause.replace(key, "[key]"));
        format!("the {} at {} {}", self.noun, self.host(), cause.chars().take(EXCERPT).collect::<String>())
    }
}

fn complaint(status: u16, body: &[u8]) -> String {
    const PLACES: [&str; 7] =
        ["/error/message", "/error", "/message", "/detail/message", "/detail/error_type", "/detail/0/msg", "/detail"];
    let json: Option<Value> = serde_json::from_slice(body).ok();
    let stated = PLACES.iter().find_map(|place| json.as_ref()?.pointer(place)?.as_str());
    match (status, stated) {
        (300..=399, _) => "a redirect, which is never followed".into(),
        // Even a part of the key must not be repeated.
        (401, _) => "the key is missing or was refused".into(),
        (_, Some(stated)) if stated.contains("max_tokens") => format!("the call is too large for it ({stated})"),
        (_, Some(stated)) => stated.into(),
        (413, _) => "the call is too large for it".into(),
        (403, _) if json.is_none() => "its firewall refused the request, perhaps for what the call holds".into(),
        _ => String::from_utf8_lossy(body).split_whitespace().collect::<Vec<_>>().join(" "),
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let in_units =
        |name, per_second: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok();
    let until_date = || {
        Some(
            httpdate::parse_http_date(header("retry-after")?)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    in_units("retry-after-ms", 1000.0).or_else(|| in_units("retry-after", 1.0)).or_else(until_date)
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.host())
    }
}
