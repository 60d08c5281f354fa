//! The texts in which the matcher sees an effect.

use sayso_effects::Effect;
use sayso_effects::words::shown;

const WORDS_PER_VIEW: usize = 48;
const WORDS_OF_REMINDER: usize = 16;

/// An effect as texts that are short enough to encode. Together they hold all of it.
#[derive(Debug, Clone, PartialEq)]
pub struct Views {
    /// The act and its particulars.
    pub core: Vec<String>,
    /// The act with its free text, which can make a rule apply but never lift one.
    pub prose: Vec<String>,
}

impl Views {
    /// The views of `effect`. One that is only a doubt has none.
    pub fn of(effect: &Effect) -> Self {
        if effect.does.is_empty() {
            return Self { core: Vec::new(), prose: Vec::new() };
        }
        let summary = effect.summary();
        let reminder = summary.split_whitespace().take(WORDS_OF_REMINDER).collect::<Vec<_>>().join(" ");
        let further =
            |(index, part): (usize, String)| if index == 0 { part } else { format!("{}: {part}", effect.does) };
        Self {
            core: parts(&summary).into_iter().enumerate().map(further).collect(),
            prose: parts(&shown(&effect.prose.join(" ; "))).iter().map(|part| format!("{reminder} | {part}")).collect(),
        }
    }
}

fn parts(text: &str) -> Vec<String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    words.chunks(WORDS_PER_VIEW).map(|words| words.join(" ")).collect()
}
