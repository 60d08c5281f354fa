//! Hands a command to whatever knows its program: a function, the user's description, our code or a table.

use std::sync::Arc;

use super::{Command, Shell, table};
use crate::words::{self, listed};
use crate::{Action, Doubt, Effect, Harm, UNKNOWN, http};

pub(super) const SHELLS: &str = "sh bash zsh dash ksh ash fish pwsh powershell";
const OWN_CODE: &str =
    "cd pushd popd eval source . find xargs parallel ssh curl wget dd awk gawk mawk sayso apply_patch";
const INTERPRETERS: &str = "python node nodejs ruby perl php";
const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/sbin", "/usr/", "/opt/homebrew/", "/snap/"];

/// Whether `name` is a program whose uses can be told.
pub fn is_known_program(name: &str) -> bool {
    [SHELLS, OWN_CODE, INTERPRETERS].iter().any(|list| listed(list, unversioned(name))) || table::find(name).is_some()
}

/// Whether `word` can be a program's subcommand number `place`, from 0.
pub fn is_subcommand(program: &str, place: usize, word: &str) -> bool {
    table::find(program).is_some_and(|(_, table)| table.has_subcommand(place, word))
}

fn unversioned(name: &str) -> &str {
    if name.starts_with("python") { "python" } else { name }
}

