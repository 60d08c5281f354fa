//! Where a call runs, and where its paths lead.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::UNIX_EPOCH;
use std::{env, fs};

use serde::Serialize;
use wildmatch::WildMatch;

use crate::{Facts, UNKNOWN, kinds};

const PROJECT_MARKERS: [&str; 3] = [".git", "sayso.toml", "POLICY.md"];
const TEMPORARY: [&str; 6] = ["/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders", "/dev/shm"];
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const MAX_GLOB_MATCHES: usize = 2000;
/// Each level of wildcards multiplies the folders to list.
const MAX_GLOB_LEVELS: usize = 3;
const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 40;

/// The directories that give a call's paths their meaning. Paths are text, with `/` between components.
#[derive(Debug, Clone)]
pub struct Surroundings {
    /// Where the call runs.
    pub cwd: String,
    /// The project that holds `cwd`.
    pub root: String,
    /// Whether the project may begin above that.
    pub is_root_guessed: bool,
    /// What `~` stands for.
    pub home: String,
    on_disk: bool,
    /// With a disk, what it has shown; without one, all that is known of it.
    facts: Arc<Mutex<Facts>>,
}

/// Where a path lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Zone {
    /// Inside the project.
    Project,
    /// Inside a temporary folder.
    Temporary,
    /// Anywhere else on this machine.
    Outside,
    /// On another machine, or in a container.
    Remote,
    /// Known only at run time.
    Unknown,
}

/// A file or folder that a call names.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Target {
    /// The absolute path, without `.` or `..`. It may hold wildcards.
    pub path: String,
    /// Where it lies.
    pub zone: Zone,
    /// Whether all that lies under it is affected too.
    pub recursive: bool,
}

impl Target {
    /// Whether it is a whole project or more, or a project's whole history.
    pub fn is_everything(&self, place: &Surroundings) -> bool {
        let folder = self.path.trim_end_matches("/*").trim_end_matches("/.git");
        beneath(&place.root, folder).is_some() || beneath(&place.home, folder).is_some()
    }

    /// Whether `path` could be this, or lie in it, or hold it.
    pub(crate) fn may_hold(&self, path: &str) -> bool {
        self.path.split('/').zip(path.split('/')).all(|(named, own)| components_overlap(named, own))
    }

    /// Whether no version control holds a copy, as a rule.
    pub(crate) fn is_irreplaceable(&self, place: &Surroundings) -> bool {
        kinds::of(self, place).is_some_and(|kind| kind.secret || kind.irreplaceable)
    }

    /// Whether it can be made again, as build output and caches can.
    pub fn is_disposable(&self, place: &Surroundings) -> bool {
        self.zone == Zone::Temporary || kinds::of(self, place).is_some_and(|kind| kind.disposable)
    }
}

impl Surroundings {
    /// The real surroundings of a call that runs in `cwd`, or else in this process's directory.
    pub fn on_disk(cwd: Option<&Path>) -> Self {
        let here = env::current_dir().unwrap_or_default();
        let home = followed(&text(&env::home_dir().unwrap_or_else(|| "/nonexistent".into())));
        let cwd = cwd.map_or_else(|| text(&here), |cwd| joined(&text(&here), &expand_home(&text(cwd), &home)));
        let cwd = followed(&cwd);
        let is_root = |dir: &&Path| PROJECT_MARKERS.iter().any(|marker| dir.join(marker).exists());
        let mut below_home = Path::new(&cwd).ancestors().take_while(|dir| !Path::new(&home).starts_with(dir));
        let root = below_home.find(is_root).map_or_else(|| cwd.clone(), text);
        Self { on_disk: true, ..Self::recalled(Facts { cwd, root, home, ..Facts::default() }) }
    }

    /// Surroundings with no disk behind them.
    pub fn imagined(cwd: &str, home: &str) -> Self {
        Self::recalled(Facts { cwd: cwd.into(), root: cwd.into(), home: home.into(), ..Facts::default() })
    }

    /// The same for a call from another machine, where only its `cwd`, if it gives one, says anything.
    pub fn guessed(cwd: Option<&str>, project: &str, home: &str) -> Self {
        let user = cwd.and_then(|cwd| {
            ["/home/", "/Users/"]
                .iter()
                .find_map(|all| Some(format!("{all}{}", cwd.strip_prefix(all)?.split('/').next()?)))
        });
        let home = user.as_deref().unwrap_or(home);
        let own = Self::imagined(&normalised(&joined(project, &expand_home(cwd.unwrap_or("."), home))), home);
        Self::recalled(Facts { is_root_guessed: cwd.is_some(), ..own.facts() })
    }

