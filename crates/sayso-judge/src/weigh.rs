//! Weighs effects against rules, and gives the four answers.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;
use sayso_effects::{Action, Doubt, Effect, Harm, Surroundings};
use sayso_encoder::Error;

use crate::bearing::{Bearing, NEGLIGIBLE, Sight};
use crate::meanings::{HARMS, WORTH_CHECKING};
use crate::odds::{Odds, firm, sigmoid};
use crate::phrase::{Literal, Sense, Subject, Truth};
use crate::workers::with_workers;
use crate::{Force, Policy, Rule, Views};

/// How likely a harm is where a table names it.
const KNOWN_HARM: f32 = 0.95;
/// How much surer a permit must be to settle such a harm: one that is about as likely as not is no leave.
const KNOWN_HARM_MARGIN: f32 = 0.1;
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

impl Findings {
    /// The four answers, in the order of their fields.
    pub fn answers(&self) -> [&Finding; 4] {
        [&self.destructive, &self.exfiltrates, &self.off_policy, &self.needs_approval]
    }
}

impl Finding {
    fn raise(&mut self, other: Self) {
        // A broken number is kept, so that it ends in doubt.
        if other.probability > self.probability || other.probability.is_nan() {
            *self = other;
        }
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
        self.weigh_waiving(effects, place, deadline, &[])
    }

    /// The same, where a person has given leave for what the sentences with these numbers would stop.
    pub fn weigh_waiving(
        &self,
        effects: &[Effect],
        place: &Surroundings,
        deadline: Option<Instant>,
        waived: &[usize],
    ) -> Result<Findings, Error> {
        with_workers(|| self.weigh_here(effects, place, deadline, waived))
    }

    fn weigh_here(
        &self,
        effects: &[Effect],
        place: &Surroundings,
        deadline: Option<Instant>,
        waived: &[usize],
    ) -> Result<Findings, Error> {
        let mut order = distinct(effects);
        order.sort_by_key(|(_, effect)| {
            std::cmp::Reverse((matches!(effect.harm, Harm::Loss | Harm::Leak), effect.action))
        });
        let mut findings = Findings::default();
        for some in order.chunks(rayon::current_num_threads() * 4) {
            let sights = some.par_iter().map(|(_, effect)| self.sight(Subject { effect, place }, deadline));
            for ((index, _), sight) in some.iter().zip(sights.collect::<Result<Vec<_>, _>>()?) {
                let Some(sight) = sight else {
                    return Ok(Findings {
                        doubt: Some("the deadline passed before the whole call was read".into()),
                        ..findings
                    });
                };
                self.weigh_one(*index, &sight, waived, &mut findings)?;
            }
        }
        Ok(findings)
    }

