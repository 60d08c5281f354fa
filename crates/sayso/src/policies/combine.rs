//! Policies made of others. Members are consulted in order, and only until the outcome is certain.

use super::{Context, Decision, Failure, ToolPolicy};
use crate::Outcome;

macro_rules! combinator {
    ($(#[$doc:meta])* $name:ident, is_certain: $is_certain:expr, prefers: $prefers:expr) => {
        $(#[$doc])*
        #[must_use]
        pub struct $name(Vec<Box<dyn ToolPolicy>>);

        impl $name {
            /// Starts with its first member.
            pub fn of(policy: impl ToolPolicy + 'static) -> Self {
                Self(vec![Box::new(policy)])
            }

            /// Adds a member.
            pub fn with(mut self, policy: impl ToolPolicy + 'static) -> Self {
                self.0.push(Box::new(policy));
                self
            }
        }

        impl ToolPolicy for $name {
            fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
                Ok(choose(&self.0, context, $is_certain, $prefers))
            }
        }
    };
}

combinator! {
    /// The strictest of its members' decisions.
    All,
    // A block that will become an ask must not keep a later rate limit from being heard.
    is_certain: |own, may_soften| own == Outcome::Block && !may_soften,
    prefers: |own, best| own > best || own == Outcome::Block
}
combinator! {
    /// The mildest of its members' decisions.
    Any, is_certain: |own, _| own == Outcome::Allow, prefers: |own, best| own < best
}
combinator! {
    /// The decision of the first member that has an opinion.
    FirstMatch, is_certain: |_, _| true, prefers: |_, _| false
}

fn choose(
    members: &[Box<dyn ToolPolicy>],
    context: &Context,
    is_certain: fn(Outcome, bool) -> bool,
    prefers: fn(Outcome, Outcome) -> bool,
) -> Decision {
    let (mut best, is_under_or_ask) = (Decision::pass(), context.notes().softeners > 0);
    for decision in members.iter().map(|member| context.consult(&**member)) {
        match decision.outcome {
            Some(own) if is_certain(own, is_under_or_ask && !decision.is_firm) => return decision,
            Some(own) if best.outcome.is_none_or(|best| prefers(own, best)) => best = decision,
            _ => {}
        }
    }
    best
}
