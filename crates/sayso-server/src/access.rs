//! Who may ask what, and from where.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sayso::serving::{Role, Token};

use crate::app::App;
use crate::problem::Problem;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; \
         form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Whoever has a token. A browser never sends one by itself, so a forged request has none.
pub struct Caller(pub Token);
pub struct Agent(pub Token);
pub struct Approver(pub Token);

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let refused = |cause| Problem::new(StatusCode::UNAUTHORIZED, cause);
        let given = text(&parts.headers, header::AUTHORIZATION).and_then(|own| own.split_once(' '));
        let secret =
            given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, own)| own.trim().to_owned());
        let secret = secret.ok_or_else(|| refused("send a token, as `Authorization: Bearer TOKEN`"))?;
        let token = app.glance(move |app| Ok(app.journal.token(&secret)?)).await?;
        token.map(Self).ok_or_else(|| refused("the token is unknown or revoked"))
    }
}

macro_rules! with_role {
    ($($role:ident),*) => {$(
        impl FromRequestParts<Arc<App>> for $role {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
                let Caller(token) = Caller::from_request_parts(parts, app).await?;
                let refused = || Problem::new(StatusCode::FORBIDDEN, format!("this needs an {}'s token", Role::$role.word()));
                (token.role == Role::$role).then_some(Self(token)).ok_or_else(refused)
            }
        }
    )*};
}
with_role!(Agent, Approver);

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A page elsewhere can point a name of its own at this address, but cannot choose the name that its requests give.
fn admit(app: &App, headers: &HeaderMap) -> Result<(), Problem> {
    let authority = text(headers, header::HOST).and_then(|own| own.parse::<Authority>().ok());
    let host = authority.as_ref().map_or("", Authority::host);
    let mut names = app.hosts.iter().map(String::as_str).chain(app.public_url.host_str()).chain(["localhost"]);
    if host.trim_matches(['[', ']']).parse::<IpAddr>().is_err() && !names.any(|own| own.eq_ignore_ascii_case(host)) {
        let cause = "the server does not go by this host name; start it with --public-url or --allow-host";
        return Err(Problem::new(StatusCode::FORBIDDEN, cause));
    }
    let is_own = |origin: &HeaderValue| {
        let origin = origin.to_str().unwrap_or_default();
        origin == app.public_url.origin().ascii_serialization()
            || origin.split_once("://").map(|(_, rest)| rest) == authority.as_ref().map(Authority::as_str)
    };
    let refused = || Problem::new(StatusCode::FORBIDDEN, "a page of another origin may not use this server");
    headers.get(header::ORIGIN).is_none_or(is_own).then_some(()).ok_or_else(refused)
}

/// Stands around every request.
pub async fn door(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (start, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    // A load balancer's probe gives any name, and learns nothing.
    let mut response = match admit(&app, request.headers()) {
        Err(problem) if route != "/healthz" => problem.into_response(),
        _ => next.run(request).await,
    };
    HEADERS
        .into_iter()
        .for_each(|(name, value)| drop(response.headers_mut().insert(name, HeaderValue::from_static(value))));
    let status = response.status();
    if !status.is_success() {
        tracing::warn!(%method, route, status = status.as_u16(), "refused");
    }
    app.metrics.request(route, status, start.elapsed());
    response
}
