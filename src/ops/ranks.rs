//! The ranks that TensorFlow's importer asks of each op's inputs, and the shapes that it gives outputs
//! whatever the inputs are. They spare the rules a check for every side input, and say a little about
//! ops that have no rule.
//!
//! `scripts/make_ranks.py` writes the sorted list. A line is an op, a term for each input arg (`2`, `>=1`,
//! `<=1` or `_`), a semicolon, and a shape or `_` for each output.

use std::sync::LazyLock;

use super::{Res, Site, dims};
use crate::schema::Signature;

/// The two halves of an op's line.
#[derive(Clone, Copy, Default)]
pub struct Ranks {
    taken: &'static str,
    given: &'static str,
}

impl Ranks {
    pub fn of(op: &str) -> Self {
        static LINES: LazyLock<Vec<&str>> = LazyLock::new(|| include_str!("ranks.txt").lines().collect());
        let line = LINES.get(LINES.partition_point(|line| *line < op));
        let terms = line.and_then(|line| line.strip_prefix(op)?.strip_prefix(' ')?.split_once(';'));
        terms.map(|(taken, given)| Self { taken, given }).unwrap_or_default()
    }

    pub fn check_inputs(&self, site: &Site, signature: &Signature) -> Res<()> {
        for (term, range) in self.taken.split_ascii_whitespace().zip(signature.inputs.ranges()) {
            let [sign @ .., digit @ b'0'..=b'9'] = term.as_bytes() else { continue };
            let rank = usize::from(digit - b'0');
            match sign {
                b"<=" => site.at_most(range.start, rank)?,
                b">=" => dims::at_least(site.shape(range.start), rank)?,
                _ => dims::has_rank(site.shape(range.start), rank)?,
            }
        }
        Ok(())
    }

    /// Gives a shape to the outputs whose rank is still unknown.
    pub fn fill_outputs(&self, site: &mut Site) {
        for (term, output) in self.given.split_ascii_whitespace().zip(site.outputs.iter_mut()) {
            if let Some(sizes) = term.strip_prefix('[').filter(|_| output.shape.rank().is_none()) {
                output.shape = sizes
                    .trim_end_matches(']')
                    .split_terminator(',')
                    .map(|size| size.parse::<i64>().ok())
                    .collect();
            }
        }
    }
}
