//! Changes to other programs' settings. A change is made to the values, and the file keeps its layout and comments.

mod json;
mod toml;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use sayso::Outcome;
use serde_json::{Value, json};
use similar::TextDiff;

use crate::show;

const BOM: char = '\u{feff}';
const MAX_BYTES: u64 = 64 << 20;

/// A file of settings, in JSON or TOML, which need not exist.
pub struct Settings {
    path: PathBuf,
    text: Option<String>,
    pub value: Value,
}

/// What a file holds before and after. None is no file.
pub struct Change {
    path: PathBuf,
    before: Option<String>,
    after: Option<String>,
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

fn parse(path: &Path, text: &str) -> anyhow::Result<Value> {
    let value = match text.trim_start_matches(BOM) {
        text if text.trim().is_empty() => json!({}),
        text if is_toml(path) => toml::parse(text)?,
        text => json::parse(text)?,
    };
    ensure!(value.is_object(), "it is not a JSON object");
    Ok(value)
}

impl Settings {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let text = match fs::metadata(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                about => {
                    ensure!(
                        about.is_ok_and(|own| own.is_file() && own.len() <= MAX_BYTES),
                        "it is not a file of up to 64 MiB"
                    );
                    Some(fs::read_to_string(path)?)
                }
            };
            Ok(Self { path: path.into(), value: parse(path, text.as_deref().unwrap_or_default())?, text })
        };
        read().with_context(|| format!("{} cannot be read, and was left alone", shown(path)))
    }

    /// The file as it will be once `earlier` changes are made.
    pub fn after(path: &Path, earlier: &[Change]) -> anyhow::Result<Self> {
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let Some(last) = earlier.iter().rfind(|change| real(&change.path) == real(path)) else {
            return Self::read(path);
        };
        Ok(Self {
            path: path.into(),
            value: parse(path, last.after.as_deref().unwrap_or_default())?,
            text: last.after.clone(),
        })
    }

    /// Whether it has what only some programs read: comments, or a comma at a list's end.
    pub fn is_loose(&self) -> bool {
        let text = self.text.as_deref().unwrap_or_default().trim_start_matches(BOM);
        !text.trim().is_empty() && serde_json::from_str::<Value>(text).is_err()
    }

    /// The change that `edit` makes. A file that it leaves with nothing is removed.
    pub fn change(self, edit: impl FnOnce(&mut Value) -> anyhow::Result<()>) -> anyhow::Result<Change> {
        let rewrite = || {
            let mut wanted = self.value.clone();
            edit(&mut wanted)?;
            if wanted == self.value {
                return Ok(self.text.clone());
            }
            let whole = self.text.as_deref().unwrap_or_default();
            let text = whole.trim_start_matches(BOM);
            let written = if is_toml(&self.path) {
                toml::rewrite(text, &self.value, &wanted)
            } else {
                json::rewrite(text, &wanted)
            }?;
            ensure!(parse(&self.path, &written)? == wanted, "it repeats a key");
            let is_empty = written.chars().all(|c| c.is_whitespace() || "{}".contains(c));
            let mark = if whole.starts_with(BOM) { BOM.to_string() } else { String::new() };
            Ok((!is_empty || self.path.is_symlink()).then(|| mark + &written))
        };
        let after =
            rewrite().with_context(|| format!("{} cannot be changed, and was left alone", shown(&self.path)))?;
        Ok(Change { path: self.path, before: self.text, after })
    }
}

/// A path from the working directory, where it lies there.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    show::plain(&path.strip_prefix(here).unwrap_or(path).display().to_string())
}

/// The values of variables and headers, in their quotes. They may be secret, and are not shown.
fn gather_keys(value: &Value, is_secret: bool, keys: &mut Vec<String>) {
    keys.extend((is_secret && value.is_string()).then(|| value.to_string()));
    for (name, own) in value.as_object().into_iter().flatten() {
        gather_keys(own, is_secret || name == "env" || name.ends_with("headers"), keys);
    }
}

impl Change {
    pub fn is_needed(&self) -> bool {
        self.before != self.after
    }

    pub fn show(&self, output: &mut impl Write) -> io::Result<()> {
        let name = shown(&self.path);
        if !self.is_needed() {
            return writeln!(output, "{name} needs no change.");
        }
        writeln!(output, "{}", show::bold(&name))?;
        let diff =
            TextDiff::from_lines(self.before.as_deref().unwrap_or_default(), self.after.as_deref().unwrap_or_default());
        let mut keys = Vec::new();
        gather_keys(
            &parse(&self.path, self.before.as_deref().unwrap_or_default()).unwrap_or_default(),
            false,
            &mut keys,
        );
        for line in diff.iter_all_changes() {
            let colour = match line.tag() {
                similar::ChangeTag::Equal => continue,
                similar::ChangeTag::Delete => Outcome::Block,
                similar::ChangeTag::Insert => Outcome::Allow,
            };
            let text = format!("{} {}", line.tag(), line.value().trim_end().replace('\t', "    "));
            let text = keys.iter().fold(text, |text, key| text.replace(key, "\"…\""));
            writeln!(output, "{}", show::styled(show::colour(colour), &text))?;
        }
        Ok(())
    }

    /// Replaces the file in one step, through any link and with its permissions.
    pub fn apply(&self) -> anyhow::Result<()> {
        let path = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path))?;
        let folder = path.parent().unwrap_or(&path);
        let apply = || match (&self.before, &self.after) {
            _ if !self.is_needed() => Ok(()),
            (_, None) => fs::remove_file(&path).map(|()| _ = fs::remove_dir(folder)),
            (None, Some(text)) => fs::create_dir_all(folder).and_then(|()| fs::write(&path, text)),
            (Some(_), Some(text)) => {
                let mut file = tempfile::NamedTempFile::new_in(folder)?;
                file.write_all(text.as_bytes())?;
                file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
                file.as_file().sync_all()?;
                file.persist(&path).map(drop).map_err(|failure| failure.error)
            }
        };
        apply().with_context(|| shown(&self.path))
    }
}
