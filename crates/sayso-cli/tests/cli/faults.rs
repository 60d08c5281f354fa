//! Races, kills, and stores that cannot be written.

use std::collections::HashSet;
use std::process::Child;
use std::time::Instant;
use std::{fs, thread};

use crate::scratch::{LS, Run, SAYSO, Scratch};

const CHECK: &str = "check --json --model none --shell ls";

fn race(scratch: &Scratch, count: usize) -> Vec<i32> {
    let racers: Vec<Child> = (0..count).map(|_| scratch.sayso(CHECK).spawn().unwrap()).collect();
    let mut statuses: Vec<i32> =
        racers.into_iter().map(|own| Run::from(own.wait_with_output().unwrap()).status).collect();
    statuses.sort_unstable();
    statuses
}

fn recorded(scratch: &Scratch) -> HashSet<String> {
    assert_eq!(scratch.run("log verify", "").status, 0);
    scratch.run("log --json", "").json().iter().map(|record| record["id"].as_str().unwrap().into()).collect()
}

#[test]
fn forty_processes_under_a_limit_of_five_get_five_allows() {
    let scratch = Scratch::new().with("sayso.toml", "[[rate_limit]]\ncalls = 5\nper = '1h'");
    assert_eq!(race(&scratch, 40), [[0; 5].as_slice(), &[1; 35]].concat());
    assert_eq!(recorded(&scratch).len(), 40);
}

#[test]
fn six_racing_retries_get_one_allow() {
    let scratch = Scratch::new().with("sayso.toml", "tools.ask = ['*']");
    scratch.run(&format!("approve {}", scratch.run(CHECK, "").id()), "");
    assert_eq!(race(&scratch, 6), [0, 3, 3, 3, 3, 3]);
}

#[test]
fn every_acknowledged_decision_survives_two_hundred_kills() {
    let (scratch, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let (mut acknowledged, mut kills) = (HashSet::new(), 0);
    while kills < 200 {
        // One whole run sets the span in which the next are killed, so that kills fall in every phase on any machine.
        let start = Instant::now();
        acknowledged.insert(scratch.run(CHECK, "").id());
        let span = start.elapsed();
        for _ in 0..10 {
            let mut child = scratch.sayso(CHECK).spawn().unwrap();
            thread::sleep(span.mul_f64(rng.f64() * 1.1));
            child.kill().unwrap();
            let run = Run::from(child.wait_with_output().unwrap());
            assert!(run.status <= 0, "{}", run.errors);
            kills += usize::from(run.status < 0);
            acknowledged.extend(run.output.ends_with('\n').then(|| run.id()));
        }
    }
    assert!(acknowledged.is_subset(&recorded(&scratch)));
}

#[test]
fn a_damaged_or_newer_store_is_refused_untouched() {
    type Damage = fn(&mut Vec<u8>);
    let cases: [(Damage, &str); 5] = [
        (|bytes| bytes[..16].fill(b'x'), "not a database"),
        (|bytes| bytes[4096..].fill(0xff), "malformed"),
        (|bytes| bytes[63] = 99, "format 99, from a newer Sayso"),
        (|bytes| bytes[68] = 0, "another program's"),
        // This marks it read-only for SQLite, which permissions cannot do for root.
        (|bytes| bytes[18] = 3, "readonly"),
    ];
    for (damage, cause) in cases {
        let scratch = Scratch::new();
        assert_eq!(scratch.run(CHECK, "").status, 0);
        let mut bytes = fs::read(scratch.journal()).unwrap();
        damage(&mut bytes);
        fs::write(scratch.journal(), &bytes).unwrap();
        scratch.run(CHECK, "").assert_refused(cause);
        assert!(fs::read(scratch.journal()).unwrap() == bytes, "{cause}");
    }
}

#[test]
fn a_locked_store_allows_nothing() {
    let scratch = Scratch::new();
    let first = scratch.run(CHECK, "").id();
    let holder = rusqlite::Connection::open(scratch.journal()).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    scratch.run(CHECK, "").assert_refused("another program has held it");
    drop(holder);
    assert_eq!(recorded(&scratch), [first].into());
}

#[cfg(unix)]
#[test]
fn a_full_disk_allows_nothing_and_spends_nothing() {
    let scratch = Scratch::new().with("sayso.toml", "[[rate_limit]]\ncalls = 2\nper = '1h'");
    let first = scratch.run(CHECK, "").id();
    // No file may grow past 64 KiB, so the write stops in the middle of the record.
    let mut limited = scratch.command("/bin/sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 128; exec \"$0\" check --model none", SAYSO]);
    let large = LS.replace("ls", &format!("echo {}", "a".repeat(200_000)));
    Run::from(assert_cmd::Command::from_std(limited).write_stdin(large).output().unwrap())
        .assert_refused("disk is full");
    assert_eq!(recorded(&scratch), [first].into());
    assert_eq!(scratch.run(CHECK, "").status, 0);
}
