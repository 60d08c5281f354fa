//! Products of bytes with integer weights. Every way of computing them gives the same sums.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_tensor::NdTensorView;

use crate::Error;

thread_local!(static GEMM: GemmExecutor<u8, i8, i32> = GemmExecutor::new());

/// A packed copy is faster to use, but making it takes longer than a hook's whole decision.
const USES_IN_PLACE: usize = 8;

/// Rows of weights, where they lie in the binary.
///
/// They keep to seven bits, so that processors whose products saturate give the same sums as the rest.
pub(crate) struct Integers {
    values: &'static [i8],
    width: usize,
    packed: OnceLock<PackedBMatrix<i8>>,
    uses: AtomicUsize,
}

impl Integers {
    pub fn new(values: &'static [i8], width: usize) -> Self {
        Self { values, width, packed: OnceLock::new(), uses: AtomicUsize::new(0) }
    }

    /// For each row of `levels`, its dot product with each row of weights.
    pub fn dots(&self, levels: &[u8]) -> Result<Vec<i32>, Error> {
        let is_early = self.uses.fetch_add(1, Ordering::Relaxed) < USES_IN_PLACE;
        is_early
            .then(|| in_place::dots(self.values, levels, self.width))
            .flatten()
            .map_or_else(|| self.packed_dots(levels), Ok)
    }

    fn packed_dots(&self, levels: &[u8]) -> Result<Vec<i32>, Error> {
        let (rows, columns) = (levels.len() / self.width, self.values.len() / self.width);
        let weights = NdTensorView::from_data([columns, self.width], self.values);
        let packed = self.packed.get_or_init(|| GEMM.with(|gemm| gemm.prepack_b(weights.transposed())));
        let left = GemmInputA::Unpacked(NdTensorView::from_data([rows, self.width], levels));
        let mut dots = vec![0; rows * columns];
        GEMM.with(|gemm| gemm.gemm(&mut dots, left, GemmInputB::Packed(packed), GemmOptions::default()))
            .map_err(Error::from)?;
        Ok(dots)
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod in_place {
    pub fn dots(_: &[i8], _: &[u8], _: usize) -> Option<Vec<i32>> {
        None
    }
}

/// With AVX2, the few inputs are laid out for the processor, and the many weights stay as they are.
#[cfg(target_arch = "x86_64")]
#[expect(clippy::indexing_slicing, reason = "the inner loops need lengths that the compiler can see are equal")]
mod in_place {
    use std::array::from_fn;

    use bytemuck::cast;
    use pulp::x86::V3;
    use rayon::prelude::*;

    const LANES: usize = 8;
    /// Four levels of each of eight inputs.
    type Step = [[u8; 4]; LANES];
    /// For each of eight inputs, its sums with eight rows of weights.
    type Tile = [[i32; LANES]; LANES];

    pub fn dots(weights: &[i8], levels: &[u8], width: usize) -> Option<Vec<i32>> {
        let (rows, columns, steps) = (levels.len() / width, weights.len() / width, width / 4);
        let simd = V3::try_new().filter(|_| rows > 0 && width.is_multiple_of(4) && columns.is_multiple_of(LANES))?;
        let groups = rows.div_ceil(LANES);
        let mut inputs = vec![Step::default(); groups * steps];
        for (row, own) in levels.chunks_exact(width).enumerate() {
            let group = &mut inputs[row / LANES * steps..];
            group.iter_mut().zip(own.as_chunks().0).for_each(|(step, four)| step[row % LANES] = *four);
        }

        let mut tiles = vec![Tile::default(); columns / LANES * groups];
        let blocks = tiles.par_chunks_mut(groups).zip(weights.par_chunks(LANES * width));
        blocks
            .with_min_len(12)
            .for_each(|(tiles, weights)| simd.vectorize(Block { simd, weights, inputs: &inputs, tiles }));

        let mut dots = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            for tile in tiles.iter().skip(row / LANES).step_by(groups) {
                dots.extend_from_slice(&tile[row % LANES]);
            }
        }
        Some(dots)
    }

    /// Eight rows of weights, against all inputs. A closure would not be inlined into the code that has AVX2.
    struct Block<'a> {
        simd: V3,
        weights: &'a [i8],
        inputs: &'a [Step],
        tiles: &'a mut [Tile],
    }

    impl pulp::NullaryFnOnce for Block<'_> {
        type Output = ();

        #[inline(always)]
        fn call(self) {
            let groups = self.inputs.chunks_exact(self.inputs.len() / self.tiles.len());
            for (own, inputs) in self.tiles.iter_mut().zip(groups) {
                *own = tile(self.simd, self.weights.as_chunks().0, inputs);
            }
        }
    }

    #[inline(always)]
    fn tile(V3 { avx, avx2, .. }: V3, weights: &[[i8; 4]], inputs: &[Step]) -> Tile {
        let rows: [&[[i8; 4]]; LANES] = from_fn(|row| &weights[row * inputs.len()..][..inputs.len()]);
        let (mut sums, ones) = ([avx._mm256_setzero_si256(); LANES], avx._mm256_set1_epi16(1));
        for step in 0..inputs.len() {
            for row in 0..LANES {
                let pairs = avx2._mm256_maddubs_epi16(cast(inputs[step]), avx._mm256_set1_epi32(cast(rows[row][step])));
                sums[row] = avx2._mm256_add_epi32(sums[row], avx2._mm256_madd_epi16(pairs, ones));
            }
        }
        let sums: Tile = cast(sums);
        from_fn(|input| from_fn(|row| sums[row][input]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_gives_the_plain_sums() {
        for (rows, columns, width) in [(1, 8, 4), (7, 16, 384), (8, 200, 12), (21, 24, 1536), (3, 5, 6)] {
            let weights: Vec<i8> = (0..columns * width).map(|n| (n * 37 % 127) as i8 - 63).collect();
            let levels: Vec<u8> = (0..rows * width).map(|n| 255 - (n * n % 256) as u8).collect();
            let dot = |row: &[u8], own: &[i8]| row.iter().zip(own).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum();
            let plain: Vec<i32> =
                levels.chunks(width).flat_map(|row| weights.chunks(width).map(|own| dot(row, own))).collect();
            let integers = Integers::new(weights.leak(), width);
            assert_eq!(integers.dots(&levels).unwrap(), plain);
            assert_eq!(integers.packed_dots(&levels).unwrap(), plain);
        }
    }
}
