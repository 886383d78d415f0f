"""Record what TensorFlow gives for small cases of every op that tfscope has a kernel for.

Usage: record_kernels.py tests/fixtures/kernel-results.pb.gz      needs TensorFlow and Pillow

`cargo test --lib kernel_tests` runs the cases, and names any kernel that has none.
"""

import io
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from recorder import apply, case, judged_by, record, tf, write

FLAGS = (False, True)
FLAG_PAIRS = list(product(FLAGS, FLAGS))
EDGES = np.array([-np.inf, -30, -2.5, -1, -0.5, 0, 0.25, 1, 1.5, 7, np.inf, np.nan], "float32")


def floats(*dims: int, seed: int = 0, dtype: str = "float32") -> Any:
    """Quarters from -4 to 4, which compress well and whose short sums are exact."""
    return (np.random.default_rng([seed, *dims]).integers(-16, 17, dims) / 4).astype(dtype)


def positives(*dims: int, seed: int = 0) -> Any:
    return np.abs(floats(*dims, seed=seed)) + np.float32(0.25)


def ints(*dims: int, seed: int = 0, dtype: str = "int32") -> Any:
    return (floats(*dims, seed=seed) * 4).astype("int64").astype(dtype)


def complexes(*dims: int, seed: int = 0) -> Any:
    return (floats(*dims, seed=seed) + 1j * floats(*dims, seed=seed + 1)).astype("complex64")


def longs(values: Any) -> Any:
    return np.array(values, "int64")


def after(step: Any, op: str, *inputs: Any, **attrs: Any) -> Any:
    """A node that waits for another."""
    with tf.control_dependencies([step]):
        return apply(op, *inputs, **attrs)


def channels_first(op: str, image: Any, *others: Any, **attrs: Any) -> None:
    """Record an op in NCHW or NCDHW, which a CPU refuses, from its result with channels last."""
    order = [0, image.ndim - 1, *range(1, image.ndim - 1)]
    moved: dict[str, Any] = {
        key: [value[at] for at in order] for key, value in attrs.items() if isinstance(value, list)
    }
    moved["data_format"] = "NCHW" if image.ndim == 4 else "NCDHW"
    record(
        op,
        lambda: judged_by(
            apply(op, image.transpose(order), *others, **attrs | moved),
            tf.transpose(apply(op, image, *others, **attrs), order),
        ),
    )


def unary() -> None:
    finite = EDGES[1:-2]
    case("Neg Abs Square Sign Sqrt Exp Sigmoid Tanh Reciprocal Inv Ceil Floor Round Rint Expm1 Log", EDGES)
    case("Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Erfc Rsqrt", EDGES)
    case("Relu Relu6 LeakyRelu Elu Selu Softplus IsNan IsInf IsFinite OnesLike ZerosLike", EDGES)
    case("Lgamma Softsign", finite)
    for dtype in ("float64", "float16"):
        case("Neg Sqrt Exp Sigmoid Tanh Round Log Erf Relu6 Softplus", floats(5, dtype=dtype))
    case("Neg Abs Square Sign Relu Relu6 Round Invert OnesLike", ints(6))
    case("Invert", ints(4, dtype="uint8"))
    case("LeakyRelu", finite, alpha=1.5)
    case("LogicalNot", [True, False])
    case("Bucketize", finite, boundaries=[-1.0, 0.0, 1.5])
    case("ClipByValue", finite, -1.0, 1.25)
    case("ClipByValue", ints(4), [-1, 0, -9, 2], [1, 0, 9, 3])


def casts() -> None:
    for source, target in product(
        ("float32", "int64", "bool"), ("float64", "float16", "int32", "uint8", "bool")
    ):
        case("Cast", np.array([0, 1.75, 100.5]).astype(source), DstT=target)
    case("Cast", [-1, 300, 70000], DstT="int8")
    case("Cast", [-1.75, 2.5], DstT="int64")
    case("Cast", floats(2), DstT="complex64")
    thirds = np.array([1 / 3, -2 / 3, 0.1, 1.9999999, 1e-3, np.inf])

    def bits(source: str, target: str, truncates: bool) -> Any:
        cast = apply("Cast", thirds.astype(source), DstT=target, Truncate=truncates)
        return apply("Bitcast", cast, type="int32" if target == "float32" else "int16")

    narrowings = [
        ("float32", "bfloat16"),
        ("float32", "float16"),
        ("float64", "float32"),
        ("float64", "float16"),
    ]
    for (source, target), truncates in product(narrowings, FLAGS):
        record("Cast", partial(bits, source, target, truncates))
    case("Bitcast", ints(2), type="uint8")
    case("Bitcast", ints(2, 2), type="int64")


def binary() -> None:
    left, right = np.array([[-3.5], [0], [2]], "float32"), np.array([-2, 0, 0.75, 2], "float32")
    ordered = "Maximum Minimum Less LessEqual Greater GreaterEqual Equal NotEqual"
    case(f"Add AddV2 Sub Mul Div RealDiv SquaredDifference Pow Atan2 {ordered}", left, right)
    case("FloorDiv FloorMod Mod TruncateMod TruncateDiv DivNoNan Xdivy Xlogy Xlog1py", left, right)
    case(
        f"MulNoNan {ordered}",
        np.array([np.nan, np.inf, 1, 2], "float32"),
        np.array([0, 0, np.nan, 3], "float32"),
    )
    case(
        f"AddV2 Sub Mul Div FloorDiv FloorMod Mod TruncateDiv TruncateMod {ordered}", [[-7], [6]], [-2, 3, 6]
    )
    for dtype in ("float64", "float16", "int64", "uint8"):
        case(
            "AddV2 Sub Mul Maximum",
            floats(2, 1, 2).astype("int64").astype(dtype),
            np.array([[3], [90]], dtype),
        )
    case("Pow", [-2, 3, 0], [3, 2, 0])
    case("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", [[-77], [300]], [0, 5, 40, -1])
    case("LogicalAnd LogicalOr", [[True], [False]], [True, False])
    case("Add Equal NotEqual", [["a"], ["b"]], ["b", ""])
    case("Equal NotEqual", [1, 2], [1, 2, 3], incompatible_shape_error=False)
    case("ReluGrad Relu6Grad", floats(4), [-1, 0, 3, 6.0])
    case("SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad", positives(4), floats(4, seed=1))
    parts = [floats(2, 2, seed=seed) for seed in range(3)]
    case("AddN", parts)
    case("AccumulateNV2", parts, shape=[2, 2])
    case("Select SelectV2", [True, False], parts[0], parts[1])
    case("Select SelectV2", parts[2] > 0, parts[0], parts[1])
    case("SelectV2", [[True], [False]], ["a", "b"], "c")
    case("BiasAdd BiasAddV1", floats(2, 3), floats(3))
    for layout in ("NHWC", "NCHW"):
        case("BiasAdd", floats(1, 2, 2, 2), floats(2), data_format=layout)
        case("BiasAddGrad", floats(2, 2, 1, 3), data_format=layout)


