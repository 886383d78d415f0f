//! Spreads the work of a heavy kernel over the cores, and keeps the weights of products packed.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::call::{Call, Cores};
use super::number::{Number, view};
use super::numeric::gemm::{self, Panel, Rows, TILE, Weights};
use super::{Fault, Res, Value};

/// Below this many multiply-accumulates, waking another thread costs more than it saves.
pub const PARALLEL_WORK: usize = 1 << 20;
/// The most of them between two looks at whether the run was interrupted.
const MOST_WORK: usize = 1 << 27;
/// The most rows whose starts are listed at one time.
const MOST_ROWS: usize = 88 * TILE;

/// The left side of a product: see [`Rows`].
pub struct Left<'a, T> {
    pub all: &'a [T],
    pub parts: &'a [usize],
    pub run: usize,
    /// Lists where these rows start.
    pub starts: &'a (dyn Fn(Range<usize>) -> Vec<usize> + Sync),
}

impl Call<'_> {
    /// How many threads a job of so many multiply-accumulates is worth.
    pub fn threads(&self, work: usize) -> usize {
        match self.machine.cores == Cores::One || work < PARALLEL_WORK {
            true => 1,
            false => rayon::current_num_threads(),
        }
    }

    /// Calls `fill` on blocks of `out`, with the index of each block's first unit. A unit has `unit`
    /// elements, and each element takes about as long as `effort` multiply-accumulates.
    pub fn in_blocks<T: Send>(
        &self,
        out: &mut [T],
        unit: usize,
        effort: usize,
        fill: &(dyn Fn(usize, &mut [T]) -> Res<()> + Sync),
    ) -> Res<()> {
        let work = out.len().saturating_mul(effort);
        let threads = self.threads(work);
        let blocks = work.div_ceil(MOST_WORK).max(1).next_multiple_of(threads);
        let step = (out.len() / unit.max(1)).div_ceil(blocks).max(1);
        let task = &self.machine.task;
        let block = |(index, out): (usize, &mut [T])| {
            task.advance(0)?;
            fill(index * step, out)
        };
        match threads {
            1 => out.chunks_mut(step * unit.max(1)).enumerate().try_for_each(block),
            _ => out.par_chunks_mut(step * unit.max(1)).enumerate().try_for_each(block),
        }
    }

    /// A value as the right side of a product. A model's own weights are packed once in a run.
    pub fn packed<T: Number>(&self, value: &Value, weights: Weights) -> Res<Arc<Vec<Panel<T>>>> {
        let pack = || {
            self.machine.afford_tensor(T::DTYPE, &[weights.packed_len()])?;
            let tensor = match value {
                Value::Stored(stored) if stored.tensor.get().is_none() => stored.handle.to_tensor()?,
                _ => value.tensor()?.clone(),
            };
            let all = view::<T>(&tensor)?;
            let panel = |index| weights.panel(&all, index);
            // A thread that waited here for others could take up a piece that waits for these weights.
            let is_parallel = self.machine.cores == Cores::All && self.threads(8 * all.len()) > 1;
            Ok::<_, Fault>(Arc::new(match is_parallel {
                true => (0..weights.panels()).into_par_iter().map(panel).collect(),
                false => (0..weights.panels()).map(panel).collect::<Vec<_>>(),
            }))
        };
        let Value::Stored(stored) = value else { return pack() };
        let kept = stored.packed.get_or_init(|| Ok((weights, pack()? as Arc<dyn Any + Send + Sync>)));
        match kept.clone()? {
            (layout, panels) if layout == weights => panels.downcast().or_else(|_| pack()),
            _ => pack(),
        }
    }

    /// Writes the product to `out`, whose rows have as many columns as the panels, and applies the tail.
    pub fn multiply<T: Number>(&self, left: &Left<T>, panels: &[Panel<T>], out: &mut [T]) -> Res<()> {
        let columns = columns(panels);
        let count = out.len() / columns.max(1);
        let depth = left.parts.len() * left.run;
        let threads = self.threads(out.len().saturating_mul(depth));
        if threads == 1 || count >= columns || count > MOST_ROWS {
            return self.in_blocks(out, columns, depth, &|first, out| {
                self.multiply_here(left, first, panels, out);
                Ok(())
            });
        }

        // With few rows, each thread had better read only its share of the weights.
        self.machine.afford_tensor(T::DTYPE, &[out.len() + depth * columns])?;
        let strips = (out.len().saturating_mul(depth) / MOST_WORK + 1).next_multiple_of(threads);
        let strip = |panels: &[Panel<T>]| {
            self.machine.task.advance(0)?;
            let mut strip = vec![T::ZERO; count * self::columns(panels)];
            self.multiply_here(left, 0, panels, &mut strip);
            Ok((panels[0].column, strip))
        };
        let strips: Vec<_> =
            panels.par_chunks(panels.len().div_ceil(strips)).map(strip).collect::<Res<_>>()?;
        for (column, strip) in strips {
            for (out, row) in out.chunks_mut(columns).zip(strip.chunks(strip.len() / count)) {
                out[column..][..row.len()].copy_from_slice(row);
            }
        }
        Ok(())
    }

    /// As [`Self::multiply`], on this thread alone and for the rows from `first` on.
    pub fn multiply_here<T: Number>(&self, left: &Left<T>, first: usize, panels: &[Panel<T>], out: &mut [T]) {
        let columns = columns(panels).max(1);
        for (first, out) in (first..).step_by(MOST_ROWS).zip(out.chunks_mut(MOST_ROWS * columns)) {
            let starts = &(left.starts)(first..first + out.len() / columns);
            gemm::product(
                Rows { all: left.all, starts, parts: left.parts, run: left.run },
                panels,
                self.tail,
                out,
            );
        }
    }
}

fn columns<T>(panels: &[Panel<T>]) -> usize {
    panels.iter().map(|panel| panel.columns).sum()
}

/// Where the rows of a row-major matrix start, if they are this long.
pub fn every(length: usize) -> impl Fn(Range<usize>) -> Vec<usize> + Sync {
    move |rows| rows.map(|row| row * length).collect()
}
