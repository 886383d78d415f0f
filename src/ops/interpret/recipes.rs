//! Each operator in terms of TensorFlow's ops.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::operation::Operation;
use super::{Recipe, one, recurrent, steps};
use crate::catalog::lite::{self, STATE_OP};
use crate::ops::number::{view, zeros};
use crate::ops::{Res, Value, cast, ensure_runs, invalid, moves};
use crate::proto::AttrValue;
use crate::tensor::{DType, Tensor};

/// The operators whose results have the steps of their inputs, or that take no notice of steps.
pub fn only_moves(op: &str) -> bool {
    const OPS: &str = "RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE SLICE STRIDED_SLICE SPLIT SPLIT_V UNPACK PACK TILE GATHER
        GATHER_ND EMBEDDING_LOOKUP REVERSE_V2 BROADCAST_TO MIRROR_PAD SPACE_TO_DEPTH DEPTH_TO_SPACE BATCH_TO_SPACE_ND
        SHAPE RANK CAST BITCAST FILL DENSIFY ARG_MAX ARG_MIN READ_VARIABLE ASSIGN_VARIABLE";
    OPS.split_ascii_whitespace().any(|own| own == op)
}

/// The recipe of an operator that is not simply its twin.
pub fn own(op: &str) -> Option<Recipe> {
    Some(match op {
        "CONV_2D" | "DEPTHWISE_CONV_2D" | "CONV_3D" => convolve,
        "TRANSPOSE_CONV" => convolve_transposed,
        "FULLY_CONNECTED" => fully_connected,
        "BATCH_MATMUL" => |it| {
            let last = it.input("x")?.dims().last().copied().unwrap_or(1);
            let x = facing_weights(it, ["x", "y"], last, it.flag("asymmetric_quantize_inputs"))?;
            it.run_like("BatchMatMulV2", vec![x.into(), it.input("y")?.into()], &[])
        },
        "MAX_POOL_2D" | "AVERAGE_POOL_2D" | "L2_POOL_2D" => pool,
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" => recurrent::lstm,
        STATE_OP => |it| {
            let stated = it.attrs().shapes("_output_shapes")?.pop().unwrap_or_default();
            let dims = stated.dims().unwrap_or_default().iter().map(|dim| dim.known().unwrap_or(1) as usize);
            let dims: Vec<_> = dims.collect();
            it.machine.afford_tensor(DType::DOUBLE, &dims)?;
            one(zeros(it.output_dtype(0)?, dims)?)
        },
        "QUANTIZE" | "DEQUANTIZE" | "DENSIFY" => |it| {
            let x = it.input("x")?;
            it.machine.afford_tensor(DType::DOUBLE, x.dims())?;
            one(cast(&x, it.output_dtype(0)?)?)
        },
        "FAKE_QUANT" => |it| renamed(it, "FakeQuantWithMinMaxArgs"),
        "BITCAST" => |it| renamed(it, "Bitcast"),
        "LOG_SOFTMAX" => |it| renamed(it, "LogSoftmax"),
        "READ_VARIABLE" => |it| renamed(it, "ReadVariableOp"),
        "ASSIGN_VARIABLE" => |it| renamed(it, "AssignVariableOp"),
        "LOCAL_RESPONSE_NORMALIZATION" => {
            |it| it.run_like("LRN", it.inputs.clone(), &[("depth_radius", it.attrs().int("radius")?.into())])
        }
        "SOFTMAX" => |it| {
            let beta = it.attrs().float("beta")?;
            let scaled = it.map(&it.input("x")?, |x| x * beta)?;
            one(it.run("Softmax", [scaled], &[])?)
        },
        "RELU_N1_TO_1" => |it| one(it.map(&it.input("x")?, |x| x.clamp(-1.0, 1.0))?),
        "RELU_0_TO_1" => |it| one(it.map(&it.input("x")?, |x| x.clamp(0.0, 1.0))?),
        "HARD_SWISH" => |it| one(it.map(&it.input("x")?, |x| x * (x + 3.0).clamp(0.0, 6.0) / 6.0)?),
        "GELU" => gelu,
        "PRELU" => |it| {
            let x = it.input("x")?;
            let below = it.map(&x, |x| x.min(0.0))?;
            let below = it.run("Mul", [below, it.input("alpha")?], &[])?;
            let above = it.run("Relu", [x], &[])?;
            one(it.run("AddV2", [above, below], &[])?)
        },
        "L2_NORMALIZATION" => normalize,
        "CONCATENATION" => |it| {
            let inputs = with_axis(it)?;
            let joined = it.run_like("ConcatV2", inputs, &[])?;
            activated(it, joined)
        },
        "GATHER" => |it| it.run_like("GatherV2", with_axis(it)?, &[]),
        "EMBEDDING_LOOKUP" => |it| one(it.run("Gather", [it.input("params")?, it.input("ids")?], &[])?),
        "RESHAPE" => |it| {
            let given = it.optional("shape")?.filter(|shape| shape.dims().len() == 1);
            let stated = || Ok::<_, crate::ops::Fault>(Tensor::new(it.attrs().ints("new_shape")?.to_vec())?);
            let shape = given.map_or_else(stated, Ok)?;
            it.run_like("Reshape", it.inputs.iter().take(1).cloned().chain([shape.into()]).collect(), &[])
        },
        "PAD" | "PADV2" => |it| match it.optional("constant_values")? {
            Some(value) => {
                one(it.run("PadV2", [it.input("input")?, it.input("paddings")?, value.reshaped([])?], &[])?)
            }
            None => renamed(it, "Pad"),
        },
        "DYNAMIC_UPDATE_SLICE" => update_slice,
        "NON_MAX_SUPPRESSION_V4" => |it| suppress(it, "NonMaxSuppressionV4"),
        "NON_MAX_SUPPRESSION_V5" => |it| suppress(it, "NonMaxSuppressionV5"),
        _ => return None,
    })
}