def complex_numbers() -> None:
    case("ComplexAbs Real Imag Angle Conj Neg Exp Square", complexes(3))
    case("AddV2 Sub Mul RealDiv", complexes(2, 1), complexes(2, seed=2))
    case("Complex", floats(2, 1), floats(2))
    case("FFT IFFT", complexes(2, 6))
    for length in (4, 5, 8):
        case("RFFT", floats(2, 8), [length])
        case("IRFFT", complexes(2, 5), [length])
    for squared in FLAGS:
        case("AudioSpectrogram", floats(9, 2), window_size=5, stride=2, magnitude_squared=squared)
    case("Mfcc", positives(1, 2, 17), 8000, dct_coefficient_count=3, filterbank_channel_count=5)


def shapes() -> None:
    block = ints(2, 1, 3)
    case("Shape Rank Size Squeeze", block)
    case("Shape Size", block, out_type="int64")
    case("ShapeN", [block, ints(4)])
    case("Squeeze", ints(1, 2, 1), squeeze_dims=[-1])
    case("Reshape", block, [3, -1])
    case("ExpandDims", block, -2)
    case("Fill", [2, 2], "x")
    case("Empty", [2, 1], dtype="int32", init=True)
    case("BroadcastTo", block, [2, 2, 3])
    case("Range", 7, -2, -3)
    case("Range", 0.5, 2.0, 0.4)
    case("LinSpace", -1.0, 2.0, 5)
    for axis in (-1, 0, 1):
        case("OneHot", [[0, 2], [-1, 5]], 3, 9, -1, axis=axis)
    case("BroadcastArgs BroadcastGradientArgs", [2, 1, 3], [4, 1])
    case("ConcatOffset", 1, [[2, 3], [2, 1], [2, 4]])


def arrangements() -> None:
    block, other = ints(2, 3, 2), ints(2, 3, 2, seed=1)
    for axis in (0, 1, -1):
        case("ConcatV2", [block, other], axis)
        case("Pack", [block[0], other[0]], axis=axis)
        case("Unpack", block, num=block.shape[axis], axis=axis)
        case("Split", axis, block, num_split=block.shape[axis])
    case("Concat", 1, [block, other[:, :1]])
    case("SplitV", block, [1, 0, -1], 1, num_split=3)
    for order in ([2, 0, 1], [0, 2, 1], [2, 1, 0]):
        case("Transpose", block, order)
    case("InvertPermutation", [2, 0, 3, 1])
    case("Tile", block[0], [2, 2])
    case("ReverseV2", block, [0, -1])
    case("Reverse", block, [False, True, True])
    case("Roll", block, [1, -4], [0, 1])
    case("ReverseSequence", block, longs([2, 3]), seq_dim=1)
    case("ReverseSequence", block, longs([0, 2]), seq_dim=0, batch_dim=2)
    case("Pad", block[0], [[1, 0], [0, 2]])
    case("PadV2", block[0], [[0, 1], [1, 1]], 7)
    for mode in ("REFLECT", "SYMMETRIC"):
        case("MirrorPad", block[0], [[2, 1], [0, 1]], mode=mode)
    for op, image in (("SpaceToDepth", ints(1, 2, 4, 2)), ("DepthToSpace", ints(1, 1, 2, 8))):
        case(op, image, block_size=2)
        channels_first(op, image, block_size=2)
    case("SpaceToBatchND", ints(1, 3, 4, 1), [2, 3], [[1, 0], [1, 1]])
    case("BatchToSpaceND", ints(6, 2, 2, 1), [2, 3], [[1, 0], [1, 1]])
    case("SpaceToBatch", ints(1, 3, 2, 2), [[0, 1], [0, 0]], block_size=2)
    case("BatchToSpace", ints(4, 2, 1, 2), [[0, 1], [0, 0]], block_size=2)


def slices() -> None:
    block = np.arange(24, dtype="int32").reshape(2, 3, 4)
    case("Slice", block, [1, 0, 1], [1, -1, 2])
    keys: list[Any] = [
        np.s_[1],
        np.s_[-1, 1:, ::2],
        np.s_[:, ::-1, 3:0:-2],
        np.s_[..., -2],
        np.s_[None, 0, ..., None, 1:3],
        np.s_[:, -9:9, -1:-9:-3],
        np.s_[1:1],
        np.s_[0, 2, 3],
        np.s_[::-1, None, :2, ...],
    ]
    for key in keys:
        record("StridedSlice", partial(lambda key: tf.constant(block)[key], key))
    case("StridedSlice", block, [1, 2], [0, 0], [-1, -1], begin_mask=1, end_mask=2)
    bounds = [0, 2, 3], [0, 3, 0], [1, 1, -2]
    case("StridedSliceGrad", [2, 3, 4], *bounds, ints(2, 2), end_mask=1, shrink_axis_mask=2)
    case("TensorStridedSliceUpdate", block, *bounds, ints(2, 2), end_mask=1, shrink_axis_mask=2)
    for lower, upper in ((0, -1), (1, 0), (-1, 1)):
        case("MatrixBandPart", block, longs(lower), longs(upper))
    case("BatchMatrixBandPart", block, longs(0), longs(1), producer=13)
    case("MatrixDiag MatrixDiagPart", block[0])
    case("MatrixSetDiag", block, ints(2, 3))
    for offset in (-1, 0, 2):
        case("MatrixDiagV2 MatrixDiagV3", ints(2, 2), offset, -1, -1, 7)
        case("MatrixDiagPartV2 MatrixDiagPartV3", block, offset, 0)
        case("MatrixSetDiagV2 MatrixSetDiagV3", block[0], ints(2 if offset else 3), offset)
    case("MatrixDiagV3", [1, 2], -1, -1, 2, 7)


def gathers() -> None:
    block, places = ints(2, 3, 2), [[1, 2], [0, 0], [1, 2]]
    case("Gather", block, [[1], [0]])
    for axis, batch_dims in ((0, 0), (1, 0), (-1, 0), (1, 1), (2, 1)):
        case("GatherV2", block, [[1, 0], [1, 1]], axis, batch_dims=batch_dims)
    case("GatherV2", ["a", "bc"], 1, 0)
    case("GatherNd", block, places)
    case("GatherNd", block, [[[1, 2, 0]], [[0, 1, 1]]])
    case("ScatterNd", places, ints(3, 2), [2, 3, 2])
    case("TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax", block, places, ints(3, 2))
    case("TensorScatterUpdate", block, places[:2], ints(2, 2))
    case("Where", block > 0)
    case("Unique UniqueWithCounts", [4, 1, 4, 7, 1, 4])
    case("Unique", ["b", "a", "b"], out_idx="int64")
    case("ListDiff", [4, 1, 4, 7], [1, 9])
    case("DynamicStitch ParallelDynamicStitch", [[2, 0], 1], [ints(2, 2), ints(2)])
    case("DynamicPartition", block, [[0, 2, 2], [2, 0, 0]], num_partitions=3)


