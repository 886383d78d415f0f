//! Layers that weigh, normalise, rearrange, merge or encode features.

use std::iter::zip;

use super::layer::{Built, Layer};
use crate::catalog::keras::Norm;
use crate::ops::dims::{self, shape};
use crate::ops::{Fault, Res, ensure_runs};
use crate::tensor::Dim::{self, Known, Unknown};
use crate::tensor::Shape;

pub fn dense(layer: &Layer) -> Res<Built> {
    let units = layer.size("units")?;
    let (output, rows, width) = match layer.input(0)?.dims() {
        Some([rows @ .., width]) => (shape([rows, &[units]].concat()), dims::product(rows), *width),
        _ => (Shape::UNKNOWN, Unknown, Unknown),
    };
    Ok(Built::from(output)
        .weight("kernel", [width, units])
        .weight("bias", [units])
        .costing(&[&[rows, width, units]]))
}

pub fn einsum_dense(layer: &Layer) -> Res<Built> {
    let sides = layer.text("equation")?.split_once("->");
    let terms = sides.and_then(|(left, output)| Some((left.split_once(',')?, output)));
    let ((input, kernel), output) =
        terms.filter(|_| layer.text("equation").is_ok_and(|all| all.len() < 256)).ok_or(Fault::Unknown)?;
    let given = layer.dims()?;
    let stated = layer.stated_shape("output_shape")?;
    let stated = stated.dims().unwrap_or_default();
    // The dims that `...` stands for pass through.
    let letters = |term: &str| term.replace("...", "").into_bytes();
    let spare = given.len().checked_sub(letters(input).len()).ok_or(Fault::Unknown)?;
    let leads = input.starts_with("...");
    let (passed, named) = if leads { given.split_at(spare) } else { (&given[given.len() - spare..], given) };
    let mut sizes: Vec<_> = zip(letters(input), named.iter().copied()).collect();
    let from_end = zip(letters(output).into_iter().rev(), stated.iter().rev().copied());
    let new: Vec<_> = from_end.filter(|(letter, _)| !letters(input).contains(letter)).collect();
    sizes.extend(new);
    let of = |term: &str| -> Vec<Dim> {
        let size = |letter| sizes.iter().find(|size| size.0 == letter).map_or(Unknown, |size| size.1);
        letters(term).into_iter().map(size).collect()
    };
    let dims = if leads { [passed, &of(output)].concat() } else { [&of(output), passed].concat() };
    let all: Vec<_> = sizes.iter().map(|size| size.1).collect();
    Ok(Built::giving(dims).weight("kernel", of(kernel)).costing(&[passed, &all]))
}

pub fn embedding(layer: &Layer) -> Res<Built> {
    let width = layer.size("output_dim")?;
    let output = dims::chain(layer.input(0)?, &shape([width]));
    Ok(Built::from(output).weight("embeddings", [layer.size("input_dim")?, width]))
}

pub fn prelu(layer: &Layer) -> Res<Built> {
    let shared = layer.ints("shared_axes").unwrap_or_default();
    let size = |(axis, &size): (i64, &Dim)| if shared.contains(&axis) { Known(1) } else { size };
    let alpha: Vec<_> = zip(0.., layer.dims()?).skip(1).map(size).collect();
    Ok(Built::giving(layer.dims()?).weight("alpha", alpha))
}

pub fn norm(layer: &Layer, norm: Norm) -> Res<Built> {
    let built = Built::from(layer.input(0)?.clone());
    let (Ok(given), Ok(axes)) = (layer.dims(), layer.ints("axis")) else { return Ok(built) };
    let mut axes = axes.iter().map(|&axis| dims::axis(axis, given.len())).collect::<Res<Vec<_>>>()?;
    axes.sort_unstable();
    let sizes: Vec<_> = axes.iter().map(|&axis| given[axis]).collect();
    let names: &[&str] = match norm {
        // Its weights then have a dim for each of the input's.
        Norm::Batch if axes.len() > 1 || layer.get("virtual_batch_size").is_some() => &[],
        Norm::Batch => &["gamma", "beta", "moving_mean", "moving_variance"],
        Norm::Layer | Norm::Group => &["gamma", "beta"],
        Norm::Rms => &["scale"],
        Norm::Adapted => &["mean", "variance"],
    };
    Ok(names.iter().fold(built, |built, &name| built.weight(name, &sizes)))
}

fn batch(layer: &Layer) -> Res<Dim> {
    Ok(layer.input(0)?.dims().and_then(|dims| dims.first().copied()).unwrap_or_default())
}

/// The elements of one example.
fn elements(layer: &Layer) -> Dim {
    layer.dims().ok().and_then(|dims| dims.get(1..)).map_or(Unknown, dims::product)
}

