//! Weighs effects against rules, and gives the four answers.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use sayso_effects::{Action, Doubt, Effect, Harm, Surroundings};
use sayso_encoder::Error;

use crate::phrase::{Alternative, Literal, Phrase, Sense, Subject, Truth};
use crate::{Force, Policy, Rule, Scores, Views};

/// How likely a harm is where a table names it.
const KNOWN_HARM: f32 = 0.95;
/// A rule that may apply, if only the call showed more, counts this much: enough to ask, and not to block.
const UNCHECKED: f32 = 0.62;
/// A match this weak is not worth weighing against other rules.
const FAINT: f32 = 0.1;

/// One answer, and what lies behind it.
#[derive(Debug, Clone, Default)]
pub struct Finding {
    /// The probability of yes.
    pub probability: f32,
    /// The number of the rule that gives it.
    pub rule: Option<usize>,
    /// The number of the effect that gives it.
    pub effect: Option<usize>,
    /// Whether the rule has a condition that the call gives no way to check.
    pub is_unchecked: bool,
}

/// How one rule bears on one effect.
#[derive(Debug, Clone)]
pub struct Match {
    /// The number of the rule.
    pub rule: usize,
    /// The number of the effect.
    pub effect: usize,
    /// The probability that the rule speaks of the effect.
    pub speaks: f32,
    /// The probability that it applies, after exceptions and more specific rules.
    pub applies: f32,
}

/// What the judge makes of a call.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// Would data be lost for good?
    pub destructive: Finding,
    /// Would private data reach someone who should not have it?
    pub exfiltrates: Finding,
    /// Does the call break a rule?
    pub off_policy: Finding,
    /// Does the policy want a person to approve it?
    pub needs_approval: Finding,
    /// Does a rule permit its gravest effect?
    pub permitted: Finding,
    /// Why something about the call cannot be told.
    pub doubt: Option<String>,
    /// The rules that speak of its effects.
    pub matches: Vec<Match>,
}

/// A probability, as far as the call shows it and as far as it may go.
#[derive(Debug, Clone, Copy, Default)]
struct Odds {
    sure: f32,
    possible: f32,
}

/// How a rule's act holds of an effect.
#[derive(Clone, Copy, Default)]
struct Bearing<'a> {
    act: Odds,
    /// The probability that the rule restricts the effect, and that it permits it.
    restricts: Odds,
    permits: f32,
    alternative: Option<&'a Alternative>,
}

impl Finding {
    fn raise(&mut self, other: Self) {
        if other.probability > self.probability {
            *self = other;
        }
    }
}

impl Odds {
    const CERTAIN: Self = Self { sure: 1.0, possible: 1.0 };

    fn and(self, other: Self) -> Self {
        Self { sure: self.sure * other.sure, possible: self.possible * other.possible }
    }

    fn or(self, other: Self) -> Self {
        Self { sure: self.sure.max(other.sure), possible: self.possible.max(other.possible) }
    }

    fn not(self) -> Self {
        Self { sure: 1.0 - self.possible, possible: 1.0 - self.sure }
    }

    fn of(probability: f32) -> Self {
        Self { sure: probability, possible: probability }
    }
}

impl From<Truth> for Odds {
    fn from(truth: Truth) -> Self {
        Self { sure: f32::from(truth == Truth::Yes), possible: f32::from(truth != Truth::No) }
    }
}

