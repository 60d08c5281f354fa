//! What code checks exactly: paths, hosts, quoted commands and names, and limits.

use std::fmt;
use std::net::Ipv4Addr;

use sayso_effects::words::{listed, readable, split};
use sayso_effects::{
    Action, Call, Descriptions, Effect, Harm, Surroundings, UNKNOWN, Zone, describe, is_known_program,
};
use wildmatch::WildMatch;

use super::{Limit, paths};
use crate::Word;

const DOMAIN_ENDINGS: &str = "com org net io dev co ai app example test internal local localhost invalid cloud gov edu info biz \
    corp lan intranet tech xyz me tv uk de fr eu us ca au nl ch se no dk fi es it jp cn br ie nz at be";
const EXTENSIONS: &str = "md txt json yml yaml toml lock env cfg conf ini xml csv sql db sqlite pem key py rs js ts tsx jsx go \
    rb java c h sh tf tfvars tfstate html css mod sum gradle proto pdf xlsx docx gz zip";
const USUAL_FOLDERS: &str =
    "src lib app apps test tests docs config scripts data db infra packages vendor public deploy terraform";
const LOCAL_HOSTS: &str = "localhost 127.0.0.1 [::1]";
const PROJECT_WORDS: &str = "project repo repository workspace checkout codebase cwd worktree working";
const PROJECT_FILLER: &str =
    "the this your our current own in inside within under of to directory folder root tree files it's its";

/// The name that a request without TLS gives.
pub(super) const PLAIN_HTTP: &str = "http://";

/// A condition that code checks.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Literal {
    /// A path or glob, which may also be a branch, table or bucket that is written like one.
    Path(String),
    /// A host, a mail domain, a mail address, a network, or a URL without its scheme.
    Host(String),
    /// A command with arguments, and what the tables say that it does.
    Command {
        text: String,
        does: Option<(String, Harm)>,
    },
    /// An exact name: a tool, a program, a branch, a table, or a piece of code.
    Name(String),
    /// Plain words that an argument may hold.
    Value(String),
    Limit(Limit),
    /// The project's own folder.
    Project,
    /// Anything but looking.
    Changes,
    /// Running a file, and not looking at it.
    Runs,
    /// Any request to another machine.
    Contacts,
    /// Passing anything to an address or another machine.
    Sends,
}

/// Whether a condition holds. A call may not show it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Truth {
    No,
    Unknown,
    Yes,
}

/// What a condition does to its rule, which decides how generously it is read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Sense {
    /// It makes a restriction apply, so any part of the call that meets it is enough.
    Tightens,
    /// It lifts one, so every part must meet it.
    Loosens,
}

impl Sense {
    pub fn opposite(self) -> Self {
        if self == Self::Tightens { Self::Loosens } else { Self::Tightens }
    }
}

/// An effect, where it happens.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub effect: &'a Effect,
    pub place: &'a Surroundings,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(text) | Self::Host(text) | Self::Command { text, .. } | Self::Name(text) | Self::Value(text) => {
                formatter.write_str(text)
            }
            Self::Limit(limit) => limit.fmt(formatter),
            Self::Project => formatter.write_str("the project's folder"),
            Self::Changes | Self::Runs | Self::Contacts | Self::Sends => Ok(()),
        }
    }
}

impl Literal {
    pub fn of(word: &Word) -> Option<Self> {
        let text = word.text.trim_end_matches("'s");
        let first = text.split(' ').next()?;
        if word.is_code && (text.contains(' ') || text.starts_with('-')) {
            let is_code = text.contains(['(', '{', '[', '#', ';'])
                || !first.starts_with(|c: char| c.is_ascii_lowercase() || "./-".contains(c));
            return Some(if is_code && !is_known_program(first) {
                Self::Name(text.into())
            } else {
                Self::command(text)
            });
        }
        if text == PLAIN_HTTP {
            return Some(Self::Name(text.into()));
        }
        let address = text.strip_prefix("https://").or(text.strip_prefix("http://")).unwrap_or(text);
        let host = address.split(['/', ':']).next()?;
        let ending = host.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_domain = listed(DOMAIN_ENDINGS, ending)
            && !host.starts_with(".env")
            && (!host.starts_with('.') || host.matches('.').count() > 1);
        if is_domain || address != text || host == "localhost" || host.parse::<Ipv4Addr>().is_ok() {
            return Some(Self::Host(address.trim_end_matches(['/', '*']).to_lowercase()));
        }
        let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
        let is_product = extension == "js" && text.starts_with(char::is_uppercase);
        let is_path = listed("~ $HOME", text)
            || (word.is_code && text == "/")
            || (text.starts_with(['/', '.', '~']) && text.contains(char::is_alphabetic))
            || (text.len() > 1 && text.ends_with('/'))
            || (listed(EXTENSIONS, extension) && !is_product)
            || (text.contains('/')
                && (word.is_code
                    || text.contains(['*', ':'])
                    || listed(USUAL_FOLDERS, host) && !text.ends_with("ing")))
            || (word.is_code && text.starts_with("*."));
        let has_digits_and_letters =
            text.contains(|c: char| c.is_ascii_digit()) && text.starts_with(char::is_alphabetic) && text.contains('-');
        match () {
            () if is_path => Some(Self::Path(text.into())),
            () if text.starts_with('-') && text.trim_start_matches('-').starts_with(char::is_alphabetic) => {
                Some(Self::command(text))
            }
            () if text.is_empty() => None,
            () => (word.is_code
                || text.len() > 2
                    && (text.contains('_')
                        || text.starts_with('#')
                        || has_digits_and_letters && !text.starts_with("over") && !text.starts_with("under")))
            .then(|| Self::Name(text.into())),
        }
    }

