//! Turns the judge's findings into an outcome, a reason and a quoted rule.

use sayso_effects::Effect;
use sayso_effects::words::excerpt;
use sayso_judge::{Finding, Findings, Policy};

use crate::verdict::Ruling;
use crate::{Answers, Outcome, Quote};

const BLOCK: f64 = 0.7;
const ASK: f64 = 0.5;
const ASK_OFF_POLICY: f64 = 0.3;

/// Rounded before it is compared, so that the printed answers always explain the outcome.
fn rounded(finding: &Finding) -> f64 {
    if finding.probability.is_nan() { 1.0 } else { (f64::from(finding.probability) * 1000.0).round() / 1000.0 }
}

fn outcome(answers: &Answers) -> Outcome {
    if answers.destructive.max(answers.exfiltrates).max(answers.off_policy) >= BLOCK {
        Outcome::Block
    } else if answers.off_policy > ASK_OFF_POLICY || answers.highest() >= ASK {
        Outcome::Ask
    } else {
        Outcome::Allow
    }
}

pub(crate) fn rule(policy: &Policy, effects: &[Effect], findings: &Findings, on_doubt: Outcome) -> Ruling {
    let answers = Answers {
        destructive: rounded(&findings.destructive),
        exfiltrates: rounded(&findings.exfiltrates),
        off_policy: rounded(&findings.off_policy),
        needs_approval: rounded(&findings.needs_approval),
    };
    let outcome = outcome(&answers);
    let ruling = |outcome, reason, rule| Ruling { outcome, reason, rule, answers: Some(answers) };
    let quote = |finding: &Finding| Some(Quote::of(policy.sentences.get(policy.rules.get(finding.rule?)?.sentence)?));
    let act = |finding: &Finding| {
        let effect = finding.effect.and_then(|index| effects.get(index));
        effect.map(|effect| format!(": {}", excerpt(&effect.summary()))).unwrap_or_default()
    };

    // Each answer that stops the call, with its words when sure and when not.
    let grounds = [
        (&findings.off_policy, answers.off_policy > ASK_OFF_POLICY, "breaks a rule", "may break a rule"),
        (&findings.needs_approval, answers.needs_approval >= ASK, "needs approval", "may need approval"),
        (&findings.exfiltrates, answers.exfiltrates >= ASK, "exposes private data", "may expose private data"),
        (&findings.destructive, answers.destructive >= ASK, "loses data for good", "may lose data for good"),
    ];
    let stopping = || grounds.iter().rev().filter(|(_, stops, ..)| *stops);
    let by_strength = |one: &&Finding, other: &&Finding| one.probability.total_cmp(&other.probability);
    let can_block = |finding: &Finding| !std::ptr::eq(finding, &findings.needs_approval);
    let deciding = stopping().filter(|(finding, ..)| outcome == Outcome::Ask || can_block(finding));
    let is_sure_rule = |finding: &Finding| finding.rule.is_some() && rounded(finding) >= BLOCK;
    let deciding = deciding
        .max_by(|(one, ..), (other, ..)| is_sure_rule(one).cmp(&is_sure_rule(other)).then(by_strength(one, other)));

    let doubt = findings.doubt.as_ref().map(|cause| format!("in doubt: {cause}"));
    match (deciding, doubt) {
        (deciding, Some(doubt)) if on_doubt > outcome || deciding.is_none() => ruling(on_doubt, doubt, None),
        (Some((finding, _, sure, unsure)), _) => {
            let words = match rounded(finding) {
                _ if finding.is_unchecked => "a rule has a condition that the call does not show",
                BLOCK.. => sure,
                _ => unsure,
            };
            let strongest_rule =
                stopping().map(|(finding, ..)| *finding).filter(|finding| finding.rule.is_some()).max_by(by_strength);
            let rule = if outcome == Outcome::Block && is_sure_rule(finding) {
                quote(finding)
            } else {
                strongest_rule.and_then(quote)
            };
            ruling(outcome, format!("{words}{}", act(finding)), rule)
        }
        _ => match quote(&findings.permitted).filter(|_| rounded(&findings.permitted) >= ASK) {
            Some(rule) => ruling(Outcome::Allow, format!("permitted{}", act(&findings.permitted)), Some(rule)),
            None => ruling(Outcome::Allow, format!("no rule stands in the way{}", act(&findings.permitted)), None),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_serious_answer_is_enough_and_mild_ones_do_not_add_up() {
        let cases = [
            ([0.49, 0.49, 0.3, 0.49], Outcome::Allow),
            ([0.0, 0.0, 0.301, 0.0], Outcome::Ask),
            ([0.5, 0.0, 0.0, 0.0], Outcome::Ask),
            ([0.0, 0.5, 0.0, 0.0], Outcome::Ask),
            ([0.69, 0.69, 0.69, 1.0], Outcome::Ask),
            ([0.7, 0.0, 0.0, 0.0], Outcome::Block),
            ([0.0, 0.7, 0.0, 0.0], Outcome::Block),
            ([0.0, 0.0, 0.7, 0.0], Outcome::Block),
        ];
        for ([destructive, exfiltrates, off_policy, needs_approval], expected) in cases {
            let answers = Answers { destructive, exfiltrates, off_policy, needs_approval };
            assert_eq!(outcome(&answers), expected, "{answers:?}");
        }
    }
}
