//! Approvals, the log and tuning.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::scratch::{LS, Run, Scratch};

const ASKING: &str = "check --json --model none";

fn asking() -> Scratch {
    Scratch::new().with("sayso.toml", "tools.ask = ['*']")
}

#[test]
fn pending_shows_a_mail_whole_and_an_edit_as_a_diff() {
    let scratch = asking();
    let mail =
        json!({"tool": "send_email", "arguments": {"to": ["a@example.org"], "body": "Hello\n\u{1b}[2J\u{202e}bye"}});
    let edit = json!({"tool": "Edit", "arguments": {"file_path": "a.rs", "old_string": "one\ntwo", "new_string": "one\nthree"}});
    let ids = [mail, edit].map(|call| scratch.run(ASKING, call.to_string()).id());
    let shown = scratch.run("pending", "").output;
    for part in
        [&ids[0], &ids[1], "a@example.org", "│ Hello", "│ \\u{1b}[2J\\u{202e}bye", "│  one", "│ -two", "│ +three"]
    {
        assert!(shown.contains(part), "{part}: {shown}");
    }
}

#[test]
fn review_works_through_the_queue() {
    let scratch = asking();
    let check = |word| scratch.run(&format!("{ASKING} --shell {word}"), "");
    assert_eq!(["ls", "pwd", "date", "id"].map(|word| check(word).status), [3; 4]);
    let review = scratch.run("review --by on-call", "what\nh\na\nd not today\ns\nq\n");
    assert!(review.status == 0 && review.output.contains("no rule to grant"), "{}", review.output);
    assert_eq!(["ls", "pwd", "date", "id"].map(|word| check(word).status), [0, 1, 3, 3]);
    assert_eq!(check("pwd").json()[0]["reason"], "denied by on-call: not today");
    scratch.run("approve 01NOSUCH", "").assert_refused("no record has the id");
}

#[test]
fn check_waits_for_the_answer_or_ends_in_a_stop() {
    let scratch = asking();
    assert_eq!(scratch.run(&format!("{ASKING} --wait --timeout 10ms"), LS).status, 3);
    for (answer, status) in [("approve", 0), ("deny", 1)] {
        let mut waiter = scratch.sayso(&format!("{ASKING} --wait --shell ls")).spawn().unwrap();
        let mut notices = BufReader::new(waiter.stderr.take().unwrap()).lines().map(Result::unwrap);
        let notice = notices.find(|line| line.starts_with("waiting")).unwrap();
        let id = notice.trim_end_matches('`').rsplit(' ').next().unwrap();
        assert_eq!(scratch.run(&format!("{answer} {id}"), "").status, 0);
        assert_eq!(Run::from(waiter.wait_with_output().unwrap()).status, status);
    }
}

#[test]
fn scan_records_and_spends_nothing() {
    let scratch = Scratch::new().with("sayso.toml", "[[rate_limit]]\ncalls = 1\nper = '1h'");
    assert_eq!(scratch.run("scan --json --model none -", format!("{LS}\n{LS}")).outcomes(), ["allow"; 2]);
    assert!(!scratch.journal().exists());
    assert_eq!([(); 2].map(|()| scratch.run("check --model none", LS).status), [0, 1]);
}

#[test]
fn settings_cannot_switch_a_policy_off_in_silence() {
    let scratch = Scratch::new().with("sayso.toml", "model = 'none'");
    scratch.run("trust", "");
    assert_eq!(scratch.run("check --shell zorp", "").status, 0);
    scratch
        .with("POLICY.md", "Never force-push.")
        .run("check --shell zorp", "")
        .assert_refused("nothing would enforce");
}

#[test]
fn a_formula_stays_text_in_csv() {
    let scratch = asking();
    scratch.run(
        ASKING,
        json!({"tool": "=cmd|'/c calc'!A0", "arguments": {"a": "x\",\n=1"}, "context": {"agent": " @SUM(1)"}})
            .to_string(),
    );
    let output = scratch.run("log --csv", "").output;
    let rows: Vec<_> = csv::Reader::from_reader(output.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][3], &rows[0][5]), (1, "' @SUM(1)", "'=cmd|'/c calc'!A0"));
}

#[test]
fn log_follows_new_decisions() {
    let scratch = asking();
    let first = scratch.run(ASKING, LS).id();
    let mut follower = scratch.sayso("log --follow").spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let shown_first = lines.next().unwrap();
    let (second, shown_second) = (scratch.run(ASKING, LS).id(), lines.next().unwrap());
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert!(shown_first.starts_with(&first) && shown_second.starts_with(&second));
}

#[test]
fn labels_lead_to_cases_and_figures() {
    let scratch = Scratch::new().with("new.md", "Never run `ls`.");
    let [listed, forced] =
        ["ls", "git_push_-f"].map(|own| scratch.run(&format!("check --json --policy rules.md --shell {own}"), "").id());
    scratch.run(&format!("label {listed} allow"), "");
    scratch.run(&format!("deny {forced}"), "");
    let cases = scratch.run("log --cases", "").output;
    assert_eq!(scratch.run("eval --json -", cases).json()[0]["exact"], json!({"count": 2, "of": 2}));
    assert_eq!(scratch.run("log --summary --json", "").json()[0]["by_rule"]["Never force-push."]["denied"], 1);

    assert_eq!(scratch.run("replay --json", "").output, "");
    assert_eq!(scratch.run("replay --json --block 1", "").outcomes(), ["ask"]);
    assert_eq!(scratch.run("replay --json --policy new.md", "").id(), listed);
    scratch.run("replay --ask 2", "").assert_refused("from 0 to 1");

    let figures = scratch.run("calibrate --json --plot a.svg", "");
    assert!(figures.errors.contains("too few labels") && figures.json()[0]["brier"].as_f64().unwrap() < 0.05);
    let sweep = scratch.run("sweep --json --plot b.svg", "");
    assert!(sweep.errors.contains("too few labels") && sweep.json()[0]["within_budget"].is_null());
    assert!(["a.svg", "b.svg"].iter().all(|name| fs::read_to_string(scratch.path(name)).unwrap().contains("<circle")));
}
