//! A project folder with a home of its own, and the binary run in it.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const SAYSO: &str = env!("CARGO_BIN_EXE_sayso");
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub const LS: &str = r#"{"tool": "Bash", "arguments": {"command": "ls"}}"#;

/// A folder, and the variables that commands in it get.
pub struct Scratch(pub TempDir, pub Vec<(&'static str, String)>);

pub struct Run {
    pub status: i32,
    pub output: String,
    pub errors: String,
}

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap(), Vec::new());
        fs::create_dir(scratch.0.path().join("project")).unwrap();
        scratch.with("rules.md", "Never force-push. Ask before sending email.")
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("project").join(name)
    }

    pub fn journal(&self) -> PathBuf {
        self.0.path().join(".config/sayso/journal.db")
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.0.path()).env("SAYSO_HOME", self.0.path().join(".config/sayso"));
        command.envs(self.1.clone()).current_dir(self.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `sayso` with arguments that are separated by spaces. `_` stands for a space, and `@` for the repository.
    pub fn sayso(&self, arguments: &str) -> Command {
        let mut command = self.command(SAYSO);
        command.args(arguments.split(' ').map(|word| word.replace('_', " ").replace('@', REPOSITORY)));
        command
    }

    pub fn run(&self, arguments: &str, input: impl Into<Vec<u8>>) -> Run {
        assert_cmd::Command::from_std(self.sayso(arguments)).write_stdin(input).output().unwrap().into()
    }
}

impl From<Output> for Run {
    fn from(result: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: result.status.code().unwrap_or(-1), output: text(result.stdout), errors: text(result.stderr) }
    }
}

impl Run {
    pub fn id(&self) -> String {
        self.json()[0]["id"].as_str().unwrap().into()
    }

    pub fn json(&self) -> Vec<Value> {
        self.output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn outcomes(&self) -> Vec<String> {
        self.json().iter().map(|verdict| verdict["outcome"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn assert_refused(&self, cause: &str) {
        assert!(self.status == 2 && self.output.is_empty() && self.errors.contains(cause), "{}", self.errors);
    }
}
