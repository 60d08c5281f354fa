//! What a tool can do, told from its definition before any call is made.

use serde_json::json;

use super::Tool;
use crate::{Call, Descriptions, Effect, Surroundings, describe};

const SAMPLE_SQL: &str = "select a from t; insert into t values (1); update t set a = 1; delete from t; drop table t";

/// The effects that a tool's calls may have.
#[derive(Debug, Clone)]
pub struct Outline {
    /// Typical effects. A tool that runs commands or code has none, as it can do anything.
    pub effects: Vec<Effect>,
    /// Whether its arguments decide what it does, as commands, code, SQL and requests do.
    pub is_general: bool,
}

/// Outlines the tool of `call`, whose arguments are only placeholders.
pub fn outline(call: &Call, place: &Surroundings, described: &Descriptions) -> Outline {
    let tool = Tool::new(call, place, described);
    let like = |name: &str, arguments| describe(&Call::new(name, arguments), place, described);
    let request = |method| like("http_request", json!({"method": method, "url": "https://service.example/items"}));
    let samples = match () {
        () if tool.described().is_some() => None,
        () if tool.shell().or_else(|| tool.code()).is_some() => Some(Vec::new()),
        () if tool.sql().is_some() => Some(like("sql", json!({"sql": SAMPLE_SQL}))),
        () if tool.values("method").next().is_some() && tool.web().is_some() => {
            Some(["GET", "POST", "DELETE"].map(request).concat())
        }
        () => None,
    };
    Outline { is_general: samples.is_some(), effects: samples.unwrap_or_else(|| describe(call, place, described)) }
}
