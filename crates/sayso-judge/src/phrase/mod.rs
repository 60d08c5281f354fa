//! A rule's words, parted into what the matcher judges by meaning and what code checks exactly.

mod limit;
mod literal;
mod paths;
mod stage;
mod verbs;

use sayso_effects::words::{action_of_form, readable};

pub(crate) use limit::Limit;
pub(crate) use literal::{Literal, Sense, Subject, Truth};
use stage::Stages;
use verbs::Verbs;

use crate::{Force, Word};

const CONNECTORS: &str = ", or and / nor ; &";
const LEADS_TO_LITERAL: &str = "in on at to under inside within into from of for the a an our your any named called matching \
    ending with below beneath against than that is are whose ( \" '";
const EXAMPLE_MARKERS: &str = "like e.g including includes especially notably example";
const NAMING_MARKERS: &str = "( : — – - i.e namely";
const NEGATIONS: &str = "outside except besides not non other but excluding unless";
/// Beside a path or a command, these words add nothing to it.
const FILLER: &str = "anything everything any all every the a an our your its their this that these those file files folder \
    folders directory directories dir path paths tree contents in on at to under inside within of from with for or and , . : ; ( ) \" ' / - — \
    run runs running use uses using used call calls calling execute executing invoke command commands tool tools flag option pass passing \
    host hosts domain domains subdomains address addresses site sites form kind variant variants similar like else itself e.g such as etc";
const WRITING_CODE: &str = "add adding added write writing introduce introducing leave leaving new code block blocks statement statements comment comments type types";
const PLAIN_NOUNS: &str = "file files anything everything code contents folder folders directory directories";
const CONTACTING: &str = "talk talking contact contacting connect connecting connection connections reach reaching request requests \
    traffic network communicate outbound";
const SENDING: &str = "send sends sending sent transmit transmitting transmitted";
const GOING: &str = "go goes going leave leaves leaving reach share sharing shared";
const DATA: &str = "data information";
const READ_ONLY: &str = "read-only readonly";
const AROUND_READ_ONLY: &str = "is are as be stay stays remain remains treat access has have strictly you your mode";
const CATCH_ALL: &str = "else other others not listed covered mentioned here above below otherwise named explicitly remaining rest \
    action actions list policy document is isn't by rules page unlisted whatever what operation operations";

/// Some words of a rule. They hold if any alternative does.
#[derive(Debug, Clone, Default)]
pub(crate) struct Phrase {
    pub text: String,
    pub alternatives: Vec<Alternative>,
}

/// One way for a phrase to hold: by any of its meanings, with one literal of every group.
#[derive(Debug, Clone, Default)]
pub(crate) struct Alternative {
    /// Texts for the matcher. With none, the literals alone decide.
    pub meanings: Vec<String>,
    pub groups: Vec<Group>,
    pub verbs: Verbs,
    pub stages: Stages,
    /// It only describes what a literal beside it names, which is too loose to lift a rule.
    pub is_description: bool,
    /// Its words are about writing code, so a quoted name in a file's new text is enough.
    pub is_about_code: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Group {
    pub literals: Vec<Literal>,
    pub is_negated: bool,
}

#[derive(Debug, Clone)]
enum Piece {
    Word(Word),
    Literal(Literal),
}

impl Piece {
    fn is(&self, list: &str) -> bool {
        matches!(self, Self::Word(word) if word.is(list))
    }

    fn literal(&self) -> Option<&Literal> {
        if let Self::Literal(literal) = self { Some(literal) } else { None }
    }

    fn word(&self) -> Option<&Word> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    fn is_verb(&self) -> bool {
        matches!(self, Self::Word(word) if is_verb(word))
    }
}

pub(crate) fn is_verb(word: &Word) -> bool {
    !word.is_code && (word.text.rsplit('-').next().and_then(action_of_form).is_some() || word.is("access accessing"))
}

/// Words as a person would write them.
pub(crate) fn spoken(words: &[Word]) -> String {
    let mut text = String::new();
    for word in words {
        if !(text.is_empty() || text.ends_with('(') || word.is(", . ; : ) ! ?")) {
            text.push(' ');
        }
        text += &if word.is_code { format!("`{}`", word.text) } else { word.text.clone() };
    }
    text
}

impl Phrase {
    /// The act of a rule.
    pub fn act(words: &[Word]) -> Self {
        let pieces = pieces(words);
        let mut alternatives = alternatives(&pieces);
        if let Some(kind) = bare_kind(&pieces) {
            let mut groups = groups(&pieces);
            groups.push(Group { literals: vec![kind], is_negated: false });
            alternatives.push(Alternative { groups, ..Alternative::default() });
        }
        Self { text: spoken(words), alternatives }
    }

