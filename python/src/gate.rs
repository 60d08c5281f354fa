//! The gate, its calls and its verdicts.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pyo3::prelude::*;
use sayso::{GateBuilder, Home};
use sayso_effects::{MAX_CALL_BYTES, calls_in};
use serde_json::Value;

use crate::journal::{Journal, reviewer};
use crate::policies::{Consultation, Policy};
use crate::values::{self, Reader, invalid};
use crate::{error, json};

/// A conversation may be much larger than a call.
const MAX_CONTEXT_BYTES: usize = 32 * MAX_CALL_BYTES;

#[pyclass(frozen, module = "sayso._native")]
pub struct Call(pub sayso::Call);

#[pymethods]
impl Call {
    #[new]
    fn new(tool: String, arguments: &Bound<PyAny>, id: Option<String>, context: &Bound<PyAny>) -> PyResult<Self> {
        let (arguments, context) =
            (Reader(MAX_CALL_BYTES).value(arguments, 1)?, Reader(MAX_CONTEXT_BYTES).value(context, 0)?);
        let whole = Value::from_iter([
            ("tool", tool.into()),
            ("arguments", arguments),
            ("id", id.into()),
            ("context", context),
        ]);
        calls_in(&whole).map_err(invalid)?.pop().map(Self).ok_or_else(|| invalid("no call"))
    }

    #[getter]
    fn tool(&self) -> &str {
        self.0.tool()
    }

    fn arguments(&self) -> String {
        self.0.arguments().to_string()
    }

    fn json(&self) -> PyResult<String> {
        json(&self.0)
    }
}

#[pyclass(frozen, module = "sayso._native")]
pub struct Verdict {
    verdict: sayso::Verdict,
    /// What the policies in Python raised.
    #[pyo3(get)]
    errors: Vec<Py<PyAny>>,
}

#[pymethods]
impl Verdict {
    #[getter]
    fn outcome(&self) -> String {
        self.verdict.outcome().to_string()
    }

    fn json(&self) -> PyResult<String> {
        json(&self.verdict)
    }

    fn text(&self) -> String {
        self.verdict.to_string()
    }

    fn denial(&self) -> Option<String> {
        self.verdict.denial().map(|denial| denial.to_string())
    }
}

#[pyclass(module = "sayso._native")]
#[derive(Default)]
pub struct Builder(GateBuilder);

impl Builder {
    fn set(&mut self, step: impl FnOnce(GateBuilder) -> GateBuilder) {
        self.0 = step(std::mem::take(&mut self.0));
    }
}

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn policy_file(&mut self, path: PathBuf) {
        self.set(|own| own.policy_file(path));
    }

    fn markdown(&mut self, text: String) {
        self.set(|own| own.policy_text("policy", text));
    }

    fn config(&mut self, path: PathBuf) {
        self.set(|own| own.config_file(path));
    }

    fn discover(&mut self, folder: PathBuf) {
        self.set(|own| own.discover(folder));
    }

    fn home(&mut self, folder: PathBuf) {
        self.set(|own| own.home(Home::at(folder)));
    }

    fn model(&mut self, spec: String) {
        self.set(|own| own.model_named(spec));
    }

    fn server(&mut self, url: String, token: Option<String>) -> PyResult<()> {
        let token = token.map_or_else(|| Home::locate()?.token(), Ok).map_err(error)?;
        self.set(|own| own.server(url, token));
        Ok(())
    }

    fn escalate(&mut self, is_on: bool) {
        self.set(|own| own.escalate(is_on));
    }

    fn fallback(&mut self, is_on: bool) {
        self.set(|own| own.fallback(is_on));
    }

    fn journal(&mut self, journal: &Journal) {
        self.set(|own| own.journal(journal.0.clone()));
    }

    fn tool_policy(&mut self, name: String, policy: &Policy) {
        self.set(|own| own.tool_policy(name, policy.shared()));
    }

    fn tool_metadata(&mut self, pattern: String, metadata: &Bound<PyAny>) -> PyResult<()> {
        values::read(metadata).map(|metadata| self.set(|own| own.tool_metadata(pattern, metadata)))
    }

    fn thresholds(&mut self, thresholds: &Bound<PyAny>) -> PyResult<()> {
        values::read(thresholds).map(|thresholds| self.set(|own| own.thresholds(thresholds)))
    }

    fn clock(&mut self, clock: Py<PyAny>) {
        let read = move |py: Python| clock.bind(py).call0()?.extract::<SystemTime>();
        let now = move || Python::attach(|py| read(py).map_err(Consultation::fail_hard));
        self.set(|own| own.clock(move || now().unwrap_or_else(|()| SystemTime::now())));
    }

    fn build(&mut self, py: Python) -> PyResult<Gate> {
        let builder = std::mem::take(&mut self.0);
        py.detach(|| builder.build()).map(|gate| Gate(Arc::new(gate))).map_err(error)
    }
}

#[pyclass(frozen, module = "sayso._native")]
pub struct Gate(Arc<sayso::Gate>);

impl Gate {
    /// Judges without the interpreter's lock, which a policy in Python takes back for as long as it runs.
    fn judge(
        &self,
        origin: &Bound<PyAny>,
        work: impl FnOnce(&sayso::Gate) -> Result<sayso::Verdict, sayso::Error> + Send,
    ) -> PyResult<Verdict> {
        let (verdict, errors) = Consultation::during(&self.0, origin, || origin.py().detach(|| work(&self.0)))?;
        Ok(Verdict { verdict: verdict.map_err(error)?, errors })
    }
}

#[pymethods]
impl Gate {
    fn check(&self, call: &Call, origin: &Bound<PyAny>) -> PyResult<Verdict> {
        self.judge(origin, |gate| Ok(gate.check(&call.0)))
    }

    fn preview(&self, call: &Call, origin: &Bound<PyAny>) -> PyResult<Verdict> {
        self.judge(origin, |gate| Ok(gate.preview(&call.0)))
    }

    fn confirm(&self, call: &Call, origin: &Bound<PyAny>, by: String) -> PyResult<Verdict> {
        self.judge(origin, |gate| gate.confirm(&call.0, &reviewer(by, None)))
    }

    fn decline(&self, py: Python, asked: &Verdict, by: String, reason: Option<String>) -> PyResult<Verdict> {
        let verdict = py.detach(|| self.0.decline(asked.verdict.clone(), &reviewer(by, reason))).map_err(error)?;
        Ok(Verdict { verdict, errors: asked.errors.iter().map(|own| own.clone_ref(py)).collect() })
    }

    /// Looks once for an answer, so that Python does the waiting and can be interrupted.
    fn poll(&self, call: &Call, origin: &Bound<PyAny>, last: &Verdict) -> PyResult<Verdict> {
        self.judge(origin, |gate| gate.wait(&call.0, last.verdict.clone(), Duration::ZERO))
    }

    fn sources(&self) -> Vec<String> {
        self.0.sources().into()
    }

    fn notices(&self) -> Vec<String> {
        self.0.notices().into()
    }
}
