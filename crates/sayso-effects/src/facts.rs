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
    /// Whether the project may begin above `root`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_root_guessed: bool,
    /// What `~` stands for.
    pub home: String,
    /// The text of each script that it runs, by its path.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scripts: BTreeMap<String, String>,
    /// The text of every file that was read, scripts or not. An approval is bound to it, and it is never stored.
    #[serde(skip)]
    pub texts: BTreeMap<String, String>,
    /// The size and age of each file that was looked at, and that is too large to read or is not text.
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
    /// The same with only what may be stored: no text but that of scripts, and no file of secrets such as a `.env`.
    #[must_use]
    pub fn for_the_record(&self) -> Self {
        let place = crate::Surroundings::imagined(&self.root, &self.home);
        let is_secret =
            |path: &String| crate::kinds::of(&place.target("/", path), &place).is_some_and(|kind| kind.secret);
        let mut kept = Self { texts: BTreeMap::new(), ..self.clone() };
        kept.scripts.retain(|path, _| !self.links.get(path).into_iter().flatten().chain([path]).any(is_secret));
        kept
    }
}