    /// For words that call something read-only, the act of changing it.
    pub fn read_only(words: &[Word], force: Force) -> Option<Self> {
        let at = words.iter().position(|word| word.is(READ_ONLY))?;
        // "Read-only queries are fine" speaks of looking.
        let describes_next = words.get(at + 1).is_some_and(|word| !word.is("access to on in for , ; . ( ) :"));
        if force == Force::Permit && describes_next {
            return None;
        }
        let own = words.iter().filter(|word| !word.is(READ_ONLY) && !word.is(AROUND_READ_ONLY));
        let own: Vec<Word> = own.skip_while(|word| word.is("to on")).cloned().collect();
        let mut phrase = Self::act(&[&["change", "or", "delete"].map(Word::added), own.as_slice()].concat());
        for alternative in &mut phrase.alternatives {
            alternative.groups.push(Group { literals: vec![Literal::Changes], is_negated: false });
        }
        Some(phrase)
    }

    /// The act of a rule for whatever no other covers, which may still name a kind: "any other write".
    pub fn catch_all(words: &[Word]) -> Self {
        let is_plain = words.iter().all(|word| word.is(CATCH_ALL) || word.is(FILLER));
        let own: Vec<Word> = words.iter().filter(|word| !is_plain && !word.is(CATCH_ALL)).cloned().collect();
        Self { text: spoken(words), ..Self::act(&own) }
    }

    /// An exception, or the only way in which an act may be done. Beside a literal, only a verb adds to it.
    pub fn qualifier(words: &[Word]) -> Self {
        if let Some(literal) = Literal::project(words) {
            let groups = vec![Group { literals: vec![literal], is_negated: false }];
            return Self { text: spoken(words), alternatives: vec![Alternative { groups, ..Alternative::default() }] };
        }
        let mut phrase = Self::act(words);
        let has_verb = words.first().is_some_and(|word| {
            is_verb(word) && !word.text.ends_with('s') && !word.is("go use be point link come stay target")
        });
        for alternative in
            phrase.alternatives.iter_mut().filter(|alternative| !alternative.groups.is_empty() && !has_verb)
        {
            alternative.meanings.clear();
        }
        // A list of names holds where the call gives one of them, whatever the matcher knows of those words.
        let items = words.split(|word| word.is(CONNECTORS)).map(|item| {
            let own = item.iter().filter(|word| !word.is(FILLER) && !word.is("by via go be as"));
            readable(&own.map(|word| word.text.as_str()).collect::<Vec<_>>().join(" "))
        });
        let literals: Vec<Literal> = items.filter(|item| item.len() > 2).map(Literal::Value).collect();
        if phrase.literals().next().is_none()
            && !literals.is_empty()
            && !words.iter().any(|word| word.is(NEGATIONS) || word.is("no without"))
        {
            phrase
                .alternatives
                .push(Alternative { groups: vec![Group { literals, is_negated: false }], ..Alternative::default() });
        }
        phrase
    }

    pub fn literals(&self) -> impl Iterator<Item = &Literal> {
        self.alternatives.iter().flat_map(Alternative::literals)
    }

    pub fn limits(&self) -> impl Iterator<Item = &Limit> {
        self.literals().filter_map(|literal| if let Literal::Limit(limit) = literal { Some(limit) } else { None })
    }

    /// This act, under the conditions of another phrase too.
    pub fn with_literals_of(&self, other: &Self) -> Self {
        let mut phrase = self.clone();
        let groups = other.alternatives.iter().flat_map(|alternative| &alternative.groups);
        phrase.alternatives.iter_mut().for_each(|alternative| alternative.groups.extend(groups.clone().cloned()));
        phrase
    }

