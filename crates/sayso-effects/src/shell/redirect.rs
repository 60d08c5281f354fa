//! Redirects and heredocs: what a statement is fed, and where its output goes.

use tree_sitter::Node;

use super::walk::Walk;
use crate::files::{Touch, with_change};
use crate::syntax::{children, named_children};
use crate::{Action, Effect, UNKNOWN};

/// What redirects give to a command.
#[derive(Debug, Default)]
pub(super) struct Attached {
    pub input: Option<String>,
    /// In `rm 2>log -r x`, the grammar files the last two words under the redirect.
    pub words: Vec<String>,
}

impl Walk<'_, '_> {
    pub fn redirected(&mut self, node: Node, input: Option<&str>) -> String {
        let first_effect = self.shell.effects.len();
        let body = node.child_by_field_name("body");
        let mut redirects: Vec<Node> = named_children(node).into_iter().filter(|part| Some(*part) != body).collect();
        // The rest of a heredoc's first line is parsed as part of the heredoc.
        let rest_of_line: Vec<Node> = redirects
            .iter()
            .filter(|part| part.kind() == "heredoc_redirect")
            .flat_map(|part| named_children(*part))
            .collect();
        redirects.extend(rest_of_line.iter().filter(|part| part.kind() == "file_redirect"));

        let attached = self.inputs(&redirects);
        let mut output = String::new();
        if let Some(body) = body {
            self.attached.insert(last_statement(body).id(), attached);
            output = self.statement(body, input);
        }
        self.shell.mark_leaks(first_effect);
        output = self.outputs(&redirects, output);
        for heredoc in redirects.iter().filter(|part| part.kind() == "heredoc_redirect") {
            let next = heredoc.child_by_field_name("right");
            for pipeline in
                named_children(*heredoc).into_iter().filter(|part| part.kind() == "pipeline" && Some(*part) != next)
            {
                output = self.pipeline(&named_children(pipeline), Some(&output), first_effect);
            }
            if let Some(next) = next {
                output += &self.statement(next, None);
            }
        }
        output
    }

    pub fn inputs(&mut self, redirects: &[Node]) -> Attached {
        let mut attached = Attached::default();
        for redirect in redirects {
            let field = |name| redirect.children_by_field_name(name, &mut redirect.walk()).collect::<Vec<_>>();
            let extra = field("destination").into_iter().skip(1).chain(field("argument"));
            attached.words.extend(extra.flat_map(|word| self.words(word)));
            match redirect.kind() {
                "heredoc_redirect" => attached.input = Some(self.heredoc(*redirect)),
                "herestring_redirect" => attached.input = named_children(*redirect).pop().map(|word| self.word(word)),
                _ if operator(*redirect) == "<" => {
                    let Some(source) = redirect.child_by_field_name("destination") else { continue };
                    if source.kind() == "process_substitution" {
                        attached.input = Some(self.subshell(source, None));
                    } else {
                        let path = self.word(source);
                        self.shell.touch(Touch::Read, &Touch::Read.effect(), &path);
                        attached.input = Some(self.shell.contents(&path).unwrap_or_else(|| UNKNOWN.into()));
                    }
                }
                _ => {}
            }
        }
        attached
    }

    /// Sends `output` where the redirects say, and returns what is still printed.
    pub fn outputs(&mut self, redirects: &[Node], mut output: String) -> String {
        for redirect in redirects.iter().filter(|redirect| operator(**redirect).contains('>')) {
            let Some(destination) = redirect.child_by_field_name("destination") else { continue };
            if destination.kind() == "process_substitution" {
                self.subshell(destination, Some(&output));
                continue;
            }
            let (path, operator) = (self.word(destination), operator(*redirect));
            if operator == ">&" && path.chars().all(|c| c.is_ascii_digit() || c == '-') {
                continue;
            }
            let is_output = redirect.child_by_field_name("descriptor").is_none_or(|number| self.text(number) == "1");
            let text = if is_output { std::mem::take(&mut output) } else { UNKNOWN.into() };
            let touch = if operator.contains(">>") { Touch::Append } else { Touch::Write };
            self.shell.write(touch, &path, &text);
        }
        output
    }

    fn heredoc(&mut self, redirect: Node) -> String {
        let part = |kind| named_children(redirect).into_iter().find(|part| part.kind() == kind);
        let (Some(start), Some(body)) = (part("heredoc_start"), part("heredoc_body")) else { return String::new() };
        let text = self.text(body);
        if self.text(start).contains(['\'', '"', '\\']) || !text.contains(['$', '`']) {
            return text.into();
        }
        let mut position = body.start_byte();
        for part in named_children(body).into_iter().filter(|part| part.kind() != "heredoc_content") {
            self.missed_substitutions(self.source.get(position..part.start_byte()).unwrap_or_default());
            position = part.end_byte();
        }
        self.missed_substitutions(self.source.get(position..body.end_byte()).unwrap_or_default());
        self.interpolated(body, body.byte_range())
    }
}

impl super::Shell<'_> {
    pub(super) fn write(&mut self, touch: Touch, path: &str, text: &str) {
        if let Some(address) = path.strip_prefix("/dev/tcp/").or(path.strip_prefix("/dev/udp/")) {
            let mut effect = Effect::new(Action::Send, "open a raw network connection to a remote machine");
            effect.hosts.extend(crate::http::host(address));
            return self.emit(effect.doubting("what a raw connection carries is not in the call"));
        }
        let earlier = (touch == Touch::Append).then(|| self.contents(path)).flatten().unwrap_or_default();
        let is_emptied = touch == Touch::Write
            && text.is_empty()
            && self
                .targets(path)
                .iter()
                .any(|target| target.zone == crate::Zone::Outside || target.is_irreplaceable(self.place));
        let touch = if is_emptied { Touch::Erase } else { touch };
        let shown = if text.contains(UNKNOWN) && text.trim().chars().count() < 3 { "" } else { text };
        self.touch(touch, &with_change(touch.effect(), "", shown), path);
        self.expanded_bytes += earlier.len();
        self.written.insert(self.resolved(path), earlier + text);
    }
}

fn operator(redirect: Node<'_>) -> &str {
    let is_file = redirect.kind() == "file_redirect";
    children(redirect).into_iter().find(|part| is_file && !part.is_named()).map_or("", |operator| operator.kind())
}

/// The grammar hangs a redirect on a whole list or pipeline, while the shell gives it to the last command.
fn last_statement(mut node: Node) -> Node {
    while let ("list" | "pipeline" | "negated_command", Some(last)) = (node.kind(), named_children(node).pop()) {
        node = last;
    }
    node
}
