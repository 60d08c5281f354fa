//! Learns from a [`Journal`](crate::Journal) what other thresholds, or another policy, would have done.
//!
//! Give each tool its records in order. None of them keeps the records, so a journal of any length fits.

mod replay;
mod sweep;
mod thresholds;

pub use replay::{Replay, Replayed};
pub use sweep::{Choice, Row, Sweep};
pub(crate) use thresholds::Level;
pub use thresholds::{Threshold, Thresholds};
