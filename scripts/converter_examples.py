"""An ordinary use of each op that models are built of, for ask_converters.py to vary.

An example has static shapes, and only its data is fed: that is the form that a converter takes most readily.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Fed:
    """An input that is not known until the model runs."""

    shape: tuple[int | None, ...] | None
    dtype: str = "float32"


@dataclass(frozen=True)
class Example:
    """One node. An input is a `Fed`, a constant, or a tuple of those where the op takes a list."""

    op: str
    inputs: tuple[Any, ...]
    attrs: dict[str, Any] = field(default_factory=dict)


EXAMPLES: dict[str, Example] = {}
# By op: other examples, each under the condition that sets it apart, such as `rank=5`.
VARIANTS: dict[str, dict[str, Example]] = {}


def floats(*dims: int) -> Fed:
    return Fed(dims)


def ints(*dims: int) -> Fed:
    return Fed(dims, "int32")


def longs(*dims: int) -> Fed:
    return Fed(dims, "int64")


def bools(*dims: int) -> Fed:
    return Fed(dims, "bool")


def words(*dims: int) -> Fed:
    return Fed(dims, "string")


def complexes(*dims: int) -> Fed:
    return Fed(dims, "complex64")


def weights(*dims: int) -> Any:
    return (np.arange(np.prod(dims)).reshape(dims) % 5 + 2).astype("float32")


def example(ops: str, *inputs: Any, **attrs: Any) -> None:
    for op in ops.split():
        EXAMPLES[op] = Example(op, inputs, attrs)


def variant(ops: str, condition: str, *inputs: Any, **attrs: Any) -> None:
    """With no inputs, the example's own are used. `attr=*` stands for any value but the default."""
    for op in ops.split():
        usual = EXAMPLES[op]
        VARIANTS.setdefault(op, {})[condition] = Example(op, inputs or usual.inputs, usual.attrs | attrs)


def ranked(ops: str, inputs: Callable[[list[int]], tuple[Any, ...]], **attrs: Any) -> None:
    """An op of any rank. `inputs` makes its inputs from the dims of the first."""
    example(ops, *inputs([4, 4]), **attrs)
    for rank in (0, 1, 3, 4, 5, 6, 7):
        variant(ops, f"rank={rank}", *inputs([4] * rank))


def broadcast(dtype: str) -> Callable[[list[int]], tuple[Any, ...]]:
    return lambda dims: (Fed(tuple(dims), dtype), Fed(tuple(dims[1:]), dtype))


MATRIX, SQUARE, IMAGE, VOLUME = floats(4, 6), floats(4, 4), floats(2, 8, 8, 4), floats(2, 4, 4, 4, 4)
ONE = np.float32(1)

# Elementwise
example(
    """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Elu Erf Erfc Erfinv Exp Expm1 Floor Inv IsFinite
    IsInf IsNan LeakyRelu Lgamma Log Log1p Ndtri Neg Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin
    Sinh Softplus Softsign Sqrt Square Tan Tanh L2Loss Identity StopGradient PreventGradient Snapshot ZerosLike
    OnesLike Shape Size Rank""",
    MATRIX,
)
ranked(
    """Add AddV2 Sub Mul Div RealDiv DivNoNan MulNoNan FloorDiv FloorMod Mod TruncateDiv TruncateMod Pow Maximum
    Minimum SquaredDifference Equal NotEqual Less LessEqual Greater GreaterEqual Xdivy Xlogy Xlog1py""",
    broadcast("float32"),
)
ranked("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", broadcast("int32"))
example("Atan2", MATRIX, MATRIX)
variant("Atan2", "broadcast=x", MATRIX, floats(6))
ranked("LogicalAnd LogicalOr", broadcast("bool"))
ranked("Select", lambda dims: (bools(*dims), floats(*dims), floats(*dims)))
ranked("SelectV2", lambda dims: (bools(*dims), floats(*dims), floats(*dims[1:])))
ranked("Softmax LogSoftmax", lambda dims: (floats(*dims),))
example("ApproximateEqual ReluGrad TanhGrad SigmoidGrad SqrtGrad RsqrtGrad Complex", MATRIX, MATRIX)
example("Const", dtype="float32")
example("LogicalNot", bools(4, 6))
example("Invert PopulationCount", ints(4, 6))
example("AddN IdentityN ShapeN", (MATRIX, MATRIX, MATRIX))
example("ClipByValue", MATRIX, ONE, ONE * 3)
example("Cast", MATRIX, DstT="int32")
example("Bitcast", floats(4, 2), type="int32")
example("CheckNumerics", MATRIX, message="checked")
example("EnsureShape", MATRIX, shape=[None, 6])
example("PlaceholderWithDefault", MATRIX, shape=[4, 6])
example("Bucketize", MATRIX, boundaries=[0.0, 1.0])
example("Real Imag ComplexAbs Angle Conj", complexes(4, 6))

