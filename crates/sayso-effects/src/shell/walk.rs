//! Follows a script's statements, tracking the directory, the variables and what flows through pipes.

use std::collections::HashMap;

use tree_sitter::Node;

use super::redirect::Attached;
use super::{Scope, Shell};
use crate::syntax::{self, children, named_children};
use crate::{Action, Effect, UNKNOWN, words};

const MAX_UNROLLED: usize = 64;
const HIJACKING_VARIABLES: &str = "LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV PROMPT_COMMAND";
const COMMAND_VARIABLES: &str = "GIT_SSH_COMMAND GIT_EXTERNAL_DIFF GIT_PAGER GIT_EDITOR PAGER EDITOR VISUAL";

pub(super) struct Walk<'w, 'a> {
    pub shell: &'w mut Shell<'a>,
    pub source: &'w str,
    /// Input and words that the grammar hangs on a redirect, by the command that they belong to.
    pub attached: HashMap<usize, Attached>,
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn new(shell: &'w mut Shell<'a>, source: &'w str) -> Self {
        Self { shell, source, attached: HashMap::new() }
    }

    pub fn text(&self, node: Node) -> &'w str {
        syntax::text(node, self.source)
    }

    /// Describes a statement, and returns what it would print.
    pub fn statement(&mut self, node: Node, input: Option<&str>) -> String {
        if self.shell.is_spent() {
            return UNKNOWN.into();
        }
        let attached = self.attached.remove(&node.id()).unwrap_or_default();
        let input = attached.input.as_deref().or(input);
        syntax::with_stack(|| match node.kind() {
            "comment" | "heredoc_body" => String::new(),
            "command" => self.command(node, &attached.words, input),
            "redirected_statement" => self.redirected(node, input),
            "list" => self.list(node, input),
            "pipeline" => self.pipeline(&named_children(node), input, self.shell.effects.len()),
            "subshell" | "command_substitution" | "process_substitution" => self.subshell(node, input),
            "for_statement" => self.for_loop(node, input),
            "if_statement" | "case_item" | "elif_clause" | "else_clause" => self.branch(node, input),
            "while_statement" | "c_style_for_statement" => self.repeated(node, input),
            "function_definition" => self.function(node),
            "variable_assignment" => {
                self.assignment(node);
                String::new()
            }
            "declaration_command" | "unset_command" => self.declaration(node),
            _ => self.sequence(node, input),
        })
    }

    fn sequence(&mut self, node: Node, input: Option<&str>) -> String {
        let mut output = String::new();
        for child in named_children(node) {
            let is_list = matches!(child.kind(), "list" | "redirected_statement");
            let before = is_list.then(|| self.shell.scope.clone());
            output += &self.statement(child, input);
            if let Some(before) = before {
                self.after_list(self.text(child), &before);
            }
        }
        output
    }

    /// What follows a list runs even if the list stopped early, unless that ends the script.
    fn after_list(&mut self, list: &str, before: &Scope) {
        let after_failure = list.rsplit_once("||").map_or("", |(_, last)| last);
        if words::split(after_failure).iter().any(|word| words::listed("exit return", word)) {
            return;
        }
        if list.split_whitespace().next().is_some_and(|first| words::listed("[ [[ test false grep", first)) {
            self.shell.forget_changes(before);
        } else if self.shell.scope.dir != before.dir && self.shell.is_in_missing_dir() {
            self.shell.scope.dir.clone_from(&before.dir);
        }
    }

    pub fn subshell(&mut self, node: Node, input: Option<&str>) -> String {
        let source = self.source;
        self.shell.nested(|shell| shell.subshell(|shell| Walk::new(shell, source).sequence(node, input)))
    }

    fn branch(&mut self, node: Node, input: Option<&str>) -> String {
        let before = self.shell.scope.clone();
        let mut output = String::new();
        for child in named_children(node) {
            if matches!(child.kind(), "elif_clause" | "else_clause") {
                self.shell.forget_changes(&before);
            }
            output += &self.statement(child, input);
        }
        self.shell.forget_changes(&before);
        if output.is_empty() { output } else { format!("{UNKNOWN}{output}") }
    }

    /// A second turn sees as unknown whatever the first one changed.
    fn repeated(&mut self, node: Node, input: Option<&str>) -> String {
        let before = self.shell.scope.clone();
        let output = self.branch(node, input);
        if self.shell.scope.dir != before.dir || self.shell.scope.variables != before.variables {
            self.branch(node, input);
        }
        output
    }

    fn list(&mut self, node: Node, input: Option<&str>) -> String {
        let mut output = String::new();
        let mut is_alternative = false;
        for child in children(node) {
            if !child.is_named() {
                is_alternative = child.kind() == "||";
            } else if is_alternative {
                let before = self.shell.scope.clone();
                output += &self.statement(child, input);
                self.shell.forget_changes(&before);
            } else {
                output += &self.statement(child, input);
            }
        }
        output
    }

    pub fn pipeline(&mut self, stages: &[Node], input: Option<&str>, first_effect: usize) -> String {
        let mut flowing = input.map(str::to_owned);
        for stage in stages.iter().filter(|stage| stage.kind() != "comment") {
            let outer = self.shell.scope.clone();
            flowing = Some(self.statement(*stage, flowing.as_deref()));
            // The grammar reads `a | b && c` after a heredoc as `a | (b && c)`.
            if stage.kind() != "list" {
                self.shell.scope = outer;
            }
        }
        self.shell.mark_leaks(first_effect);
        flowing.unwrap_or_default()
    }

    fn for_loop(&mut self, node: Node, input: Option<&str>) -> String {
        let values: Vec<Node> = node.children_by_field_name("value", &mut node.walk()).collect();
        let mut values: Vec<String> = values.into_iter().flat_map(|value| self.words(value)).collect();
        if values.is_empty() || values.len() > MAX_UNROLLED {
            values = vec![UNKNOWN.into()];
        }
        let name = node.child_by_field_name("variable").map_or("", |name| self.text(name));
        let Some(body) = node.child_by_field_name("body") else { return self.sequence(node, input) };
        let turn = |value: &String| {
            self.shell.assign(name, value);
            self.statement(body, input)
        };
        values.iter().map(turn).collect()
    }

    fn function(&mut self, node: Node) -> String {
        let part = |field| node.child_by_field_name(field).map_or("", |part| self.text(part)).to_owned();
        let (name, body) = (part("name"), part("body"));
        self.shell.functions.insert(name, body);
        String::new()
    }

    /// Makes an assignment, and returns it as `NAME=value`.
    fn assignment(&mut self, node: Node) -> String {
        let name = node.child_by_field_name("name").map_or("", |name| self.text(name));
        let mut value = node.child_by_field_name("value").map(|value| self.word(value)).unwrap_or_default();
        if children(node).iter().any(|child| child.kind() == "+=") {
            value.insert_str(0, &self.shell.variable(name));
        }
        if words::listed(HIJACKING_VARIABLES, name) {
            self.shell.doubt(format!("setting `{name}` changes what other commands do"));
        } else if words::listed(COMMAND_VARIABLES, name) {
            self.shell.script_apart(&value);
        } else if name == "HISTFILE" {
            self.shell.emit(Effect::new(Action::Write, "disable shell history, hiding which commands were run"));
        }
        self.shell.assign(name, &value);
        format!("{name}={value}")
    }

    fn declaration(&mut self, node: Node) -> String {
        let mut words = Vec::new();
        for child in children(node) {
            match child.kind() {
                "variable_assignment" => words.push(self.assignment(child)),
                "variable_name" if node.kind() == "unset_command" => {
                    self.shell.assign(self.text(child), "");
                    words.push(self.text(child).into());
                }
                _ => words.extend(self.words(child)),
            }
        }
        self.shell.run(&words, &[], None);
        String::new()
    }

    fn command(&mut self, node: Node, later_words: &[String], input: Option<&str>) -> String {
        let first_effect = self.shell.effects.len();
        let parts = named_children(node);
        let (redirects, parts): (Vec<Node>, Vec<Node>) =
            parts.iter().partition(|part| part.kind().ends_with("_redirect"));
        let (prefixes, parts): (Vec<Node>, Vec<Node>) =
            parts.iter().partition(|part| part.kind() == "variable_assignment");
        let mut words: Vec<String> = parts.into_iter().flat_map(|part| self.words(part)).collect();
        let attached = self.inputs(&redirects);
        words.extend(attached.words.iter().chain(later_words).cloned());

        let outer = (!prefixes.is_empty()).then(|| self.shell.scope.variables.clone());
        let settings: Vec<String> = prefixes.into_iter().map(|prefix| self.assignment(prefix)).collect();
        let dir = self.shell.scope.dir.clone();
        let output = self.shell.run(&words, &settings, attached.input.as_deref().or(input));
        if let Some(outer) = outer {
            self.shell.scope.variables = outer;
        }
        let rest = self.source.get(node.end_byte()..).unwrap_or_default().trim_start();
        let is_checked = rest.starts_with("&&") || rest.starts_with("||");
        if self.shell.scope.dir != dir && !is_checked && self.shell.is_in_missing_dir() {
            self.shell.scope.dir = UNKNOWN.into();
        }
        self.shell.mark_leaks(first_effect);
        self.outputs(&redirects, output)
    }
}
