//! `sayso label`.

use std::io::Write;

use clap::Args;
use sayso::journal;

use crate::options::{self, ReviewerOptions};

/// Say what should have happened to a call, for `calibrate`, `sweep` and `log --cases`
#[derive(Args)]
#[command(after_help = "An approval counts as the label allow, and a denial as stop. A label approves nothing.

Example:
  sayso label ID block --reason 'that was the live database'")]
pub struct Label {
    /// The verdict's id
    id: String,
    /// allow, ask, block, or stop for either of the last two
    #[arg(value_parser = options::word::<journal::Label>)]
    label: journal::Label,
    #[command(flatten)]
    reviewer: ReviewerOptions,
}

impl Label {
    pub fn run(self) -> anyhow::Result<u8> {
        options::journal()?.label(&self.id, self.label, &self.reviewer.reviewer())?;
        writeln!(anstream::stdout(), "Labelled {}.", self.label)?;
        Ok(crate::SUCCESS)
    }
}
