//! Code around the reader's model, for the slips that would make a rule vanish or hold for every call.

use super::drafts::Draft;
use super::tagger::Link;
use super::units::Unit;
use super::words::Word;
use crate::Force;
use crate::phrase::{Literal, is_verb};

const PRONOUNS: &str = "it them one these those this that there either";
const ENVIRONMENTS: &str = "production prod staging development dev sandbox";
const EMPTY: &str = "any anything all of to in on from with up or and , the a an";
const TICKS: &str = "always yes x ✓ ✔ ✅ ☑ any";
/// The starts of words that give a rule its force.
const CUES: &str = "ask approv permi review sign never no don't forbid prohibit den block ban off ok confirm check human person \
    refus escalat allow fine must need requir stop alone auto free may can";
const MAX_REFERENT_WORDS: usize = 12;

fn has_cue(words: &[Word]) -> bool {
    words.iter().any(|word| CUES.split_whitespace().any(|cue| word.text.to_lowercase().starts_with(cue)))
}

/// A row with a tick under "Never" is read as one that says "Never".
pub(crate) fn without_tick(unit: Unit) -> Unit {
    let [_, (cell, name)] = *unit.cells.as_slice() else { return unit };
    match (unit.words.get(..name), unit.words.get(name..cell - 1), unit.words.get(cell..)) {
        (Some(act), Some(column), Some([tick, end])) if tick.is(TICKS) && has_cue(column) => {
            let words = [act, &["Decision", ":"].map(Word::added), column, std::slice::from_ref(end)].concat();
            Unit { words, cells: Vec::new(), ..unit }
        }
        _ => unit,
    }
}

/// "Never" or "don't" and a verb make a rule, even if the reader saw none.
pub(super) fn plain_prohibition(words: &[Word]) -> Option<Draft> {
    let start = match words {
        [first, ..] if first.is("never don't") => 1,
        [first, second, ..] if first.is("do") && second.is("not") => 2,
        _ => return None,
    };
    let act: Vec<Word> = words.iter().skip(start).take_while(|word| !word.is(". ; ! ,")).cloned().collect();
    let is_whole = act.len() > 1 && act.first().is_some_and(is_verb) && !words.iter().any(|word| word.is(":"));
    is_whole.then(|| Draft::new(Force::Forbid, act, start))
}

/// Gives each act the words that it lacks.
pub(super) fn complete(drafts: &mut Vec<Draft>, unit: &Unit, borrowed: &[Word]) {
    drafts.retain(|draft| draft.link != Link::Otherwise || has_cue(&unit.words) || has_cue(&unit.context));
    // "The plan is filed, so I approve any edit to it": verbs with no object belong to the rule before.
    drafts.dedup_by(|later, earlier| {
        let has_no_object = later.act.iter().all(|word| is_verb(word) || word.is(EMPTY) || word.is(PRONOUNS))
            && later.act.last().is_some_and(|word| word.is(EMPTY) || word.is(PRONOUNS));
        let goes_on = has_no_object && later.force == earlier.force && !earlier.act.first().is_some_and(is_verb);
        if goes_on && later.exceptions.is_empty() && later.only.is_empty() && borrowed.is_empty() {
            earlier.act = with_object(&later.act, &earlier.act);
            return true;
        }
        false
    });
    for draft in drafts {
        let before = unit.words.get(..draft.start).unwrap_or_default();
        if borrowed.is_empty()
            && draft.force != Force::Permit
            && draft.act.last().is_some_and(|word| word.is("it them one there"))
        {
            draft.act = with_object(&draft.act, referent(before));
        }
        if !draft.exceptions.is_empty() {
            draft.act.pop_if(|word| word.is("outside except"));
        }
        add_borrowed(&mut draft.act, borrowed);
        // "Outside `scratch`, writes need approval."
        let place = unit.words.iter().position(|word| Some(word) == draft.act.first());
        let follows_outside =
            place.and_then(|place| unit.words.get(place.checked_sub(1)?)).is_some_and(|word| word.is("outside"));
        if follows_outside && draft.act.first().and_then(Literal::of).is_some() {
            draft.exceptions.push(vec![draft.act.remove(0)]);
            draft.act = draft.act.iter().skip_while(|word| word.is(",")).cloned().collect();
        }
    }
}

/// What a pronoun stands for in its own sentence: the last path or name, or else the opening clause.
fn referent(before: &[Word]) -> &[Word] {
    let named = before.iter().rfind(|word| Literal::of(word).is_some_and(|literal| !literal.is_command()));
    let clause = before.iter().position(|word| word.is(", ; so and but")).filter(|end| *end <= MAX_REFERENT_WORDS);
    named.map(std::slice::from_ref).or_else(|| before.get(..clause?)).unwrap_or_default()
}

fn with_object(act: &[Word], object: &[Word]) -> Vec<Word> {
    let verbs = act.split_last().filter(|(last, _)| last.is(PRONOUNS) && !object.is_empty());
    [verbs.map_or(act, |(_, verbs)| verbs), object].concat()
}

/// Puts borrowed words where they belong in an act.
fn add_borrowed(act: &mut Vec<Word>, borrowed: &[Word]) {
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
