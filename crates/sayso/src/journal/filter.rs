//! Says which records are wanted.

use std::path::Path;
use std::time::SystemTime;

use super::millis;
use super::store::{Row, Sql, values};
use crate::Outcome;

/// Which records to list. A new one takes all.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Filter {
    pub(super) since: Option<i64>,
    until: Option<i64>,
    tool: Option<String>,
    agent: Option<String>,
    run: Option<String>,
    outcome: Option<String>,
    folder: Option<String>,
    text: Option<String>,
    before: Option<String>,
    served_as: Option<String>,
    pub(super) last: Option<u32>,
}

impl Filter {
    /// Every record.
    pub fn new() -> Self {
        Self::default()
    }

    /// From this time on.
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(millis(time)), ..self }
    }

    /// Before this time.
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(millis(time)), ..self }
    }

    /// Of the tools, or your own decisions, whose name matches a pattern with `*` and `?`.
    pub fn tool(self, pattern: impl Into<String>) -> Self {
        Self { tool: Some(like(&pattern.into()).replace('*', "%").replace('?', "_")), ..self }
    }

    /// Of one agent.
    pub fn agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    /// Of one run.
    pub fn run(self, run: impl Into<String>) -> Self {
        Self { run: Some(run.into()), ..self }
    }

    /// With one outcome.
    pub fn outcome(self, outcome: Outcome) -> Self {
        Self { outcome: Some(outcome.to_string()), ..self }
    }

    /// Of calls that ran in or below a folder, given as an absolute path without links.
    pub fn under(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(format!("{}/%", like(folder.as_ref().to_string_lossy().trim_end_matches('/')))), ..self }
    }

    /// Only the latest `count` of those that match.
    pub fn last(self, count: u32) -> Self {
        Self { last: Some(count), ..self }
    }

    /// Of calls with this text in their tool, arguments, reason or rule, in any case.
    pub fn containing(self, text: &str) -> Self {
        Self { text: Some(format!("%{}%", like(text))), ..self }
    }

    /// Of those that came before the record with an id.
    pub fn before(self, id: &str) -> Self {
        Self { before: Some(id.trim().to_uppercase()), ..self }
    }

    #[doc(hidden)]
    pub fn served_as(self, policy: &str) -> Self {
        Self { served_as: Some(policy.into()), ..self }
    }

    /// A condition on `entries`, and its values, which come after `earlier` ones.
    pub(super) fn condition(&self, sql: &Sql, mut earlier: Row) -> (String, Row) {
        let field = |path| sql.field(path);
        let searched =
            ["tool", "call.arguments", "reason", "rule.text"].map(|path| format!("coalesce({}, '')", field(path)));
        let tests = [
            "time >= ?".into(),
            "time < ?".into(),
            "seq < (SELECT seq FROM entries WHERE id = ?)".into(),
            format!(r"coalesce({}, {}) LIKE ? ESCAPE '\'", field("tool"), field("name")),
            format!("{} = ?", field("call.context.agent")),
            format!("{} = ?", field("call.context.run")),
            format!("{} = ?", field("outcome")),
            format!("{} = ?", field("versions.served_as")),
            format!(r"{} || '/' LIKE ? ESCAPE '\'", field("facts.cwd")),
            format!(r"lower({}) LIKE lower(?) ESCAPE '\'", searched.join(" || ' ' || ")),
        ];
        let Self { since, until, before, tool, agent, run, outcome, served_as, folder, text, .. } = self.clone();
        let mut condition = String::from("kind IN ('call', 'decision')");
        for (test, value) in
            tests.iter().zip(values![since, until, before, tool, agent, run, outcome, served_as, folder, text])
        {
            if !value.is_null() {
                earlier.push(value);
                condition += &format!(" AND {}", test.replace('?', &format!("?{}", earlier.len())));
            }
        }
        (condition, earlier)
    }
}

/// A pattern for `LIKE` that matches only this text. To SQLite, a NUL would end it.
fn like(text: &str) -> String {
    text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_").replace('\0', "\u{fffd}")
}
