//! Times the encoders for `benchmarks/onnx_peer.py`, which asks with lines of `[MODEL, SEQUENCES]` on standard input.

use std::error::Error;
use std::io::stdin;
use std::time::Instant;

use sayso_encoder::{Bert, Deberta, Embeddings, Token, Weights};
use serde_json::json;

const RUNS: usize = 101;

fn main() -> Result<(), Box<dyn Error>> {
    let weights = |name: &str| -> Result<Weights, Box<dyn Error>> {
        Ok(Weights::new(std::fs::read(format!("{}/weights/{name}.safetensors", env!("CARGO_MANIFEST_DIR")))?.leak())?)
    };
    let (bert, bert_words) = (Bert::load(&weights("matcher")?)?, Embeddings::load(&weights("minilm-words")?)?);
    let (deberta, deberta_words) =
        (Deberta::load(&weights("checker")?)?, Embeddings::load(&weights("deberta-words")?)?);
    for line in stdin().lines() {
        let (model, sequences): (String, Vec<Vec<Token>>) = serde_json::from_str(&line?)?;
        let (mut times, mut first_state) = (Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let start = Instant::now();
            let states = if model == "matcher" {
                bert.encode(&bert_words, &sequences)?
            } else {
                vec![deberta.encode(&deberta_words, &sequences)?]
            };
            times.push(start.elapsed().as_secs_f64() * 1000.0);
            first_state = states.iter().flat_map(|own| own.rows()).take(1).flatten().copied().collect();
        }
        times.sort_by(f64::total_cmp);
        println!("{}", json!([times.get(RUNS / 2), first_state]));
    }
    Ok(())
}
