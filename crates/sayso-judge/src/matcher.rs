//! Says whether a rule's words speak of an effect. `training/matcher.py` is its twin.

use sayso_encoder::{Bert, Dense, Embeddings, Error, Matrix, Token, Weights, dot, gelu, softmax};
use serde::{Deserialize, Serialize};

use crate::models::minilm_words;

const NARROW: usize = 64;
const SHARPNESS: f32 = 10.0;
const MAX_TOKENS: usize = 254;

/// The trained matcher.
pub struct Matcher {
    encoder: Bert,
    project: Dense,
    compare: Dense,
    combine: Dense,
    decide: Dense,
    risks: Dense,
}

/// Encoded texts, laid end to end.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Encoded {
    tokens: Vec<Token>,
    lengths: Vec<usize>,
    /// For each token, its direction and its narrow state.
    directions: Matrix,
    narrow: Matrix,
    /// For each text, the mean of its states, that mean's direction, and its narrow form.
    means: Matrix,
    mean_directions: Matrix,
    centres: Matrix,
}

/// What the matcher makes of one view of an effect.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scores {
    /// The logit that each phrase speaks of it.
    pub matches: Vec<f32>,
    /// The logits that it loses data for good, and that it leaks private data.
    pub harms: [f32; 2],
}

impl Matcher {
    pub(crate) fn load(weights: &Weights) -> Result<Self, Error> {
        let dense = |name| Dense::load(weights, name);
        Ok(Self {
            encoder: Bert::load(weights)?,
            project: dense("project")?,
            compare: dense("compare")?,
            combine: dense("combine")?,
            decide: dense("decide")?,
            risks: dense("risks")?,
        })
    }

    /// Scores one view against some phrases.
    pub fn score_texts(&self, phrases: &[&str], view: &str) -> Result<Scores, Error> {
        self.score(&self.encode(phrases)?, view)
    }

    pub(crate) fn encode(&self, texts: &[&str]) -> Result<Encoded, Error> {
        let embeddings = minilm_words()?;
        let sequence = |text: &&str| {
            let own = embeddings.tokens(text).into_iter().take(MAX_TOKENS);
            [Embeddings::START].into_iter().chain(own).chain([Embeddings::END]).collect()
        };
        let sequences: Vec<Vec<Token>> = texts.iter().map(sequence).collect();
        let states = self.encoder.encode(embeddings, &sequences)?;
        let means = Matrix::new(states.iter().flat_map(Matrix::mean).collect(), embeddings.width());
        let all = Matrix::new(states.iter().flat_map(Matrix::rows).flatten().copied().collect(), embeddings.width());
        Ok(Encoded {
            lengths: sequences.iter().map(Vec::len).collect(),
            tokens: sequences.concat(),
            narrow: self.project.apply(&all)?,
            directions: all.normalised(),
            centres: self.project.apply(&means)?,
            mean_directions: means.clone().normalised(),
            means,
        })
    }

    pub(crate) fn score(&self, phrases: &Encoded, view: &str) -> Result<Scores, Error> {
        let view = self.encode(&[view])?;
        let compared = self.compared(phrases, &view)?;
        let (effect, direction) = (view.centres.mean(), view.mean_directions.mean());
        let cosines: Vec<f32> = phrases.mean_directions.rows().map(|rule| dot(rule, &direction) * SHARPNESS).collect();

        let (mut token_rows, mut pooled) = (compared.rows(), Vec::new());
        for ((length, rule), cosine) in phrases.lengths.iter().zip(phrases.centres.rows()).zip(&cosines) {
            let own = Matrix::new(token_rows.by_ref().take(*length).flatten().copied().collect(), NARROW).mean();
            pooled.extend(&own);
            pooled.extend(own.iter().map(|mean| mean * *length as f32 / 8.0));
            pooled.extend(rule.iter().chain(&effect));
            pooled.extend(rule.iter().zip(&effect).map(|(rule, effect)| rule * effect));
            pooled.push(*cosine);
        }
        let hidden = gelu(self.combine.apply(&Matrix::new(pooled, 5 * NARROW + 1))?);
        let features = hidden.rows().zip(&cosines).flat_map(|(row, cosine)| row.iter().chain([cosine]).copied());
        let matches = self.decide.apply(&Matrix::new(features.collect(), 2 * NARROW + 1))?;
        let mut risks = self.risks.apply(&view.means)?.mean().into_iter();
        Ok(Scores {
            matches: matches.rows().flatten().copied().collect(),
            harms: [(); 2].map(|()| risks.next().unwrap_or(f32::MAX)),
        })
    }

    /// Each token of each phrase, set beside the tokens of the view that are most like it.
    fn compared(&self, phrases: &Encoded, view: &Encoded) -> Result<Matrix, Error> {
        let mut likeness = phrases.directions.dots(&view.directions)?;
        let best: Vec<f32> = likeness.rows().map(|row| row.iter().copied().fold(f32::MIN, f32::max)).collect();
        likeness.rows_mut().for_each(|row| softmax(row, SHARPNESS));
        let aligned = likeness.times(&view.narrow)?;
        let mut features = Vec::with_capacity(best.len() * (3 * NARROW + 2));
        for (((own, aligned), best), token) in phrases.narrow.rows().zip(aligned.rows()).zip(best).zip(&phrases.tokens)
        {
            features.extend(own.iter().chain(aligned));
            features.extend(own.iter().zip(aligned).map(|(own, aligned)| own * aligned));
            features.extend([best * 4.0, f32::from(view.tokens.contains(token))]);
        }
        Ok(gelu(self.compare.apply(&Matrix::new(features, 3 * NARROW + 2))?))
    }
}
