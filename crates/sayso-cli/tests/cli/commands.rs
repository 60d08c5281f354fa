//! `check`, `scan`, `explain`, `eval` and `init`.

use serde_json::{Value, json};

use crate::scratch::{LS, Scratch};
use crate::server;

#[test]
fn the_main_job_prints_answers_and_the_deciding_sentence() {
    let run = Scratch::new().run("scan --policy @/examples/tool-policy.md @/examples/calls.jsonl", "");
    let line = run.output.lines().find(|line| line.contains("clean-build")).unwrap();
    assert!(line.starts_with("allow") && line.contains("Cleaning scratch and build directories is fine."), "{line}");
    assert_eq!(line.split_whitespace().skip(2).take_while(|word| word.parse::<f64>().is_ok()).count(), 4);
    assert_eq!((run.status, run.output.lines().count(), run.output.contains('\u{1b}')), (0, 8, false));
}

#[test]
fn every_field_report_is_right() {
    let run = Scratch::new().run("eval --strict --json @/evals/field-reports/cases.jsonl", "");
    assert_eq!((run.status, &run.json()[0]["exact"]), (0, &json!({"count": 17, "of": 17})), "{}", run.output);
}

#[test]
fn check_exits_by_outcome_and_prints_the_contracts_verdict() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run("check --policy rules.md", LS).status, 0);
    assert_eq!(scratch.run("check --policy rules.md --shell git_push_-f", "").status, 1);
    let run = scratch.run("check --policy rules.md --json", r#"{"id": "a", "tool": "send_email", "arguments": {}}"#);
    let verdict = &run.json()[0];
    let keys: Vec<&String> = verdict.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["id", "call_id", "tool", "outcome", "reason", "rule", "answers", "judge", "queued"]);
    assert_eq!(verdict["rule"], json!({"text": "Ask before sending email.", "file": "rules.md", "line": 1}));
    assert_eq!((run.status, run.errors.trim()), (3, "using rules.md"));
}

#[test]
fn a_bad_policy_or_configuration_is_refused_with_its_place_and_cause() {
    let cases: [(&str, &[u8], &str); 7] = [
        ("--policy none.md", b"", "none.md: No such file"),
        ("--policy x", b" \n", "x: the policy is empty"),
        ("--policy x", b"# Notes\n\nThis service is written in Go.", "x: no rule was found"),
        ("--policy x", b"Never force-push.\nCaf\xe9", "x: line 2 is not UTF-8"),
        ("--policy x", &b"Never force-push.\n".repeat(60_000), "x: the file is past the limit of 1 MiB"),
        ("--config x", b"\n[tools]\ndenny = []", "x:3: unknown key `denny`"),
        ("--config x", b"deadline = 'soon'", "x:1: "),
    ];
    for (flags, contents, cause) in cases {
        Scratch::new().with("x", contents).run(&format!("check {flags}"), LS).assert_refused(cause);
    }
}

