//! Puts a decision together, and checks it.

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;

use crate::{Answers, Clause, Decided, Decision, Error, Question, Shape};

pub(crate) type Callback<O> = Arc<dyn Fn(&Decided<O>) + Send + Sync>;

/// Builds a [`Decision`].
#[derive(Clone)]
#[must_use]
pub struct DecisionBuilder<O> {
    pub(crate) shape: Option<Shape>,
    pub(crate) questions: Vec<(String, Question)>,
    pub(crate) clauses: Vec<Clause<O>>,
    pub(crate) otherwise: Option<O>,
    pub(crate) branches: Vec<(O, Arc<Decision<O>>)>,
    pub(crate) is_speculative: bool,
    pub(crate) memory: usize,
    pub(crate) callback: Option<Callback<O>>,
}

impl<O: Clone + PartialEq + Debug> DecisionBuilder<O> {
    pub(crate) fn new() -> Self {
        let (shape, questions, clauses, otherwise, branches, callback) = Default::default();
        Self { shape, questions, clauses, otherwise, branches, is_speculative: false, memory: 10_000, callback }
    }

    /// Sets what the model sees of the input. Without one, it sees all; a nested decision sees what its parent does.
    pub fn shape(self, shape: Shape) -> Self {
        Self { shape: Some(shape), ..self }
    }

    /// Adds a question.
    pub fn ask(mut self, id: impl Into<String>, question: Question) -> Self {
        self.questions.push((id.into(), question));
        self
    }

    /// Adds a clause that gives `outcome` when `test` is true.
    pub fn when(self, outcome: O, test: impl Fn(&Answers) -> Result<bool, Error> + Send + Sync + 'static) -> Self {
        self.clause(Clause::when(outcome, test))
    }

    /// Adds any clause.
    pub fn clause(mut self, clause: Clause<O>) -> Self {
        self.clauses.push(clause);
        self
    }

    /// Sets the outcome for when no clause holds.
    pub fn otherwise(self, outcome: O) -> Self {
        Self { otherwise: Some(outcome), ..self }
    }

    /// On `outcome`, goes on to `child`, whose outcome is then the result.
    pub fn branch(mut self, outcome: O, child: Decision<O>) -> Self {
        self.branches.push((outcome, Arc::new(child)));
        self
    }

    /// Asks the questions of every child without a shape along with this decision's own: more tokens, one round trip.
    pub fn speculative(self) -> Self {
        Self { is_speculative: true, ..self }
    }

    /// Sets how many keys' last outcomes are kept; the longest unused go first. The default is 10,000.
    pub fn memory(self, keys: usize) -> Self {
        Self { memory: keys, ..self }
    }

    /// Calls `callback` with each decision that is made, a child's before its parent's.
    pub fn on_decision(self, callback: impl Fn(&Decided<O>) + Send + Sync + 'static) -> Self {
        Self { callback: Some(Arc::new(callback)), ..self }
    }

    /// Checks the questions, thresholds and branches.
    pub fn build(self) -> Result<Decision<O>, Error> {
        self.fault().map_or(Ok(()), |fault| Err(Error::Setup(fault)))?;
        Ok(Decision::new(self))
    }

    fn fault(&self) -> Option<String> {
        let mut ids = HashSet::new();
        let of_question = |(id, question): (String, Question)| {
            let fault = question.fault().or((!ids.insert(id.clone())).then_some("is asked twice"));
            Some(format!("the question `{id}` {}", fault?))
        };
        let of_clause = |clause: &Clause<O>| Some(format!("a clause for {:?} {}", clause.outcome, clause.fault()?));
        let of_branch = |(outcome, _): &(O, _)| {
            let is_reached =
                self.clauses.iter().map(|clause| &clause.outcome).chain(&self.otherwise).any(|own| own == outcome);
            let is_alone = self.branches.iter().filter(|(own, _)| own == outcome).count() == 1;
            (!is_reached || !is_alone).then(|| format!("{outcome:?} must have a clause, and at most one branch"))
        };
        (self.questions.is_empty().then(|| "a decision needs a question".into()))
            .or_else(|| self.all_questions().into_iter().find_map(of_question))
            .or_else(|| self.clauses.iter().find_map(of_clause))
            .or_else(|| self.branches.iter().find_map(of_branch))
    }

    /// Its own questions, and those that it asks ahead for its children.
    pub(crate) fn all_questions(&self) -> Vec<(String, Question)> {
        let ahead = self.branches.iter().filter_map(|(outcome, child)| Some((self.prefix_for(outcome, child)?, child)));
        let ahead = ahead.flat_map(|(prefix, child)| {
            child.plan.all_questions().into_iter().map(move |(id, question)| (format!("{prefix}{id}"), question))
        });
        self.questions.iter().cloned().chain(ahead).collect()
    }

    /// What stands before the ids of a child's questions, if they are asked ahead.
    pub(crate) fn prefix_for(&self, outcome: &O, child: &Decision<O>) -> Option<String> {
        (self.is_speculative && child.plan.shape.is_none()).then(|| format!("{outcome:?}.").replace('"', ""))
    }
}