def reductions() -> None:
    block = floats(2, 3, 2)
    for axes, keep_dims in (([1], False), ([0, -1], True), ([0, 1, 2], False)):
        case("Sum Mean Prod Max Min EuclideanNorm", block, axes, keep_dims=keep_dims)
        case("All Any", block > 0, axes, keep_dims=keep_dims)
    case("Sum Mean Prod Max Min", ints(3, 3), 0)
    case("Sum Mean Prod Max Min", floats(2, 0), 1)
    for axis in (0, 1, -1):
        case("ArgMax ArgMin", np.sign(block), axis)
    case("ArgMax", ints(5), 0, output_type="int32")
    case("TopKV2", [[1, 7, 3, 7, 3], [5, 4, 3, 2, 9]], 3)
    case("TopKV2", floats(2, 4), 4)
    record(
        "TopK", lambda: list(map(judged_by, apply("TopK", block, k=2), apply("TopKV2", block, 2))), producer=6
    )
    scores = np.array([[1, 3, 3, 0], [4, 3, 2, 1], [0, np.nan, 1, 2]], "float32")
    case("InTopK", scores, [2, 1, 3], k=1)
    case("InTopKV2", scores, [0, 1, 3], 2)
    for exclusive, reverse in FLAG_PAIRS:
        case("Cumsum Cumprod", block, 1, exclusive=exclusive, reverse=reverse)
    case("L2Loss", block)
    case("LowerBound UpperBound", [[1, 2, 2, 5]], [[2, 0, 3, 9]])
    for weights in (floats(0), floats(4)):
        case("Bincount DenseBincount", [1, 0, 1, 5], 3, weights)
    for binary_output in FLAGS:
        case("DenseBincount", [[0, 0], [1, 5]], 2, floats(0), binary_output=binary_output)


def sparse_and_ragged() -> None:
    rows, ids = floats(4, 2), [0, 0, 2, 2]
    case("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", rows, ids)
    case(
        "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", rows, [2, -1, 0, 2], 4
    )
    for combiner in ("Sum", "Mean", "SqrtN"):
        case(f"SparseSegment{combiner}", rows, [3, 1, 0, 0], ids)
        case(f"SparseSegment{combiner}WithNumSegments", rows, [3, 1, 0, 0], ids, 4)
    places, values, dims = longs([[0, 1], [2, 0], [2, 2]]), floats(3), longs([4, 3])
    case("SparseToDense", places, dims, values, 9.0)
    case("SparseToDense", [1, 3], [4], "a", "")
    case("SparseReshape", places, dims, longs([2, -1]))
    case("SparseFillEmptyRows", places, values, dims, 9.0)
    for adjoint_a, adjoint_b in FLAG_PAIRS:
        dense = floats(4 if adjoint_a else 3, 2)
        flags = {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b}
        case("SparseTensorDenseMatMul", places, values, dims, dense.T if adjoint_b else dense, **flags)
    partitions: list[tuple[Any, dict[str, Any]]] = [
        (-1, {"ROW_SPLITS": [0, 1, 1, 3]}),
        ([-1, 1], {"FIRST_DIM_SIZE": 3, "VALUE_ROWIDS": [0, 0, 2]}),
    ]
    for shape, parts in partitions:
        tensors = [longs(part) for part in parts.values()]
        case("RaggedTensorToTensor", longs(shape), [1, 2, 3], 9, tensors, row_partition_types=list(parts))
    case("RaggedRange", [0, 5, 1], 4, 2)
    case("RaggedRange", [2.0, 0.0], [0.5, 1.0], [-0.5, 0.75])


def products() -> None:
    def flipped(matrix: Any, is_flipped: bool) -> Any:
        return matrix.swapaxes(-1, -2) if is_flipped else matrix

    for first, second in FLAG_PAIRS:
        pair = flipped(floats(2, 3), first), flipped(floats(3, 4), second)
        case("MatMul SparseMatMul", *pair, transpose_a=first, transpose_b=second)
        pair = flipped(floats(2, 2, 3), first), flipped(floats(2, 3, 1), second)
        case("BatchMatMul", *pair, adj_x=first, adj_y=second)
        pair = flipped(floats(2, 1, 1, 3), first), flipped(floats(3, 3, 2), second)
        case("BatchMatMulV2", *pair, adj_x=first, adj_y=second)
    for dtype in ("float64", "float16", "int32", "int64"):
        case("MatMul BatchMatMulV2", ints(2, 3, dtype=dtype), ints(3, 2, dtype=dtype))
    case("MatMul", floats(2, 0), floats(0, 2))
    case("BatchMatMulV2", floats(2, 2, 3), floats(3, 2))
    case("BatchMatMulV2", floats(2, 3), floats(2, 3, 2))
    case("BatchMatMulV3", floats(2, 2, 3), floats(1, 3, 2), Tout="float32")
    case("BatchMatMulV3", ints(2, 2, 3, dtype="int8"), ints(2, 3, 2, dtype="int8"), Tout="int32")
    equations: dict[str, list[tuple[int, ...]]] = {
        "ab,bc->ca": [(2, 3), (3, 4)],
        "bqhd,bkhd->bhqk": [(1, 2, 2, 3), (1, 3, 2, 3)],
        "abc,cde->abde": [(2, 1, 3), (3, 2, 2)],
        "...ab,...bc->...ac": [(2, 1, 2, 3), (2, 3, 1)],
        "a...,a->...": [(3, 2, 2), (3,)],
        "a,b->ab": [(2,), (3,)],
        "ab,ab->": [(2, 3), (2, 3)],
        "ab,cb->b": [(2, 3), (4, 3)],
        "aab,b->a": [(2, 2, 3), (3,)],
        "abc->ca": [(2, 3, 2)],
        "aa->": [(3, 3)],
        "a->aa": [(2,)],
    }
    for equation, operands in equations.items():
        case("Einsum", [floats(*dims, seed=at) for at, dims in enumerate(operands)], equation=equation)
    case("Einsum", [ints(2, 3), ints(3)], equation="ab,b->a")


