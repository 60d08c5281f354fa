//! Values that a command leaves unsaid, or prints for the next one to use.

use super::{Command, DOWNLOADED, Shell};
use crate::UNKNOWN;
use crate::words::listed;

impl Shell<'_> {
    fn current_branch(&self) -> Option<String> {
        let head = self.contents(&format!("{}/.git/HEAD", self.place.root))?;
        let has_switched = self.effects.iter().rev().take(100).any(|effect| effect.does.contains("switch"));
        Some(head.trim().strip_prefix("ref: refs/heads/").filter(|_| !has_switched)?.to_owned())
    }

    /// A bare `git push` pushes the branch that the call switched to, or else the one that is checked out.
    pub(super) fn name_pushed_branch(&self, command: &mut Command) {
        if command.operand(0) != Some("push")
            || command.operand(2).is_some_and(|name| name != "HEAD")
            || command.has("--tags -C")
        {
            return;
        }
        let mut earlier = self.effects.iter().rev().take(100).filter(|effect| effect.does.contains("switch"));
        let switched = earlier.find_map(|effect| effect.commands.last()?.operand(1).map(str::to_owned));
        if let Some(branch) = switched.or_else(|| self.current_branch()) {
            command.operands.push((command.arguments.len(), branch.clone()));
            command.arguments.push(branch);
        }
    }

    /// What a program prints, where the call shows it.
    pub(super) fn output(&mut self, name: &str, command: &Command, input: Option<&str>) -> String {
        let unknown = || {
            if input.is_some_and(|text| text.contains(DOWNLOADED)) {
                format!("{UNKNOWN}{DOWNLOADED}")
            } else {
                UNKNOWN.into()
            }
        };
        let output = match (name, command.program.as_str()) {
            (_, "echo") => {
                let words = command.arguments.iter().skip_while(|word| listed("-n -e -E -ne -en", word));
                let text = words.cloned().collect::<Vec<_>>().join(" ");
                (if command.has("-e") { super::expand::escapes(&text) } else { text }) + "\n"
            }
            (_, "printf") => match command.arguments.as_slice() {
                [format] => super::expand::escapes(format),
                [format, values @ ..] if listed("%s %s\\n", format) => values.join("\n"),
                _ => unknown(),
            },
            (_, "cat") if !command.operands.is_empty() && command.operand(0) != Some("-") => {
                command.operands_from(0).map(|path| self.contents(path).unwrap_or_else(unknown)).collect()
            }
            (_, "cat" | "tee" | "sort") if command.operands.is_empty() || name == "tee" => {
                input.map_or_else(unknown, str::to_owned)
            }
            ("true" | "test" | "sleep" | "mkdir" | "set" | "export", _) => String::new(),
            ("pwd", _) => self.scope.dir.clone(),
            ("mktemp", _)
                if command.operands_from(0).all(|template| !template.contains('/')) && !command.has("-p --tmpdir") =>
            {
                "/tmp/tmp.made".into()
            }
            (_, "date" | "whoami" | "nproc" | "uuidgen") => "0".into(),
            (_, "which") => command.operand(0).map_or_else(unknown, |name| format!("/usr/bin/{name}")),
            ("git", _) if command.has("--show-toplevel") => self.place.root.clone(),
            ("git", _) if command.has("--show-current --abbrev-ref") => {
                self.current_branch().unwrap_or_else(|| "HEAD".into())
            }
            ("git", _) if command.operand(0) == Some("ls-files") || command.has("--name-only") => "./*".into(),
            (_, "grep" | "rg") if command.has("-l --files-with-matches") && !command.has("-e --regexp") => {
                let folders: Vec<String> = command.operands_from(1).map(|path| format!("{path}/*")).collect();
                if folders.is_empty() { "./*".into() } else { folders.join("\n") }
            }
            (_, "dirname" | "basename") => match command.arguments.as_slice() {
                [path] if !path.contains(UNKNOWN) => {
                    let (folder, name) = path.trim_end_matches('/').rsplit_once('/').unwrap_or((".", path));
                    let folder = if folder.is_empty() { "/" } else { folder };
                    if command.program == "dirname" { folder } else { name }.into()
                }
                _ => unknown(),
            },
            (_, "head" | "tail" | "grep" | "uniq")
                if input.is_some_and(|text| text.contains('*') && !text.contains(' ')) =>
            {
                input.unwrap_or_default().into()
            }
            _ => unknown(),
        };
        self.expanded_bytes += output.len();
        output
    }
}
