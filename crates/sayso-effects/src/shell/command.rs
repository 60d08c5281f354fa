//! One command's words, sorted into options and operands.

use wildmatch::WildMatch;

use super::table::{self, Program};
use crate::words::listed;

/// A program and its arguments, after expansion.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Command {
    /// The program's name, without its folder.
    pub(super) program: String,
    pub(super) arguments: Vec<String>,
    pub(super) options: Vec<Opt>,
    /// The words that are not options, each with its place in `arguments`.
    pub(super) operands: Vec<(usize, String)>,
    /// The `NAME=value` words before the program.
    pub(super) settings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Opt {
    pub name: String,
    pub value: Option<String>,
    /// The word after an option that is not known to take a value, which may yet be one.
    pub next: Option<String>,
    pub position: usize,
}

impl Command {
    /// Sorts `words`, given which options take a value and whether `-name` is one option.
    pub(super) fn parse(words: &[String], takes_value: impl Fn(&str) -> bool, has_word_options: bool) -> Self {
        let (program, arguments) = words.split_first().map_or(("", words), |(first, rest)| (first.as_str(), rest));
        let mut command = Self { program: name_of(program), arguments: arguments.to_vec(), ..Self::default() };
        let mut rest = arguments.iter().enumerate().peekable();
        while let Some((position, word)) = rest.next() {
            let mut add = |name: &str, joined: Option<&str>| {
                let value = joined.map(str::to_owned).or_else(|| Some(rest.next_if(|_| takes_value(name))?.1.clone()));
                let next = rest.peek().map(|(_, next)| (*next).clone()).filter(|_| value.is_none());
                command.options.push(Opt { name: name.into(), value, next, position });
            };
            if word == "--" {
                add(word, None);
                command.operands.extend(rest.by_ref().map(|(position, word)| (position, word.clone())));
            } else if !word.starts_with('-') || word == "-" {
                command.operands.push((position, word.clone()));
            } else if word.starts_with("--") || has_word_options || takes_value(word) {
                let (name, value) =
                    word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
                add(name, value);
            } else {
                for (offset, letter) in word.char_indices().skip(1).take(64) {
                    let (name, after) =
                        (format!("-{letter}"), word.get(offset + letter.len_utf8()..).unwrap_or_default());
                    let has_value = !after.is_empty() && (takes_value(&name) || after.starts_with(['=', '.']));
                    add(&name, has_value.then(|| after.trim_start_matches('=')));
                    if has_value {
                        break;
                    }
                }
            }
        }
        command
    }

    /// Sorts `words`, where `values` lists the options that take one.
    pub(super) fn with_values(words: &[String], values: &str) -> Self {
        Self::parse(words, |name| listed(values, name), false)
    }

    pub(super) fn has(&self, names: &str) -> bool {
        self.options.iter().any(|option| listed(names, &option.name))
    }

    pub(super) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(|option| listed(names, &option.name)).filter_map(|option| option.value.as_deref())
    }

    pub(super) fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(|(_, word)| word.as_str())
    }

    pub(super) fn operands_from(&self, index: usize) -> impl Iterator<Item = &str> {
        self.operands.iter().skip(index).map(|(_, word)| word.as_str())
    }

    /// Every word from an operand on, options included: the command that a wrapper runs.
    pub(super) fn tail(&self, index: usize) -> &[String] {
        self.operands.get(index).and_then(|(position, _)| self.arguments.get(*position..)).unwrap_or_default()
    }

    /// This command without the one that it wraps, which starts at an operand.
    pub(super) fn head(&self, index: usize) -> Self {
        let end = self.operands.get(index).map_or(self.arguments.len(), |(position, _)| *position);
        let mut head = self.clone();
        head.arguments.truncate(end);
        head.operands.truncate(index);
        head.options.retain(|option| option.position < end);
        head
    }

    pub(crate) fn is_recursive(&self) -> bool {
        self.has("-r -R --recursive -Recurse") || listed("rimraf find", &self.program)
    }

    /// Whether this is a use of `quoted`, a command as a policy writes it: `git push --force`, `npm run *`.
    ///
    /// Options match in any order and cluster, and by their short or long name.
    pub fn is_use_of(&self, quoted: &str) -> bool {
        let is_placeholder = |word: &&str| word.starts_with(['<', '[', '…']) || listed("... *", word);
        let words = quoted.split_whitespace().filter(|word| !is_placeholder(word));
        let words: Vec<String> = words.map(|word| word.trim_matches(['"', '\'']).to_owned()).collect();
        let program = table::find(&self.program).map(|(_, program)| program);
        let Some(first) = words.first() else { return false };
        if first.starts_with('-') || first.contains('=') {
            let with_program: Vec<String> =
                std::iter::once(self.program.clone()).chain(words.iter().cloned()).collect();
            return self.settings.contains(first) || self.covers(&with_program, program.as_deref());
        }
        let unversioned = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned();
        unversioned(&name_of(first)) == unversioned(&self.program) && self.covers(&words, program.as_deref())
    }

    fn covers(&self, words: &[String], program: Option<&Program>) -> bool {
        let quoted = match program {
            Some(program) => program.parse(words),
            None => Self::parse(words, |_| false, self.program == "find"),
        };
        let same = |pattern: &str, word: &str| {
            let plain = |text: &'_ str| text.trim_start_matches("./").trim_end_matches('/').to_owned();
            WildMatch::new(&plain(pattern)).matches(&plain(word))
        };
        let has_option = |wanted: &Opt| {
            self.options.iter().any(|option| {
                let is_named =
                    option.name == wanted.name || program.is_some_and(|p| p.are_synonyms(&option.name, &wanted.name));
                let value = option.value.as_ref().or(option.next.as_ref());
                is_named && wanted.value.as_ref().is_none_or(|wanted| value.is_some_and(|value| same(wanted, value)))
            })
        };
        let has_joined = |wanted: &str| self.options.iter().any(|option| option.value.as_deref() == Some(wanted));
        let mut operands = self.operands_from(0);
        // The first word is a subcommand, so `git stash push` is no use of `git push`.
        let leads = quoted.operand(0).is_none_or(|wanted| {
            !program.is_some_and(Program::has_subcommands) || self.operand(0).is_some_and(|word| same(wanted, word))
        });
        leads
            && quoted.options.iter().all(has_option)
            && quoted.operands_from(0).all(|wanted| has_joined(wanted) || operands.any(|word| same(wanted, word)))
    }
}

fn name_of(program: &str) -> String {
    program.rsplit('/').next().unwrap_or_default().trim_end_matches(".exe").to_owned()
}
