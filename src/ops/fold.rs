//! Works out small values during inference, with the kernels that evaluation uses.

use super::call::{Call, Machine};
use super::fact::Known;
use super::{Fact, Row, Site, Value};
use crate::tensor::{Dim, Tensor};

/// Stands for an unknown element while a kernel moves it about.
const HOLE: i64 = i64::MIN + 1;

/// What an op can make of inputs whose elements are known only in part.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fold {
    /// Nothing, even of constants: it has state or effects, or its rule has already done the work.
    Never,
    /// It needs every element.
    Whole,
    /// Each output element follows from the input elements in its place.
    Elementwise,
    /// It only rearranges the elements of the input at this index.
    Moves(usize),
    /// It only rearranges the elements of all inputs but the last few.
    Joins(usize),
}

pub(super) fn fold(row: &Row, site: &mut Site) {
    let is_small = |fact: &Fact| fact.shape.elements().is_some_and(|count| Fact::follows(fact.dtype, count));
    let has_value = |fact: &&Fact| fact.value.is_some();
    let may_fold = match row.fold {
        Fold::Never => false,
        Fold::Whole | Fold::Elementwise => !site.inputs.is_empty() && site.inputs.iter().all(has_value),
        Fold::Moves(moved) => has_value(&site.input(moved)),
        Fold::Joins(_) => site.inputs.iter().any(has_value),
    };
    if may_fold && row.has_kernel() && site.inputs.iter().copied().chain(&*site.outputs).all(is_small) {
        try_fold(row, site);
    }
}

fn try_fold(row: &Row, site: &mut Site) -> Option<()> {
    let is_whole = site.inputs.iter().all(|input| input.whole().is_some());
    let known = if is_whole || site.is_precise() { Known::Constant } else { importer_knows(site)? };
    let is_moved = |index: usize| match row.fold {
        Fold::Moves(moved) => index == moved,
        Fold::Joins(others) => index + others < site.inputs.len(),
        _ => false,
    };
    let filled = |fact: &Fact, filler: i64| -> Option<Vec<i64>> {
        match &fact.value {
            Some(value) => Some(value.iter().map(|element| element.unwrap_or(filler)).collect()),
            None => Some(vec![filler; fact.shape.elements()? as usize]),
        }
    };
    let argument = |(index, fact): (usize, &&Fact)| match row.fold {
        _ if is_moved(index) => Tensor::from_vec(fact.shape.sizes()?, filled(fact, HOLE)?).ok(),
        Fold::Elementwise => fact.tensor_of(&filled(fact, 1)?).ok(),
        _ => fact.tensor_of(&fact.whole()?).ok(),
    };
    let inputs = site.inputs.iter().enumerate().map(|input| argument(input).map(Value::Tensor));
    let mut call = Call {
        op: site.op,
        attrs: site.attrs,
        inputs: inputs.collect::<Option<_>>()?,
        outputs: site.outputs,
        machine: &mut Machine::new(Default::default(), 0, 1 << 20),
    };
    let results = call.run(row).ok()?;
    for (output, result) in site.outputs.iter_mut().zip(results) {
        let result = result.tensor().ok().filter(|result| result.shape() == output.shape)?;
        let mut value: Vec<Dim> = match row.fold {
            Fold::Moves(_) | Fold::Joins(_) if !result.is_empty() => result
                .as_slice::<i64>()?
                .iter()
                .map(|&element| (element != HOLE).then_some(element))
                .collect(),
            _ => Fact::of(result).value?.to_vec(),
        };
        if row.fold == Fold::Elementwise && !is_whole {
            for input in site.inputs {
                let given = input.value.as_ref().filter(|given| [1, value.len()].contains(&given.len()))?;
                value.iter_mut().zip(given.iter().cycle()).for_each(|(out, given)| *out = given.and(*out));
            }
        }
        if value.is_empty() || value.iter().any(Dim::is_some) {
            (output.value, output.known) = (Some(value.into()), known);
        }
    }
    Some(())
}

/// The few ways in which the importer follows a value that is not constant.
fn importer_knows(site: &Site) -> Option<Known> {
    let rank = site.outputs.first()?.shape.rank()?;
    let steps_by_one = || site.int(3) == Some(1);
    match (site.op, rank) {
        ("StridedSlice", 0) if site.input(0).known == Known::ShapeOf && steps_by_one() => {
            Some(Known::Constant)
        }
        ("StridedSlice", 1) if steps_by_one() => Some(Known::AsShape),
        ("Pack" | "ConcatV2", 1) => Some(Known::AsShape),
        ("Cast", 1) if !site.input(0).dtype.is_float() => Some(Known::AsShape),
        _ => None,
    }
}
