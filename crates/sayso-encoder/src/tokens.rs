//! BERT's uncased word pieces, and their vectors.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::vocabulary::Vocabulary;
use crate::{Error, Matrix, Weights};

const MAX_WORD_CHARS: usize = 100;

/// A word piece's place in the vocabulary.
pub type Token = u32;

/// The vocabulary and its vectors.
pub struct Embeddings {
    vocabulary: Vocabulary,
    vectors: &'static [i8],
    scales: Vec<f32>,
    width: usize,
}

impl Embeddings {
    /// Stands for a word that the vocabulary cannot spell.
    pub const UNKNOWN: Token = 100;
    /// Opens a sequence.
    pub const START: Token = 101;
    /// Closes each part of a sequence.
    pub const END: Token = 102;

    /// Reads the embeddings file.
    pub fn load(weights: &Weights) -> Result<Self, Error> {
        let (vectors, width) = weights.bytes("words.weight")?;
        Ok(Self {
            vocabulary: Vocabulary::new(weights.bytes("vocabulary")?.0),
            vectors: bytemuck::cast_slice(vectors),
            scales: weights.floats("words.scale")?,
            width,
        })
    }

    /// The length of a vector.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The word pieces of a text.
    pub fn tokens(&self, text: &str) -> Vec<Token> {
        let mut spaced = String::new();
        for c in text.nfd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase) {
            match c {
                _ if c.is_alphanumeric() || c.is_whitespace() => spaced.push(c),
                _ if c.is_control() => {}
                _ => spaced.extend([' ', c, ' ']),
            }
        }
        spaced.split_whitespace().flat_map(|word| self.pieces(word).unwrap_or_else(|| vec![Self::UNKNOWN])).collect()
    }

    fn pieces(&self, mut word: &str) -> Option<Vec<Token>> {
        let mut pieces = Vec::new();
        while !word.is_empty() && word.len() <= MAX_WORD_CHARS {
            let marked = if pieces.is_empty() { word.to_owned() } else { format!("##{word}") };
            let mut ends = (marked.len() - word.len() + 1..=marked.len()).rev();
            let (token, end) = ends.find_map(|end| Some((self.vocabulary.get(marked.get(..end)?)?, end)))?;
            pieces.push(token);
            word = word.get(word.len() - (marked.len() - end)..)?;
        }
        word.is_empty().then_some(pieces)
    }

    /// A row for each token of each sequence.
    pub(crate) fn vectors(&self, sequences: &[Vec<Token>]) -> Matrix {
        let vector = |token: &Token| {
            let scale = self.scales.get(*token as usize).copied().unwrap_or_default();
            let levels = self.vectors.chunks_exact(self.width).nth(*token as usize).unwrap_or_default();
            levels.iter().map(move |level| f32::from(*level) * scale)
        };
        Matrix::new(sequences.iter().flatten().flat_map(vector).collect(), self.width)
    }
}
