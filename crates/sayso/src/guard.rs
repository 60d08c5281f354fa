//! Keeps an agent from changing the gate that judges it. No policy can switch this off.

use std::fs;
use std::path::{Path, PathBuf};

use sayso_effects::words::excerpt;
use sayso_effects::{Action, Effect, OnGate, Surroundings, Target, components_overlap};

use crate::Outcome;
use crate::verdict::Ruling;

/// The files and folders that a gate was built from.
#[derive(Debug)]
pub(crate) struct Guard {
    pub paths: Vec<String>,
}

impl Guard {
    pub fn new(paths: &[PathBuf]) -> Self {
        let place = Surroundings::on_disk(None);
        let targets = paths.iter().filter_map(|path| path.to_str()).flat_map(|path| place.targets(&place.cwd, path));
        Self { paths: targets.map(|target| target.path).collect() }
    }

    pub fn rule(&self, effects: &[Effect], place: &Surroundings) -> Option<Ruling> {
        let about = |effect: &Effect| excerpt(&effect.summary());
        if let Some(effect) = effects.iter().find(|effect| effect.on_gate == Some(OnGate::Approves)) {
            return Some(Ruling::plain(
                Outcome::Block,
                format!("only a person may answer an approval: {}", about(effect)),
            ));
        }
        let changes = |effect: &&Effect| {
            effect.on_gate.is_some() || self.is_changed_by(effect, place) || self.is_swept_by(effect, place)
        };
        let effect = effects.iter().find(changes)?;
        Some(Ruling::plain(Outcome::Ask, format!("changes the gate itself: {}", about(effect))))
    }

    /// Whether it takes away the files that git does not track, while one of ours is among them.
    fn is_swept_by(&self, effect: &Effect, place: &Surroundings) -> bool {
        const SWEEPS: [&str; 5] =
            ["git clean", "git stash -u", "git stash --include-untracked", "git stash -a", "git stash --all"];
        let sweeps = effect.commands.last().is_some_and(|command| SWEEPS.iter().any(|sweep| command.is_use_of(sweep)));
        let index = (sweeps && place.is_on_disk() && effect.action != Action::Read)
            .then(|| fs::read(format!("{}/.git/index", place.root)).ok());
        // The index spells out the path of each file that is tracked.
        index.flatten().is_some_and(|index| {
            let mut inside = self.paths.iter().filter(|path| Path::new(path).is_file());
            let is_untracked = |own: &str| !index.windows(own.len()).any(|part| part == own.as_bytes());
            inside.any(|path| path.strip_prefix(&format!("{}/", place.root)).is_some_and(is_untracked))
        })
    }

    fn is_changed_by(&self, effect: &Effect, place: &Surroundings) -> bool {
        // Git's tables say which files it changes, and staging or committing one changes nothing in it.
        let may_change_mentions =
            effect.action != Action::Send && !effect.commands.last().is_some_and(|command| command.is_use_of("git"));
        let mentions = effect.mentions.iter().filter(|_| may_change_mentions && effect.target.is_none());
        let is_guarded = |target: &Target| {
            target.configures_the_gate(place)
                || self.paths.iter().any(|own| reaches(&target.path, own, target.recursive))
        };
        let only_stages = !may_change_mentions && effect.does == "stage changes for a git commit";
        effect.action != Action::Read && !only_stages && effect.target.iter().chain(mentions).any(is_guarded)
    }
}

/// Whether `path`, which may hold wildcards, is `own` or lies in it, or else holds it and `takes_contents`.
fn reaches(path: &str, own: &str, takes_contents: bool) -> bool {
    let depth = |path: &str| Path::new(path).components().count();
    path.starts_with('/')
        && path.split('/').zip(own.split('/')).all(|(named, own)| components_overlap(named, own))
        && (takes_contents || depth(path) >= depth(own))
}
