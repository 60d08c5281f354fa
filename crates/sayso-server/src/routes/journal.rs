//! Searching, summing up and labelling the journal.

use std::time::{Duration, SystemTime};

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::Uri;
use sayso::journal::{Filter, Label, Record};
use sayso::{Error, Outcome};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, Shared, json_body, query, record, reviewer};
use crate::access::Approver;

const MOST_LISTED: u32 = 200;
const GIST_CHARS: usize = 300;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    q: Option<String>,
    agent: Option<String>,
    tool: Option<String>,
    outcome: Option<Outcome>,
    #[serde(default, with = "humantime_serde")]
    since: Option<SystemTime>,
    #[serde(default, with = "humantime_serde")]
    until: Option<SystemTime>,
    before: Option<String>,
    limit: Option<u32>,
    #[serde(default, with = "humantime_serde")]
    step: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Labelling {
    label: Label,
    note: Option<String>,
}

impl Search {
    fn filter(&self) -> Filter {
        let filter = self.q.as_deref().into_iter().fold(Filter::new(), Filter::containing);
        let filter = self.agent.iter().fold(filter, Filter::agent);
        let filter = self.tool.iter().fold(filter, Filter::tool);
        let filter = self.outcome.into_iter().fold(filter, Filter::outcome);
        let filter = self.since.into_iter().fold(filter, Filter::since);
        let filter = self.until.into_iter().fold(filter, Filter::until);
        self.before.as_deref().into_iter().fold(filter, Filter::before)
    }
}

/// A record for a list. A whole one may have megabytes.
pub fn brief(record: &Record) -> Value {
    let call = record.call();
    let cut = |text: &str| text.chars().take(GIST_CHARS).collect::<String>();
    json!({
        "id": record.id,
        "time": humantime_serde::Serde::from(record.time),
        "agent": call.and_then(|own| own.context("agent")),
        "tool": call.map(|own| cut(&own.tool)),
        "outcome": call.map(|own| own.outcome),
        "gist": call.map(|own| cut(own.gist())),
        "rule": call.and_then(|own| own.rule.as_ref()),
        "review": record.review,
        "label": record.label,
    })
}

pub async fn search(State(app): Shared, _: Approver, uri: Uri) -> Reply {
    let search: Search = query(&uri)?;
    let most = search.limit.unwrap_or(50).min(MOST_LISTED);
    app.study(move |app| {
        // One damaged record must not hide the rest.
        let found = app
            .journal
            .records(search.filter().last(most))
            .take(most as usize)
            .filter(|own| !matches!(own, Err(Error::Damaged(_))));
        let mut records = found.map(|own| Ok(brief(&own?))).collect::<Result<Vec<_>, Error>>()?;
        records.reverse();
        Ok(Json(json!({"records": records})))
    })
    .await
}

pub async fn summary(State(app): Shared, _: Approver, uri: Uri) -> Reply {
    let search: Search = query(&uri)?;
    let step = search.step.unwrap_or(Duration::from_secs(3600)).max(Duration::from_secs(1));
    app.study(move |app| Ok(Json(json!(app.journal.summary(&search.filter(), step)?)))).await
}

fn whole(app: &crate::app::App, id: &str) -> Reply {
    let record = record(app, id)?;
    let mut fields = json!(record);
    if let Some(fields) = fields.as_object_mut() {
        let scripts: Value = record.call().into_iter().flat_map(|call| call.scripts()).collect();
        fields.retain(|key, _| key != "facts" && key != "basis");
        fields.extend([("scripts".into(), scripts), ("state".into(), app.journal.standing(&record.id)?.into())]);
    }
    Ok(Json(fields))
}

pub async fn one(State(app): Shared, _: Approver, Path(id): Path<String>) -> Reply {
    app.look(move |app| whole(app, &id)).await
}

pub async fn label(State(app): Shared, Approver(token): Approver, Path(id): Path<String>, body: Body) -> Reply {
    let Labelling { label, note } = json_body(&app, body).await?;
    let person = reviewer(token.name, note)?;
    app.look(move |app| {
        app.journal.label(&record(app, &id)?.id, label, &person)?;
        whole(app, &id)
    })
    .await
}
