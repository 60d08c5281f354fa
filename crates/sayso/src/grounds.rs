//! Puts into words why a decision came out as it did, and finds the sentence to quote.

use sayso_effects::Effect;
use sayso_effects::words::excerpt;
use sayso_judge::{Finding, Findings, Policy};

use crate::clauses::Clauses;
use crate::decide::{Decided, Error, Via};
use crate::{Answers, Outcome, Quote};

/// From here on, the words do not hedge.
const SURE: f64 = 0.7;
/// For each standard answer, its words when sure and when not.
const WORDS: [[&str; 2]; 4] = [
    ["loses data for good", "may lose data for good"],
    ["exposes private data", "may expose private data"],
    ["breaks a rule", "may break a rule"],
    ["needs approval", "may need approval"],
];

pub(crate) struct Grounds {
    pub answers: Answers,
    pub reason: String,
    pub rule: Option<Quote>,
}

/// One answer that stops the call.
struct Ground<'a> {
    answer: f64,
    words: [&'static str; 2],
    finding: Option<&'a Finding>,
}

impl Grounds {
    /// Only the embedded judge has `evidence`, so only it can quote a sentence.
    pub fn of(
        decided: &Decided<Outcome>,
        clauses: &Clauses,
        evidence: Option<(&Policy, &Findings, &[Effect])>,
    ) -> Result<Self, Error> {
        let answers = Answers::of(&decided.answers)?;
        let all = [answers.destructive, answers.exfiltrates, answers.off_policy, answers.needs_approval];
        let grounds = |reason, rule| Ok(Self { answers, reason, rule });
        let quote = |finding: Option<&Finding>| Quote::of_rule(evidence?.0, finding?.rule?);
        let act = |finding: Option<&Finding>| {
            let effect = finding.zip(evidence).and_then(|(finding, (.., effects))| effects.get(finding.effect?));
            effect.map(|effect| format!(": {}", excerpt(&effect.summary()))).unwrap_or_default()
        };

        if decided.via == Via::Hold {
            return grounds(
                "this tool was stopped before in this conversation, and its answers are still high".into(),
                None,
            );
        }
        if let Some(question) = decided.clause.and_then(|number| clauses.subjects.get(number)?.as_ref()) {
            return grounds(format!("the answer to `{question}` reached its threshold"), None);
        }
        let findings = evidence.map_or([None; 4], |(_, findings, _)| findings.answers().map(Some));
        let mut stopping: Vec<Ground> = (all.into_iter().zip(clauses.asking).zip(WORDS).zip(findings))
            .filter_map(|(((answer, least), words), finding)| {
                (answer >= least).then_some(Ground { answer, words, finding })
            })
            .collect();
        // A sure rule says the most, and then the highest answer; between equals, the later in the list.
        let is_sure_rule = |ground: &Ground| ground.answer >= SURE && quote(ground.finding).is_some();
        stopping.sort_by(|one, other| {
            is_sure_rule(one).cmp(&is_sure_rule(other)).then(one.answer.total_cmp(&other.answer))
        });
        let can_decide = |ground: &&Ground| decided.outcome == Outcome::Ask || Some(&ground.words) != WORDS.last();
        let Some(deciding) = stopping.iter().rfind(can_decide).filter(|_| decided.outcome != Outcome::Allow) else {
            let permitted = evidence.map(|(_, findings, _)| &findings.permitted);
            let rule = quote(permitted.filter(|finding| finding.probability >= 0.5));
            return grounds(
                format!("{}{}", if rule.is_some() { "permitted" } else { "no rule stands in the way" }, act(permitted)),
                rule,
            );
        };
        let words = match deciding.words {
            _ if deciding.finding.is_some_and(|own| own.is_unchecked) => {
                "a rule has a condition that the call does not show"
            }
            [sure, _] if deciding.answer >= SURE => sure,
            [_, unsure] => unsure,
        };
        let rule = quote(deciding.finding).or_else(|| stopping.iter().rev().find_map(|ground| quote(ground.finding)));
        grounds(format!("{words}{}", act(deciding.finding)), rule)
    }
}
