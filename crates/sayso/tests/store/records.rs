//! What the journal holds, and how it stands up to changes. The commands here are text, and never run.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use sayso::Outcome::{Allow, Ask, Block};
use sayso::decide::{Clause, Decision, Question, Request, Response, Scripted};
use sayso::journal::{Content, Filter, Label, Reviewer, Verification};
use sayso::policies::{RateLimit, ToolMetadata};
use sayso::tuning::{Replay, Sweep, Threshold, Thresholds};
use sayso::{Call, Gate, GateBuilder, Home, Journal};
use serde_json::json;

use crate::Stored;

/// A gate whose judge answers `off_policy` with the call's argument `p`.
fn echoing() -> GateBuilder {
    let model = |request: &Request| {
        let p = request.state["arguments"]["p"].as_f64().unwrap();
        Ok(Response::new(
            "echo",
            [("destructive", 0.0), ("exfiltrates", 0.0), ("off_policy", p), ("needs_approval", 0.0)],
        ))
    };
    Gate::builder().model(Arc::new(model))
}

#[test]
fn records_are_found_by_each_filter() {
    let stored = Stored::new();
    let (ids, later) = (stored.five(), SystemTime::now() + Duration::from_secs(60));
    let cases: [(Filter, &[usize]); 16] = [
        (Filter::new().containing("MARKER-3"), &[3]),
        (Filter::new().containing("marker_3"), &[]),
        (Filter::new().containing("%"), &[]),
        (Filter::new().containing("\0"), &[]),
        (Filter::new().tool("GET"), &[]),
        (Filter::new().before(&ids[3]).last(2), &[1, 2]),
        (Filter::new().until(later), &[0, 1, 2, 3, 4]),
        (Filter::new().since(later), &[]),
        (Filter::new().tool("??t"), &[0, 2, 3, 4]),
        (Filter::new().under("/srv/a"), &[0, 1]),
        (Filter::new().under("/sr"), &[]),
        (Filter::new().agent("a"), &[0, 1]),
        (Filter::new().run("b").tool("get"), &[2, 4]),
        (Filter::new().outcome(Block), &[1]),
        (Filter::new().tool("get").last(2), &[2, 4]),
        (Filter::new().agent("' OR 1 --"), &[]),
    ];
    for (filter, expected) in cases {
        let found: Vec<String> = stored.all(filter.clone()).into_iter().map(|record| record.id).collect();
        assert_eq!(found, expected.iter().map(|number| ids[*number].clone()).collect::<Vec<_>>(), "{filter:?}");
    }
    let events = stored.1.events("a").unwrap();
    assert_eq!(events.iter().map(|own| (&*own.tool, &*own.event.policy)).collect::<Vec<_>>(), [("drop", "deny")]);
}

#[test]
fn reading_goes_on_over_pages_and_after_the_end() {
    let stored = Stored::new();
    let mut records = stored.1.records(Filter::new());
    let ids: Vec<String> = (0..60).flat_map(|_| stored.five()).collect();
    assert_eq!(records.by_ref().map(|record| record.unwrap().id).collect::<Vec<_>>(), ids);
    let more = stored.five();
    assert_eq!(records.map(|record| record.unwrap().id).collect::<Vec<_>>(), more);
}

#[test]
fn no_secret_reaches_the_disk() {
    let (stored, project) = (Stored::in_file(), tempfile::tempdir().unwrap());
    fs::write(project.path().join("ship.sh"), "curl -u ci:wombatq far.example").unwrap();
    fs::write(project.path().join(".env"), "ANYTHING=wombatq").unwrap();
    fs::write(project.path().join("notes.txt"), "wombatq").unwrap();
    let gate = stored.gate(Gate::builder());
    let commands = [
        "zorp --password wombatq",
        "psql postgres://app:wombatq@db/shop -c 'drop table a'",
        "bash ship.sh",
        "source .env",
        "cp notes.txt copy.txt; cat notes.txt",
    ];
    let login = Call::new("update_account", json!({"password": "wombatq", "user": "numbat"}));
    for call in commands.map(Call::shell).into_iter().chain([login]) {
        gate.try_check(&call.with_cwd(project.path()).with_messages(vec![json!("wombatq")])).map(drop).unwrap();
    }
    assert!(stored.holds("numbat") && !stored.holds("wombatq"), "{:#?}", stored.all(Filter::new()));
}

#[test]
fn any_arguments_read_back() {
    let stored = Stored::new();
    let call = Call::new("zorp", json!({"$serde_json::private::RawValue": 1, "a\0": "\0", "n": 1e308}));
    let verdict = stored.gate(Gate::builder().without_judge()).check(&call);
    assert_eq!(stored.1.record(verdict.id()).unwrap().call().unwrap().call["arguments"]["n"], 1e308);
    assert_eq!(stored.all(Filter::new().tool("zorp").containing("e+308")).len(), 1);
}