fn renamed(it: &mut Operation, op: &str) -> Res<Vec<Value>> {
    let inputs = std::mem::take(&mut it.inputs);
    it.run_like(op, inputs, &[])
}

fn suppress(it: &mut Operation, op: &str) -> Res<Vec<Value>> {
    it.run_like(op, it.inputs.clone(), &[("pad_to_max_output_size", true.into())])
}

pub fn as_twin(it: &mut Operation) -> Res<Vec<Value>> {
    ensure_runs!(!it.flag("offset"), "there is no kernel for a slice whose end is its length");
    // LiteRT takes a vector of one for a scalar.
    let takes_axes = it.node.op() == "REVERSE_V2";
    for name in ["axis", "k", "num_segments"].into_iter().filter(|_| !takes_axes) {
        if let Some((position, single)) =
            it.position(name).zip(it.optional(name)?.filter(|given| given.len() == 1))
        {
            it.inputs[position] = single.reshaped([])?.into();
        }
    }
    let outputs = renamed(it, lite::twin(it.node.op()).unwrap_or_default())?;
    activated(it, outputs)
}

fn activated(it: &mut Operation, mut outputs: Vec<Value>) -> Res<Vec<Value>> {
    if it.attrs().get("fused_activation_function").is_none() {
        return Ok(outputs);
    }
    let only = outputs.pop().unwrap_or_default().tensor()?.clone();
    one(it.activate(only)?)
}

fn with_axis(it: &Operation) -> Res<Vec<Value>> {
    let axis = Tensor::new(it.attrs().int("axis").unwrap_or(0) as i32)?;
    Ok(it.inputs.iter().cloned().chain([axis.into()]).collect())
}

/// An input as it is multiplied by some weights. If only those are quantized, each `row` of it is rounded.
fn facing_weights(
    it: &Operation,
    [input, weights]: [&str; 2],
    row: usize,
    is_asymmetric: bool,
) -> Res<Tensor> {
    let x = it.input(input)?;
    if it.is_quantized(input) || !it.is_quantized(weights) {
        return Ok(x);
    }
    let mut values = it.floats(&x)?;
    steps::round_rows(&mut values, row, is_asymmetric);
    Ok(Tensor::from_vec(x.dims(), values)?)
}

fn with_bias(it: &mut Operation, mut sums: Tensor) -> Res<Vec<Value>> {
    if let Some(bias) = it.optional("bias")? {
        sums = it.run("AddV2", [sums, bias.reshaped([bias.len()])?], &[])?;
    }
    one(it.activate(sums)?)
}

/// The strides, dilations and padding of a window over these axes.
fn window(it: &Operation, axes: &[&str]) -> Res<Vec<(&'static str, AttrValue)>> {
    let per_axis = |name: &dyn Fn(&str) -> String| {
        let own: Vec<_> = axes.iter().map(|axis| it.attrs().int(&name(axis)).unwrap_or(1)).collect();
        AttrValue::from(&[&[1], &own[..], &[1]].concat()[..])
    };
    Ok(vec![
        ("strides", per_axis(&|axis| format!("stride_{axis}"))),
        ("dilations", per_axis(&|axis| format!("dilation_{axis}_factor"))),
        ("padding", it.attrs().str("padding")?.into()),
    ])
}

/// A filter of four dims with its axes in another order.
fn reordered(it: &mut Operation, order: [i32; 4]) -> Res<Tensor> {
    it.run("Transpose", [it.input("filter")?, Tensor::new(order)?], &[])
}

fn convolve(it: &mut Operation) -> Res<Vec<Value>> {
    let dims = it.input("input")?.dims().to_vec();
    let filter = it.input("filter")?;
    let has_one_scale = it.scales.get(1).and_then(|scale| scale.as_ref()?.uniform()).is_some();
    let is_asymmetric = !has_one_scale || it.node.op() != "CONV_2D";
    let input = facing_weights(it, ["input", "filter"], dims.iter().skip(1).product(), is_asymmetric)?;
    let plane = window(it, &["h", "w"])?;
    let sums = match (it.node.op(), &dims[..], filter.dims()) {
        ("CONV_3D", ..) => it.run("Conv3D", [input, filter], &window(it, &["d", "h", "w"])?)?,
        ("CONV_2D", ..) => {
            let filter = reordered(it, [1, 2, 3, 0])?;
            it.run("Conv2D", [input, filter], &plane)?
        }
        (_, &[_, _, _, channels @ (1..)], &[1, height, width, made]) => {
            let filter = filter.reshaped([height, width, channels, made / channels])?;
            it.run("DepthwiseConv2dNative", [input, filter], &plane)?
        }
        _ => return Err(invalid("its input and its filter must have four dims")),
    };
    with_bias(it, sums)
}