def convolutions() -> None:
    image, kernel = floats(1, 5, 4, 2), floats(3, 2, 2, 2)
    windows: list[dict[str, Any]] = [
        {"strides": [1, 1, 1, 1], "padding": "VALID"},
        {"strides": [1, 1, 1, 1], "padding": "SAME"},
        {"strides": [1, 2, 2, 1], "padding": "SAME"},
        {"strides": [1, 2, 2, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 0, 1, 0, 0]},
    ]
    for window in windows:
        case("Conv2D DepthwiseConv2dNative Conv", image, kernel, **window)
    uneven: list[dict[str, Any]] = [
        {"strides": [1, 3, 1, 1], "padding": "SAME"},
        {"strides": [1, 1, 1, 1], "padding": "SAME", "dilations": [1, 2, 3, 1]},
    ]

    def transposed(op: str, given: Any, filters: Any, window: dict[str, Any]) -> Any:
        forward = apply(op.split("Backprop")[0], given, filters, **window)
        return apply(op, given.shape, filters, floats(*forward.shape), **window)

    for window in uneven:
        case("Conv2D", image, kernel, **window)
    backprop = partial(transposed, "Conv2DBackpropInput", image)
    for window in (*windows, uneven[0]):
        record("Conv2DBackpropInput", partial(backprop, kernel, window))
    # A CPU refuses dilations here, but they are the same as zeros between the weights.
    spaced = np.zeros((5, 4, 2, 2), "float32")
    spaced[::2, ::3] = kernel
    record(
        "Conv2DBackpropInput", lambda: judged_by(backprop(kernel, uneven[1]), backprop(spaced, windows[1]))
    )
    case("Conv2D", floats(2, 2, 2, 3), floats(1, 1, 3, 2), **windows[0])
    case("Conv2D", floats(1, 3, 3, 4), floats(2, 2, 2, 4), **windows[0])
    case("Conv2D", image.astype("float64"), kernel.astype("float64"), **windows[2])
    case("DepthwiseConv2dNative", floats(2, 3, 3, 3), floats(2, 2, 3, 1), **windows[2])
    case("Conv", floats(2, 1, 3, 3, 2), kernel, batch_dims=2, **windows[0])
    for op in ("Conv2D", "DepthwiseConv2dNative"):
        channels_first(op, image, kernel, **windows[2])
    volume, cube = floats(1, 3, 4, 3, 2), floats(2, 2, 2, 2, 1)
    for padding in ("SAME", "VALID"):
        window = {"strides": [1, 1, 2, 2, 1], "padding": padding}
        case("Conv3D Conv", volume, cube, **window)
        channels_first("Conv3D", volume, cube, **window)
        record("Conv3DBackpropInputV2", partial(transposed, "Conv3DBackpropInputV2", volume, cube, window))
        patches: dict[str, Any] = {"ksizes": [1, 2, 2, 1], "strides": [1, 3, 2, 1], "rates": [1, 2, 1, 1]}
        case("ExtractImagePatches", image, padding=padding, **patches)


def fused() -> None:
    image, kernel, bias, slope = floats(1, 3, 3, 2), floats(2, 2, 2, 2), floats(2), floats(1, 2, seed=1)
    window: dict[str, Any] = {"strides": [1, 2, 2, 1], "padding": "SAME"}

    def convolution(steps: list[str], args: list[Any], **attrs: Any) -> Any:
        return apply(
            "_FusedConv2D", image, kernel, args, [], num_args=len(args), fused_ops=steps, **window, **attrs
        )

    for tail in ([], ["Relu"], ["Relu6"], ["Elu"], ["LeakyRelu"]):
        steps = ["BiasAdd", *tail]
        record("_FusedConv2D", partial(convolution, steps, [bias], leakyrelu_alpha=0.3))
        case("_FusedMatMul", floats(3, 4), floats(2, 4), [bias], fused_ops=steps, transpose_b=True)

    def prelu(x: Any) -> Any:
        return tf.where(x < 0, x * slope, x)

    def with_prelu() -> Any:
        return judged_by(
            convolution(["BiasAdd", "Prelu"], [bias, slope]), prelu(convolution(["BiasAdd"], [bias]))
        )

    def depthwise(op: str) -> Any:
        filters = kernel[..., :1]
        plain = apply("DepthwiseConv2dNative", image, filters, **window)
        node = apply(
            "_FusedDepthwiseConv2dNative", image, filters, [bias], fused_ops=["BiasAdd", "Relu"], **window
        )
        return judged_by(node, tf.nn.relu(plain + bias), renamed=op)

    record("_FusedConv2D", with_prelu)
    record("Prelu", lambda: judged_by(apply("Mul", image, slope), prelu(image), renamed="Prelu"))
    for op in ("FusedDepthwiseConv2dNative", "_FusedDepthwiseConv2dNative"):
        record("FusedDepthwiseConv2dNative", partial(depthwise, op))


def pools() -> None:
    image, volume = floats(2, 5, 4, 2), floats(1, 3, 4, 3, 2)
    windows = [([2, 2], [2, 2]), ([3, 2], [2, 1]), ([3, 3], [3, 3]), ([1, 2], [3, 3])]
    for (size, step), padding in product(windows, ("SAME", "VALID")):
        ksize, strides = [1, *size, 1], [1, *step, 1]
        case("MaxPool AvgPool", image, ksize=ksize, strides=strides, padding=padding)
    window: dict[str, Any] = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 3, 1], "padding": "SAME"}
    case("MaxPoolV2", image, window["ksize"], window["strides"], padding="SAME")
    explicit: dict[str, Any] = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]}
    case("MaxPool", image, **window | explicit)
    case("MaxPool", ints(1, 4, 4, 1), **window)
    case("MaxPool AvgPool", floats(1, 4, 4, 1, dtype="float64"), **window)
    for includes_batch in FLAGS:
        case("MaxPoolWithArgmax", image, include_batch_in_index=includes_batch, **window)
    for op in ("MaxPool", "AvgPool"):
        channels_first(op, image, **window)
        for padding in ("SAME", "VALID"):
            cube: dict[str, Any] = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 2, 2, 1, 1], "padding": padding}
            case(f"{op}3D", volume, **cube)
        channels_first(f"{op}3D", volume, **cube)


def normalizations() -> None:
    scale, offset, mean, variance = floats(2), floats(2, seed=1), floats(2, seed=2), positives(2, seed=3)
    vectors = scale, offset, mean, variance
    every_version = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
    # The outputs after the third are scratch space, whose contents differ by device.
    for layout, is_training in product(("NHWC", "NCHW"), FLAGS):
        attrs: dict[str, Any] = {"data_format": layout, "is_training": is_training, "epsilon": 0.01}
        case(every_version, floats(2, 2, 1, 2), *vectors, outputs=3, **attrs)
    for layout, is_training in product(("NDHWC", "NCDHW"), FLAGS):
        attrs = {"data_format": layout, "is_training": is_training}
        case("FusedBatchNormV3", floats(1, 2, 2, 1, 2), *vectors, outputs=3, **attrs)
    case("FusedBatchNormV3", floats(2, 2, 1, 2), *vectors, outputs=3, exponential_avg_factor=0.25)
    case("FusedBatchNormV3", floats(2, 2, 1, 2), scale, offset, floats(0), floats(0), outputs=3)
    case("FusedBatchNormV3", floats(2, 2, 1, 2, dtype="float16"), *vectors, outputs=3, is_training=False)
    for scales in FLAGS:
        inputs = floats(1, 2, 2, 2), mean, variance, offset, scale
        attrs = {"variance_epsilon": 0.01, "scale_after_normalization": scales}
        case("BatchNormWithGlobalNormalization", *inputs, producer=8, **attrs)
    case("LRN", floats(1, 1, 2, 5))
    case("LRN", floats(1, 1, 2, 5), depth_radius=1, bias=2.0, alpha=0.3, beta=0.75)
    case("Softmax LogSoftmax", floats(2, 2, 3))
    case("Softmax LogSoftmax", np.array([[1000, 1001], [0, -np.inf]], "float32"))
    case("SoftmaxCrossEntropyWithLogits", floats(2, 3), np.array([[0, 1, 0], [0.5, 0.25, 0.25]], "float32"))
    case("SparseSoftmaxCrossEntropyWithLogits", floats(2, 3), [2, 0])


