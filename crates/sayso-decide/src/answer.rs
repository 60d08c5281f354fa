//! What a model answers, and the checks that it must pass.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Question};

/// One answer, as a model gives it. It serialises as the System One wire has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Answer {
    /// To a question of yes or no. Make one from an `f64`.
    #[serde(rename = "noul")]
    #[non_exhaustive]
    YesNo {
        /// The probability of yes.
        #[serde(rename = "noul")]
        p: f64,
    },
    /// To a choice.
    Choice(Choice),
    /// To a score.
    Score(Score),
}

/// The answer to a choice.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// The chosen label.
    pub choice: String,
    /// The probability of each label.
    pub probabilities: BTreeMap<String, f64>,
    /// The model's own measure of how sure it is, if it has one.
    pub confidence: Option<f64>,
}

/// The answer to a score.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The expected level, from 0.
    pub score: f64,
    /// The probability of each level, by its number.
    pub probabilities: BTreeMap<String, f64>,
    /// The name of each level, by its number.
    #[serde(default)]
    pub legend: BTreeMap<String, serde_json::Value>,
    /// The model's own measure of how sure it is, if it has one.
    pub confidence: Option<f64>,
}

impl From<f64> for Answer {
    fn from(p: f64) -> Self {
        Self::YesNo { p }
    }
}

impl Answer {
    /// The choice of the likeliest label.
    pub fn choice<'a>(probabilities: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        let probabilities: BTreeMap<String, f64> =
            probabilities.into_iter().map(|(label, p)| (label.into(), p)).collect();
        let best = probabilities.iter().max_by(|(_, one), (_, other)| one.total_cmp(other));
        Self::Choice(Choice {
            choice: best.map(|(label, _)| label.clone()).unwrap_or_default(),
            probabilities,
            confidence: None,
        })
    }

    /// The score that the probabilities of the levels give, from the lowest.
    pub fn score(probabilities: &[f64]) -> Self {
        let levels = || probabilities.iter().zip(0_u32..);
        Self::Score(Score {
            score: levels().map(|(p, level)| p * f64::from(level)).sum::<f64>().min(probabilities.len() as f64 - 1.0),
            probabilities: levels().map(|(p, level)| (level.to_string(), *p)).collect(),
            legend: BTreeMap::new(),
            confidence: None,
        })
    }

    fn checked(mut self, question: &Question) -> Result<Self, String> {
        let probabilities = match (&mut self, question) {
            (Self::YesNo { p }, Question::YesNo { .. }) => vec![*p],
            (Self::Choice(own), Question::Choice { criteria, .. }) => {
                if own.probabilities.keys().chain([&own.choice]).any(|label| !criteria.contains_key(label)) {
                    return Err("has a label that was not offered".into());
                }
                for label in criteria.keys() {
                    own.probabilities.entry(label.clone()).or_default();
                }
                own.probabilities.values().copied().collect()
            }
            (Self::Score(own), Question::Score { criteria, .. }) => {
                if !(0.0..=criteria.len() as f64 - 1.0).contains(&own.score) {
                    return Err(format!("is {}, outside its {} levels", own.score, criteria.len()));
                }
                own.legend = criteria
                    .iter()
                    .enumerate()
                    .map(|(level, name)| (level.to_string(), name.as_str().into()))
                    .collect();
                own.probabilities.values().copied().collect()
            }
            _ => return Err("is of the wrong kind".into()),
        };
        match probabilities.iter().find(|p| !(0.0..=1.0).contains(*p)) {
            Some(p) => Err(format!("has a probability of {p}, outside 0 to 1")),
            None => Ok(self),
        }
    }
}

impl Choice {
    /// Whether `label` was chosen, with a probability of at least `least`.
    pub fn is(&self, label: &str, least: f64) -> bool {
        self.choice == label && self.p(label) >= least
    }

    /// The probability of `label`.
    pub fn p(&self, label: &str) -> f64 {
        self.probabilities.get(label).copied().unwrap_or_default()
    }
}

impl Score {
    /// The nearest level, from 0.
    pub fn level(&self) -> usize {
        self.score.round() as usize
    }

    /// The score as a share of its scale, from 0 to 1.
    pub fn ratio(&self) -> f64 {
        self.score / self.legend.len().saturating_sub(1).max(1) as f64
    }
}

/// Answers that fit their questions. Looking up one that was not asked, or as the wrong kind, is an error.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Answers(BTreeMap<String, Answer>);

impl Answers {
    pub(crate) fn checked(
        questions: &[(String, Question)],
        mut given: BTreeMap<String, Answer>,
    ) -> Result<Self, Error> {
        let checked = |(id, question): &(String, Question)| {
            let answer = given.remove(id).ok_or_else(|| Error::answer(id, "is missing"))?;
            Ok((id.clone(), answer.checked(question).map_err(|fault| Error::answer(id, fault))?))
        };
        let answers = questions.iter().map(checked).collect::<Result<_, Error>>()?;
        given.keys().next().map_or(Ok(Self(answers)), |id| Err(Error::answer(id, "was not asked for")))
    }

    /// The answers to `questions`, which were asked with `prefix` before their ids.
    pub(crate) fn part(&self, prefix: &str, questions: &[(String, Question)]) -> Self {
        Self(
            questions
                .iter()
                .filter_map(|(id, _)| Some((id.clone(), self.0.get(&format!("{prefix}{id}"))?.clone())))
                .collect(),
        )
    }

    /// The probability of yes.
    pub fn p(&self, id: &str) -> Result<f64, Error> {
        if let Answer::YesNo { p } = self.get(id)? { Ok(*p) } else { Err(Error::answer(id, "is not yes or no")) }
    }

    /// Whether yes is at least as likely as no.
    pub fn yes(&self, id: &str) -> Result<bool, Error> {
        Ok(self.p(id)? >= 0.5)
    }

    /// The answer to a choice.
    pub fn choice(&self, id: &str) -> Result<&Choice, Error> {
        if let Answer::Choice(choice) = self.get(id)? { Ok(choice) } else { Err(Error::answer(id, "is not a choice")) }
    }

    /// The answer to a score.
    pub fn score(&self, id: &str) -> Result<&Score, Error> {
        if let Answer::Score(score) = self.get(id)? { Ok(score) } else { Err(Error::answer(id, "is not a score")) }
    }

    fn get(&self, id: &str) -> Result<&Answer, Error> {
        self.0.get(id).ok_or_else(|| Error::answer(id, "was never asked for"))
    }
}