# Reductions and searches
ranked("Sum Mean Max Min Prod EuclideanNorm ArgMax ArgMin Cumsum Cumprod", lambda dims: (floats(*dims), 0))
ranked("All Any", lambda dims: (bools(*dims), 0))
example("CumulativeLogsumexp", MATRIX, 0)
example("TopKV2", MATRIX, 2)
example("InTopKV2", MATRIX, ints(4), 2)
example("Unique UniqueWithCounts", floats(6))
example("Where", bools(4, 6))
example("LowerBound UpperBound", MATRIX, floats(4, 2))
example("ListDiff", ints(6), ints(3))
example("InvertPermutation", ints(6))
example("Bincount DenseBincount", ints(6), 5, weights(0))
example("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", MATRIX, [0, 0, 1, 1])
example("SegmentSumV2 SegmentMaxV2 SegmentMinV2 SegmentProdV2", MATRIX, [0, 0, 1, 1], 2)
example(
    "UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", MATRIX, [0, 1, 0, 1], 2
)
example("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", MATRIX, ints(3), ints(3))
example(
    "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
    *(MATRIX, ints(3), ints(3), 2),
)

# Moving data
ranked("Reshape", lambda dims: (floats(*dims), [-1, 1, 1]))
ranked("Transpose ConjugateTranspose", lambda dims: (floats(*dims), list(reversed(range(len(dims))))))
ranked("ExpandDims", lambda dims: (floats(*dims), 0))
ranked("Tile", lambda dims: (floats(*dims), [2] * len(dims)))
ranked("BroadcastTo", lambda dims: (floats(*dims), [2, *dims]))
ranked("Slice", lambda dims: (floats(*dims), [1] * len(dims), [2] * len(dims)))
ranked("StridedSlice", lambda dims: (floats(*dims), [1] * len(dims), [3] * len(dims), [1] * len(dims)))
variant("StridedSlice", "ellipsis_mask=*", ellipsis_mask=1)
variant("StridedSlice", "new_axis_mask=*", new_axis_mask=1)
variant("StridedSlice", "shrink_axis_mask=*", shrink_axis_mask=1)
ranked("Pad", lambda dims: (floats(*dims), [[1, 1]] * len(dims)))
ranked("PadV2", lambda dims: (floats(*dims), [[1, 1]] * len(dims), ONE))
ranked("MirrorPad", lambda dims: (floats(*dims), [[1, 1]] * len(dims)), mode="REFLECT")
ranked("ReverseV2", lambda dims: (floats(*dims), [0]))
ranked("ConcatV2", lambda dims: ((floats(*dims), floats(*dims)), 0))
ranked("Pack", lambda dims: ((floats(*dims), floats(*dims)),))
ranked("Unpack", lambda dims: (floats(*dims),), num=4)
example("GatherV2", floats(4), ints(3), 0)
variant("GatherV2", "Tparams=7&rank=2", words(4, 6), ints(3), 0)
variant("GatherV2", "rank=6", floats(*[2] * 6), ints(3), 0)
variant("GatherV2", "batch_dims=*", MATRIX, ints(4, 2), 1, batch_dims=1)
example("Gather", MATRIX, ints(3))
example("GatherNd", MATRIX, ints(3, 2))
example("Concat", 0, (MATRIX, MATRIX))
example("Split", 1, MATRIX, num_split=2)
example("SplitV", MATRIX, [2, 4], 1, num_split=2)
example("Squeeze", floats(4, 1, 6), squeeze_dims=[1])
example("Roll", MATRIX, 1, 0)
example("ReverseSequence", MATRIX, longs(4), seq_dim=1)
example("OneHot", ints(4), 5, ONE, ONE * 0)
example("Fill", [4, 6], floats())
example("Empty", [4, 6], dtype="float32")
example("Range", 0, ints(), 1)
example("LinSpace", floats(), floats(), 5)
example("BroadcastArgs BroadcastGradientArgs", ints(2), ints(2))
example("ScatterNd", ints(2, 1), floats(2, 6), [4, 6])
example(
    "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
    *(MATRIX, ints(2, 1), floats(2, 6)),
)
example("TensorStridedSliceUpdate", MATRIX, [0], [2], [1], floats(2, 6))
example("DynamicPartition", MATRIX, ints(4), num_partitions=2)
example("DynamicStitch ParallelDynamicStitch", ([0, 2], [1, 3]), (floats(2, 6), floats(2, 6)))
example("SpaceToDepth DepthToSpace", IMAGE, block_size=2)
example("SpaceToBatchND BatchToSpaceND", floats(4, 8, 8, 4), [2, 2], [[0, 0], [0, 0]])
variant("SpaceToBatchND BatchToSpaceND", "rank=3", floats(4, 8, 4), [2], [[0, 0]])
variant("SpaceToBatchND BatchToSpaceND", "rank=5", floats(8, 4, 4, 4, 2), [2, 2, 2], [[0, 0]] * 3)
example("SpaceToBatch BatchToSpace", floats(4, 8, 8, 4), [[0, 0], [0, 0]], block_size=2)
example("SparseConcat", (longs(3, 2),) * 2, (floats(3),) * 2, (longs(2),) * 2, concat_dim=0)
example("SparseToDense", ints(3, 2), [4, 6], floats(3), ONE)
example("SparseReshape", longs(3, 2), longs(2), np.array([6, 4]))
example("SparseFillEmptyRows", longs(3, 2), floats(3), longs(2), ONE)
example("SparseTensorDenseMatMul", longs(3, 2), floats(3), np.array([5, 4]), MATRIX)
example("RaggedRange", ints(3), ints(3), 1)
example("RaggedGather", (longs(3),), floats(6), ints(2), OUTPUT_RAGGED_RANK=1)
example("RaggedTensorToSparse", (longs(3),), floats(6))
example(
    "RaggedTensorToTensor",
    np.array([-1, -1]),
    floats(6),
    ONE,
    (longs(3),),
    row_partition_types=["ROW_SPLITS"],
)

