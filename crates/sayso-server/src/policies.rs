//! The named policies, kept in step with their files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use sayso::serving::is_name;
use sayso::{Error, Gate, GateBuilder};

use crate::app::App;

pub const DEFAULT: &str = "default";
const POLL: Duration = Duration::from_millis(250);
/// A little more than any policy may have.
const BYTES_COMPARED: u64 = 4 << 20;

pub struct Policies {
    default: GateBuilder,
    has_own_default: bool,
    base: GateBuilder,
    folder: Option<PathBuf>,
    hasher: RandomState,
    current: Mutex<Arc<BTreeMap<String, Policy>>>,
}

#[derive(Clone, Default)]
pub struct Policy {
    /// The last that was sound, and when it was read.
    pub gate: Option<(Arc<Gate>, SystemTime)>,
    /// Why its files as they now are are not in force.
    pub error: Option<String>,
    /// The files that it was made of, or would be.
    files: BTreeSet<PathBuf>,
    /// Those that were blank when it was last sound.
    blank: BTreeSet<PathBuf>,
    /// Digests of them as they were last read, and last seen.
    read: Option<u64>,
    seen: u64,
}

impl Policies {
    pub fn read(
        default: GateBuilder,
        base: GateBuilder,
        folder: Option<PathBuf>,
        has_own_default: bool,
    ) -> Result<Self, Error> {
        let own =
            Self { default, has_own_default, base, folder, hasher: RandomState::new(), current: Mutex::default() };
        let names = own.names().map_err(|error| Error::Setting(format!("the folder of policies: {error}")))?;
        let mut all = BTreeMap::new();
        for name in names {
            if !is_name(&name) {
                tracing::warn!(
                    name,
                    "this file is passed over, as a policy's name has only a-z, 0-9, `.`, `_`, `@` and `-`"
                );
                continue;
            }
            let mut policy = Policy::default();
            own.load(&name, &mut policy)?;
            all.insert(name, policy);
        }
        own.replace(all);
        Ok(own)
    }

    pub fn all(&self) -> Arc<BTreeMap<String, Policy>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn gate(&self, name: &str) -> Option<Arc<Gate>> {
        self.all().get(name)?.gate.as_ref().map(|(gate, _)| gate.clone())
    }

    fn replace(&self, all: BTreeMap<String, Policy>) {
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(all);
    }

    fn names(&self) -> std::io::Result<BTreeSet<String>> {
        let entries =
            self.folder.iter().map(fs::read_dir).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().flatten();
        let name = |file: &str| Some(file.strip_suffix(".md").or(file.strip_suffix(".toml"))?.to_owned());
        let names = entries.filter_map(|entry| name(entry.file_name().to_str()?)).filter(|own| !own.starts_with('.'));
        Ok(names.chain([DEFAULT.into()]).collect())
    }

    /// Where a policy's markdown and settings are, if it has them in the folder.
    fn places(&self, name: &str) -> Option<[PathBuf; 2]> {
        self.folder.as_ref().map(|folder| ["md", "toml"].map(|kind| folder.join(format!("{name}.{kind}"))))
    }

    /// The builder of a policy's gate.
    pub fn builder(&self, name: &str) -> GateBuilder {
        let [markdown, settings] =
            self.places(name).map(|own| own.map(|file| Some(file).filter(|own| own.exists()))).unwrap_or_default();
        let is_elsewhere = name == DEFAULT && markdown.is_none() && settings.is_none();
        let builder = if is_elsewhere { &self.default } else { &self.base }.clone().served_as(name);
        settings
            .into_iter()
            .fold(markdown.into_iter().fold(builder, GateBuilder::policy_file), GateBuilder::config_file)
    }

    fn digest(&self, files: &BTreeSet<PathBuf>) -> u64 {
        let bytes = |file: &PathBuf| {
            let mut bytes = Vec::new();
            fs::File::open(file).and_then(|own| own.take(BYTES_COMPARED).read_to_end(&mut bytes)).ok().map(|_| bytes)
        };
        self.hasher.hash_one(Vec::from_iter(files.iter().map(bytes)))
    }

    fn load(&self, name: &str, policy: &mut Policy) -> Result<(), Error> {
        let found = ["POLICY.md", "sayso.toml"].into_iter().filter(|_| name == DEFAULT).map(PathBuf::from);
        policy.files.extend(self.places(name).into_iter().flatten().chain(found));
        // Taken first, so that an edit during the reading is seen afterwards.
        policy.read = Some(self.digest(&policy.files));
        let mut rivals = self.places(name).into_iter().flatten().filter(|_| name == DEFAULT && self.has_own_default);
        if let Some(file) = rivals.find(|file| file.exists()) {
            let cause = "would replace the default policy that a flag names or that was found here; keep one of them";
            return Err(Error::Setting(format!("{} {cause}", file.display())));
        }
        let built = self.builder(name).build();
        // A file that the settings name may be the broken one.
        if let Err(Error::File { path, .. }) = &built {
            policy.files.insert(path.clone());
        }
        if let Err(Error::Policy { name, .. }) = &built {
            policy.files.extend(name.split(", ").map(PathBuf::from));
        }
        let gate = built?;
        // Without this, a file that went missing would leave a weaker gate in force in silence.
        if let Some(file) = policy.gate.iter().flat_map(|(old, _)| old.files()).find(|file| !file.exists()) {
            return Err(Error::Setting(format!("{} is gone; put it back, or restart the server", file.display())));
        }
        let has_settings = |[_, settings]: &[PathBuf; 2]| settings.exists();
        if let Some([markdown, _]) = self.places(name).filter(|own| has_settings(own) && gate.has_the_starter()) {
            return Err(Error::Setting(format!(
                "{} is missing, and the settings name no other policy",
                markdown.display()
            )));
        }
        let is_blank = |file: &&PathBuf| fs::read(file).is_ok_and(|bytes| bytes.trim_ascii().is_empty());
        let blank: BTreeSet<PathBuf> = gate.files().iter().filter(is_blank).cloned().collect();
        if let Some(file) = blank.difference(&policy.blank).next().filter(|_| policy.gate.is_some()) {
            return Err(Error::Setting(format!("{} is empty; put a comment in it if that is meant", file.display())));
        }
        policy.blank = blank;
        policy.files.extend(gate.files().iter().cloned());
        gate.notices().iter().for_each(|notice| tracing::warn!(policy = name, notice));
        tracing::info!(policy = name, sources = gate.sources().join(", "), "a policy is in force");
        (policy.gate, policy.error) = (Some((Arc::new(gate), SystemTime::now())), None);
        Ok(())
    }

    /// Reads the policies whose files have changed, and then stayed as they are for a moment.
    fn refresh(&self) {
        let mut all = BTreeMap::clone(&self.all());
        self.names()
            .into_iter()
            .flatten()
            .filter(|name| is_name(name))
            .for_each(|name| _ = all.entry(name).or_default());
        for (name, policy) in &mut all {
            let now = self.digest(&policy.files);
            let is_settled = std::mem::replace(&mut policy.seen, now) == now;
            if is_settled
                && policy.read != Some(now)
                && let Err(error) = self.load(name, policy)
            {
                tracing::error!(policy = name, %error, "an edit is not in force");
                policy.error = Some(error.to_string());
            }
        }
        self.replace(all);
    }
}

pub async fn follow(app: Arc<App>) {
    loop {
        tokio::time::sleep(POLL).await;
        let app = app.clone();
        let _ = tokio::task::spawn_blocking(move || app.policies.refresh()).await;
    }
}
