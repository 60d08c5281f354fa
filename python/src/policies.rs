//! Code policies: the built-in ones, and those written in Python.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use sayso::Outcome;
use sayso::policies::{self as built_in, Decision, Failure, ToolPolicy};
use serde_json::{Map, Value, json};

use crate::json;
use crate::values::{self, invalid};

/// One check, as the policies in Python see it. They run on the thread that asked.
pub struct Consultation {
    gate: Arc<sayso::Gate>,
    /// The `sayso.Call`.
    origin: Py<PyAny>,
    errors: Vec<Py<PyAny>>,
    /// What must be raised in place of any verdict, such as `KeyboardInterrupt`.
    fatal: Option<PyErr>,
}

// A stack, as a policy may ask another gate.
thread_local!(static UNDER_WAY: RefCell<Vec<Consultation>> = const { RefCell::new(Vec::new()) });

impl Consultation {
    /// The result of `work`, and the exceptions that policies raised meanwhile.
    pub fn during<T>(
        gate: &Arc<sayso::Gate>,
        origin: &Bound<PyAny>,
        work: impl FnOnce() -> T,
    ) -> PyResult<(T, Vec<Py<PyAny>>)> {
        let own = Self { gate: gate.clone(), origin: origin.clone().unbind(), errors: Vec::new(), fatal: None };
        UNDER_WAY.with_borrow_mut(|all| all.push(own));
        let result = work();
        match UNDER_WAY.with_borrow_mut(Vec::pop) {
            Some(Self { fatal: Some(fatal), .. }) => Err(fatal),
            own => Ok((result, own.map(|own| own.errors).unwrap_or_default())),
        }
    }

    fn current<T>(work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        UNDER_WAY.with_borrow_mut(|all| all.last_mut().map(work))
    }

    pub fn fail_hard(failure: PyErr) {
        Self::current(|own| own.fatal.replace(failure));
    }

    fn fail(py: Python, failure: PyErr) -> Failure {
        let words = failure.to_string().into();
        if failure.is_instance_of::<PyException>(py) {
            let exception = failure.into_value(py).into_any();
            Self::current(|own| own.errors.push(exception));
        } else {
            Self::fail_hard(failure);
        }
        words
    }
}

/// What the gate knows of a call, beside the call itself.
#[pyclass(frozen, module = "sayso._native")]
pub struct Context {
    gate: Arc<sayso::Gate>,
    #[pyo3(get)]
    origin: Py<PyAny>,
    #[pyo3(get)]
    is_preview: bool,
    now: SystemTime,
    tool_metadata: built_in::ToolMetadata,
}

#[pymethods]
impl Context {
    fn now(&self) -> SystemTime {
        self.now
    }

    fn tool_metadata(&self) -> PyResult<String> {
        json(&self.tool_metadata)
    }

    fn effects(&self, call: &crate::gate::Call) -> PyResult<String> {
        json(&self.gate.effects(&call.0))
    }
}

/// Calls a function in Python with the context, and reads its reply.
fn consult<T: serde::de::DeserializeOwned>(function: &Py<PyAny>, context: &built_in::Context) -> Result<T, Failure> {
    Python::attach(|py| {
        let is_sound =
            |own: &mut Consultation| own.fatal.is_none().then(|| (own.gate.clone(), own.origin.clone_ref(py)));
        let (gate, origin) = Consultation::current(is_sound).flatten().ok_or("the check was interrupted")?;
        let own = Context {
            gate,
            origin,
            is_preview: context.is_preview(),
            now: context.now(),
            tool_metadata: context.tool_metadata(),
        };
        function
            .bind(py)
            .call1((own,))
            .and_then(|reply| values::read(&reply))
            .map_err(|failure| Consultation::fail(py, failure))
    })
}

#[pyclass(frozen, module = "sayso._native")]
pub struct Policy(Arc<dyn ToolPolicy>);

impl Policy {
    fn of(policy: impl ToolPolicy + 'static) -> Self {
        Self(Arc::new(policy))
    }

    pub fn shared(&self) -> impl ToolPolicy + use<> {
        let own = self.0.clone();
        move |context: &built_in::Context| own.evaluate(context)
    }
}

