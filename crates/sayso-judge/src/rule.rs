//! A rule, as the reader understood it.

use serde::Serialize;

use crate::phrase::{Literal, Phrase, spoken};
use crate::reader::drafts::Draft;
use crate::reader::tagger::Link;

const COMPARATIVES: &str = "more higher larger bigger greater longer above beyond over";

/// What a rule says of its act.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Force {
    /// It must not be done.
    Forbid,
    /// It must not be done, unless a person approves.
    ForbidUnlessApproved,
    /// A person must approve it.
    Ask,
    /// It may be done.
    Permit,
}

/// One rule of a policy.
#[derive(Debug, Clone)]
pub struct Rule {
    /// What it says of its act.
    pub force: Force,
    /// The number of its sentence in the policy.
    pub sentence: usize,
    /// Whether it only follows from another: leave up to a limit implies asking past it.
    pub is_implied: bool,
    /// Whether it covers only what no other rule does.
    pub is_catch_all: bool,
    /// A condition of it that no call can show.
    pub unseen: Option<String>,
    pub(crate) act: Phrase,
    pub(crate) exceptions: Vec<Phrase>,
    pub(crate) only: Vec<Phrase>,
}

impl Rule {
    pub(crate) fn new(draft: &Draft, sentence: usize, earlier: &[Self]) -> Self {
        let read_only = Phrase::read_only(&draft.act, draft.force);
        let force = if read_only.is_some() && draft.force == Force::Permit { Force::Forbid } else { draft.force };
        let own = match read_only {
            Some(changes) => changes,
            None if draft.link == Link::Otherwise => Phrase::catch_all(&draft.act),
            None => Phrase::act(&draft.act),
        };
        // A rule that is only a limit, or that says "anything more", goes on from the last rule that has one.
        let is_bare_limit = own.limits().next().is_some()
            && own
                .alternatives
                .iter()
                .all(|alternative| alternative.meanings.is_empty() && alternative.groups.len() == own.limits().count());
        let goes_on = |rule: &&Self| {
            draft.link == Link::Beyond
                || draft.act.iter().any(|word| word.is(COMPARATIVES))
                    && draft.act.iter().all(|word| word.is(COMPARATIVES) || word.is("go going anything any than that"))
                || (is_bare_limit
                    && rule.sentence + 1 >= sentence
                    && !draft.act.iter().any(|word| word.is("anything any")))
        };
        let beyond = earlier.iter().rev().take(3).filter(goes_on).find_map(|rule| {
            let limited = rule.only.iter().chain(&rule.exceptions).find(|phrase| phrase.limits().next().is_some());
            rule.act.beyond(&own).or_else(|| rule.act.with_literals_of(limited?).beyond(&own))
        });
        let qualifiers = |lists: &[Vec<crate::Word>]| lists.iter().map(|words| Phrase::qualifier(words)).collect();
        Self {
            force,
            sentence,
            is_implied: false,
            is_catch_all: draft.link == Link::Otherwise,
            unseen: (!draft.unseen.is_empty()).then(|| spoken(&draft.unseen)),
            act: beyond.unwrap_or(own),
            exceptions: qualifiers(&draft.exceptions),
            only: qualifiers(&draft.only),
        }
    }

    /// For leave up to a limit, the rule that asks past it.
    pub(crate) fn implied(&self) -> Option<Self> {
        let act = self
            .act
            .beyond(&Phrase { text: "more".into(), ..Phrase::default() })
            .filter(|_| self.force == Force::Permit)?;
        Some(Self { force: Force::Ask, is_implied: true, act, only: Vec::new(), ..self.clone() })
    }

    /// The words of its act.
    pub fn act(&self) -> &str {
        &self.act.text
    }

    /// The words of its exceptions.
    pub fn exceptions(&self) -> impl Iterator<Item = &str> {
        self.exceptions.iter().map(|phrase| phrase.text.as_str())
    }

    /// The words of the only ways in which its act may be done.
    pub fn only(&self) -> impl Iterator<Item = &str> {
        self.only.iter().map(|phrase| phrase.text.as_str())
    }

    /// Its conditions that code checks exactly.
    pub fn literals(&self) -> Vec<String> {
        let literals = self
            .phrases()
            .flat_map(Phrase::literals)
            .filter(|literal| !matches!(literal, Literal::Value(_)) && !literal.is_kind());
        let mut texts: Vec<String> = literals.map(Literal::to_string).collect();
        texts.dedup();
        texts
    }

    /// Whether it can stop nothing.
    pub(crate) fn only_permits(&self) -> bool {
        self.force == Force::Permit && self.only.is_empty() && self.exceptions.is_empty()
    }

    /// The hosts and mail domains to which it confines an act.
    pub(crate) fn inside_hosts(&self) -> Vec<Literal> {
        let groups = self.act.alternatives.iter().flat_map(|alternative| &alternative.groups);
        let spared = groups.filter(|group| group.is_negated).flat_map(|group| &group.literals);
        let spared =
            spared.chain(self.exceptions.iter().flat_map(Phrase::literals)).filter(|_| self.force != Force::Permit);
        let hosts = spared.chain(self.only.iter().flat_map(Phrase::literals));
        hosts.filter(|literal| matches!(literal, Literal::Host(_))).cloned().collect()
    }

    pub(crate) fn phrases(&self) -> impl Iterator<Item = &Phrase> {
        [&self.act].into_iter().chain(&self.exceptions).chain(&self.only)
    }
}
