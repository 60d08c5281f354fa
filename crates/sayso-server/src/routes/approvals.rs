//! The queue: listing it, waiting on it and answering it.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::Uri;
use sayso::journal::Span;
use sayso::serving::Role;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Reply, Shared, json_body, query, record, reviewer};
use crate::access::{Approver, Caller};
use crate::app::App;
use crate::problem::Problem;

const LONGEST_WAIT_SECONDS: u64 = 60;
const MOST_LISTED: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    limit: Option<usize>,
    agent: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiting {
    #[serde(default)]
    wait: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    decision: Decision,
    note: Option<String>,
    /// Also sets the rule aside, for this long.
    #[serde(default, rename = "for", with = "humantime_serde")]
    span: Option<Duration>,
    #[serde(default)]
    overrule: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    Approve,
    Deny,
}

pub async fn list(State(app): Shared, _: Approver, uri: Uri) -> Reply {
    let Listing { limit, agent } = query(&uri)?;
    app.look(move |app| {
        let (waiting, mut approvals, mut agents) = (app.journal.queue()?, Vec::new(), BTreeMap::<_, usize>::new());
        waiting.iter().filter_map(|(_, own)| own.as_ref()).for_each(|own| *agents.entry(own).or_default() += 1);
        let wanted = waiting.iter().filter(|(_, own)| agent.is_none() || *own == agent);
        for (id, _) in wanted.take(limit.unwrap_or(50).min(MOST_LISTED)) {
            approvals.push(super::journal::brief(&app.journal.record(id)?));
        }
        Ok(Json(json!({"approvals": approvals, "total": waiting.len(), "agents": agents})))
    })
    .await
}

/// Where a call stands. To an agent, another's call is one that does not exist.
fn standing(app: &App, id: &str, agent: Option<&str>) -> Result<Value, Problem> {
    let record = record(app, id)?;
    if agent.is_some() && record.call().and_then(|call| call.context("agent")) != agent {
        return Err(Problem::missing("record"));
    }
    Ok(json!({"id": record.id, "state": app.journal.standing(&record.id)?, "review": record.review}))
}

pub async fn wait(State(app): Shared, Caller(token): Caller, Path(id): Path<String>, uri: Uri) -> Reply {
    let seconds = query::<Waiting>(&uri)?.wait.min(LONGEST_WAIT_SECONDS);
    let _seat = (seconds > 0).then(|| app.waiting.take(&token.name)).transpose()?;
    let (end, mut stopping) = (Instant::now() + Duration::from_secs(seconds), app.is_stopping.subscribe());
    let (id, agent) = (id.to_uppercase(), (token.role == Role::Agent).then_some(token.name));
    loop {
        let (own, agent) = (id.clone(), agent.clone());
        let now = app.look(move |app| standing(app, &own, agent.as_deref())).await?;
        if now.get("state").is_none_or(|state| state != "waiting") {
            return Ok(Json(now));
        }
        tokio::select! {
            () = app.waiters.left_queue(&id) => {}
            () = tokio::time::sleep_until(end) => return Ok(Json(now)),
            _ = stopping.wait_for(|own| *own) => return Ok(Json(now)),
        }
    }
}

pub async fn answer(State(app): Shared, Approver(token): Approver, Path(id): Path<String>, body: Body) -> Reply {
    let Answer { decision, note, span, overrule } = json_body(&app, body).await?;
    let person = reviewer(token.name.clone(), note)?;
    // A page that is a moment behind must not undo another person's no.
    let person = if overrule { person } else { person.heeding_denials() };
    app.look(move |app| {
        let id = record(app, &id)?.id;
        match (decision, span) {
            (Decision::Approve, None) => app.journal.approve(&id, &person),
            (Decision::Approve, Some(length)) => app.journal.grant(&id, Span::For(length), &person),
            (Decision::Deny, None) => app.journal.deny(&id, &person),
            (Decision::Deny, Some(_)) => return Err(Problem::bad("`for` goes only with an approval")),
        }?;
        tracing::info!(id, by = token.name, "answered");
        standing(app, &id, None).map(Json)
    })
    .await
}
