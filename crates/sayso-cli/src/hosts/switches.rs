//! The hosts' own settings that keep an installed hook from running, in silence.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Host, Scope, hooks};
use crate::edit::{self, Settings};

/// The files of these names, the user's and then the project's, with what they hold.
fn files(host: Host, project: &Path, of_user: &[&str], of_project: &[&str]) -> Vec<(PathBuf, Value)> {
    let folder = host.folder(&Scope::User).unwrap_or_default();
    let paths = of_user.iter().map(|name| folder.join(name)).chain(of_project.iter().map(|name| project.join(name)));
    paths.filter_map(|path| Some((path.clone(), Settings::read(&path).ok()?.value))).collect()
}

/// Advice for each file that sets `pointer` to `value`.
fn set(files: &[(PathBuf, Value)], pointer: &str, value: bool) -> Vec<String> {
    let key = pointer.trim_start_matches('/').replace('/', ".");
    let setting = files.iter().filter(|(_, settings)| settings.pointer(pointer) == Some(&json!(value)));
    setting.map(|(path, _)| format!("`{key}` in {} turns hooks off; remove it", edit::shown(path))).collect()
}

fn all<'a>(files: &'a [(PathBuf, Value)], pointer: &'a str) -> impl Iterator<Item = &'a Value> {
    files.iter().filter_map(move |(_, settings)| settings.pointer(pointer))
}

fn members<'a>(files: &'a [(PathBuf, Value)], pointer: &'a str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    all(files, pointer).filter_map(Value::as_object).flatten()
}

fn texts<'a>(files: &'a [(PathBuf, Value)], pointer: &'a str) -> impl Iterator<Item = &'a str> {
    all(files, pointer).filter_map(Value::as_array).flatten().filter_map(Value::as_str)
}

/// Each reason why the hook of `scope` would not run in `project`, with what to do.
pub fn off(host: Host, scope: &Scope, project: &Path) -> Vec<String> {
    const CLAUDE: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
    let (mut reasons, is_trusted) = match host {
        Host::Claude => (set(&files(host, project, &["settings.json"], &CLAUDE), "/disableAllHooks", true), true),
        Host::Codex => codex(scope, project),
        Host::Gemini => gemini(project),
        Host::Copilot => {
            let own = [".github/copilot/settings.json", ".github/copilot/settings.local.json"];
            let config = files(host, project, &["config.json"], &[]);
            let is_trusted = texts(&config, "/trustedFolders").any(|folder| project.starts_with(folder));
            let settings = files(host, project, &["config.json", "settings.json"], &[own, CLAUDE].concat());
            (set(&settings, "/disableAllHooks", true), is_trusted)
        }
        Host::Cursor => (Vec::new(), true),
    };
    if !is_trusted && *scope != Scope::User {
        reasons.push(format!(
            "it runs a project's hooks only in a folder that it trusts; start `{host}` here, and say yes"
        ));
    }
    reasons
}

fn codex(scope: &Scope, project: &Path) -> (Vec<String>, bool) {
    let both = files(Host::Codex, project, &["config.toml"], &[".codex/config.toml"]);
    let mut reasons = [set(&both, "/features/hooks", false), set(&both, "/features/codex_hooks", false)].concat();
    let config = files(Host::Codex, project, &["config.toml"], &[]);
    let file = Host::Codex.hooks_file(scope).unwrap_or_default();
    let (start, hash) = (format!("{}:pre_tool_use:", file.display()), codex_hash(&file));
    let is_on =
        |state: &Value| state.get("trusted_hash") == Some(&json!(hash)) && state.get("enabled") != Some(&json!(false));
    if !members(&config, "/hooks/state").any(|(key, state)| key.starts_with(&start) && is_on(state)) {
        reasons.push(
            "it skips a new or changed hook until you trust it; start `codex`, and trust Sayso's in `/hooks`".into(),
        );
    }
    let trusts = |(folder, own): (&String, &Value)| {
        project.starts_with(folder) && own.get("trust_level") == Some(&json!("trusted"))
    };
    (reasons, members(&config, "/projects").any(trusts))
}

/// What Codex records of Sayso's hook when a person trusts it.
fn codex_hash(file: &Path) -> Option<String> {
    let entry = hooks::installed(Host::Codex, &Settings::read(file).ok()?.value)?.entry;
    let timeout = entry.get("timeout").cloned().unwrap_or(json!(600));
    let hook = json!({"async": false, "command": entry.get("command"), "timeout": timeout, "type": "command"});
    let whole = json!({"event_name": "pre_tool_use", "hooks": [hook]}).to_string();
    let digest = ring::digest::digest(&ring::digest::SHA256, whole.as_bytes());
    Some(format!("sha256:{}", hex::encode(digest)))
}

fn gemini(project: &Path) -> (Vec<String>, bool) {
    let settings = files(Host::Gemini, project, &["settings.json"], &[".gemini/settings.json"]);
    let mut reasons = set(&settings, "/hooksConfig/enabled", false);
    if texts(&settings, "/hooksConfig/disabled").any(|name| name.contains(" hook gemini")) {
        reasons.push("`hooksConfig.disabled` lists the hook; take it off that list".into());
    }
    let folders = files(Host::Gemini, project, &["trustedFolders.json"], &[]);
    let rules = members(&folders, "").filter(|(folder, level)| {
        let folder = Path::new(folder);
        project.starts_with(folder.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(folder))
    });
    let is_trusted = rules.max_by_key(|(folder, _)| folder.len()).is_some_and(|(_, level)| level != "DO_NOT_TRUST")
        || all(&settings, "/security/folderTrust/enabled").next() == Some(&json!(false))
        || env::var("GEMINI_CLI_TRUST_WORKSPACE").is_ok_and(|value| value == "true");
    (reasons, is_trusted)
}
