//! Finds a word piece's number. A map of strings would take milliseconds to fill, and every hook would pay that.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::Token;

const EMPTY: u16 = u16::MAX;

/// A hash table of numbers alone, over the pieces where they lie.
pub(crate) struct Vocabulary {
    lines: &'static [u8],
    starts: Vec<u32>,
    slots: Vec<u16>,
}

/// The slots where a piece may be, in order.
fn probes(piece: &[u8]) -> impl Iterator<Item = usize> {
    let first = FxBuildHasher.hash_one(piece) as u16;
    (0..=u16::MAX).map(move |step| first.wrapping_add(step).into())
}

impl Vocabulary {
    /// Takes one piece a line, and fewer than 65,535 of them.
    pub fn new(lines: &'static [u8]) -> Self {
        let (mut starts, mut slots, mut start) = (Vec::with_capacity(1 << 15), vec![EMPTY; 1 << 16], 0);
        for (piece, token) in lines.split(|byte| *byte == b'\n').zip(0..EMPTY) {
            let free = probes(piece).find(|slot| slots.get(*slot) == Some(&EMPTY));
            free.and_then(|slot| slots.get_mut(slot)).into_iter().for_each(|slot| *slot = token);
            starts.push(start);
            start += piece.len() as u32 + 1;
        }
        Self { lines, starts, slots }
    }

    pub fn get(&self, piece: &str) -> Option<Token> {
        let spelling = |token: u16| {
            self.lines.get(*self.starts.get(usize::from(token))? as usize..)?.split(|byte| *byte == b'\n').next()
        };
        let mut tokens = probes(piece.as_bytes()).map_while(|slot| self.slots.get(slot).filter(|own| **own != EMPTY));
        tokens.find(|token| spelling(**token) == Some(piece.as_bytes())).map(|token| (*token).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_piece_is_found_and_nothing_else() {
        let pieces: Vec<String> = (0..30_000).map(|number| format!("é{number}")).collect();
        let vocabulary = Vocabulary::new(pieces.join("\n").into_bytes().leak());
        for (piece, token) in pieces.iter().zip(0..) {
            assert_eq!((vocabulary.get(piece), vocabulary.get(&format!("{piece}#"))), (Some(token), None));
        }
    }
}
