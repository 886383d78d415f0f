//! What TensorFlow's importer demands of an op's inputs, beyond their ranks and what its shape rule needs.
//!
//! These rows set no outputs, and only the importer's view applies them: a run is often more lenient.
//! None objects to something merely for being unknown, since TensorFlow may know more of it.

use super::dims::{self, Dims, shape};
use super::table::{each, like};
use super::{Fault, Res, Row, Site, conflict, ensure_imports};
use crate::tensor::Dim::{Known, Unknown};
use crate::tensor::{DType, Dim, Shape};

pub static ROWS: &[Row] = &[
    // Handles of the first kind are pairs of strings.
    like(
        "TensorArrayCloseV3 TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySplitV3
         TensorArrayWriteV3 TensorArraySizeV3 TensorArrayConcatV3 TensorArrayGradV3 TensorArrayCloseV2
         TensorArrayGatherV2 TensorArrayReadV2 TensorArrayScatterV2 TensorArraySplitV2 TensorArrayWriteV2
         TensorArraySizeV2 TensorArrayConcatV2 TensorArrayGradV2 StackCloseV2 LookupTableExport
         LookupTableImport LookupTableSize LookupTableFind LookupTableInsert QueueSize QueueClose
         ReaderNumRecordsProduced ReaderNumWorkUnitsCompleted ReaderSerializeState ReaderReset",
        "[2]",
    ),
    like("ReaderRead", "[2] [2]"),
    each("InitializeTable InitializeTableV2", |site| {
        if site.op == "InitializeTable" {
            dims::exactly(site.ranked::<1>(0)?[0], 2)?;
        }
        dims::merge(&shape(site.ranked::<1>(1)?), site.shape(2)).map(drop)
    }),
    each("LookupTableImportV2", |site| match (site.dims(1)?, site.dims(2)?) {
        ([keys, ..], [values, ..]) => dims::same(*keys, *values).map(drop),
        _ => Ok(()),
    }),
    each("SaveV2", |site| {
        let count = site.inputs.len().saturating_sub(3) as i64;
        [1, 2].into_iter().try_for_each(|list| dims::exactly(site.ranked::<1>(list)?[0], count))
    }),
    // Seeds and keys.
    like("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", "[2]"),
    like(
        "StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal StatelessRandomUniformFullInt
         StatelessRandomBinomial StatelessRandomGammaV2 StatelessRandomPoisson
         StatelessParameterizedTruncatedNormal",
        "_ [2]",
    ),
    like("StatelessMultinomial", "_ _ [2]"),
    like(
        "StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2
         StatelessRandomUniformFullIntV2",
        "_ [1]",
    ),
    each("StatelessRandomUniformInt StatelessRandomUniformIntV2 StatefulUniformInt", integer_bounds),
    // Images.
    like("SampleDistortedBoundingBox SampleDistortedBoundingBoxV2", "[3] [?,?,4]"),
    like("StatelessSampleDistortedBoundingBox", "[3] [?,?,4] _ [2]"),
    like("DecodeAndCropJpeg", "_ [4]"),
    like("ExtractGlimpse ExtractGlimpseV2", "[n,?,?,?] [2] [n,2]"),
    like("ImageProjectiveTransformV2 ImageProjectiveTransformV3", "_ _ [2]"),
    like("DrawBoundingBoxes", "_ [?,?,4]"),
    like("CombinedNonMaxSuppression", "[b,n,?,4] [b,n,?]"),
    like("NonMaxSuppressionWithOverlaps", "[n,n] [n]"),
    each("CropAndResizeGradImage", |site| dims::has_rank(&site.shape_from_value(3)?, 4)),
    // Networks.
    like("MaxPoolV2", "_ [4] [4]"),
    like("MaxPoolGradGradV2", "A _ A [4] [4]"),
    like("CTCLoss", "_ [n,?] [n]"),
    each("LRNGrad", |site| {
        (0..3)
            .try_fold(dims::of_rank(Known(4)), |so_far, index| dims::merge(&so_far, site.shape(index)))
            .map(drop)
    }),
    each("MaxPoolGradGrad MaxPool3DGradGrad", |site| {
        let rank = if site.op.contains("3D") { 5 } else { 4 };
        dims::has_rank(site.shape(0), rank as usize)?;
        dims::merge(site.shape(0), site.shape(2))?;
        dims::merge(site.shape(1), &dims::of_rank(Known(rank))).map(drop)
    }),
    each("CudnnRNNV3", |site| match site.attrs.str("rnn_mode")? {
        "lstm" => dims::has_rank(site.shape(2), 3),
        _ => Ok(()),
    }),
    // Quantization.
    each(
        "Dequantize QuantizeV2 QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
        ranges,
    ),
    like("FakeQuantWithMinMaxVarsPerChannelGradient", "[A,c] [A,c] [c] [c]"),
    like("FakeQuantWithMinMaxVarsPerChannel", "[A,c] [c] [c]"),
    like("QuantizedBiasAdd", "[A,c] [c]"),
    like("QuantizedBatchNormWithGlobalNormalization", "[?,?,?,c] _ _ [c] _ _ [c] _ _ [c] _ _ [c]"),
    each("QuantizedConcat", |site| ranked(site, site.inputs.len() / 3 + 1..site.inputs.len(), 0)),
    // Scattering, and the optimizers that do it.
    each("ScatterNd", |site| scatter_nd(site, 0, &site.shape_from_value(2)?)),
    each(
        "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax
         ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdNonAliasingAdd ResourceScatterNdUpdate
         ResourceScatterNdAdd ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax",
        |site| scatter_nd(site, 1, &variable(site, 0)),
    ),
    each(
        "ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterMul ResourceScatterDiv
         ResourceScatterMin ResourceScatterMax ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv
         ScatterMin ScatterMax",
        |site| {
            let whole = variable(site, 0);
            let row = if whole.rank() == Some(0) { whole } else { dims::skip(&whole, 1) };
            if site.shape(2).rank() != Some(0) {
                dims::merge(site.shape(2), &dims::chain(site.shape(1), &row))?;
            }
            Ok(())
        },
    ),
    each("SparseApplyProximalGradientDescent ResourceSparseApplyProximalGradientDescent", |site| {
        sparse_update(site, 1, 4)
    }),
    each(
        "SparseApplyAdagrad SparseApplyMomentum ResourceSparseApplyAdagrad ResourceSparseApplyMomentum
         ResourceSparseApplyKerasMomentum",
        |site| sparse_update(site, 2, 3),
    ),
    each("SparseApplyAdagradV2 ResourceSparseApplyAdagradV2", |site| sparse_update(site, 2, 4)),
    each("SparseApplyProximalAdagrad ResourceSparseApplyProximalAdagrad", |site| sparse_update(site, 2, 5)),
    each(
        "SparseApplyAdagradDA SparseApplyFtrl SparseApplyFtrlV2 ResourceSparseApplyAdagradDA
         ResourceSparseApplyFtrl ResourceSparseApplyFtrlV2",
        |site| sparse_update(site, 3, 3),
    ),
    each("SparseApplyAdadelta ResourceSparseApplyAdadelta", |site| sparse_update(site, 3, 6)),
    each("SparseApplyRMSProp ResourceSparseApplyRMSProp", |site| sparse_update(site, 3, 7)),
    each("SparseApplyCenteredRMSProp ResourceSparseApplyCenteredRMSProp", |site| sparse_update(site, 4, 8)),
    // Arrays.
    each("Reshape", |site| {
        let given = site.dims(0)?;
        let wanted = site.shape_from_value(1)?.elements().map(|count| count as i64);
        let known: Dims = given.iter().copied().filter(|dim| dim.known().is_some()).collect();
        let divisor =
            dims::product(&known).known().filter(|&count| count > 0 && known.len() + 1 == given.len());
        dims::div(wanted.into(), divisor.into()).map(drop)
    }),
    each("LinSpace", |site| {
        let count = site.int(2).unwrap_or(1);
        ensure_imports!(count > 0, "Requires num > 0: {count}");
        Ok(())
    }),
    like("MatrixTriangularSolve", "[A,n,n]"),
    each("MatrixDiagV2 MatrixDiagV3 MatrixDiagPartV2 MatrixDiagPartV3", |site| {
        site.dims(0).and_then(|_| band(site, 1))
    }),
    each("Split", |site| site.scalar(0).map(drop)),
    each("SplitV", |site| site.scalar(2).map(drop)),
    each("NthElement", |site| {
        if let (Known(count), Some(&Known(last))) = (site.size(1)?, site.dims(0)?.last()) {
            ensure_imports!(last > count, "Input must have last dimension > n = {count} but is {last}");
        }
        Ok(())
    }),
    each("Bincount", |site| {
        let size = site.int(1).unwrap_or(0);
        ensure_imports!(size >= 0, "size ({size}) must be non-negative");
        Ok(())
    }),
    each("ReverseV2", |site| {
        let rank = site.dims(0)?.len();
        let mut seen = Vec::new();
        for axis in site.ints(1).unwrap_or_default().into_iter().filter_map(|axis| dims::axis_in(axis, rank))
        {
            ensure_imports!(!seen.contains(&axis), "axis {axis} specified more than once.");
            seen.push(axis);
        }
        Ok(())
    }),
    each("Reverse", |site| match site.ranked(1)? {
        [Known(rank)] => dims::has_rank(site.shape(0), rank as usize),
        _ => Ok(()),
    }),
    each("ReverseSequence", |site| {
        let rank = site.dims(0)?.len() as i64;
        for name in ["batch_dim", "seq_dim"] {
            let axis = site.attrs.int(name)?;
            ensure_imports!(axis < rank, "{name} must be < input rank: {axis} vs. {rank}");
        }
        Ok(())
    }),
    like("Roll", "_ A A"),
    like("Cross", "[A,3] [A,3]"),
    like("HistogramFixedWidth", "_ [2]"),
    like("MatrixSolveLs", "[A,m,?] [A,m,?]"),
    each("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", set_diagonal),
    each("UniqueV2 UniqueWithCountsV2", |site| {
        let Some(axes) = site.shape(0).rank().and(site.ints(1)) else { return Ok(()) };
        ensure_imports!(site.shape(1).rank() == Some(1), "axis expects a 1D vector.");
        ensure_imports!(axes.len() <= 1, "axis does not support input tensors larger than 1 elements.");
        Ok(())
    }),
    each("ResourceGather", |site| {
        let batch = site.attrs.int("batch_dims")?;
        ensure_imports!(batch >= 0, "batch_dims is negative ({batch})");
        Ok(())
    }),
    // Lists.
    each("EmptyTensorList TensorListReserve", |site| element_shape(site, 0)),
    each("TensorListFromTensor TensorListStack TensorListConcatV2 TensorListSplit", |site| {
        element_shape(site, 1)
    }),
    each("TensorListGetItem TensorListGather TensorListScatter TensorListScatterV2", |site| {
        element_shape(site, 2)
    }),
    // Sparse and ragged tensors.
    like("SparseFillEmptyRows", "[n,r] [n] [r]"),
    like("DeserializeSparse DeserializeManySparse", "[A,3]"),
    each("RaggedTensorToTensor", |site| site.at_most(0, 1)),
    each("SparseConcat", |site| {
        let count = site.inputs.len() / 3;
        for part in 0..count {
            let [entries, _] = site.ranked(part)?;
            let [values] = site.ranked(count + part)?;
            dims::same(entries, values)?;
        }
        (2 * count..3 * count)
            .try_fold(Unknown, |rank, index| dims::same(rank, site.ranked::<1>(index)?[0]))
            .map(drop)
    }),
    each("DenseToSparseSetOperation", |site| sparse(site, 1)),
    each("SparseToSparseSetOperation", |site| sparse(site, 0).and(sparse(site, 3))),
    each("RaggedTensorToSparse", |site| {
        let splits = site.inputs.len().saturating_sub(1);
        dims::at_least(site.shape(splits), 1).and(ranked(site, 0..splits, 1))
    }),
    each("BoostedTreesBucketize", |site| ranked(site, 0..site.inputs.len() / 2, 1)),
    // Strings.
    like("ParseExample", "_ [?]"),
    each("ParseExampleV2", |site| site.at_most(1, 1)),
    each("DecodeCSV", |site| {
        for index in 1..site.inputs.len() {
            site.at_most(index, 1)?;
            ensure_imports!(
                !matches!(site.shape(index).dims(), Some([Known(2..)])),
                "Shape of a default must be a length-0 or length-1 vector, or a scalar."
            );
        }
        Ok(())
    }),
    each("DecodePaddedRaw", |site| {
        dims::div(site.size(1)?, site.attrs.dtype("out_type")?.width().map(|width| width as i64).into())
            .map(drop)
    }),
    each("Substr", |site| {
        let starts = site.dims(1)?;
        let lengths = site.dims(2)?;
        dims::has_rank(site.shape(1), lengths.len())?;
        ensure_imports!(
            starts.iter().zip(lengths).all(|(&a, &b)| dims::same(a, b).is_ok()),
            "pos and len shapes must match: {} vs. {}",
            site.shape(1),
            site.shape(2)
        );
        Ok(())
    }),
    each("StringFormat", |site| {
        let mark = site.attrs.str("placeholder")?;
        let given = site.inputs.len();
        let places = site.attrs.str("template")?.matches(mark).count();
        ensure_imports!(
            mark.is_empty() || places == given,
            "num placeholders in template and num inputs must match: {places} vs. {given}"
        );
        Ok(())
    }),
    each("PrintV2", |site| {
        let rank = site.dims(0)?.len();
        ensure_imports!(rank == 0, "input must be a scalar, but has rank: {rank}");
        Ok(())
    }),
];