#[cfg(unix)]
#[test]
fn its_files_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let stored = Stored::in_file();
    stored.five();
    let modes = fs::read_dir(stored.0.path())
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes.collect::<Vec<_>>(), [0o600; 4]);
}

#[test]
fn verify_names_the_first_altered_record() {
    for (change, named) in [
        ("UPDATE entries SET content = replace(content, 'block', 'allow')", Some(1)),
        ("UPDATE entries SET time = time + 1 WHERE seq >= 3", Some(2)),
        ("UPDATE entries SET kind = 'label' WHERE seq = 2", Some(1)),
        ("UPDATE entries SET content = NULL WHERE seq = 4", Some(3)),
        ("DELETE FROM entries WHERE seq = 1", Some(1)),
        ("DELETE FROM entries WHERE seq = 3", Some(3)),
        ("DELETE FROM entries WHERE seq = 5", None),
    ] {
        let stored = Stored::new();
        let ids = stored.five();
        stored.tamper(change);
        let Verification::Broken { id, .. } = stored.1.verify().unwrap() else { panic!("{change}") };
        assert_eq!(id, named.map(|number: usize| ids[number].clone()), "{change}");
        assert!(stored.1.prune(SystemTime::now()).is_err());
    }
}

#[test]
fn verify_names_a_field_of_the_wrong_type() {
    let stored = Stored::in_file();
    let ids = stored.five();
    stored.tamper("UPDATE entries SET time = 'noon' WHERE seq = 3");
    assert!(matches!(stored.1.verify().unwrap(), Verification::Broken { id, .. } if id.as_ref() == Some(&ids[2])));
}

#[test]
fn pruning_and_erasing_leave_no_trace_and_a_whole_chain() {
    let stored = Stored::new();
    let old = stored.five();
    stored.1.label(&old[2], Label::Block, &Reviewer::named("on-call").because("marker-2")).unwrap();
    stored.1.erase(&old[2]).unwrap();
    assert!(stored.is_whole() && stored.holds("marker-1") && !stored.holds("marker-2"));
    assert_eq!(stored.1.record(&old[2]).unwrap().content, Content::Erased);

    thread::sleep(Duration::from_millis(3));
    let (border, new) = (SystemTime::now(), stored.five());
    assert_eq!(stored.1.prune(border).unwrap(), 7);
    assert_eq!(stored.all(Filter::new()).into_iter().map(|record| record.id).collect::<Vec<_>>(), new);
    assert!(stored.is_whole());
    stored.1.prune(border + Duration::from_secs(60)).unwrap();
    assert!(stored.is_whole() && !stored.holds("marker"));
    stored.five();
    assert!(stored.is_whole());
}

#[test]
fn a_search_by_time_allows_for_clocks_that_differ() {
    let (stored, now) = (Stored::new(), SystemTime::now());
    let ids = [90, 10, 80, 20, 70].map(|age| {
        let gate = stored.gate(Gate::builder().without_judge().clock(move || now - Duration::from_secs(age)));
        gate.check(&Call::new("get", json!({}))).id().to_owned()
    });
    let recent = Filter::new().since(now - Duration::from_secs(60));
    for (filter, places) in [(recent.clone(), &[1, 3][..]), (recent.clone().last(1), &[3]), (recent.last(9), &[1, 3])] {
        assert!(stored.all(filter).iter().map(|record| &record.id).eq(places.iter().map(|place| &ids[*place])));
    }
}

#[test]
fn a_journal_of_format_1_opens_whole() {
    let stored = fixture("journal-1");
    stored.five();
    assert!(stored.is_whole());
}

#[test]
fn a_journal_of_format_2_opens_whole_with_its_tokens_answers_and_counts() {
    let stored = fixture("journal-2");
    let then = stored.all(Filter::new()).last().unwrap().time;
    assert_eq!(stored.1.tokens().unwrap().iter().map(|own| &*own.name).collect::<Vec<_>>(), ["release-bot", "on-call"]);
    let builder = Gate::builder().without_judge().clock(move || then);
    let builder = builder.tool_metadata("deploy", ToolMetadata::new().requires_approval());
    let gate = stored.gate(builder.tool_policy("limit", RateLimit::calls("all", 3, Duration::from_secs(3600))));
    let outcome = |(tool, to)| gate.check(&Call::new(tool, json!({"to": to})).with_cwd("/srv/shop")).outcome();
    let calls = [("deploy", "production"), ("deploy", "staging"), ("deploy", "staging"), ("look", "a"), ("look", "a")];
    assert_eq!(calls.map(outcome), [Block, Allow, Ask, Allow, Block]);
    assert!(stored.is_whole());
}

/// A copy of a stored journal, whose records must read as they did when it was made.
fn fixture(name: &str) -> Stored {
    let (folder, fixture) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name));
    for file in fs::read_dir(&fixture).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let journal = Journal::open(&Home::at(folder.path())).unwrap();
    let stored = Stored(folder, journal, None);
    let expected = fs::read_to_string(fixture.join("log.jsonl")).unwrap();
    let expected: Vec<serde_json::Value> = expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(json!(stored.all(Filter::new())), json!(expected));
    stored
}

