//! What is left of a restriction when other rules speak of the same effect.

use sayso_effects::Action;
use sayso_encoder::Error;

use crate::bearing::{Bearing, Sight};
use crate::odds::{Odds, firm, sigmoid};
use crate::phrase::{Alternative, Literal, Phrase, Sense, Truth};
use crate::{Force, Rule};

/// How much of a restriction a sure rival takes away.
const RIVAL_WEIGHT: f32 = 0.8;

type Heard<'a> = (&'a Rule, Bearing<'a>);

fn are_names(alternative: &Alternative) -> bool {
    alternative.literals().all(|literal| matches!(literal, Literal::Name(_)) && !literal.is_command())
}

/// Whether one of an alternative's literals has `name` in it, as `hr.holidays` has `hr`.
fn extends(name: &Literal, alternative: &Alternative) -> bool {
    alternative.literals().any(|literal| literal.to_string().contains(name.to_string().trim_matches('*')))
}

impl Sight<'_> {
    /// A milder rule lifts a restriction if it is the more specific of the two. If it is merely no wider, it still
    /// casts doubt on the match, as a policy seldom says two things of one act.
    pub(crate) fn restriction(&self, (rule, bearing): &Heard, all: &[Heard]) -> Result<Odds, Error> {
        let (mut lifted, mut rivalled) = (0.0_f32, 0.0_f32);
        for (milder, other) in all.iter().filter(|(other, _)| !std::ptr::eq(*other, *rule) && !other.is_catch_all) {
            let strength = match milder.force {
                Force::Permit => other.permits,
                Force::Ask if rule.force == Force::Forbid && !milder.is_implied => other.restricts.sure,
                _ => 0.0,
            };
            let (Some(own), Some(other), true) = (bearing.alternative, other.alternative, strength > 0.5) else {
                continue;
            };
            // "Only in `docs/`, plus the README": a permit beside an "only" adds to its list.
            let adds_to_list =
                !rule.only.is_empty() && milder.force == Force::Permit && milder.sentence == rule.sentence;
            // A list of hosts or paths is exact, so plain words in another rule do not lengthen it.
            let is_exact_list =
                rule.only.iter().chain(&rule.exceptions).flat_map(Phrase::literals).any(Literal::is_place);
            if is_exact_list
                && !adds_to_list
                && !other.literals().any(|literal| literal.is_place() || literal.is_name())
            {
                continue;
            }
            let (specificity, is_wider) = if adds_to_list { (1.0, 0.0) } else { self.compare(own, other)? };
            lifted = lifted.max(firm(strength) * firm(specificity));
            rivalled = rivalled.max(strength * (1.0 - is_wider));
        }
        Ok(bearing.restricts.given(1.0 - RIVAL_WEIGHT * rivalled).and(Odds::of(1.0 - lifted)))
    }

    /// The probability that `other` is more specific than `own`, and that it is wider.
    fn compare(&self, own: &Alternative, other: &Alternative) -> Result<(f32, f32), Error> {
        let effect = self.subject.effect;
        let is_exact = other.literals().any(|literal| literal.is_exactly(effect));
        let is_host = |literal: &Literal| matches!(literal, Literal::Host(_));
        Ok(match (self.precision(own), self.precision(other)) {
            // Leave to use a host is no leave for a path, a name or a command there.
            (Some(_), _)
                if other.literals().any(is_host) && !own.literals().any(is_host) && own.meanings.is_empty() =>
            {
                (0.0, 1.0)
            }
            // Leave for one table is no leave for another in the same query.
            (Some(_), Some(_))
                if are_names(own) && are_names(other) && !own.literals().any(|name| extends(name, other)) =>
            {
                (0.0, 1.0)
            }
            (Some(own), other) if other.is_none_or(|other| other <= own) => (0.0, 1.0),
            (_, Some(_))
                if is_exact
                    && (own.meanings.is_empty()
                        || other.literals().any(Literal::is_command)
                        || effect.action == Action::Read) =>
            {
                (1.0, 0.0)
            }
            (_, Some(_)) => {
                let covers = self.covers(own, other)?;
                (covers, self.covers(other, own)? * (1.0 - covers))
            }
            _ => {
                let is_wider = self.covers(other, own)?;
                (self.covers(own, other)? * (1.0 - is_wider), is_wider)
            }
        })
    }

    /// The length of the longest literal that holds, if any does.
    fn precision(&self, alternative: &Alternative) -> Option<usize> {
        let holds = |literal: &&Literal| {
            Literal::any_holds(std::slice::from_ref(literal), self.subject, Sense::Tightens) == Truth::Yes
        };
        let length =
            |literal: &Literal| if literal.is_limit() { 1 } else { literal.to_string().replace('*', "").len() };
        alternative.literals().filter(|literal| !literal.is_kind()).filter(holds).map(length).max()
    }

    /// The probability that one act is a case of another.
    fn covers(&self, wide: &Alternative, narrow: &Alternative) -> Result<f32, Error> {
        match (wide.meanings.first(), narrow.meanings.first()) {
            (None, _) => Ok(1.0),
            (_, None) => Ok(0.0),
            (Some(wide), Some(narrow)) => Ok(sigmoid(self.meanings.logit_for(wide, narrow)?)),
        }
    }
}