def images() -> None:
    image = floats(1, 3, 4, 1)
    for size in ([5, 3], [2, 7]):
        for grid in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            case("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", image, size, **grid)
        for align_corners in FLAGS:
            case("ResizeArea", image, size, align_corners=align_corners)
    case("ResizeBilinear ResizeNearestNeighbor", ints(2, 2, 1, 2, dtype="uint8"), [3, 2])
    for kernel in (
        "lanczos1",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "box",
        "triangle",
        "keyscubic",
        "mitchellcubic",
    ):
        case("ScaleAndTranslate", image, [4, 2], [1.5, 0.6], [0.25, 0.0], kernel_type=kernel)
    case("ScaleAndTranslate", image, [2, 2], [0.6, 0.5], [0.0, 0.0], antialias=False)
    crops = np.array([[0, 0.25, 1, 1.25], [0.9, 0.1, 0.2, 0.6]], "float32")
    for method, size in product(("bilinear", "nearest"), ([2, 3], [1, 1])):
        case("CropAndResize", floats(2, 3, 4, 1), crops, [1, 0], size, method=method, extrapolation_value=9.0)
    boxes = np.array([[0, 0, 2, 2], [0, 0, 2, 1.75], [3, 3, 1, 1], [0, 1, 1, 2], [5, 5, 6, 6]], "float32")
    scores = np.array([0.5, 0.75, 0.625, 0.25, 0.0625], "float32")
    case("NonMaxSuppression", boxes, scores, 3, iou_threshold=0.125)
    case("NonMaxSuppressionV2", boxes, scores, 9, 0.5)
    case("NonMaxSuppressionV3", boxes, scores, 9, 0.5, 0.125)
    for pads in FLAGS:
        case("NonMaxSuppressionV4", boxes, scores, 5, 0.5, 0.125, pad_to_max_output_size=pads)
        case("NonMaxSuppressionV5", boxes, scores, 5, 0.5, 0.125, 0.0, pad_to_max_output_size=pads)
        by_class = np.stack([scores, scores[::-1] + np.float32(0.03125)], -1)[None]
        flags = {"pad_per_class": pads, "clip_boxes": pads}
        case("CombinedNonMaxSuppression", boxes[None, :, None], by_class, 2, 5, 0.5, 0.125, **flags)


def quantization() -> None:
    x = floats(2, 3) + np.float32(0.07)
    lows, highs = np.array([-1, -3, 0], "float32"), np.array([2, 1, 3.5], "float32")

    def dequantize(dtype: Any, low: Any, high: Any, **attrs: Any) -> Any:
        stored = tf.constant(np.array([[0, 1, 127], [-128, -1, 60]]).astype(dtype.name[1:]))
        return apply("Dequantize", apply("Bitcast", stored, type=dtype), low, high, **attrs)

    for dtype, mode in product((tf.quint8, tf.qint8), ("MIN_COMBINED", "MIN_FIRST", "SCALED")):
        record("Dequantize", partial(dequantize, dtype, -1.0, 2.5, mode=mode))
    record("Dequantize", partial(dequantize, tf.qint8, lows, highs, mode="SCALED", axis=1, narrow_range=True))
    for narrow_range in FLAGS:
        levels: dict[str, Any] = {"num_bits": 3, "narrow_range": narrow_range}
        case("FakeQuantWithMinMaxArgs", x, min=-1.1, max=2.0, **levels)
        case("FakeQuantWithMinMaxVars", x, 0.3, 2.0, **levels)
        case("FakeQuantWithMinMaxVarsPerChannel", x, lows, highs, **levels)
        case("QuantizeAndDequantizeV3", x, -1.0, 2.0, 4, narrow_range=narrow_range)
    both = "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4"
    for signed_input, range_given in FLAG_PAIRS:
        flags: dict[str, Any] = {"signed_input": signed_input, "range_given": range_given}
        case(both, x, -1.0 if signed_input else 0.0, 2.0, num_bits=3, **flags)
        case("QuantizeAndDequantizeV3", x, lows, highs, 3, axis=1, **flags)
    case(both, [0.5, 1.5, -2.5], -4.0, 3.0, num_bits=3, range_given=True, round_mode="HALF_UP")


def random_numbers() -> None:
    def moments(op: str, *inputs: Any, **attrs: Any) -> Any:
        """Stateful ops draw other numbers than TensorFlow does, so only rough statistics are compared."""
        drawn = tf.cast(apply(op, [20_000], *inputs, seed=1, **attrs), "float32")
        means = [tf.round(tf.reduce_mean(power) * 10) for power in (drawn, drawn * drawn)]
        return [*means, tf.reduce_max(tf.abs(drawn)) <= 2]

    for op in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
        record(op, partial(moments, op, dtype="float32"))
    record("RandomUniformInt", partial(moments, "RandomUniformInt", -1, 1))
    key, counter = np.array([7], "uint64"), np.array([1, 2], "uint64")
    for dtype in ("float32", "float64"):
        case("StatelessRandomUniform StatelessRandomNormal", [5], [-3, 4], dtype=dtype)
        case("StatelessRandomUniformV2 StatelessRandomNormalV2", [5], key, counter, 1, dtype=dtype)
    case("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", longs([1, 2]))
    case("StatelessRandomGetAlg")


def strings() -> None:
    words = [" Wörd, a  B\t", "", "x1"]
    case("StringLower StringUpper StringLength StringStrip", words)
    case("StringLower StringUpper", words, encoding="utf-8")
    case("StringLength", words, unit="UTF8_CHAR")
    case("StringToHashBucketFast", [*words, "long " * 20], num_buckets=1000)
    case("StringToNumber", [" 1.5", "-2e3", "inf", "0x10"])
    case("StringToNumber", ["-12", " 7 "], out_type="int64")
    case("StringJoin", [words, "z"], separator="-")
    for axes in ([0], [1], [0, 1]):
        case("ReduceJoin", [["a", "b"], ["c", "d"]], axes, separator="+")
    for replace_global in FLAGS:
        case("RegexReplace", words, r"(\w)[&&,]?", r"<\1>", replace_global=replace_global)
    case("StaticRegexReplace", words, pattern=r"[[:punct:]]|\s+", rewrite="_")
    case("RegexFullMatch", ["ab", "abc"], "a|ab")
    case("StaticRegexFullMatch", words, pattern=r"x\d")
    for unit in ("BYTE", "UTF8_CHAR"):
        case("Substr", "wörd", [1, -2, 0], [2, 9, -1], unit=unit)
    for attrs in ({}, {"fill": "0", "precision": 1, "width": 6}, {"scientific": True}):
        case("AsString", [-1.5, 1234.0], **attrs)
    case("AsString", [-3, 40], width=4)
    case("AsString", [True, False])
    for skip_empty in FLAGS:
        case("StringSplit", words, ", ", skip_empty=skip_empty)
    case("StringSplit", ["ab"], "")
    for separator, maxsplit in product(("", " "), (-1, 1)):
        case("StringSplitV2", words, separator, maxsplit=maxsplit)
    for pad_width, preserves in ((-1, False), (1, False), (0, True)):
        ngrams: dict[str, Any] = {"separator": "-", "ngram_widths": [2, 3], "left_pad": "<", "right_pad": ">"}
        ngrams |= {"pad_width": pad_width, "preserve_short_sequences": preserves}
        case("StringNGrams", ["a", "b", "c", "d"], longs([0, 3, 4]), **ngrams)


