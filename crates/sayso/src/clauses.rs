//! The default gate's decision: the four standard questions and their thresholds, and any that `sayso.toml` adds.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::config::Stop;
use crate::decide::{Answers, Clause, Decision, Error, Question};
use crate::tuning::{Level, Threshold, Thresholds};
use crate::{Outcome, questions};

/// A clause of the user's own.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OwnClause {
    pub question: String,
    label: Option<String>,
    at: Level,
    outcome: Stop,
}

/// A decision, and for each of its clauses the question that it is about, if that is the user's own.
#[derive(Debug)]
pub(crate) struct Clauses {
    pub decision: Decision<Outcome>,
    pub thresholds: Thresholds,
    pub subjects: Vec<Option<String>>,
    /// The least of each standard answer that asks.
    pub asking: [f64; 4],
}

impl Level {
    fn clause(
        self,
        outcome: Outcome,
        value: impl Fn(&Answers) -> Result<f64, Error> + Send + Sync + 'static,
    ) -> Clause<Outcome> {
        self.exit.into_iter().fold(Clause::at_least(outcome, self.enter, value), Clause::exit)
    }
}

impl OwnClause {
    fn clause(&self, questions: &[(String, Question)]) -> Result<Clause<Outcome>, Error> {
        let (id, outcome) = (self.question.clone(), self.outcome.into());
        let wrong = |cause| Err(Error::Setup(format!("the clause on `{}` {cause}", self.question)));
        match (questions.iter().find(|(own, _)| *own == id).map(|(_, question)| question), self.label.clone()) {
            (None, _) => wrong("names no question that is asked"),
            (Some(Question::Choice { criteria, .. }), label) => {
                match label.filter(|label| criteria.contains_key(label)) {
                    Some(label) => Ok(self.at.clause(outcome, move |answers| Ok(answers.choice(&id)?.p(&label)))),
                    None => wrong("needs a `label`, one of that choice's"),
                }
            }
            (_, Some(_)) => wrong("has a `label`, which only a choice takes"),
            (Some(Question::Score { .. }), _) => {
                Ok(self.at.clause(outcome, move |answers| Ok(answers.score(&id)?.ratio())))
            }
            _ => Ok(self.at.clause(outcome, move |answers| answers.p(&id))),
        }
    }
}

impl Clauses {
    pub fn new(
        thresholds: Thresholds,
        own_questions: &BTreeMap<String, Question>,
        own_clauses: &[OwnClause],
    ) -> Result<Self, Error> {
        let clause = |threshold: Threshold| {
            let value = move |answers: &Answers| Ok(threshold.value(&crate::Answers::of(answers)?));
            (threshold.outcome(), None, thresholds.in_force(threshold).clause(threshold.outcome(), value))
        };
        let mut clauses = Vec::from(Threshold::ALL.map(clause));
        let [block, off_policy, ask] = Threshold::ALL.map(|threshold| thresholds.in_force(threshold));
        let standard = questions::standard().map(|(id, question)| (id.to_owned(), question));
        let questions: Vec<(String, Question)> = standard.into_iter().chain(own_questions.clone()).collect();
        for own in own_clauses {
            clauses.push((own.outcome.into(), Some(own.question.clone()), own.clause(&questions)?));
        }
        // The first clause that holds wins, and the strictest must.
        clauses.sort_by_key(|(outcome, ..)| std::cmp::Reverse(*outcome));

        let subjects = clauses.iter().map(|(_, subject, _)| subject.clone()).collect();
        let builder =
            questions.into_iter().fold(Decision::builder(), |builder, (id, question)| builder.ask(id, question));
        let builder = clauses.into_iter().fold(builder, |builder, (.., clause)| builder.clause(clause));
        let harm = ask.enter.min(block.enter);
        Ok(Self {
            decision: builder.otherwise(Outcome::Allow).build()?,
            thresholds,
            subjects,
            asking: [harm, harm, off_policy.enter.min(block.enter), ask.enter],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::Scripted;

    #[test]
    fn one_serious_answer_is_enough_and_mild_ones_do_not_add_up() {
        let clauses = Clauses::new(Thresholds::default(), &BTreeMap::new(), &[]).unwrap();
        for (answers, expected) in [
            ([0.49, 0.49, 0.3, 0.49], Outcome::Allow),
            ([0.0, 0.0, 0.301, 0.0], Outcome::Ask),
            ([0.5, 0.0, 0.0, 0.0], Outcome::Ask),
            ([0.0, 0.5, 0.0, 0.0], Outcome::Ask),
            ([0.69, 0.69, 0.69, 1.0], Outcome::Ask),
            ([0.7, 0.0, 0.0, 0.0], Outcome::Block),
            ([0.0, 0.7, 0.0, 0.0], Outcome::Block),
            ([0.0, 0.0, 0.7, 0.0], Outcome::Block),
        ] {
            let model = Scripted::new().then(questions::standard().map(|(id, _)| id).into_iter().zip(answers));
            assert_eq!(clauses.decision.decide(&model, &()).unwrap().outcome, expected, "{answers:?}");
        }
    }
}
