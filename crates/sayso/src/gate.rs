//! The way of a call, from its effects to its verdict.

use std::hash::{BuildHasher, RandomState};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use sayso_effects::{Descriptions, Effect, Surroundings, describe};
use sayso_judge::Findings;

use crate::config::ToolLists;
use crate::guard::Guard;
use crate::judging::{Hearing, Judges, Layer};
use crate::verdict::Ruling;
use crate::{Call, Error, GateBuilder, Outcome, Verdict};

/// Judges tool calls against policies. It is `Send + Sync`, and slow only to build.
#[derive(Debug)]
pub struct Gate {
    pub(crate) layers: Vec<Layer>,
    pub(crate) files: Vec<String>,
    pub(crate) notices: Vec<String>,
    pub(crate) lists: Vec<ToolLists>,
    pub(crate) descriptions: Descriptions,
    pub(crate) guard: Guard,
    pub(crate) deadline: Duration,
    pub(crate) judges: Judges,
    /// Shortens the keys of remembered outcomes, whose parts an agent chooses.
    pub(crate) keys: RandomState,
}

/// What was found on the way to a verdict.
#[derive(Default)]
pub(crate) struct Evidence {
    pub effects: Vec<Effect>,
    /// For each policy, what the embedded judge found if it was asked.
    pub findings: Vec<Option<Findings>>,
}

impl Gate {
    /// A builder, for a gate with settings or several files.
    pub fn builder() -> GateBuilder {
        GateBuilder::default()
    }

    /// A gate whose whole policy is one markdown file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::builder().policy_file(path.as_ref()).build()
    }

    /// A gate whose whole policy is `markdown`.
    pub fn from_markdown(markdown: impl Into<String>) -> Result<Self, Error> {
        Self::builder().policy_text("policy", markdown).build()
    }

    /// Judges one call. Whatever goes wrong on the way is doubt, which never allows.
    pub fn check(&self, call: &Call) -> Verdict {
        self.judge(call, call.session(), &mut Evidence::default())
    }

    /// Whether a verdict can depend on earlier ones, so that a conversation's calls must be checked in order.
    pub fn remembers(&self) -> bool {
        self.judges.remembers()
    }

    /// The names of the policies and settings in force.
    pub fn sources(&self) -> &[String] {
        &self.files
    }

    /// What the user should know of how the gate was set up, such as that a project is not trusted.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// An outcome may hold only within a `session`.
    pub(crate) fn judge(&self, call: &Call, session: Option<&str>, evidence: &mut Evidence) -> Verdict {
        let listed = self.lists.iter().filter_map(|lists| lists.decide(call.tool())).max();
        let listed = listed.map(|(outcome, reason)| Ruling::plain(outcome, reason));
        let ruling = match listed {
            Some(ruling) if ruling.outcome == Outcome::Block => ruling,
            listed => catch_unwind(AssertUnwindSafe(|| self.rule(call, session, listed, evidence)))
                .unwrap_or_else(|_| Err("Sayso failed while reading this call".into()))
                .unwrap_or_else(|cause| Ruling::plain(self.judges.on_doubt, format!("in doubt: {cause}"))),
        };
        Verdict::new(call, ruling)
    }

    fn rule(
        &self,
        call: &Call,
        session: Option<&str>,
        listed: Option<Ruling>,
        evidence: &mut Evidence,
    ) -> Result<Ruling, String> {
        let deadline = Instant::now() + self.deadline;
        call.check_limits().map_err(|error| error.to_string())?;
        let place = Surroundings::on_disk(call.cwd());
        evidence.effects = describe(call, &place, &self.descriptions);
        let skips_judge = listed.as_ref().is_some_and(|ruling| ruling.outcome == Outcome::Allow);
        let mut rulings = Vec::from_iter(self.guard.rule(&evidence.effects, &place).into_iter().chain(listed));
        for (number, layer) in self.layers.iter().enumerate().filter(|_| !skips_judge) {
            let key = session.map(|session| format!("{number} {}", self.keys.hash_one((session, call.tool()))));
            let hearing = Hearing { call, effects: &evidence.effects, place: &place, layer, key, deadline };
            let doubt = |error| (Ruling::plain(self.judges.on_doubt, format!("in doubt: {error}")), None);
            let (ruling, findings) = self.judges.rule(&hearing).unwrap_or_else(doubt);
            rulings.push(ruling);
            evidence.findings.push(findings);
        }
        rulings.into_iter().reduce(Ruling::stricter).ok_or_else(|| "the gate has no policy".into())
    }
}
