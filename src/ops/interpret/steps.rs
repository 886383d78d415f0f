//! To and from the steps of quantized tensors.

use crate::graph::{Graph, Node, Port};
use crate::ops::number::{narrow, view};
use crate::ops::{Res, invalid};
use crate::tensor::{DType, Quantization, Tensor, TensorHandle};

/// An argument is followed back through at most this many calls.
const DEEPEST: usize = 100;

/// How the tensor that `reader` takes from a port is quantized. For an argument, its caller tells.
pub fn quantization(reader: Node, mut port: Port) -> Res<Option<Quantization>> {
    let graph = reader.graph();
    if graph.dtype(port).is_none_or(DType::is_float) {
        return Ok(None);
    }
    for _ in 0..DEEPEST {
        let Some((node, slot)) = port.source().map(|id| graph.node(id)).zip(port.slot()) else { break };
        if !node.is_argument() {
            return Ok(node.kind().quantization(slot).transpose()?);
        }
        let call = graph.bodies().flat_map(|body| body.calls()).find(|call| call.1 == node.body().id());
        let Some(passed) = call.and_then(|call| node.first_argument(graph.node(call.0))) else { break };
        port = passed;
    }
    Ok(None)
}

/// What a tensor at this port stands for: itself, unless the port is quantized.
pub fn real_values(graph: &Graph, port: Port, tensor: &Tensor) -> Tensor {
    let real = |steps| dequantize(tensor, &steps).ok();
    own_quantization(graph, port).and_then(real).unwrap_or_else(|| tensor.clone())
}

/// The inverse of [`real_values`].
pub fn stored_values(graph: &Graph, port: Port, real: &Tensor) -> Tensor {
    let stored = |steps| quantize(real, &steps, graph.dtype(port)?).ok();
    let steps = own_quantization(graph, port).filter(|_| real.dtype().is_float());
    steps.and_then(stored).unwrap_or_else(|| real.clone())
}

/// How the tensor at a port is quantized, if it is.
pub fn own_quantization(graph: &Graph, port: Port) -> Option<Quantization> {
    quantization(graph.node(port.source()?), port).ok()?
}

pub fn dequantize(stored: &Tensor, quantization: &Quantization) -> Res<Tensor> {
    match quantization.uniform() {
        Some((scale, zero)) => {
            let reals = view::<f32>(stored)?.iter().map(|&step| (step - zero as f32) * scale).collect();
            Ok(Tensor::from_vec(stored.dims(), reals)?)
        }
        None => Ok(TensorHandle::new(stored.clone()).dequantized(quantization.clone())?.to_tensor()?),
    }
}

pub fn quantize(real: &Tensor, quantization: &Quantization, dtype: DType) -> Res<Tensor> {
    let (scale, zero) =
        quantization.uniform().ok_or_else(|| invalid("its result has more than one scale"))?;
    let (least, most) =
        dtype.integer_range().ok_or_else(|| invalid(format!("there is no kernel that rounds to {dtype}")))?;
    let step = |&value: &f32| ((value / scale).round() + zero as f32).clamp(least as f32, most as f32);
    narrow(view::<f32>(real)?.iter().map(step).collect(), dtype, real.dims().to_vec())
}

/// Rounds each run of `length` values to 8 bits of its own range, as LiteRT does with floats before it
/// multiplies them by quantized weights.
pub fn round_rows(values: &mut [f32], length: usize, is_asymmetric: bool) {
    for row in values.chunks_mut(length.max(1)) {
        let least = row.iter().copied().fold(0.0, f32::min);
        let most = row.iter().copied().fold(0.0, f32::max);
        let scale = if is_asymmetric { (most - least) / 255.0 } else { most.max(-least) / 127.0 };
        if scale.is_normal() {
            let zero = if is_asymmetric { (-128.0 - least / scale).round() } else { 0.0 };
            row.iter_mut().for_each(|value| {
                *value = ((zero + *value / scale).round().clamp(-128.0, 127.0) - zero) * scale
            });
        }
    }
}
