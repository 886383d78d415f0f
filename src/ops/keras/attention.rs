//! Layers that multiply their inputs with each other.

use super::layer::{Built, Layer};
use crate::ops::dims::{self, shape};
use crate::ops::{Fault, Res};
use crate::tensor::Dim::{self, Known, Unknown};
use crate::tensor::Shape;

pub fn dot(layer: &Layer) -> Res<Built> {
    let axes = layer.ints("axes")?;
    let side = |index: usize| {
        let mut rest = layer.input(index)?.dims().ok_or(Fault::Unknown)?.to_vec();
        let axis = dims::axis(*axes.get(index).or(axes.first()).ok_or(Fault::Unknown)?, rest.len())?;
        if axis == 0 { Err(Fault::Unknown) } else { Ok((rest.remove(axis), rest)) }
    };
    let (left, mut output) = side(0)?;
    let (right, rest) = side(1)?;
    output.extend(&rest[1..]);
    if output.len() == 1 {
        output.push(Known(1));
    }
    Ok(Built::giving(&output).costing(&[&output, &[dims::same(left, right)?]]))
}

/// The batch, the steps and the width of a sequence.
fn sequence(input: &Shape) -> Res<[Dim; 3]> {
    match input.dims() {
        None => Ok([Unknown; 3]),
        Some(dims) => dims.try_into().or(Err(Fault::Unknown)),
    }
}

pub fn attention(layer: &Layer) -> Res<Built> {
    let [batch, queries, width] = sequence(&shape(layer.dims()?))?;
    let [_, values, value_width] = sequence(layer.input(1)?)?;
    let mut built = Built::giving([batch, queries, value_width]);
    built.outputs.push(shape([batch, queries, values]));
    Ok(built.costing(&[&[batch, queries, values, width + value_width]]))
}

/// The sizes of attention with several heads.
struct Heads {
    queries: Dim,
    /// How many heads the keys and the values have.
    shared: Dim,
    key_width: Dim,
    value_width: Dim,
    /// The dims of each step of the output; by default, the query's width.
    output: Option<Vec<Dim>>,
}

pub fn multi_head(layer: &Layer) -> Res<Built> {
    let count = layer.size("num_heads")?;
    let key_width = layer.size("key_dim")?;
    let output = layer.get("output_shape").map(|_| layer.ints("output_shape")).transpose()?;
    let output = output.map(|sizes| sizes.iter().copied().map(Known).collect());
    let value_width = layer.size("value_dim").unwrap_or(key_width);
    attend(layer, Heads { queries: count, shared: count, key_width, value_width, output })
}

pub fn grouped_query(layer: &Layer) -> Res<Built> {
    let queries = layer.size("num_query_heads")?;
    let shared = layer.size("num_key_value_heads")?;
    let width = layer.size("head_dim")?;
    attend(layer, Heads { queries, shared, key_width: width, value_width: width, output: None })
}

fn attend(layer: &Layer, heads: Heads) -> Res<Built> {
    let split = |input: &Shape| match input.dims() {
        Some([rows @ .., width]) if rows.len() >= 2 => Ok((rows.to_vec(), *width)),
        _ => Err(Fault::Unknown),
    };
    let query = split(layer.argument("query", 0)?)?;
    let value = split(layer.argument("value", 1)?)?;
    let key = layer.argument("key", 2).map_or(Ok(value.clone()), split)?;
    let step = heads.output.unwrap_or_else(|| vec![query.1]);
    let mut built = Built::giving([&query.0[..], &step].concat());
    for (name, (rows, width), count, head_width) in [
        ("query", &query, heads.queries, heads.key_width),
        ("key", &key, heads.shared, heads.key_width),
        ("value", &value, heads.shared, heads.value_width),
    ] {
        let kernel = [*width, count, head_width];
        built = built.weight(format!("{name}/kernel"), kernel).weight(format!("{name}/bias"), &kernel[1..]);
        built = built.costing(&[rows, &kernel]);
    }
    let kernel = [&[heads.queries, heads.value_width], &step[..]].concat();
    built = built.weight("output/kernel", &kernel).weight("output/bias", &step).costing(&[&query.0, &kernel]);

    let axes = layer.ints("attention_axes").ok();
    let attends_to_all = axes.is_none_or(|axes| axes.len() + 1 == value.0.len());
    if !attends_to_all || layer.flag("use_gate") {
        return Ok(Built { macs: Unknown, ..built });
    }
    let scores = [&[query.0[0], heads.queries], &query.0[1..], &value.0[1..]].concat();
    built.outputs.push(shape(&scores));
    Ok(built.costing(&[&scores, &[heads.key_width + heads.value_width]]))
}
