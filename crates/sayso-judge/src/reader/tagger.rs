//! Says of each word what part it plays in a rule. `training/reader.py` is its twin.

use sayso_encoder::{Deberta, Dense, Embeddings, Error, Matrix, Token, Weights, softmax};
use serde::{Deserialize, Serialize};

use crate::Force;
use crate::models::deberta_words;

const PIECES_PER_WORD: usize = 5;

/// The part that a word plays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// None, or only the carrying of force.
    None,
    /// It names the act of a rule.
    Act(Force),
    /// It names an exception.
    Exception,
    /// It names the only way in which an act may be done.
    Only,
    /// Every rule of its sentence shares it.
    Shared,
    /// It names a condition that no call can show.
    Unseen,
    /// It is part of an instruction that no call can be checked against.
    Unenforceable,
    /// It lies in the context, and the rule is not whole without it.
    Borrowed,
}

impl Role {
    /// Every role, in the order of the model's outputs.
    pub const ALL: [Self; 11] = [
        Self::None,
        Self::Act(Force::Forbid),
        Self::Act(Force::ForbidUnlessApproved),
        Self::Act(Force::Ask),
        Self::Act(Force::Permit),
        Self::Exception,
        Self::Only,
        Self::Shared,
        Self::Unseen,
        Self::Unenforceable,
        Self::Borrowed,
    ];
}

/// How a word of an act stands to the rules before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Link {
    Continues,
    Starts,
    /// It starts a rule for what lies past the limit of the one before: "anything more".
    Beyond,
    /// It starts a rule for what no other covers: "anything else".
    Otherwise,
}

/// The reader's view of one word.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tag {
    /// The probability of each of [`Role::ALL`].
    pub roles: Vec<f32>,
    pub(crate) link: Link,
}

/// The trained reader.
pub struct Tagger {
    encoder: Deberta,
    roles: Dense,
    links: Dense,
}

impl Tagger {
    pub(crate) fn load(weights: &Weights) -> Result<Self, Error> {
        Ok(Self {
            encoder: Deberta::load(weights)?,
            roles: Dense::load(weights, "roles")?,
            links: Dense::load(weights, "links")?,
        })
    }

    /// A tag for each word of `context`, and then for each of `words`.
    pub fn tag(&self, context: &[String], words: &[String]) -> Result<Vec<Tag>, Error> {
        let embeddings = deberta_words()?;
        let (tokens, firsts) = sequence(embeddings, [context, words]);
        let states = self.encoder.encode(embeddings, &[tokens])?;
        let rows = firsts.iter().filter_map(|first| states.rows().nth(*first));
        let states = Matrix::new(rows.flatten().copied().collect(), embeddings.width());
        let (mut roles, links) = (self.roles.apply(&states)?, self.links.apply(&states)?);
        roles.rows_mut().for_each(|row| softmax(row, 1.0));
        let tag = |(roles, links): (&[f32], &[f32])| {
            let kinds = [Link::Continues, Link::Starts, Link::Beyond, Link::Otherwise];
            let best = links.iter().zip(kinds).max_by(|(one, _), (other, _)| one.total_cmp(other));
            Tag { roles: roles.to_vec(), link: best.map_or(Link::Starts, |(_, link)| link) }
        };
        Ok(roles.rows().zip(links.rows()).map(tag).collect())
    }
}

/// The tokens of both parts, and the first token of every word.
fn sequence(embeddings: &Embeddings, parts: [&[String]; 2]) -> (Vec<Token>, Vec<usize>) {
    let (mut tokens, mut firsts) = (vec![Embeddings::START], Vec::new());
    for part in parts {
        for word in part {
            firsts.push(tokens.len());
            let pieces = embeddings.tokens(word);
            tokens.extend(pieces.iter().take(PIECES_PER_WORD).chain(pieces.is_empty().then_some(&Embeddings::UNKNOWN)));
        }
        tokens.push(Embeddings::END);
    }
    (tokens, firsts)
}