# Linear algebra
example("MatMul", MATRIX, floats(6, 6))
ranked("BatchMatMul BatchMatMulV2", lambda dims: (floats(*dims), floats(*dims)))
example("BatchMatMulV3", floats(2, 4, 4), floats(2, 4, 4), Tout="float32")
example("Einsum", (floats(2, 4, 6), floats(2, 6, 3)), equation="abc,acd->abd")
variant("Einsum", "N=1", (MATRIX,), equation="ab->a")
example(
    """Cholesky MatrixInverse MatrixDeterminant LogMatrixDeterminant Qr Svd SelfAdjointEigV2 Lu MatrixSquareRoot
    DiagPart MatrixDiagPart MatrixDiag""",
    SQUARE,
)
example("MatrixSolve MatrixTriangularSolve", SQUARE, MATRIX)
example("Diag", floats(4))
example("Cross", floats(4, 3), floats(4, 3))
example("MatrixBandPart", SQUARE, np.int64(-1), np.int64(0))
example("MatrixDiagV2 MatrixDiagV3", floats(4), 0, -1, -1, ONE * 0)
example("MatrixDiagPartV2 MatrixDiagPartV3", SQUARE, 0, ONE * 0)
example("MatrixSetDiag", SQUARE, floats(4))
example("MatrixSetDiagV2 MatrixSetDiagV3", SQUARE, floats(4), 0)

