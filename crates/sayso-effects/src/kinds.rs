//! What a path is, by its name: the table in `data/paths.toml`.

use std::sync::LazyLock;

use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use crate::place::beneath;
use crate::{Surroundings, Target, Zone, components_overlap, words};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Kind {
    pub words: String,
    pub write: Option<String>,
    pub secret: bool,
    pub disposable: bool,
    pub irreplaceable: bool,
    pub device: bool,
    pub gate: bool,
    top: bool,
    #[serde(deserialize_with = "patterns")]
    patterns: Vec<Vec<(String, WildMatch)>>,
}

#[derive(Deserialize)]
struct Table {
    kind: Vec<Kind>,
}

#[expect(clippy::expect_used, reason = "the table is compiled in, and every test of a path reads it")]
static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("../data/paths.toml")).expect("data/paths.toml is valid"));

fn patterns<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Vec<(String, WildMatch)>>, D::Error> {
    let compiled = |part: &str| (part.to_owned(), WildMatch::new(part));
    Ok(String::deserialize(input)?.split_whitespace().map(|text| text.split('/').map(compiled).collect()).collect())
}

pub(crate) fn of(target: &Target, place: &Surroundings) -> Option<&'static Kind> {
    let whole: Vec<&str> = target.path.split('/').collect();
    let in_home: Vec<&str> =
        beneath(&target.path, &place.home).map(|rest| rest.split('/').collect()).unwrap_or_default();
    // The folders above the project say nothing of the files in it.
    let own: Vec<&str> = match beneath(&target.path, &place.root) {
        Some(rest) if target.zone == Zone::Project => rest.split('/').collect(),
        _ => whole.clone(),
    };
    let above_sources = own.iter().take_while(|part| !words::listed("src lib app data docs", part)).count();
    TABLE.kind.iter().filter(|kind| !kind.top || target.zone == Zone::Project).find(|kind| {
        let starts = |path: &[&str], pattern: &[(String, WildMatch)]| {
            pattern.len() <= path.len()
                && path.iter().zip(pattern).all(|(part, (text, wildcard))| {
                    // `.en*` may reach a secret, but `*` and `*.json` are not about one.
                    let may_reach = (kind.secret || kind.gate) && !part.starts_with(['*', crate::UNKNOWN]);
                    wildcard.matches(part)
                        || (may_reach && part.contains(['*', '?', '[']) && components_overlap(part, text))
                })
        };
        kind.patterns.iter().any(|pattern| match pattern.split_first() {
            Some(((first, _), _)) if first.is_empty() => target.zone != Zone::Project && starts(&whole, pattern),
            Some(((first, _), rest)) if first == "~" => starts(&in_home, rest),
            _ => (0..if kind.top { above_sources } else { own.len() })
                .any(|skip| own.get(skip..).is_some_and(|tail| starts(tail, pattern))),
        })
    })
}

impl Target {
    /// Whether its name is that of a policy, Sayso's configuration or a host's hook settings, or it holds the last.
    pub fn configures_the_gate(&self, place: &Surroundings) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        of(self, place).is_some_and(|kind| kind.gate) || words::listed(".claude .codex .gemini .cursor .copilot", name)
    }
}
