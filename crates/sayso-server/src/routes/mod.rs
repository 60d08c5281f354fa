//! The routes. Each checks who asks, calls the library and answers.

mod approvals;
mod check;
mod journal;
mod policies;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use sayso::journal::{Record, Reviewer};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::access::{self, Caller};
use crate::app::App;
use crate::problem::Problem;

type Shared = State<Arc<App>>;
type Reply = Result<Json<Value>, Problem>;

const OPENAPI: &str = include_str!("../../openapi.json");

macro_rules! page {
    ($($path:literal, $file:literal, $kind:literal;)*) => {
        [$(($path, concat!($kind, "; charset=utf-8"), include_str!(concat!("../../page/", $file)))),*]
    };
}

const PAGE: [(&str, &str, &str); 10] = page! {
    "/", "index.html", "text/html";
    "/page/style.css", "style.css", "text/css";
    "/page/icon.svg", "icon.svg", "image/svg+xml";
    "/page/main.js", "main.js", "text/javascript";
    "/page/api.js", "api.js", "text/javascript";
    "/page/dom.js", "dom.js", "text/javascript";
    "/page/call.js", "call.js", "text/javascript";
    "/page/queue.js", "queue.js", "text/javascript";
    "/page/journal.js", "journal.js", "text/javascript";
    "/page/policy.js", "policy.js", "text/javascript";
};

fn api() -> [(&'static str, MethodRouter<Arc<App>>); 15] {
    [
        ("/healthz", get(health)),
        ("/metrics", get(metrics)),
        ("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], OPENAPI))),
        ("/v1/me", get(async |Caller(token): Caller| Json(token))),
        ("/v1/check", post(check::check)),
        ("/v1/approvals", get(approvals::list)),
        ("/v1/approvals/{id}", get(approvals::wait).post(approvals::answer)),
        ("/v1/journal", get(journal::search)),
        ("/v1/journal/{id}", get(journal::one)),
        ("/v1/journal/{id}/label", post(journal::label)),
        ("/v1/summary", get(journal::summary)),
        ("/v1/policies", get(policies::list)),
        ("/v1/policies/{name}", get(policies::explain)),
        ("/v1/policies/{name}/try", post(policies::trial)),
        ("/v1/policies/{name}/preview", post(policies::preview)),
    ]
}

pub fn router(app: Arc<App>) -> Router {
    let page = PAGE.map(|(path, kind, text)| (path, get(([(header::CONTENT_TYPE, kind)], text))));
    let router = api().into_iter().chain(page).fold(Router::new(), |router, (path, route)| router.route(path, route));
    router
        .fallback(async || Problem::missing("route"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
        })
        .layer(middleware::from_fn_with_state(app.clone(), access::door))
        .with_state(app)
}

async fn health(State(app): Shared) -> Reply {
    app.health().await.map(|_| Json(json!({"status": "ok"})))
}

async fn metrics(State(app): Shared) -> Result<impl IntoResponse, Problem> {
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], app.metrics.text(&app).map_err(Problem::busy)?))
}

async fn json_body<T: DeserializeOwned>(app: &App, body: Body) -> Result<T, Problem> {
    let value = sayso_effects::parse_strict(&app.body(body).await?.0).map_err(Problem::bad)?;
    serde_json::from_value(value).map_err(Problem::bad)
}

fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Problem> {
    Query::try_from_uri(uri).map(|Query(own)| own).map_err(|refusal| Problem::bad(refusal.body_text()))
}

/// A record, or else 404.
fn record(app: &App, id: &str) -> Result<Record, Problem> {
    app.journal.record(id).map_err(|error| match error {
        sayso::Error::Refused(_) => Problem::missing("record"),
        error => error.into(),
    })
}

/// The approver, with their note if it says anything.
fn reviewer(name: String, note: Option<String>) -> Result<Reviewer, Problem> {
    if note.as_ref().is_some_and(|own| own.chars().count() > 2000) {
        return Err(Problem::bad("a note has up to 2,000 characters"));
    }
    let note = note.filter(|own| !own.trim().is_empty());
    Ok(note.into_iter().fold(Reviewer::named(name), Reviewer::because))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_document_has_every_route() {
        let document: serde_json::Value = serde_json::from_str(super::OPENAPI).unwrap();
        assert_eq!(Vec::from_iter(document["paths"].as_object().unwrap().keys()), super::api().map(|(path, _)| path));
    }
}
