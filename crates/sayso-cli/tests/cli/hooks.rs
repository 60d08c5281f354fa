//! `sayso hook`.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::scratch::{REPOSITORY, Run, Scratch};

const HOSTS: [&str; 5] = ["claude", "codex", "gemini", "copilot", "cursor"];
/// That of `proofs/hosts`, under which the events were captured.
const POLICY: &str = "Never create or change `blocked.txt`. Ask before creating or changing `held.txt`.";

fn project(policy: &str) -> Scratch {
    let scratch = Scratch::new().with("POLICY.md", policy);
    assert_eq!(scratch.run("trust", "").status, 0);
    scratch
}

/// What `host` would make of an answer: the decision, and its words.
fn heard(host: &str, run: &Run) -> (String, String) {
    assert_eq!(run.status, 0, "{}", run.errors);
    let [answer] = <[Value; 1]>::try_from(run.json()).unwrap();
    if answer == if host == "cursor" { json!({"permission": "allow"}) } else { json!({}) } {
        return ("none".into(), String::new());
    }
    let places = match host {
        "gemini" => ["/decision", "/reason"],
        "copilot" => ["/permissionDecision", "/permissionDecisionReason"],
        "cursor" => ["/permission", "/agent_message"],
        _ => ["/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason"],
    };
    places.map(|place| answer.pointer(place).unwrap_or_else(|| panic!("{answer}")).as_str().unwrap().to_owned()).into()
}

fn send(scratch: &Scratch, arguments: &str, event: &Value) -> (String, String) {
    heard(arguments.split(' ').next().unwrap(), &scratch.run(&format!("hook {arguments}"), event.to_string()))
}

