//! What a code policy sees of a call.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use sayso_effects::{Surroundings, describe, words};

use super::{Charge, Decision, ToolMetadata, ToolPolicy};
use crate::guard::Guard;
use crate::{Call, Gate};

/// A call, with what the gate knows of it. It derefs to the [`Call`], which has the tool, arguments, agent, run, trace,
/// messages and the caller's own data.
pub struct Context<'a> {
    pub(crate) gate: &'a Gate,
    call: &'a Call,
    now: SystemTime,
    is_preview: bool,
    place: OnceLock<Surroundings>,
    described: OnceLock<Vec<sayso_effects::Effect>>,
    effects: OnceLock<Vec<Effect>>,
    notes: Mutex<Notes>,
    /// What the guard on another machine has said of the call.
    pub(crate) concern: Option<String>,
    pub(crate) far_guard: Option<Guard>,
}

/// What the built-in policies leave for the gate.
#[derive(Default)]
pub(crate) struct Notes {
    /// To be spent if the call is allowed.
    pub charges: Vec<Charge>,
    pub is_approved: bool,
    /// How many `or_ask`s are around the policy that is being consulted.
    pub softeners: usize,
}

/// One thing that a call would do.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// The kind of act: `read`, `run`, `write`, `send`, `pay`, `grant` or `delete`.
    pub action: String,
    /// The act, in plain words, which may change between releases.
    pub does: String,
    /// The absolute path that it acts on. It may hold wildcards.
    pub path: Option<String>,
    /// The hosts that it contacts.
    pub hosts: Vec<String>,
    /// The mail addresses that it sends to.
    pub recipients: Vec<String>,
    /// What about it cannot be told.
    pub doubt: Option<String>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(gate: &'a Gate, call: &'a Call, is_preview: bool) -> Self {
        let (place, described, effects, notes) = Default::default();
        Self {
            gate,
            call,
            now: gate.clock.now(),
            is_preview,
            place,
            described,
            effects,
            notes,
            concern: None,
            far_guard: None,
        }
    }

    /// The same, in given surroundings and not those on the disk.
    pub(crate) fn within(self, place: Surroundings) -> Self {
        Self { place: place.into(), ..self }
    }

    pub(crate) fn concerned(self, concern: Option<String>, guard: Guard) -> Self {
        Self { concern, far_guard: Some(guard).filter(|own| !own.paths.is_empty()), ..self }
    }

    /// The time, by the gate's clock.
    pub fn now(&self) -> SystemTime {
        self.now
    }

    /// Whether the call is only being tried, and will not run whatever the verdict.
    pub fn is_preview(&self) -> bool {
        self.is_preview
    }

    /// The tool's metadata: what the gate was given, and where that is silent, what the call carries.
    pub fn tool_metadata(&self) -> ToolMetadata {
        let mut all = self.call.tool_metadata();
        for (_, own) in self.gate.metadata.iter().filter(|(tools, _)| tools.admit(self.tool())) {
            all.category = own.category.clone().or(all.category);
            all.risk_level = own.risk_level.or(all.risk_level);
            all.capabilities.extend_from_slice(&own.capabilities);
        }
        // What tightens reaches further, and the highest risk of any pattern counts.
        let caught = || self.gate.metadata.iter().filter(|(tools, _)| tools.catch(self.tool())).map(|(_, own)| own);
        all.risk_level = all.risk_level.map(|risk| caught().filter_map(|own| own.risk_level).fold(risk, Ord::max));
        all.requires_approval |= caught().any(|own| own.requires_approval);
        all
    }

    /// What the call would do. It is parsed when a policy first asks.
    pub fn effects(&self) -> &[Effect] {
        let shown = |texts: &[String]| texts.iter().map(|text| words::shown(text)).collect();
        let plain = |effect: &sayso_effects::Effect| Effect {
            action: effect.action.to_string(),
            does: effect.summary(),
            path: effect.target.as_ref().map(|target| words::shown(&target.path)),
            hosts: shown(&effect.hosts),
            recipients: shown(&effect.recipients),
            doubt: effect.doubt.as_ref().map(ToString::to_string),
        };
        self.effects.get_or_init(|| self.described().iter().map(plain).collect())
    }

    pub(crate) fn place(&self) -> &Surroundings {
        self.place.get_or_init(|| Surroundings::on_disk(self.cwd()))
    }

    pub(crate) fn described(&self) -> &[sayso_effects::Effect] {
        self.described.get_or_init(|| describe(self.call, self.place(), &self.gate.descriptions))
    }

    /// The effects, or none if the call is past a limit or makes the parser fail.
    pub(crate) fn readable_effects(&self) -> &[sayso_effects::Effect] {
        let described =
            self.check_limits().ok().and_then(|()| catch_unwind(AssertUnwindSafe(|| self.described())).ok());
        described.unwrap_or_default()
    }

    pub(crate) fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A policy's decision, with a failure as doubt.
    pub(crate) fn consult(&self, policy: &dyn ToolPolicy) -> Decision {
        let result =
            catch_unwind(AssertUnwindSafe(|| policy.evaluate(self))).unwrap_or_else(|_| Err("it panicked".into()));
        result.unwrap_or_else(|cause| self.doubt(format!("a code policy failed: {cause}")))
    }

    pub(crate) fn doubt(&self, cause: String) -> Decision {
        let ruling = self.gate.judges.doubt(cause);
        Decision::new(ruling.outcome, ruling.reason)
    }
}

impl Deref for Context<'_> {
    type Target = Call;

    fn deref(&self) -> &Call {
        self.call
    }
}