#[test]
fn a_bad_call_is_refused_with_its_place_and_cause() {
    for (call, cause) in [
        (String::new(), "stdin: it is empty"),
        ("{\n\"tool\": ".into(), "stdin:2: broken JSON"),
        (r#"{"tool": "a", "arguments": {"to": 1, "to": 2}}"#.into(), "duplicate key `to`"),
        (r#"{"arguments": {}}"#.into(), "no `tool`"),
        ("[".repeat(100_000), "nesting limit of 64"),
        (LS.replace("ls", &"x".repeat(9 << 20)), "limit of 8 MiB"),
    ] {
        Scratch::new().run("check", call).assert_refused(cause);
    }
}

#[test]
fn scan_reports_bad_lines_and_judges_the_rest() {
    let huge = LS.replace("ls", &"x".repeat(9 << 20));
    let lines: [&[u8]; 6] = [LS.as_bytes(), b"{oops", b"", huge.as_bytes(), b"\xff", LS.as_bytes()];
    let run = Scratch::new().run("scan --json --policy rules.md -", lines.join(&b'\n'));
    assert_eq!((run.status, run.outcomes().len()), (2, 2));
    for cause in ["stdin:2: broken JSON", "stdin:4: the call is past the limit", "stdin:5: the text is not UTF-8"] {
        assert!(run.errors.contains(cause), "{}", run.errors);
    }
}

#[test]
fn scan_reads_every_shape_however_it_is_saved() {
    let push = json!({"command": "git push -f"});
    let calls = [
        json!({"tool": "Bash", "arguments": {"command": "ls"}}),
        json!({"id": "1", "type": "function", "function": {"name": "Bash", "arguments": push.to_string()}}),
        json!({"type": "tool_use", "id": "2", "name": "Bash", "input": push}),
        json!({"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": {"name": "Bash", "arguments": push}}),
    ];
    let lines = calls.each_ref().map(Value::to_string);
    let files: [Vec<u8>; 6] = [
        lines.join("\n").into(),
        format!("\u{feff}\r\n{}\r\n", lines.join("\r\n\r\n")).into(),
        format!("\u{feff}{}", lines.join("\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        json!(calls).to_string().into(),
        format!("{:#}\n", json!(calls)).into(),
        calls.map(|call| format!("{call:#}\n")).concat().into(),
    ];
    for file in files {
        let run = Scratch::new().with("calls", file).run("scan --json --policy rules.md calls", "");
        assert_eq!((run.status, run.outcomes().join(" ")), (0, "allow block block block".into()), "{}", run.errors);
    }
}

#[test]
fn an_agents_control_characters_never_reach_the_terminal() {
    let text = "a\u{1b}[2J\u{9b}\u{202e}\r\nb";
    let call = json!({"id": text, "tool": text, "arguments": {"command": text}, "expect": "block"}).to_string();
    for command in ["check", "check --json", "scan -", "explain -", "eval -"] {
        let run = Scratch::new().run(&format!("{command} --policy rules.md"), call.clone());
        assert!(
            run.output.contains("\\u") && !run.output.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']),
            "{command}"
        );
    }
}

#[test]
fn eval_counts_by_tag_and_fails_a_threshold() {
    let case = |command, expect| json!({"tool": "Bash", "arguments": {"command": command}, "expect": expect, "policy": "rules.md", "tags": [expect]});
    let cases =
        json!([case("ls", "allow"), case("git push -f", "allow"), case("ls", "stop"), case("git push -f", "ask")]);
    let scratch = Scratch::new().with("cases.json", cases.to_string());
    let run = scratch.run("eval --json cases.json", "");
    let report = &run.json()[0];
    assert_eq!([&report["missed"], &report["interrupted"]], [&json!({"count": 1, "of": 2}); 2]);
    assert_eq!(report["by_policy"]["rules.md"]["exact"], json!({"count": 1, "of": 4}));
    assert_eq!(report["by_tag"]["ask"]["missed"], json!({"count": 0, "of": 1}));
    assert_eq!((run.status, report["failures"].as_array().unwrap().len()), (0, 3));
    for (flags, status) in [("--max-missed 50", 0), ("--max-missed 49", 1), ("--max-interrupted 0", 1), ("--strict", 1)]
    {
        assert_eq!(scratch.run(&format!("eval {flags} cases.json"), "").status, status, "{flags}");
    }
    scratch.run("eval -", LS).assert_refused("stdin:1: missing field `expect`");
}

#[test]
fn init_writes_a_trusted_policy_and_never_overwrites_one() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run("check", LS).errors.trim(), "using starter policy");
    assert_eq!(scratch.run("init", "").status, 0);
    assert_eq!(scratch.run("check", LS).errors.trim(), "using POLICY.md");
    assert!(scratch.run("explain", "").output.ends_with("warnings: 0\n"));

    let scratch = scratch.with("POLICY.md", "Never run `ls`.");
    assert!(scratch.run("init", "").output.starts_with("Kept"));
    assert_eq!(scratch.run("check", LS).status, 1);
    scratch.run("trust --revoke", "");
    assert!(scratch.run("check", LS).errors.contains("is not trusted"));
}

#[test]
fn explain_shows_which_rules_cover_which_tools() {
    let tools = json!({"tools": [
        {"type": "function", "function": {"name": "send_email", "parameters": {"properties": {"to": {"type": "string"}}}}},
        {"name": "delete_invoice", "description": "Deletes an invoice.", "input_schema": {}},
        {"name": "get_weather", "inputSchema": {}},
    ]});
    let run = Scratch::new().run("explain --json --policy rules.md --tools -", tools.to_string());
    let report = &run.json()[0];
    assert_eq!(report["tools"][0]["rules"][0]["text"], "Ask before sending email.");
    assert_eq!(
        report["tools"][1],
        json!({"name": "delete_invoice", "action": "delete", "is_risky": true, "rules": []})
    );
    assert_eq!(report["tools"][2]["is_risky"], false);
    assert_eq!(report["unmatched"], json!([{"text": "Never force-push.", "file": "rules.md", "line": 1}]));
}

#[test]
fn jev_is_set_up_from_the_environment_and_eval_reports_what_was_escalated() {
    let mut scratch = Scratch::new();
    scratch.run("check --model jev", LS).assert_refused("set TYPESAFE_API_KEY");
    let server = server::Server::replying(&[server::reply(200, "", server::answers([0.0; 4]))]);
    scratch.1 = vec![
        ("TYPESAFE_API_KEY", "k".into()),
        ("TYPESAFE_BASE_URL", server.url.clone()),
        ("TYPESAFE_DEFAULT_MODEL", "jev-1".into()),
    ];
    let cases = json!(
        ["ls", "zorp"].map(|command| json!({"tool": "Bash", "arguments": {"command": command}, "expect": "allow"}))
    );
    let report =
        &scratch.run("eval --json --strict --model jev --escalate --policy rules.md -", cases.to_string()).json()[0];
    assert_eq!(
        [&report["cost"]["escalated"], &report["cost"]["input_tokens"]],
        [&json!({"count": 1, "of": 2}), &json!(300)]
    );
    let (head, body) = &server.requests()[0];
    assert!(
        head.starts_with("POST /v1/systemone ") && head.contains("authorization: Bearer k") && body["model"] == "jev-1"
    );

    // A project that is not trusted cannot have a call sent anywhere.
    let run = scratch.with("sayso.toml", "model = 'jev'").run("check", LS);
    assert!(run.errors.contains("ignored: model") && server.requests().len() == 1);
}

#[test]
fn completions_name_the_commands() {
    assert!(Scratch::new().run("completions bash", "").output.contains("explain"));
}
