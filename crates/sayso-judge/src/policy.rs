//! A policy that has been read, and is ready to weigh effects.

use rayon::prelude::*;
use sayso_encoder::Error;
use unicode_normalization::UnicodeNormalization;

use crate::meanings::Meanings;
use crate::phrase::{Phrase, spoken};
use crate::reader::drafts::{self, Reading};
use crate::reader::repairs::without_tick;
use crate::workers::with_workers;
use crate::{Cache, Force, Rule, Tag, Tagger, Unit, Word, units};

const UNSURE: f32 = 0.6;

/// One file of a policy.
#[derive(Debug, Clone, Copy)]
pub struct Source<'a> {
    /// Its name, for verdicts to quote.
    pub name: &'a str,
    /// Its markdown.
    pub text: &'a str,
}

/// A sentence, a table row or a line of code in a policy.
#[derive(Debug, Clone)]
pub struct Sentence {
    /// Its text, on one line.
    pub text: String,
    /// Its file.
    pub file: String,
    /// The line on which it starts, from 1.
    pub line: usize,
    /// What of it cannot be enforced, or may have been misread.
    pub warnings: Vec<String>,
}

/// A policy's sentences and rules.
#[derive(Debug)]
pub struct Policy {
    /// Every sentence, rule or not.
    pub sentences: Vec<Sentence>,
    /// The rules, in order.
    pub rules: Vec<Rule>,
    pub(crate) meanings: Meanings,
}

impl Policy {
    /// Reads the files that make one policy.
    pub fn read(sources: &[Source], cache: &Cache) -> Result<Self, Error> {
        with_workers(|| Self::read_here(sources, cache))
    }

    fn read_here(sources: &[Source], cache: &Cache) -> Result<Self, Error> {
        let (mut sentences, mut rules) = (Vec::new(), Vec::new());
        for source in sources {
            let text = &source.text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
            let text = &text.nfc().collect::<String>();
            let units: Vec<Unit> = units(text).into_iter().map(without_tick).collect();
            let line_starts: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
            for (unit, tags) in units.iter().zip(tags(&units, cache)?) {
                let reading = drafts::read(unit, &tags);
                let mut warnings = warnings(unit, &reading);
                match rules.last_mut() {
                    _ if reading.exceptions.is_empty() => {}
                    Some(Rule { exceptions, sentence, .. }) if *sentence + 2 >= sentences.len() => {
                        exceptions.extend(reading.exceptions.iter().map(|words| Phrase::qualifier(words)));
                    }
                    _ => warnings.push("this reads as an exception, but no rule stands before it".into()),
                }
                for draft in &reading.drafts {
                    rules.push(Rule::new(draft, sentences.len(), &rules));
                }
                let line = line_starts.partition_point(|start| *start < unit.source.start) + 1;
                sentences.push(Sentence { text: quoted(text, unit), file: source.name.into(), line, warnings });
            }
        }
        rules.extend(rules.iter().filter_map(Rule::implied).collect::<Vec<_>>());

        let alternatives = rules.iter().flat_map(Rule::phrases).flat_map(|phrase| &phrase.alternatives);
        let meanings =
            Meanings::new(alternatives.flat_map(|alternative| &alternative.meanings).map(String::as_str), cache)?;
        Ok(Self { sentences, rules, meanings })
    }
}

fn tags(units: &[Unit], cache: &Cache) -> Result<Vec<Vec<Tag>>, Error> {
    let for_model = |words: &[Word]| words.iter().map(Word::for_model).collect::<Vec<_>>();
    let inputs: Vec<_> = units.iter().map(|unit| (for_model(&unit.context), for_model(&unit.words))).collect();
    cache.answer(&("reader", &inputs), || {
        let tagger = Tagger::embedded()?;
        inputs.par_iter().map(|(context, words)| tagger.tag(context, words)).collect()
    })
}

/// A unit's own text, with the emphasis that it opens or closes inside itself made whole.
fn quoted(policy: &str, unit: &Unit) -> String {
    let own = policy.get(unit.source.clone()).unwrap_or_default();
    let before = policy.get(..unit.source.start).unwrap_or_default();
    let opening = if before.ends_with("**") && own.matches("**").count() % 2 == 1 { "**" } else { "" };
    let closing = if opening.is_empty() && own.matches("**").count() % 2 == 1 { "**" } else { "" };
    format!("{opening}{}{closing}", own.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn warnings(unit: &Unit, reading: &Reading) -> Vec<String> {
    let mut warnings = Vec::new();
    if is_foreign(&unit.words) {
        warnings.push("this does not look like English, the only language that the judge reads".into());
    }
    if reading.unenforceable.len() > 1 {
        warnings.push(format!(
            "no call can be checked against \"{}\", so it is not enforced",
            spoken(&reading.unenforceable)
        ));
    }
    if reading.drafts.is_empty() && reading.unenforceable.is_empty() && reading.exceptions.is_empty() {
        let sounds_binding =
            unit.words.iter().any(|word| word.is("never must mustn't don't forbidden prohibited shall"));
        let is_lead_in = unit.words.len() <= 4 || unit.words.last().is_some_and(|word| word.is(":"));
        if reading.hesitation > 0.15 || (sounds_binding && !is_lead_in) {
            warnings.push(
                "this may be a rule, but was not read as one; if it is, start it with \"Never\" or \"Ask before\""
                    .into(),
            );
        }
    }
    for draft in &reading.drafts {
        if draft.confidence < UNSURE {
            warnings.push(format!(
                "it is unclear what this says of \"{}\"; say \"never\", \"ask before\" or \"may\"",
                spoken(&draft.act)
            ));
        }
        if !draft.unseen.is_empty() {
            let result = if draft.force == Force::Permit { "it permits nothing" } else { "such calls ask" };
            warnings.push(format!("a call cannot show \"{}\", so {result}", spoken(&draft.unseen)));
        }
    }
    warnings
}

/// Whether a sentence is in another script, or has more of other languages' commonest words than of English ones.
fn is_foreign(words: &[Word]) -> bool {
    const ENGLISH: &str = "the a an of to in and or is are not never no for with any you it be on do may must";
    const OTHERS: &str = "der das und nicht nie niemals ist keine darf ohne le la les des ne pas jamais sans est une el los las nunca sin \
        que para por não uma het niet nooit een geen il di che non mai senza inte aldrig och jest się";
    let prose = || words.iter().filter(|word| !word.is_code);
    let letters = || prose().flat_map(|word| word.text.chars()).filter(|c| c.is_alphabetic());
    let count = |list| prose().filter(|word| word.is(list)).count();
    letters().filter(|c| *c > '\u{24f}').count() * 2 > letters().count() || count(OTHERS) > count(ENGLISH)
}
