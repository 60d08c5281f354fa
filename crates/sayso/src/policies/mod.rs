//! Rules in code. They run before the judge, and the strictest outcome wins, so their allow never overrules it.
//!
//! ```
//! use std::time::Duration;
//! use sayso::policies::{Context, RateLimit, ToolPolicy};
//! use sayso::{Call, Gate};
//!
//! let gate = Gate::builder()
//!     .without_judge()
//!     .tool_policy("no root", |context: &Context| context.arguments()["user"] != "root")
//!     .tool_policy("mail", RateLimit::calls("mail", 1, Duration::from_secs(60)).for_tools(["send_*"]))
//!     .build()?;
//! let mail = Call::new("send_email", serde_json::json!({"to": "press@example.org"}));
//! assert!(gate.check(&mail).is_allowed());
//! assert!(!gate.check(&mail).is_allowed());
//! # Ok::<(), sayso::Error>(())
//! ```

mod combine;
mod context;
mod decision;
mod filters;
mod hours;
mod limit;
mod lists;
pub(crate) mod written;

pub use combine::{All, Any, FirstMatch};
pub use context::{Context, Effect};
pub use decision::{Decision, Event, Failure, Reply};
pub use filters::{Approval, CallerData, Categories, MaxRisk};
pub use hours::TimeWindow;
pub use limit::RateLimit;
pub(crate) use limit::{Charge, Tally};
pub use lists::{AllowAll, AllowList, DenyAll, DenyList};
pub(crate) use lists::{Patterns, ToolLists};
pub use sayso_effects::{Risk, ToolMetadata};

use crate::Outcome;

/// A rule in code. A closure from `&Context` to any [`Reply`] is one too.
pub trait ToolPolicy: Send + Sync {
    /// Decides about a call. A failure or a panic is doubt, which never allows.
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure>;

    /// This policy for the tools that match a pattern, and no opinion of others. Its stops reach as far as a
    /// [`DenyList`]'s, and its allows only as far as an [`AllowList`]'s.
    fn for_tools<P: AsRef<str>>(self, patterns: impl IntoIterator<Item = P>) -> impl ToolPolicy + 'static
    where
        Self: Sized + 'static,
    {
        let patterns = Patterns::new(patterns);
        move |context: &Context| {
            let own = if patterns.catch(context.tool()) { self.evaluate(context)? } else { Decision::pass() };
            let is_loose_leave = own.outcome == Some(Outcome::Allow) && !patterns.admit(context.tool());
            Ok::<_, Failure>(if is_loose_leave { Decision::pass() } else { own })
        }
    }

    /// This policy, asking a person where it would block. A spent [`RateLimit`] still blocks.
    fn or_ask(self) -> impl ToolPolicy + 'static
    where
        Self: Sized + 'static,
    {
        move |context: &Context| {
            context.notes().softeners += 1;
            let own = context.consult(&self);
            context.notes().softeners -= 1;
            let is_softened = own.outcome == Some(Outcome::Block) && !own.is_firm;
            if is_softened { Decision { outcome: Some(Outcome::Ask), ..own } } else { own }
        }
    }
}

impl<F: Fn(&Context) -> R + Send + Sync, R: Reply> ToolPolicy for F {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        self(context).decision()
    }
}

impl ToolPolicy for Box<dyn ToolPolicy> {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        (**self).evaluate(context)
    }
}
