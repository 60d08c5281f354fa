//! The embedded judge, for a user's own decisions.

use std::sync::{Arc, Mutex, PoisonError};

use sayso_effects::{Descriptions, Surroundings, calls_in, describe};
use sayso_judge::{Cache, Finding, Findings, Policy};
use serde_json::Value;

use crate::decide::{Error, Model, Request, Response};
use crate::policy::Text;
use crate::questions;

pub(crate) const EMBEDDED: &str = "embedded";
const POLICIES_KEPT: usize = 16;

/// The judge in the binary. It answers the [standard questions](crate::questions) under any ids, and nothing else.
///
/// A call that it is in doubt about is an error, as its numbers would mean nothing.
#[derive(Debug, Default)]
pub struct Embedded {
    /// The policies that were read last, with their texts.
    policies: Mutex<Vec<(String, Arc<Policy>)>>,
}

impl Embedded {
    /// A judge that has read no policy yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn policy(&self, markdown: &str) -> Result<Arc<Policy>, Error> {
        let policies = || self.policies.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, policy)) = policies().iter().find(|(own, _)| own == markdown) {
            return Ok(policy.clone());
        }
        let read = Text::new(vec![("policy".into(), markdown.into())]).and_then(|text| text.read(&Cache::default()));
        let policy = Arc::new(read.map_err(|error| Error::Setup(error.to_string()))?);
        let mut policies = policies();
        policies.insert(0, (markdown.into(), policy.clone()));
        policies.truncate(POLICIES_KEPT);
        Ok(policy)
    }
}

impl Model for Embedded {
    fn answer(&self, request: &Request) -> Result<Response, Error> {
        // An unknown question is the cause to name, whatever else is wrong.
        response_of(&Findings::default(), request)?;
        let unfit = |cause: &dyn ToString| {
            Error::Setup(format!(
                "the embedded judge needs a state with `policy`, `tool` and `arguments`: {}",
                cause.to_string()
            ))
        };
        let markdown =
            request.state.get("policy").and_then(Value::as_str).ok_or_else(|| unfit(&"`policy` is not text"))?;
        let calls = calls_in(&request.state).map_err(|error| unfit(&error))?;
        let [call] = calls.as_slice() else { return Err(unfit(&"it holds several calls")) };
        call.check_limits().map_err(|error| Error::Model(error.to_string()))?;

        let place = Surroundings::on_disk(call.cwd());
        let effects = describe(call, &place, &Descriptions::default());
        let findings = self.policy(markdown)?.weigh(&effects, &place, request.deadline);
        match findings.map_err(|error| Error::Model(error.to_string()))? {
            Findings { doubt: Some(cause), .. } => {
                Err(Error::Model(format!("the embedded judge is in doubt: {cause}")))
            }
            findings => response_of(&findings, request),
        }
    }
}

/// The judge's findings, as answers. They are rounded here, so that the printed ones always explain the outcome.
pub(crate) fn response_of(findings: &Findings, request: &Request) -> Result<Response, Error> {
    let rounded = |finding: &Finding| (f64::from(finding.probability) * 1000.0).round() / 1000.0;
    let known: Vec<_> = questions::standard().into_iter().zip(findings.answers()).collect();
    let answers = request.questions.iter().map(|(id, question)| match known.iter().find(|((_, own), _)| own == question) {
        Some((_, finding)) => Ok((id, rounded(finding))),
        None => Err(Error::Setup(format!(
            "the embedded judge was not trained to answer `{id}`: ask it those of `sayso::questions`, or use a remote model"
        ))),
    });
    Ok(Response::new(EMBEDDED, answers.collect::<Result<Vec<_>, _>>()?))
}
