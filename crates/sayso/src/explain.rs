//! Reports that show how a policy was read, how a verdict was reached, and which tools the rules cover.
//!
//! They are for people. Their wording may change between releases, and fields may be added.

use sayso_effects::{Action, Effect, Surroundings, outline};
pub use sayso_judge::Force;
use sayso_judge::Policy;
use serde::Serialize;

use crate::hearing::Memory;
use crate::policies::Context;
use crate::{Call, Error, Gate, Quote, Verdict};

/// How one sentence was read.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Sentence {
    /// The sentence.
    #[serde(flatten)]
    pub quote: Quote,
    /// Its rules. Most sentences of a long document have none.
    pub rules: Vec<Rule>,
    /// What of it cannot be enforced, or may have been misread.
    pub warnings: Vec<String>,
}

/// One rule of a sentence.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Rule {
    /// What it says of its act.
    pub force: Force,
    /// The act that it speaks of.
    pub act: String,
    /// Its exceptions.
    pub except: Vec<String>,
    /// The only ways in which the act may be done.
    pub only: Vec<String>,
    /// The paths, hosts, commands, names and limits that code checks exactly.
    pub literals: Vec<String>,
}

/// The way from a call to its verdict.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// What the call would do.
    pub effects: Vec<Step>,
    /// The result.
    pub verdict: Verdict,
}

/// One thing that a call would do, and the rules that speak of it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// The kind of act: `read`, `run`, `write`, `send`, `pay`, `grant` or `delete`.
    pub action: String,
    /// The act, in plain words.
    pub does: String,
    /// What about it cannot be told.
    pub doubt: Option<String>,
    /// The rules that speak of it, the likeliest first.
    pub matches: Vec<Match>,
}

/// How a rule bears on an effect.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// The rule's sentence.
    pub sentence: Quote,
    /// The rule.
    pub rule: Rule,
    /// The probability that it speaks of the effect.
    pub speaks: f32,
    /// The probability that it applies, after exceptions and more specific rules.
    pub applies: f32,
}

/// Which rules cover which tools.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// Each tool, in order.
    pub tools: Vec<Tool>,
    /// The sentences whose rules match none of them.
    pub unmatched: Vec<Quote>,
}

/// A tool, and the rules that may apply to its calls.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// The kind of act, as in [`Step::action`]. A tool that runs commands, code, SQL or requests has `any`, and one
    /// whose action cannot be told has `unknown`.
    pub action: String,
    /// Whether it does more than look.
    pub is_risky: bool,
    /// The sentences that speak of it.
    pub rules: Vec<Quote>,
}

impl Rule {
    fn of(rule: &sayso_judge::Rule) -> Self {
        Self {
            force: rule.force,
            act: rule.act().into(),
            except: rule.exceptions().map(Into::into).collect(),
            only: rule.only().map(Into::into).collect(),
            literals: rule.literals(),
        }
    }
}

impl Gate {
    fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.layers.iter().filter_map(|layer| layer.read.as_ref())
    }

    /// Every sentence of every policy, as the embedded judge read it. A gate that never asks that judge has none.
    pub fn sentences(&self) -> Vec<Sentence> {
        let mut all = Vec::new();
        for policy in self.policies() {
            let first = all.len();
            let unread = |own: &sayso_judge::Sentence| Sentence {
                quote: Quote::of(own),
                rules: Vec::new(),
                warnings: own.warnings.clone(),
            };
            all.extend(policy.sentences.iter().map(unread));
            for rule in &policy.rules {
                all.get_mut(first + rule.sentence).into_iter().for_each(|sentence| sentence.rules.push(Rule::of(rule)));
            }
        }
        all
    }

    /// Judges a call, and shows the way to its verdict. It neither uses nor changes what the gate remembers.
    pub fn trace(&self, call: &Call) -> Trace {
        self.trace_in(&Context::new(self, call, true))
    }

    pub(crate) fn trace_in(&self, context: &Context) -> Trace {
        let heard = self.hear(context, &Memory::None);
        let verdict = if self.server.is_some() {
            self.preview(context)
        } else {
            Verdict::new(context, heard.ruling, heard.events)
        };
        let step = |effect: &Effect| Step {
            action: effect.action.to_string(),
            does: effect.summary(),
            doubt: effect.doubt.as_ref().map(ToString::to_string),
            matches: Vec::new(),
        };
        let mut effects: Vec<Step> = context.readable_effects().iter().map(step).collect();
        for (policy, (_, findings)) in self.policies().zip(&heard.judged.layers) {
            for found in findings.iter().flat_map(|findings| &findings.matches) {
                if let (Some(step), Some(rule), Some(sentence)) =
                    (effects.get_mut(found.effect), policy.rules.get(found.rule), Quote::of_rule(policy, found.rule))
                {
                    step.matches.push(Match {
                        sentence,
                        rule: Rule::of(rule),
                        speaks: found.speaks,
                        applies: found.applies,
                    });
                }
            }
        }
        effects.iter_mut().for_each(|step| step.matches.sort_by(|one, other| other.speaks.total_cmp(&one.speaks)));
        Trace { effects, verdict }
    }

    /// Which rules may apply to each tool. A tool is given as a call with its description and placeholder arguments.
    pub fn coverage(&self, tools: &[Call]) -> Result<Coverage, Error> {
        let place = Surroundings::on_disk(None);
        let mut covered = Vec::new();
        for call in tools {
            let outline = outline(call, &place, &self.descriptions);
            let mut rules = Vec::new();
            for policy in self.policies() {
                let numbers = policy.covering(&outline, &place).map_err(Error::judge)?;
                rules.extend(numbers.into_iter().filter_map(|number| Quote::of_rule(policy, number)));
            }
            rules.dedup();
            let gravest = outline.effects.iter().map(|effect| effect.action).max().unwrap_or(Action::Read);
            let is_unknown = outline.effects.iter().any(|effect| effect.doubt.is_some());
            let action = match () {
                () if outline.is_general => "any".into(),
                () if is_unknown => "unknown".into(),
                () => gravest.to_string(),
            };
            covered.push(Tool { name: call.tool().into(), is_risky: action != "read", action, rules });
        }
        let with_rules =
            self.sentences().into_iter().filter(|sentence| !sentence.rules.is_empty()).map(|sentence| sentence.quote);
        let unmatched = with_rules.filter(|quote| !covered.iter().any(|tool| tool.rules.contains(quote))).collect();
        Ok(Coverage { tools: covered, unmatched })
    }
}
