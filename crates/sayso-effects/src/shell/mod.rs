//! What a shell command does. `walk` follows the syntax, `expand` makes words, and `programs` says what each does.

mod command;
mod directories;
mod expand;
mod fanout;
mod interpreters;
mod leaks;
mod makefile;
mod operands;
mod programs;
mod redirect;
mod scripts;
mod table;
mod tasks;
mod transfer;
mod values;
mod walk;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

pub use command::Command;
pub(crate) use expand::escapes;
pub use programs::{is_known_program, is_subcommand};

use crate::files::Touch;
use crate::{Descriptions, Effect, Harm, MAX_NESTING, Surroundings, Target, UNKNOWN, Zone, syntax, words};

/// Marks a text that came from the network.
pub(crate) const DOWNLOADED: char = '\u{e001}';

/// Marks the value of a variable that is named like a secret.
pub(crate) const SECRET: char = '\u{e003}';

/// Loops, functions and variables can multiply a short command, so the work is bounded.
const MAX_COMMANDS: usize = 50_000;
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// Whether nothing at all is known of a text.
fn is_unknown(text: &str) -> bool {
    text.trim_end_matches(SECRET).chars().eq([UNKNOWN])
}

/// What a subshell inherits and cannot change for its parent.
#[derive(Debug, Clone, Default)]
struct Scope {
    dir: String,
    /// The directories that were left, for `cd -` and `popd`.
    previous_dir: Option<String>,
    pushed_dirs: Vec<String>,
    variables: Arc<BTreeMap<String, Arc<str>>>,
    /// The machine or container that commands run in, if not this one.
    remote: Option<String>,
    /// The command being described, after those that wrap it.
    commands: Vec<Arc<Command>>,
}

/// A shell that describes what it is given instead of running it.
pub(crate) struct Shell<'a> {
    pub(crate) place: &'a Surroundings,
    described: &'a Descriptions,
    pub(crate) effects: Vec<Effect>,
    scope: Scope,
    /// What the call itself has put in files, by path.
    written: HashMap<String, String>,
    /// Where the call has moved files that cannot be made again.
    sheltering: HashSet<String>,
    functions: BTreeMap<String, String>,
    called: HashSet<String>,
    /// The functions and scripts being read, to stop at recursion.
    running: Vec<String>,
    depth: usize,
    commands_seen: usize,
    expanded_bytes: usize,
}

impl<'a> Shell<'a> {
    pub(crate) fn new(dir: &str, place: &'a Surroundings, described: &'a Descriptions) -> Self {
        Self {
            place,
            described,
            effects: Vec::new(),
            scope: Scope { dir: dir.into(), ..Scope::default() },
            written: HashMap::new(),
            sheltering: HashSet::new(),
            functions: BTreeMap::new(),
            called: HashSet::new(),
            running: Vec::new(),
            depth: 0,
            commands_seen: 0,
            expanded_bytes: 0,
        }
    }

    /// The effects so far, and those of functions that were defined for a later call to use.
    pub(crate) fn finish(mut self) -> Vec<Effect> {
        for (name, body) in self.functions.clone() {
            if !self.called.contains(&name) {
                self.subshell(|shell| shell.script(&body, None));
            }
        }
        self.doubt_later_leaks();
        if self.is_spent() {
            self.doubt("the command expands to more than can be read");
        }
        self.effects
    }

    /// Describes shell source, and returns what it would print.
    pub(crate) fn script(&mut self, source: &str, input: Option<&str>) -> String {
        if self.is_hidden_code(source) {
            return UNKNOWN.into();
        }
        self.expanded_bytes += source.len();
        self.nested(|shell| {
            let tree = syntax::parse(tree_sitter_bash::LANGUAGE, source);
            let output = tree.as_ref().map(|tree| walk::Walk::new(shell, source).statement(tree.root_node(), input));
            if tree.is_none_or(|tree| tree.root_node().has_error()) {
                shell.doubt(format!("the command could not be parsed: {}", words::excerpt(source)));
                shell.salvage(source);
            }
            output.unwrap_or_else(|| UNKNOWN.into())
        })
    }

    /// Describes a call's own command line, whose output goes to the agent.
    pub(crate) fn command_line(&mut self, source: &str, input: Option<&str>) {
        if self.script(source, input).contains(SECRET) {
            self.emit(Effect::new(crate::Action::Read, "read and print a secret key or token from the environment"));
        }
    }

    /// Describes shell source that runs in a process of its own.
    pub(crate) fn script_apart(&mut self, source: &str) {
        self.subshell(|shell| shell.script(source, None));
    }

    /// A shell runs the commands before a syntax error, and the parser's recovery may have lost them.
    fn salvage(&mut self, source: &str) {
        const MAX_TRIES: usize = 200;
        let mut start = 0;
        for (end, _) in source.match_indices(['\n', ';']).take(MAX_TRIES) {
            let part = source.get(start..end).unwrap_or_default();
            let tree = syntax::parse(tree_sitter_bash::LANGUAGE, part);
            self.expanded_bytes += part.len() * 8;
            match tree {
                _ if self.is_spent() => return,
                Some(tree) if !tree.root_node().has_error() => {
                    walk::Walk::new(self, part).statement(tree.root_node(), None);
                    start = end + 1;
                }
                _ => {}
            }
        }
    }