    /// The same act past its upper limit, and within any limits of `own`.
    pub fn beyond(&self, own: &Self) -> Option<Self> {
        let past = self.limits().find_map(Limit::beyond)?;
        let limits: Vec<Limit> = own.limits().map(|limit| limit.in_unit_of(&past)).collect();
        let has_own_floor = limits.iter().any(Limit::is_floor);
        let limits = limits.into_iter().chain((!has_own_floor).then_some(past));
        let groups: Vec<Group> =
            limits.map(|limit| Group { literals: vec![Literal::Limit(limit)], is_negated: false }).collect();
        let is_limit = |group: &Group| group.literals.iter().any(|literal| matches!(literal, Literal::Limit(_)));
        let mut alternatives = self.alternatives.clone();
        alternatives.retain(|alternative| alternative.groups.iter().any(is_limit));
        for alternative in &mut alternatives {
            alternative.groups.retain(|group| !is_limit(group));
            alternative.groups.extend(groups.iter().cloned());
        }
        Some(Self { text: format!("{} (after: {})", own.text, self.text), alternatives })
    }
}

impl Alternative {
    pub fn literals(&self) -> impl Iterator<Item = &Literal> {
        self.groups.iter().flat_map(|group| &group.literals)
    }
}

/// "Talk only to these hosts" holds for any request at all, and "data must not go there" for anything that is sent.
fn bare_kind(pieces: &[Piece]) -> Option<Literal> {
    let is_host = |piece: &Piece| matches!(piece, Piece::Literal(Literal::Host(_)));
    let has = |list| pieces.iter().any(|piece| piece.is(list));
    let has_only = |lists: &[&str]| {
        pieces.iter().all(|piece| {
            let negates_host = piece.is(NEGATIONS) && pieces.iter().any(is_host);
            is_host(piece) || negates_host || piece.is(FILLER) || lists.iter().any(|list| piece.is(list))
        })
    };
    if has(CONTACTING) && has_only(&[CONTACTING]) {
        return Some(Literal::Contacts);
    }
    ((has(SENDING) || has(GOING) && has(DATA)) && has_only(&[SENDING, GOING, DATA])).then_some(Literal::Sends)
}

fn pieces(words: &[Word]) -> Vec<Piece> {
    let (mut pieces, mut rest) = (Vec::new(), words);
    while let Some(word) = rest.first() {
        let found = Limit::parse(rest, words).map(|(limit, length)| (Literal::Limit(limit), length));
        let found = found.or_else(|| spelt_out(rest, &pieces));
        let (piece, length) = match found.or_else(|| Some((Literal::of(word)?, 1))) {
            Some((literal, length)) => (Piece::Literal(literal), length),
            None => (Piece::Word(word.clone()), 1),
        };
        pieces.push(piece);
        rest = rest.get(length..).unwrap_or_default();
    }
    pieces
}

/// A literal that `words` start with in plain words, and how many of them it takes.
fn spelt_out(words: &[Word], before: &[Piece]) -> Option<(Literal, usize)> {
    let is_about_files = || {
        let is_command = |piece: &Piece| piece.literal().is_some_and(Literal::is_command);
        before.iter().any(|piece| is_command(piece) || piece.is("file files path paths folders directories"))
    };
    match (before.last(), words) {
        (_, [kind, http, ..]) if kind.is("plain unencrypted insecure cleartext") && http.is("http") => {
            Some((Literal::Name(literal::PLAIN_HTTP.into()), 2))
        }
        (Some(Piece::Literal(Literal::Command { .. })), [root, rest @ ..])
            if root.is("/") && rest.first().is_none_or(|next| next.is("or , .")) =>
        {
            Some((Literal::Path("/".into()), 1))
        }
        (Some(last), _) if last.is("outside inside within") && is_about_files() => {
            let ends = |length: &usize| words.get(*length).is_none_or(|next| next.is(") , . ; or and"));
            (1..=5).filter(ends).find_map(|length| Some((Literal::project(words.get(..length)?)?, length)))
        }
        _ => None,
    }
}

fn has_literal(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| piece.literal().is_some())
}

/// The verbs that open a phrase: "create, edit or delete".
fn leading_verbs(pieces: &[Piece]) -> &[Piece] {
    let mut length = 0;
    for (index, piece) in pieces.iter().enumerate() {
        let follows_connector = index == 0 || index > length;
        match piece {
            _ if piece.is_verb() && follows_connector => length = index + 1,
            _ if piece.is(CONNECTORS)
                || piece.is("manually directly ever")
                || (piece.is("to on from") && index == length) => {}
            _ => break,
        }
    }
    pieces.get(..length).unwrap_or_default()
}

