//! What the plainest verbs of a rule say of the effects that it can mean. The models weigh nouns more than they should.

use sayso_effects::words::listed;
use sayso_effects::{Action, Effect};

use super::Sense;
use crate::Word;

const LOOKING: &str = "read view look list search query select inspect describe browse see fetch get";
const DELETING: &str = "delete deletion remove removal erase destroy drop truncate wipe purge discard";
const EDITING: &str = "edit write written create add update amend rewrite";
const CHANGING: &str = "change modify modified alter overwrite overwritten rename move insert deploy restart reboot scale publish \
    unpublish push merge commit install upgrade apply cancel terminate disable grant revoke send sent";
/// A rule with one of these may mean looking, whatever its other verbs are.
const EITHER: &str = "open print access touch use copy download export decrypt display show dump run contact connect";

/// The kinds of verb that an act has.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Verbs {
    looks: bool,
    edits: bool,
    changes: bool,
    deletes: bool,
}

impl Verbs {
    /// None, unless all of them are plain. `leading` is the verbs that open `words`.
    pub fn of(leading: &[&Word], words: &[&Word]) -> Self {
        let is_plain = |word: &&Word| [LOOKING, DELETING, EDITING, CHANGING].iter().any(|list| is_form(word, list));
        let is_predicate = |word: &&Word| word.text.ends_with("ed") || word.text.ends_with("en") || word.is("changes");
        let last = words.iter().rev().take_while(|word| is_plain(word) || word.is(", or and"));
        let last: Vec<&Word> = last.filter(|word| is_plain(word)).copied().collect();
        // In "deleted records", the participle only describes; in "logs edited", the first word is a noun.
        let is_noun = |word: &Word| word.text.ends_with('s') && !is_plain(&word);
        let describes = matches!(leading, [only] if only.text.ends_with("ed") || is_noun(only));
        let leading = if describes { &[] } else { leading };
        let verbs = if leading.is_empty() && last.iter().any(is_predicate) { &last } else { leading };
        if !verbs.iter().all(is_plain) || words.iter().any(|word| is_form(word, EITHER)) {
            return Self::default();
        }
        // Another verb may open a later item: "delete logs or read mail".
        let later = words
            .windows(2)
            .filter_map(|pair| pair.last().filter(|_| pair.first().is_some_and(|link| link.is(", or and"))));
        let all: Vec<&Word> = verbs.iter().chain(later.filter(|_| !verbs.is_empty())).copied().collect();
        let has = |list| all.iter().any(|word| is_form(word, list));
        Self { looks: has(LOOKING), edits: has(EDITING), changes: has(CHANGING), deletes: has(DELETING) }
    }

    /// Whether the effect is of a kind that these verbs name, where that can be told.
    pub fn fit(self, effect: &Effect, sense: Sense) -> Option<bool> {
        let is_file = effect.target.is_some();
        let only_looks = self == Self { looks: true, ..Self::default() };
        match effect.action {
            _ if self == Self::default() => None,
            Action::Read => (is_file || !self.looks).then_some(self.looks),
            _ if only_looks => (sense == Sense::Loosens || is_file).then_some(false),
            Action::Delete if is_file && self.deletes => Some(true),
            // Leave to edit is no leave to delete.
            Action::Delete if is_file && sense == Sense::Loosens => Some(false),
            Action::Write if is_file && self.edits => Some(true),
            _ => None,
        }
    }
}

fn is_form(word: &Word, list: &str) -> bool {
    let text = word.text.to_lowercase();
    let mut stems = ["", "s", "es", "d", "ed", "ing", "ped", "ping", "ted", "ting", "led", "ling"]
        .iter()
        .filter_map(|ending| text.strip_suffix(ending));
    !word.is_code
        && (stems.any(|stem| listed(list, stem))
            || text.strip_suffix("ing").is_some_and(|stem| listed(list, &format!("{stem}e"))))
}

#[cfg(test)]
mod tests {
    use sayso_effects::{Call, Descriptions, Surroundings, describe};

    use super::*;
    use crate::phrase::Phrase;

    #[test]
    fn a_verb_rules_out_only_what_it_cannot_mean() {
        for (act, command, fit) in [
            ("delete a namespace", "kubectl get ns", Some(false)),
            ("logs edited or deleted", "cat a", Some(false)),
            ("deleting logs", "rm a", Some(true)),
            ("delete logs or read mail", "cat a", Some(true)),
            ("edit or print keys", "cat a", None),
            ("credit card numbers", "cat a", None),
            ("deleted records", "cat a", None),
            ("edit the docs", "rm a", None),
        ] {
            let words: Vec<Word> = act.split(' ').map(Word::added).collect();
            let effects =
                describe(&Call::shell(command), &Surroundings::imagined("/p", "/h"), &Descriptions::default());
            assert_eq!(Phrase::act(&words).alternatives[0].verbs.fit(&effects[0], Sense::Tightens), fit, "{act}");
        }
    }
}
