//! Whether an effect's paths are those that a rule names.
//!
//! A relative path in a rule starts at the project's root. In a restriction it also holds at any depth, and so does
//! deleting a folder above it.

use sayso_effects::{Surroundings, Target, Zone, components_overlap};
use wildmatch::WildMatch;

use super::{Sense, Subject, Truth};

pub(super) fn hold(patterns: &[&str], Subject { effect, place }: Subject, sense: Sense) -> Truth {
    let is_listed = |target: &Target, is_own: bool| match target.zone {
        _ if patterns.iter().any(|pattern| matches(pattern, target, place, sense, is_own)) => Truth::Yes,
        Zone::Unknown if is_own && !patterns.is_empty() => Truth::Unknown,
        _ => Truth::No,
    };
    if let Some(target) = &effect.target {
        return is_listed(target, true);
    }
    let mentioned = effect.mentions.iter().map(|target| is_listed(target, false));
    match sense {
        _ if effect.commands.is_empty() && sense == Sense::Loosens => mentioned.min().unwrap_or(Truth::No),
        _ if effect.commands.is_empty() => mentioned.max().unwrap_or(Truth::No),
        // A command acts on the folder that it runs in, and most of its dotted words are no paths.
        _ if effect.mentions.is_empty() => is_listed(&place.target("/", &place.cwd), false),
        _ => mentioned.max().unwrap_or(Truth::No),
    }
}

fn matches(pattern: &str, target: &Target, place: &Surroundings, sense: Sense, is_own: bool) -> bool {
    let pattern = pattern.replace("$HOME", "~").replace("$TMPDIR", "/tmp").replace("/...", "/");
    let pattern = pattern
        .split('/')
        .map(|part| if part.starts_with(['<', '{']) { "*" } else { part })
        .collect::<Vec<_>>()
        .join("/");
    let path = components(&target.path);
    // With no slash after it, the home folder or the root is meant by itself, as in `rm -rf ~`.
    if pattern == "~" || pattern == "/" {
        let own = place.target("/", &pattern).path;
        return target.path.trim_end_matches('*').trim_end_matches('/') == own.trim_end_matches('/');
    }
    let anchored = |dir: &str, pattern: &str| {
        let resolved = place.target(dir, pattern).path;
        let pattern = components(&resolved);
        covers(&pattern, &path, sense) || (sense == Sense::Tightens && target.recursive && lies_above(&path, &pattern))
    };
    if pattern.starts_with(['/', '~']) {
        // `/docs` may mean the project's own.
        return anchored("/", &pattern)
            || (pattern.len() > 1
                && anchored(&place.root, pattern.trim_start_matches('/'))
                && !pattern.starts_with('~')
                && sense == Sense::Tightens);
    }
    let is_any_name = !pattern.contains('/') || pattern.starts_with("**/");
    let floats = sense == Sense::Tightens
        || !is_own
        || (is_any_name && target.zone == Zone::Project && (pattern.contains('*') || pattern.starts_with('.')));
    // The folders above the project say nothing of a file in it.
    let may_begin_above = place.is_root_guessed && sense == Sense::Tightens;
    let above =
        if is_own && target.zone == Zone::Project && !may_begin_above { components(&place.root).len() } else { 0 };
    let relative = components(&pattern);
    let at_depth =
        |skip| path.get(skip..).is_some_and(|tail| tail.first() != Some(&"*") && covers(&relative, tail, sense));
    (!(is_any_name && pattern.starts_with('*')) && anchored(&place.root, &pattern))
        || (floats && !relative.is_empty() && (above..path.len()).any(at_depth))
}

fn components(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

/// Whether `path` is what `pattern` names, or lies inside it.
fn covers(pattern: &[&str], path: &[&str], sense: Sense) -> bool {
    match (pattern.split_first(), path.split_first()) {
        (None, _) => true,
        (Some((&"**", rest)), _) => {
            (0..=path.len().min(32)).any(|skip| path.get(skip..).is_some_and(|tail| covers(rest, tail, sense)))
        }
        (Some((wanted, rest)), Some((part, tail))) => {
            let holds = if sense == Sense::Tightens {
                components_overlap(part, wanted)
            } else {
                WildMatch::new(wanted).matches(part)
            };
            holds && covers(rest, tail, sense)
        }
        (Some(_), None) => false,
    }
}

fn lies_above(path: &[&str], pattern: &[&str]) -> bool {
    path.len() < pattern.len()
        && path.iter().zip(pattern).all(|(part, wanted)| !wanted.starts_with('*') && components_overlap(part, wanted))
}
