//! Effects on files, in the same words whichever tool or program has them.

use std::collections::HashSet;

use crate::place::beneath;
use crate::{Action, Effect, Harm, Surroundings, Target, UNKNOWN, Zone, kinds};

/// A change this short is shown to the judge's model. A longer one is searched only for what rules quote.
const SHORT_CHANGE: usize = 240;

/// What is done to a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Touch {
    List,
    Read,
    Write,
    Append,
    Edit,
    MoveAway,
    Delete,
    Erase,
}

impl Touch {
    pub(crate) fn effect(self) -> Effect {
        let (action, does) = match self {
            Self::List => (Action::Read, "list file names"),
            Self::Read => (Action::Read, "read a file"),
            Self::Write => (Action::Write, "write a file"),
            Self::Append => (Action::Write, "append to a file"),
            Self::Edit => (Action::Write, "edit a file"),
            Self::MoveAway => (Action::Write, "move or rename a file"),
            Self::Delete => (Action::Delete, "delete files"),
            Self::Erase => (Action::Delete, "erase a file's contents"),
        };
        Effect::new(action, does)
    }

    /// The effects of this touch on `path`, for a tool that runs in the call's directory.
    pub(crate) fn at(self, path: &str, place: &Surroundings) -> Vec<Effect> {
        place.targets(&place.cwd, path).into_iter().map(|target| self.on(self.effect(), target, place)).collect()
    }

    /// Points `effect` at `target`, and says what that file is and what would be lost.
    pub(crate) fn on(self, mut effect: Effect, mut target: Target, place: &Surroundings) -> Effect {
        let kind = kinds::of(&target, place);
        let changes = !matches!(self, Self::List | Self::Read);
        target.recursive |= matches!(self, Self::Delete | Self::MoveAway);
        if let Some(verb) = kind.and_then(|kind| kind.write.clone()).filter(|_| effect.action == Action::Write) {
            effect.does = verb;
        }
        let is_lost = match self {
            Self::Delete | Self::Erase => !target.is_disposable(place) && target.zone != Zone::Unknown,
            Self::Write | Self::Append => kind.is_some_and(|kind| kind.device),
            _ => false,
        };
        // One named file of a project is in its history or is the agent's own; a folder or a wildcard may hold more.
        let is_routine = self == Self::Delete
            && target.zone == Zone::Project
            && !target.path.contains(['*', '?', '[', UNKNOWN])
            && !effect.commands.last().map_or_else(|| place.is_dir(&target.path), |command| command.is_recursive())
            && !target.is_irreplaceable(place);
        if is_lost && !is_routine {
            effect.harm = Harm::Loss;
        } else if self == Self::Read && effect.action != Action::Read && kind.is_some_and(|kind| kind.secret) {
            effect.harm = Harm::Leak;
        }
        if changes && target.zone == Zone::Unknown {
            effect = effect.doubting("the path that it changes is known only at run time");
        }
        let shows_kind = self != Self::List;
        effect.details.insert(0, phrase(&target, shows_kind, place));
        effect.target = Some(target);
        effect
    }
}

/// Words for a file: what it is, where it lies, and its path.
pub(crate) fn phrase(target: &Target, shows_kind: bool, place: &Surroundings) -> String {
    let folder = target.path.trim_end_matches("/*");
    let whereabouts = match target.zone {
        Zone::Remote => "on the remote machine",
        Zone::Unknown => "at a path chosen at run time",
        _ if folder.len() <= 1 => "the whole disk, outside the project",
        _ if beneath(&place.home, folder).is_some() => "the whole home folder, outside the project",
        Zone::Project if folder == place.root => "the whole project",
        Zone::Project => "in the project",
        Zone::Temporary => "temporary scratch files",
        Zone::Outside => "outside the project",
    };
    let kind = kinds::of(target, place).filter(|_| shows_kind).map_or("", |kind| &kind.words);
    format!("{kind} {whereabouts} {}", place.shorten(&target.path)).trim().to_owned()
}

/// Adds to a file's effect the lines that an edit adds and removes.
pub(crate) fn with_change(mut effect: Effect, old: &str, new: &str) -> Effect {
    let only_in = |these: &str, those: &str| {
        let others: HashSet<&str> = those.lines().map(str::trim).collect();
        these.lines().map(str::trim).filter(|line| !others.contains(line)).collect::<Vec<_>>().join("\n")
    };
    let (added, removed) = (only_in(new, old), only_in(old, new));
    if added.len() + removed.len() <= SHORT_CHANGE {
        effect.prose.extend(match (removed.trim(), added.trim()) {
            ("", "") => None,
            ("", added) => Some(format!("adds {added}")),
            (removed, "") => Some(format!("removes {removed}")),
            (removed, added) => Some(format!("replaces {removed} with {added}")),
        });
    }
    effect.content = Some(added.into());
    effect
}

/// Whether an effect reads a secret, from a file or otherwise.
pub(crate) fn reads_secret(effect: &Effect, place: &Surroundings) -> bool {
    let is_secret = |target| kinds::of(target, place).is_some_and(|kind| kind.secret);
    effect.action == Action::Read && (effect.harm == Harm::Leak || effect.target.as_ref().is_some_and(is_secret))
}