def hashes() -> None:
    words = ["", "wörd", "exactly8", "long " * 9]
    case("StringToHashBucket", words, num_buckets=1 << 40)
    case("StringToHashBucketStrong", words, num_buckets=1 << 40, key=[3, -9])
    indices, dims = longs([[0, 0], [0, 1], [2, 0]]), longs([3, 2])
    columns = [[indices] * 2, [["a", "b", "c"], longs([4, -5, 6])], [dims] * 2, [[["x", "y"]] * 3]]
    for hashed, dtype in ((False, "string"), (True, "int64")):
        attrs: dict[str, Any] = {"hashed_output": hashed, "num_buckets": 0, "hash_key": 7}
        case("SparseCross", *columns, out_type=dtype, internal_type="int64", **attrs)
        ragged = [[longs([1, 2, 3])], [longs([0, 1, 1, 3])], [indices], [["a", "b", "c"]], [dims], columns[3]]
        attrs |= {"input_order": "DRS", "out_values_type": dtype, "out_row_splits_type": "int64"}
        case("RaggedCross", *ragged, **attrs | {"num_buckets": 100 * hashed})
    case("SparseCrossV2", *columns, "+")
    for strong in FLAGS:
        case("SparseCrossHashed", *columns, longs(1000), strong, longs([1, 2]))
    case("SparseCrossHashed", *columns[:3], [longs([[1], [2], [3]])], longs(0), False, longs([1, 2]))


def encodings() -> None:
    for pad in FLAGS:
        case("EncodeBase64", [b"", b"\xfb\xff", b"four"], pad=pad)
    case("DecodeBase64", ["", "-_8", "Zm91cg=="])
    for little_endian in FLAGS:
        case("DecodeRaw", [["abcd"], ["efgh"]], out_type="int16", little_endian=little_endian)
    case("DecodePaddedRaw", ["ab", "abcdefgh"], 4, out_type="uint16")
    case("DecodeCSV", ['1.5,"a,""b",3,', ",,4,z"], [[0.5], ["x"], longs([]), ["y"]])
    case(
        "DecodeCSV",
        'a;?;"c;7',
        [[1], [""]],
        field_delim=";",
        na_value="?",
        select_cols=[1, 2],
        use_quote_delim=False,
    )
    texts = ["wö😀\t".encode(), b"", b"a\xffb\xe2\x82"]
    for errors, controls in (("replace", True), ("replace", False), ("ignore", False)):
        attrs: dict[str, Any] = {"errors": errors, "replace_control_characters": controls}
        case("UnicodeDecode UnicodeDecodeWithOffsets", texts, input_encoding="UTF-8", **attrs)
        case("UnicodeTranscode", texts, input_encoding="UTF-8", output_encoding="UTF-8", **attrs)
    case("UnicodeEncode", [119, 246, 0xD800, 128512], longs([0, 2, 2, 4]), output_encoding="UTF-8")
    case("UnsortedSegmentJoin", [["a", "b"], ["c", ""], ["e", "f"]], [2, 0, 2], 3, separator="+")


def sparse_entries() -> None:
    dims = longs([3, 4])
    a = [longs([[0, 1], [0, 3], [2, 0]]), floats(3), dims]
    b = [longs([[0, 3], [1, 1]]), -floats(3)[1:], dims]
    case("SparseReorder", longs([[2, 0], [0, 3], [0, 1]]), ["a", "b", "c"], dims)
    case("SparseSlice", *a, longs([0, 1]), longs([2, 9]))
    case("SparseSplit", longs(1), *a, num_split=3)
    for axis in (0, -1):
        case("SparseConcat", *map(list, zip(a, b, strict=True)), concat_dim=axis)
    for threshold in (0.0, 0.1):
        case("SparseAdd", *a, *b, threshold)
    case("SparseSparseMaximum SparseSparseMinimum", *a, *b)
    case("SparseDenseCwiseMul SparseDenseCwiseDiv SparseDenseCwiseAdd", *a, positives(4))
    case("SparseTensorDenseAdd", *a, floats(3, 4))
    case("SparseSoftmax", *a)
    for axes, keep_dims in (([1], False), ([-2], True), ([0, 1], False)):
        case("SparseReduceSum SparseReduceMax", *a, axes, keep_dims=keep_dims)
    splits = [longs([0, 2, 2, 3]), longs([0, 1, 3, 4])]
    mixed = [splits[0], longs([0, 2, 2])]
    case(
        "RaggedTensorToTensor",
        longs(-1),
        floats(3),
        9.0,
        mixed,
        row_partition_types=["ROW_SPLITS", "VALUE_ROWIDS"],
    )
    case("RaggedTensorToSparse", splits, floats(4, 2))
    case("RaggedGather", splits, floats(4, 2), [[2, 0], [1, 0]], OUTPUT_RAGGED_RANK=3)
    case("RaggedGather", splits[:1], ["a", "b", "c"], [2, 2, 0], OUTPUT_RAGGED_RANK=1)


def counts() -> None:
    values, splits = longs([1, 1, 5]), longs([0, 2, 2, 3])
    matrix = [longs([[0, 0], [0, 1], [2, 0]]), values, longs([3, 2])]
    vector = [longs([[0], [1], [3]]), values, longs([4])]
    for weights, binary_output in ((floats(3), False), (floats(0), False), (floats(0), True)):
        case("RaggedBincount", splits, values, longs(4), weights, binary_output=binary_output)
        for sparse in (matrix, vector):
            case("SparseBincount", *sparse, longs(6), weights, binary_output=binary_output)
        for limits in ({}, {"minlength": 9}, {"maxlength": 3}):
            attrs: dict[str, Any] = {"binary_output": binary_output, **limits}
            case("DenseCountSparseOutput", values, weights, **attrs)
            case("SparseCountSparseOutput", *matrix, weights, **attrs)
            case("RaggedCountSparseOutput", splits, values, weights, **attrs)
    case("DenseCountSparseOutput", [[0, 2], [2, 2]], longs([]), binary_output=False)


def feature(values: list[Any]) -> dict[str, Any]:
    return {{bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]: {"value": values}}


def example(steps: dict[str, list[list[Any]]] | None = None, **features: list[Any]) -> Any:
    context = {"feature": {key: feature(values) for key, values in features.items()}}
    lists = {key: {"feature": list(map(feature, each))} for key, each in (steps or {}).items()}
    message = tf.train.SequenceExample(
        context=context, feature_lists={"feature_list": lists} if steps else None
    )
    return message.SerializeToString(deterministic=True)


