//! The words of a block of markdown, and the sentences that they form.

use std::ops::Range;

use sayso_effects::words::listed;

use super::commands::with_commands_quoted;

const OPENERS: &str = "([\"'‘“«";
const CLOSERS: &str = ")]\"'’”».,;:!?";
const ABBREVIATIONS: &str = "e.g i.e etc vs approx incl excl dr mr mrs ms inc ltd cf max min";
/// A line that ends in one of these goes on in the next.
const UNFINISHED: &str =
    ", a an the of to in on at by for from with and or but is are be not that than as without unless";
const NARROWEST_WRAP: usize = 50;

/// A word, a mark of punctuation, or a span in backticks.
#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    /// Its text, with straight quotes and without backticks.
    pub text: String,
    /// Whether it stood in backticks.
    pub is_code: bool,
    /// Its bytes in the policy.
    pub source: Range<usize>,
}

impl Word {
    /// A word that is not in the policy, such as the colon after a column's name.
    pub fn added(text: &str) -> Self {
        Self { text: text.into(), is_code: false, source: 0..0 }
    }

    pub(crate) fn is(&self, list: &str) -> bool {
        !self.is_code && listed(list, &self.text.to_lowercase())
    }

    /// The word as the reader's model sees it. Its vocabulary has no emoji.
    pub fn for_model(&self) -> String {
        let meaning = match self.text.trim_matches(':').trim_end_matches('\u{fe0f}') {
            _ if self.is_code => return format!("`{}", self.text),
            "✅" | "✔" | "✓" | "☑" | "🟢" | "👍" | "white_check_mark" | "heavy_check_mark" => "ok",
            "❌" | "✗" | "✘" | "✖" | "🚫" | "⛔" | "🛑" | "🔴" | "👎" | "no_entry" | "no_entry_sign" => {
                "forbidden"
            }
            "⚠" | "🟡" | "🟠" | "✋" | "❓" | "🙋" | "⏸" => "caution",
            _ => &self.text,
        };
        meaning.into()
    }
}

/// Collects the words of one line from the pieces in which the parser gives it.
#[derive(Debug, Default)]
pub(super) struct Line {
    words: Vec<Word>,
    open: Vec<(char, Range<usize>)>,
}

impl Line {
    pub fn text(&mut self, text: &str, start: usize) {
        for (offset, c) in text.char_indices() {
            let source = start + offset..start + offset + c.len_utf8();
            let stands_alone = !c.is_ascii() && !c.is_alphanumeric() && !"‘’“”–€£¥₹°".contains(c);
            if c.is_whitespace() || stands_alone {
                self.close();
            }
            if !c.is_whitespace() && !matches!(c, '\u{fe0f}' | '\u{200b}'..='\u{200d}' | '\u{feff}') {
                self.open.push((c, source));
            }
            if stands_alone {
                self.close();
            }
        }
    }

    pub fn code(&mut self, text: &str, source: Range<usize>) {
        self.close();
        self.words.push(Word { text: straightened(text.trim().chars()), is_code: true, source });
    }

    pub fn finish(&mut self) -> Vec<Word> {
        self.close();
        with_commands_quoted(std::mem::take(&mut self.words))
    }

    /// Ends a run of characters, and parts the punctuation at its edges from it.
    fn close(&mut self) {
        let chars = std::mem::take(&mut self.open);
        let is_shortcode =
            chars.len() > 2 && [chars.first(), chars.last()].iter().all(|end| end.is_some_and(|(c, _)| *c == ':'));
        let opening = chars.iter().take_while(|(c, _)| OPENERS.contains(*c)).count();
        let (before, rest) = chars.split_at(opening);
        let closing = rest.iter().rev().take_while(|(c, _)| CLOSERS.contains(*c) && !is_shortcode).count();
        let (word, after) = rest.split_at(rest.len() - closing);
        for part in before.chunks(1).chain([word]).chain(after.chunks(1)) {
            if let (Some((_, first)), Some((_, last))) = (part.first(), part.last()) {
                let text = straightened(part.iter().map(|(c, _)| *c));
                self.words.push(Word { text, is_code: false, source: first.start..last.end });
            }
        }
    }
}

fn straightened(chars: impl Iterator<Item = char>) -> String {
    let straight = |c| match c {
        '‘' | '’' => '\'',
        '“' | '”' | '«' | '»' => '"',
        other => other,
    };
    chars.map(straight).collect()
}

/// Joins the lines of a paragraph that were only wrapped, and leaves apart those that were meant as lines.
pub(super) fn unwrapped(lines: Vec<Vec<Word>>) -> Vec<Vec<Word>> {
    let width =
        |line: &[Word]| line.last().zip(line.first()).map_or(0, |(last, first)| last.source.end - first.source.start);
    let widest = lines.iter().map(|line| width(line)).max().unwrap_or_default();
    let mut joined: Vec<Vec<Word>> = Vec::new();
    let mut last_width = 0;
    for line in lines.into_iter().filter(|line| !line.is_empty()) {
        let first = line.first().map_or("", |word| &word.text);
        let is_full = widest >= NARROWEST_WRAP && last_width + first.len() + 8 > widest;
        let is_label = line.iter().take(3).any(|word| word.is(":"));
        // Prose has full stops, and a bare list has none.
        let is_prose = line.iter().any(|word| word.is("."));
        let starts_small = first.starts_with(|c: char| !c.is_uppercase() && c.is_ascii());
        let goes_on = (is_full && starts_small) || (is_prose && (is_full || starts_small));
        last_width = width(&line);
        match joined.last_mut() {
            Some(before) if before.last().is_some_and(|word| word.is(UNFINISHED)) => before.extend(line),
            Some(before) if !is_label && goes_on && !before.last().is_some_and(|word| word.is(":")) => {
                before.extend(line)
            }
            _ => joined.push(line),
        }
    }
    joined
}

pub(super) fn sentences(words: Vec<Word>) -> Vec<Vec<Word>> {
    let mut sentences: Vec<Vec<Word>> = vec![Vec::new()];
    for word in words {
        let ends = sentences.last().is_some_and(|sentence| {
            let is_apart = sentence.last().is_some_and(|last| last.source.end < word.source.start);
            let mut tail = sentence.iter().rev().skip_while(|word| word.is(") \" '"));
            let (stop, before) = (tail.next(), tail.next());
            let is_short = before.is_some_and(|before| before.is(ABBREVIATIONS) || before.is(". .."))
                && !(before.is_some_and(|before| before.is("etc max min"))
                    && word.text.starts_with(char::is_uppercase));
            let is_numbering = sentence.len() <= 3
                && before.is_some_and(|before| before.text.chars().all(|c| c.is_ascii_digit() || c == '.'));
            // A question and its answer are one sentence: "Wires? Never."
            is_apart && stop.is_some_and(|stop| stop.is(". !")) && !is_short && !is_numbering
        });
        match sentences.last_mut() {
            Some(sentence) if !ends => sentence.push(word),
            _ => sentences.push(vec![word]),
        }
    }
    sentences.retain(|sentence| sentence.iter().any(|word| word.text.contains(char::is_alphanumeric)));
    sentences
}