fn ranked(site: &Site, mut inputs: std::ops::Range<usize>, rank: usize) -> Res<()> {
    inputs.try_for_each(|index| dims::has_rank(site.shape(index), rank))
}

/// The shape of an input, or of the variable that it is a handle to.
fn variable(site: &Site, index: usize) -> Shape {
    let input = site.input(index);
    if input.dtype == DType::RESOURCE { input.held_shape() } else { input.shape.clone() }
}

fn integer_bounds(site: &mut Site) -> Res<()> {
    for (name, input) in
        ["minval", "maxval"].into_iter().zip(site.inputs.last_chunk::<2>().ok_or(Fault::Unknown)?)
    {
        let given = &input.shape;
        ensure_imports!(
            given.rank().unwrap_or(0) == 0,
            "{name} must be a scalar; got a tensor of shape {given}"
        );
    }
    match site.op {
        "StatefulUniformInt" => Ok(()),
        op => dims::exactly(site.ranked::<1>(1)?[0], if op.ends_with("V2") { 1 } else { 2 }),
    }
}

/// The ends of the range are scalars, or have an element for each channel along the axis.
fn ranges(site: &mut Site) -> Res<()> {
    let Ok(axis) = usize::try_from(site.attrs.int("axis")?) else { return ranked(site, 1..3, 0) };
    let [least] = site.ranked(1)?;
    let [most] = match site.op.starts_with("QuantizeAnd") {
        true => {
            [dims::same(least, dims::merge(site.shape(2), &shape([least])).and(site.ranked::<1>(2))?[0])?]
        }
        false => site.ranked(2)?,
    };
    let channels = site.at_least(0, axis.saturating_add(1))?[axis];
    dims::same(most, channels).map(drop)
}

