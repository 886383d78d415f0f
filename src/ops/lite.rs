//! The shapes and costs of TFLite's operators. Most have a twin among TensorFlow's ops, whose rule they use.
//!
//! A conflict here is one that LiteRT refuses when it prepares the operator.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::dims::{self, Dims, shape};
use super::families::{arrange, linalg};
use super::fold::fold;
use super::table::{Row, each, find, like, named, op};
use super::{Fact, Fault, Res, Site, View, conflict, ensure_imports};
use crate::catalog::lite::{self, Count, dtype_attr};
use crate::proto::op_def::ArgDef;
use crate::schema::Release;
use crate::tensor::Dim::{self, Known};
use crate::tensor::{DType, Shape, Tensor};

static ROWS: &[Row] = &[
    op("CONV_2D", |site| convolution(site, 4, 3, 0)).costs(|site| per_output(site, 1..4)),
    op("DEPTHWISE_CONV_2D", depthwise).costs(|site| per_output(site, 1..3)),
    op("CONV_3D", |site| convolution(site, 5, 3, 4)).costs(|site| per_output(site, 0..4)),
    op("TRANSPOSE_CONV CONV_3D_TRANSPOSE", |site| site.shape_from_value(0)).costs(transposed_cost),
    op("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", pool),
    op("FULLY_CONNECTED", fully_connected).costs(|site| per_output(site, 1..2)),
    each("BATCH_MATMUL", as_twin).costs(|site| {
        let outputs = &mut site.outputs.to_vec();
        linalg::cost(&Site { op: "BatchMatMulV2", outputs, ..*site })
    }),
    each("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", |site| recurrent(site, "recurrent_to_output_weights"))
        .costs(recurrent_cost),
    each("RNN UNIDIRECTIONAL_SEQUENCE_RNN", |site| recurrent(site, "recurrent_weights"))
        .costs(recurrent_cost),
    each("BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN SVDF", |site| recurrent(site, ""))
        .costs(recurrent_cost),
    like("STABLEHLO_CONVOLUTION STABLEHLO_DOT_GENERAL", "-> _").costs(|_| None),
    like("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH GELU SOFTMAX LOG_SOFTMAX FAKE_QUANT", "A -> A"),
    like("QUANTIZE DEQUANTIZE DENSIFY L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION", "A -> A"),
    like("DYNAMIC_UPDATE_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_SCATTER STABLEHLO_CONVERT", "A -> A"),
    op("PRELU", |site| dims::broadcast(site.shape(0), site.shape(1))),
    each("ADD SUB MUL DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE", arithmetic),
    each("CONCATENATION", concatenation),
    each("GATHER", |site| with_axis(site, "GatherV2")),
    op("EMBEDDING_LOOKUP", |site| Ok(dims::chain(site.shape(0), &dims::skip(site.shape(1), 1)))),
    each("RESHAPE", reshape),
    each("TFLite_Detection_PostProcess", detections),
    each("UNSORTED_SEGMENT_PROD", segment_products),
    each("PAD PADV2", |site| as_op(site, "Pad", &site.inputs[..2])),
    like("HASHTABLE_FIND", "_ A -> A"),
];

static BY_TWIN: Row = each("", as_twin);
/// A custom op may do any amount of arithmetic.
static OPAQUE: Row = each("", as_twin).costs(|_| None);

/// The row of an operator.
pub(super) fn row(op: &str) -> &'static Row {
    static BY_NAME: LazyLock<HashMap<&str, &Row>> = LazyLock::new(|| named(ROWS).collect());
    let may_cost =
        |twin| find(twin).is_some_and(Row::has_cost) || crate::catalog::has_uncounted_products(twin);
    match BY_NAME.get(op) {
        Some(row) => row,
        None if !lite::is_known(op) && lite::twin(op).is_none_or(may_cost) => &OPAQUE,
        None => &BY_TWIN,
    }
}

fn as_twin(site: &mut Site) -> Res<()> {
    // With this option, a slice's end is its length.
    let twin = lite::twin(site.op).filter(|_| !site.flag("offset")).ok_or(Fault::Unknown)?;
    as_op(site, twin, site.inputs)
}

/// Applies the rule of one of TensorFlow's ops. LiteRT takes more than TensorFlow does, so where that
/// rule objects the outputs are only unknown.
fn as_op(site: &mut Site, op: &str, inputs: &[&Fact]) -> Res<()> {
    let (row, def) = find(op).zip(Release::newest().op(op)).ok_or(Fault::Unknown)?;
    let fits = |args: &[ArgDef], count: usize| {
        let has_lists = args.iter().any(|arg| !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty());
        count == args.len() || has_lists && count > args.len()
    };
    if !fits(&def.input_arg, inputs.len()) || !fits(&def.output_arg, site.outputs.len()) {
        return Err(Fault::Unknown);
    }
    let mut outputs = site.outputs.to_vec();
    let attrs = site.attrs.with_op(def);
    let mut twin = Site { op, attrs, inputs, outputs: &mut outputs, view: View::Precise, producer: i32::MAX };
    row.apply(&mut twin).map_err(|_| Fault::Unknown)?;
    if site.attrs.str(lite::ACTIVATION_ATTR).unwrap_or("NONE") == "NONE" {
        fold(row, &mut twin);
    }
    site.outputs.clone_from_slice(&outputs);
    Ok(())
}

