//! Works out small values during inference, with the kernels that evaluation uses.

use super::call::{Call, Machine};
use super::fact::{Element, Provenance};
use super::{Fact, Row, Site, Value};
use crate::tensor::{DType, Dim, Tensor};

/// What an op can make of inputs whose elements are known only in part.
#[derive(Debug, Clone, Copy)]
pub(super) enum Fold {
    /// Nothing, even of constants: it has state or effects, or its rule has already done the work.
    Never,
    /// It needs every element.
    Whole,
    /// Each output element follows from the input elements in its place.
    Elementwise,
    /// As [`Self::Elementwise`], and this does the same to formulas. An op with one input gets it twice.
    Arithmetic(fn(Dim, Dim) -> Dim),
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
        Fold::Whole | Fold::Elementwise | Fold::Arithmetic(_) => {
            !site.inputs.is_empty() && site.inputs.iter().all(has_value)
        }
        Fold::Moves(moved) => has_value(&site.input(moved)),
        Fold::Joins(_) => site.inputs.iter().any(has_value),
    };
    if may_fold && row.has_kernel() && site.inputs.iter().copied().chain(&*site.outputs).all(is_small) {
        try_fold(row, site);
    }
}

fn try_fold(row: &Row, site: &mut Site) -> Option<()> {
    let is_whole = site.inputs.iter().all(|input| input.constants().is_some());
    let provenance = if is_whole || site.is_precise() { Provenance::Constant } else { importer_knows(site)? };
    let is_elementwise = matches!(row.fold, Fold::Elementwise | Fold::Arithmetic(_));
    let is_moved = |index: usize| match row.fold {
        Fold::Moves(moved) => index == moved,
        Fold::Joins(others) => index + others < site.inputs.len(),
        _ => false,
    };
    // A kernel that only rearranges is given the elements' positions in this list.
    let mut moved = Vec::new();
    let argument = |(index, fact): (usize, &&Fact)| {
        if !is_moved(index) {
            let elements = if is_elementwise { fact.value.as_deref() } else { fact.constants() };
            return fact.tensor_of(elements?).ok();
        }
        let first = moved.len();
        moved.extend_from_slice(fact.value.as_deref().unwrap_or_default());
        moved.resize(first + fact.shape.elements()? as usize, Element::Unknown);
        Tensor::from_vec(fact.shape.sizes()?, (first as i64..moved.len() as i64).collect()).ok()
    };
    let inputs = site.inputs.iter().enumerate().map(argument).map(|tensor| tensor.map(Value::Tensor));
    let mut call = Call {
        op: site.op,
        attrs: site.attrs,
        inputs: inputs.collect::<Option<_>>()?,
        outputs: site.outputs,
        machine: &mut Machine::new(Default::default(), 0, 1 << 20),
        tail: None,
    };
    let results = call.run(row).ok()?;
    for (output, result) in site.outputs.iter_mut().zip(results) {
        let result = result.tensor().ok().filter(|result| result.shape() == output.shape)?;
        let mut value: Vec<Element> = match row.fold {
            Fold::Moves(_) | Fold::Joins(_) if !result.is_empty() => result
                .as_slice::<i64>()?
                .iter()
                .map(|&at| moved.get(at as usize).copied())
                .collect::<Option<_>>()?,
            _ => Fact::of(result).value?.to_vec(),
        };
        if is_elementwise && !is_whole {
            redo_open_elements(row.fold, site.inputs, output.dtype, &mut value)?;
        }
        if value.is_empty() || value.iter().any(|&element| element != Element::Unknown) {
            output.value = Some(value.into());
            output.provenance = provenance;
        }
    }
    Some(())
}

/// Replaces the results of an elementwise op whose operands were not all constants.
fn redo_open_elements(fold: Fold, inputs: &[&Fact], dtype: DType, results: &mut [Element]) -> Option<()> {
    let count = results.len();
    let operands =
        inputs.iter().map(|input| input.value.as_deref().filter(|all| [1, count].contains(&all.len())));
    let operands: Vec<_> = operands.collect::<Option<_>>()?;
    for (at, result) in results.iter_mut().enumerate() {
        let mut own = operands.iter().map(|all| all[at % all.len()]);
        *result = match fold {
            _ if own.clone().all(Element::is_constant) => continue,
            Fold::Arithmetic(apply) if matches!(dtype, DType::INT32 | DType::INT64) => {
                let first = own.next()?;
                apply(first.to_dim(), own.next().unwrap_or(first).to_dim()).into()
            }
            _ => Element::Unknown,
        };
    }
    Some(())
}

/// The few ways in which the importer follows a value that is not constant.
fn importer_knows(site: &Site) -> Option<Provenance> {
    let rank = site.outputs.first()?.shape.rank()?;
    let steps_by_one = || site.int(3) == Some(1);
    match (site.op, rank) {
        ("StridedSlice", 0) if site.input(0).provenance == Provenance::ShapeOf && steps_by_one() => {
            Some(Provenance::Constant)
        }
        ("StridedSlice", 1) if steps_by_one() => Some(Provenance::AsShape),
        ("Pack" | "ConcatV2", 1) => Some(Provenance::AsShape),
        ("Cast", 1) if !site.input(0).dtype.is_float() => Some(Provenance::AsShape),
        _ => None,
    }
}