    fn command(text: &str) -> Self {
        let text = text.replace("/...", "/*");
        let plain: Vec<&str> = text.split(' ').map(|word| word.trim_matches(['<', '>'])).collect();
        let effects = describe(
            &Call::shell(plain.join(" ")),
            &Surroundings::imagined("/project", "/home"),
            &Descriptions::default(),
        );
        let gravest = effects
            .into_iter()
            .filter(|effect| effect.does != "run a command")
            .max_by_key(|effect| (effect.harm == Harm::Loss, effect.doubt.is_some()));
        Self::Command { text, does: gravest.map(|effect| (effect.does, effect.harm)) }
    }

    /// In "`git push --force` or `-f`", the second is a use of `git push` too.
    pub fn with_option(&self, next: &Self) -> Option<Self> {
        let (Self::Command { text: whole, .. }, Self::Command { text: option, .. }) = (self, next) else { return None };
        let (start, _) = whole.split_once(" -").filter(|_| option.starts_with('-') && !whole.starts_with('-'))?;
        Some(Self::command(&format!("{start} {option}")))
    }

    /// "The repository", "your working directory" and the like.
    pub fn project(words: &[Word]) -> Option<Self> {
        let is_project = words.iter().any(|word| word.is(PROJECT_WORDS))
            && words.iter().all(|word| word.is(PROJECT_WORDS) || word.is(PROJECT_FILLER));
        is_project.then_some(Self::Project)
    }

    pub fn is_command(&self) -> bool {
        matches!(self, Self::Command { .. }) || matches!(self, Self::Name(name) if is_known_program(name))
    }

    pub fn is_limit(&self) -> bool {
        matches!(self, Self::Limit(_))
    }

    /// Whether it is a kind of act, and names no thing.
    pub fn is_kind(&self) -> bool {
        matches!(self, Self::Changes | Self::Runs | Self::Contacts | Self::Sends)
    }

    pub fn is_place(&self) -> bool {
        matches!(self, Self::Path(_) | Self::Host(_))
    }

    pub fn is_name(&self) -> bool {
        matches!(self, Self::Command { .. } | Self::Name(_))
    }

    /// Whether it names this very thing, and not a folder, a family or a wider command that holds it.
    pub fn is_exactly(&self, effect: &Effect) -> bool {
        match self {
            Self::Path(path) => {
                !path.ends_with('/')
                    && effect.target.as_ref().is_some_and(|target| {
                        target.path.ends_with(&format!("/{}", path.trim_start_matches(['~', '/'])))
                    })
            }
            Self::Command { does, .. } => does.as_ref().is_some_and(|(does, _)| *does == effect.does),
            _ => false,
        }
    }