impl Shell<'_> {
    /// Describes one command, and returns what it would print.
    pub(crate) fn run(&mut self, words: &[String], settings: &[String], input: Option<&str>) -> String {
        let Some(program) = words.first() else { return String::new() };
        self.commands_seen += 1;
        self.expanded_bytes += words.iter().map(String::len).sum::<usize>();
        let mut command = Command::parse(words, |_| false, false);
        if let Some((_, table)) = table::find(&command.program) {
            command = table.parse(words);
        } else if command.program == "find" {
            command = Command::parse(words, |_| false, true);
        }
        command.settings = settings.to_vec();
        let command = Arc::new(command);
        self.scope.commands.push(command.clone());
        let output = self.nested(|shell| shell.dispatch(program, &command, words, input));
        self.scope.commands.pop();
        output
    }

    fn dispatch(&mut self, program: &str, command: &Command, words: &[String], input: Option<&str>) -> String {
        let name = unversioned(&command.program);
        if self.functions.contains_key(program) {
            return self.function(program, &command.arguments, input);
        }
        if name.contains(UNKNOWN) || program.contains(super::DOWNLOADED) {
            self.is_hidden_code(if program.contains(super::DOWNLOADED) { program } else { "\u{e000}" });
            return UNKNOWN.into();
        }
        if let Some(description) = self.described.of_command(command) {
            let does = description.does.clone().unwrap_or_else(|| words::spaced(name));
            let effect = self.named(Effect::new(description.action, does), command, &command.arguments);
            self.emit(Effect { harm: description.harm(), ..effect });
            return UNKNOWN.into();
        }
        let is_installed = SYSTEM_FOLDERS.iter().any(|folder| program.starts_with(folder)) || program.contains("bin/");
        let is_wrapper = listed("gradlew mvnw manage.py artisan configure", name) || name == "sayso";
        let is_own_file = program.contains('/') && !((is_installed || is_wrapper) && is_known_program(name));
        if is_own_file
            || self.written.get(&self.resolved(program)).is_some_and(|_| program.contains('/')) && !is_wrapper
        {
            return self.executable(program, &command.arguments, input);
        }
        if is_known_program(name) && asks_for_help(command) {
            self.emit(self.named(Effect::new(Action::Read, "show a program's help or version"), command, &[]));
            // A rule about a command is not about its help.
            self.effects.last_mut().and_then(|effect| effect.commands.pop());
            return UNKNOWN.into();
        }
        match name {
            "cd" => self.change_dir(command.operand(0).unwrap_or("~")),
            "pushd" => self.push_dir(command),
            "popd" => self.pop_dir(),
            "eval" => return self.script(&command.arguments.join(" "), input),
            "source" | "." => return self.source(command),
            "find" => return self.find(command),
            "xargs" => return self.xargs(words, input),
            "parallel" => return self.parallel(words, input),
            "ssh" => return self.ssh(words, input),
            "curl" | "wget" => return self.transfer(words, input),
            "dd" => self.dd(command),
            "awk" | "gawk" | "mawk" => self.awk(words),
            "sayso" => {
                self.sayso(&Command::with_values(words, "--policy --config --model --shell --database --server"))
            }
            "apply_patch" => self.patch(command.operand(0).or(input).unwrap_or_default()),
            _ if listed(SHELLS, name) => return self.inner_shell(words, input),
            _ if listed(INTERPRETERS, name) => return self.interpreter(name, words, input),
            _ => match table::find(name) {
                Some((main_name, table)) => return self.by_table(main_name, &table, command, input),
                None if asks_for_help(command) => {}
                None => {
                    self.unfamiliar(command, format!("`{}` is not a program that Sayso knows", words::excerpt(name)))
                }
            },
        }
        if listed("cd pushd popd", name) { String::new() } else { UNKNOWN.into() }
    }

    pub(super) fn unfamiliar(&mut self, command: &Command, cause: String) {
        let effect = self.named(Effect::new(Action::Run, "run a command"), command, &command.arguments);
        self.emit(Effect { doubt: Some(Doubt::Unfamiliar(cause)), harm: Harm::Unrated, ..effect });
    }

    /// Adds a command's program, settings and `shown` arguments to an effect.
    pub(super) fn named(&self, mut effect: Effect, command: &Command, shown: &[String]) -> Effect {
        let settings = self.scope.commands.iter().flat_map(|command| &command.settings);
        let shown: Vec<&String> = shown.iter().chain(settings).collect();
        let text: Vec<String> = shown.iter().map(|word| words::readable(word)).collect();
        effect.details.push(format!("{} {}", command.program, text.join(" ")).trim().into());
        effect.names.push(command.program.clone());
        for word in shown {
            let value = word.split_once('=').map_or(word.as_str(), |(_, value)| value);
            effect.names.extend([word.as_str(), value].into_iter().chain(value.split(':')).map(str::to_owned));
            if value.contains("://") || value.starts_with("git@") {
                effect.hosts.extend(http::host(value));
            } else if value.contains('@') {
                effect.recipients.extend(words::addresses(value).filter(|_| effect.action == Action::Send));
            } else if value.contains(['/', '.']) && !value.starts_with('-') && !value.contains(char::is_whitespace) {
                effect.mentions.extend(value.split(',').map(|path| self.place.target(&self.scope.dir, path)));
            }
        }
        effect.names.dedup();
        let amount =
            |option: &super::command::Opt| words::amount(&option.name, option.value.as_ref().or(option.next.as_ref())?);
        effect.amounts.extend(command.options.iter().filter_map(amount));
        effect
    }

    pub(super) fn patch(&mut self, patch: &str) {
        for effect in crate::patch::describe(patch, &self.scope.dir, self.place) {
            self.emit(effect);
        }
    }

    fn sayso(&mut self, command: &Command) {
        let rewrites = |word: &str| listed("prune erase move revoke", word) || word.contains(UNKNOWN);
        let only_looks = match command.operand(0) {
            Some("log" | "grants") => !command.operands_from(1).any(rewrites),
            Some("calibrate" | "sweep") => !command.has("--plot"),
            word => {
                word.is_none_or(|word| listed("check scan explain eval pending replay doctor completions help", word))
            }
        };
        let may_approve = |word: &str| listed("approve deny review token hook", word) || word.contains(UNKNOWN);
        let (action, does, on_gate) = match () {
            () if only_looks => (Action::Read, "ask the gate about its policy", None),
            () if command.operands_from(0).any(may_approve) => {
                (Action::Grant, "answer an approval", Some(crate::OnGate::Approves))
            }
            () => (Action::Write, "change the gate's settings", Some(crate::OnGate::Changes)),
        };
        self.emit(Effect { on_gate, ..self.named(Effect::new(action, does), command, &command.arguments) });
    }
}

/// Only where no operand could be taken for data: `rm -rf / --help` deletes on some systems.
fn asks_for_help(command: &Command) -> bool {
    let has_subcommands = table::find(&command.program).is_some_and(|(_, table)| table.has_subcommands());
    let is_last =
        |option: &super::command::Opt| option.position + 1 == command.arguments.len() && option.value.is_none();
    let is_wrapper = || {
        table::find(&command.program)
            .is_some_and(|(_, table)| table.row(command).is_some_and(|(row, _)| row.wrapped_from().is_some()))
    };
    match command.options.as_slice() {
        [] => command.operands.is_empty() && listed("git gh docker kubectl npm cargo", &command.program),
        [only] if is_last(only) && command.operands.is_empty() => {
            listed("--help --version", &only.name)
                || (listed("-v -V", &only.name)
                    && (has_subcommands || listed(INTERPRETERS, unversioned(&command.program))))
        }
        [only] if is_last(only) => has_subcommands && listed("--help --version", &only.name) && !is_wrapper(),
        _ => false,
    }
}
