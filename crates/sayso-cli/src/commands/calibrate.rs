//! `sayso calibrate`.

use std::io::Write;
use std::path::PathBuf;

use anstream::eprintln;
use clap::Args;
use sayso::decide::Calibration;
use sayso::journal::Label;
use serde_json::json;

use super::sweep::warn_of_few_labels;
use crate::options::{self, FilterOptions};
use crate::plot::{self, Chart};
use crate::show;

/// Show how well the judge's highest answer foretells your labels
#[derive(Args)]
#[command(after_help = "Example:\n  sayso calibrate --since 30d --plot reliability.svg")]
pub struct Calibrate {
    /// Also draw the table, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: FilterOptions,
}

impl Calibrate {
    pub fn run(self) -> anyhow::Result<u8> {
        let (mut all, mut stops) = (Calibration::default(), 0);
        for record in options::journal()?.records(self.filter.filter()) {
            let record = record?;
            if let Some((answers, label)) = record.call().and_then(|call| call.answers).zip(record.label) {
                all.add(answers.highest(), label != Label::Allow);
                stops += usize::from(label != Label::Allow);
            }
        }
        warn_of_few_labels([all.count() - stops, stops]);
        let (output, bins) = (&mut anstream::stdout().lock(), all.bins());
        if self.json {
            let (brier, base_rate, base_brier) = (all.brier(), all.base_rate(), all.base_brier());
            let figures = json!({"labelled": all.count(), "brier": brier, "base_rate": base_rate, "base_brier": base_brier,
                "expected_error": all.expected_error(), "bins": bins});
            show::json(output, &figures)?;
        } else if let Some((brier, base)) = all.brier().zip(all.base_brier()) {
            let standing = if brier < base { "better" } else { "no better" };
            writeln!(output, "{} labelled calls, of which {stops} should stop", all.count())?;
            writeln!(
                output,
                "Brier score {brier:.3}: {standing} than the {base:.3} of always answering the base rate\n"
            )?;
            writeln!(output, "{}", show::dim("answer     calls  mean  should stop"))?;
            for bin in &bins {
                let (from, to, bar) = (bin.from, bin.from + 0.1, show::bar(bin.observed));
                writeln!(output, "{from:.1}-{to:.1}  {:7}  {:.2}  {:.2} {bar}", bin.count, bin.mean_p, bin.observed)?;
            }
        }
        if let Some(path) = &self.plot {
            let observed = bins.iter().map(|bin| (bin.mean_p, bin.observed)).collect();
            let lines = vec![("should stop", observed), ("perfect", vec![(0.0, 0.0), (1.0, 1.0)])];
            plot::write(
                path,
                &[Chart { title: format!("{} labelled calls", all.count()), x_label: "highest answer", lines }],
            )?;
            eprintln!("{}", show::dim(&format!("wrote {}", path.display())));
        }
        Ok(crate::SUCCESS)
    }
}
