//! Matrix products.
//!
//! The right side is packed into panels two vectors wide. The left side is read where it lies, each row in
//! parts, so a convolution needs no copy of its patches.

use rten_simd::ops::{BitOps, NumOps};
use rten_simd::{Isa, SimdOp};

use super::{MOST_LANES, Number, Tail, floats, floats_mut, lanes, store};

/// The rows whose sums are held in registers at one time.
pub const TILE: usize = 6;
const CACHE_LINE: usize = 64;

/// Where the elements of a right side lie. Each of its groups is a matrix, which multiplies its own
/// stretch of a row's parts, and fills its own stretch of the columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Weights {
    pub groups: usize,
    /// The rows and the columns of one group.
    pub depth: usize,
    pub columns: usize,
    /// How far apart neighbouring groups, rows and columns lie.
    pub steps: [usize; 3],
}

impl Weights {
    /// A row-major matrix, or the transpose of one.
    pub fn matrix(depth: usize, columns: usize, is_transposed: bool) -> Self {
        Self { groups: 1, depth, columns, steps: if is_transposed { [0, 1, depth] } else { [0, columns, 1] } }
    }

    /// How many panels they are packed into.
    pub fn panels(self) -> usize {
        self.groups * self.columns.div_ceil(2 * lanes())
    }

    /// The elements that those panels take, at the most.
    pub fn packed_len(self) -> usize {
        (self.groups * self.columns.next_multiple_of(lanes())).saturating_mul(self.depth + 8)
    }

    /// Packs the panel with this index.
    pub fn panel<T: Number>(self, all: &[T], index: usize) -> Panel<T> {
        let lanes = lanes();
        let each = self.columns.div_ceil(2 * lanes);
        let group = index / each;
        let first = index % each * 2 * lanes;
        let columns = (self.columns - first).min(2 * lanes);
        let width = columns.next_multiple_of(lanes);

        let mut packed = vec![T::ZERO; self.depth * width + CACHE_LINE / size_of::<T>()];
        let start = (packed.as_ptr().addr().wrapping_neg() % CACHE_LINE) / size_of::<T>();
        let [group_step, row_step, column_step] = self.steps;
        let all = &all[group * group_step + first * column_step..];
        let rows =
            packed[start..].chunks_exact_mut(width).zip((0..self.depth).map(|row| &all[row * row_step..]));
        match (column_step, columns) {
            // A copy of a fixed size needs no call.
            (1, 16) => rows.for_each(|(out, row)| out[..16].copy_from_slice(&row[..16])),
            (1, _) => rows.for_each(|(out, row)| out[..columns].copy_from_slice(&row[..columns])),
            _ => rows.for_each(|(out, row)| (0..columns).for_each(|at| out[at] = row[at * column_step])),
        }
        Panel { packed, start, width, group, column: group * self.columns + first, columns }
    }
}

/// Some neighbouring columns of a right side, row after row.
#[derive(Debug)]
pub struct Panel<T> {
    packed: Vec<T>,
    /// Where the first row begins, on a cache line.
    start: usize,
    /// The length of a row, with its padding.
    width: usize,
    group: usize,
    /// The first column of the product that it fills, and how many.
    pub column: usize,
    pub columns: usize,
}

/// The rows of a left side. Each is made of runs, which lie at `parts` from its start.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub all: &'a [T],
    pub starts: &'a [usize],
    pub parts: &'a [usize],
    pub run: usize,
}

/// Writes the columns that `panels` make to `out`, whose rows begin with the first of those.
pub fn product<T: Number>(rows: Rows<T>, panels: &[Panel<T>], tail: Option<&Tail>, out: &mut [T]) {
    let Some(first) = panels.first().filter(|_| !rows.starts.is_empty()) else { return };
    let stride = out.len() / rows.starts.len();
    // Weights that fit the cache are gone through for each tile. Larger ones are each used for many rows.
    let is_cached = panels.len() * size_of_val(&first.packed[..]) <= 1 << 17;
    let step = if is_cached { 2 * TILE } else { 22 * TILE };
    for (starts, out) in rows.starts.chunks(step).zip(out.chunks_mut(step * stride)) {
        let block = Block { rows: Rows { starts, ..rows }, panels, tail, out, stride };
        if T::IS_F32 { block.dispatch() } else { block.plain() }
    }
}