/// As [`as_op`], for an op that takes as its last input what the operator has as an option.
fn with_axis(site: &mut Site, op: &str) -> Res<()> {
    let axis = Fact::of(&Tensor::new(site.attrs.int("axis").unwrap_or(0))?);
    let inputs: Vec<_> = site.inputs.iter().copied().chain([&axis]).collect();
    as_op(site, op, &inputs)
}

fn reshape(site: &mut Site) -> Res<()> {
    if site.inputs.len() == 2 && site.shape(1).rank().is_none_or(|rank| rank == 1) {
        if let (Some(count), Some(sizes)) = (site.shape(0).elements(), site.ints(1))
            && let Some(wanted) =
                sizes.iter().try_fold(1u64, |all, &size| all.checked_mul(size.try_into().ok()?))
        {
            ensure_imports!(count == wanted, "{count} elements cannot take the shape {sizes:?}");
        }
        return as_op(site, "Reshape", site.inputs);
    }
    let sizes = site.attrs.ints("new_shape")?;
    let wanted = Fact::of(&Tensor::from_vec(vec![sizes.len()], sizes.to_vec())?);
    as_op(site, "Reshape", &[site.input(0), &wanted])
}

/// The converter merges the axes of an einsum's operand by multiplying runs of its shape.
fn segment_products(site: &mut Site) -> Res<()> {
    let products = || {
        let sizes = site.input(0).value.as_deref().filter(|_| site.input(0).dtype == DType::INT32)?;
        let segments = site.ints(1).filter(|segments| segments.len() == sizes.len())?;
        let count = usize::try_from(site.int(2)?).ok().filter(|&count| count <= sizes.len())?;
        let mut products = vec![Known(1); count];
        for (size, segment) in sizes.iter().zip(segments) {
            let product = products.get_mut(usize::try_from(segment).ok()?)?;
            *product = *product * size.to_dim();
        }
        Some(products)
    };
    match (products(), &mut *site.outputs) {
        (Some(products), [output]) => {
            output.shape = Shape::known(&[products.len()]);
            output.value = Some(products.into_iter().map(Into::into).collect());
            Ok(())
        }
        _ => as_twin(site),
    }
}

/// The boxes, classes and scores that an SSD finds, and their number. Old files state no shapes for them.
fn detections(site: &mut Site) -> Res<()> {
    let count =
        Known(site.attrs.int("max_detections")?) * Known(site.attrs.int("max_classes_per_detection")?);
    let count = dims::unless_negative(count);
    let one = Known(1);
    let shapes = [&[one, count, Known(4)][..], &[one, count], &[one, count], &[one]];
    site.outputs.iter_mut().zip(shapes).for_each(|(output, dims)| output.shape = shape(Dims::from(dims)));
    Ok(())
}

fn same_dtypes(site: &Site, others: impl Iterator<Item = DType>) -> Res<()> {
    let first = site.input(0).dtype;
    match others.filter(|dtype| dtype.is_valid()).find(|&dtype| dtype != first && first.is_valid()) {
        Some(other) => Err(conflict!("its tensors must have one type, and are {first} and {other}")),
        None => Ok(()),
    }
}

fn arithmetic(site: &mut Site) -> Res<()> {
    same_dtypes(site, site.inputs.iter().map(|input| input.dtype))?;
    dims::broadcast(site.shape(0), site.shape(1))?;
    as_twin(site)
}

fn concatenation(site: &mut Site) -> Res<()> {
    same_dtypes(site, site.inputs.iter().copied().chain(&*site.outputs).map(|tensor| tensor.dtype))?;
    let parts: Vec<_> = site.inputs.iter().map(|input| &input.shape).collect();
    if parts.iter().all(|part| part.rank() > Some(0)) {
        arrange::join_shapes(&parts, Some(site.attrs.int("axis").unwrap_or(0)))?;
    }
    with_axis(site, "ConcatV2")
}

/// The places that a window takes along the axis that options call `d`, `h` or `w`.
fn places(site: &Site, axis: &str, length: Dim, size: Dim) -> Res<Dim> {
    let stride = site.attrs.int(&format!("stride_{axis}")).unwrap_or(0);
    let dilation = site.attrs.int(&format!("dilation_{axis}_factor")).unwrap_or(1);
    ensure_imports!(stride > 0, "stride_{axis} must be positive, and is {stride}");
    ensure_imports!(dilation > 0, "dilation_{axis}_factor must be positive, and is {dilation}");
    let lost =
        if site.attrs.str("padding") == Ok("VALID") { (size - Known(1)) * Known(dilation) } else { Known(0) };
    Ok(dims::unless_negative((length - lost + Known(stride - 1)).floor_div(Known(stride))))
}

