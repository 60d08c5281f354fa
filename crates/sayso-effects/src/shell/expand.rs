//! Makes words of syntax, as the shell would: quotes, escapes, variables, substitutions and braces.

use std::ops::Range;

use tree_sitter::Node;

use super::walk::Walk;
use crate::UNKNOWN;
use crate::syntax::{self, children, named_children};

/// Stands for white space that an unquoted expansion brought in, which splits the word.
const SPLIT: char = '\u{e002}';
const MAX_BRACE_WORDS: usize = 256;

impl Walk<'_, '_> {
    /// The words that one argument becomes.
    pub fn words(&mut self, node: Node) -> Vec<String> {
        let text = self.expanded(node, false);
        let has_braces = matches!(node.kind(), "concatenation" | "command_name") && self.text(node).contains('{');
        let texts = if has_braces { braces(&text) } else { vec![text] };
        let may_vanish = !self.text(node).contains(['"', '\'']);
        let words = texts.iter().flat_map(|text| text.split(SPLIT));
        words.filter(|word| !(may_vanish && word.is_empty())).map(str::to_owned).collect()
    }

    /// One argument, where the shell does not split it.
    pub fn word(&mut self, node: Node) -> String {
        self.expanded(node, false).replace(SPLIT, " ")
    }

    fn expanded(&mut self, node: Node, is_quoted: bool) -> String {
        let text = self.text(node);
        let split = |value: String| {
            if is_quoted { value } else { value.replace(char::is_whitespace, SPLIT.encode_utf8(&mut [0; 4])) }
        };
        syntax::with_stack(|| match node.kind() {
            "raw_string" => text.get(1..text.len().saturating_sub(1)).unwrap_or_default().into(),
            "ansi_c_string" => escapes(text.get(2..text.len().saturating_sub(1)).unwrap_or_default()),
            "string" if text == "\"$@\"" => self.shell.variable("@").replace(' ', SPLIT.encode_utf8(&mut [0; 4])),
            "string" if text.starts_with("\"${") && text.ends_with("[@]}\"") => {
                let items = self.interpolated(node, node.start_byte() + 1..node.end_byte().saturating_sub(1));
                items.replace(' ', SPLIT.encode_utf8(&mut [0; 4]))
            }
            "string" => self.interpolated(node, node.start_byte() + 1..node.end_byte().saturating_sub(1)),
            "simple_expansion" => split(self.shell.variable(text.trim_start().get(1..).unwrap_or_default())),
            "expansion" => split(self.parameter(node)),
            "command_substitution" => split(self.substitution(node)),
            "process_substitution" => {
                let (output, path) = (self.subshell(node, None), format!("/dev/fd/{}", node.start_byte()));
                self.shell.written.insert(path.clone(), output);
                path
            }
            "arithmetic_expansion" | "brace_expression" => {
                self.statement(node, None);
                "0".into()
            }
            "array" => named_children(node).into_iter().map(|item| self.word(item)).collect::<Vec<_>>().join(" "),
            _ if node.child_count() == 0 => unescaped(text, |_| true),
            _ => children(node).into_iter().map(|part| self.expanded(part, is_quoted)).collect(),
        })
    }

