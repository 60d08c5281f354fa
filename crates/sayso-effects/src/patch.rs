//! Every file that a patch touches, in unified or `*** Begin Patch` form.

use crate::files::{Touch, with_change};
use crate::{Effect, Surroundings};

#[derive(Debug)]
struct Change {
    touch: Touch,
    path: String,
    old: String,
    new: String,
}

pub(crate) fn looks_like_patch(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with("*** Begin Patch") || text.starts_with("diff --git") || text.starts_with("--- ")
}

pub(crate) fn describe(patch: &str, dir: &str, place: &Surroundings) -> Vec<Effect> {
    let changes = changes(patch);
    if changes.is_empty() {
        return vec![Effect::unreadable("the patch names no file")];
    }
    let effects = changes.iter().flat_map(|Change { touch, path, old, new }| {
        let targets = place.targets(dir, path).into_iter();
        targets.map(|target| with_change(touch.on(touch.effect(), target, place), old, new))
    });
    effects.collect()
}

fn changes(patch: &str) -> Vec<Change> {
    const HEADERS: [(&str, Touch); 7] = [
        ("*** Add File:", Touch::Write),
        ("*** Update File:", Touch::Edit),
        ("*** Delete File:", Touch::Delete),
        ("*** Move to:", Touch::Write),
        ("rename from ", Touch::MoveAway),
        ("rename to ", Touch::Write),
        ("copy to ", Touch::Write),
    ];
    let mut changes: Vec<Change> = Vec::new();
    let change = |touch, path: &str| Change { touch, path: path.into(), old: String::new(), new: String::new() };
    let mut lines = patch.lines().peekable();
    let mut git_header = None;
    while let Some(line) = lines.next() {
        let header = HEADERS.iter().find_map(|(start, touch)| Some((*touch, line.trim().strip_prefix(start)?)));
        if let Some((touch, path)) = header {
            git_header = None;
            changes.push(change(touch, path.trim()));
        } else if let Some(paths) = line.strip_prefix("diff --git ") {
            // A change of mode or of a binary file has this line alone.
            changes.extend(git_header.take());
            git_header = paths.rsplit_once(" b/").map(|(_, path)| change(Touch::Edit, path));
        } else if let (true, Some(header)) = (line.starts_with("deleted file mode"), &mut git_header) {
            header.touch = Touch::Delete;
        } else if let Some(before) = line.strip_prefix("--- ")
            && let Some(after) = lines.next_if(|next| next.starts_with("+++ ")).and_then(|next| next.get(4..))
        {
            git_header = None;
            match (file_name(before), file_name(after)) {
                (before, "/dev/null") => changes.push(change(Touch::Delete, before)),
                ("/dev/null", after) => changes.push(change(Touch::Write, after)),
                (before, after) => {
                    changes.extend((before != after).then(|| change(Touch::Edit, before)));
                    changes.push(change(Touch::Edit, after));
                }
            }
        } else if let Some(current) = changes.last_mut() {
            match line.split_at_checked(1) {
                Some(("+", added)) => current.new.extend([added, "\n"]),
                Some(("-", removed)) => current.old.extend([removed, "\n"]),
                _ => {}
            }
        }
    }
    changes.extend(git_header);
    changes
}

fn file_name(header: &str) -> &str {
    let name = header.split('\t').next().unwrap_or_default().trim().trim_matches('"');
    name.strip_prefix("a/").or_else(|| name.strip_prefix("b/")).unwrap_or(name)
}