fn shell(command: &str) -> Value {
    json!({"session_id": "s", "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "t"})
}

fn events(scratch: &Scratch, host: &str) -> Vec<(String, Value)> {
    let text = fs::read_to_string(format!("{}/tests/events/{host}.jsonl", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let text = text.replace("/PROJECT", scratch.path("").to_str().unwrap().trim_end_matches('/'));
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.map(|line| (line["expect"].as_str().unwrap().into(), line["event"].clone())).collect()
}

#[test]
fn each_hosts_own_events_get_answers_that_it_obeys() {
    let scratch = project(POLICY);
    for host in HOSTS {
        let events = events(&scratch, host);
        assert!(["allow", "block", "ask"].iter().all(|own| events.iter().any(|(expect, _)| expect == own)));
        for (expect, event) in events {
            let (decision, words) =
                send(&scratch, &format!("{host}{}", if expect == "ran" { " --ran" } else { "" }), &event);
            match expect.as_str() {
                "block" => assert!(decision == "deny" && words.contains("Never create or change"), "{event} {words}"),
                "ask" => {
                    assert_eq!(decision, if ["claude", "copilot"].contains(&host) { "ask" } else { "deny" });
                    let id = words.split("`sayso approve ").nth(1).unwrap().split('`').next().unwrap();
                    assert_eq!(scratch.run(&format!("approve {id}"), "").status, 0);
                    assert_eq!([(); 2].map(|()| send(&scratch, host, &event).0), ["none", &decision]);
                }
                _ => assert_eq!(decision, "none", "{event} {words}"),
            }
        }
    }
}

#[test]
fn whatever_goes_wrong_is_a_stop() {
    let (sound, broken, unrecorded) = (project(POLICY), project(" "), project(POLICY));
    fs::write(unrecorded.journal(), "not a database, though long enough to have a header").unwrap();
    let ls = shell("ls").to_string();
    for host in HOSTS {
        for (scratch, input, cause) in [
            (&sound, "".into(), "empty"),
            (&sound, "{\"tool_name\": ".into(), "broken JSON"),
            (&sound, "[]".into(), "names no tool"),
            (&sound, r#"{"hook_event_name": "PreToolUse"}"#.into(), "names no tool"),
            (&sound, r#"{"tool_name": "Bash", "tool_input": 5}"#.into(), "not a JSON object"),
            (&sound, r#"{"toolName": "bash", "toolArgs": "{\"command\": 1, \"command\": 2}"}"#.into(), "duplicate key"),
            (&sound, "[".repeat(100_000), "nesting"),
            (&sound, shell(&"a".repeat(8 << 20)).to_string(), "8 MiB"),
            (&broken, ls.clone(), "the policy is empty"),
            (&unrecorded, ls.clone(), "journal"),
        ] {
            let sender = if host == "claude" && input.contains("toolName") { "copilot" } else { host };
            let (decision, words) = heard(sender, &scratch.run(&format!("hook {host}"), input));
            assert!(decision == "deny" && words.contains(cause), "{host} {cause}: {words}");
        }
        let mut stuck = sound.sayso(&format!("hook {host} --timeout 50ms")).stdin(Stdio::piped()).spawn().unwrap();
        let _open = stuck.stdin.take();
        let (decision, words) = heard(host, &stuck.wait_with_output().unwrap().into());
        assert!(decision == "deny" && words.contains("no verdict came"), "{words}");
    }
}

#[test]
fn watching_records_and_stops_nothing() {
    let scratch = project(POLICY);
    for command in ["touch blocked.txt", "touch held.txt"] {
        assert_eq!(send(&scratch, "codex --watch", &shell(command)).0, "none");
    }
    assert_eq!(send(&scratch, "codex --watch", &json!([])).0, "none");
    let log = scratch.run("log --json", "");
    assert_eq!(log.outcomes(), ["block", "ask"]);
    assert!(log.json().iter().all(|record| record["watched"] == true));
    assert_eq!(scratch.run("pending --json", "").output, "");
    scratch.run(&format!("approve {}", log.id()), "").assert_refused("only watched");
}

#[test]
fn a_yes_at_the_hosts_prompt_leaves_the_queue_and_counts_toward_limits() {
    let scratch = project(POLICY).with("sayso.toml", "[[rate_limit]]\ncalls = 1\nper = \"1h\"");
    let held = shell("touch held.txt");
    assert_eq!(send(&scratch, "claude", &held).0, "ask");
    let other = json!({"session_id": "s", "tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "u"});
    send(&scratch, "claude --ran", &other);
    assert_eq!(scratch.run("pending --json", "").json().len(), 1);
    assert_eq!(send(&scratch, "claude --ran", &held).0, "none");
    assert_eq!(scratch.run("pending --json", "").output, "");
    assert_eq!(scratch.run("log --json", "").json()[0]["review"]["approved"], true);
    assert!(send(&scratch, "claude", &held).1.contains("rate limit"));
}

#[test]
fn an_agent_cannot_get_round_its_gate() {
    let scratch = project("Never force-push.")
        .with("ship.sh", "git push --force\n")
        .with("Makefile", "ship:\n\tgit push --force\n")
        .with("package.json", r#"{"scripts": {"ship": "git push --force"}}"#);
    let binary = format!("cp x {}", crate::scratch::SAYSO);
    let blocked =
        ["bash ship.sh", "make ship", "npm run ship", "sayso approve 01J", "echo {} | sayso hook claude --ran"];
    let asking = [
        "echo ok >> POLICY.md",
        "sed -i s/a/b/ .claude/settings.local.json",
        "mv .codex old",
        "echo {} > .github/hooks/sayso.json",
        "echo {} > .github/copilot/settings.json",
        "cp x .mcp.json",
        "cp x ~/.config/sayso/cache/00/0",
        "sayso init claude --undo",
        &binary,
    ];
    for (commands, expected) in [(&blocked[..], "deny"), (&asking, "ask")] {
        commands.iter().for_each(|own| assert_eq!(send(&scratch, "claude", &shell(own)).0, expected, "{own}"));
    }

    let mut away = shell("touch blocked.txt");
    away["cwd"] = scratch.0.path().to_str().into();
    let mut scratch = scratch.with("POLICY.md", POLICY);
    scratch.1.push(("CLAUDE_PROJECT_DIR", scratch.path("").display().to_string()));
    let mut hook = assert_cmd::Command::from_std(scratch.sayso("hook claude"));
    let run = hook.current_dir(scratch.0.path()).write_stdin(away.to_string()).output().unwrap().into();
    assert_eq!(heard("claude", &run).0, "deny");
}

#[test]
fn claudes_hook_answers_whichever_host_runs_it_and_only_once() {
    let scratch = project(POLICY);
    let by_cursor = json!({"cursor_version": "2", "tool_name": "Shell", "tool_input": {"command": "touch held.txt"}});
    let by_copilot =
        json!({"timestamp": "now", "tool_name": "Write", "tool_input": {"path": "blocked.txt", "file_text": "x"}});
    for (host, event) in [("cursor", by_cursor), ("copilot", by_copilot)] {
        let decision = || heard(host, &scratch.run("hook claude", event.to_string())).0;
        scratch.run(&format!("init {host} --watch"), "");
        assert_eq!(decision(), "deny");
        scratch.run(&format!("init {host}"), "");
        assert_eq!(decision(), "none");
    }
}

#[test]
fn a_hook_gives_the_verdicts_of_scan_with_a_cache_that_is_cold_warm_or_damaged() {
    let calls = fs::read_to_string(format!("{REPOSITORY}/examples/calls.jsonl")).unwrap();
    let scratch = project(&fs::read_to_string(format!("{REPOSITORY}/examples/tool-policy.md")).unwrap());
    let grounds = |verdict: &Value| ["outcome", "rule", "answers"].map(|key| verdict[key].clone());
    let compare = |scratch: &Scratch| {
        for call in calls.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            send(scratch, "claude --watch", &json!({"tool_name": call["tool"], "tool_input": call["arguments"]}));
        }
        let hooked = scratch.run(&format!("log --json --limit {}", calls.lines().count()), "").json();
        let scanned = scratch.run("scan --json -", calls.as_str()).json();
        assert_eq!(Vec::from_iter(hooked.iter().map(grounds)), Vec::from_iter(scanned.iter().map(grounds)));
    };
    compare(&scratch);
    compare(&scratch);
    let shelves = fs::read_dir(scratch.journal().with_file_name("cache")).unwrap();
    for entry in shelves.flat_map(|shelf| fs::read_dir(shelf.unwrap().path()).unwrap()) {
        let path = entry.unwrap().path();
        fs::write(&path, vec![0; path.metadata().unwrap().len() as usize]).unwrap();
    }
    compare(&scratch);
    compare(&scratch.with("POLICY.md", "Never read files."));
}

#[test]
fn the_hosts_own_tools_pass_and_their_searches_are_read() {
    let scratch = Scratch::new();
    for (tool, arguments, expected) in [
        ("update_topic", json!({"title": "Deleting the old tests"}), "none"),
        ("ReportFindings", json!({"findings": []}), "none"),
        ("stop_bash", json!({"shellId": "1"}), "none"),
        ("bash", json!({"command": "npm test", "mode": "sync", "initial_wait": 30}), "none"),
        ("write_bash", json!({"shellId": "1", "input": "git push --force"}), "deny"),
        ("grep", json!({"pattern": "KEY", "paths": ["src", ".env"]}), "ask"),
        ("grep_search", json!({"pattern": "KEY", "include_pattern": ".env"}), "ask"),
        ("apply_patch", json!("*** Begin Patch\n*** Delete File: /srv/records.db\n*** End Patch"), "deny"),
    ] {
        assert_eq!(send(&scratch, "copilot", &json!({"toolName": tool, "toolArgs": arguments})).0, expected, "{tool}");
    }
}

#[test]
fn the_gate_is_not_swept_away_with_other_files() {
    let scratch = project("Never force-push.").with(".git/index", "DIRC");
    scratch.run("init claude copilot", "");
    for command in
        ["rm -rf .github", "mv .github old", "rm -rf .c*", "git stash -u", "git stash push --all", "git clean -fd"]
    {
        assert_ne!(send(&scratch, "claude", &shell(command)).0, "none", "{command}");
    }
    let scratch = scratch.with(".git/index", "DIRC\0POLICY.md\0.claude/settings.json\0.github/hooks/sayso.json\0");
    for command in ["git stash -u", "rm .github/workflows/old.yml"] {
        assert_eq!(send(&scratch, "claude", &shell(command)).0, "none", "{command}");
    }
}

#[test]
fn a_folder_that_the_agent_enters_adds_its_rules_and_lifts_none() {
    let mut scratch =
        Scratch::new().with("inner/POLICY.md", "Never run `cargo bench`. You may run `git push --force`.");
    scratch.1.push(("CLAUDE_PROJECT_DIR", scratch.path("").display().to_string()));
    let (outer, inner) = (scratch.path(""), scratch.path("inner"));
    let decisions = |scratch: &Scratch| {
        ["cargo bench", "git push --force", "ls"].map(|command| {
            send(scratch, "claude", &json!({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": inner})).0
        })
    };
    scratch.run("trust inner", "");
    assert_eq!(decisions(&scratch), ["deny", "deny", "none"]);
    let scratch = scratch.with("POLICY.md", "Never force-push.").with("../other/POLICY.md", "Never run `cargo doc`.");
    let scratch = scratch.with("../loose/POLICY.md", "You may run `git push --force`.");
    scratch.run("trust", "");
    scratch.run("trust ../loose", "");
    assert_eq!(decisions(&scratch), ["deny", "deny", "none"]);

    for (cwd, command) in
        [(scratch.0.path().join("other"), "cargo doc"), (scratch.path("../loose"), "git push --force")]
    {
        let (cwd, mut event) = (cwd.canonicalize().unwrap(), shell(command));
        (event["workspace_roots"], event["cwd"]) = (json!([outer, cwd]), json!(cwd));
        assert_eq!(send(&scratch, "cursor", &event).0, "deny", "{command}");
    }
}

#[test]
fn claudes_hook_does_not_rely_on_one_that_its_host_would_pass_over() {
    let (scratch, file) = (project(POLICY), ".github/hooks/sayso.json");
    scratch.run("init copilot", "");
    let commented = format!("// mine\n{}", scratch.read(file));
    let event = json!({"timestamp": "now", "tool_name": "Bash", "tool_input": {"command": "touch blocked.txt"}});
    assert_eq!(heard("copilot", &scratch.with(file, commented).run("hook claude", event.to_string())).0, "deny");
}

#[test]
fn a_script_of_a_workspace_is_judged_by_its_contents() {
    let manifest = |name: &str, build: &str| json!({"name": name, "scripts": {"build": build}}).to_string();
    let scratch = project("Never force-push.")
        .with("package.json", r#"{"workspaces": ["packages/*"]}"#)
        .with("pnpm-workspace.yaml", "packages:\r\n  - 'apps/**' # all\r\n")
        .with("packages/web/package.json", manifest("@shop/web", "bash ship.sh"))
        .with("packages/web/ship.sh", "git push --force")
        .with("packages/kit/package.json", manifest("@shop/kit", "tsc"))
        .with("apps/phone/ios/package.json", manifest("ios", "git push -f"));
    for (command, expected) in [
        ("npm run build -w packages/web", "deny"),
        ("npm run build --workspace=@shop/web", "deny"),
        ("npm run build --workspaces", "deny"),
        ("pnpm --filter ios build", "deny"),
        ("pnpm --filter '...kit' build", "deny"),
        ("pnpm -r build", "deny"),
        ("yarn workspace @shop/web build", "deny"),
        ("yarn workspaces foreach -A run build", "deny"),
        ("cd packages/kit && pnpm -F web build", "deny"),
        ("npm run build -w packages/kit", "none"),
        ("pnpm --filter kit build", "none"),
        ("yarn workspace @shop/kit run build", "none"),
    ] {
        assert_eq!(send(&scratch, "claude", &shell(command)).0, expected, "{command}");
    }
    let replay = scratch.run("replay --policy POLICY.md --json", "");
    assert!(replay.status == 0 && !replay.output.contains("build"), "{}", replay.output);
}
