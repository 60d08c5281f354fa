//! A call in, a verdict out.

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use sayso::Verdict;
use sayso::serving::{Mode, Submission};

use super::Shared;
use crate::access::Agent;
use crate::policies::DEFAULT;
use crate::problem::Problem;
use crate::webhook;

const LONGEST_KEY: usize = 255;

pub async fn check(
    State(app): Shared,
    Agent(token): Agent,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Verdict>, Problem> {
    let key = headers
        .get("idempotency-key")
        .map(|own| own.to_str().ok().filter(|own| (1..=LONGEST_KEY).contains(&own.len())));
    let key = key
        .map(|own| {
            own.map(String::from).ok_or_else(|| Problem::bad("an idempotency key has 1 to 255 ASCII characters"))
        })
        .transpose()?;
    let policy = token.policy.unwrap_or(DEFAULT.into());
    let gate = app
        .policies
        .gate(&policy)
        .ok_or_else(|| Problem::busy(format!("this token's policy, `{policy}`, is not in force")))?;
    let seat = app.checks.take(&token.name)?;
    let (body, share) = app.body(body).await?;

    // All of this goes on if the caller hangs up, so that what was recorded is counted and announced.
    let shared = app.clone();
    let decide = move |app: &crate::app::App| {
        let _held = (seat, share);
        let submission = Submission::read(&body, &token.name, key.as_deref().map(|key| (policy.as_str(), key)))
            .map_err(Problem::bad)?;
        let verdict = gate.submit(&submission)?;
        if submission.mode() != Mode::Preview && !verdict.is_repeat() {
            app.metrics.decision(&policy, verdict.outcome());
            tracing::info!(id = verdict.id(), agent = token.name, policy, outcome = %verdict.outcome(), "decided");
        }
        if verdict.is_news() {
            webhook::announce(&shared, verdict.id());
        }
        Ok(Json(verdict))
    };
    app.judge(decide).await
}
