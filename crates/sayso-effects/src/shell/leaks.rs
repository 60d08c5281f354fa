//! Secrets that one part of a command reads, and another sends.

use super::Shell;
use super::scripts::LOADS_SETTINGS;
use crate::files::reads_secret;
use crate::{Action, Doubt, Effect, Harm, Surroundings, http};

impl Shell<'_> {
    /// Where one command or pipeline both reads a secret and sends to another machine, the secret leaks.
    pub(crate) fn mark_leaks(&mut self, first_effect: usize) {
        let mut has_secret = false;
        for effect in self.effects.get_mut(first_effect..).unwrap_or_default() {
            let sends = (effect.action == Action::Send && effect.hosts.is_empty()) || leaves(effect);
            if has_secret && sends && effect.harm != Harm::Leak {
                (effect.action, effect.harm) = (Action::Send, Harm::Leak);
                effect.does = format!("send secrets and credentials off this machine, {}", effect.does);
            }
            has_secret |= takes_secret(effect, self.place);
        }
    }

    /// A variable, a copy or an archive can carry a secret to a later command.
    pub(super) fn doubt_later_leaks(&mut self) {
        let is_taken = |effect: &&mut Effect| takes_secret(effect, self.place) && effect.does != LOADS_SETTINGS;
        for effect in self.effects.iter_mut().skip_while(|effect| !is_taken(effect)) {
            if effect.action == Action::Send && leaves(effect) && effect.harm != Harm::Leak {
                effect.doubt = Some(Doubt::Unreadable("it may send a secret that an earlier command reads".into()));
            }
        }
    }
}

fn takes_secret(effect: &Effect, place: &Surroundings) -> bool {
    reads_secret(effect, place) || effect.does.contains("environment variables")
}

fn leaves(effect: &Effect) -> bool {
    effect.hosts.iter().any(|host| !http::is_loopback(host))
}
