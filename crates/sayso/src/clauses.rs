//! The default gate's decision: the four standard questions and their thresholds, and any that `sayso.toml` adds.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::config::Stop;
use crate::decide::{Answers, Clause, Decision, Error, Question, any};
use crate::{Outcome, questions};

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Thresholds {
    block: Option<Threshold>,
    ask: Option<Threshold>,
    ask_off_policy: Option<Threshold>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct Threshold {
    pub enter: f64,
    exit: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a threshold is a number, or { enter = .., exit = .. }")]
enum Written {
    Plain(f64),
    Full { enter: f64, exit: Option<f64> },
}

/// A clause of the user's own.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OwnClause {
    pub question: String,
    label: Option<String>,
    at: Threshold,
    outcome: Stop,
}

/// A decision, and for each of its clauses the question that it is about, if that is the user's own.
#[derive(Debug)]
pub(crate) struct Clauses {
    pub decision: Decision<Outcome>,
    pub subjects: Vec<Option<String>>,
    /// The least of each standard answer that asks.
    pub asking: [f64; 4],
}

impl TryFrom<Written> for Threshold {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let (enter, exit) = match written {
            Written::Plain(enter) => (enter, None),
            Written::Full { enter, exit } => (enter, exit),
        };
        let is_sound = (0.0..=1.0).contains(&enter) && exit.is_none_or(|exit| (0.0..=enter).contains(&exit));
        is_sound.then_some(Self { enter, exit }).ok_or("a threshold is from 0 to 1, and its exit is at most its enter")
    }
}

impl Threshold {
    fn clause(
        self,
        outcome: Outcome,
        value: impl Fn(&Answers) -> Result<f64, Error> + Send + Sync + 'static,
    ) -> Clause<Outcome> {
        self.exit.into_iter().fold(Clause::at_least(outcome, self.enter, value), Clause::exit)
    }
}

impl Thresholds {
    /// These, where `others` sets none.
    pub fn under(self, others: Self) -> Self {
        Self {
            block: others.block.or(self.block),
            ask: others.ask.or(self.ask),
            ask_off_policy: others.ask_off_policy.or(self.ask_off_policy),
        }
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
        let or = |threshold: Option<Threshold>, enter| threshold.unwrap_or(Threshold { enter, exit: None });
        let (block, ask, off_policy) =
            (or(thresholds.block, 0.7), or(thresholds.ask, 0.5), or(thresholds.ask_off_policy, 0.3));
        // This one must be passed, and not only reached.
        let off_policy = Threshold { enter: off_policy.enter.next_up(), ..off_policy };
        let highest = |ids: [&'static str; 3]| {
            move |answers: &Answers| ids.iter().try_fold(0.0, |most, id| Ok(any([most, answers.p(id)?])))
        };
        let mut clauses = vec![
            (Outcome::Block, None, block.clause(Outcome::Block, highest(["destructive", "exfiltrates", "off_policy"]))),
            (Outcome::Ask, None, off_policy.clause(Outcome::Ask, |answers| answers.p("off_policy"))),
            (Outcome::Ask, None, ask.clause(Outcome::Ask, highest(["destructive", "exfiltrates", "needs_approval"]))),
        ];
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
