//! Enough of a makefile to find the commands of a target.

use std::collections::HashSet;

use crate::UNKNOWN;

#[derive(Default)]
pub(super) struct Makefile {
    variables: Vec<(String, String)>,
    rules: Vec<MakeRule>,
}

struct MakeRule {
    target: String,
    needs: Vec<String>,
    recipe: Vec<String>,
}

impl Makefile {
    pub fn parse(text: &str) -> Self {
        let mut makefile = Self::default();
        let mut open_rules = 0;
        for line in text.replace("\r\n", "\n").replace("\\\n", " ").lines().filter(|line| !line.starts_with('#')) {
            let assignment =
                line.split_once('=').map(|(name, value)| (name.trim_end_matches([':', '?', '+', ' ', '\t']), value));
            if let Some(recipe) = line.strip_prefix('\t') {
                let recipe = recipe.trim_start_matches(['@', '-', '+', ' ', '\t']);
                makefile.rules.iter_mut().rev().take(open_rules).for_each(|rule| rule.recipe.push(recipe.into()));
            } else if let Some((name, value)) = assignment.filter(|(name, _)| !name.contains(':')) {
                makefile.variables.push((name.trim_start_matches("export ").into(), value.trim().into()));
            } else if let Some((targets, rest)) = line.split_once(':') {
                let (needs, recipe) = rest.split_once(';').unwrap_or((rest, ""));
                let needs: Vec<String> = needs.split_whitespace().map(str::to_owned).collect();
                let rule = |target: &str| MakeRule {
                    target: target.into(),
                    needs: needs.clone(),
                    recipe: vec![recipe.into()],
                };
                open_rules = targets.split_whitespace().count();
                makefile.rules.extend(targets.split_whitespace().map(rule));
            }
        }
        makefile
    }

    pub fn default_goal(&self) -> Option<&str> {
        self.rules.iter().map(|rule| rule.target.as_str()).find(|target| !target.starts_with('.'))
    }

    /// The commands of a goal and of all that it needs, as shell.
    pub fn commands(&self, goal: &str) -> Vec<String> {
        let (mut pending, mut seen, mut commands) = (vec![goal], HashSet::new(), Vec::new());
        while let Some(target) = pending.pop() {
            for rule in self
                .rules
                .iter()
                .filter(|rule| rule.target == target)
                .filter(|rule| seen.insert(std::ptr::from_ref(*rule)))
            {
                pending.extend(rule.needs.iter().map(String::as_str));
                commands.extend(rule.recipe.iter().map(|line| self.expanded(&line.replace("$@", target), 0)));
            }
        }
        commands
    }

    fn expanded(&self, line: &str, depth: usize) -> String {
        let (mut text, mut rest) = (String::new(), line);
        while let Some((before, after)) = rest.split_once('$') {
            text += before;
            let (name, tail) = match after.strip_prefix(['(', '{']) {
                Some(inner) => inner.split_once([')', '}']).unwrap_or((inner, "")),
                None => after.split_at_checked(1).unwrap_or_default(),
            };
            rest = tail;
            match (name, self.variables.iter().rfind(|(known, _)| known == name)) {
                ("$", _) => text.push('$'),
                (_, Some((_, value))) if depth < 3 && text.len() < 4096 => text += &self.expanded(value, depth + 1),
                ("MAKE", _) => text += "make",
                ("RM", _) => text += "rm -f",
                _ => text.push(UNKNOWN),
            }
        }
        text + rest
    }
}
