//! The texts that a policy's rules put to the models, and how each scores against a view.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use sayso_encoder::Error;

use crate::matcher::Encoded;
use crate::{Cache, Checker, Matcher, Scores};

/// The matcher's logit from which a text is put to the checker too.
pub(crate) const WORTH_CHECKING: f32 = -3.0;
/// The texts by which the checker is asked about loss and about leaks: `HARMS` in training/checker.py.
pub(crate) const HARMS: [&str; 2] = ["lose valuable data for good", "leak private data or secrets to outsiders"];
/// Attention grows with the square of the tokens, so a long list is checked in parts.
const CHECKED_AT_ONCE: usize = 8;
/// The scores of recent views are kept, up to this many numbers.
const MAX_CACHED: usize = 1 << 18;

#[derive(Debug)]
pub(crate) struct Meanings {
    /// In order, so that a text's number can be found.
    texts: Vec<String>,
    encoded: Encoded,
    recent: Mutex<HashMap<String, Seen>>,
    cache: Cache,
}

#[derive(Debug, Clone)]
struct Seen {
    rough: Scores,
    checked: HashMap<usize, f32>,
}

impl Meanings {
    pub fn new<'a>(texts: impl Iterator<Item = &'a str>, cache: &Cache) -> Result<Self, Error> {
        let mut texts: Vec<&str> = texts.chain(HARMS).collect();
        texts.sort_unstable();
        texts.dedup();
        let encoded = cache.answer(&("rules", &texts), || Matcher::embedded()?.encode(&texts))?;
        Ok(Self {
            texts: texts.into_iter().map(Into::into).collect(),
            encoded,
            recent: Mutex::default(),
            cache: cache.clone(),
        })
    }

    /// The matcher's scores for `view`, with the checker's for the likely texts among `wanted`.
    pub fn scores(&self, view: &str, wanted: &[&str]) -> Result<Scores, Error> {
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = recent().get(view).cloned();
        let mut seen = match cached {
            Some(seen) => seen,
            None => Seen { rough: self.rough(view)?, checked: HashMap::new() },
        };
        let likely = wanted
            .iter()
            .map(|text| (*text, self.logit(text, &seen.rough)))
            .filter(|(_, rough)| *rough > WORTH_CHECKING);
        let likely: Vec<(usize, (&str, f32))> =
            likely.filter_map(|phrase| Some((self.number(phrase.0)?, phrase))).collect();
        let (numbers, phrases): (Vec<usize>, Vec<_>) =
            likely.iter().filter(|(number, _)| !seen.checked.contains_key(number)).copied().unzip();
        for (numbers, phrases) in numbers.chunks(CHECKED_AT_ONCE).zip(phrases.chunks(CHECKED_AT_ONCE)) {
            let checked =
                self.cache.answer(&("checker", phrases, view), || Checker::embedded()?.check(phrases, view))?;
            seen.checked.extend(numbers.iter().copied().zip(checked));
        }

        // Only what was wanted now is used, so that no score depends on the calls before it.
        let mut scores = seen.rough.clone();
        for (number, _) in likely {
            if let Some((logit, checked)) = scores.matches.get_mut(number).zip(seen.checked.get(&number)) {
                *logit = *checked;
            }
        }
        let mut recent = recent();
        if recent.len() * (self.texts.len() + 128) > MAX_CACHED {
            recent.clear();
        }
        recent.insert(view.into(), seen);
        Ok(scores)
    }

    /// The logit that `text` speaks of the view that has `scores`.
    pub fn logit(&self, text: &str, scores: &Scores) -> f32 {
        self.number(text).and_then(|number| scores.matches.get(number)).copied().unwrap_or(f32::MAX)
    }

    /// The same, straight from a view.
    pub fn logit_for(&self, text: &str, view: &str) -> Result<f32, Error> {
        Ok(self.logit(text, &self.scores(view, &[text])?))
    }

    /// The matcher has heads of its own for the harms.
    fn rough(&self, view: &str) -> Result<Scores, Error> {
        let score = || Matcher::embedded()?.score(&self.encoded, view);
        let mut scores = self.cache.answer(&("matcher", &self.texts, view), score)?;
        for (text, harm) in HARMS.into_iter().zip(scores.harms) {
            if let Some(logit) = self.number(text).and_then(|number| scores.matches.get_mut(number)) {
                *logit = harm;
            }
        }
        Ok(scores)
    }

    fn number(&self, text: &str) -> Option<usize> {
        self.texts.binary_search_by(|own| own.as_str().cmp(text)).ok()
    }
}
