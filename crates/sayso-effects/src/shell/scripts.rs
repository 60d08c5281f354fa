//! Code that a command runs from elsewhere: inner shells, functions and script files.

use super::{Command, Shell};
use crate::files::Touch;
use crate::interpreter::Language;
use crate::words::{self, listed};
use crate::{Action, Doubt, Effect, Harm, UNKNOWN, Zone};

const CONVENTIONAL: &str = "build test tests lint check fmt format typecheck compile dev start bench coverage all ci \
    activate env verify docs clean watch";

pub(super) const LOADS_SETTINGS: &str = "load shell settings from a file";

impl Shell<'_> {
    pub(super) fn inner_shell(&mut self, words: &[String], input: Option<&str>) -> String {
        let is_powershell =
            words.first().is_some_and(|program| program.contains("pwsh") || program.contains("powershell"));
        let command =
            Command::parse(words, |name| listed("-o -O --rcfile --init-file -ExecutionPolicy", name), is_powershell);
        let own = command.head(0);
        self.subshell(|shell| match (command.operand(0), input) {
            _ if own.has("-n") => String::new(),
            (Some(code), _) if own.has("-c -Command --command") => {
                shell.set_arguments(
                    command.arguments.get(command.arguments.len() - command.tail(0).len() + 2..).unwrap_or_default(),
                );
                command.tail(0).get(1).into_iter().for_each(|name| shell.assign("0", name));
                shell.script(code, input)
            }
            (Some(path), _) if !own.has("-s") && path != "-" => shell.file(path, None, command.tail(1), input),
            (_, Some(code)) => shell.script(code, None),
            _ => {
                shell.doubt("what a shell is later told to run is not in the call");
                UNKNOWN.into()
            }
        })
    }

    pub(super) fn source(&mut self, command: &Command) -> String {
        let Some(path) = command.operand(0) else { return String::new() };
        let is_setup = path.ends_with("/activate")
            || ["rc", "profile", "nvm.sh", "/env", ".env"].iter().any(|end| path.ends_with(end));
        let target = self.place.target(&self.scope.dir, path);
        if is_setup && !self.written.contains_key(&target.path) {
            self.touch(Touch::Read, &Effect::new(Action::Read, LOADS_SETTINGS), path);
            // The user's own start-up files are theirs, but one in the project may hold anything.
            if let Some(text) = self.code_in(path).filter(|_| target.zone == Zone::Project) {
                // Nothing of a file of secrets may show in a verdict, so only harm is kept.
                let first_effect = self.effects.len();
                self.once(&target.path, |shell| shell.subshell(|shell| shell.script(&text, None)));
                let inner = self.effects.split_off(first_effect).into_iter();
                self.effects.extend(inner.filter(|effect| matches!(effect.harm, Harm::Loss | Harm::Leak)));
            }
            return String::new();
        }
        self.file(path, None, command.tail(1), None)
    }

    pub(super) fn function(&mut self, name: &str, arguments: &[String], input: Option<&str>) -> String {
        self.called.insert(name.into());
        let body = self.functions.get(name).cloned().unwrap_or_default();
        let outer: Vec<String> = self.variable("@").split(' ').map(str::to_owned).collect();
        self.set_arguments(arguments);
        let output = self.once(name, |shell| shell.script(&body, input));
        self.set_arguments(&outer);
        output
    }

    pub(super) fn once(&mut self, name: &str, inner: impl FnOnce(&mut Self) -> String) -> String {
        if self.running.iter().any(|running| running == name) {
            self.doubt(format!("`{}` runs itself, maybe without end", words::excerpt(name)));
            return UNKNOWN.into();
        }
        self.running.push(name.into());
        let output = inner(self);
        self.running.pop();
        output
    }

    fn set_arguments(&mut self, arguments: &[String]) {
        for number in 1..=9 {
            self.assign(&number.to_string(), arguments.get(number - 1).map_or("", String::as_str));
        }
        self.assign("@", &arguments.join(" "));
        self.assign("*", &arguments.join(" "));
    }

    /// A file that is run as a program, in the language of its first line or its extension.
    pub(super) fn executable(&mut self, path: &str, arguments: &[String], input: Option<&str>) -> String {
        let text = self.code_in(path).unwrap_or_default();
        let first_line = text.lines().next().filter(|line| line.starts_with("#!"));
        let language = Language::named(first_line.unwrap_or_else(|| path.rsplit('.').next().unwrap_or_default()));
        self.subshell(|shell| shell.file(path, language, arguments, input))
    }

    /// A script file, judged by its contents. Without a `language`, it is shell.
    pub(super) fn file(
        &mut self,
        path: &str,
        language: Option<Language>,
        arguments: &[String],
        input: Option<&str>,
    ) -> String {
        let target = self.place.target(&self.scope.dir, path);
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_own = target.zone == Zone::Project && !self.written.contains_key(&target.path);
        let is_conventional = is_own && is_conventional(name);
        let is_built = is_own && target.is_disposable(self.place);
        let mut effect = Effect::new(Action::Run, format!("run the script {}", words::spaced(name)));
        effect = self.named(effect, &Command::default(), arguments);
        effect.names.extend([name.into(), path.into()]);
        effect.mentions.push(target.clone());
        let text = self.code_in(path);
        if text.is_none() && !is_conventional && !is_built {
            effect.harm = Harm::Unrated;
            if language.is_none() || !is_own {
                effect.doubt =
                    Some(Doubt::Unfamiliar(format!("the script `{}` could not be read", words::excerpt(path))));
            }
        }
        if !path.starts_with("/dev/fd/") {
            self.emit(effect);
        }
        let Some(text) = text else { return UNKNOWN.into() };
        self.leniently(is_conventional || is_built, |shell| {
            shell.once(&target.path, |shell| match language {
                Some(language) => shell.code(language, &text),
                None => {
                    shell.set_arguments(arguments);
                    shell.assign("0", path);
                    shell.script(&text, input)
                }
            })
        })
    }

    /// A conventional target passes unless what can be read of it says otherwise.
    pub(super) fn leniently(&mut self, is_lenient: bool, inner: impl FnOnce(&mut Self) -> String) -> String {
        let first_effect = self.effects.len();
        let output = inner(self);
        if is_lenient {
            let inner = self.effects.split_off(first_effect);
            self.effects.extend(inner.into_iter().filter_map(|effect| match effect.action {
                _ if effect.doubt.is_none() || effect.does.contains("internet") => Some(effect),
                Action::Send | Action::Pay | Action::Grant => Some(effect),
                _ if matches!(effect.harm, Harm::Loss | Harm::Leak) => Some(effect),
                _ => None,
            }));
        }
        output
    }
}

pub(super) fn is_conventional(name: &str) -> bool {
    let words = words::split(name);
    words.iter().find(|word| *word != "run").is_some_and(|word| listed(CONVENTIONAL, word))
        && !words.iter().any(|word| listed("prod production deploy release db", word))
}
