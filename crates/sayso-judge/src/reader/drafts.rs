//! Gathers a unit's tagged words into rules.

use super::repairs::{complete, plain_prohibition};
use super::spans::{Span, roles, spans};
use super::tagger::{Link, Role, Tag};
use super::units::Unit;
use super::words::Word;
use crate::Force;
use crate::phrase::{Limit, Phrase, is_verb};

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
    /// The number of its first word in the unit.
    pub start: usize,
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

pub(crate) fn read(unit: &Unit, tags: &[Tag]) -> Reading {
    let (context_tags, tags) = tags.split_at(unit.context.len().min(tags.len()));
    let borrowed = unit.context.iter().zip(roles(context_tags)).filter(|(_, role)| *role == Role::Borrowed);
    let borrowed: Vec<Word> = borrowed.map(|(word, _)| word.clone()).filter(|word| !word.source.is_empty()).collect();
    let spans = spans(&unit.words, tags);
    let of_role = |role: Role| spans.iter().filter(move |span| span.role == role);
    let mut reading = Reading { drafts: acts(&spans, &unit.words), ..Reading::default() };
    reading.unenforceable = of_role(Role::Unenforceable).flat_map(|span| span.words.clone()).collect();
    reading.hesitation = tags.iter().map(|tag| tag.roles.iter().skip(1).take(3).sum()).fold(0.0, f32::max);

    // What names something that code checks is enforceable, whatever the reader thought.
    let is_checked = |draft: &Draft| spans.is_empty() || Phrase::act(&draft.act).literals().any(|own| !own.is_limit());
    if spans.iter().all(|span| span.role == Role::Unenforceable)
        && let Some(draft) = plain_prohibition(&unit.words).filter(is_checked)
    {
        (reading.drafts, reading.unenforceable) = (vec![draft], Vec::new());
    }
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
                Role::Exception if is_included(unit, span) => {}
                Role::Exception => draft.exceptions.push(span.words.clone()),
                Role::Only => draft.only.push(span.words.clone()),
                // A call can show a number.
                Role::Unseen if Phrase::act(&span.words).limits().any(Limit::is_shown_by_calls) => {
                    draft.act.extend(span.words.clone())
                }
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
    }
    complete(&mut reading.drafts, unit, &borrowed);
    reading
}

/// "Including the test site" is the opposite of an exception.
fn is_included(unit: &Unit, span: &Span) -> bool {
    let before = span.start.checked_sub(1).and_then(|place| unit.words.get(place));
    let after = unit.words.get(span.start + span.words.len());
    before.is_some_and(|word| word.is("including includes even")) || after.is_some_and(|word| word.is("included"))
}

/// Whether only "or" and a short act lie between a rule and a qualifier.
fn is_bare_list(unit: &Unit, draft: &Draft, qualifier: usize) -> bool {
    let between = unit.words.get(draft.start + draft.act.len()..qualifier).unwrap_or_default();
    draft.act.len() <= 2
        && between.first().is_some_and(|word| word.is(", or"))
        && !between.iter().any(|word| word.is("; . but never not ("))
}

impl Draft {
    pub fn new(force: Force, act: Vec<Word>, start: usize) -> Self {
        let (exceptions, only, unseen) = Default::default();
        Self { force, confidence: 1.0, link: Link::Starts, act, exceptions, only, unseen, start }
    }

    fn of(span: &Span, force: Force, confidence: f32, act: Vec<Word>) -> Self {
        Self { confidence, link: span.link, ..Self::new(force, act, span.start) }
    }
}

/// Whether a rule's words are only the subject of `span`: "data must never go there".
fn is_subject(draft: &Draft, span: &Span, words: &[Word]) -> bool {
    let between = words.get(draft.start + draft.act.len()..span.start).unwrap_or_default();
    !draft.act.first().is_some_and(is_verb)
        && between.first().is_some_and(|word| word.is("must may can should shall cannot can't mustn't"))
        && between.iter().skip(1).all(|word| word.is("never not be ever"))
}

fn acts(spans: &[Span], words: &[Word]) -> Vec<Draft> {
    let mut drafts: Vec<Draft> = Vec::new();
    for span in spans.iter().filter(|span| matches!(span.role, Role::Act(_))) {
        let (force, confidence) = span.force();
        match drafts.last_mut() {
            Some(draft) if span.link == Link::Continues && (draft.force == force || span.words.len() <= 3) => {
                draft.act.extend(span.words.clone())
            }
            Some(draft) if draft.force == force && is_subject(draft, span, words) => {
                draft.act.extend(span.words.clone())
            }
            // "Run `terraform destroy`": alone, the verb would speak of every call.
            Some(draft)
                if draft.force == force
                    && span.start == draft.start + draft.act.len()
                    && matches!(draft.act.as_slice(), [verb] if is_verb(verb))
                    && span.words.first().is_some_and(|word| word.is_code) =>
            {
                draft.act.extend(span.words.clone())
            }
            // "Edit and apply `envs/dev`": a verb shares the object of the next.
            Some(draft)
                if draft.force == force
                    && draft.act.len() == 1
                    && span.start <= draft.start + 2
                    && draft.act.iter().chain(span.words.first()).all(is_verb) =>
            {
                draft.act.extend([Word::added("or")].iter().chain(&span.words).cloned());
            }
            _ => drafts.push(Draft::of(span, force, confidence, span.words.clone())),
        }
    }
    drafts
}