/// The indices are the input at `at`, and the updates follow them.
fn scatter_nd(site: &Site, at: usize, onto: &Shape) -> Res<()> {
    let indices = site.shape(at);
    let updates = site.shape(at + 1);
    let ([leading @ .., Known(depth)], given @ [_, ..]) = (site.dims(at)?, site.dims(at + 1)?) else {
        return Ok(());
    };
    let outer = leading.len();
    let (before, after) = given.split_at(leading.len().min(given.len()));
    let agrees = |own: &[Dim], whose: String, part: &[Dim], span: String| {
        let own = shape(own);
        let part = shape(part);
        dims::merge(&own, &part).map(drop).map_err(|why| {
conflict!(
                "Dimensions {whose} = {own} must match dimensions {span} of updates[shape={updates}] = {part}: {why}"
)
})
    };
    agrees(leading, format!("[0,{outer}) of indices[shape={indices}]"), before, format!("[0,{outer})"))?;
    let all = onto.dims().ok_or(Fault::Unknown)?;
    let whose = format!("[{depth},{}) of input[shape={onto}]", all.len());
    agrees(all.get(*depth as usize..).unwrap_or_default(), whose, after, format!("[{outer},{})", given.len()))
}

/// The first `slots` inputs have the variable's shape. The gradient has some of its rows, whose indices
/// follow it; the importer looks at those only for a variable of the first kind.
fn sparse_update(site: &Site, slots: usize, gradient: usize) -> Res<()> {
    let whole =
        (0..slots).try_fold(Shape::UNKNOWN, |so_far, index| dims::merge(&so_far, &variable(site, index)))?;
    if site.op.starts_with("Resource") {
        return Ok(());
    }
    let [rows] = site.ranked(gradient + 1)?;
    let Some((first, rest)) = site.dims(gradient)?.split_first() else {
        return Err(conflict!("Argument grad must not be a scalar. Got grad with rank 0"));
    };
    dims::same(rows, *first)?;
    dims::merge(&whole, &shape([&[Unknown], rest].concat())).map(drop)
}

