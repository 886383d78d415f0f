//! Layers that go through a sequence step by step, and the wrappers around them.

use super::layer::{Built, Layer};
use super::spatial::{Images, Window};
use crate::catalog::keras::{Cell, Family};
use crate::ops::dims::{self, shape};
use crate::ops::{Fault, Res};
use crate::tensor::Dim::{self, Known, Unknown};
use crate::tensor::Shape;

/// The rule for a wrapped layer.
type Build = fn(&Layer) -> Res<Built>;

/// One step of a cell with these settings. Its output has the shape of each of its states.
fn step(settings: &Layer, cell: Cell, given: &[Dim]) -> Res<Built> {
    let gates = Known(match cell {
        Cell::Simple => 1,
        Cell::Gru => 3,
        Cell::Lstm | Cell::ConvLstm(_) => 4,
    });
    let (state, places, kernel, recurrent) = if let Cell::ConvLstm(rank) = cell {
        let input = Images::new(settings, given)?;
        let window = Window::of(settings, "kernel_size", rank)?;
        let filters = settings.size("filters")?;
        let state = window.over(&input)?.with_channels(filters);
        let kernel = |channels| window.kernel(channels, gates * filters);
        (state.dims(), state.places(), kernel(input.channels), kernel(filters))
    } else {
        let &[batch, width] = given else { return Err(Fault::Unknown) };
        let units = settings.size("units")?;
        let kernel = |width| vec![width, gates * units];
        (vec![batch, units], batch, kernel(width), kernel(units))
    };
    let all_gates = kernel[kernel.len() - 1];
    let bias = match settings.class.starts_with("CuDNN") {
        true => vec![Known(2) * all_gates],
        false if settings.flag("reset_after") => vec![Known(2), all_gates],
        false => vec![all_gates],
    };
    let built = Built::giving(state).costing(&[&[places], &kernel]).costing(&[&[places], &recurrent]);
    Ok(built.weight("kernel", kernel).weight("recurrent_kernel", recurrent).weight("bias", bias))
}

/// Runs cells, one on top of another, over a layer's input. Each has the prefix of its weights' names.
fn run(layer: &Layer, cells: &[(String, &Layer, Cell)]) -> Res<Built> {
    let rank = if let Some((.., Cell::ConvLstm(rank))) = cells.first() { rank + 3 } else { 3 };
    let mut current = layer.ranked(rank)?.to_vec();
    let time_axis = usize::from(!layer.flag("time_major"));
    let steps = current.remove(time_axis);
    let mut built = Built::from(Shape::UNKNOWN);
    for (prefix, settings, cell) in cells {
        let Built { outputs, weights, macs } = step(settings, *cell, &current)?;
        current = outputs[0].dims().unwrap_or_default().into();
        built.outputs.extend(std::iter::repeat_n(shape(&current), cell.states()));
        built.weights.extend(weights.into_iter().map(|(name, shape)| (format!("{prefix}{name}"), shape)));
        built = built.costing(&[&[steps, macs]]);
    }
    if layer.flag("return_sequences") {
        current.insert(time_axis, steps);
    }
    built.outputs[0] = shape(current);
    Ok(built)
}

pub fn recurrent(layer: &Layer, settings: &Layer, cell: Cell) -> Res<Built> {
    run(layer, &[(String::new(), settings, cell)])
}

pub fn rnn(layer: &Layer) -> Res<Built> {
    let settings = layer.inner("cell")?;
    if let Some(cell) = Cell::of(settings.class) {
        return recurrent(layer, &settings, cell);
    }
    let stack: Vec<_> = (0..).map_while(|index| settings.inner(&format!("cells.{index}")).ok()).collect();
    let cells =
        stack.iter().enumerate().map(|(index, one)| Some((format!("{index}/"), one, Cell::of(one.class)?)));
    let cells: Option<Vec<_>> = cells.collect();
    let is_stack = settings.class == "StackedRNNCells" && !stack.is_empty();
    run(layer, &cells.filter(|_| is_stack).ok_or(Fault::Unknown)?)
}

pub fn bidirectional(layer: &Layer, build: Build) -> Res<Built> {
    let inner = layer.inner("layer")?;
    if !matches!(Family::of(inner.class), Family::Recurrent(_) | Family::Rnn) {
        return Err(Fault::Unknown);
    }
    let forward = build(&inner)?;
    let backward =
        layer.inner("backward_layer").map_or_else(|_| Ok(forward.clone()), |inner| build(&inner))?;
    let results = [&forward, &backward].map(|side| side.outputs[0].clone());
    let mut outputs = match layer.text("merge_mode") {
        Ok("concat") => super::features::concatenate(results.iter(), -1)?.outputs,
        Ok(_) => results[..1].into(),
        Err(_) => results.into(),
    };
    let macs = forward.macs + backward.macs;
    let mut weights = Vec::new();
    for (direction, side) in [("forward", forward), ("backward", backward)] {
        outputs.extend(side.outputs.into_iter().skip(1));
        weights.extend(side.weights.into_iter().map(|(name, shape)| (format!("{direction}/{name}"), shape)));
    }
    Ok(Built { outputs, weights, macs })
}

/// The steps of a sequence, as one large batch.
fn merge_steps(sequence: &Shape) -> Shape {
    let leading = sequence.dims().and_then(|dims| dims.get(..2));
    dims::chain(&shape([leading.map_or(Unknown, dims::product)]), &dims::skip(sequence, 2))
}

/// What was computed for each step of `sequence`, as a sequence again.
fn split_steps(sequence: &Shape, merged: &Shape) -> Shape {
    let leading = sequence.dims().and_then(|dims| dims.get(..2));
    dims::chain(&shape(leading.unwrap_or(&[Unknown; 2])), &dims::skip(merged, 1))
}

/// Around a whole model it is two nodes, one before that model's layers and one after them.
pub fn time_distributed(layer: &Layer, build: Build) -> Res<Built> {
    let sequence = layer.input(0)?;
    let split = |merged: &[Shape]| merged.iter().map(|shape| split_steps(sequence, shape)).collect();
    let merged = layer.inputs.iter().map(merge_steps).collect();
    match layer.text("steps") {
        Ok("merge") => Ok(Built { outputs: merged, ..Shape::UNKNOWN.into() }),
        Ok("split") => Ok(Built { outputs: split(&layer.inputs[1..]), ..Shape::UNKNOWN.into() }),
        _ => {
            let mut inner = layer.inner("layer")?;
            inner.inputs = merged;
            build(&inner).map(|built| Built { outputs: split(&built.outputs), ..built })
        }
    }
}
