//! One pass over a tensor of any size, in small chunks, on every core, checking its checksum.

use std::ops::Range;

use rayon::prelude::*;

use super::{DType, Data, TensorError, TensorHandle, checksum};
use crate::task::Task;

/// Small enough to stay in cache between being read and being summed.
const CHUNK_BYTES: u64 = 128 << 10;
pub(super) const CHUNK_STRINGS: u64 = 256;
/// The chunks that one thread takes at a time.
const BLOCK_CHUNKS: u64 = 64;

/// Something that adds up elements in any order.
pub(super) trait Tally: Clone + Send + Sync {
    /// Counts each element `times` times.
    fn add(&mut self, data: &Data, dtype: DType, times: u64);
    fn merge(&mut self, other: Self);
}

impl Tally for () {
    fn add(&mut self, _: &Data, _: DType, _: u64) {}
    fn merge(&mut self, (): Self) {}
}

fn pieces(all: Range<u64>, step: u64) -> impl Iterator<Item = Range<u64>> {
    all.clone().step_by(step as usize).map(move |at| at..all.end.min(at + step))
}

impl TensorHandle {
    fn chunk_len(&self) -> u64 {
        self.dtype().width().map_or(CHUNK_STRINGS, |width| CHUNK_BYTES / width as u64)
    }

    /// Reads all the elements in order, a small chunk at a time. No checksum is verified.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Data, TensorError>> {
        pieces(0..self.elements(), self.chunk_len()).map(|chunk| self.read(chunk))
    }

    /// Checks the stored checksums, if there are any.
    pub fn verify(&self, task: &Task) -> Result<(), TensorError> {
        match self.storage().parts() {
            parts if !parts.is_empty() => parts.iter().try_for_each(|part| part.verify(task)),
            _ if self.storage().checksum().is_some() => self.tally(&(), task),
            _ => self.storage().verify(task),
        }
    }

    /// Adds every element to a copy of `empty`, and advances `task` by the bytes gone through.
    pub(super) fn tally<T: Tally>(&self, empty: &T, task: &Task) -> Result<T, TensorError> {
        let mut total = empty.clone();
        let dtype = self.dtype();
        if self.elements() == 0 {
            return Ok(total);
        }
        let parts = self.storage().parts();
        if !parts.is_empty() {
            parts.iter().try_for_each(|part| part.tally(empty, task).map(|tally| total.merge(tally)))?;
            return Ok(total);
        }
        self.storage().verify(task)?;
        let stored = self.stored_elements()?;
        let expected = self.storage().checksum();
        let width = dtype.width().unwrap_or(0) as u64;
        let block = |elements: Range<u64>| {
            let mut tally = empty.clone();
            let mut crc = 0;
            for chunk in pieces(elements.clone(), self.chunk_len()) {
                let data = self.read(chunk)?;
                if let Some(bytes) = expected.and(data.as_bytes()) {
                    crc = crc32c::crc32c_append(crc, bytes);
                }
                tally.add(&data, dtype, 1);
                task.advance(data.len() as u64 * width)?;
            }
            Ok::<_, TensorError>((tally, crc, (elements.end - elements.start) * width))
        };
        // A bounded batch at a time, merged in order, so that results do not vary from run to run.
        let mut blocks = pieces(0..stored, self.chunk_len() * BLOCK_CHUNKS);
        let mut crc = None;
        loop {
            let done: Vec<_> = match &blocks.by_ref().take(256).collect::<Vec<_>>()[..] {
                [] => break,
                [only] => vec![block(only.clone())?],
                batch => batch.par_iter().cloned().map(block).collect::<Result<_, _>>()?,
            };
            for (tally, next, len) in done {
                total.merge(tally);
                crc =
                    expected.map(|_| crc.map_or(next, |crc| crc32c::crc32c_combine(crc, next, len as usize)));
            }
        }
        expected.zip(crc).map_or(Ok(()), |(stored, computed)| checksum::compare(stored, computed))?;
        if let repeats @ 1.. = self.elements() - stored {
            total.add(&self.read(stored - 1..stored)?, dtype, repeats);
            task.advance(repeats.saturating_mul(width))?;
        }
        Ok(total)
    }
}