/// An input that chooses diagonals is one offset, or the lowest and the highest.
fn band(site: &Site, index: usize) -> Res<()> {
    let ends = site.ints(index).unwrap_or_default();
    ensure_imports!(
        ends.len() <= 2,
        "diag_index must be a vector with one or two elements. It has {} elements.",
        ends.len()
    );
    ensure_imports!(ends.is_sorted(), "lower_diag_index is greater than upper_diag_index");
    Ok(())
}

fn set_diagonal(site: &mut Site) -> Res<()> {
    band(site, 2)?;
    let ([batch @ .., _, _], rank) = (site.at_least(0, 2)?, site.dims(0)?.len()) else { return Ok(()) };
    let ends = if site.inputs.len() > 2 { site.ints(2) } else { Some([0].into_iter().collect()) };
    let is_band = ends.as_ref().is_some_and(|ends| ends.first() != ends.last());
    if site.inputs.len() == 2 {
        dims::has_rank(site.shape(1), rank - 1)?;
    }
    dims::at_least(site.shape(1), rank - usize::from(!is_band))?;
    site.at_most(1, rank)?;
    // The importer looks at the diagonal only to fill in what the matrix leaves open.
    if ends.is_some() && site.shape(0).elements().is_none() {
        let own = site.dims(1)?;
        dims::merge(&shape(batch), &shape(&own[..own.len() - 1 - usize::from(is_band)]))?;
    }
    Ok(())
}

/// A scalar can only stand for an unknown rank.
fn element_shape(site: &Site, index: usize) -> Res<()> {
    let given = site.int(index).filter(|_| site.shape(index).rank() == Some(0)).unwrap_or(-1);
    let dtype = site.input(index).dtype;
    ensure_imports!(
        given == -1,
        "Received an invalid shape scalar with a static value that is not '-1': Tensor<type: {dtype} shape: [] values: {given}>"
    );
    Ok(())
}

/// The indices, values and shape of a sparse tensor are the inputs from `first` on.
fn sparse(site: &Site, first: usize) -> Res<()> {
    let [entries, rank] = site.ranked(first)?;
    let [values] = site.ranked(first + 1)?;
    let [sizes] = site.ranked(first + 2)?;
    if let (Known(entries), Known(values)) = (entries, values) {
        ensure_imports!(
            entries == values,
            "Number of elements in index ({entries}) and values ({values}) do not match."
        );
    }
    if let (Known(rank), Known(sizes)) = (rank, sizes) {
        ensure_imports!(rank == sizes, "Index rank ({rank}) and shape rank ({sizes}) do not match.");
    }
    Ok(())
}
