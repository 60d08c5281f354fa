//! Turns the tags of single words into runs of words with one role.

use super::tagger::{Link, Role, Tag};
use super::words::Word;
use crate::Force;

/// What a change of role costs, in nats, so that one unsure word does not cut a run in two.
const SWITCH: f32 = 0.8;
const JOINING: &str = "the a an and or nor to of in on , . ; : ( ) - / &";

/// Neighbouring words with one role.
pub(super) struct Span {
    pub role: Role,
    pub link: Link,
    pub start: usize,
    pub words: Vec<Word>,
    /// The summed probabilities of each role.
    evidence: Vec<f32>,
}

impl Span {
    /// Its force and that force's share of the evidence. It permits only if that is likelier than all else together.
    pub fn force(&self) -> (Force, f32) {
        let of_act =
            |(role, weight): (Role, &f32)| if let Role::Act(force) = role { Some((force, *weight)) } else { None };
        let forces = Role::ALL.into_iter().zip(&self.evidence).filter_map(of_act);
        let total: f32 = forces.clone().map(|(_, weight)| weight).sum();
        let eligible = forces.filter(|(force, weight)| *force != Force::Permit || *weight > total / 2.0);
        let best = eligible.max_by(|(_, one), (_, other)| one.total_cmp(other));
        best.map_or((Force::Ask, 0.0), |(force, weight)| (force, weight / total))
    }
}

/// The likeliest run of roles. The forces count together, as doubt between them is no doubt that a word is an act's.
pub(super) fn roles(tags: &[Tag]) -> Vec<Role> {
    let kinds = || {
        Role::ALL
            .into_iter()
            .enumerate()
            .filter(|(_, role)| !matches!(role, Role::Act(force) if *force != Force::Forbid))
    };
    let mut paths: Vec<(f32, Vec<Role>)> = kinds().map(|_| (0.0, Vec::new())).collect();
    let best = |paths: &[(f32, Vec<Role>)]| {
        paths.iter().max_by(|one, other| one.0.total_cmp(&other.0)).cloned().unwrap_or_default()
    };
    for tag in tags {
        let (best_score, best_roles) = best(&paths);
        for ((score, roles), (index, role)) in paths.iter_mut().zip(kinds()) {
            if best_score - SWITCH > *score {
                (*score, *roles) = (best_score - SWITCH, best_roles.clone());
            }
            let shares = tag.roles.iter().skip(index).take(if matches!(role, Role::Act(_)) { 4 } else { 1 });
            *score += shares.sum::<f32>().max(1e-6).ln() - if role == Role::None { 0.3 } else { 0.0 };
            roles.push(role);
        }
    }
    best(&paths).1
}

pub(super) fn spans(words: &[Word], tags: &[Tag]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for (index, ((word, tag), role)) in words.iter().zip(tags).zip(roles(tags)).enumerate() {
        let gap = |span: &Span| words.get(span.start + span.words.len()..index).unwrap_or_default();
        let goes_on = |span: &Span| {
            let is_listed = gap(span).len() <= 2 && gap(span).iter().all(|word| word.is(", and or / the"));
            span.role == role && is_listed && (tag.link == Link::Continues || !matches!(role, Role::Act(_)))
        };
        match spans.last_mut() {
            _ if role == Role::None || word.source.is_empty() => {}
            Some(span) if goes_on(span) => {
                span.words.extend(gap(span).iter().chain([word]).cloned());
                span.evidence.iter_mut().zip(&tag.roles).for_each(|(total, share)| *total += share);
            }
            _ => spans.push(Span {
                role,
                link: tag.link,
                start: index,
                words: vec![word.clone()],
                evidence: tag.roles.clone(),
            }),
        }
    }
    for span in &mut spans {
        while span.words.pop_if(|word| word.is(", ; : and or (")).is_some() {}
    }
    spans.retain(|span| span.words.iter().any(|word| !word.is(JOINING)));
    spans
}
