//! The LSTM operators.

use super::operation::Operation;
use super::{one, steps};
use crate::ops::number::zeros;
use crate::ops::{Res, Value, ensure_runs, invalid, moves};
use crate::tensor::{DType, Tensor};

/// The product of some rows and the transpose of these weights.
fn times(it: &mut Operation, rows: &Tensor, weights: &str) -> Res<Tensor> {
    let mut rows = rows.clone();
    if it.is_quantized(weights) && !it.is_quantized("input") {
        let mut values = it.floats(&rows)?;
        steps::round_rows(&mut values, rows.dims()[1], it.flag("asymmetric_quantize_inputs"));
        rows = Tensor::from_vec(rows.dims(), values)?;
    }
    it.run("MatMul", [rows, it.input(weights)?], &[("transpose_b", true.into())])
}

/// Applies an op to `x` and an input, if the operator has that input.
fn with_optional(it: &mut Operation, op: &str, x: Tensor, name: &str) -> Res<Tensor> {
    match it.optional(name)? {
        Some(other) => it.run(op, [x, other], &[]),
        None => Ok(x),
    }
}

fn clipped(it: &Operation, x: Tensor, option: &str) -> Res<Tensor> {
    match it.attrs().float(option) {
        Ok(limit) if limit > 0.0 => it.map(&x, |x| x.clamp(-limit, limit)),
        _ => Ok(x),
    }
}

/// What one step starts from.
struct Step<'a> {
    input: &'a Tensor,
    output: &'a Tensor,
}

impl Step<'_> {
    /// A gate before its activation.
    fn gate(&self, it: &mut Operation, gate: &str, cell: &Tensor) -> Res<Tensor> {
        let fresh = times(it, self.input, &format!("input_to_{gate}_weights"))?;
        let carried = times(it, self.output, &format!("recurrent_to_{gate}_weights"))?;
        let mut sum = it.run("AddV2", [fresh, carried], &[])?;
        if let Some(peephole) = it.optional(&format!("cell_to_{gate}_weights"))? {
            let seen = it.run("Mul", [cell.clone(), peephole], &[])?;
            sum = it.run("AddV2", [sum, seen], &[])?;
        }
        if let Some(gain) = it.optional(&format!("{gate}_norm"))? {
            let mut values = it.floats(&sum)?;
            values.chunks_mut(gain.len().max(1)).for_each(standardize);
            sum = it.run("Mul", [Tensor::from_vec(sum.dims(), values)?, gain], &[])?;
        }
        let bias = if gate == "cell" { "cell_bias".into() } else { format!("{gate}_gate_bias") };
        with_optional(it, "AddV2", sum, &bias)
    }

    fn share(&self, it: &mut Operation, gate: &str, cell: &Tensor) -> Res<Tensor> {
        let sum = self.gate(it, gate, cell)?;
        it.run("Sigmoid", [sum], &[])
    }

    /// The next output and cell.
    fn take(&self, it: &mut Operation, cell: Tensor) -> Res<(Tensor, Tensor)> {
        let kept = self.share(it, "forget", &cell)?;
        let admitted = match it.position("input_to_input_weights") {
            Some(_) => self.share(it, "input", &cell)?,
            None => it.map(&kept, |kept| 1.0 - kept)?,
        };
        let candidate = self.gate(it, "cell", &cell)?;
        let candidate = it.activate(candidate)?;
        let parts = [it.run("Mul", [cell, kept], &[])?, it.run("Mul", [candidate, admitted], &[])?];
        let cell = it.run("AddV2", parts, &[])?;
        let cell = clipped(it, cell, "cell_clip")?;

        let parts = [self.share(it, "output", &cell)?, it.activate(cell.clone())?];
        let mut output = it.run("Mul", parts, &[])?;
        if it.position("projection_weights").is_some() {
            output = times(it, &output, "projection_weights")?;
            output = with_optional(it, "AddV2", output, "projection_bias")?;
            output = clipped(it, output, "proj_clip")?;
        }
        ensure_runs!(output.dims() == self.output.dims(), "its weights do not suit its state");
        Ok((output, cell))
    }
}

fn standardize(row: &mut [f32]) {
    let mean = row.iter().sum::<f32>() / row.len() as f32;
    let variance = row.iter().map(|x| (x - mean) * (x - mean)).sum::<f32>() / row.len() as f32;
    row.iter_mut().for_each(|x| *x = (*x - mean) / (variance + 1e-8).sqrt());
}

/// A state as a matrix. One of zeros takes whatever batch the input has.
fn state(it: &Operation, name: &str, dims: [usize; 2]) -> Res<Tensor> {
    let given = it.input(name)?;
    it.machine.afford_tensor(DType::FLOAT, &dims)?;
    match it.floats(&given)?.iter().all(|&value| value == 0.0) {
        true => zeros(DType::FLOAT, dims.into()),
        false => Ok(given.reshaped(dims)?),
    }
}

pub fn lstm(it: &mut Operation) -> Res<Vec<Value>> {
    ensure_runs!(it.attrs().str("kernel_type") != Ok("BASIC"), "there is no kernel for the basic LSTM");
    let input = it.input("input")?;
    let is_batch_first = input.dims().len() == 3 && !it.flag("time_major");
    let swapped = |it: &mut Operation, x| it.run("Transpose", [x, Tensor::new([1, 0, 2])?], &[]);
    let by_time = if is_batch_first { swapped(it, input.clone())? } else { input.clone() };
    let (length, batch, features) = match *by_time.dims() {
        [batch, features] => (1, batch, features),
        [length, batch, features] => (length, batch, features),
        _ => return Err(invalid("its input must have two or three dims")),
    };
    let &[cells, width] = it.input("recurrent_to_output_weights")?.dims() else {
        return Err(invalid("its recurrent weights must be matrices"));
    };
    let mut output = state(it, "output_state", [batch, width])?;
    let mut cell = state(it, "cell_state", [batch, cells])?;
    it.machine.afford_tensor(DType::DOUBLE, &[length, batch, width])?;
    let mut outputs = Vec::with_capacity(length * batch * width);
    for time in (0..length).take_while(|_| batch * features > 0) {
        let now = moves::take(&by_time, &[time], batch * features, vec![batch, features])?;
        (output, cell) = Step { input: &now, output: &output }.take(it, cell)?;
        outputs.extend(it.floats(&output)?);
    }
    it.store("output_state", output)?;
    it.store("cell_state", cell)?;
    let dims = &[length, batch, width][3 - input.dims().len()..];
    let outputs = Tensor::from_vec(dims, outputs)?;
    one(if is_batch_first { swapped(it, outputs)? } else { outputs })
}