def examples() -> None:
    batch = [
        example(n=[1.5], pair=[1, -2], tags=[b"a", b""], r=[b"c"]),
        example(n=[2.0]) + example(n=[3.0], ids=[7, 8]),
    ]
    spec = {
        "n": tf.io.FixedLenFeature([], tf.float32),
        "pair": tf.io.FixedLenFeature([2, 1], tf.int64, [[5], [6]]),
        "tags": tf.io.FixedLenSequenceFeature([], tf.string, True, "none"),
        "ids": tf.io.VarLenFeature(tf.int64),
    }
    ragged = {"r": tf.io.RaggedFeature(tf.string)}

    def parts(parse: Callable[..., Any], *arguments: Any) -> None:
        record(parse.__name__, lambda: tf.nest.flatten(parse(*arguments), expand_composites=True))

    parts(tf.io.parse_example, batch, spec | ragged)
    parts(tf.io.parse_single_example, batch[0], spec | ragged)
    attrs: dict[str, Any] = {"sparse_types": [tf.string], "dense_shapes": [[1]]}
    case("ParseExample", batch, np.array([], "S"), ["tags"], ["n"], [floats(0)], **attrs)
    case(
        "ParseSingleExample",
        batch[0],
        [floats(0)],
        num_sparse=1,
        sparse_keys=["tags"],
        dense_keys=["n"],
        **attrs,
    )

    batch = [
        example({"x": [[1, 2], [3, 4]], "w": [[b"a"], [b"b", b"c"]]}, n=[1.0]),
        example({"x": [[5, 6]], "z": [[1.0, 2.0], [3.0]]}, n=[2.0], ids=[1], r=[4, 5]),
    ]
    context = {"n": spec["n"], "ids": spec["ids"], "r": tf.io.RaggedFeature(tf.int64)}
    lists = {
        "x": tf.io.FixedLenSequenceFeature([2], tf.int64),
        "absent": tf.io.FixedLenSequenceFeature([], tf.float32, True),
        "w": tf.io.VarLenFeature(tf.string),
        "z": tf.io.RaggedFeature(tf.float32),
    }
    parts(tf.io.parse_sequence_example, batch, context, lists)
    parts(tf.io.parse_single_sequence_example, batch[1], context, lists)
    attrs = {
        "context_sparse_types": [tf.int64],
        "context_dense_shapes": [[]],
        "feature_list_sparse_types": [tf.string],
    }
    attrs |= {"feature_list_dense_types": [tf.int64], "feature_list_dense_shapes": [[2]]}
    case(
        "ParseSingleSequenceExample", batch[0], ["x"], ["ids"], ["n"], ["w"], ["x"], [floats(0)], "", **attrs
    )


def picture(file_type: str, mode: str, frames: int = 1, **options: Any) -> bytes:
    pixels = np.random.default_rng(0).integers(0, 256, (frames, 3, 5, 4), "uint8")
    first, *others = [Image.fromarray(frame).convert(mode) for frame in pixels]
    file = io.BytesIO()
    first.save(file, file_type, **options | ({"save_all": True, "append_images": others} if others else {}))
    return file.getvalue()


