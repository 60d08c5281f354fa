//! How a policy was read, what it makes of a call, and what a draft of it would have changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use sayso::Gate;
use sayso::journal::Filter;
use sayso::serving::Submission;
use sayso::tuning::Replay;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, Shared, json_body};
use crate::access::Approver;
use crate::app::App;
use crate::policies::Policy;
use crate::problem::Problem;

const REPLAYED: u32 = 300;
const LONGEST_REPLAY: Duration = Duration::from_secs(15);
/// Reading takes a second or so for each 5 kB.
const LARGEST_DRAFT: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
    markdown: String,
}

fn gate(app: &App, name: &str) -> Result<Arc<Gate>, Problem> {
    app.policies.gate(name).ok_or_else(|| Problem::missing("policy in force"))
}

fn state(name: &str, policy: &Policy) -> Value {
    json!({"name": name, "since": policy.gate.as_ref().map(|(_, time)| humantime_serde::Serde::from(*time)), "error": policy.error})
}

fn reading(gate: &Gate) -> Value {
    let files: Vec<Value> = gate.texts().map(|(name, text)| json!({"name": name, "text": text})).collect();
    json!({"files": files, "sentences": gate.sentences(), "sources": gate.sources(), "notices": gate.notices()})
}

pub async fn list(State(app): Shared, _: Approver) -> Reply {
    Ok(Json(json!({"policies": Vec::from_iter(app.policies.all().iter().map(|(name, own)| state(name, own)))})))
}

pub async fn explain(State(app): Shared, _: Approver, Path(name): Path<String>) -> Reply {
    let all = app.policies.all();
    let policy = all.get(&name).ok_or_else(|| Problem::missing("policy"))?;
    Ok(Json(json!({"policy": state(&name, policy), "reading": policy.gate.as_ref().map(|(gate, _)| reading(gate))})))
}

pub async fn trial(State(app): Shared, Approver(token): Approver, Path(name): Path<String>, body: Body) -> Reply {
    let (gate, seat) = (gate(&app, &name)?, app.checks.take(&token.name)?);
    let (body, share) = app.body(body).await?;
    app.judge(move |_| {
        let _held = (seat, share);
        Ok(Json(json!(gate.trace_submitted(&Submission::read(&body, &token.name, None).map_err(Problem::bad)?))))
    })
    .await
}

pub async fn preview(State(app): Shared, Approver(token): Approver, Path(name): Path<String>, body: Body) -> Reply {
    gate(&app, &name)?;
    let Draft { markdown } = json_body(&app, body).await?;
    if markdown.len() > LARGEST_DRAFT {
        return Err(Problem::bad("a draft has up to 64 KiB here; `sayso replay --policy` takes a larger one"));
    }
    let seat = app.drafts.take(&token.name)?;
    app.study(move |app| {
        let _held = seat;
        let draft = app.policies.builder(&name).drafted(markdown).build().map_err(Problem::bad)?;
        let (start, mut replay) = (Instant::now(), Replay::with_policy_of(&draft));
        let (mut replayed, mut changes, mut partial) = (0, Vec::new(), false);
        for record in app.journal.records(Filter::new().served_as(&name).last(REPLAYED)).take(REPLAYED as usize).flatten() {
            partial = start.elapsed() > LONGEST_REPLAY;
            if partial {
                break;
            }
            let Some(own) = record.call().and_then(|call| replay.decide(call)) else { continue };
            replayed += 1;
            let change = || json!({"record": super::journal::brief(&record), "was": own.was, "outcome": own.outcome, "rule": own.rule});
            changes.extend((own.was != own.outcome).then(change));
        }
        changes.reverse();
        Ok(Json(json!({"replayed": replayed, "partial": partial, "changes": changes, "reading": reading(&draft)})))
    })
    .await
}
