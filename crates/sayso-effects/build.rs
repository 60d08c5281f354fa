//! Compiles `programs/*.toml` into a sorted index, so that a call parses only the programs it names.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::{env, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=programs");
    let mut programs = BTreeMap::new();
    for entry in fs::read_dir("programs")? {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != "toml") {
            continue;
        }
        let table: toml::Table = fs::read_to_string(&path)?.parse().map_err(|e| format!("{}: {e}", path.display()))?;
        for (name, program) in &table {
            let aliases = program.get("also").and_then(toml::Value::as_str).unwrap_or_default();
            for alias in aliases.split_whitespace().chain([name.as_str()]) {
                let entry = (name.clone(), serde_json::to_string(program)?);
                if programs.insert(alias.to_lowercase(), entry).is_some_and(|(other, _)| other != *name) {
                    return Err(format!("{}: `{alias}` is described twice", path.display()).into());
                }
            }
        }
    }
    let mut index = String::from("&[\n");
    for (alias, (name, json)) in programs {
        writeln!(index, "({alias:?}, {name:?}, {json:?}),")?;
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("programs.rs"), index + "]")?;
    Ok(())
}