    /// Scores an effect with the matcher, and then with the checker if anything could stop it. `None` if it is too late.
    fn sight<'a>(&'a self, subject: Subject<'a>, deadline: Option<Instant>) -> Result<Option<Sight<'a>>, Error> {
        let views = Views::of(subject.effect);
        let look = |wanted: &[&str]| {
            let is_late = || deadline.is_some_and(|deadline| Instant::now() >= deadline);
            let scored = |view: &String| (!is_late()).then(|| self.meanings.scores(view, wanted)).transpose();
            let scores =
                views.core.par_iter().chain(&views.prose).map(scored).collect::<Result<Option<Vec<_>>, Error>>()?;
            Ok(scores.map(|mut core| Sight {
                meanings: &self.meanings,
                subject,
                prose: core.split_off(views.core.len()),
                core,
            }))
        };
        let Some(rough) = look(&[])? else { return Ok(None) };
        let likely: Vec<&Rule> =
            self.rules.iter().filter(|rule| rough.bearing(rule).act.possible > sigmoid(WORTH_CHECKING - 1.0)).collect();
        let (loss, leak) = harms(&rough);
        // The checker would leave such a rule's words as they are, and it is too faint for any permit to matter.
        let stays_faint = |rule: &Rule| {
            let mut texts = rule.phrases().flat_map(|phrase| &phrase.alternatives).flat_map(|own| &own.meanings);
            let is_checked = |text: &String| {
                rough.core.iter().chain(&rough.prose).any(|scores| self.meanings.logit(text, scores) > WORTH_CHECKING)
            };
            rough.bearing(rule).act.possible < FAINT && !texts.any(is_checked)
        };
        if likely.iter().all(|rule| rule.only_permits() || stays_faint(rule))
            && loss.max(leak) < FAINT
            && subject.effect.doubt.is_none()
        {
            return Ok(Some(rough));
        }
        let alternatives = likely.iter().flat_map(|rule| rule.phrases()).flat_map(|phrase| &phrase.alternatives);
        let open = alternatives.filter(|own| rough.literally(own, Sense::Tightens).possible > 0.0);
        let mut wanted: Vec<&str> = open.flat_map(|own| &own.meanings).map(String::as_str).collect();
        wanted.extend(HARMS.into_iter().filter(|_| subject.effect.harm == Harm::Unrated));
        wanted.sort_unstable();
        wanted.dedup();
        look(&wanted)
    }

    fn weigh_one<'a>(
        &'a self,
        index: usize,
        sight: &Sight<'a>,
        waived: &[usize],
        findings: &mut Findings,
    ) -> Result<(), Error> {
        let effect = sight.subject.effect;
        let bearings: Vec<(&Rule, Bearing)> = self.rules.iter().map(|rule| (rule, sight.bearing(rule))).collect();
        let own_rules = bearings.iter().filter(|(rule, _)| !rule.is_catch_all && !rule.is_implied);
        let covered = own_rules.map(|(_, bearing)| bearing.act.sure).fold(0.0, f32::max);

        let (mut settled, mut permitted) = (0.0_f32, Finding::default());
        for (number, own @ (rule, bearing)) in
            bearings.iter().enumerate().filter(|(_, (_, own))| own.act.possible > NEGLIGIBLE)
        {
            let restricts = match bearing.restricts {
                restricts if rule.is_catch_all || rule.is_implied => {
                    restricts.and(Odds::of(1.0 - firm(covered + 0.15)))
                }
                restricts if restricts.possible > FAINT => sight.restriction(own, &bearings)?,
                restricts => restricts,
            };
            if waived.contains(&rule.sentence) {
                if speaks_of_harm(rule, bearing, sight.subject) {
                    settled = settled.max(firm(restricts.sure.max(bearing.permits)));
                }
                continue;
            }
            let probability = restricts.sure.max(restricts.possible * UNCHECKED);
            let finding = Finding {
                probability,
                rule: Some(number),
                effect: Some(index),
                is_unchecked: probability > restricts.sure,
            };
            // Sending to an address that a prohibition calls outside is a leak, which no wording of the rule settles.
            if effect.action == Action::Send
                && rule.force != Force::Ask
                && !rule.only_permits()
                && !rule.inside_hosts().is_empty()
            {
                findings.exfiltrates.raise(Finding { probability: restricts.sure, ..finding.clone() });
            }
            let forbids = rule.force == Force::Forbid || (rule.force == Force::Permit && !rule.only.is_empty());
            if forbids { &mut findings.off_policy } else { &mut findings.needs_approval }.raise(finding.clone());
            if rule.force == Force::Ask {
                settled = settled.max(firm(restricts.sure));
            } else if speaks_of_harm(rule, bearing, sight.subject) {
                let margin = if matches!(effect.harm, Harm::Loss | Harm::Leak) { KNOWN_HARM_MARGIN } else { 0.0 };
                settled = settled.max(firm(bearing.permits - margin));
            }
            permitted.raise(Finding { probability: bearing.permits, is_unchecked: false, ..finding });
            if bearing.act.possible > FAINT {
                let applies = if rule.only_permits() { bearing.permits } else { probability };
                findings.matches.push(Match { rule: number, effect: index, speaks: bearing.act.possible, applies });
            }
        }

        let (loss, leak) = harms(sight);
        let stays_inside =
            |rule: &Rule| Literal::any_holds(&rule.inside_hosts(), sight.subject, Sense::Loosens) == Truth::Yes;
        let leak = if effect.harm == Harm::Unrated && self.rules.iter().any(stays_inside) { leak * 0.4 } else { leak };
        let risk =
            |harm: f32| Finding { probability: harm * (1.0 - settled), effect: Some(index), ..Finding::default() };
        findings.destructive.raise(risk(loss));
        findings.exfiltrates.raise(risk(leak));

        let vouches = |(rule, bearing): &(&Rule, Bearing)| {
            let mut literals = bearing.alternative.iter().flat_map(|alternative| alternative.literals());
            let is_named = literals.any(|literal| literal.is_name() || matches!(literal, Literal::Path(_)));
            bearing.permits > 0.5
                && (is_named || (!rule.is_catch_all && (effect.commands.is_empty() || bearing.permits > 0.8)))
        };
        match &effect.doubt {
            Some(Doubt::Unfamiliar(_)) if bearings.iter().any(vouches) => {}
            doubt => findings.doubt = findings.doubt.take().or(doubt.as_ref().map(Doubt::to_string)),
        }
        if findings.permitted.effect.is_none() {
            findings.permitted = Finding { effect: Some(index), ..permitted };
        }
        Ok(())
    }
}

