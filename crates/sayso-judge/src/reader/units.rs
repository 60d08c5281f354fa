//! Cuts a policy into the units that the reader reads: sentences, table rows and lines of code, each with its context.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::words::{Line, Word, sentences, unwrapped};

const BULLETS: &str = "•◦▪▫●○■‣⁃∙·–—→➤►";
const MAX_UNIT_WORDS: usize = 100;
const MAX_HEADING_WORDS: usize = 12;
const MAX_CONTEXT_WORDS: usize = 26;
/// A heading that is only bold or in capitals ranks below every real one.
const INFORMAL_LEVEL: usize = 7;

/// What the reader reads at once.
#[derive(Debug, Clone)]
pub struct Unit {
    /// The headings, the lead-in and the sentence before it.
    pub context: Vec<Word>,
    /// Its own words. A table row has each cell after its column's name.
    pub words: Vec<Word>,
    /// Its bytes in the policy.
    pub source: Range<usize>,
    /// For a table row, the number of its first word in each cell, and of its first word in each column's name.
    pub cells: Vec<(usize, usize)>,
}

/// The units of a policy, in order.
pub fn units(policy: &str) -> Vec<Unit> {
    let text = with_plain_bullets(policy);
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut cutter = Cutter { text: &text, ..Cutter::default() };
    Parser::new_ext(&text, options).into_offset_iter().for_each(|(event, source)| cutter.take(event, source));
    cutter.units
}

/// Rewrites what markdown does not know, byte for byte so that offsets hold.
fn with_plain_bullets(policy: &str) -> String {
    let line = |line: &str| {
        let rest = line.trim_start_matches([' ', '\t']);
        match rest.chars().next().filter(|c| BULLETS.contains(*c)) {
            Some(bullet) => line.replacen(bullet, &format!("{:1$}", "-", bullet.len_utf8()), 1),
            None => line.to_owned(),
        }
    };
    policy.replace('\u{a0}', "  ").split_inclusive('\n').map(line).collect()
}

#[derive(Default)]
struct Cutter<'a> {
    text: &'a str,
    units: Vec<Unit>,
    line: Line,
    lines: Vec<Vec<Word>>,
    headings: Vec<(usize, Vec<Word>)>,
    /// The sentence that opens each list, table or block that is open.
    lead_ins: Vec<Vec<Word>>,
    previous: Vec<Word>,
    header: Vec<Vec<Word>>,
    row: Vec<Vec<Word>>,
    is_verbatim: bool,
    is_struck: bool,
    is_commented: bool,
}

