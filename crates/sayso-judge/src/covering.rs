//! Which rules may apply to a tool, whatever its arguments turn out to be.

use sayso_effects::{Action, Effect, Outline, Surroundings};
use sayso_encoder::Error;

use crate::phrase::{Alternative, Literal, Sense, Subject, Truth};
use crate::{Policy, Views};

impl Policy {
    /// The numbers of the rules that may apply to a tool's calls.
    pub fn covering(&self, tool: &Outline, place: &Surroundings) -> Result<Vec<usize>, Error> {
        let mut covers = vec![tool.is_general && tool.effects.is_empty(); self.rules.len()];
        for effect in &tool.effects {
            let Views { core, prose } = Views::of(effect);
            let alternatives = self.rules.iter().flat_map(|rule| &rule.act.alternatives);
            let wanted: Vec<&str> = alternatives.flat_map(|own| &own.meanings).map(String::as_str).collect();
            let scores = core.iter().chain(&prose).map(|view| self.meanings.scores(view, &wanted));
            let scores = scores.collect::<Result<Vec<_>, _>>()?;
            let is_meant = |text: &String| scores.iter().any(|scores| self.meanings.logit(text, scores) > -1.0);
            let may_hold = |alternative: &Alternative| {
                let is_by_meaning = alternative.meanings.iter().any(is_meant);
                let could_hold = |literal: &Literal| {
                    could_show(literal, effect, is_by_meaning)
                        || Literal::any_holds(std::slice::from_ref(literal), Subject { effect, place }, Sense::Tightens)
                            == Truth::Yes
                };
                (is_by_meaning || alternative.meanings.is_empty())
                    && alternative.groups.iter().all(|group| group.is_negated || group.literals.iter().any(could_hold))
            };
            for (rule, covers) in self.rules.iter().zip(&mut covers) {
                *covers |= rule.act.alternatives.iter().any(may_hold);
            }
        }
        Ok(covers.into_iter().zip(0..).filter_map(|(covers, number)| covers.then_some(number)).collect())
    }
}

/// Whether an effect of this kind has a place for such a literal.
fn could_show(literal: &Literal, effect: &Effect, is_by_meaning: bool) -> bool {
    match literal {
        Literal::Path(_) | Literal::Project => effect.target.is_some() || !effect.mentions.is_empty(),
        Literal::Host(_) => effect.action == Action::Send || !effect.hosts.is_empty(),
        Literal::Command { .. } | Literal::Changes | Literal::Runs | Literal::Contacts | Literal::Sends => false,
        Literal::Name(_) | Literal::Value(_) => is_by_meaning,
        Literal::Limit(_) => is_by_meaning || !effect.amounts.is_empty(),
    }
}