macro_rules! combined {
    ($kind:ty, $members:expr) => {{
        let mut members = $members.iter().map(|member| member.get().shared());
        let first = members.next().ok_or_else(|| invalid("give at least one policy"))?;
        Ok(Self::of(members.fold(<$kind>::of(first), <$kind>::with)))
    }};
}

#[pymethods]
impl Policy {
    /// `function` returns an outcome or None, a reason, and metadata.
    #[staticmethod]
    fn function(function: Py<PyAny>) -> Self {
        Self::of(move |context: &built_in::Context| {
            let (outcome, reason, metadata): (Option<Outcome>, Option<String>, Map<String, Value>) =
                consult(&function, context)?;
            let decision = match (outcome, reason) {
                (None, _) => Decision::pass(),
                (Some(outcome), Some(reason)) => Decision::new(outcome, reason),
                (Some(outcome), None) => built_in::Reply::decision(outcome == Outcome::Allow)?,
            };
            Ok::<_, Failure>(metadata.into_iter().fold(decision, |own, (key, value)| own.with(key, value)))
        })
    }

    #[staticmethod]
    fn approval(function: Py<PyAny>) -> Self {
        Self::of(built_in::Approval::by(move |context| consult(&function, context).unwrap_or(false)))
    }

    #[staticmethod]
    fn allow_all() -> Self {
        Self::of(built_in::AllowAll)
    }

    #[staticmethod]
    fn deny_all(reason: String) -> Self {
        Self::of(built_in::DenyAll::because(reason))
    }

    #[staticmethod]
    fn allow_list(patterns: Vec<String>) -> Self {
        Self::of(built_in::AllowList::new(patterns))
    }

    #[staticmethod]
    fn deny_list(patterns: Vec<String>) -> Self {
        Self::of(built_in::DenyList::new(patterns))
    }

    #[staticmethod]
    fn time_window(hours: &str, zone: &str, days: Option<&str>) -> PyResult<Self> {
        let window = built_in::TimeWindow::new(hours, zone).map_err(invalid)?;
        days.into_iter().try_fold(window, built_in::TimeWindow::on).map(Self::of).map_err(invalid)
    }

    #[staticmethod]
    fn rate_limit(
        name: &str,
        summed: Option<&str>,
        most: &Bound<PyAny>,
        per: Duration,
        by: Vec<String>,
    ) -> PyResult<Self> {
        let limit = match summed {
            Some(argument) => built_in::RateLimit::sum(name, argument, values::read(most)?, per),
            None => built_in::RateLimit::calls(name, values::read(most)?, per),
        };
        by.iter().try_fold(limit, |limit, key| limit.by(key)).map(Self::of).map_err(invalid)
    }

    #[staticmethod]
    fn max_risk(risk: &str) -> PyResult<Self> {
        serde_json::from_value(json!(risk)).map(|risk| Self::of(built_in::MaxRisk(risk))).map_err(invalid)
    }

    #[staticmethod]
    fn categories(names: Vec<String>, are_allowed: bool) -> Self {
        Self::of(if are_allowed { built_in::Categories::only(names) } else { built_in::Categories::except(names) })
    }

    #[staticmethod]
    fn caller_data(key: String, allowed: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self::of(built_in::CallerData::one_of(key, values::read::<Vec<Value>>(allowed)?)))
    }

    #[staticmethod]
    fn all(members: Vec<Bound<Self>>) -> PyResult<Self> {
        combined!(built_in::All, members)
    }

    #[staticmethod]
    fn any(members: Vec<Bound<Self>>) -> PyResult<Self> {
        combined!(built_in::Any, members)
    }

    #[staticmethod]
    fn first_match(members: Vec<Bound<Self>>) -> PyResult<Self> {
        combined!(built_in::FirstMatch, members)
    }

    fn for_tools(&self, patterns: Vec<String>) -> Self {
        Self::of(self.shared().for_tools(patterns))
    }

    fn or_ask(&self) -> Self {
        Self::of(self.shared().or_ask())
    }
}
