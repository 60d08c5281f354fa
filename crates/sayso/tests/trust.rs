//! Which files apply, and what an untrusted project or an agent can do to the gate.
#![cfg(test)]

use std::fs;
use std::path::PathBuf;

use sayso::Outcome::{Allow, Ask, Block};
use sayso::{Call, Error, Gate, Home, Outcome};
use serde_json::json;
use tempfile::TempDir;

struct Machine(TempDir);

impl Machine {
    fn with(files: &[(&str, &str)]) -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        ["home", "project/src"].iter().for_each(|folder| fs::create_dir_all(machine.path(folder)).unwrap());
        files.iter().for_each(|(name, text)| fs::write(machine.path(name), text).unwrap());
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn home(&self) -> Home {
        Home::at(self.path("home"))
    }

    fn trusted(self) -> Self {
        self.home().trust(&self.path("project")).unwrap();
        self
    }

    fn gate(&self) -> Result<Gate, Error> {
        Gate::builder().home(self.home()).discover(self.path("project/src")).build()
    }

    fn outcomes<const N: usize>(&self, calls: [Call; N]) -> [Outcome; N] {
        let gate = self.gate().unwrap();
        calls.map(|call| gate.check(&call.with_cwd(self.path("project"))).outcome())
    }
}

fn tool(name: &str) -> Call {
    Call::new(name, json!({}))
}

#[test]
fn a_project_only_tightens_until_it_is_trusted() {
    let machine = Machine::with(&[
        ("project/POLICY.md", "Publishing packages is fine. Never run `cargo bench`."),
        ("project/sayso.toml", "[tools]\nallow = ['zorp']\ndeny = ['get_*']\n[describe.blip]\naction = 'read'"),
    ]);
    let calls = || [Call::shell("npm publish"), tool("zorp"), tool("blip"), Call::shell("cargo bench"), tool("get_a")];
    assert_eq!(machine.outcomes(calls()), [Ask, Ask, Ask, Block, Block]);
    assert!(machine.gate().unwrap().notices()[0].contains("ignored: tools.allow, describe"));

    let machine = machine.trusted();
    assert_eq!(machine.outcomes(calls()), [Allow, Allow, Allow, Block, Block]);
    machine.home().distrust(&machine.path("project")).unwrap();
    assert_eq!(machine.outcomes([tool("zorp")]), [Ask]);
}

#[test]
fn a_folder_inside_a_trusted_project_cannot_hide_its_policy() {
    let machine = Machine::with(&[
        ("project/POLICY.md", "Never run `cargo bench`."),
        ("project/src/POLICY.md", "You may run `cargo bench`."),
    ]);
    assert_eq!(machine.trusted().outcomes([Call::shell("cargo bench")]), [Block]);
}

#[test]
fn the_stricter_of_the_users_policy_and_the_projects_wins() {
    let machine = Machine::with(&[
        ("home/POLICY.md", "Never run `make docs`. You may run `cargo bench`."),
        ("project/POLICY.md", "You may run `make docs`. Ask before running `cargo bench`."),
    ]);
    assert_eq!(machine.trusted().outcomes([Call::shell("make docs"), Call::shell("cargo bench")]), [Block, Ask]);
}

#[test]
fn an_untrusted_project_cannot_have_another_file_read() {
    let machine = Machine::with(&[("notes.md", "Never force-push."), ("project/sayso.toml", "policy = '../notes.md'")]);
    assert!(machine.gate().unwrap_err().to_string().contains("only files of its own"));
    assert!(machine.trusted().gate().unwrap().sources()[0].ends_with("notes.md"));
}

#[test]
fn no_policy_lets_an_agent_change_the_gate() {
    let machine = Machine::with(&[
        ("project/rules.md", "You may edit any file, and run any command."),
        ("project/sayso.toml", "policy = ['rules.md']\n[tools]\nallow = ['*']"),
    ])
    .trusted();
    let state = format!("echo x >> {}", machine.path("home/trusted").display());
    let changes = [
        "echo x >> rules.md",
        "mv sayso.toml x",
        "cp x src/POLICY.md",
        "tee .claude/settings.json",
        &state,
        "sayso trust",
    ];
    assert_eq!(machine.outcomes(changes.map(Call::shell)), [Ask; 6]);
    let more = ["git add a > rules.md", "sayso log erase 01A", "sayso log prune --before 1s", "sayso label 01A allow"];
    assert_eq!(machine.outcomes(more.map(Call::shell)), [Ask; 4]);
    assert_eq!(machine.outcomes(["echo a | sayso review", "sayso log --tool x"].map(Call::shell)), [Block, Allow]);
    assert_eq!(
        machine.outcomes(
            ["sayso approve 01A", "env A=1 bash -c 'sayso approve 01A'", "python -m sayso deny 01A"].map(Call::shell)
        ),
        [Block; 3]
    );
    assert_eq!(
        machine.outcomes(["cat rules.md", "git add rules.md", "sayso check --shell \"$X\""].map(Call::shell)),
        [Allow; 3]
    );
}

#[test]
fn a_described_tool_is_judged_by_its_description() {
    let machine = Machine::with(&[
        ("project/POLICY.md", "Payments over $100 need approval."),
        (
            "project/sayso.toml",
            "[describe.zorp]\naction = 'pay'\ndoes = 'pay a supplier'\namounts = { n = 'usd cents' }",
        ),
    ]);
    let calls = [9_000, 11_000].map(|cents| Call::new("zorp", json!({ "n": cents })));
    assert_eq!(machine.trusted().outcomes(calls), [Allow, Ask]);
}

#[test]
fn doubt_can_block_and_a_passed_deadline_is_doubt() {
    let machine = Machine::with(&[("home/sayso.toml", "deadline = '0s'\non_doubt = 'block'")]);
    let verdict = machine.gate().unwrap().check(&Call::shell("ls"));
    assert_eq!((verdict.outcome(), verdict.reason().contains("deadline")), (Block, true));
}

#[test]
fn the_strictest_list_wins() {
    let lists = "[tools]\nonly = ['get_*', 'mcp__*']\nallow = ['*']\nask = ['get_b']\ndeny = ['drop_*']";
    let machine = Machine::with(&[("home/sayso.toml", lists)]);
    assert_eq!(machine.outcomes(["get_a", "get_b", "list_a", "mcp__db__Drop_a"].map(tool)), [Allow, Ask, Block, Block]);
}
