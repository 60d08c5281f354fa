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
    All, is_certain: |own| own == Outcome::Block, prefers: |own, best| own > best
}
combinator! {
    /// The mildest of its members' decisions.
    Any, is_certain: |own| own == Outcome::Allow, prefers: |own, best| own < best
}
combinator! {
    /// The decision of the first member that has an opinion.
    FirstMatch, is_certain: |_| true, prefers: |_, _| false
}

fn choose(
    members: &[Box<dyn ToolPolicy>],
    context: &Context,
    is_certain: fn(Outcome) -> bool,
    prefers: fn(Outcome, Outcome) -> bool,
) -> Decision {
    let mut best = Decision::pass();
    for decision in members.iter().map(|member| context.consult(&**member)) {
        match decision.outcome {
            // A block that will become an ask must not keep a later rate limit from being heard.
            Some(Outcome::Block)
                if is_certain(Outcome::Block)
                    && !is_certain(Outcome::Allow)
                    && !decision.is_firm
                    && context.notes().softeners > 0 =>
            {
                best = decision;
            }
            Some(own) if is_certain(own) => return decision,
            Some(own) if best.outcome.is_none_or(|best| prefers(own, best)) => best = decision,
            _ => {}
        }
    }
    best
}