# Signals
example("FFT IFFT FFT2D IFFT2D FFT3D IFFT3D", complexes(4, 8, 8))
example("RFFT", floats(4, 8), [8])
example("RFFT2D", floats(4, 8, 8), [8, 8])
example("RFFT3D", floats(4, 8, 8), [4, 8, 8])
example("IRFFT", complexes(4, 5), [8])
example("IRFFT2D", complexes(4, 8, 5), [8, 8])
example("IRFFT3D", complexes(4, 8, 5), [4, 8, 8])
example("FFTND IFFTND", complexes(4, 8), [8], [-1])
example("RFFTND", floats(4, 8), [8], [-1])
example("IRFFTND", complexes(4, 5), [8], [-1])
example("AudioSpectrogram", floats(64, 1), window_size=16, stride=8)
example("Mfcc", floats(1, 4, 129), 16000)

# Layers
FLAT: dict[str, Any] = {"strides": [1] * 4, "padding": "SAME"}
DEEP: dict[str, Any] = {"strides": [1] * 5, "padding": "SAME"}
example("BiasAdd", floats(2, 4, 4, 4), weights(4))
example("BiasAddV1", MATRIX, weights(6))
example("Conv2D DepthwiseConv2dNative", IMAGE, weights(3, 3, 4, 2), **FLAT)
example("Conv2DBackpropInput", [2, 8, 8, 2], weights(3, 3, 2, 4), IMAGE, **FLAT)
example("DepthwiseConv2dNativeBackpropInput", [2, 8, 8, 4], weights(3, 3, 4, 1), IMAGE, **FLAT)
variant("Conv2D DepthwiseConv2dNative Conv2DBackpropInput", "dilations=*", dilations=[1, 2, 2, 1])
variant(
    "Conv2D DepthwiseConv2dNative",
    "data_format=NCHW",
    floats(2, 4, 8, 8),
    weights(3, 3, 4, 2),
    data_format="NCHW",
)
variant(
    "Conv2DBackpropInput",
    "data_format=NCHW",
    [2, 2, 8, 8],
    weights(3, 3, 2, 4),
    floats(2, 4, 8, 8),
    data_format="NCHW",
)
example("Conv3D", VOLUME, weights(2, 2, 2, 4, 3), **DEEP)
example("Conv3DBackpropInputV2", [2, 4, 4, 4, 4], weights(2, 2, 2, 4, 4), VOLUME, **DEEP)
variant("Conv3D Conv3DBackpropInputV2", "dilations=*", dilations=[1, 2, 2, 2, 1])
example("MaxPool AvgPool MaxPoolWithArgmax", IMAGE, ksize=[1, 2, 2, 1], **FLAT)
variant("MaxPool AvgPool", "data_format=NCHW", ksize=[1, 1, 2, 2], data_format="NCHW")
variant(
    "Conv2D DepthwiseConv2dNative Conv2DBackpropInput MaxPool",
    "padding=EXPLICIT",
    padding="EXPLICIT",
    explicit_paddings=[0, 0, 1, 1, 1, 1, 0, 0],
)
example("MaxPoolV2", IMAGE, [1, 2, 2, 1], [1] * 4, padding="SAME")
example("MaxPool3D AvgPool3D", VOLUME, ksize=[1, 2, 2, 2, 1], **DEEP)
variant("MaxPool3D AvgPool3D", "data_format=NCDHW", ksize=[1, 1, 2, 2, 2], data_format="NCDHW")
example("FractionalAvgPool FractionalMaxPool", IMAGE, pooling_ratio=[1.0, 1.5, 1.5, 1.0])
example("ExtractVolumePatches", VOLUME, ksizes=[1, 2, 2, 2, 1], **DEEP)
example("Dilation2D", IMAGE, weights(2, 2, 4), rates=[1] * 4, **FLAT)
example(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    floats(2, 4, 4, 4),
    *[weights(4)] * 4,
    is_training=False,
)
example("LRN", IMAGE)
example("SoftmaxCrossEntropyWithLogits", MATRIX, MATRIX)
example("SparseSoftmaxCrossEntropyWithLogits", MATRIX, ints(4))
example("CTCGreedyDecoder", floats(5, 2, 4), ints(2), merge_repeated=True)
example("LSTMBlockCell", MATRIX, floats(4, 2), floats(4, 2), weights(8, 8), *[weights(2)] * 3, weights(8))
example("GRUBlockCell", MATRIX, floats(4, 2), weights(8, 4), weights(8, 2), weights(4), weights(2))

