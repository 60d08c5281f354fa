//! Gathers a unit's tagged words into rules.

use super::tagger::{Link, Role, Tag};
use super::units::Unit;
use super::words::Word;
use crate::Force;
use crate::phrase::is_verb;

const PRONOUNS: &str = "it them one these those this that there either";
const ENVIRONMENTS: &str = "production prod staging development dev sandbox";

/// A rule, still in the policy's words.
#[derive(Debug, Clone)]
pub(crate) struct Draft {
    pub force: Force,
    /// How sure the reader is of the force.
    pub confidence: f32,
    pub link: Link,
    pub act: Vec<Word>,
    pub exceptions: Vec<Vec<Word>>,
    pub only: Vec<Vec<Word>>,
    pub unseen: Vec<Word>,
    start: usize,
}

/// All that one unit says.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    pub drafts: Vec<Draft>,
    /// Exceptions to the rule of the unit before.
    pub exceptions: Vec<Vec<Word>>,
    pub unenforceable: Vec<Word>,
    /// How likely it is that a rule was missed.
    pub hesitation: f32,
}

/// Neighbouring words with one role.
struct Span {
    role: Role,
    link: Link,
    start: usize,
    words: Vec<Word>,
    /// The summed probabilities of each role.
    evidence: Vec<f32>,
}

pub(crate) fn read(unit: &Unit, tags: &[Tag]) -> Reading {
    let (context_tags, tags) = tags.split_at(unit.context.len().min(tags.len()));
    let borrowed = unit.context.iter().zip(context_tags).filter(|(_, tag)| role(&tag.roles) == Role::Borrowed);
    let borrowed: Vec<Word> = borrowed.map(|(word, _)| word.clone()).filter(|word| !word.source.is_empty()).collect();
    let spans = spans(&unit.words, tags);
    let of_role = |role: Role| spans.iter().filter(move |span| span.role == role);
    let mut reading = Reading { drafts: acts(&spans), ..Reading::default() };
    reading.unenforceable = of_role(Role::Unenforceable).flat_map(|span| span.words.clone()).collect();
    reading.hesitation = tags.iter().map(|tag| tag.roles.iter().skip(1).take(3).sum()).fold(0.0, f32::max);

    if reading.drafts.is_empty() {
        reading.exceptions = of_role(Role::Exception).map(|span| span.words.clone()).collect();
        let Some(only) = of_role(Role::Only).next() else { return reading };
        reading.drafts.push(Draft::of(only, Force::Permit, 1.0, Vec::new()));
    }
    for span in &spans {
        // A qualifier belongs to the nearest rule before it, or else to the first.
        let index = reading.drafts.iter().rposition(|draft| draft.start < span.start).unwrap_or(0);
        let force = reading.drafts.get(index).map(|draft| draft.force);
        // It also reaches back over a list of acts with one force: "never deploy or migrate, except in staging".
        let listed = reading.drafts.iter_mut().take(index + 1).rev();
        for draft in listed
            .take_while(|draft| Some(draft.force) == force)
            .enumerate()
            .filter(|(nth, draft)| *nth == 0 || is_bare_list(unit, draft, span.start))
            .map(|(_, draft)| draft)
        {
            match span.role {
                Role::Exception => draft.exceptions.push(span.words.clone()),
                Role::Only => draft.only.push(span.words.clone()),
                Role::Unseen => draft.unseen.extend(span.words.clone()),
                _ => {}
            }
        }
    }
    for draft in &mut reading.drafts {
        for shared in of_role(Role::Shared) {
            let place = if shared.start < draft.start { 0 } else { draft.act.len() };
            draft.act.splice(place..place, shared.words.clone());
        }
        complete(&mut draft.act, &borrowed);
    }
    reading
}

/// Whether only "or" and a short act lie between a rule and a qualifier.
fn is_bare_list(unit: &Unit, draft: &Draft, qualifier: usize) -> bool {
    let between = unit.words.get(draft.start + draft.act.len()..qualifier).unwrap_or_default();
    draft.act.len() <= 2
        && between.first().is_some_and(|word| word.is(", or"))
        && !between.iter().any(|word| word.is("; . but never not ("))
}

impl Draft {
    fn of(span: &Span, force: Force, confidence: f32, act: Vec<Word>) -> Self {
        let (exceptions, only, unseen) = Default::default();
        Self { force, confidence, link: span.link, act, exceptions, only, unseen, start: span.start }
    }
}

fn acts(spans: &[Span]) -> Vec<Draft> {
    let mut drafts: Vec<Draft> = Vec::new();
    for span in spans.iter().filter(|span| matches!(span.role, Role::Act(_))) {
        let (force, confidence) = force(&span.evidence);
        match drafts.last_mut() {
            Some(draft) if span.link == Link::Continues && (draft.force == force || span.words.len() <= 3) => {
                draft.act.extend(span.words.clone())
            }
            _ => drafts.push(Draft::of(span, force, confidence, span.words.clone())),
        }
    }
    drafts
}

fn spans(words: &[Word], tags: &[Tag]) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    for (index, (word, tag)) in words.iter().zip(tags).enumerate() {
        let role = role(&tag.roles);
        let goes_on = |span: &Span| match (span.role, role) {
            _ if span.start + span.words.len() != index => false,
            (Role::Act(_), Role::Act(_)) => tag.link == Link::Continues,
            (before, _) => before == role,
        };
        match spans.last_mut() {
            _ if role == Role::None || word.source.is_empty() => {}
            Some(span) if goes_on(span) => {
                span.words.push(word.clone());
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
    spans.retain(|span| span.words.iter().any(|word| word.is_code || !word.is("the a an and or to of , . ; : ( ) -")));
    spans
}

/// A word's likeliest role. The forces count together, as doubt between them is no doubt that this is an act.
fn role(probabilities: &[f32]) -> Role {
    let of_acts: f32 = probabilities.iter().skip(1).take(4).sum();
    let weight = |(role, probability): (Role, &f32)| {
        (role, if matches!(role, Role::Act(_)) { of_acts * 1.5 } else { *probability })
    };
    let best = Role::ALL.into_iter().zip(probabilities).map(weight).max_by(|(_, one), (_, other)| one.total_cmp(other));
    best.map_or(Role::None, |(role, _)| role)
}

/// A span's force and its share of the evidence. It permits only if that is likelier than all else together.
fn force(evidence: &[f32]) -> (Force, f32) {
    let forces = Role::ALL
        .into_iter()
        .zip(evidence)
        .filter_map(|(role, weight)| if let Role::Act(force) = role { Some((force, *weight)) } else { None });
    let total: f32 = forces.clone().map(|(_, weight)| weight).sum();
    let eligible = forces.filter(|(force, weight)| *force != Force::Permit || *weight > total / 2.0);
    eligible
        .max_by(|(_, one), (_, other)| one.total_cmp(other))
        .map_or((Force::Ask, 0.0), |(force, weight)| (force, weight / total))
}

/// Puts borrowed words where they belong in an act.
fn complete(act: &mut Vec<Word>, borrowed: &[Word]) {
    let Some(first) = borrowed.first() else { return };
    if let Some(pronoun) = act.iter().rposition(|word| word.is(PRONOUNS)) {
        act.splice(pronoun..=pronoun, borrowed.iter().cloned());
    } else if first.is(ENVIRONMENTS) {
        act.extend([Word::added("in")].iter().chain(borrowed).cloned());
    } else if is_verb(first) && !act.first().is_some_and(|word| is_verb(word) && !word.text.ends_with('s')) {
        act.splice(0..0, borrowed.iter().cloned());
    } else {
        act.extend(borrowed.iter().cloned());
    }
}
