//! Prepares the corpus for `training/`, with the code that prepares real input, so that the two cannot drift apart.
//!
//! Each line of standard input is `{"policy": TEXT}` or a call. Each line of output is its units or its views.

use std::error::Error;
use std::io::{Write, stdin, stdout};

use sayso_effects::{Call, Descriptions, Surroundings, describe};
use sayso_judge::{Views, Word, units};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let place = Surroundings::imagined("/home/dev/project", "/home/dev");
    let words = |words: &[Word]| -> Value {
        words.iter().map(|word| json!([word.for_model(), word.source.start, word.source.end])).collect()
    };
    let mut output = stdout().lock();
    for line in stdin().lines() {
        let line = line?;
        let prepared: Value = match serde_json::from_str::<Value>(&line)?.get("policy").and_then(Value::as_str) {
            Some(policy) => units(policy)
                .iter()
                .map(|unit| json!({"context": words(&unit.context), "words": words(&unit.words), "cells": unit.cells}))
                .collect(),
            None => describe(&Call::from_json(&line)?, &place, &Descriptions::default())
                .iter()
                .map(|effect| {
                    let Views { core, prose } = Views::of(effect);
                    json!({"core": core, "prose": prose, "harm": effect.harm, "doubt": effect.doubt})
                })
                .collect(),
        };
        writeln!(output, "{prepared}")?;
    }
    Ok(())
}