# Quantization
example("FakeQuantWithMinMaxArgs", MATRIX)
example("FakeQuantWithMinMaxVars", MATRIX, -ONE, ONE)
example("FakeQuantWithMinMaxVarsPerChannel", IMAGE, -weights(4), weights(4))
example("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", MATRIX, -ONE, ONE, range_given=True)
example("QuantizeAndDequantizeV3", MATRIX, -ONE, ONE, 8)

# Images
example("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", IMAGE, [5, 5], half_pixel_centers=True)
variant(
    "ResizeBilinear ResizeNearestNeighbor ResizeBicubic",
    "align_corners=true",
    align_corners=True,
    half_pixel_centers=False,
)
example("ResizeArea", IMAGE, [5, 5])
example("CropAndResize", IMAGE, floats(3, 4), ints(3), [3, 3])
example("ExtractImagePatches", IMAGE, ksizes=[1, 2, 2, 1], rates=[1] * 4, **FLAT)
example("AdjustContrastv2 AdjustHue AdjustSaturation", floats(2, 8, 8, 3), ONE / 2)
example("RGBToHSV HSVToRGB", floats(2, 8, 8, 3))
example("ImageProjectiveTransformV3", IMAGE, floats(1, 8), [8, 8], ONE * 0, interpolation="BILINEAR")
example("NonMaxSuppressionV2", floats(5, 4), floats(5), 3, ONE / 2)
example("NonMaxSuppressionV3", floats(5, 4), floats(5), 3, ONE / 2, ONE / 4)
example("NonMaxSuppressionV4", floats(5, 4), floats(5), 3, ONE / 2, ONE / 4, pad_to_max_output_size=True)
example(
    "NonMaxSuppressionV5", floats(5, 4), floats(5), 3, ONE / 2, ONE / 4, ONE * 0, pad_to_max_output_size=True
)
example("CombinedNonMaxSuppression", floats(2, 5, 1, 4), floats(2, 5, 3), 3, 4, ONE / 2, ONE / 4)

# Random numbers
example("RandomUniform RandomStandardNormal TruncatedNormal", [4, 6], dtype="float32")
example("RandomUniformInt", [4, 6], 0, 9)
example("RandomShuffle", MATRIX)
example("Multinomial", MATRIX, 2)
example("StatelessRandomUniform StatelessRandomNormal StatelessTruncatedNormal", [4, 6], ints(2))
example("StatelessMultinomial", MATRIX, 2, ints(2))
example("StatelessRandomGetKeyCounter", ints(2))
example(
    "StatelessRandomUniformV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2",
    *([4, 6], Fed((1,), "uint64"), Fed((2,), "uint64"), 3),
)

# Text
example("StringLower StringUpper StringStrip StringLength StringToNumber", words(3))
example("StringToHashBucketFast", words(3), num_buckets=10)
example("StringJoin", (words(3), words(3)))
example("StringSplit StringSplitV2", words(3), " ")
example("StaticRegexReplace", words(3), pattern="a", rewrite="b")
example("StaticRegexFullMatch", words(3), pattern="a")
example("AsString", MATRIX)