/// The shape of a result that has these channels, for a window of these sizes.
fn slid(site: &Site, input: &[Dim], window: &[Dim], channels: Dim) -> Res<Shape> {
    same_dtypes(site, site.outputs.iter().map(|output| output.dtype))?;
    let mut out = Dims::from(input);
    for (index, axis) in ["d", "h", "w"][3 - window.len()..].iter().enumerate() {
        out[index + 1] = places(site, axis, input[index + 1], window[index])?;
    }
    out[input.len() - 1] = channels;
    Ok(shape(out))
}

fn convolution(site: &Site, rank: usize, inputs_axis: usize, outputs_axis: usize) -> Res<Shape> {
    let input = dims::ranked(site.shape(0), rank)?;
    let filter = dims::ranked(site.shape(1), rank)?;
    if let (Known(given), Known(taken)) = (input[rank - 1], filter[inputs_axis]) {
        ensure_imports!(
            taken > 0 && given % taken == 0,
            "the input has {given} channels, and the filter takes {taken}"
        );
    }
    has_bias_for(site, filter[outputs_axis])?;
    slid(site, &input, if outputs_axis == 0 { &filter[1..3] } else { &filter[..3] }, filter[outputs_axis])
}

fn depthwise(site: &Site) -> Res<Shape> {
    let input = site.ranked::<4>(0)?;
    let filter = site.ranked::<4>(1)?;
    if let (Known(given), Known(made)) = (input[3], filter[3]) {
        ensure_imports!(
            given > 0 && made % given == 0,
            "the filter's {made} channels are no multiple of the input's {given}"
        );
    }
    has_bias_for(site, filter[3])?;
    slid(site, &input, &filter[1..3], filter[3])
}

fn has_bias_for(site: &Site, channels: Dim) -> Res<()> {
    if let (Some(count), Known(channels)) = (site.shape(2).elements(), channels) {
        ensure_imports!(count == channels as u64, "the bias has {count} values for {channels} channels");
    }
    Ok(())
}

fn pool(site: &Site) -> Res<Shape> {
    let input = site.ranked::<4>(0)?;
    let window = ["filter_height", "filter_width"].map(|name| Known(site.attrs.int(name).unwrap_or(0)));
    slid(site, &input, &window, input[3])
}

fn fully_connected(site: &Site) -> Res<Shape> {
    let [units, taken] = site.ranked(1)?;
    has_bias_for(site, units)?;
    let input = site.dims(0)?;
    Ok(match input.split_last() {
        Some((&last, leading)) if site.flag("keep_num_dims") => {
            dims::same(last, taken)?;
            shape([leading, &[units]].concat())
        }
        Some((&last, leading)) if last == taken => shape([dims::product(leading), units]),
        _ => shape([dims::product(input).floor_div(taken), units]),
    })
}

/// The inputs that an operator has, by name.
fn named_inputs<'a>(site: &Site<'a>) -> impl Iterator<Item = (&'static str, &'a Fact)> {
    let is_given = |&(name, count): &(&str, Count)| {
        count == Count::One
            || site.attrs.list(&dtype_attr(name)).is_ok_and(|dtypes| !dtypes.r#type.is_empty())
    };
    lite::inputs(site.op).filter(is_given).map(|(name, _)| name).zip(site.inputs.iter().copied())
}

/// Each step of each sequence gives a vector. If these weights are not there, the file says how long.
fn recurrent(site: &mut Site, weights: &str) -> Res<()> {
    let (_, steps) = site.dims(0)?.split_last().ok_or(Fault::Unknown)?;
    let found = named_inputs(site).find(|input| input.0 == weights);
    let width = found.and_then(|(_, fact)| fact.shape.dims()?.last().copied()).unwrap_or(Dim::Unknown);
    if site.outputs.len() == 1 || weights.is_empty() {
        site.set_all(shape([steps, &[width]].concat()));
    }
    Ok(())
}

/// Each matrix of weights is multiplied by a vector at each step of each sequence.
fn recurrent_cost(site: &Site) -> Option<i64> {
    // The basic kernel's inputs are other than their names say.
    let is_basic = site.attrs.str("kernel_type") == Ok("BASIC");
    let matrices = named_inputs(site).enumerate().filter(|(index, (name, fact))| match is_basic {
        true => *index == 2,
        false => name.ends_with("weights") && fact.shape.rank() != Some(1),
    });
    let weights = matrices.map(|(_, (_, fact))| fact.shape.dims().map(dims::product));
    let (_, steps) = site.shape(0).dims()?.split_last()?;
    (dims::product(steps) * weights.reduce(|a, b| Some(a? + b?))??).known()
}

/// Each output element sums over these axes of the filter.
fn per_output(site: &Site, axes: std::ops::Range<usize>) -> Option<i64> {
    (dims::product(site.outputs.first()?.shape.dims()?) * dims::product(site.shape(1).dims()?.get(axes)?))
        .known()
}

/// Each place of the input meets the whole filter.
fn transposed_cost(site: &Site) -> Option<i64> {
    let (_, places) = site.shape(2).dims()?.split_last()?;
    (dims::product(places) * dims::product(site.shape(1).dims()?)).known()
}
