//! The gate, and the ways to put a call to it.

use std::fmt;
use std::hash::RandomState;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use sayso_effects::Descriptions;

use crate::guard::Guard;
use crate::hearing::Memory;
use crate::journal::{Manner, Retry, Reviewer, Versions};
use crate::judging::{Judges, Layer};
use crate::policies::{Context, Effect, Patterns, Tally, ToolLists, ToolMetadata, ToolPolicy};
use crate::remote::Server;
use crate::tuning::Thresholds;
use crate::verdict::Ruling;
use crate::{Call, Denial, Error, GateBuilder, Journal, Outcome, Verdict};

/// Judges tool calls against policies. It is `Send + Sync`, and slow only to build.
#[derive(Debug)]
pub struct Gate {
    pub(crate) layers: Vec<Layer>,
    pub(crate) files: Vec<String>,
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) notices: Vec<String>,
    pub(crate) lists: Vec<ToolLists>,
    pub(crate) policies: Vec<Named>,
    pub(crate) metadata: Vec<(Patterns, ToolMetadata)>,
    pub(crate) descriptions: Descriptions,
    pub(crate) guard: Option<Guard>,
    pub(crate) deadline: Duration,
    pub(crate) judges: Judges,
    /// Shortens the keys of remembered outcomes, whose parts an agent chooses.
    pub(crate) keys: RandomState,
    pub(crate) journal: Option<Journal>,
    pub(crate) server: Option<Server>,
    pub(crate) versions: Versions,
    pub(crate) approval_expiry: Duration,
    pub(crate) tally: Mutex<Tally>,
    pub(crate) clock: Clock,
}

/// A code policy, and the name for its events.
#[derive(Clone)]
pub(crate) struct Named {
    pub name: String,
    pub policy: Arc<dyn ToolPolicy>,
}

#[derive(Clone, Default)]
pub(crate) struct Clock(pub Option<Arc<dyn Fn() -> SystemTime + Send + Sync>>);

impl Gate {
    /// A builder, for a gate with settings, code policies, a journal or several files.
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

    /// Decides about a call that will run if it is allowed. Whatever goes wrong on the way is doubt, which never
    /// allows, and a call that cannot be recorded, or put to the server, is blocked.
    pub fn check(&self, call: &Call) -> Verdict {
        self.try_check(call).unwrap_or_else(|error| failed(call, &error))
    }

    /// The same, but a failure of the journal or the server is an error.
    pub fn try_check(&self, call: &Call) -> Result<Verdict, Error> {
        self.decide(call, Manner::Check)
    }

    /// Checks a call that asked, and that a person has since approved at a prompt of your own. Their approval is
    /// recorded and spent in one step. With a journal, it counts only while this very call waits in the queue. With a
    /// server it counts for nothing, as only an approver can answer there.
    pub fn confirm(&self, call: &Call, reviewer: &Reviewer) -> Result<Verdict, Error> {
        self.decide(call, Manner::Confirm(reviewer))
    }

    /// The other answer at such a prompt: the verdict becomes a block, and a queued call is [denied](Journal::deny).
    pub fn decline(&self, mut verdict: Verdict, reviewer: &Reviewer) -> Result<Verdict, Error> {
        match self.journal.as_ref().filter(|_| verdict.queued).map(|journal| journal.deny(verdict.id(), reviewer)) {
            // It has been answered elsewhere, or has expired.
            None | Some(Err(Error::Refused(_))) => {}
            Some(result) => result?,
        }
        verdict.ruling = verdict.ruling.overruled(Outcome::Block, reviewer.review(false).to_string());
        verdict.queued = false;
        Ok(verdict)
    }

    /// Records what would have happened to a call that runs whatever the verdict, to try a policy out. It neither
    /// joins the queue nor spends an approval.
    pub fn watch(&self, call: &Call) -> Result<Verdict, Error> {
        self.decide(call, Manner::Watch)
    }

    fn decide(&self, call: &Call, manner: Manner) -> Result<Verdict, Error> {
        let context = Context::new(self, call, false);
        match &self.server {
            Some(server) => server.decide(self, &context, Some(manner)),
            None => self.decide_here(&context, manner, None),
        }
    }

    pub(crate) fn decide_here(
        &self,
        context: &Context,
        manner: Manner,
        retry: Option<&Retry>,
    ) -> Result<Verdict, Error> {
        if let Some(journal) = &self.journal {
            return self.record(journal, context, manner, retry);
        }
        let mut heard = self.hear(context, &Memory::InProcess);
        if let (Manner::Confirm(reviewer), Outcome::Ask) = (manner, heard.ruling.outcome) {
            heard.ruling = heard.ruling.overruled(Outcome::Allow, reviewer.review(true).to_string());
        }
        let charges = std::mem::take(&mut context.notes().charges);
        let mut verdict = Verdict::new(context, heard.ruling, heard.events);
        if verdict.is_allowed()
            && !charges.is_empty()
            && let Err(charge) = self.tally().spend(&charges, self.clock.now())
        {
            verdict.exceed(charge);
        }
        Ok(verdict)
    }

    /// What the policies say of a call that will not run. It records nothing, and spends no limit or approval.
    pub fn preview(&self, call: &Call) -> Verdict {
        let context = Context::new(self, call, true);
        if let Some(server) = &self.server {
            return server.decide(self, &context, None).unwrap_or_else(|error| failed(call, &error));
        }
        let heard = self.hear(&context, &Memory::InProcess);
        Verdict::new(call, heard.ruling, heard.events)
    }

    /// A tool that runs only when this gate allows its call.
    pub fn wrap<R>(&self, tool: impl Fn(&Call) -> R) -> impl Fn(&Call) -> Result<R, Denial> {
        move |call| self.check(call).denial().map_or_else(|| Ok(tool(call)), Err)
    }

    /// What a call would do, as a code policy is told it.
    pub fn effects(&self, call: &Call) -> Vec<Effect> {
        Context::new(self, call, true).effects().into()
    }

    /// Whether a verdict can depend on earlier ones, so that a conversation's calls must be previewed in order.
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

    /// The thresholds in force.
    pub fn thresholds(&self) -> Thresholds {
        self.judges.clauses.thresholds
    }

    /// How much of a rate limit is used.
    pub(crate) fn spent(&self, key: &str, now: SystemTime) -> Result<i64, Error> {
        self.journal.as_ref().map_or_else(|| Ok(self.tally().spent(key, now)), |journal| journal.spent(key, now))
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn failed(call: &Call, error: &Error) -> Verdict {
    let lack = if matches!(error, Error::Server(_)) { "judged" } else { "recorded" };
    Verdict::new(call, Ruling::plain(Outcome::Block, format!("it cannot be {lack}: {error}")), Vec::new())
}

impl Clock {
    pub fn now(&self) -> SystemTime {
        self.0.as_ref().map_or_else(SystemTime::now, |clock| clock())
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Clock").finish_non_exhaustive()
    }
}

impl fmt::Debug for Named {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.name.fmt(formatter)
    }
}
