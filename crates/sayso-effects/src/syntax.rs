//! Parsing with tree-sitter, in bounded time.

use std::ops::ControlFlow;

use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// The parser reports progress about every hundred steps. Error recovery can be quadratic, so it gets fewer.
const MAX_REPORTS: usize = 100_000;
const MAX_REPORTS_IN_ERROR: usize = 500;

pub(crate) fn parse(language: impl Into<Language>, source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    let (mut reports, mut in_error) = (0, 0);
    let mut progress = |state: &ParseState| {
        reports += 1;
        in_error += usize::from(state.has_error());
        if reports > MAX_REPORTS || in_error > MAX_REPORTS_IN_ERROR {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let mut read = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut progress)))
}

pub(crate) fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub(crate) fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

pub(crate) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// Runs a step of a recursive walk. A long chain of `&&` is a tree as deep as itself.
pub(crate) fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}