def decoders() -> None:
    deep = tf.io.encode_png(ints(2, 3, 3).astype("uint16") * 999).numpy()
    for file in [deep, *(picture("PNG", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1"))]:
        for channels in (0, 1, 3, 4):
            case("DecodePng", file, channels=channels)
    for file, dtype in product((deep, picture("PNG", "RGB")), ("uint16", "float32")):
        case("DecodeImage", file, dtype=dtype)
    for mode in ("RGB", "RGBA", "L"):
        case("DecodeBmp DecodeImage", picture("BMP", mode))
    case("DecodeGif DecodeImage", picture("GIF", "RGB", 2))
    case("DecodeImage", picture("GIF", "RGB", 2), expand_animations=False)
    case("DecodeJpeg", picture("GIF", "RGB"))
    # Decoders round differently, except where a block is all one grey.
    blocks = np.kron(np.array([[40, 200, 90], [0, 255, 128]], "uint8"), np.ones((8, 8), "uint8"))[..., None]
    jpeg = tf.io.encode_jpeg(blocks.repeat(3, -1), quality=100).numpy()
    for attrs in ({}, {"channels": 1}, {"ratio": 4}):
        case("DecodeJpeg", jpeg, **attrs)
    case("DecodeAndCropJpeg", jpeg, [6, 7, 4, 3])
    case("ExtractJpegShape", jpeg)
    wav = tf.audio.encode_wav(floats(3, 2) / 4, 8000).numpy()
    for attrs in (
        {},
        {"desired_channels": 1, "desired_samples": 2},
        {"desired_channels": 3, "desired_samples": 5},
    ):
        case("DecodeWav", wav, **attrs)


def pass_throughs() -> None:
    x = floats(2)
    case("Identity Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy Copy CopyHost", x)
    case("DebugGradientIdentity", x)
    case("DebugIdentity DebugIdentityV3", x, tensor_name="x:0")
    case("IdentityN", [x, ints(1)])
    case("PlaceholderWithDefault EnsureShape", x, shape=[None])
    case("CheckNumerics CheckNumericsV2", x, message="")
    # These would print, or need a writer or a function to be in.
    record("Print", lambda: judged_by(apply("Print", x, [x]), tf.constant(x)))
    record("DebugIdentityV2", lambda: judged_by(apply("DebugIdentityV2", x), tf.constant(x)))

    def waited_for(op: str, *inputs: Any, **attrs: Any) -> Any:
        return judged_by(after(apply(op, *inputs, **attrs), "Identity", x), tf.constant(x))

    record("PrintV2", partial(waited_for, "PrintV2", "text"))
    record("_Retval", partial(waited_for, "_Retval", x, index=0))
    for op in ("NoOp", "ControlTrigger"):
        record(op, partial(lambda op: after(apply(op), "Identity", x), op))
    record("Assert", lambda: after(apply("Assert", True, [x]), "Identity", x))
    record("FakeParam", lambda: apply("Rank", apply("FakeParam", dtype="float32", shape=[2, 3])))


def branches(taken: int) -> Any:
    two = apply("Switch", 3, taken == 1)
    three = apply("_SwitchN", 3, taken, num_outs=3)
    return [apply("Merge", [apply("Mul", *[way] * 2), *others]) for way, *others in (two, three)]


def loop() -> Any:
    tf.compat.v1.disable_control_flow_v2()
    return tf.while_loop(
        lambda count, _: count < 4, lambda count, total: (count + 1, total * 3 + count), (0, 1)
    )


def references() -> Any:
    variable = apply("VariableV2", shape=[2], dtype="float32")
    was_set = apply("IsVariableInitialized", variable)
    changed = after(was_set, "Assign", variable, floats(2))
    changed = apply("AssignSub", apply("AssignAdd", changed, floats(2, seed=1)), floats(2, seed=2))
    changed = apply("DebugGradientRefIdentity", apply("RefIdentity", changed))
    return [
        was_set,
        apply("IsVariableInitialized", changed),
        apply("Neg", apply("RefSwitch", changed, True)[1]),
    ]


def reference_loop() -> Any:
    """A loop that goes round once, carrying a reference."""
    variable = apply("Assign", apply("VariableV2", shape=[], dtype="int32"), 0)
    enter: Callable[..., Any] = partial(apply, frame_name="frame")
    one = enter("Enter", 1, is_constant=True)
    merged = apply("RefMerge", [enter("RefEnter", variable)] * 2)[0]
    done, again = apply("RefSwitch", merged, apply("LoopCond", apply("Less", merged, one)))
    merged.op._update_input(1, apply("RefNextIteration", apply("AssignAdd", again, one)))
    return apply("Neg", apply("RefExit", done))


def resource_variables() -> Any:
    handle = apply("VarHandleOp", dtype="float32", shape=[3, 2], shared_name="v")
    was_set = apply("VarIsInitializedOp", handle)
    step = was_set
    for seed, op in enumerate(("AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp")):
        step = after(step, op, handle, floats(3, 2, seed=seed))
    with tf.control_dependencies([after(step, "DisableCopyOnRead", handle)]):
        return [
            was_set,
            apply("VarIsInitializedOp", handle),
            apply("VariableShape", handle),
            apply("ReadVariableOp", handle, dtype="float32"),
            apply("ResourceGather", handle, [2, 0], dtype="float32"),
            apply("ResourceGather", handle, [[1], [0], [1]], dtype="float32", batch_dims=1),
            apply("ResourceGatherNd", handle, [[2, 1]], dtype="float32"),
        ]


def tensor_lists() -> Any:
    rows = floats(3, 2)
    typed: Callable[..., Any] = partial(apply, element_dtype="float32")
    whole = apply("TensorListFromTensor", rows, [2])
    matrices = apply("TensorListFromTensor", floats(2, 2, 2), [2, 2])
    reserved = typed("TensorListReserve", [2], 3)
    lists = [
        whole,
        apply("TensorListSetItem", reserved, 1, rows[0]),
        apply("TensorListPushBack", typed("EmptyTensorList", [2], -1), rows[1]),
        apply("TensorListResize", whole, 4),
        apply("TensorListScatter", rows, [2, 0, 1], [2]),
        apply("TensorListScatterV2", rows, [3, 0, 1], [2], 5),
        apply("TensorListScatterIntoExistingList", whole, rows[:1], [2]),
        apply("ZerosLike", whole),
    ]
    shorter, last = typed("TensorListPopBack", whole, [2])
    return [
        [typed("TensorListStack", one, [2]) for one in (*lists, shorter)],
        last,
        typed("TensorListGetItem", whole, 1, [2]),
        typed("TensorListGather", whole, [2, 2, 0], [2]),
        typed("TensorListConcat", matrices, element_shape=[None, 2]),
        typed("TensorListConcatV2", matrices, [-1, 2], longs([])),
        apply("TensorListLength", shorter),
        apply("TensorListElementShape", whole, shape_type="int32"),
    ]


def tensor_arrays() -> Any:
    handle, flow = apply("TensorArrayV3", 2, dtype="float32", dynamic_size=True, clear_after_read=False)
    flow = apply("TensorArrayScatterV3", handle, [1, 0], floats(2, 2), flow)
    flow = apply("TensorArrayWriteV3", handle, 2, floats(2), flow)
    gradient, sums = apply("TensorArrayGradV3", handle, flow, source="gradients")
    for seed in (1, 2):
        sums = apply("TensorArrayWriteV3", gradient, 1, floats(2, seed=seed), sums)
    results = [
        apply("TensorArrayReadV3", handle, 1, flow, dtype="float32"),
        apply("TensorArrayReadV3", gradient, 1, sums, dtype="float32"),
        apply("TensorArrayGatherV3", handle, [2, 0], flow, dtype="float32"),
        *apply("TensorArrayConcatV3", handle, flow, dtype="float32"),
        apply("TensorArraySizeV3", handle, flow),
    ]
    with tf.control_dependencies(results):
        return [*results, after(apply("TensorArrayCloseV3", handle), "Identity", results[-1])]


def stacks_and_optionals() -> Any:
    stack = apply("StackV2", -1, elem_type="int32")
    pushed = after(apply("StackPushV2", stack, [1]), "StackPushV2", stack, [2, 3])
    top = after(pushed, "StackPopV2", stack, elem_type="int32")
    bottom = after(top, "StackPopV2", stack, elem_type="int32")
    some = apply("OptionalFromValue", [floats(2), 3])
    return [
        [pushed, top, after(after(bottom, "StackCloseV2", stack), "Identity", bottom)],
        [apply("OptionalHasValue", one) for one in (some, apply("OptionalNone"))],
        apply("OptionalGetValue", some, output_types=[tf.float32, tf.int32], output_shapes=[[2], []]),
    ]


def table(kind: str, fill: str) -> Any:
    version = "V2" if kind.endswith("V2") else ""
    handle = apply(kind, key_dtype="string", value_dtype="int64")
    with tf.control_dependencies([apply(fill, handle, ["a", "b"], longs([4, 5]))]):
        found = apply(f"LookupTableFind{version}", handle, [["b", "c"], ["a", "b"]], longs(-1))
        return [found, apply(f"LookupTableSize{version}", handle)]


def table_of_vectors(kind: str, *markers: str) -> Any:
    handle = apply(
        kind, *markers, value_dtype="float32", value_shape=[2], **{} if markers else {"key_dtype": "string"}
    )
    with tf.control_dependencies([apply("LookupTableInsertV2", handle, ["a", "b"], floats(2, 2))]):
        return apply("LookupTableFindV2", handle, ["b", "c", "a"], floats(2, seed=1))


def control_and_state() -> None:
    for taken in range(3):
        record("branches", partial(branches, taken))
    for build in (loop, references, reference_loop, resource_variables, tensor_lists, tensor_arrays):
        record(build.__name__, build)
    record("stacks_and_optionals", stacks_and_optionals)
    for version, fill in product(("", "V2"), ("InitializeTable", "LookupTableImport")):
        record("table", partial(table, f"HashTable{version}", fill + version))
    record("table", partial(table, "MutableHashTableV2", "LookupTableInsertV2"))
    record("table", partial(table_of_vectors, "MutableHashTableOfTensorsV2"))
    record("table", partial(table_of_vectors, "MutableDenseHashTableV2", "", "$"))


FAMILIES = [
    unary,
    casts,
    binary,
    complex_numbers,
    shapes,
    arrangements,
    slices,
    gathers,
    reductions,
    sparse_and_ragged,
    products,
    convolutions,
    fused,
    pools,
    normalizations,
    images,
    quantization,
    random_numbers,
    strings,
    hashes,
    encodings,
    sparse_entries,
    counts,
    examples,
    decoders,
    pass_throughs,
    control_and_state,
]

if __name__ == "__main__":
    for family in FAMILIES:
        family()
    write(Path(sys.argv[1]))