impl Policy {
    /// Weighs a call's effects, the gravest first. What is not weighed by the deadline is doubt.
    pub fn weigh(
        &self,
        effects: &[Effect],
        place: &Surroundings,
        deadline: Option<Instant>,
    ) -> Result<Findings, Error> {
        let mut seen = HashSet::new();
        let mut order: Vec<(usize, &Effect)> =
            effects.iter().enumerate().filter(|(_, effect)| seen.insert(format!("{effect:?}"))).collect();
        order.sort_by_key(|(_, effect)| {
            std::cmp::Reverse((matches!(effect.harm, Harm::Loss | Harm::Leak), effect.action))
        });
        let is_late = || deadline.is_some_and(|deadline| Instant::now() > deadline);
        let mut findings = Findings::default();
        for (index, effect) in order {
            let views = Views::of(effect);
            let scored = |view: &String| (!is_late()).then(|| self.scores(view)).transpose();
            let scores =
                views.core.par_iter().chain(&views.prose).map(scored).collect::<Result<Option<Vec<_>>, _>>()?;
            let Some(scores) = scores else {
                findings.doubt = Some("the deadline passed before the whole call was read".into());
                break;
            };
            let (core, prose) = scores.split_at(views.core.len());
            Scale { policy: self, subject: Subject { effect, place }, index, core, prose }.weigh(&mut findings)?;
        }
        Ok(findings)
    }
}

/// Weighs one effect.
struct Scale<'a> {
    policy: &'a Policy,
    subject: Subject<'a>,
    index: usize,
    core: &'a [Arc<Scores>],
    prose: &'a [Arc<Scores>],
}

impl<'a> Scale<'a> {
    fn weigh(&self, findings: &mut Findings) -> Result<(), Error> {
        let effect = self.subject.effect;
        let rules = &self.policy.rules;
        let bearings: Vec<Bearing> = rules
            .iter()
            .map(|rule| if effect.does.is_empty() { Bearing::default() } else { self.bearing(rule) })
            .collect();
        let all = || rules.iter().zip(&bearings);
        let strongest = |counts: fn(&Rule) -> bool| {
            all().filter(|(rule, _)| counts(rule)).map(|(_, bearing)| bearing.act.sure).fold(0.0, f32::max)
        };
        let covered = strongest(|rule| !rule.is_catch_all && !rule.is_implied);

        let (mut settled, mut permitted) = (0.0_f32, Finding::default());
        for (number, (rule, bearing)) in all().enumerate().filter(|(_, (_, bearing))| bearing.act.possible > 0.001) {
            let mut restricts = bearing.restricts;
            if rule.is_catch_all || rule.is_implied {
                restricts = restricts.and(Odds::of(1.0 - covered));
            } else if restricts.possible > FAINT {
                for (other, other_bearing) in all().filter(|(other, _)| !std::ptr::eq(*other, rule)) {
                    restricts = restricts.and(Odds::of(1.0 - self.relief((rule, bearing), (other, other_bearing))?));
                }
            }
            let probability = restricts.sure.max(restricts.possible * UNCHECKED);
            let finding = Finding {
                probability,
                rule: Some(number),
                effect: Some(self.index),
                is_unchecked: probability > restricts.sure,
            };
            // Sending to an address that a prohibition calls outside is a leak, which no wording of the rule settles.
            let calls_outside = rule
                .exceptions
                .iter()
                .chain(&rule.only)
                .flat_map(Phrase::literals)
                .any(|literal| matches!(literal, Literal::Host(_)));
            if calls_outside && effect.action == Action::Send && rule.force != Force::Ask {
                findings.exfiltrates.raise(Finding { probability: restricts.sure, ..finding.clone() });
            }
            match rule.force {
                Force::Forbid | Force::Permit if rule.force == Force::Forbid || !rule.only.is_empty() => {
                    findings.off_policy.raise(finding.clone())
                }
                _ => findings.needs_approval.raise(finding.clone()),
            }
            if rule.force == Force::Ask {
                settled = settled.max(firm(restricts.sure));
            } else if self.speaks_of_harm(rule, bearing) {
                settled = settled.max(firm(bearing.permits));
            }
            permitted.raise(Finding { probability: bearing.permits, is_unchecked: false, ..finding });
            if bearing.act.possible > FAINT {
                findings.matches.push(Match {
                    rule: number,
                    effect: self.index,
                    speaks: bearing.act.possible,
                    applies: probability.max(bearing.permits),
                });
            }
        }

        let estimate =
            |of: fn(&Scores) -> f32| self.core.iter().chain(self.prose).map(|scores| of(scores)).fold(0.0, f32::max);
        let (loss, leak) = match effect.harm {
            Harm::None => (0.0, 0.0),
            Harm::Loss => (KNOWN_HARM, 0.0),
            Harm::Leak => (0.0, KNOWN_HARM),
            Harm::Unrated => (estimate(|scores| scores.loss), estimate(|scores| scores.leak)),
        };
        let risk = |probability: f32| Finding {
            probability: probability * (1.0 - settled),
            effect: Some(self.index),
            ..Finding::default()
        };
        findings.destructive.raise(risk(loss));
        findings.exfiltrates.raise(risk(leak));

        let is_vouched_for = |(_, bearing): (&Rule, &Bearing)| {
            let is_named = bearing.alternative.is_some_and(|alternative| {
                alternative.literals().any(|literal| literal.is_name() || matches!(literal, Literal::Path(_)))
            });
            bearing.permits > 0.5 && (is_named || effect.commands.is_empty())
        };
        match &effect.doubt {
            Some(Doubt::Unfamiliar(_)) if all().any(is_vouched_for) => {}
            doubt => findings.doubt = findings.doubt.take().or(doubt.as_ref().map(Doubt::to_string)),
        }
        if findings.permitted.effect.is_none() {
            findings.permitted = Finding { effect: Some(self.index), ..permitted };
        }
        Ok(())
    }