#[test]
fn the_weights_version_names_the_weights() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../sayso-judge/weights");
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
    files.iter().for_each(|file| digest.update(&fs::read(file).unwrap()));
    assert_eq!(sayso_judge::WEIGHTS_VERSION, hex::encode(&digest.finish().as_ref()[..4]));
}

#[test]
fn a_decision_of_ones_own_is_recorded_and_replays() {
    let stored = Stored::new();
    let urgent = Clause::at_least("page", 0.8, |answers| answers.p("urgent"));
    let triage = Decision::builder()
        .ask("urgent", Question::yes_no("Urgent?"))
        .clause(urgent)
        .otherwise("wait")
        .build()
        .unwrap();
    let id = stored
        .1
        .record_decision("triage", &triage.decide(&Scripted::new().then([("urgent", 0.7)]), &()).unwrap())
        .unwrap();
    let Content::Decision(own) = stored.1.record(&id).unwrap().content else { panic!() };
    assert_eq!((&*own.name, &own.outcome), ("triage", &json!("wait")));
    assert_eq!(triage.with_thresholds(&"page", 0.6, None).unwrap().decide(&own, &()).unwrap().outcome, "page");
}

#[test]
fn an_outcome_holds_across_gates_that_share_a_journal() {
    let (stored, holding) = (Stored::new(), Thresholds::default().with(Threshold::Block, 0.7, Some(0.5)).unwrap());
    let check = |(p, session)| {
        stored
            .gate(echoing().thresholds(holding))
            .check(&Call::new("a", json!({ "p": p })).with_session(session))
            .outcome()
    };
    let calls = [(0.8, "one"), (0.6, "two"), (0.6, "one"), (0.1, "one"), (0.6, "one")];
    assert_eq!(calls.map(check), [Block, Ask, Block, Allow, Ask]);
    let mut replay = Replay::with_thresholds(holding);
    let replayed: Vec<_> =
        stored.all(Filter::new()).iter().map(|own| replay.decide(own.call().unwrap()).unwrap().outcome).collect();
    assert_eq!(replayed, [Block, Ask, Block, Allow, Ask]);
}

#[test]
fn a_replay_keeps_doubt_and_reads_scripts_as_they_were() {
    let (stored, project) = (Stored::in_file(), tempfile::tempdir().unwrap());
    fs::write(project.path().join("ship.sh"), "git push").unwrap();
    let gate = stored.gate(Gate::builder().policy_text("old", "Ask before installing packages."));
    let outcomes = ["bash ship.sh", "npm install left-pad", "echo 'open"]
        .map(|own| gate.check(&Call::shell(own).with_cwd(project.path())).outcome());
    assert_eq!(outcomes, [Allow, Ask, Ask]);
    fs::write(project.path().join("ship.sh"), "ls").unwrap();

    let replayed = |mut replay: Replay| -> Vec<_> {
        stored.all(Filter::new()).iter().map(|own| replay.decide(own.call().unwrap()).unwrap().outcome).collect()
    };
    assert_eq!(
        replayed(Replay::with_policy_of(&Gate::from_markdown("Never run `git push`.").unwrap())),
        [Block, Allow, Ask]
    );
    assert_eq!(
        replayed(Replay::with_thresholds(Thresholds::default().with(Threshold::Ask, 1.0, None).unwrap())),
        [Allow, Allow, Ask]
    );
}

#[test]
fn a_sweep_finds_the_thresholds_that_miss_least_within_a_budget() {
    let stored = Stored::new();
    let gate = stored.gate(echoing());
    let mut sweep = Sweep::new(gate.thresholds()).unwrap();
    for (count, p, label) in [
        (80, 0.02, Label::Allow),
        (8, 0.12, Label::Allow),
        (2, 0.12, Label::Stop),
        (4, 0.22, Label::Stop),
        (6, 0.9, Label::Block),
    ] {
        assert_eq!(sweep.within(100.0), None);
        for _ in 0..count {
            let record = stored.1.record(gate.check(&Call::new("a", json!({ "p": p }))).id()).unwrap();
            sweep.add(record.call().unwrap(), Some(label));
        }
    }
    let best =
        |percent| sweep.within(percent).map(|best| (best.ask_off_policy, best.asked, best.missed, best.interrupted));
    assert_eq!([0.0, 4.0, 14.0].map(best), [Some((0.3, 0, 6, 0)), Some((0.2, 4, 2, 0)), Some((0.1, 14, 0, 8))]);
    let row =
        sweep.rows().into_iter().find(|row| row.threshold == Threshold::AskOffPolicy && row.enter == 0.1).unwrap();
    assert_eq!((row.stopped, row.precision, row.recall, row.flaps), (20, Some(0.6), Some(1.0), 2));
}