    fn substitution(&mut self, node: Node) -> String {
        let text = self.text(node).trim_start();
        let output = match text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')) {
            // Backticks nest by escaping, which the grammar does not follow.
            Some(inner) if inner.contains("\\`") => {
                self.shell.subshell(|shell| shell.script(&unescaped(inner, |c| "`$\\".contains(c)), None))
            }
            _ => match node.child_by_field_name("redirect") {
                Some(redirect) => self.inputs(&[redirect]).input.unwrap_or_default(),
                None => self.subshell(node, None),
            },
        };
        output.trim_end_matches('\n').into()
    }

    /// The text of a quoted string or a heredoc, with its expansions made.
    pub fn interpolated(&mut self, node: Node, range: Range<usize>) -> String {
        let source = self.source;
        let literal = |range| unescaped(source.get(range).unwrap_or_default(), |c| "$`\"\\".contains(c));
        let (mut text, mut position) = (String::new(), range.start);
        for part in named_children(node).into_iter().filter(|part| !part.kind().ends_with("_content")) {
            let leading_space = self.text(part).len() - self.text(part).trim_start().len();
            text += &literal(position..part.start_byte() + leading_space);
            text += &self.expanded(part, true);
            position = part.end_byte();
        }
        text + &literal(position..range.end)
    }

    /// The grammar leaves a heredoc's backticks, and substitutions on its indented lines, as plain text.
    pub fn missed_substitutions(&mut self, text: &str) {
        let text = text.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
        for code in text.split('`').skip(1).step_by(2) {
            self.shell.script_apart(code);
        }
        for line in text.lines() {
            if let Some(code) = line.find("$(").zip(line.rfind(')')).and_then(|(start, end)| line.get(start..=end)) {
                self.shell.script_apart(&format!(": {code}"));
            }
        }
    }

    /// `${NAME}`, with or without an operator.
    fn parameter(&mut self, node: Node) -> String {
        let parts = named_children(node);
        let name = parts.first().map_or("", |name| self.text(*name));
        let value = self.shell.variable(name.trim_end_matches("[@]"));
        let operand: String = parts.iter().skip(1).map(|part| self.word(*part)).collect();
        if let Some(subscript) = parts.first().filter(|part| part.kind() == "subscript") {
            self.statement(*subscript, None);
        }
        match node.child_by_field_name("operator").map(|operator| operator.kind()) {
            None | Some(":?" | "?") => value,
            Some(":-" | "-") if value.is_empty() => operand,
            Some(":-" | "-") => value,
            Some(operator @ ("%" | "%%" | "#" | "##")) => {
                trimmed(&value, operator, &operand).map_or_else(|| UNKNOWN.into(), str::to_owned)
            }
            Some(":=" | "=") => {
                self.shell.assign(name, UNKNOWN.encode_utf8(&mut [0; 4]));
                UNKNOWN.into()
            }
            _ => UNKNOWN.into(),
        }
    }
}

/// `${f%.js}` and its kin. A value with wildcards stands for many, so only a pattern without any can trim it.
fn trimmed<'a>(value: &'a str, operator: &str, pattern: &str) -> Option<&'a str> {
    let is_open = pattern.contains(['*', '?']) && value.contains(['*', '?']) && pattern != ".*";
    if is_open || pattern.is_empty() || pattern.contains(['[', UNKNOWN]) || value.contains(UNKNOWN) || value.len() > 512
    {
        return None;
    }
    let (pattern, is_suffix) = (wildmatch::WildMatch::new(pattern), operator.starts_with('%'));
    let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let rests = cuts.map(|(start, end)| if is_suffix { (start, end) } else { (end, start) });
    let rests = rests.filter(|(_, cut)| pattern.matches(cut)).map(|(rest, _)| rest);
    let rest =
        if operator.len() == 2 { rests.min_by_key(|rest| rest.len()) } else { rests.max_by_key(|rest| rest.len()) };
    Some(rest.unwrap_or(value))
}

fn unescaped(text: &str, can_escape: impl Fn(char) -> bool) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && (*next == '\n' || can_escape(*next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

/// The escapes of `$'..'`, `printf` and most languages' strings.
pub(crate) fn escapes(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let is_octal = chars.peek().is_some_and(|next| next.is_digit(8));
        let (radix, length) = match (c, if c == '\\' && !is_octal { chars.next() } else { None }) {
            ('\\', None) if is_octal => (8, 3),
            ('\\', Some('x')) => (16, 2),
            ('\\', Some('u')) => (16, 4),
            ('\\', Some('U')) => (16, 8),
            (_, escaped) => {
                plain.push(match escaped {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    other => other.unwrap_or(c),
                });
                continue;
            }
        };
        let digits: String = (0..length).map_while(|_| chars.next_if(|digit| digit.is_digit(radix))).collect();
        plain.push(u32::from_str_radix(&digits, radix).ok().and_then(char::from_u32).unwrap_or(UNKNOWN));
    }
    plain
}

/// `a{b,c}` gives `ab` and `ac`.
fn braces(word: &str) -> Vec<String> {
    let (mut pending, mut done) = (vec![word.to_owned()], Vec::new());
    while let Some(word) = pending.pop() {
        if pending.len() + done.len() > MAX_BRACE_WORDS {
            return vec![UNKNOWN.into()];
        }
        let innermost = word.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        match innermost {
            Some(((before, choices), after)) if choices.contains(',') && word.len() < 4096 => {
                pending.extend(choices.rsplit(',').map(|choice| format!("{before}{choice}{after}")));
            }
            _ => done.push(word),
        }
    }
    done
}
