//! The tables in `programs/`: finding a program, and the row that a command matches.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use wildmatch::WildMatch;

use super::Command;
use super::command::Opt;
use crate::words::listed;
use crate::{Action, Harm};

/// Each name that a program goes by, its main name, and its table as JSON; sorted.
const INDEX: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/programs.rs"));
static PARSED: [OnceLock<Option<Arc<Program>>>; INDEX.len()] = [const { OnceLock::new() }; INDEX.len()];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Program {
    also: String,
    values: String,
    word_options: bool,
    pub text: String,
    pub chdir: String,
    pub reads: String,
    pub writes: String,
    pub hosts: String,
    pub sql: String,
    pub shell: String,
    uses: Vec<Row>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Row {
    when: String,
    pub action: RowAction,
    pub does: String,
    pub harm: Harm,
    pub operands: Operands,
    #[serde(rename = "try")]
    example: String,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum RowAction {
    #[default]
    None,
    #[serde(untagged)]
    Some(Action),
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Operands {
    #[default]
    Names,
    Read,
    Write,
    Delete,
    List,
    Erase,
    Copy,
    Move,
    Text,
    TextRead,
    TextWrite,
    Host,
    Sql,
    NameSql,
    Command,
    NameCommand,
    RemoteCommand,
    Script,
}

/// A program's main name and its table.
pub(super) fn find(name: &str) -> Option<(&'static str, Arc<Program>)> {
    let index = INDEX.binary_search_by_key(&name.to_lowercase().as_str(), |(alias, ..)| alias).ok()?;
    let (_, name, json) = INDEX.get(index)?;
    Some((name, PARSED.get(index)?.get_or_init(|| serde_json::from_str(json).ok()).clone()?))
}

impl Program {
    pub fn parse(&self, words: &[String]) -> Command {
        let lists =
            [&self.values, &self.text, &self.chdir, &self.reads, &self.writes, &self.hosts, &self.sql, &self.shell];
        Command::parse(words, |name| lists.iter().any(|list| listed(list, name)), self.word_options)
    }

    /// The first row that holds, and how many operands make up its subcommand.
    pub fn row(&self, command: &Command) -> Option<(&Row, usize)> {
        self.uses.iter().find_map(|row| {
            // The options of a wrapped command are not the wrapper's.
            let head = row.wrapped_from().map(|index| command.head(index));
            self.holds(row, command, head.as_ref().unwrap_or(command), false).then(|| (row, row.subcommand_length()))
        })
    }

    /// Whether a word known only at run time could make this a harmful use instead of `row`.
    pub fn could_be_worse(&self, command: &Command, row: &Row) -> bool {
        let mut earlier = self.uses.iter().take_while(|other| !std::ptr::eq(*other, row));
        command.operands_from(0).any(super::is_unknown)
            && earlier.any(|other| other.harm != Harm::None && self.holds(other, command, command, true))
    }

    /// Whether some row has `word`, spelt out, as its subcommand number `place`.
    pub fn has_subcommand(&self, place: usize, word: &str) -> bool {
        let mut terms = self.uses.iter().filter_map(|row| row.terms().filter(|term| is_positional(term)).nth(place));
        terms.any(|term| term.split('|').any(|choice| choice == word))
    }

    pub fn has_subcommands(&self) -> bool {
        self.uses.iter().any(|row| row.subcommand_length() > 0)
    }

    /// Whether two options are the short and long name of one, as `-f` and `--force` are.
    pub fn are_synonyms(&self, one: &str, other: &str) -> bool {
        let (short, long) = if one.len() < other.len() { (one, other) } else { (other, one) };
        let is_force =
            short == "-f" && long == "--force" && !listed(&self.values, short) && !listed(&self.reads, short);
        let pair = format!("|{short}|{long}|");
        let is_paired = |term: &str| format!("|{}|", term.trim_start_matches('!')).contains(&pair);
        let is_recursive = [short, long].iter().all(|name| listed("-r -R --recursive", name));
        is_force
            || is_recursive
            || format!("|{}|", self.values.replace(' ', "|")).contains(&pair)
                && short.len() == 2
                && long.starts_with("--")
            || short.len() == 2 && long.starts_with("--") && self.uses.iter().flat_map(Row::terms).any(is_paired)
    }

    fn holds(&self, row: &Row, command: &Command, own: &Command, assumes_options: bool) -> bool {
        let mut leading = command.operands_from(0);
        row.terms().all(|term| {
            let (is_negated, term) = term.strip_prefix('!').map_or((false, term), |term| (true, term));
            let word = match (is_positional(term), is_negated) {
                (false, _) => None,
                (true, false) => leading.next(),
                (true, true) => command.operand(row.subcommand_length()),
            };
            let holds = term.split('|').any(|choice| match choice.strip_prefix('~') {
                Some(pattern) => command.operands_from(0).any(|word| WildMatch::new(pattern).matches(word)),
                None if choice.starts_with('-') => {
                    (assumes_options && !is_negated) || own.options.iter().any(|option| self.is_option(option, choice))
                }
                None => word.is_some_and(|word| WildMatch::new_case_insensitive(choice).matches(word)),
            });
            holds != is_negated
        })
    }

    fn is_option(&self, option: &Opt, choice: &str) -> bool {
        let (name, pattern) = choice.split_once('=').map_or((choice, None), |(name, pattern)| (name, Some(pattern)));
        let is_own_name = || {
            self.uses
                .iter()
                .flat_map(Row::terms)
                .flat_map(|term| term.split(['|', '=', '!']))
                .any(|known| known == option.name)
        };
        // GNU programs and git take any unambiguous start of a long option.
        let is_named = option.name == name
            || (name.contains('*') && WildMatch::new(name).matches(&option.name))
            || (self.word_options
                && option.name.trim_start_matches('-').eq_ignore_ascii_case(name.trim_start_matches('-')))
            || (option.name.len() > 3 && name.starts_with(&option.name) && !is_own_name());
        let is_off = pattern.is_none() && option.value.as_deref().is_some_and(|value| listed("false none", value));
        let value = option.value.as_ref().or(option.next.as_ref());
        is_named
            && !is_off
            && pattern.is_none_or(|pattern| value.is_some_and(|value| WildMatch::new(pattern).matches(value)))
    }
}

impl Row {
    fn terms(&self) -> impl Iterator<Item = &str> {
        self.when.split_whitespace()
    }

    fn subcommand_length(&self) -> usize {
        self.terms().filter(|term| is_positional(term)).count()
    }

    /// The operand at which a wrapped command starts.
    pub fn wrapped_from(&self) -> Option<usize> {
        match self.operands {
            Operands::Command => Some(self.subcommand_length()),
            Operands::NameCommand | Operands::RemoteCommand | Operands::Script => Some(self.subcommand_length() + 1),
            _ => None,
        }
    }
}

fn is_positional(term: &str) -> bool {
    !term.starts_with(['-', '~', '!'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::{Shell, walk::Walk};
    use crate::{Descriptions, Surroundings, syntax};

    #[test]
    fn every_example_reaches_its_row() {
        let (place, described) = (Surroundings::imagined("/p", "/home/dev"), Descriptions::default());
        let mut faults = Vec::new();
        for (_, name, json) in INDEX.iter().filter(|(alias, name, _)| *alias == name.to_lowercase()) {
            let program: Program = serde_json::from_str(json).unwrap_or_else(|error| panic!("{name}: {error}"));
            for row in &program.uses {
                // A dummy program keeps the grammar from reading `export` or `[` as syntax.
                let source = format!("x {}", row.example);
                let tree = syntax::parse(tree_sitter_bash::LANGUAGE, &source).unwrap();
                let mut shell = Shell::new("/p", &place, &described);
                let mut walk = Walk::new(&mut shell, &source);
                let parts = syntax::named_children(tree.root_node().named_child(0).unwrap());
                let words: Vec<String> = parts.into_iter().skip(1).flat_map(|part| walk.words(part)).collect();
                let reached = program.row(&program.parse(&words)).map(|(row, _)| row);
                if !reached.is_some_and(|reached| std::ptr::eq(reached, row)) {
                    faults.push(format!("{name}: `{}` reaches {:?}", row.example, reached.map(|row| &row.when)));
                }
            }
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
