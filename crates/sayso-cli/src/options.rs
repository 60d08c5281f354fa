//! The flags that choose a gate.

use std::path::PathBuf;

use anstream::eprintln;
use clap::{Args, ValueEnum};
use sayso::{Gate, GateBuilder};

use crate::show;

#[derive(Args)]
#[command(next_help_heading = "Gate")]
pub struct GateOptions {
    /// The whole policy; repeat for several files [default: the user's and the project's, or else the starter]
    #[arg(long, value_name = "FILE")]
    pub policy: Vec<PathBuf>,
    /// Settings to use in place of the project's sayso.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The model that judges
    #[arg(long, value_name = "SPEC", default_value = "embedded")]
    model: Model,
}

#[derive(Clone, Copy, ValueEnum)]
enum Model {
    Embedded,
}

impl GateOptions {
    /// A builder with only what the flags name.
    pub fn builder(&self) -> GateBuilder {
        let builder = match self.model {
            Model::Embedded => Gate::builder(),
        };
        let builder = self.policy.iter().fold(builder, GateBuilder::policy_file);
        self.config.iter().fold(builder, GateBuilder::config_file)
    }

    /// The gate for the working directory. Says on standard error which files it uses.
    pub fn gate(&self) -> anyhow::Result<Gate> {
        let reading = show::spinner("reading the policy");
        let gate = self.builder().discover(".").build()?;
        drop(reading);
        eprintln!("{}", show::dim(&format!("using {}", gate.sources().join(", "))));
        gate.notices().iter().for_each(|notice| eprintln!("{}", show::warning(notice)));
        Ok(gate)
    }
}
