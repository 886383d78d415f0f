//! The ranks that TensorFlow's importer asks of each op's inputs, and the shapes that it gives outputs
//! whatever the inputs are. They spare the rules a check for every side input, and say a little about
//! ops that have no rule.
//!
//! `scripts/make_ranks.py` writes the list. A line is an op, a term for each input arg (`2`, `>=1`,
//! `<=1` or `_`), a semicolon, and a shape or `_` for each output.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::{Res, Site, dims};
use crate::schema::Signature;

fn terms(op: &str) -> (&'static str, &'static str) {
    static BY_OP: LazyLock<HashMap<&str, &str>> =
        LazyLock::new(|| include_str!("ranks.txt").lines().filter_map(|line| line.split_once(' ')).collect());
    BY_OP.get(op).and_then(|terms| terms.split_once(';')).unwrap_or_default()
}

pub fn check_inputs(site: &Site, signature: &Signature) -> Res<()> {
    for (term, range) in terms(site.op).0.split_whitespace().zip(signature.inputs.ranges()) {
        let Ok(rank) = term.trim_start_matches(['<', '>', '=']).parse() else { continue };
        match term.as_bytes()[0] {
            b'<' => site.at_most(range.start, rank)?,
            b'>' => dims::at_least(site.shape(range.start), rank)?,
            _ => drop(dims::ranked(site.shape(range.start), rank)?),
        }
    }
    Ok(())
}

/// Gives a shape to the outputs whose rank is still unknown.
pub fn fill_outputs(site: &mut Site) {
    if site.outputs.iter().all(|output| output.shape.rank().is_some()) {
        return;
    }
    for (term, output) in terms(site.op).1.split_whitespace().zip(&mut site.outputs) {
        if let Some(sizes) = term.strip_prefix('[').filter(|_| output.shape.rank().is_none()) {
            output.shape =
                sizes.trim_end_matches(']').split_terminator(',').map(|size| size.parse().ok()).collect();
        }
    }
}
