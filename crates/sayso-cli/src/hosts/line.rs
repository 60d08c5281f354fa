//! A hook's command line. Its words keep their spelling, as a shell expands some of them.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

/// Codex and Gemini have no switch to fail closed, and stop a call only for a status of 2 with some words.
pub const OR_STOP: &str = " || { echo 'Sayso did not answer; run sayso doctor' >&2; exit 2; }";

/// A line that runs `sayso hook` and nothing else.
#[derive(Clone, Default)]
pub struct Line {
    /// The `NAME=value` words before the program.
    pub variables: Vec<String>,
    /// The program and its arguments, as they are written.
    pub spelt: Vec<String>,
    /// The same, without their quotes.
    pub words: Vec<String>,
    pub has_fallback: bool,
}

/// Whether a command's first word is a `sayso` program.
pub fn is_sayso(program: &str) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == "sayso" || Some(name) == crate::program().file_stem())
}

/// The flags of an earlier install that a person added, and then the new ones, which are written `--name=value`.
pub fn merged(earlier: &[String], flags: &[String]) -> Vec<String> {
    let name = |word: &str| word.trim_start_matches(['\'', '"']).split('=').next().unwrap_or_default().to_owned();
    let (mut kept, mut rest) = (Vec::new(), earlier.iter());
    while let Some(word) = rest.next() {
        match flags.iter().any(|flag| name(flag) == name(word)) {
            _ if word == "--watch" => {}
            true if !word.contains('=') => drop(rest.next()),
            true => {}
            false => kept.push(word.clone()),
        }
    }
    [kept, flags.into()].concat()
}

impl Line {
    pub fn of(entry: &Value) -> Option<Self> {
        let command = entry.get("command").or(entry.get("bash"))?.as_str()?;
        let (mut spelt, mut word) = (Vec::new(), String::new());
        for piece in command.trim_end_matches(OR_STOP).split_inclusive(' ') {
            word += piece;
            // A space within quotes leaves them open.
            if shlex::split(word.trim_end()).is_some() {
                spelt.extend(Some(std::mem::take(&mut word).trim().to_owned()).filter(|own| !own.is_empty()));
            }
        }
        let arguments = entry.get("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        spelt.extend(arguments.filter_map(|own| shlex::try_quote(own).ok()).map(String::from));
        let is_variable = |own: &&String| {
            own.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        };
        let variables: Vec<String> = spelt.drain(..spelt.iter().take_while(is_variable).count()).collect();
        let words = shlex::split(&spelt.join(" "))?;
        let does_more = !word.is_empty() || words.iter().any(|own| ["&&", "||", "|", ";"].contains(&own.as_str()));
        let is_hook = is_sayso(words.first()?) && words.get(1)? == "hook" && !does_more;
        is_hook.then_some(Self { variables, spelt, words, has_fallback: command.ends_with(OR_STOP) })
    }

    /// The line that runs `program` for `host`, with `flags` and whatever a person had added to this one.
    pub fn renewed(&self, program: &str, host: &str, flags: &[String]) -> anyhow::Result<Self> {
        let quoted = |word: &str| shlex::try_quote(word).map(String::from);
        let flags = flags.iter().map(|flag| quoted(flag)).collect::<Result<Vec<_>, _>>()?;
        let start = vec![quoted(program)?, "hook".into(), host.into()];
        let spelt = [start, merged(self.spelt.get(3..).unwrap_or_default(), &flags)].concat();
        Ok(Self { words: shlex::split(&spelt.join(" ")).unwrap_or_default(), spelt, ..self.clone() })
    }

    pub fn text(&self) -> String {
        [self.variables.clone(), self.spelt.clone()].concat().join(" ")
    }

    pub fn only_watches(&self) -> bool {
        self.words.iter().any(|word| word == "--watch")
    }

    pub fn server(&self) -> Option<&str> {
        self.value("--server")
    }

    /// When the hook gives up, if it is told.
    pub fn timeout(&self) -> Option<Duration> {
        humantime::parse_duration(self.value("--timeout")?).ok()
    }

    fn value(&self, flag: &str) -> Option<&str> {
        let joined = self.words.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
        joined.or_else(|| Some(self.words.iter().skip_while(|word| *word != flag).nth(1)?.as_str()))
    }
}
