//! The flags that choose a gate.

use std::path::PathBuf;

use anstream::eprintln;
use clap::Args;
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
    /// The judge: embedded, jev, openrouter, vercel, ollama:MODEL, llama.cpp, a URL, or chat:MODEL@URL [default: embedded]
    #[arg(long, value_name = "SPEC")]
    model: Option<String>,
    /// Send the model only the calls that the embedded judge is unsure of
    #[arg(long)]
    escalate: bool,
    /// Use the embedded judge while the model is out of service
    #[arg(long)]
    fallback: bool,
}

impl GateOptions {
    /// A builder with only what the flags name.
    pub fn builder(&self) -> GateBuilder {
        let builder = self.model.iter().fold(Gate::builder(), GateBuilder::model_named);
        let builder = if self.escalate { builder.escalate(true) } else { builder };
        let builder = if self.fallback { builder.fallback(true) } else { builder };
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
