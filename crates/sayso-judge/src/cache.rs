//! Keeps what the models said on the disk, so that a new process need not ask them again.
//!
//! Only their answers are kept, under a digest of the question and the weights. All code runs afresh, so no entry can
//! be stale. Whatever goes wrong here is a miss.

use std::fs;
use std::path::{Path, PathBuf};

use ring::digest::{Context, Digest, SHA256, SHA256_OUTPUT_LEN};
use sayso_encoder::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::WEIGHTS_VERSION;

/// Raise it when an entry's shape, or the code between a model's input and its answer, changes.
const FORMAT: u32 = 1;
/// There are 256 shelves, each of which drops its oldest entry past this.
const ENTRIES_PER_SHELF: usize = 16;

/// A folder of the models' answers. The default keeps nothing.
#[derive(Debug, Clone, Default)]
pub struct Cache(Option<PathBuf>);

impl Cache {
    /// A cache in `folder`. Whoever can write there can change verdicts.
    pub fn at(folder: PathBuf) -> Self {
        Self(Some(folder))
    }

    /// The kept answer to `question`, or else that of `ask`.
    pub(crate) fn answer<T: Serialize + DeserializeOwned>(
        &self,
        question: &impl Serialize,
        ask: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some((file, key)) = self.place(question) else { return ask() };
        let kept = fs::read(&file).ok().and_then(|bytes| {
            let (seal, answer) = bytes.split_at_checked(SHA256_OUTPUT_LEN)?;
            postcard::from_bytes(answer).ok().filter(|_| seal == digest(&[key.as_ref(), answer]).as_ref())
        });
        kept.map_or_else(|| ask().inspect(|answer| _ = keep(&file, key, answer)), Ok)
    }

    fn place(&self, question: &impl Serialize) -> Option<(PathBuf, Digest)> {
        let folder = self.0.as_ref()?;
        let whole = postcard::to_allocvec(&(FORMAT, env!("CARGO_PKG_VERSION"), WEIGHTS_VERSION, question)).ok()?;
        let key = digest(&[&whole]);
        let name = format!("{:032x}", u128::from_be_bytes(*key.as_ref().first_chunk()?));
        Some((folder.join(name.get(..2)?).join(&name), key))
    }
}

fn digest(parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    context.finish()
}

/// The seal shows up an entry that is half written, so writers need no lock.
fn keep(file: &Path, key: Digest, answer: &impl Serialize) -> Option<()> {
    let (shelf, answer) = (file.parent()?, postcard::to_allocvec(answer).ok()?);
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(shelf).ok()?;
    let mut entries: Vec<fs::DirEntry> = fs::read_dir(shelf).ok()?.flatten().collect();
    entries.sort_by_cached_key(|entry| entry.metadata().and_then(|about| about.modified()).ok());
    entries.iter().rev().skip(ENTRIES_PER_SHELF - 1).for_each(|old| _ = fs::remove_file(old.path()));
    fs::write(file, [digest(&[key.as_ref(), &answer]).as_ref(), &answer].concat()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_kept_until_its_file_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into());
        let answer = |question: &str, own: u8| cache.answer(&question, || Ok(own)).unwrap();
        assert_eq!([answer("a", 1), answer("a", 2), answer("b", 3)], [1, 1, 3]);

        let file = |question: &str| cache.place(&question).unwrap().0;
        let mut bytes = fs::read(file("a")).unwrap();
        *bytes.last_mut().unwrap() = 9;
        for damaged in [bytes, Vec::new(), fs::read(file("b")).unwrap()] {
            fs::write(file("a"), damaged).unwrap();
            assert_eq!(answer("a", 4), 4);
        }
    }

    #[test]
    fn it_stays_bounded() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into());
        let shelf = folder.path().join("00");
        for number in (0..20_000).filter(|number| cache.place(number).unwrap().0.starts_with(&shelf)) {
            cache.answer(&number, || Ok(())).unwrap();
        }
        assert_eq!(fs::read_dir(shelf).unwrap().count(), ENTRIES_PER_SHELF);
    }
}
