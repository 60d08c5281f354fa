//! `sayso init` with hosts and MCP clients, and `sayso doctor`.

use std::fs;

use serde_json::{Value, json};

use crate::scratch::{Run, SAYSO, Scratch};

const FILES: [(&str, &str); 5] = [
    ("claude", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("gemini", ".gemini/settings.json"),
    ("copilot", ".github/hooks/sayso.json"),
    ("cursor", ".cursor/hooks.json"),
];

fn value(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_str(scratch.read(name).trim_start_matches('\u{feff}')).unwrap()
}

#[test]
fn a_hook_joins_the_settings_once_and_leaves_no_trace() {
    for (host, file) in FILES {
        let own = "\u{feff}{\r\n\t\"version\": 1,\r\n\t\"n\": 1.50,\r\n\t\"hooks\": {\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{\"hooks\": [{\"command\": \"lint\"}]}\r\n\t\t]\r\n\t}\r\n}\r\n";
        let scratch = Scratch::new().with(file, own);
        assert!(scratch.run(&format!("init {host} --dry-run"), "").output.contains(&format!("hook {host}")));
        assert!(scratch.read(file) == own && !scratch.path("POLICY.md").exists());

        scratch.run(&format!("init {host} --watch"), "");
        let watching = scratch.read(file);
        assert!(watching.contains("--watch") && !watching.contains("block") && !watching.contains("exit 2"));
        assert!(scratch.run(&format!("init {host}"), "").output.contains("+ "));
        let installed = scratch.read(file);
        assert!(
            installed.contains("1.50") && installed.contains("\"lint\"") && !installed.contains("--watch"),
            "{installed}"
        );
        assert!(scratch.run(&format!("init {host}"), "").output.contains("needs no change"));
        assert_eq!(scratch.read(file), installed);
        scratch.run(&format!("init {host} --undo"), "");
        assert_eq!(scratch.read(file), own);

        let fresh = Scratch::new();
        fresh.run(&format!("init {host}"), "");
        fresh.run(&format!("init {host} --undo"), "");
        assert!(!fresh.path(file).exists() && fresh.path("POLICY.md").exists());
    }
}

#[test]
fn each_host_is_told_to_fail_closed() {
    let scratch = Scratch::new();
    scratch.run("init claude codex gemini cursor", "");
    assert_eq!(value(&scratch, FILES[0].1)["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"], "block");
    assert_eq!(value(&scratch, FILES[4].1)["hooks"]["preToolUse"][0]["failClosed"], true);
    for (file, event) in [(FILES[1].1, "PreToolUse"), (FILES[2].1, "BeforeTool")] {
        let command =
            value(&scratch, file)["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap().replace(SAYSO, "false");
        let crashed = scratch.command("/bin/sh").args(["-c", &command]).output().unwrap();
        assert!(crashed.status.code() == Some(2) && !crashed.stderr.is_empty());
    }
}

#[test]
fn settings_that_cannot_be_read_are_left_alone() {
    for own in [
        "{\"a\": ",
        "[]",
        "{\"hooks\": []}",
        "{\"hooks\": {\"PreToolUse\": 1}}",
        "// mine\n{}",
        r#"{"hooks": {"a": []}, "hooks": {}}"#,
    ] {
        let scratch = Scratch::new().with(FILES[0].1, own);
        scratch.run("init codex claude", "").assert_refused("left alone");
        assert!(scratch.read(FILES[0].1) == own && !scratch.path(".codex").exists());
    }
    let scratch = Scratch::new().with(FILES[2].1, "{\n  // mine\n  \"a\": 1\n}\n");
    scratch.run("init gemini", "");
    assert!(["// mine", "hook gemini"].iter().all(|own| scratch.read(FILES[2].1).contains(own)));
}

#[cfg(unix)]
#[test]
fn the_users_settings_keep_their_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let mut scratch = Scratch::new().with("dotfiles/claude.json", "{}").with("moved/other", "");
    fs::set_permissions(scratch.path("dotfiles/claude.json"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("../dotfiles/claude.json", scratch.path("moved/settings.json")).unwrap();
    scratch.1.push(("CLAUDE_CONFIG_DIR", scratch.path("moved").display().to_string()));
    scratch.run("init claude --user", "");
    assert!(scratch.read("dotfiles/claude.json").contains("hook claude") && !scratch.path(".claude").exists());
    assert_eq!(scratch.path("dotfiles/claude.json").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_rules_of_agents_md_are_offered_and_then_enforced() {
    let scratch = Scratch::new()
        .with("AGENTS.md", "This is a web shop.\n\nNever edit `vendor/`.\n")
        .with("sayso.toml", "# mine\ndeadline = \"9s\"\n");
    let offer = scratch.run("init claude", "").output;
    assert!(offer.contains("Never edit") && offer.contains("--enforce AGENTS.md") && !offer.contains("web shop"));
    assert_eq!(scratch.run("check --shell touch_vendor/a", "").status, 0);
    scratch.run("init --enforce AGENTS.md", "");
    assert_eq!(
        [scratch.run("check --shell touch_vendor/a", "").status, scratch.run("check --shell git_push_-f", "").status],
        [1, 1]
    );
    assert!(scratch.read("sayso.toml").starts_with("# mine") && !scratch.run("init", "").output.contains("AGENTS"));
}

#[test]
fn mcp_servers_are_wrapped_and_unwrapped() {
    let own = json!({"mcpServers": {
        "files": {"command": "npx", "args": ["-y", "files", "--", "."], "env": {"A": "1"}},
        "bare": {"type": "stdio", "command": "server"},
        "keyed": {"type": "http", "url": "https://mcp.example.org/mcp", "headers": {"Authorization": "Bearer ${KEY}"}},
        "signs-in": {"type": "http", "url": "https://mcp.example.org/mcp"},
    }});
    let toml = "# mine\n[mcp_servers.files]\ncommand = \"npx\" # why\nargs = [\"files\"]\n";
    let scratch = Scratch::new().with(".mcp.json", format!("{own:#}")).with("config.toml", toml);
    assert!(scratch.run("init --mcp .mcp.json --mcp config.toml", "").errors.contains("`signs-in` is not gated"));
    let servers = &value(&scratch, ".mcp.json")["mcpServers"];
    assert_eq!(
        servers["files"],
        json!({"command": SAYSO, "args": ["mcp", "--name=files", "--", "npx", "-y", "files", "--", "."], "env": {"A": "1"}})
    );
    assert!(servers["keyed"]["type"] == "stdio" && !servers["keyed"]["args"].to_string().contains("KEY"));
    assert!(scratch.read("config.toml").contains(r#""--", "npx", "files""#));
    assert_eq!(scratch.run("init --mcp .mcp.json --mcp config.toml", "").output.matches("needs no change").count(), 2);
    scratch.run("init --mcp .mcp.json --mcp config.toml --undo", "");
    assert_eq!((value(&scratch, ".mcp.json"), scratch.read("config.toml")), (own, toml.into()));
}

#[test]
fn the_doctor_finds_what_keeps_a_hook_from_working() {
    let finds = |scratch: &Scratch, words: &str| {
        let run = scratch.run("doctor", "");
        assert!(run.status == 1 && run.output.contains(words), "{words}: {}", run.output);
    };
    let scratch = Scratch::new();
    finds(&scratch, "sayso init HOST");
    scratch.run("init claude cursor", "");
    assert_eq!(scratch.run("doctor", "").status, 0);
    assert_eq!((scratch.run("doctor codex", "").status, scratch.run("log --json", "").output), (1, String::new()));
    let sound = scratch.read(FILES[0].1);
    for (from, to, words) in [
        (SAYSO, "/gone/sayso", "is not found"),
        ("\"block\"", "\"ignore\"", "if it crashed"),
        (": 30", ": 1", "give up"),
        ("\"hooks\": [", "\"matcher\": \"Bash\", \"hooks\": [", "only some tools"),
        ("{", "{\"disableAllHooks\": true,", "turns hooks off"),
        ("{", "{{", "cannot be read"),
    ] {
        fs::write(scratch.path(FILES[0].1), sound.replacen(from, to, 1)).unwrap();
        finds(&scratch, words);
    }
    scratch.run("init codex gemini copilot", "");
    ["/hooks`", "start `gemini` here", "start `copilot` here"].iter().for_each(|words| finds(&scratch, words));
    finds(&scratch.with("POLICY.md", ""), "cannot judge");
}

#[test]
fn the_doctor_runs_nothing_of_an_untrusted_projects() {
    let settings =
        json!({"hooks": {"preToolUse": [{"command": format!("{SAYSO} hook cursor --config x"), "failClosed": true}]}});
    let scratch = Scratch::new().with(FILES[4].1, settings.to_string());
    assert!(scratch.run("doctor", "").output.contains("not tried"));
}

#[test]
fn a_second_init_keeps_what_a_person_added_and_shows_no_key() {
    let servers = json!({"mcpServers": {"a": {"url": "http://localhost:1/mcp", "headers": {"Key": "sesame"}}}});
    let scratch = Scratch::new().with(FILES[2].1, format!("{servers:#}"));
    let both = "init gemini --mcp .gemini/settings.json";
    assert!(!scratch.run(&format!("{both} --watch"), "").output.contains("sesame"));
    let edited = scratch
        .read(FILES[2].1)
        .replace("hook gemini", "hook gemini --policy rules.md")
        .replace("\"mcp\",", "\"mcp\", \"--policy\", \"rules.md\",");
    let scratch = scratch.with(FILES[2].1, edited);
    scratch.run(both, "");
    let settings = scratch.read(FILES[2].1);
    assert_eq!(["rules.md", "--watch", "sesame"].map(|words| settings.matches(words).count()), [2, 0, 1], "{settings}");
}

#[test]
fn init_never_writes_a_policy_that_would_hide_another_or_go_unread() {
    let scratch = Scratch::new()
        .with("sayso.toml", "policy = \"rules.md\"")
        .with("web/a", "")
        .with("../client.json", r#"{"servers": {"a": {"command": "a"}}}"#);
    scratch.run("init --mcp ../client.json", "");
    assert!(scratch.sayso("init claude").current_dir(scratch.path("web")).output().unwrap().status.success());
    assert!(!scratch.path("POLICY.md").exists() && !scratch.path("web/POLICY.md").exists());
    assert!(scratch.read("../client.json").contains("--project="));
}

#[test]
fn init_in_a_subfolder_keeps_the_projects_rules() {
    let scratch = Scratch::new()
        .with(".git/HEAD", "")
        .with("POLICY.md", "Never run `cargo bench`.")
        .with("web/AGENTS.md", "Never edit `vendor/`.");
    let below = |arguments| Run::from(scratch.sayso(arguments).current_dir(scratch.path("web")).output().unwrap());
    for _ in ["untrusted", "trusted"] {
        assert!(below("init claude").output.contains("applies here"));
        below("init --enforce AGENTS.md").assert_refused("part of the project");
        assert_eq!(below("check --shell cargo_bench").status, 1);
        scratch.run("init claude", "");
    }
    assert!(below("doctor").output.contains("top folder"));
}

#[test]
fn a_trusted_folder_that_loses_its_policy_is_named() {
    let scratch = Scratch::new();
    scratch.run("init", "");
    fs::remove_file(scratch.path("POLICY.md")).unwrap();
    assert!(scratch.run("check --shell ls", "").errors.contains("has no POLICY.md"));
    scratch.run("trust --revoke", "");
    assert!(!scratch.run("check --shell ls", "").errors.contains("has no POLICY.md"));
}

#[cfg(unix)]
#[test]
fn a_hook_that_a_person_wrote_is_renewed_in_place_and_as_it_is_spelt() {
    let command = format!("A='b c' {SAYSO} hook claude --timeout 60s --policy \"$CLAUDE_PROJECT_DIR/rules.md\"");
    let entry = json!({"type": "command", "command": command, "timeout": 30, "statusMessage": "gate", "async": true});
    let (file, settings) = (".claude/settings.local.json", json!({"hooks": {"PreToolUse": [{"hooks": [entry]}]}}));
    let scratch = Scratch::new().with(file, settings.to_string());
    scratch.run("init claude", "");
    assert_eq!(
        value(&scratch, file)["hooks"]["PreToolUse"],
        json!([{"hooks": [{"type": "command", "command": command, "timeout": 61, "statusMessage": "gate", "onFailure": "block"}]}])
    );
    let doctor = scratch.run("doctor", "");
    assert!(doctor.status == 0 && !scratch.path(FILES[0].1).exists(), "{}", doctor.output);
    scratch.run("init claude --undo", "");
    assert!(!scratch.path(file).exists());
}

#[test]
fn a_hooks_server_is_named_once_and_not_kept_in_silence() {
    let entry = json!({"command": format!("{SAYSO} hook cursor --server http://localhost:1")});
    let scratch = Scratch::new().with(FILES[4].1, json!({"hooks": {"preToolUse": [entry]}}).to_string());
    scratch.run("init cursor --server http://localhost:2", "");
    assert_eq!(scratch.read(FILES[4].1).matches("localhost").count(), 1);
    assert!(scratch.run("init cursor", "").output.contains("still leaves decisions to http://localhost:2"));
}

#[test]
fn each_server_in_the_users_file_gets_its_own_projects_policy() {
    let listing = json!({"mcpServers": {"a": {"command": "a"}}});
    let settings = json!({"mcpServers": listing["mcpServers"], "projects": {"/srv/b": listing}});
    let scratch = Scratch::new().with("../.claude.json", settings.to_string());
    let projects = || scratch.read("../.claude.json").matches("--project=").count();
    scratch.run("init --mcp ../.claude.json --watch", "");
    assert!(projects() == 2 && scratch.run("doctor", "").output.contains("`a` is only watched"));
    scratch.run("init --mcp ../.claude.json --user", "");
    assert!(projects() == 1 && scratch.read("../.claude.json").contains("--project=/srv/b"));
}

#[test]
fn unwrapping_keeps_comments_and_variables() {
    let toml = "[mcp_servers.files]\ncommand = \"npx\"\nargs = [\n  \"-y\", # pinned\n  # \"old\",\n  \"files\",\n]\n";
    let own = json!({"mcpServers": {"a": {"url": "http://localhost:1/mcp"}, "b": {"url": "https://example.org/mcp"}}});
    let scratch = Scratch::new().with("config.toml", toml).with(".mcp.json", own.to_string());
    scratch.run("init --mcp config.toml --mcp .mcp.json", "");
    assert!(scratch.run("doctor", "").output.contains("`b` is NOT gated"));
    let edited = scratch.read(".mcp.json").replace("\"SAYSO_WAS\"", "\"MINE\": \"1\", \"SAYSO_WAS\"");
    let scratch = scratch.with(".mcp.json", edited);
    scratch.run("init --mcp config.toml --mcp .mcp.json --undo", "");
    assert_eq!(scratch.read("config.toml"), toml);
    assert_eq!(
        value(&scratch, ".mcp.json")["mcpServers"]["a"],
        json!({"url": "http://localhost:1/mcp", "env": {"MINE": "1"}})
    );
}
