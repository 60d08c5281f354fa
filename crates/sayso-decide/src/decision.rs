//! Makes a decision: shape, ask, check, choose, descend, remember.

use std::fmt::{self, Debug};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use lru::LruCache;
use serde::Serialize;
use serde_json::Value;

use crate::{Answers, Clause, DecisionBuilder, Error, Model, Request, Usage, Via};

/// One key's last outcome.
type Slot<O> = Arc<Mutex<Option<O>>>;

/// Questions, and the clauses that turn their answers into an outcome. Share one between threads.
pub struct Decision<O> {
    pub(crate) plan: DecisionBuilder<O>,
    /// There is none unless a clause can hold.
    memory: Option<Mutex<LruCache<String, Slot<O>>>>,
}

/// The circumstances of one decision.
#[derive(Debug, Clone)]
#[must_use]
pub struct Occasion<O> {
    key: Option<String>,
    previous: Option<Option<O>>,
    deadline: Option<Instant>,
}

/// A decision that was made.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Decided<O> {
    /// The outcome of the deepest decision on the path.
    pub outcome: O,
    /// This decision's own outcome, and then its descendants'.
    pub path: Vec<O>,
    /// How its own outcome was reached.
    pub via: Via,
    /// The number of the clause that gave it, from 0.
    pub clause: Option<usize>,
    /// The answers to its own questions.
    pub answers: Answers,
    /// Who answered.
    pub model: String,
    /// What its request cost: nothing, if its parent asked for it.
    pub usage: Usage,
    /// How long its request took.
    pub elapsed: Duration,
    /// The nested decision that it led to.
    pub child: Option<Box<Decided<O>>>,
}

/// Checked answers, with where they came from.
#[derive(Default)]
struct Heard {
    answers: Answers,
    model: String,
    usage: Usage,
    elapsed: Duration,
}

impl<O> Occasion<O> {
    /// A decision about `key`, such as a ticket or a user, whose last outcome may hold.
    pub fn keyed(key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..Self::once() }
    }

    /// A decision that neither uses nor changes what is remembered.
    pub fn once() -> Self {
        Self { key: None, previous: None, deadline: None }
    }

    /// Gives the last outcome, in place of the remembered one.
    pub fn after(self, previous: Option<O>) -> Self {
        Self { previous: Some(previous), ..self }
    }

    /// Tells the model when to give up.
    pub fn by(self, deadline: Instant) -> Self {
        Self { deadline: Some(deadline), ..self }
    }
}

impl<O: Clone + PartialEq + Debug> Decision<O> {
    /// A builder.
    pub fn builder() -> DecisionBuilder<O> {
        DecisionBuilder::new()
    }

    pub(crate) fn new(plan: DecisionBuilder<O>) -> Self {
        let size = NonZeroUsize::new(plan.memory).filter(|_| plan.clauses.iter().any(Clause::can_hold));
        Self { plan, memory: size.map(|size| Mutex::new(LruCache::new(size))) }
    }

    /// Decides about `input`, under the key `default`.
    pub fn decide(&self, model: &dyn Model, input: &impl Serialize) -> Result<Decided<O>, Error> {
        self.decide_on(model, input, Occasion::keyed("default"))
    }

    /// Decides about `input`. A failure leaves what is remembered as it was.
    pub fn decide_on(
        &self,
        model: &dyn Model,
        input: &impl Serialize,
        occasion: Occasion<O>,
    ) -> Result<Decided<O>, Error> {
        let input =
            serde_json::to_value(input).map_err(|error| Error::Setup(format!("the input is not JSON: {error}")))?;
        self.run(model, [&input, &input], occasion, None)
    }

    /// A copy in which every numeric clause for `outcome` has other thresholds, and which remembers nothing of its own.
    ///
    /// Without a new `exit`, one that was below the old `enter` stays.
    pub fn with_thresholds(&self, outcome: &O, enter: f64, exit: Option<f64>) -> Result<Self, Error> {
        let mut plan = self.plan.clone();
        let own = plan.clauses.iter_mut().filter(|clause| clause.outcome == *outcome);
        if own.map(|clause| clause.set_thresholds(enter, exit)).filter(|was_set| *was_set).count() == 0 {
            return Err(Error::Setup(format!("no clause for {outcome:?} has thresholds")));
        }
        plan.build()
    }

    /// Whether an outcome can depend on the one before it.
    pub fn remembers(&self) -> bool {
        self.memory.is_some() || self.plan.branches.iter().any(|(_, child)| child.remembers())
    }

    fn run(
        &self,
        model: &dyn Model,
        [input, inherited]: [&Value; 2],
        occasion: Occasion<O>,
        ahead: Option<Heard>,
    ) -> Result<Decided<O>, Error> {
        let plan = &self.plan;
        let state = plan.shape.as_ref().map_or_else(|| Ok(inherited.clone()), |shape| shape.apply(input.clone()))?;
        let request = Request { state, questions: plan.all_questions(), deadline: occasion.deadline };
        let heard = ahead.map_or_else(|| hear(model, &request), Ok)?;
        let answers = heard.answers.part("", &plan.questions);

        // Decisions on one key take turns from here, so each sees the outcome of the last.
        let slot = self.slot(occasion.key.as_deref());
        let mut last = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let (outcome, via, clause) = self.choose(&answers, occasion.previous.as_ref().unwrap_or(&last).as_ref())?;
        let child = plan.branches.iter().find(|(own, _)| *own == outcome).map(|(_, child)| {
            let answers =
                plan.prefix_for(&outcome, child).map(|prefix| heard.answers.part(&prefix, &child.plan.all_questions()));
            let ahead = answers.map(|answers| Heard { answers, model: heard.model.clone(), ..Heard::default() });
            child.run(model, [input, &request.state], Occasion { previous: None, ..occasion }, ahead).map(Box::new)
        });
        let child = child.transpose()?;
        *last = Some(outcome.clone());
        drop(last);

        let path = [outcome.clone()].into_iter().chain(child.iter().flat_map(|child| child.path.clone())).collect();
        let outcome = child.as_ref().map_or(outcome, |child| child.outcome.clone());
        let Heard { model, usage, elapsed, .. } = heard;
        let decided = Decided { outcome, path, via, clause, answers, model, usage, elapsed, child };
        plan.callback.iter().for_each(|callback| callback(&decided));
        Ok(decided)
    }

    fn choose(&self, answers: &Answers, previous: Option<&O>) -> Result<(O, Via, Option<usize>), Error> {
        for (number, clause) in self.plan.clauses.iter().enumerate() {
            if let Some(via) = clause.via(answers, previous)? {
                return Ok((clause.outcome.clone(), via, Some(number)));
            }
        }
        Ok((self.plan.otherwise.clone().ok_or(Error::NoClause)?, Via::Else, None))
    }

    fn slot(&self, key: Option<&str>) -> Slot<O> {
        let Some((memory, key)) = self.memory.as_ref().zip(key) else { return Slot::default() };
        memory.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(key.into(), Slot::default).clone()
    }
}

fn hear(model: &dyn Model, request: &Request) -> Result<Heard, Error> {
    let start = Instant::now();
    let response = model.answer(request)?;
    let answers = Answers::checked(&request.questions, response.answers)?;
    Ok(Heard { answers, model: response.model, usage: response.usage, elapsed: start.elapsed() })
}

impl<O> Debug for Decision<O> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Decision").field("questions", &self.plan.questions).finish_non_exhaustive()
    }
}