fn convolve_transposed(it: &mut Operation) -> Res<Vec<Value>> {
    let row = it.input("input")?.dims().iter().skip(1).product();
    let input = facing_weights(it, ["input", "filter"], row, true)?;
    let filter = reordered(it, [1, 2, 0, 3])?;
    let sums =
        it.run("Conv2DBackpropInput", [it.input("output_shape")?, filter, input], &window(it, &["h", "w"])?)?;
    with_bias(it, sums)
}

fn fully_connected(it: &mut Operation) -> Res<Vec<Value>> {
    let format = it.attrs().str("weights_format").unwrap_or("DEFAULT");
    ensure_runs!(format == "DEFAULT", "there is no kernel for weights in the format {format}");
    let filter = it.input("filter")?;
    let &[units, taken @ (1..)] = filter.dims() else { return Err(invalid("its filter must be a matrix")) };
    let input = facing_weights(it, ["input", "filter"], taken, it.flag("asymmetric_quantize_inputs"))?;
    let rows = input.reshaped([input.len() / taken, taken])?;
    let sums = it.run("MatMul", [rows, filter], &[("transpose_b", true.into())])?;
    match input.dims().split_last().filter(|_| it.flag("keep_num_dims")) {
        Some((_, leading)) => with_bias(it, sums.reshaped([leading, &[units]].concat())?),
        None => with_bias(it, sums),
    }
}

fn pool(it: &mut Operation) -> Res<Vec<Value>> {
    let size = [1, it.attrs().int("filter_height")?, it.attrs().int("filter_width")?, 1];
    let mut settings = window(it, &["h", "w"])?;
    settings.push(("ksize", size[..].into()));
    let input = it.input("input")?;
    let pooled = match (it.node.op(), it.scales.first().and_then(|scale| scale.as_ref()?.uniform())) {
        ("MAX_POOL_2D", _) => it.run("MaxPool", [input], &settings)?,
        ("L2_POOL_2D", _) => {
            let mean = it.run("AvgPool", [it.map(&input, |x| x * x)?], &settings)?;
            it.map(&mean, f32::sqrt)?
        }
        // Means often fall halfway between two steps, and then the sign of the stored integer decides.
        (_, Some((scale, zero))) => {
            let mean =
                it.run("AvgPool", [it.map(&input, |x| (x / scale).round() + zero as f32)?], &settings)?;
            it.map(&mean, |x| (x.round() - zero as f32) * scale)?
        }
        (_, None) => it.run("AvgPool", [input], &settings)?,
    };
    one(it.activate(pooled)?)
}

fn gelu(it: &mut Operation) -> Res<Vec<Value>> {
    let x = it.input("x")?;
    let curve = if it.flag("approximate") {
        it.run("Tanh", [it.map(&x, |x| FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x))?], &[])?
    } else {
        it.run("Erf", [it.map(&x, |x| x * FRAC_1_SQRT_2)?], &[])?
    };
    one(it.run("Mul", [it.map(&curve, |y| (y + 1.0) / 2.0)?, x], &[])?)
}

fn normalize(it: &mut Operation) -> Res<Vec<Value>> {
    const SHORTEST: f32 = 1e-6;
    let input = it.input("input")?;
    let mut values = it.floats(&input)?;
    for row in values.chunks_mut(input.dims().last().map_or(1, |&size| size.max(1))) {
        let length = row.iter().map(|x| x * x).sum::<f32>().sqrt().max(SHORTEST);
        row.iter_mut().for_each(|x| *x /= length);
    }
    one(Tensor::from_vec(input.dims(), values)?)
}

/// A start that would put the update past the end is moved back.
fn update_slice(it: &mut Operation) -> Res<Vec<Value>> {
    let input = it.input("input")?;
    let update = it.input("update")?;
    let start = view::<i64>(&it.input("start_indices")?)?.into_owned();
    let spare: Option<Vec<_>> =
        input.dims().iter().zip(update.dims()).map(|(whole, part)| whole.checked_sub(*part)).collect();
    let spare = spare.filter(|_| [update.dims().len(), start.len()] == [input.dims().len(); 2]);
    let spare = spare.ok_or_else(|| invalid("its update does not fit in its input"))?;
    let begin: Vec<_> =
        start.iter().zip(spare).map(|(&start, spare)| (start.max(0) as usize).min(spare)).collect();
    it.machine.afford(Value::from(input.clone()).bytes())?;
    let strides = moves::strides(input.dims());
    one(moves::place(input, &update, moves::offset(&begin, &strides), &strides)?)
}