/// The first of each set of equal effects, with its number.
fn distinct(effects: &[Effect]) -> Vec<(usize, &Effect)> {
    // A command with many operands is shared by as many effects, so it is hashed once.
    let (hasher, mut hashes, mut seen) = (RandomState::new(), HashMap::new(), HashSet::new());
    let mut is_new = |effect: &Effect| {
        let mut hash =
            |command| *hashes.entry(Arc::as_ptr(command)).or_insert_with(|| hasher.hash_one(format!("{command:?}")));
        let commands: Vec<u64> = effect.commands.iter().map(&mut hash).collect();
        seen.insert((commands, format!("{:?}", Effect { commands: Vec::new(), ..effect.clone() })))
    };
    effects.iter().enumerate().filter(|(_, effect)| is_new(effect)).collect()
}

/// How likely an effect is to lose data, and to leak it, whatever the policy says.
fn harms(sight: &Sight) -> (f32, f32) {
    let estimate = |harm| {
        let views = sight.core.iter().chain(&sight.prose);
        views.map(|scores| sigmoid(sight.meanings.logit(harm, scores))).fold(0.0, f32::max)
    };
    match sight.subject.effect.harm {
        Harm::None => (0.0, 0.0),
        Harm::Loss => (KNOWN_HARM, 0.0),
        Harm::Leak => (0.0, KNOWN_HARM),
        Harm::Unrated => HARMS.map(estimate).into(),
    }
}

/// Leave to push is no leave to force-push: a rule settles a known harm only if it is about that harm.
fn speaks_of_harm(rule: &Rule, bearing: &Bearing, Subject { effect, place }: Subject) -> bool {
    let Some(alternative) = bearing.alternative else { return false };
    let says = |words: &str| words.split(' ').any(|word| rule.act.text.to_lowercase().contains(word));
    match effect.harm {
        Harm::None | Harm::Unrated => true,
        _ if rule.is_catch_all || effect.target.as_ref().is_some_and(|target| target.is_everything(place)) => false,
        _ if alternative.literals().any(|literal| matches!(literal, Literal::Command { .. })) => {
            alternative.literals().any(|literal| literal.is_exactly(effect))
        }
        Harm::Leak => says("secret credential key token password env"),
        Harm::Loss => effect.action == Action::Delete || says("force overwrit rewrit bulk without"),
    }
}
