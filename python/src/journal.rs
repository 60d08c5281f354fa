//! The journal and its queue.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use pyo3::prelude::*;
use sayso::Home;
use sayso::journal::{Filter, Reviewer, Span};
use serde::Serialize;
use serde_json::json;

use crate::values::invalid;
use crate::{error, json};

#[pyclass(frozen, module = "sayso._native")]
pub struct Journal(pub sayso::Journal);

#[pyclass(module = "sayso._native")]
pub struct Records(sayso::journal::Records);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Filters {
    since: Option<SystemTime>,
    until: Option<SystemTime>,
    tool: Option<String>,
    agent: Option<String>,
    run: Option<String>,
    outcome: Option<String>,
    last: Option<u32>,
}

pub fn reviewer(by: String, reason: Option<String>) -> Reviewer {
    reason.into_iter().fold(Reviewer::named(by), Reviewer::because)
}

impl Journal {
    /// Without the interpreter's lock, as another process may hold the file for seconds.
    fn with<T: Serialize + Send>(
        &self,
        py: Python,
        work: impl FnOnce(&sayso::Journal) -> Result<T, sayso::Error> + Send,
    ) -> PyResult<String> {
        json(&py.detach(|| work(&self.0)).map_err(error)?)
    }
}

#[pymethods]
impl Journal {
    #[new]
    fn new(py: Python, folder: Option<PathBuf>) -> PyResult<Self> {
        py.detach(|| sayso::Journal::open(&folder.map_or_else(Home::locate, |folder| Ok(Home::at(folder)))?))
            .map(Self)
            .map_err(error)
    }

    #[staticmethod]
    fn in_memory() -> PyResult<Self> {
        sayso::Journal::in_memory().map(Self).map_err(error)
    }

    fn pending(&self, py: Python) -> PyResult<String> {
        self.with(py, sayso::Journal::pending)
    }

    fn record(&self, py: Python, id: &str) -> PyResult<String> {
        self.with(py, |own| own.record(id))
    }

    fn records(&self, filters: Filters) -> PyResult<Records> {
        let outcome = filters.outcome.map(|word| serde_json::from_value(json!(word))).transpose().map_err(invalid)?;
        let filter = filters.since.into_iter().fold(Filter::new(), Filter::since);
        let filter = filters.until.into_iter().fold(filter, Filter::until);
        let filter = filters.tool.into_iter().fold(filter, Filter::tool);
        let filter = filters.agent.into_iter().fold(filter, Filter::agent);
        let filter = filters.run.into_iter().fold(filter, Filter::run);
        let filter = outcome.into_iter().fold(filter, Filter::outcome);
        Ok(Records(self.0.records(filters.last.into_iter().fold(filter, Filter::last))))
    }

    fn answer(&self, py: Python, id: &str, approves: bool, by: String, reason: Option<String>) -> PyResult<String> {
        let person = reviewer(by, reason);
        self.with(py, |own| if approves { own.approve(id, &person) } else { own.deny(id, &person) })
    }

    /// Without a length, it is for the conversation.
    fn grant(
        &self,
        py: Python,
        id: &str,
        length: Option<Duration>,
        by: String,
        reason: Option<String>,
    ) -> PyResult<String> {
        self.with(py, |own| own.grant(id, length.map_or(Span::Conversation, Span::For), &reviewer(by, reason)))
    }

    fn grants(&self, py: Python) -> PyResult<String> {
        self.with(py, sayso::Journal::grants)
    }

    fn revoke(&self, py: Python, id: &str, by: String, reason: Option<String>) -> PyResult<String> {
        self.with(py, |own| own.revoke(id, &reviewer(by, reason)))
    }

    fn label(&self, py: Python, id: &str, label: &str, by: String, reason: Option<String>) -> PyResult<String> {
        let label = serde_json::from_value(json!(label)).map_err(invalid)?;
        self.with(py, |own| own.label(id, label, &reviewer(by, reason)))
    }

    fn verify(&self, py: Python) -> PyResult<String> {
        self.with(py, sayso::Journal::verify)
    }

    fn prune(&self, py: Python, before: SystemTime) -> PyResult<String> {
        self.with(py, |own| own.prune(before))
    }

    fn erase(&self, py: Python, id: &str) -> PyResult<String> {
        self.with(py, |own| own.erase(id))
    }
}

#[pymethods]
impl Records {
    fn next(&mut self, py: Python) -> PyResult<Option<String>> {
        py.detach(|| self.0.next()).map(|record| json(&record.map_err(error)?)).transpose()
    }
}