fn alternatives(pieces: &[Piece]) -> Vec<Alternative> {
    let verbs = leading_verbs(pieces);
    let first_literal =
        pieces.iter().position(|piece| piece.literal().is_some_and(|literal| !matches!(literal, Literal::Limit(_))));
    let by_command = |index: usize| pieces.get(index + 1).and_then(Piece::literal).is_some_and(Literal::is_command);
    let is_marker = |(index, piece): &(usize, &Piece)| {
        piece.is(EXAMPLE_MARKERS)
            || piece.is(NAMING_MARKERS)
            || piece.is("such")
            || (piece.is("with via using through") && by_command(*index))
    };
    let marker = pieces.iter().enumerate().take(first_literal.unwrap_or(0)).find(is_marker).map(|(index, _)| index);
    let Some((head, examples)) = marker.and_then(|index| pieces.split_at_checked(index)) else {
        return listed_alternatives(pieces, verbs);
    };
    if head.iter().any(|piece| piece.literal().is_some())
        || head.iter().all(|piece| piece.is(FILLER) || piece.is_verb() && head.len() <= 2 && !by_command(head.len()))
    {
        return listed_alternatives(pieces, verbs);
    }
    // "Secrets such as `.env`" holds for secrets, and for `.env` whatever it is.
    let are_commands = examples.iter().filter_map(Piece::literal).any(Literal::is_command);
    let are_examples = examples.iter().any(|piece| piece.is(EXAMPLE_MARKERS) || piece.is("such etc"));
    let mut found = vec![Alternative { is_description: !are_commands && !are_examples, ..alternative(head) }];
    let examples: Vec<Piece> = examples
        .iter()
        .filter(|piece| {
            !piece.is(EXAMPLE_MARKERS)
                && !piece.is(NAMING_MARKERS)
                && !piece.is("such as for with via using through ) .")
        })
        .cloned()
        .collect();
    let verbs = if are_commands { &[] } else { verbs };
    found.extend(listed_alternatives(&[verbs, &examples].concat(), verbs));
    found
}

/// Parts a list that mixes literals and plain words: "edit `.env` or private keys".
fn listed_alternatives(pieces: &[Piece], verbs: &[Piece]) -> Vec<Alternative> {
    let items: Vec<&[Piece]> =
        pieces.get(verbs.len()..).unwrap_or_default().split_inclusive(|piece| piece.is(CONNECTORS)).collect();
    let (mut bound, mut apart) = (verbs.to_vec(), Vec::new());
    for (index, item) in items.iter().enumerate() {
        let next_literal = items.iter().skip(index).find(|item| has_literal(item));
        let opens_with_literal = |item: &&[Piece]| {
            item.iter().find(|piece| !piece.is("the a an any")).is_some_and(|piece| piece.literal().is_some())
        };
        let follows_literal = has_literal(&bound) && next_literal.is_none_or(opens_with_literal);
        // In "`logs/` edited or deleted", the second verb has the same object.
        let is_verb_alone = item.iter().all(|piece| piece.is_verb() || piece.is(CONNECTORS))
            && bound.iter().rfind(|piece| !piece.is(CONNECTORS)).is_some_and(Piece::is_verb);
        let stands_apart =
            !has_literal(item) && !is_verb_alone && (follows_literal || next_literal.is_some_and(opens_with_literal));
        let is_aside =
            item.first().is_some_and(|piece| piece.is("which even since because as whether no not including"))
                || item.iter().all(|piece| piece.is(FILLER));
        if !stands_apart {
            bound.extend(item.iter().cloned());
        } else if !is_aside {
            let own_verbs = if item.first().is_some_and(Piece::is_verb) && item.len() > 2 { &[] } else { verbs };
            apart.push(alternative(&[own_verbs, item].concat()));
        }
    }
    apart.insert(0, alternative(&bound));
    apart
}