    /// Whether the text that an effect puts in a file holds this name.
    pub fn is_written_by(&self, effect: &Effect) -> bool {
        let (Self::Name(name), Some(content)) = (self, &effect.content) else { return false };
        let name = name.trim_end_matches(')');
        let is_word = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() || c == '_');
        let is_prose = effect.target.as_ref().is_some_and(|target| target.path.ends_with(".md"));
        !is_prose
            && !self.is_command()
            && content.match_indices(name).any(|(start, _)| {
                let (before, after) =
                    (content.get(..start).unwrap_or_default(), content.get(start + name.len()..).unwrap_or_default());
                let joins = |one, other| is_word(one) && is_word(other);
                !joins(before.chars().last(), name.chars().next()) && !joins(name.chars().last(), after.chars().next())
            })
    }

    /// Whether one of a group of literals holds.
    pub fn any_holds(literals: &[Self], subject: Subject, sense: Sense) -> Truth {
        let texts = |select: fn(&Self) -> Option<&String>| {
            literals.iter().filter_map(select).map(String::as_str).collect::<Vec<_>>()
        };
        let hosts = texts(|literal| if let Self::Host(host) = literal { Some(host) } else { None });
        let patterns = texts(|literal| if let Self::Path(path) = literal { Some(path) } else { None });
        let singly = literals.iter().map(|literal| literal.holds(subject, sense));
        singly
            .chain([hosts_hold(&hosts, subject.effect, sense), paths::hold(&patterns, subject, sense)])
            .max()
            .unwrap_or(Truth::No)
    }

    fn holds(&self, Subject { effect, place }: Subject, sense: Sense) -> Truth {
        let is_run = |text: &str| match sense {
            Sense::Tightens => effect.commands.iter().any(|command| command.is_use_of(text)),
            // Leave to run a wrapper is no leave for all that it could run.
            Sense::Loosens => effect
                .commands
                .iter()
                .rev()
                .take(if text.contains(' ') { usize::MAX } else { 1 })
                .any(|command| command.is_use_of(text)),
        };
        match self {
            Self::Limit(limit) => limit.holds(effect, sense),
            Self::Host(_) => Truth::No,
            Self::Runs if sense == Sense::Loosens => (effect.action == Action::Run).into(),
            Self::Changes | Self::Runs => (effect.action != Action::Read).into(),
            Self::Contacts => effect.hosts.iter().any(|host| !listed(LOCAL_HOSTS, host)).into(),
            Self::Sends => (effect.action == Action::Send
                && effect.hosts.iter().chain(&effect.recipients).any(|host| !listed(LOCAL_HOSTS, host)))
            .into(),
            Self::Path(path) => ((effect.target.is_none() && is_named(path.trim_end_matches('/'), effect, sense))
                || (sense == Sense::Tightens && (is_run(path) || is_in_address(path, effect))))
            .into(),
            Self::Command { text, does } => {
                let is_same_harm = does
                    .as_ref()
                    .is_some_and(|(does, harm)| *does == effect.does && (*harm == Harm::Loss || text.contains('|')));
                // Only the tables can tell whether a word fills a placeholder, as `main` does not fill `<path>`.
                let fills = !text.contains('<')
                    || does.as_ref().is_none_or(|(_, harm)| *harm != Harm::Loss)
                    || effect.harm == Harm::Loss;
                ((is_run(text) && fills)
                    || (sense == Sense::Tightens && is_same_harm && effect.target.is_none())
                    || (!self.is_program_use() && is_named(text, effect, sense)))
                .into()
            }
            Self::Name(name) => {
                let is_in_path = !self.is_command() || !effect.commands.iter().any(|command| command.is_use_of(name));
                let in_path = is_in_path
                    && effect.target.iter().chain(&effect.mentions).any(|target| {
                        place.shorten(&target.path).split('/').any(|part| WildMatch::new(name).matches(part))
                    });
                (is_run(name)
                    || in_path
                    || is_named(name, effect, sense)
                    || (sense == Sense::Tightens && self.is_written_by(effect)))
                .into()
            }
            Self::Value(words) => {
                let (wanted, singular) = (words.replace(' ', ""), words.trim_end_matches('s').replace(' ', ""));
                let is_given = |name: &String| [&wanted, &singular].contains(&&readable(name).replace(' ', ""));
                let is_denied = effect.details.iter().any(|detail| {
                    detail.strip_prefix("not ").is_some_and(|rest| rest.contains(words.trim_end_matches('s')))
                });
                (!is_denied && effect.names.iter().any(is_given)).into()
            }
            Self::Project => match &effect.target {
                Some(target) if target.zone == Zone::Unknown => Truth::Unknown,
                Some(target) => (target.zone == Zone::Project).into(),
                None => (effect.hosts.is_empty()
                    && effect.recipients.is_empty()
                    && effect.mentions.iter().all(|target| target.zone == Zone::Project))
                .into(),
            },
        }
    }

    fn is_program_use(&self) -> bool {
        matches!(self, Self::Command { text, .. } if text.split(' ').next().is_some_and(is_known_program))
    }
}