struct Block<'a, T> {
    rows: Rows<'a, T>,
    panels: &'a [Panel<T>],
    tail: Option<&'a Tail>,
    out: &'a mut [T],
    stride: usize,
}

impl<T: Number> Block<'_, T> {
    /// For doubles, and for integers, whose sums must wrap.
    fn plain(self) {
        let Rows { all, starts, parts, run } = self.rows;
        for panel in self.panels {
            for (start, out) in starts.iter().zip(self.out.chunks_mut(self.stride)) {
                let mut sums = [T::ZERO; 2 * MOST_LANES];
                let mut weights = panel.packed[panel.start..].chunks_exact(panel.width);
                for part in parts {
                    for (&x, weights) in
                        all[start + part + panel.group * run..][..run].iter().zip(&mut weights)
                    {
                        sums.iter_mut()
                            .zip(weights)
                            .for_each(|(sum, &weight)| *sum = sum.plus(x.times(weight)));
                    }
                }
                out[panel.column - self.panels[0].column..][..panel.columns]
                    .copy_from_slice(&sums[..panel.columns]);
            }
        }
    }

    /// Fills one panel's columns, which take `VECTORS` vectors.
    #[inline(always)]
    fn columns<I: Isa, const VECTORS: usize>(&mut self, isa: I, panel: &Panel<T>) {
        let mut row = 0;
        while row < self.rows.starts.len() {
            row += match self.rows.starts.len() - row {
                1 => self.tile::<I, 1, VECTORS>(isa, panel, row),
                2..=4 | 7 | 8 => self.tile::<I, 4, VECTORS>(isa, panel, row),
                _ => self.tile::<I, TILE, VECTORS>(isa, panel, row),
            };
        }
    }

    /// Fills up to `ROWS` rows of a panel's columns, and returns that number.
    #[inline(always)]
    fn tile<I: Isa, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        isa: I,
        panel: &Panel<T>,
        first: usize,
    ) -> usize {
        let ops = isa.f32();
        let width = VECTORS * ops.len();
        let run = self.rows.run;
        let all = &floats(self.rows.all).unwrap_or_default()[panel.group * run..];
        let starts = &self.rows.starts[first..];
        let mut packed = &floats(&panel.packed).unwrap_or_default()[panel.start..];

        // Rows past the last repeat it, and are not stored.
        let mut begins = [0; ROWS];
        for (row, begin) in begins.iter_mut().enumerate() {
            *begin = starts[row.min(starts.len() - 1)];
        }
        let mut sums = [[ops.zero(); VECTORS]; ROWS];
        for part in self.rows.parts {
            let mut sides = [&all[..0]; ROWS];
            for (side, begin) in sides.iter_mut().zip(begins) {
                *side = &all[begin + part..][..run];
            }
            let own;
            (own, packed) = packed.split_at(run * width);
            for (at, weights) in (0..run).zip(own.chunks_exact(width)) {
                let mut vectors = [ops.zero(); VECTORS];
                for (index, vector) in vectors.iter_mut().enumerate() {
                    *vector = ops.load(&weights[index * ops.len()..]);
                }
                for row in 0..ROWS {
                    let x = ops.splat(sides[row][at]);
                    for index in 0..VECTORS {
                        sums[row][index] = ops.mul_add(x, vectors[index], sums[row][index]);
                    }
                }
            }
        }

        if let Some(tail) = self.tail {
            sums = tail.apply(isa, sums, panel.column);
        }
        let out = floats_mut(self.out).unwrap_or_default();
        let out = &mut out[first * self.stride + panel.column - self.panels[0].column..];
        if panel.columns == width && starts.len() >= ROWS {
            store(isa, sums, out, self.stride);
            return ROWS;
        }
        let mut whole = [0.0; TILE * 2 * MOST_LANES];
        store(isa, sums, &mut whole, width);
        for (out, whole) in out.chunks_mut(self.stride).zip(whole.chunks(width)).take(ROWS) {
            out[..panel.columns].copy_from_slice(&whole[..panel.columns]);
        }
        ROWS
    }
}

impl<T: Number> SimdOp for Block<'_, T> {
    type Output = ();

    #[inline(always)]
    fn eval<I: Isa>(mut self, isa: I) {
        for panel in self.panels {
            match panel.width == isa.f32().len() {
                true => self.columns::<I, 1>(isa, panel),
                false => self.columns::<I, 2>(isa, panel),
            }
        }
    }
}
