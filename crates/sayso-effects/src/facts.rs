//! What the disk showed while a call was described, so that it can be described again without the disk.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// The places and files on which a call's meaning rests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    /// Where the call runs.
    pub cwd: String,
    /// The project that holds it.
    pub root: String,
    /// What `~` stands for.
    pub home: String,
    /// The text of each script that it runs, by its path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scripts: BTreeMap<String, String>,
    /// The size and age of each file that it runs, and that is too large to read or is not text.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unread: BTreeMap<String, String>,
    /// Where links and wildcards lead.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, Vec<String>>,
    /// The paths that were found to be folders.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub folders: BTreeSet<String>,
}

impl Facts {
    /// The same without the text of any file of secrets, such as a `.env` that a command loads.
    #[must_use]
    pub fn without_secret_files(mut self) -> Self {
        let place = crate::Surroundings::recalled(Self { scripts: BTreeMap::new(), ..self.clone() });
        self.scripts
            .retain(|path, _| !crate::kinds::of(&place.target("/", path), &place).is_some_and(|kind| kind.secret));
        self
    }
}