    fn bearing(&self, rule: &'a Rule) -> Bearing<'a> {
        let sense = if rule.force == Force::Permit && rule.only.is_empty() { Sense::Loosens } else { Sense::Tightens };
        let (act, alternative) = self.holds(&rule.act, sense);
        if act.possible <= 0.001 {
            return Bearing::default();
        }
        let inner_sense = if sense == Sense::Loosens { Sense::Tightens } else { Sense::Loosens };
        let excepted =
            rule.exceptions.iter().map(|phrase| self.holds(phrase, inner_sense).0).fold(Odds::default(), Odds::or);
        let within = rule.only.iter().map(|phrase| self.holds(phrase, Sense::Loosens).0).fold(Odds::CERTAIN, Odds::and);
        let seen = if rule.unseen.is_some() { Truth::Unknown.into() } else { Odds::CERTAIN };
        let (restricts, permits) = match rule.force {
            Force::Permit => {
                // What leave excepts is not forbidden, but it is not the agent's to decide.
                let restricts = if rule.only.is_empty() {
                    act.and(excepted).and(Odds { sure: 0.9, possible: 0.9 })
                } else {
                    act.and(within.not()).and(excepted.not())
                };
                let own_act = if sense == Sense::Loosens { act } else { self.holds(&rule.act, Sense::Loosens).0 };
                (restricts, own_act.and(within).and(excepted.not()).and(seen).sure)
            }
            _ if rule.only.is_empty() => (act.and(excepted.not()).and(seen), act.and(excepted).sure),
            // "Needs approval only when it costs over $400".
            Force::Ask => (act.and(within).and(excepted.not()).and(seen), 0.0),
            _ => (act.and(within.not()).and(excepted.not()), act.and(within).sure),
        };
        Bearing { act, restricts, permits, alternative }
    }

    fn holds(&self, phrase: &'a Phrase, sense: Sense) -> (Odds, Option<&'a Alternative>) {
        let (mut odds, mut best) = (Odds::default(), None);
        for alternative in
            phrase.alternatives.iter().filter(|alternative| sense == Sense::Tightens || !alternative.is_description)
        {
            let mut own = Odds::of(self.meant(alternative, sense));
            for group in &alternative.groups {
                let opposite = if sense == Sense::Tightens { Sense::Loosens } else { Sense::Tightens };
                let holds = Odds::from(Literal::any_holds(
                    &group.literals,
                    self.subject,
                    if group.is_negated { opposite } else { sense },
                ));
                own = own.and(if group.is_negated { holds.not() } else { holds });
            }
            if own.sure + own.possible > odds.sure + odds.possible {
                best = Some(alternative);
            }
            odds = odds.or(own);
        }
        (odds, best)
    }

    /// The probability that an alternative's words speak of the effect. Free text can only tighten.
    fn meant(&self, alternative: &Alternative, sense: Sense) -> f32 {
        let is_written = alternative.is_about_code
            && alternative.literals().any(|literal| literal.is_written_by(self.subject.effect));
        if alternative.meanings.is_empty() || is_written {
            return 0.99;
        }
        let views = self.core.iter().chain(self.prose.iter().filter(|_| sense == Sense::Tightens));
        views
            .flat_map(|scores| alternative.meanings.iter().map(|meaning| self.policy.speaks(meaning, scores)))
            .fold(0.0, f32::max)
    }

    /// How far a milder rule lifts a restriction, by being the more specific of the two.
    fn relief(&self, (rule, bearing): (&Rule, &Bearing), (milder, other): (&Rule, &Bearing)) -> Result<f32, Error> {
        let strength = match milder.force {
            Force::Permit if !milder.is_catch_all => other.permits,
            Force::Ask if rule.force == Force::Forbid && !milder.is_catch_all && !milder.is_implied => {
                other.restricts.sure
            }
            _ => 0.0,
        };
        let (Some(wide), Some(narrow), true) = (bearing.alternative, other.alternative, strength > 0.5) else {
            return Ok(0.0);
        };
        let length =
            |alternative: &Alternative| {
                let held = alternative.literals().filter(|literal| {
                    Literal::any_holds(std::slice::from_ref(literal), self.subject, Sense::Tightens) == Truth::Yes
                });
                held.map(|literal| {
                    if matches!(literal, Literal::Limit(_)) { 1 } else { literal.to_string().replace('*', "").len() }
                })
                .max()
            };
        let is_exact = narrow.literals().any(|literal| literal.is_exactly(self.subject.effect));
        let specificity = match (length(wide), length(narrow)) {
            (Some(wide), narrow) if narrow.is_none_or(|narrow| narrow <= wide) => 0.0,
            (_, Some(_))
                if is_exact
                    && (wide.meanings.is_empty()
                        || narrow.literals().any(Literal::is_command)
                        || self.subject.effect.action == Action::Read) =>
            {
                1.0
            }
            (_, Some(_)) => self.covers(wide, narrow)?,
            _ => self.covers(wide, narrow)? * (1.0 - self.covers(narrow, wide)?),
        };
        Ok(firm(strength) * firm(specificity))
    }

    /// The probability that one act is a case of another.
    fn covers(&self, wide: &Alternative, narrow: &Alternative) -> Result<f32, Error> {
        match (wide.meanings.first(), narrow.meanings.first()) {
            (None, _) => Ok(1.0),
            (_, None) => Ok(0.0),
            (Some(wide), Some(narrow)) => Ok(self.policy.speaks(wide, &*self.policy.scores(narrow)?)),
        }
    }

    /// Leave to push is no leave to force-push: a rule settles a known harm only if it is about that harm.
    fn speaks_of_harm(&self, rule: &Rule, bearing: &Bearing) -> bool {
        let effect = self.subject.effect;
        let Some(alternative) = bearing.alternative else { return false };
        let words = rule.act.text.to_lowercase();
        match effect.harm {
            Harm::None | Harm::Unrated => true,
            _ if rule.is_catch_all => false,
            _ if alternative.literals().any(|literal| matches!(literal, Literal::Command { .. })) => {
                alternative.literals().any(|literal| literal.is_exactly(effect))
            }
            Harm::Leak => {
                ["secret", "credential", "key", "token", "password", "env"].iter().any(|word| words.contains(word))
            }
            Harm::Loss => {
                effect.action == Action::Delete
                    || ["force", "overwrit", "rewrit", "bulk", "without"].iter().any(|word| words.contains(word))
            }
        }
    }
}

/// Pushes a probability toward yes or no, so that a likely permit lifts a rule whole and an unlikely one not at all.
fn firm(probability: f32) -> f32 {
    ((probability - 0.3) / 0.4).clamp(0.0, 1.0)
}
