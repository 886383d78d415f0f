//! Functions that are called between layers, such as `x * 2` or `tf.reduce_mean(x, axis=1)`.

use super::features::{concatenate, picked, reshaped};
use super::layer::{Built, Layer};
use crate::catalog::keras::Operation;
use crate::ops::dims::{self, shape};
use crate::ops::{Fault, Res};
use crate::tensor::Dim::{self, Known};
use crate::tensor::Shape;

/// Where the first argument after the tensor is: Keras 3 has it in the configuration, and Keras 2 in the call.
fn setting(layer: &Layer, names: &[&str]) -> Option<String> {
    let keys = names.iter().flat_map(|name| [(*name).to_owned(), format!("call.{name}")]);
    keys.chain(["call.1".into()]).find(|key| layer.get(key).is_some())
}

fn ints<'a>(layer: &Layer<'a>, names: &[&str]) -> Res<Option<&'a [i64]>> {
    setting(layer, names).map(|key| layer.ints(&key)).transpose()
}

fn axes(layer: &Layer, rank: usize) -> Res<Option<Vec<usize>>> {
    ints(layer, &["axis"])?.map(|axes| axes.iter().map(|&axis| dims::axis(axis, rank)).collect()).transpose()
}

pub fn operation(layer: &Layer) -> Res<Built> {
    let function = layer.text("function").or_else(|_| layer.text("node_def.op")).unwrap_or(layer.class);
    let operation = Operation::of(function).ok_or(Fault::Unknown)?;
    // An argument that is computed, or is a constant tensor, has a value or a shape that is not at hand.
    let is_argument = |key: &str| key.starts_with("call.") || key.starts_with("constants.");
    let has_array = layer.attrs.iter().any(|(key, value)| is_argument(key) && value.list().is_some());
    let has_constants =
        layer.attrs.iter().any(|(key, _)| key.starts_with("constants.") || key.starts_with("call.0"));
    let is_plain = layer.tensors().count() == 1 && !has_constants;
    match operation {
        Operation::Arithmetic | Operation::Test | Operation::Cast if !has_array => {
            let mut tensors = layer.tensors();
            let first = tensors.next().ok_or(Fault::Unknown)?.clone();
            Ok(tensors.try_fold(first, |all, next| dims::broadcast(&all, next))?.into())
        }
        Operation::Concat if !has_constants => match ints(layer, &["axis"])? {
            Some(&[axis]) => concatenate(layer.inputs.iter(), axis),
            _ => Err(Fault::Unknown),
        },
        Operation::MatMul if layer.get("node_def.op").is_none() => mat_mul(layer),
        _ if is_plain => Ok(rearranged(layer, operation, layer.dims()?)?.into()),
        _ => Err(Fault::Unknown),
    }
}

fn rearranged(layer: &Layer, operation: Operation, given: &[Dim]) -> Res<Shape> {
    let rank = given.len();
    let kept = |keep: &dyn Fn(usize, Dim) -> Option<Dim>| {
        given.iter().enumerate().filter_map(|(axis, &size)| keep(axis, size)).collect()
    };
    Ok(match operation {
        Operation::Reduce => {
            let axes = axes(layer, rank)?.unwrap_or_else(|| (0..rank).collect());
            let reduced = (layer.flag("keepdims") || layer.flag("call.keepdims")).then_some(Known(1));
            kept(&|axis, size| if axes.contains(&axis) { reduced } else { Some(size) })
        }
        Operation::Squeeze => {
            let axes = axes(layer, rank)?.ok_or(Fault::Unknown)?;
            kept(&|axis, size| (!axes.contains(&axis)).then_some(size))
        }
        Operation::ExpandDims => match axes(layer, rank + 1)?.as_deref() {
            Some(&[axis]) => shape([&given[..axis], &[Known(1)], &given[axis..]].concat()),
            _ => return Err(Fault::Unknown),
        },
        Operation::Transpose => match ints(layer, &["axes", "perm"])? {
            Some(axes) => picked(given, axes.iter().copied())?,
            None => given.iter().rev().copied().collect(),
        },
        Operation::Reshape => {
            let key = setting(layer, &["newshape", "shape"]).ok_or(Fault::Unknown)?;
            reshaped(dims::product(given), &layer.stated_shape(&key)?)?
        }
        Operation::Index => indexed(given, layer.text("call.index")?).ok_or(Fault::Unknown)?,
        _ => return Err(Fault::Unknown),
    })
}

/// The shape of `x[index]`, where the index is in Python's spelling, such as `:, 0, ..., None`.
fn indexed(mut given: &[Dim], index: &str) -> Option<Shape> {
    let items: Vec<_> = index.split(", ").collect();
    let spare =
        given.len().checked_sub(items.iter().filter(|&&item| item != "None" && item != "...").count())?;
    let mut result = Vec::new();
    for item in items {
        match item {
            "None" => result.push(Known(1)),
            "..." => result.extend(given.split_off(..spare)?),
            ":" => result.push(*given.split_off_first()?),
            _ if item.contains(':') => {
                result.push(given.split_off_first()?.known().and_then(|size| slice_length(size, item)).into())
            }
            _ => _ = given.split_off_first()?,
        }
    }
    Some(shape([&result, given].concat()))
}

fn slice_length(size: i64, slice: &str) -> Option<i64> {
    let mut bounds = slice.split(':').map(|bound| bound.parse::<i64>().ok().map(i128::from));
    let start = bounds.next()?;
    let stop = bounds.next()?;
    let step = bounds.next().flatten().unwrap_or(1);
    let size = i128::from(size);
    let (least, most) = if step < 0 { (-1, size - 1) } else { (0, size) };
    let place = |bound: i128| (if bound < 0 { bound + size } else { bound }).clamp(least, most);
    let (first, end) = if step < 0 { (most, least) } else { (least, most) };
    let distance = (stop.map_or(end, place) - start.map_or(first, place)) * step.signum();
    (distance.max(0) + step.abs() - 1).checked_div(step.abs())?.try_into().ok()
}

fn mat_mul(layer: &Layer) -> Res<Built> {
    let side = |name: &str, index| match layer.argument(name, index)?.dims() {
        Some(&[ref batch @ .., rows, columns]) => {
            let is_turned =
                ["transpose", "adjoint"].iter().any(|how| layer.flag(&format!("call.{how}_{name}")));
            Ok((shape(batch), if is_turned { [columns, rows] } else { [rows, columns] }))
        }
        _ => Err(Fault::Unknown),
    };
    let (left, [rows, inner]) = side("a", 0)?;
    let (right, [other, columns]) = side("b", 1)?;
    let output = dims::chain(&dims::broadcast(&left, &right)?, &shape([rows, columns]));
    let products = output.dims().map_or(Dim::Unknown, dims::product) * dims::same(inner, other)?;
    Ok(Built::from(output).costing(&[&[products]]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_selects_as_in_python() {
        let of = |index| indexed(&[Dim::Unknown, Known(10), Known(7)], index).map(|shape| shape.to_string());
        assert_eq!(of(":, 0").unwrap(), "[?,7]");
        assert_eq!(of("..., None, 1:-1").unwrap(), "[?,10,1,5]");
        assert_eq!(of("2:, ::-3, 5:99:2").unwrap(), "[?,4,1]");
        assert_eq!(of(":, 8:2, ::0").unwrap(), "[?,0,?]");
        assert_eq!(of("0, 0, 0, 0"), None);
    }
}