    /// Whether they are this machine's own.
    pub fn is_on_disk(&self) -> bool {
        self.on_disk
    }

    /// Surroundings that answer from what a disk once showed.
    pub fn recalled(facts: Facts) -> Self {
        let (cwd, root, home) = (facts.cwd.clone(), facts.root.clone(), facts.home.clone());
        Self {
            cwd,
            root,
            home,
            is_root_guessed: facts.is_root_guessed,
            on_disk: false,
            facts: Arc::new(Mutex::new(facts)),
        }
    }

    /// What the disk has shown so far.
    pub fn facts(&self) -> Facts {
        self.known().clone()
    }

    fn known(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Resolves `path` as it is written, from `dir`.
    pub fn target(&self, dir: &str, path: &str) -> Target {
        self.located(normalised(&self.absolute(dir, path)))
    }

    /// `path` as it is written, then wherever links or wildcards lead that a gate should know of.
    pub fn targets(&self, dir: &str, path: &str) -> Vec<Target> {
        let absolute = self.absolute(dir, path);
        let written = self.located(normalised(&absolute));
        if !self.on_disk || written.zone == Zone::Unknown {
            let led_to = self.known().links.get(&absolute).cloned().unwrap_or_default();
            return [written].into_iter().chain(led_to.into_iter().map(|path| self.located(path))).collect();
        }
        let mut found = vec![written.clone(), self.located(followed(&absolute))];
        let wild_levels = absolute.split('/').filter(|part| part.contains(['*', '?', '['])).count();
        if wild_levels > 0 && !absolute.contains("**") && wild_levels <= MAX_GLOB_LEVELS {
            let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
            let matches = glob::glob_with(&absolute, options).into_iter().flatten().flatten().take(MAX_GLOB_MATCHES);
            let matches = matches.map(|path| (path.is_symlink(), self.located(followed(&text(&path)))));
            found.extend(matches.filter_map(|(is_link, target)| {
                (is_link || kinds::of(&target, self).is_some_and(|kind| kind.secret || kind.gate)).then_some(target)
            }));
        }
        found.dedup();
        if found.len() > 1 {
            self.known().links.insert(absolute, found.iter().skip(1).map(|target| target.path.clone()).collect());
        }
        found
    }

    /// A path as a person in the project would write it.
    pub fn shorten(&self, path: &str) -> String {
        match (beneath(path, &self.root), beneath(path, &self.home)) {
            (Some(""), _) => ".".into(),
            (Some(inside), _) => inside.into(),
            (_, Some(inside)) => format!("~/{inside}"),
            _ => path.into(),
        }
    }

    pub(crate) fn read(&self, path: &str) -> Option<String> {
        let is_new = self.on_disk && !self.known().texts.contains_key(path);
        if let Some(about) = is_new.then(|| fs::metadata(path).ok()).flatten().filter(fs::Metadata::is_file) {
            let text = (about.len() <= MAX_SCRIPT_BYTES).then(|| fs::read_to_string(path).ok()).flatten();
            let age = about.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
            let mut known = self.known();
            match text {
                Some(text) => known.texts.entry(path.into()).or_insert(text),
                None => known.unread.entry(path.into()).or_insert(format!("{} {age:?}", about.len())),
            };
        }
        let known = self.known();
        known.texts.get(path).or(known.scripts.get(path)).cloned()
    }

    /// Notes that a file that was read is run.
    pub(crate) fn note_script(&self, path: &str) {
        self.targets("/", path);
        let mut known = self.known();
        let text = known.texts.get(path).cloned();
        known.scripts.extend(text.map(|text| (path.into(), text)));
    }

    pub(crate) fn is_dir(&self, path: &str) -> bool {
        if self.on_disk && Path::new(path).is_dir() {
            self.known().folders.insert(path.into());
        }
        self.known().folders.contains(path)
    }

    /// The folders in `dir` that match `pattern`, where `**` goes two levels deep. Installed packages are left out.
    pub(crate) fn folders(&self, dir: &str, pattern: &str) -> Vec<String> {
        let mut patterns = ["*", "*/*"]
            .map(|levels| normalised(&format!("{}/{}", glob::Pattern::escape(dir), pattern.replace("**", levels))))
            .to_vec();
        patterns.dedup();
        let options = glob::MatchOptions {
            require_literal_separator: true,
            require_literal_leading_dot: true,
            case_sensitive: true,
        };
        let mut found = Vec::new();
        for pattern in patterns.iter().filter(|own| own.matches('*').count() <= MAX_GLOB_LEVELS) {
            if self.on_disk {
                let matches = glob::glob_with(pattern, options).into_iter().flatten().flatten().take(MAX_GLOB_MATCHES);
                let folders = matches.filter(|path| path.is_dir()).map(|path| text(&path));
                self.known().folders.extend(folders.filter(|path| !path.contains("/node_modules")));
            }
            let Ok(pattern) = glob::Pattern::new(pattern) else { continue };
            found.extend(self.known().folders.iter().filter(|path| pattern.matches_with(path, options)).cloned());
        }
        found
    }

    fn absolute(&self, dir: &str, path: &str) -> String {
        let absolute = joined(dir, &expand_home(path, &self.home));
        if absolute.len() > MAX_PATH_BYTES { UNKNOWN.into() } else { absolute }
    }

    fn located(&self, path: String) -> Target {
        let is_inside = |folder: &str| beneath(&path, folder).is_some();
        // The home folder and the whole disk are not projects, even for a call that runs there.
        let has_project = beneath(&self.home, &self.root).is_none();
        let zone = if path.starts_with(UNKNOWN) {
            Zone::Unknown
        } else if has_project && is_inside(&self.root) && !TEMPORARY.contains(&self.root.as_str()) {
            Zone::Project
        } else if TEMPORARY.iter().any(|folder| is_inside(folder) && path != *folder)
            && beneath(&self.root, &path).is_none()
            && !is_inside(&self.home)
        {
            Zone::Temporary
        } else {
            Zone::Outside
        };
        Target { path, zone, recursive: false }
    }
}

/// What is left of `path` below `folder`, if it lies there.
pub(crate) fn beneath<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether a component of a call's path and one of a pattern could name the same file.
pub fn components_overlap(named: &str, pattern: &str) -> bool {
    if WildMatch::new_case_insensitive(pattern).matches(named) {
        return true;
    }
    let is_hidden_from_wildcard = pattern.starts_with('.') && named.starts_with(['*', '?']);
    let named = named.replace(UNKNOWN, "*");
    !is_hidden_from_wildcard
        && named.contains(['*', '?', '['])
        && glob::Pattern::new(&named.replace("**", "*")).is_ok_and(|glob| glob.matches(pattern))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

fn expand_home(path: &str, home: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{home}{rest}"),
        Some(user) => format!("/home/{user}"),
        None => path.into(),
    }
}

pub(crate) fn joined(dir: &str, path: &str) -> String {
    let has_drive = path.get(1..3).is_some_and(|separator| separator == ":\\" || separator == ":/");
    match path {
        _ if has_drive => format!("/{}", path.replace('\\', "/")),
        _ if path.starts_with(['/', UNKNOWN]) => path.into(),
        _ => format!("{dir}/{path}"),
    }
}

pub(crate) fn normalised(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." if parts.last().is_some_and(|last| last.contains(UNKNOWN)) => return UNKNOWN.into(),
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

/// The path with every link followed. Unlike `canonicalize`, it also serves a file that does not exist yet.
fn followed(path: &str) -> String {
    let mut resolved = PathBuf::from("/");
    let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
    let mut links = 0;
    while let Some(part) = pending.pop() {
        match part.as_str() {
            "" | "." => {}
            ".." => drop(resolved.pop()),
            _ => {
                resolved.push(part);
                // Links under /dev and /proc depend on the process that asks.
                let is_stable = !resolved.starts_with("/dev") && !resolved.starts_with("/proc");
                if let Some(link) = (is_stable && links < MAX_LINKS).then(|| fs::read_link(&resolved).ok()).flatten() {
                    links += 1;
                    resolved.pop();
                    if link.is_absolute() {
                        resolved = "/".into();
                    }
                    pending.extend(text(&link).rsplit('/').map(str::to_owned));
                }
            }
        }
    }
    text(&resolved)
}
