//! Making tensors to feed: from arrays of a nearby dtype, from text, and at random.

use std::str::FromStr;

use super::literal::Literal;
use crate::ops::{Machine, Value, below_one, broadcast_to, cast};
use crate::tensor::{DType, Element, Shape, Tensor};

/// Converts a tensor to the dtype that is wanted, if no more than the precision of a float is lost, and
/// checks its shape. The error says what was expected.
pub fn fit(tensor: &Tensor, dtype: DType, shape: &Shape) -> Result<Tensor, String> {
    shape.merge(&tensor.shape()).ok_or_else(|| mismatch(tensor, dtype, shape))?;
    convert(tensor, dtype, shape)
}

fn mismatch(tensor: &Tensor, dtype: DType, shape: &Shape) -> String {
    format!("expected {dtype} {shape}, but got {} {}", tensor.dtype(), tensor.shape())
}

fn convert(tensor: &Tensor, dtype: DType, shape: &Shape) -> Result<Tensor, String> {
    let wrong = |note: &str| mismatch(tensor, dtype, shape) + note;
    if tensor.dtype() == dtype {
        return Ok(tensor.clone());
    }
    if tensor.dtype().is_float() && !dtype.is_float() {
        return Err(wrong(""));
    }
    let converted = cast(tensor, dtype).map_err(|_| wrong(""))?;
    let is_same = |at| converted.data().integer(at) == tensor.data().integer(at);
    if dtype.is_float() || (0..tensor.len()).all(is_same) {
        Ok(converted)
    } else {
        Err(wrong(" with values that do not fit"))
    }
}

/// Reads a number, a flag, a string, or nested lists of those, as JSON or Python spells them. One value
/// fills the tensor, whose unknown dims are then 1.
pub fn parse_literal(text: &str, dtype: DType, shape: &Shape, max_memory: u64) -> Result<Tensor, String> {
    filling_tensor(&Literal::parse(text)?, dtype, shape, max_memory)
}

/// The tensor that a literal spells. One value fills the shape, whose unknown dims are then 1.
pub fn filling_tensor(
    literal: &Literal,
    dtype: DType,
    shape: &Shape,
    max_memory: u64,
) -> Result<Tensor, String> {
    match literal {
        Literal::List(_) => exact_tensor(literal, dtype, shape),
        one => fill(&spelt(Vec::new(), &[one], dtype, shape)?, &settled(shape), max_memory),
    }
}

/// The tensor that a literal spells, which must have the shape.
pub fn exact_tensor(literal: &Literal, dtype: DType, shape: &Shape) -> Result<Tensor, String> {
    let (dims, items) = flatten(literal).ok_or("its rows differ in length")?;
    let given = Shape::known(&dims);
    shape
        .merge(&given)
        .ok_or_else(|| format!("expected {dtype} {shape}, but got values of shape {given}"))?;
    spelt(dims, &items, dtype, shape)
}

/// A tensor of these dims that is all one value.
pub fn fill(one: &Tensor, dims: &[usize], max_memory: u64) -> Result<Tensor, String> {
    element_count(dims, max_memory / Value::from(one.clone()).bytes().max(1))?;
    broadcast_to(one, dims).map_err(|fault| fault.to_string())
}

fn spelt(dims: Vec<usize>, items: &[&Literal], dtype: DType, shape: &Shape) -> Result<Tensor, String> {
    let tensor = match dtype {
        DType::STRING => read_all(dims, items, |item| match item {
            Literal::Quoted(bytes) => Some(bytes.clone()),
            _ => None,
        }),
        DType::UINT64 => read_all(dims, items, parse_word::<u64>),
        _ if dtype.is_float() => read_all(dims, items, parse_word::<f64>),
        _ => read_all(dims, items, |item| {
            parse_word::<i64>(item).or_else(|| Some(parse_word::<bool>(item)?.into()))
        }),
    };
    let tensor = tensor
        .map_err(|item| format!("expected {dtype} {shape}, as a .npy file or a literal, but got {item}"))?;
    convert(&tensor, dtype, shape)
}

/// The dims of nested lists, and their innermost items in order. `None` if they are ragged.
fn flatten<'a>(literal: &'a Literal<'a>) -> Option<(Vec<usize>, Vec<&'a Literal<'a>>)> {
    let mut dims = Vec::new();
    let mut level = vec![literal];
    while let Some(Literal::List(first)) = level.iter().find(|item| matches!(item, Literal::List(_))) {
        dims.push(first.len());
        let rows = level.iter().map(|row| match row {
            Literal::List(row) if row.len() == first.len() => Some(row),
            _ => None,
        });
        level = rows.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
    }
    Some((dims, level))
}

/// The error describes the first item that cannot be read.
fn read_all<T: Element>(
    dims: Vec<usize>,
    items: &[&Literal],
    read: fn(&Literal) -> Option<T>,
) -> Result<Tensor, String> {
    let values =
        items.iter().map(|item| read(item).ok_or_else(|| item.describe())).collect::<Result<_, _>>()?;
    Tensor::from_vec(dims, values).map_err(|error| error.to_string())
}

/// A number or a flag. It may be in quotes, which JSON needs for `nan`.
fn parse_word<T: FromStr>(item: &Literal) -> Option<T> {
    let word = match item {
        Literal::Word(word) => word,
        Literal::Quoted(bytes) => str::from_utf8(bytes).ok()?,
        Literal::List(_) | Literal::Object(_) => return None,
    };
    word.trim().to_lowercase().parse().ok()
}

/// A shape's dims, with 1 for those that are unknown. An unknown rank gives a scalar.
fn settled(shape: &Shape) -> Vec<usize> {
    shape.dims().unwrap_or_default().iter().map(|dim| dim.known().unwrap_or(1) as usize).collect()
}

/// The number of elements in a tensor of these dims, if that is no more than `most`.
pub fn element_count(dims: &[usize], most: u64) -> Result<usize, String> {
    let fits = Machine::new(Default::default(), 0, most).afford_tensor(DType::UINT8, dims);
    fits.map(|()| dims.iter().product()).map_err(|_| {
        format!("a tensor of shape {} is past the memory limit; --max-memory raises it", Shape::known(dims))
    })
}

/// A random tensor whose unknown dims are 1. Floats lie in [0, 1), bytes take any value, other
/// integers are 0 or 1 so as to be valid indices, and strings are empty.
pub fn random_tensor(dtype: DType, shape: &Shape, seed: u64, max_memory: u64) -> Result<Tensor, String> {
    let dims = settled(shape);
    // The values are drawn in one type and then converted.
    let each = dtype.width().map_or(size_of::<Vec<u8>>(), |width| width + 8) as u64;
    let count = element_count(&dims, max_memory / each)?;
    let mut random = fastrand::Rng::with_seed(seed);
    let tensor = match dtype {
        DType::STRING => Tensor::from_vec(dims, vec![Vec::new(); count]),
        DType::UINT8 => Tensor::from_vec(dims, (0..count).map(|_| random.u8(..)).collect()),
        DType::INT8 => Tensor::from_vec(dims, (0..count).map(|_| random.i8(..)).collect()),
        _ if dtype.is_float() => {
            Tensor::from_vec(dims, (0..count).map(|_| below_one(&mut random, dtype)).collect())
        }
        _ => Tensor::from_vec(dims, (0..count).map(|_| random.bool()).collect()),
    };
    tensor
        .ok()
        .and_then(|tensor| cast(&tensor, dtype).ok())
        .ok_or_else(|| format!("there are no random values of type {dtype}"))
}