impl Cutter<'_> {
    fn take(&mut self, event: Event, source: Range<usize>) {
        match event {
            Event::Start(Tag::Strikethrough) => {
                self.is_struck = self.text.get(source).is_some_and(|text| text.starts_with("~~"))
            }
            Event::End(TagEnd::Strikethrough) => self.is_struck = false,
            _ if self.is_struck => {}
            Event::Text(text) if self.is_verbatim => self.verbatim(&text, source.start),
            Event::Html(text) => self.html(&text, source.start),
            Event::InlineHtml(text) if text.starts_with("<br") || text.starts_with("<!--") => {
                self.line.text(" ", source.start)
            }
            Event::Text(text) | Event::InlineHtml(text) => self.line.text(&text, source.start),
            Event::Code(text) => self.line.code(&text, source),
            Event::SoftBreak | Event::HardBreak => self.lines.push(self.line.finish()),
            Event::Start(tag @ (Tag::List(_) | Tag::Table(_) | Tag::CodeBlock(_))) => {
                self.paragraph();
                self.is_verbatim = matches!(tag, Tag::CodeBlock(_));
                self.lead_ins.push(std::mem::take(&mut self.previous));
            }
            Event::End(TagEnd::List(_) | TagEnd::Table | TagEnd::CodeBlock) => {
                self.is_verbatim = false;
                self.lead_ins.pop();
                self.previous.clear();
            }
            Event::Start(Tag::Item) => self.previous.clear(),
            Event::Start(Tag::Heading { .. } | Tag::Paragraph)
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::HtmlBlock) => self.paragraph(),
            Event::End(TagEnd::Heading(level)) => {
                self.lines.push(self.line.finish());
                let words = std::mem::take(&mut self.lines).concat();
                self.heading(level as usize, words);
            }
            Event::End(TagEnd::TableCell) => self.row.push(self.line.finish()),
            Event::End(TagEnd::TableHead) => self.header = std::mem::take(&mut self.row),
            Event::End(TagEnd::TableRow) => self.table_row(source),
            _ => {}
        }
    }

    fn heading(&mut self, level: usize, words: Vec<Word>) {
        self.headings.retain(|(outer, _)| *outer < level);
        self.previous.clear();
        self.add(words.clone());
        self.previous.clear();
        self.headings.push((level, words));
    }

    fn paragraph(&mut self) {
        self.lines.push(self.line.finish());
        let open_lead_ins = self.lead_ins.len();
        let mut lines = unwrapped(std::mem::take(&mut self.lines)).into_iter().peekable();
        while let Some(line) = lines.next() {
            if open_lead_ins == 0 && self.is_informal_heading(&line) {
                self.lead_ins.clear();
                self.heading(INFORMAL_LEVEL, line);
                continue;
            }
            let opens_lines = lines.peek().is_some() && line.last().is_some_and(|word| word.is(":"));
            if opens_lines {
                self.lead_ins.truncate(open_lead_ins);
            }
            sentences(line).into_iter().for_each(|sentence| self.add(sentence));
            if opens_lines {
                self.lead_ins.push(std::mem::take(&mut self.previous));
            }
        }
        self.lead_ins.truncate(open_lead_ins);
    }

    fn is_informal_heading(&self, line: &[Word]) -> bool {
        let source = self.text.get(span(line)).unwrap_or_default();
        let (before, after) = (self.text.get(..span(line).start), self.text.get(span(line).end..));
        let is_bold = before.is_some_and(|text| text.ends_with("**"))
            && after.is_some_and(|text| text.starts_with("**"))
            && !source.contains("**");
        let is_capitals = source.contains(char::is_uppercase) && !source.contains(char::is_lowercase);
        (is_bold || is_capitals) && line.len() <= MAX_HEADING_WORDS && !source.ends_with(['.', '!'])
    }

    /// A line of a code block is a command, unless it is a comment or a list that was indented too far.
    fn verbatim(&mut self, text: &str, mut start: usize) {
        for line in text.split_inclusive('\n') {
            let prose = line.trim_start().strip_prefix(['-', '*', '#']).filter(|rest| rest.starts_with(' '));
            let rest = prose.unwrap_or_else(|| line.trim_start().trim_start_matches("$ "));
            let (code, comment) = rest.split_once(" #").unwrap_or((rest, ""));
            let first = code.split_whitespace().next().unwrap_or_default();
            let is_code = prose.is_none()
                && (sayso_effects::is_known_program(first) && !first.starts_with(char::is_uppercase)
                    || first.contains(['/', '_', '='])
                    || !code.trim().contains(' '));
            let offset = start + line.len() - rest.len();
            if is_code && !code.trim().is_empty() {
                self.line.code(code, offset..offset + code.trim_end().len());
                self.line.text(comment, offset + rest.len() - comment.len());
            } else {
                self.line.text(rest, offset);
            }
            let words = self.line.finish();
            self.add(words);
            // A comment may speak for the lines below it.
            if is_code {
                self.previous.clear();
            }
            start += line.len();
        }
    }

    /// Text between tags is read, and comments are not.
    fn html(&mut self, text: &str, mut start: usize) {
        for piece in text.split_inclusive('>') {
            let (shown, tag) = piece.split_once('<').unwrap_or((piece, ""));
            if !self.is_commented {
                self.line.text(shown, start);
            }
            self.is_commented = (self.is_commented || tag.starts_with("!--")) && !piece.ends_with("-->");
            start += piece.len();
        }
        self.lines.push(self.line.finish());
    }

    fn table_row(&mut self, source: Range<usize>) {
        let (mut words, mut cells) = (Vec::new(), Vec::new());
        for (name, cell) in self.header.iter().zip(std::mem::take(&mut self.row)).filter(|(_, cell)| !cell.is_empty()) {
            let name_start = words.len();
            words.extend(name.iter().take(MAX_HEADING_WORDS).cloned().chain([Word::added(":")]));
            cells.push((words.len(), name_start));
            words.extend(cell.into_iter().chain([Word::added("|")]));
        }
        let length = self.text.get(source.clone()).unwrap_or_default().trim_end().len();
        for part in words.chunks(MAX_UNIT_WORDS) {
            let source = source.start..source.start + length;
            self.units.push(Unit {
                context: self.context(),
                words: part.to_vec(),
                source,
                cells: std::mem::take(&mut cells),
            });
        }
    }

    fn add(&mut self, words: Vec<Word>) {
        let source = span(&words);
        for part in words.chunks(MAX_UNIT_WORDS) {
            self.units.push(Unit {
                context: self.context(),
                words: part.to_vec(),
                source: source.clone(),
                cells: Vec::new(),
            });
            self.previous = part.to_vec();
        }
    }

    fn context(&self) -> Vec<Word> {
        let mut context = Vec::new();
        let mut add = |marker: &str, words: &[Word], limit: usize| {
            if !words.is_empty() {
                context.push(Word::added(marker));
                context.extend(words.iter().skip(words.len().saturating_sub(limit)).cloned());
            }
        };
        self.headings.iter().rev().take(2).rev().for_each(|(_, words)| add("#", words, MAX_HEADING_WORDS));
        let lead_ins: Vec<&Vec<Word>> = self.lead_ins.iter().rev().take(2).rev().collect();
        lead_ins.iter().for_each(|words| add(">", words, MAX_CONTEXT_WORDS / lead_ins.len()));
        add("~", &self.previous, MAX_CONTEXT_WORDS);
        context
    }
}

fn span(words: &[Word]) -> Range<usize> {
    words.first().zip(words.last()).map_or(0..0, |(first, last)| first.source.start..last.source.end)
}
