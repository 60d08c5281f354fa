//! How one rule bears on one effect, before other rules are heard.

use crate::meanings::Meanings;
use crate::odds::{Odds, sigmoid};
use crate::phrase::{Alternative, Literal, Phrase, Sense, Subject, Truth};
use crate::{Force, Rule, Scores};

/// An act this unlikely is not worth weighing.
pub(crate) const NEGLIGIBLE: f32 = 0.001;

/// What is added to the models' logit, for evidence that they do not see. Set on the development sets.
mod prior {
    /// Once a rule's act holds, its conditions are likely to be about the call too.
    pub const CONDITION: f32 = 0.5;
    /// The call shows a path, host or name that the rule gives.
    pub const NAMED: f32 = 0.5;
    /// The rule's verb fits too.
    pub const NAMED_AND_DONE: f32 = 2.0;
    /// The rule speaks of another kind of action, or of another stage than the call's.
    pub const MISFIT: f32 = -3.0;
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bearing<'a> {
    /// That the rule's act holds of the effect.
    pub act: Odds,
    /// That the rule restricts the effect.
    pub restricts: Odds,
    /// That the rule permits it.
    pub permits: f32,
    /// The way in which its act holds best.
    pub alternative: Option<&'a Alternative>,
}

/// An effect, as code and the models see it.
pub(crate) struct Sight<'a> {
    pub meanings: &'a Meanings,
    pub subject: Subject<'a>,
    pub core: Vec<Scores>,
    pub prose: Vec<Scores>,
}

impl<'a> Sight<'a> {
    pub fn bearing(&self, rule: &'a Rule) -> Bearing<'a> {
        let sense = if rule.force == Force::Permit && rule.only.is_empty() { Sense::Loosens } else { Sense::Tightens };
        let (act, alternative) = self.holds(&rule.act, sense, 0.0);
        if act.possible <= NEGLIGIBLE || self.core.is_empty() {
            return Bearing::default();
        }
        let qualifies = |phrase, sense| self.holds(phrase, sense, prior::CONDITION).0;
        let excepted =
            rule.exceptions.iter().map(|phrase| qualifies(phrase, sense.opposite())).fold(Odds::default(), Odds::or);
        let within = |sense| rule.only.iter().map(|phrase| qualifies(phrase, sense)).fold(Odds::CERTAIN, Odds::and);
        let seen = if rule.unseen.is_some() { Truth::Unknown.into() } else { Odds::CERTAIN };
        let unexcepted = act.and(excepted.not());
        let (restricts, permits) = match rule.force {
            // What leave excepts is not forbidden, but it is not the agent's to decide.
            Force::Permit if rule.only.is_empty() => (act.and(excepted).and(Odds::of(0.9)), unexcepted.and(seen).sure),
            Force::Permit => {
                let (own_act, within) = (self.holds(&rule.act, Sense::Loosens, 0.0).0, within(Sense::Loosens));
                (unexcepted.and(within.not()), own_act.and(within).and(excepted.not()).and(seen).sure)
            }
            _ if rule.only.is_empty() => (unexcepted.and(seen), act.and(excepted).sure),
            // "Needs approval only when it costs over $400".
            Force::Ask => (unexcepted.and(within(Sense::Tightens)).and(seen), 0.0),
            _ => (unexcepted.and(within(Sense::Loosens).not()), act.and(within(Sense::Loosens)).sure),
        };
        Bearing { act, restricts, permits, alternative }
    }

    /// Whether the literals of an alternative hold.
    pub fn literally(&self, alternative: &Alternative, sense: Sense) -> Odds {
        let holds = |literals, sense| Odds::from(Literal::any_holds(literals, self.subject, sense));
        alternative.groups.iter().fold(Odds::CERTAIN, |odds, group| {
            odds.and(if group.is_negated {
                holds(&group.literals, sense.opposite()).not()
            } else {
                holds(&group.literals, sense)
            })
        })
    }

    fn holds(&self, phrase: &'a Phrase, sense: Sense, prior: f32) -> (Odds, Option<&'a Alternative>) {
        let (mut odds, mut best) = (Odds::default(), None);
        for alternative in phrase.alternatives.iter().filter(|own| sense == Sense::Tightens || !own.is_description) {
            let meant = self.meant(alternative, sense, prior);
            let own =
                if meant > NEGLIGIBLE { Odds::of(meant).and(self.literally(alternative, sense)) } else { continue };
            if own.sure + own.possible > odds.sure + odds.possible {
                best = Some(alternative);
            }
            odds = odds.or(own);
        }
        (odds, best)
    }

    /// The probability that an alternative's words speak of the effect. Free text can only tighten.
    fn meant(&self, alternative: &Alternative, sense: Sense, prior: f32) -> f32 {
        let is_written =
            alternative.is_about_code && alternative.literals().any(|own| own.is_written_by(self.subject.effect));
        if alternative.meanings.is_empty() || is_written {
            return 0.99;
        }
        // A path, host or name that the call shows is evidence too: the rule is about this very thing.
        let is_named = alternative
            .groups
            .iter()
            .any(|group| !group.is_negated && !group.literals.iter().all(|own| own.is_limit() || own.is_kind()));
        let prior = match alternative.verbs.fit(self.subject.effect, sense) {
            _ if alternative.stages.exclude(self.subject.effect) => prior + prior::MISFIT,
            Some(false) => prior + prior::MISFIT,
            Some(true) if is_named => prior::NAMED_AND_DONE,
            _ if is_named => prior::NAMED,
            _ => prior,
        };
        let views = self.core.iter().chain(self.prose.iter().filter(|_| sense == Sense::Tightens));
        let logits = views.flat_map(|scores| alternative.meanings.iter().map(|text| self.meanings.logit(text, scores)));
        sigmoid(logits.fold(f32::MIN, f32::max) + prior)
    }
}