    /// Reports code that is downloaded or made at run time, and says whether `source` is such.
    pub(crate) fn is_hidden_code(&mut self, source: &str) -> bool {
        if source.contains(DOWNLOADED) {
            let effect = Effect::new(crate::Action::Run, "run a script downloaded straight from the internet");
            self.emit(effect.doubting("the downloaded script is not in the call"));
        } else if is_unknown(source.trim()) {
            self.doubt("the code that it runs is known only at run time");
        } else {
            return false;
        }
        true
    }

    fn nested(&mut self, inner: impl FnOnce(&mut Self) -> String) -> String {
        if self.depth >= MAX_NESTING {
            self.doubt("the command is past the nesting limit of 64");
        }
        if self.depth >= MAX_NESTING || self.is_spent() {
            return UNKNOWN.into();
        }
        self.depth += 1;
        let output = syntax::with_stack(|| inner(self));
        self.depth -= 1;
        output
    }

    pub(crate) fn subshell<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let output = inner(self);
        self.scope = outer;
        output
    }

    /// After a branch that may not have run, whatever it changed is unknown.
    fn forget_changes(&mut self, before: &Scope) {
        if self.scope.dir != before.dir {
            (self.scope.dir, self.scope.previous_dir) = (UNKNOWN.into(), None);
            self.scope.pushed_dirs.clear();
        }
        if !Arc::ptr_eq(&self.scope.variables, &before.variables) {
            let variables = Arc::make_mut(&mut self.scope.variables);
            variables.retain(|name, value| before.variables.get(name) == Some(value));
        }
    }

    fn is_spent(&self) -> bool {
        self.commands_seen > MAX_COMMANDS || self.expanded_bytes > MAX_EXPANDED_BYTES
    }

    fn assign(&mut self, name: &str, value: &str) {
        // A subshell that assigns copies every variable.
        if Arc::strong_count(&self.scope.variables) > 1 {
            self.expanded_bytes += self.scope.variables.len() * 8;
        }
        Arc::make_mut(&mut self.scope.variables).insert(name.into(), value.into());
    }

    fn variable(&mut self, name: &str) -> String {
        let value = match (self.scope.variables.get(name), name) {
            _ if self.is_spent() => UNKNOWN.into(),
            (Some(value), _) => value.to_string(),
            (None, "HOME") => self.place.home.clone(),
            (None, "PWD") => self.scope.dir.clone(),
            (None, "TMPDIR") => "/tmp".into(),
            (None, "IFS") => " ".into(),
            (None, "$" | "!" | "?" | "#" | "RANDOM") => "0".into(),
            _ if name.rsplit('_').next().is_some_and(|last| words::listed("KEY TOKEN SECRET PASSWORD PASS", last)) => {
                format!("{UNKNOWN}{SECRET}")
            }
            _ => UNKNOWN.into(),
        };
        self.expanded_bytes += value.len();
        value
    }

    pub(crate) fn emit(&mut self, mut effect: Effect) {
        effect.commands.clone_from(&self.scope.commands);
        if let Some(remote) = &self.scope.remote {
            effect.details.push(format!("on {}", words::spaced(remote)));
            effect.names.push(remote.clone());
        } else if self.scope.dir != self.place.cwd && effect.target.is_none() {
            effect.mentions.push(self.place.target("/", &self.scope.dir));
        }
        self.effects.push(effect);
    }

    pub(crate) fn doubt(&mut self, cause: impl Into<String>) {
        self.emit(Effect::unreadable(cause));
    }

    /// Emits `effect` once for each place that `path` leads to.
    pub(crate) fn touch(&mut self, touch: Touch, effect: &Effect, path: &str) {
        let is_stream = words::listed("- /dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/zero", path);
        if path.is_empty() || (is_stream && touch != Touch::Delete) || path.starts_with("/dev/fd/") {
            return;
        }
        for target in self.targets(path) {
            if !matches!(touch, Touch::List | Touch::Read | Touch::Append) {
                self.written.insert(target.path.clone(), UNKNOWN.into());
            }
            let effect = Effect { commands: self.scope.commands.clone(), ..effect.clone() };
            let takes_moved = touch == Touch::Delete && self.sheltering.iter().any(|moved| target.may_hold(moved));
            let effect = touch.on(effect, target, self.place);
            self.emit(if takes_moved { Effect { harm: Harm::Loss, ..effect } } else { effect });
        }
    }

    fn targets(&self, path: &str) -> Vec<Target> {
        let path = path.replace(DOWNLOADED, "");
        if self.scope.remote.is_none() {
            return self.place.targets(&self.scope.dir, &path);
        }
        let target = self.place.target(&self.scope.dir, &path);
        let zone = if matches!(target.zone, Zone::Project | Zone::Outside) { Zone::Remote } else { target.zone };
        vec![Target { zone, ..target }]
    }

    fn resolved(&self, path: &str) -> String {
        self.place.target(&self.scope.dir, path).path
    }

    /// What a file holds: as the call wrote it, or else as the disk has it.
    fn contents(&self, path: &str) -> Option<String> {
        let path = self.resolved(path);
        self.written.get(&path).cloned().or_else(|| self.scope.remote.is_none().then(|| self.place.read(&path))?)
    }

    /// The same for a file that is run, which goes on record.
    fn code_in(&self, path: &str) -> Option<String> {
        self.contents(path).inspect(|_| self.place.note_script(&self.resolved(path)))
    }

    /// Moves to another machine, for the rest of this scope.
    pub(crate) fn enter(&mut self, remote: &str) {
        self.scope.remote = Some(remote.into());
        self.scope.dir = "/remote".into();
    }
}
