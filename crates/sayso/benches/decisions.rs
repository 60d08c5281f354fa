//! Times warm decisions on calls that the gate has not seen, beside parsing alone. Its argument is a file of cases.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;
use std::{env, fs, hint};

use sayso::{Call, Gate};
use sayso_effects::{Descriptions, Surroundings, describe};
use serde_json::Value;

#[derive(Default)]
struct Times(BTreeMap<String, Vec<f64>>);

impl Times {
    fn of<T>(&mut self, name: String, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = hint::black_box(work());
        self.0.entry(name).or_default().push(start.elapsed().as_secs_f64() * 1000.0);
        result
    }

    fn decide(&mut self, name: &str, gate: &Gate, calls: &[Call]) {
        let mut seen = HashSet::new();
        for call in calls.iter().filter(|call| seen.insert(format!("{} {}", call.tool(), call.arguments()))) {
            let parse = || describe(call, &Surroundings::on_disk(call.cwd()), &Descriptions::default());
            let effects = self.of(format!("{name}: parsing alone"), parse);
            let _ = self.of(format!("{name}: every call"), || gate.check(call));
            if effects.iter().any(|effect| !effect.does.is_empty()) {
                let last = self.0.get(&format!("{name}: every call")).and_then(|times| times.last().copied());
                self.0.entry(format!("{name}: calls that reach an encoder")).or_default().extend(last);
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let cases = PathBuf::from(env::args().nth(1).ok_or("name a file of cases")?);
    let mut by_policy = BTreeMap::<PathBuf, Vec<Call>>::new();
    for line in fs::read_to_string(&cases)?.lines() {
        let case: Value = serde_json::from_str(line)?;
        let policy = case.get("policy").and_then(Value::as_str).ok_or("a case names no policy")?;
        by_policy.entry(cases.with_file_name(policy)).or_default().push(Call::from_json(line)?);
    }
    let mut times = Times::default();
    let starter = times.of("starter: loading and reading".into(), || Gate::builder().build())?;
    let _ = starter.check(&Call::shell("git push --force warm up"));
    times.decide("starter", &starter, &by_policy.values().flatten().cloned().collect::<Vec<_>>());
    for (policy, calls) in &by_policy {
        let gate = times.of("own policies: reading".into(), || Gate::from_file(policy))?;
        times.decide("own policies", &gate, calls);
    }
    for (name, mut times) in times.0 {
        times.sort_by(f64::total_cmp);
        let at = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or(f64::NAN);
        println!("{name:44} n {:3}  median {:7.2} ms  99th percentile {:7.2} ms", times.len(), at(50), at(99));
    }
    Ok(())
}
