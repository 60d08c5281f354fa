//! Keeps an agent from changing the gate that judges it. No policy can switch this off.

use std::path::{Path, PathBuf};

use sayso_effects::words::excerpt;
use sayso_effects::{Action, Effect, OnGate, Surroundings, Target, components_overlap};

use crate::Outcome;
use crate::verdict::Ruling;

/// The files and folders that a gate was built from.
#[derive(Debug)]
pub(crate) struct Guard {
    paths: Vec<String>,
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
        let effect = effects.iter().find(|effect| effect.on_gate.is_some() || self.is_changed_by(effect, place))?;
        Some(Ruling::plain(Outcome::Ask, format!("changes the gate itself: {}", about(effect))))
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