/// Whether an effect gives `name`: whole, or as a part such as the schema in `hr.salaries`.
fn is_named(name: &str, effect: &Effect, sense: Sense) -> bool {
    if name.contains([' ', '=']) && !effect.names.iter().any(|given| given.eq_ignore_ascii_case(name)) {
        let mut words = name
            .split([' ', '=', ':'])
            .map(|word| word.trim_matches(['"', '\'']))
            .filter(|word| word.contains(char::is_alphanumeric));
        return words.all(|word| {
            is_named(word, effect, sense)
                || (word == "true" && !effect.details.iter().any(|detail| detail.starts_with("not ")))
        });
    }
    let pattern = WildMatch::new_case_insensitive(name.trim_start_matches('#').trim_end_matches("()"));
    let is_it = |given: &String| {
        let given = given.trim_start_matches(['#', '+']);
        let mut starts = given.match_indices(['/', '.', '@']).filter_map(|(end, _)| given.get(..end));
        let is_part = || given.rsplit(['.', '/']).next().is_some_and(|last| pattern.matches(last));
        // `prod` also speaks of `prod-eu` and `production`, where that stops a call.
        let is_kin =
            || split(given).iter().any(|word| listed("prod production", word)) && listed("prod production", name);
        let is_qualified = given.contains('.') || given.starts_with("refs/") || given.starts_with("origin/");
        let is_numbered = || {
            pattern.matches(
                given
                    .split('@')
                    .next()
                    .unwrap_or(given)
                    .trim_end_matches(|c: char| c.is_ascii_digit() || "-_".contains(c)),
            )
        };
        pattern.matches(given)
            || (!given.contains("..") && starts.any(|start| pattern.matches(start)))
            || (sense == Sense::Tightens && (is_kin() || is_numbered() || is_qualified && is_part()))
    };
    effect.names.iter().chain(&effect.tool).chain(&effect.hosts).any(is_it)
}

/// Whether a request's address has a path such as `/admin` in it.
fn is_in_address(path: &str, effect: &Effect) -> bool {
    let wanted = format!("{}/", path.trim_end_matches(['/', '*']));
    let mut addresses = effect.names.iter().filter(|name| effect.hosts.iter().any(|host| name.starts_with(host)));
    wanted.len() > 1
        && path.starts_with('/')
        && addresses.any(|address| format!("{}/", address.split('?').next().unwrap_or_default()).contains(&wanted))
}

fn hosts_hold(patterns: &[&str], effect: &Effect, sense: Sense) -> Truth {
    let is_listed = |given: &String| match patterns.iter().any(|pattern| host_matches(pattern, given, effect)) {
        false if given.contains(UNKNOWN) => Truth::Unknown,
        is_listed => is_listed.into(),
    };
    let given = effect.hosts.iter().chain(&effect.recipients).map(is_listed);
    let named = || {
        effect
            .names
            .iter()
            .filter(|name| name.contains('.'))
            .any(|name| is_listed(&name.to_lowercase().split('/').take(1).collect()) == Truth::Yes)
    };
    match sense {
        _ if patterns.is_empty() => Truth::No,
        Sense::Tightens => given.max().unwrap_or(Truth::No).max(named().into()),
        Sense::Loosens => given.min().unwrap_or(if named() { Truth::Yes } else { Truth::Unknown }),
    }
}

fn host_matches(pattern: &str, given: &str, effect: &Effect) -> bool {
    let (host, path) = pattern.split_once('/').unwrap_or((pattern, ""));
    if let (Ok(network), Ok(bits)) = (host.parse::<Ipv4Addr>(), path.parse::<u32>()) {
        let prefix = |address: Ipv4Addr| address.to_bits().checked_shr(32 - bits.min(32));
        return given
            .split('/')
            .next()
            .and_then(|given| given.parse().ok())
            .is_some_and(|given| prefix(given) == prefix(network));
    }
    if host.contains('@') && !host.starts_with(['@', '*']) {
        return given == host;
    }
    let domain = host.trim_start_matches(['*', '@', '.']).split(':').next().unwrap_or_default();
    let given = given.rsplit('@').next().unwrap_or(given);
    let is_local = |host| listed(LOCAL_HOSTS, host);
    let has_path = |name: &String| {
        name.to_lowercase().split_once(&format!("{host}/{path}")).is_some_and(|(before, after)| {
            !before.contains(['?', '=']) && (after.is_empty() || after.starts_with(['/', '?', '.']))
        })
    };
    (WildMatch::new(domain).matches(given)
        || given.ends_with(&format!(".{domain}"))
        || (is_local(domain) && is_local(given)))
        && (path.is_empty() || effect.names.iter().any(has_path))
}
