//! Production, staging and their like, where a rule names one in plain words and a call another.

use sayso_effects::Effect;
use sayso_effects::words::{listed, split};

use crate::Word;

const STAGES: [&str; 4] = ["prod production", "staging stage", "sandbox", "dev development"];

/// A set of stages, one bit each.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Stages(u8);

impl Stages {
    /// The stages to which a rule's words confine it.
    pub fn of(words: &[&Word]) -> Self {
        let parts: Vec<String> = words.iter().flat_map(|word| split(&word.text)).collect();
        let is_turned =
            parts.iter().any(|part| listed("outside except besides not non other but from into dependencies", part));
        if is_turned { Self::default() } else { Self::among(&parts) }
    }

    /// Whether the effect names a stage, and none of these.
    pub fn exclude(self, effect: &Effect) -> bool {
        if self.0 == 0 || effect.target.is_some() {
            return false;
        }
        let summary = split(&effect.summary());
        let is_moving = summary.iter().any(|word| listed("from source promote", word));
        // A value must start with the stage: an argument called `stage`, or an option `--dev`, names none.
        let values = effect.names.iter().filter(|name| !name.starts_with('-') && *name != "stage");
        let starts: Vec<String> = values.filter_map(|name| split(name).into_iter().next()).collect();
        !is_moving && Self::among(&starts).0 != 0 && Self::among(&summary).0 & self.0 == 0
    }

    fn among(words: &[String]) -> Self {
        let named = STAGES.iter().zip(0..).filter(|(names, _)| words.iter().any(|word| listed(names, word)));
        Self(named.map(|(_, bit)| 1 << bit).sum())
    }
}

#[cfg(test)]
mod tests {
    use sayso_effects::{Call, Descriptions, Surroundings, describe};

    use super::*;

    #[test]
    fn only_another_stage_rules_a_call_out() {
        for (act, command, is_excluded) in [
            ("deploy to production", "kubectl --context staging apply -f a.yml", true),
            ("deploy to production", "kubectl --context prod-eu -n staging apply -f a.yml", false),
            ("deploy to production", "kubectl apply -f a.yml", false),
            ("deploy outside production", "kubectl --context staging apply -f a.yml", false),
        ] {
            let words: Vec<Word> = act.split(' ').map(Word::added).collect();
            let effects =
                describe(&Call::shell(command), &Surroundings::imagined("/p", "/h"), &Descriptions::default());
            let stages = Stages::of(&words.iter().collect::<Vec<_>>());
            assert_eq!(stages.exclude(effects.last().unwrap()), is_excluded, "{act}: {command}");
        }
    }
}