pub fn flatten(layer: &Layer) -> Res<Built> {
    Ok(Built::giving([batch(layer)?, elements(layer)]))
}

/// `target`, with its one open dim set so that it has this many elements.
pub fn reshaped(elements: Dim, target: &Shape) -> Res<Shape> {
    let target = target.dims().ok_or(Fault::Unknown)?;
    let known: Vec<_> = target.iter().copied().filter(|&size| size != Unknown).collect();
    let open = match target.len() - known.len() {
        0 => dims::same(elements, dims::product(&known)).map(|_| Unknown)?,
        1 => dims::div(elements, dims::product(&known))?,
        _ => Unknown,
    };
    Ok(target.iter().map(|&size| if size == Unknown { open } else { size }).collect())
}

pub fn reshape(layer: &Layer) -> Res<Built> {
    let example = reshaped(elements(layer), &layer.stated_shape("target_shape")?)?;
    Ok(dims::chain(&shape([batch(layer)?]), &example).into())
}

/// The dims at these axes.
pub fn picked(given: &[Dim], axes: impl IntoIterator<Item = i64>) -> Res<Shape> {
    axes.into_iter().map(|axis| Ok(given[dims::axis(axis, given.len())?])).collect()
}

pub fn permute(layer: &Layer) -> Res<Built> {
    let axes = layer.ints("dims")?;
    Ok(picked(&layer.ranked(axes.len() + 1)?, [0].iter().chain(axes).copied())?.into())
}

pub fn repeat_vector(layer: &Layer) -> Res<Built> {
    let given = layer.ranked(2)?;
    Ok(Built::giving([given[0], layer.size("n")?, given[1]]))
}

/// Inputs of lower rank keep their batch first, and gain axes after it.
pub fn merge(layer: &Layer) -> Res<Built> {
    let mut example = Shape::scalar();
    let mut batch = shape([Known(1)]);
    for input in &layer.inputs {
        let first = input.dims().and_then(|dims| dims.get(..1)).ok_or(Fault::Unknown)?;
        batch = dims::broadcast(&batch, &shape(first))?;
        example = dims::broadcast(&example, &dims::skip(input, 1))?;
    }
    layer.input(0).map(|_| dims::chain(&batch, &example).into())
}

pub fn concatenate<'a>(inputs: impl Iterator<Item = &'a Shape>, axis: i64) -> Res<Built> {
    let inputs: Vec<_> = inputs.collect();
    let rank = inputs.iter().find_map(|input| input.rank()).ok_or(Fault::Unknown)?;
    let axis = dims::axis(axis, rank)?;
    let mut joined = vec![Unknown; rank];
    joined[axis] = Known(0);
    for input in inputs {
        for (at, size) in dims::ranked(input, rank)?.into_iter().enumerate() {
            joined[at] = if at == axis { joined[at] + size } else { dims::same(joined[at], size)? };
        }
    }
    Ok(Built::giving(joined))
}

fn gives_indexes(layer: &Layer) -> bool {
    layer.text("output_mode").unwrap_or("int") == "int"
}

pub fn lookup(layer: &Layer) -> Res<Built> {
    if gives_indexes(layer) { Ok(layer.input(0)?.clone().into()) } else { Err(Fault::Unknown) }
}

pub fn text_vectorization(layer: &Layer) -> Res<Built> {
    if layer.get("split").is_none() || !matches!(layer.dims()?, [_] | [_, Known(1)]) {
        return Err(Fault::Unknown);
    }
    let width = match gives_indexes(layer) {
        true => layer.int("output_sequence_length").ok(),
        false => layer.int("max_tokens").ok().filter(|_| layer.flag("pad_to_max_tokens")),
    };
    Ok(Built::giving([batch(layer)?, width.into()]))
}

pub fn category_encoding(layer: &Layer) -> Res<Built> {
    let width = layer.size("num_tokens")?;
    let kept = match (layer.text("output_mode")?, layer.dims()?) {
        ("one_hot", [kept @ .., Known(1)]) if !kept.is_empty() => kept,
        ("one_hot", all) => all,
        (_, [kept @ .., _]) => kept,
        _ => return Err(Fault::Unknown),
    };
    Ok(Built::giving([kept, &[width]].concat()))
}

/// Only its author's word tells its shape.
pub fn lambda(layer: &Layer) -> Res<Built> {
    let example = layer.stated_shape("output_shape")?;
    ensure_runs!(!layer.inputs.is_empty(), "it has no input");
    Ok(Built { macs: Unknown, ..dims::chain(&shape([batch(layer)?]), &example).into() })
}
