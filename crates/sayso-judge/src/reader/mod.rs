//! Reads a policy: `units` cuts it up, `tagger` says what part each word plays, and `drafts` gathers words into rules.

pub(crate) mod drafts;
pub(crate) mod tagger;
pub(crate) mod units;
pub(crate) mod words;
mod commands;
mod spans;
