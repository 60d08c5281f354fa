//! The record of decisions, and the state that gates share through it: approvals, grants and rate limits.
//!
//! ```
//! use sayso::journal::Reviewer;
//! use sayso::policies::ToolMetadata;
//! use sayso::{Call, Gate, Journal};
//!
//! let journal = Journal::in_memory()?;
//! let gate = Gate::builder()
//!     .without_judge()
//!     .tool_metadata("deploy", ToolMetadata::new().requires_approval())
//!     .journal(journal.clone())
//!     .build()?;
//! let call = Call::new("deploy", serde_json::json!({"to": "staging"}));
//! journal.approve(gate.check(&call).id(), &Reviewer::named("on-call"))?;
//! assert!(gate.check(&call).is_allowed());
//! assert!(gate.check(&call).is_queued());
//! # Ok::<(), sayso::Error>(())
//! ```

mod approvals;
mod batch;
mod chain;
mod counts;
mod filter;
mod forgetting;
mod grants;
#[cfg(feature = "postgres")]
mod moving;
#[doc(hidden)]
pub(crate) mod overview;
mod read;
mod record;
mod settle;
mod store;
#[doc(hidden)]
pub(crate) mod tokens;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use approvals::Reviewer;
pub use chain::Verification;
pub(crate) use chain::digest;
pub use filter::Filter;
pub(crate) use grants::Granted;
pub use grants::{Grant, Span};
pub use read::{Records, RunEvent};
pub(crate) use record::Basis;
pub use record::{Checked, Content, Label, OwnDecision, Record, Review, Versions};
pub(crate) use settle::{Manner, Retry, Settlement};
pub use store::Journal;

/// How long a request waits in the queue, and a conversation's grants and hysteresis last.
const A_DAY: Duration = Duration::from_secs(24 * 3600);

fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(i64::MAX)
}

fn time(millis: i64) -> SystemTime {
    // The last moment that can be printed.
    UNIX_EPOCH + Duration::from_millis(millis.clamp(0, 253_402_300_799_999).unsigned_abs())
}