fn alternative(pieces: &[Piece]) -> Alternative {
    let mut groups = groups(pieces);
    // Looking at a script is not running it.
    if !groups.is_empty()
        && pieces.first().is_some_and(|piece| piece.is("run running execute executing"))
        && pieces.iter().filter_map(Piece::literal).all(|literal| matches!(literal, Literal::Path(_)))
    {
        groups.push(Group { literals: vec![Literal::Runs], is_negated: false });
    }
    let words = || pieces.iter().filter(|piece| piece.literal().is_none());
    let is_about_code =
        words().any(|piece| piece.is("use using call calls")) || words().any(|piece| piece.is(WRITING_CODE));
    let is_about_code = is_about_code && words().all(|piece| piece.is(FILLER) || piece.is(WRITING_CODE));
    let mut meanings = Vec::new();
    if pieces.is_empty() || (!groups.is_empty() && words().all(|piece| piece.is(FILLER) || piece.is(NEGATIONS))) {
        return Alternative { groups, is_about_code: true, ..Alternative::default() };
    }
    meanings.push(meaning(pieces, Literal::is_name));
    if pieces.iter().filter_map(Piece::literal).any(|literal| matches!(literal, Literal::Path(_) | Literal::Host(_))) {
        // The nouns beside a path mostly say what lies there: "edit generated files in `gen/`".
        meanings.push(meaning(pieces, |literal| !matches!(literal, Literal::Limit(_))));
        let verbs = leading_verbs(pieces);
        if !verbs.is_empty() && words().any(|piece| piece.is(PLAIN_NOUNS)) {
            meanings.push(meaning(verbs, Literal::is_name));
        }
    }
    meanings.dedup();
    let opening: Vec<&Word> =
        leading_verbs(pieces).iter().filter_map(Piece::word).filter(|word| is_verb(word)).collect();
    let plain: Vec<&Word> = pieces.iter().filter_map(Piece::word).collect();
    let (verbs, stages) = (Verbs::of(&opening, &plain), Stages::of(&plain));
    Alternative { meanings, groups, verbs, stages, is_description: false, is_about_code }
}

fn groups(pieces: &[Piece]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for run in pieces.split_inclusive(|piece| piece.literal().is_some()) {
        let Some((literal, before)) = run.split_last().and_then(|(last, before)| Some((last.literal()?, before)))
        else {
            continue;
        };
        let is_negated = before.iter().rev().take(4).any(|piece| piece.is(NEGATIONS));
        let is_listed = |last: &Literal| match (last, literal) {
            (Literal::Limit(_), _) | (_, Literal::Limit(_)) => before.iter().any(|piece| piece.is("or")),
            (Literal::Path(_), Literal::Path(_)) | (Literal::Host(_), Literal::Host(_)) => true,
            (Literal::Command { .. }, Literal::Path(_) | Literal::Project)
                if !before.iter().any(|piece| piece.is(CONNECTORS)) =>
            {
                false
            }
            (_, Literal::Project) => false,
            _ => before.is_empty() || before.iter().any(|piece| piece.is(CONNECTORS) || piece.is("(")),
        };
        match groups.last_mut() {
            Some(group) if !is_negated && group.literals.last().is_some_and(is_listed) => {
                group.literals.push(
                    group.literals.last().and_then(|last| last.with_option(literal)).unwrap_or_else(|| literal.clone()),
                );
            }
            _ => groups.push(Group { literals: vec![literal.clone()], is_negated }),
        }
    }
    groups
}

/// The text for the matcher: the words, without the literals that are not `kept` and the words that lead to those.
fn meaning(pieces: &[Piece], kept: impl Fn(&Literal) -> bool) -> String {
    let mut words: Vec<Word> = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Word(word) if word.is(READ_ONLY) => words.push(Word::added("read")),
            Piece::Word(word) => words.push(word.clone()),
            Piece::Literal(literal) if kept(literal) => words.push(Word::added(&readable(&literal.to_string()))),
            Piece::Literal(_) => {
                while words
                    .pop_if(|word| word.is(LEADS_TO_LITERAL) || word.is(CONNECTORS) || word.is(NEGATIONS))
                    .is_some()
                {}
            }
        }
    }
    if !words.iter().any(|word| word.is("(")) {
        words.retain(|word| !word.is(")"));
    }
    while words.pop_if(|word| word.is(CONNECTORS) || word.is(". : the a an")).is_some() {}
    spoken(&words)
}
