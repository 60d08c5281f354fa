//! The agents' tools for reading, writing and searching files.

use serde_json::Value;

use super::Tool;
use crate::files::{Touch, with_change};
use crate::words::listed;
use crate::{Action, Effect, Harm};

const PATH_KEYS: &str = "path file_path filepath file filename file_name notebook_path dir_path directory paths files include \
    target_file target_directory absolute_path relative_path";
const NEW_KEYS: &str =
    "content contents text file_text new_string new_str new_text new_source insert_text code_edit new";
const OLD_KEYS: &str = "old_string old_str old_text old";
/// A tool whose name has any other word acts on something other than this machine's files.
const NOUNS: &str = "file files dir directory folder path text multiple many multi notebook str based tool editor fs \
    filesystem to in tree info local code content contents media image apply";
const VERBS: [(&str, Touch); 7] = [
    ("delete remove rm rmdir unlink", Touch::Delete),
    ("move rename mv", Touch::MoveAway),
    ("edit replace update modify insert patch", Touch::Edit),
    ("append", Touch::Append),
    ("write create save mkdir make copy", Touch::Write),
    ("read view cat open get grep rg search", Touch::Read),
    ("list ls glob find stat", Touch::List),
];

impl Tool<'_> {
    pub(super) fn file(&self) -> Option<Vec<Effect>> {
        let is_verb = |word: &String| VERBS.iter().any(|(verbs, _)| listed(verbs, word));
        let is_local = self.server.iter().all(|word| listed("filesystem fs files file local workspace", word));
        if !is_local || !self.name.iter().all(|word| is_verb(word) || listed(NOUNS, word)) {
            return None;
        }
        // An editor tool names its act in an argument.
        let command = self.texts("command").next().map(crate::words::split);
        let has = |verbs: &str| command.as_ref().unwrap_or(&self.name).iter().any(|word| listed(verbs, word));
        let touch = VERBS.iter().find(|(verbs, _)| has(verbs)).map(|(_, touch)| *touch)?;
        if self.is_named("grep rg glob") || (self.is_named("search find") && self.values("pattern").next().is_some()) {
            return Some(self.search(touch));
        }
        let mut effects = Vec::new();
        let destinations: Vec<&str> = self.texts("destination dest dst to new_path target").collect();
        if touch == Touch::MoveAway || self.is_named("copy") {
            let from = if touch == Touch::MoveAway { touch } else { Touch::Read };
            effects.extend(self.texts("source src from old_path path").flat_map(|path| from.at(path, self.place)));
            effects.extend(destinations.iter().flat_map(|path| Touch::Write.at(path, self.place)));
        } else {
            let edits =
                self.values("edits").filter_map(Value::as_array).flatten().filter_map(Value::as_object).flatten();
            let edits: Vec<(String, &str)> =
                edits.filter_map(|(key, value)| Some((crate::words::split(key).join("_"), value.as_str()?))).collect();
            let joined = |keys| {
                let inner = edits.iter().filter(|(key, _)| listed(keys, key)).map(|(_, text)| *text);
                self.texts(keys).chain(inner).collect::<Vec<_>>().join("\n")
            };
            let (old, new) = (joined(OLD_KEYS), joined(NEW_KEYS));
            let touched = self.texts(PATH_KEYS).flat_map(|path| touch.at(path, self.place));
            effects.extend(
                touched.map(
                    |effect| if effect.action == Action::Write { with_change(effect, &old, &new) } else { effect },
                ),
            );
        }
        let is_folder =
            self.is_named("dir directory folder rmdir") || self.values("recursive").any(|value| value == true);
        for effect in effects.iter_mut().filter(|effect| effect.action == Action::Delete && is_folder) {
            if effect.target.as_ref().is_some_and(|target| !target.is_disposable(self.place)) {
                effect.harm = Harm::Loss;
            }
        }
        (!effects.is_empty()).then_some(effects)
    }

    /// The pattern of a search is only data.
    fn search(&self, touch: Touch) -> Vec<Effect> {
        let mut folders: Vec<&str> = self.texts("path paths dir_path directory").collect();
        folders.extend(folders.is_empty().then_some("."));
        let only = self.texts("glob include include_pattern").next().filter(|_| touch == Touch::Read);
        let paths =
            folders.into_iter().map(|folder| only.map_or_else(|| folder.into(), |files| format!("{folder}/{files}")));
        let does = if touch == Touch::Read { "search files for text" } else { "search for files by name" };
        let targets = paths.flat_map(|path| self.place.targets(&self.place.cwd, &path));
        targets.map(|target| touch.on(Effect::new(Action::Read, does), target, self.place)).collect()
    }
}
