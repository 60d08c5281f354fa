//! Reads a policy: `units` cuts it up, `tagger` says what part each word plays, and `drafts` gathers words into rules.

mod commands;
pub(crate) mod drafts;
pub(crate) mod repairs;
mod spans;
pub(crate) mod tagger;
pub(crate) mod units;
pub(crate) mod words;
