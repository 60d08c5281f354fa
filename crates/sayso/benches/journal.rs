//! Times a chain of code policies beside an empty gate, and the same with a journal of growing size.

use std::error::Error;
use std::time::{Duration, Instant};
use std::{fs, hint};

use sayso::journal::Filter;
use sayso::policies::{AllowList, CallerData, Context, DenyList, MaxRisk, RateLimit, Risk, TimeWindow, ToolMetadata};
use sayso::tuning::Replay;
use sayso::{Call, Gate, GateBuilder, Home, Journal};
use serde_json::json;

fn chain() -> Result<GateBuilder, sayso::Error> {
    Ok(Gate::builder()
        .without_judge()
        .tool_policy("deny", DenyList::new(["drop_*"]))
        .tool_policy("allow", AllowList::new(["read_*", "send_email"]))
        .tool_policy("risk", MaxRisk(Risk::Medium))
        .tool_policy("tier", CallerData::one_of("tier", ["premium"]))
        .tool_policy("hours", TimeWindow::new("00:00-24:00", "Europe/Berlin")?)
        .tool_policy("closure", |context: &Context| context.arguments().get("to").is_some())
        .tool_policy("limit", RateLimit::calls("mail", u32::MAX, Duration::from_millis(50))))
}

fn report(name: &str, gate: &Gate, call: &Call, count: usize) -> Result<(), Box<dyn Error>> {
    let mut times = Vec::new();
    for _ in 0..count {
        let start = Instant::now();
        let verdict = hint::black_box(gate.try_check(call)?);
        times.push(start.elapsed().as_secs_f64() * 1e6);
        verdict.is_allowed().then_some(()).ok_or_else(|| verdict.to_string())?;
    }
    times.sort_by(f64::total_cmp);
    let at = |percent: usize| times.get(count * percent / 100).copied().unwrap_or(f64::NAN);
    let mean = times.iter().sum::<f64>() / count as f64;
    println!("{name:40} median {:8.1} µs  mean {mean:8.1} µs  99th percentile {:8.1} µs", at(50), at(99));
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let call =
        Call::new("send_email", json!({"to": "team@example.com", "subject": "Figures", "body": "They are ready."}))
            .with_metadata(json!({"tier": "premium"}))
            .with_tool_metadata(ToolMetadata::new().risk_level(Risk::Low));
    report("no policy", &Gate::builder().without_judge().build()?, &call, 100_000)?;
    report("seven code policies", &chain()?.build()?, &call, 100_000)?;
    if std::env::args().any(|argument| argument == "--without-journal") {
        return Ok(());
    }

    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let journal = Journal::open(&Home::at(folder.path()))?;
    let gate = chain()?.journal(journal.clone()).build()?;
    let filler = Gate::builder().without_judge().journal(journal.clone()).build()?;
    let (mut records, small) = (0, Call::new("think", json!({})));
    for size in [1000, 1_000_000] {
        (records..size).try_for_each(|_| filler.try_check(&small).map(drop))?;
        report(&format!("with a journal of {size} records"), &gate, &call, 2000)?;
        records = size + 2000;
        let (start, mut replay, mut read) = (Instant::now(), Replay::with_thresholds(gate.thresholds()), 0);
        for record in journal.records(Filter::new()) {
            read += u32::from(record?.call().and_then(|call| replay.decide(call)).is_some());
        }
        let (each, status) = (start.elapsed() / read, fs::read_to_string("/proc/self/status").unwrap_or_default());
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
        println!("{:40} {each:.1?} each, peak memory {peak}", format!("reading and replaying {read}"));
    }
    Ok(())
}
