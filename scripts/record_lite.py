#!/usr/bin/env python3
"""Rebuild tests/fixtures/lite.tar.gz: small TFLite models, sound and broken, with LiteRT's reading of each.

Needs tensorflow-cpu and ai-edge-litert. For each NAME.tflite, answers.json says whether LiteRT refuses it,
and holds the shapes and values that it gives for some tensors. frozen.pb is the graph that float.tflite was made from.
"""

import copy
import gzip
import io
import json
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flatbuffers
import flatbuffers.flexbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

OUTPUT = Path(__file__).parent.parent / "tests/fixtures/lite.tar.gz"
Op, Type = schema.BuiltinOperator, schema.TensorType
RANDOM = np.random.default_rng(0)


def weights(*shape: int) -> Any:
    return RANDOM.normal(size=shape).astype("float32")


def converted() -> Iterator[tuple[str, bytes]]:
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    def converter(module: Any, **functions: Any) -> Any:
        folder = tempfile.mkdtemp()
        tf.saved_model.save(module, folder, {key: f.get_concrete_function() for key, f in functions.items()})
        return tf.lite.TFLiteConverter.from_saved_model(folder, list(functions))

    kernel, bias, depth, up, dense = (
        weights(*s) for s in [(3, 3, 3, 4), (4,), (3, 3, 4, 2), (2, 2, 4, 8), (4, 5)]
    )

    def convnet(image: Any) -> Any:
        x = tf.nn.relu(tf.nn.conv2d(image, kernel, 2, "SAME", name="stem/conv") + bias, name="stem/relu")
        x = tf.nn.depthwise_conv2d(x, depth, [1, 1, 1, 1], "VALID", name="depthwise")
        x = tf.nn.conv2d_transpose(x, up, tf.stack([tf.shape(x)[0], 4, 4, 4]), 2, name="up")
        x = tf.reduce_mean(tf.nn.max_pool2d(tf.concat([x, x], 1), 2, 2, "VALID"), [1, 2])
        return {"scores": tf.nn.softmax(tf.matmul(x, dense, name="head"))}

    images = tf.function(convnet, input_signature=[tf.TensorSpec([None, 8, 8, 3], name="image")])
    yield (
        "frozen.pb",
        convert_variables_to_constants_v2(images.get_concrete_function())
        .graph.as_graph_def()
        .SerializeToString(),
    )
    yield "float", converter(tf.Module(), serving_default=images).convert()
    for name in ["int8", "mixed"]:
        rounded = tf.function(
            lambda image: {"scores": tf.floor(convnet(image)["scores"])},
            input_signature=images.input_signature,
        )
        whole = converter(tf.Module(), serving_default=images if name == "int8" else rounded)
        whole.optimizations = [tf.lite.Optimize.DEFAULT]
        whole.representative_dataset = lambda: ([weights(1, 8, 8, 3)] for _ in range(8))
        whole.inference_input_type = whole.inference_output_type = tf.int8
        yield name, whole.convert()

    module, square = tf.Module(), weights(4, 4)
    module.total = tf.Variable(np.ones([1, 4], "float32"))
    row = tf.function(input_signature=[tf.TensorSpec([1, 4], name="x")])
    flow = converter(
        module,
        loop=row(
            lambda x: {"y": tf.while_loop(lambda i, _: i < 3, lambda i, v: (i + 1, v @ square), (0, x))[1]}
        ),
        pick=row(lambda x: {"y": tf.cond(x[0, 0] > 0, lambda: tf.math.erf(x), lambda: x @ square)}),
        tally=row(lambda x: dict(zip("ab", tf.split(module.total.assign_add(x), 2, 1)))),
    )
    flow.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    yield "flow", flow.convert()


def made(kind: Any, **fields: Any) -> Any:
    table = kind()
    vars(table).update(fields)
    return table


def packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class Builder:
    """A model of one subgraph, put together by hand."""

    def __init__(self) -> None:
        self.graph = made(schema.SubGraphT, name="main", tensors=[], inputs=[], outputs=[], operators=[])
        self.model = made(
            schema.ModelT, version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[schema.BufferT()]
        )

    def buffer(self, data: bytes) -> int:
        self.model.buffers.append(made(schema.BufferT, data=np.frombuffer(data, "uint8")))
        return len(self.model.buffers) - 1

    def tensor(self, name: str, kind: int, shape: list[int], data: bytes = b"", **more: Any) -> int:
        buffer = self.buffer(data) if data else 0
        self.graph.tensors.append(
            made(schema.TensorT, name=name, type=kind, shape=shape, buffer=buffer, **more)
        )
        return len(self.graph.tensors) - 1

    def op(self, code: int, inputs: list[int], output: int, custom: str | None = None, **more: Any) -> None:
        codes = self.model.operatorCodes
        codes.append(
            made(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code, customCode=custom)
        )
        op = made(schema.OperatorT, opcodeIndex=len(codes) - 1, inputs=inputs, outputs=[output], **more)
        self.graph.operators.append(op)
        self.graph.outputs.append(output)


def scaled(scale: list[float], zero_point: list[int], axis: int = 0) -> Any:
    return made(schema.QuantizationParametersT, scale=scale, zeroPoint=zero_point, quantizedDimension=axis)


def compressed(segments: list[int], indices: list[int]) -> Any:
    return made(
        schema.DimensionMetadataT,
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=made(schema.Int32VectorT, values=segments),
        arrayIndicesType=schema.SparseIndexVector.Uint8Vector,
        arrayIndices=made(schema.Uint8VectorT, values=indices),
    )


def storage() -> Any:
    """Each way of storing a tensor, with an op that has LiteRT give its values as NAME/real."""
    b = Builder()

    def add(code: int, name: str, kind: int, shape: list[int], data: bytes, **more: Any) -> None:
        b.op(code, [b.tensor(name, kind, shape, data, **more)], b.tensor(f"{name}/real", Type.FLOAT32, shape))

    def dense(size: int) -> Any:
        return made(schema.DimensionMetadataT, denseSize=size)

    channels = scaled([0.5, 2, 4], [0, 0, 0], 1)
    add(Op.DEQUANTIZE, "bytes", Type.UINT8, [3], bytes([0, 128, 255]), quantization=scaled([0.5], [128]))
    add(
        Op.DEQUANTIZE,
        "channels",
        Type.INT8,
        [2, 3, 2],
        bytes(range(250, 256)) + bytes(range(6)),
        quantization=channels,
    )
    add(Op.DEQUANTIZE, "nibbles", Type.INT4, [5], bytes([0x8F, 0x71, 0x03]), quantization=scaled([2], [0]))
    add(Op.DEQUANTIZE, "halves", Type.FLOAT16, [2], np.array([1.5, -2], "float16").tobytes())
    rows = made(
        schema.SparsityParametersT,
        traversalOrder=[0, 1],
        dimMetadata=[dense(3), compressed([0, 2, 2, 3], [0, 3, 1])],
    )
    add(Op.DENSIFY, "rows", Type.FLOAT32, [3, 4], weights(3).tobytes(), sparsity=rows)
    levels = [dense(2), compressed([0, 1, 3], [1, 0, 1]), dense(2), dense(2)]
    blocks = made(
        schema.SparsityParametersT, traversalOrder=[0, 1, 2, 3], blockMap=[0, 1], dimMetadata=levels
    )
    add(Op.DENSIFY, "blocks", Type.FLOAT32, [4, 4], weights(12).tobytes(), sparsity=blocks)
    b.graph.outputs.append(
        b.tensor("words", Type.STRING, [2], np.array([2, 16, 19, 21], "int32").tobytes() + b"yesno")
    )
    return b.model


def with_buffers_behind(model: Any) -> bytes:
    """As the converter writes a model of over 2 GiB: the weights follow the flatbuffer."""
    model, start, tail = copy.deepcopy(model), 4096, b""
    for buffer in model.buffers[1:]:
        data, buffer.data = bytes(buffer.data), None
        buffer.offset, buffer.size = start + len(tail), len(data)
        tail += data + bytes(-len(data) % 16)
    return packed(model).ljust(start, b"\0") + tail


def with_metadata(model: Any) -> bytes:
    """A name, a licence, how to normalise the input, and a packed file of labels."""
    b = flatbuffers.Builder()

    def table(slots: dict[int, int]) -> int:
        b.StartObject(8)
        for slot, offset in slots.items():
            b.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return int(b.EndObject())

    def vector(item: int) -> int:
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(item)
        return int(b.EndVector())

    numbers = table(
        {slot: b.CreateNumpyVector(np.array([n], "float32")) for slot, n in enumerate([127.5, 64])}
    )
    b.StartObject(2)
    b.PrependUint8Slot(0, 1, 0)
    b.PrependUOffsetTRelativeSlot(1, numbers, 0)
    image = table({4: vector(b.EndObject())})
    graph = table({2: vector(image)})
    texts = {slot: b.CreateString(text) for slot, text in {0: "Shapes", 2: "v2", 5: "CC0"}.items()}
    b.Finish(table(texts | {3: vector(graph)}), b"M001")
    model = copy.deepcopy(model)
    model.buffers.append(made(schema.BufferT, data=np.frombuffer(bytes(b.Output()), "uint8")))
    model.metadata.append(made(schema.MetadataT, name="TFLITE_METADATA", buffer=len(model.buffers) - 1))
    out = io.BytesIO(packed(model))
    with zipfile.ZipFile(out, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), "circle\nsquare\nstar\nring\ncross\n")
    return out.getvalue()


def custom() -> Any:
    b = Builder()
    b.graph.inputs.append(b.tensor("x", Type.FLOAT32, [4]))
    options = list(flatbuffers.flexbuffers.Dumps({"gain": 0.5, "taps": 300, "mode": "fast", "wraps": True}))
    b.op(Op.CUSTOM, [0], b.tensor("y", Type.FLOAT32, [4]), "Echo", customOptions=options)
    return b.model


def hybrid() -> Any:
    """A sparse int8 weight, whose dense form is computed and yet is no activation."""
    b = Builder()
    levels = [made(schema.DimensionMetadataT, denseSize=2), compressed([0, 1, 2], [0, 1])]
    rows = made(schema.SparsityParametersT, traversalOrder=[0, 1], dimMetadata=levels)
    weight = b.tensor(
        "sparse", Type.INT8, [2, 2], bytes([1, 2]), sparsity=rows, quantization=scaled([2], [0])
    )
    b.op(Op.DENSIFY, [weight], b.tensor("dense", Type.INT8, [2, 2], quantization=scaled([2], [0])))
    return b.model


def repetitive() -> bytes:
    """A mebibyte that stands for two gibibytes of constants."""
    b = Builder()
    b.tensor("zeros", Type.UINT8, [1 << 20], bytes(1 << 20))
    b.graph.tensors *= 2048
    return packed(b.model)


def detector() -> Any:
    """The last step of an SSD, whose outputs' shapes old files leave empty."""
    b = Builder()
    b.graph.inputs = [b.tensor("boxes", Type.FLOAT32, [1, 6, 4]), b.tensor("scores", Type.FLOAT32, [1, 6, 3])]
    anchors = b.tensor("anchors", Type.FLOAT32, [6, 4], np.ones([6, 4], "float32").tobytes())
    outputs = [b.tensor(f"found:{slot}", Type.FLOAT32, []) for slot in range(4)]
    options: dict[str, float] = {"max_detections": 5, "max_classes_per_detection": 2, "num_classes": 2}
    options |= {"nms_iou_threshold": 0.5} | {f"{axis}_scale": 1.0 for axis in "xyhw"}
    dumped = list(flatbuffers.flexbuffers.Dumps(options))
    b.op(
        Op.CUSTOM,
        [*b.graph.inputs, anchors],
        outputs[0],
        "TFLite_Detection_PostProcess",
        customOptions=dumped,
    )
    b.graph.operators[0].outputs = b.graph.outputs = outputs
    return b.model


def changes(model: Any) -> dict[str, Callable[[], object]]:
    """Each changes one thing in the int8 model."""
    graph = model.subgraphs[0]
    conv = graph.operators[0]
    code = model.operatorCodes[conv.opcodeIndex]
    image, kernel, bias, result = (graph.tensors[index] for index in [*conv.inputs, *conv.outputs])
    signature = model.signatureDefs[0]

    def put(table: Any, **fields: Any) -> Callable[[], object]:
        return lambda: vars(table).update(fields)

    def resized(by: int) -> Callable[[], object]:
        buffer = model.buffers[kernel.buffer]
        return put(buffer, data=np.resize(buffer.data, len(buffer.data) + by))

    return {
        "schema-version": put(model, version=4),
        "no-subgraphs": put(model, subgraphs=[]),
        "op-version": put(code, version=99),
        "op-code": put(code, builtinCode=5000, deprecatedBuiltinCode=127),
        "op-without-kernel": put(code, builtinCode=Op.STABLEHLO_ABS, deprecatedBuiltinCode=127),
        "unused-op-version": lambda: model.operatorCodes.append(made(schema.OperatorCodeT, version=99)),
        "op-index": put(conv, opcodeIndex=99),
        "input-index": put(conv, inputs=[conv.inputs[0], 999, conv.inputs[2]]),
        "output-index": put(conv, outputs=[999]),
        "graph-output-index": put(graph, outputs=[999]),
        "too-few-inputs": put(conv, inputs=conv.inputs[:1]),
        "too-many-inputs": put(conv, inputs=[*conv.inputs, conv.inputs[0]]),
        "in-place": put(conv, outputs=conv.inputs[:1]),
        "out-of-order": put(graph, operators=graph.operators[::-1]),
        "buffer-index": put(kernel, buffer=999),
        "no-data": put(kernel, buffer=0),
        "short-buffer": resized(-1),
        "long-buffer": resized(16),
        "buffer-outside": put(model.buffers[kernel.buffer], data=None, offset=1 << 20, size=108),
        "tensor-type": put(result, type=99),
        "float-input": put(image, type=Type.FLOAT32),
        "negative-dim": put(kernel, shape=[4, -3, 3, 3]),
        "open-dim": put(image, shape=[-1, 8, 8, 3]),
        "constant-variable": put(kernel, isVariable=True),
        "channels": put(image, shape=[1, 8, 8, 2], shapeSignature=None),
        "stale-shape": put(result, shape=[1, 9, 9, 4], shapeSignature=None),
        "zero-stride": put(conv.builtinOptions, strideW=0),
        "no-options": put(conv, builtinOptions=None, builtinOptionsType=0),
        "scale-count": put(kernel, quantization=scaled([1, 1, 1], [0, 0, 0])),
        "zero-point-count": put(kernel.quantization, zeroPoint=[0, 0]),
        "one-zero-point": put(kernel.quantization, zeroPoint=[0]),
        "no-zero-point": put(kernel.quantization, zeroPoint=None),
        "quantized-dimension": put(bias.quantization, quantizedDimension=3),
        "lone-scale-dimension": put(image.quantization, quantizedDimension=7),
        "unscaled-filter": put(kernel, quantization=None),
        "signature-subgraph": put(signature, subgraphIndex=9),
        "signature-tensor": put(signature.inputs[0], tensorIndex=999),
        "signature-key": put(signature, signatureKey=None),
        "metadata-buffer": put(model.metadata[0], buffer=999),
    }


def models() -> Iterator[tuple[str, bytes]]:
    sound = dict(converted())
    yield from sound.items()
    stored = storage()
    yield "storage", packed(stored)
    yield "storage-behind", with_buffers_behind(stored)
    yield "custom", packed(custom())
    yield "hybrid", packed(hybrid())
    yield "detector", packed(detector())

    def unpacked(name: str) -> Any:
        return schema.ModelT.InitFromPackedBuf(sound[name], 0)

    yield "metadata", with_metadata(unpacked("int8"))
    for name in changes(unpacked("int8")):
        changes(model := unpacked("int8"))[name]()
        yield f"changed/{name}", packed(model)
    yield "changed/endless-name", sound["int8"].replace(b"serving_default\0", b"serving_default!")
    for name, index in [("missing-subgraph", 99), ("endless-call", 0)]:
        model = unpacked("flow")
        loop = next(
            op for op in model.subgraphs[0].operators if hasattr(op.builtinOptions, "bodySubgraphIndex")
        )
        loop.builtinOptions.bodySubgraphIndex = index
        yield f"changed/{name}", packed(model)


def run(path: str) -> dict[str, Any]:
    """The shapes of all tensors for a batch of two, and the values of those named NAME/real."""
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        lite = Interpreter(
            path, experimental_op_resolver_type=resolver, experimental_preserve_all_tensors=True
        )
        for given in lite.get_input_details():
            lite.resize_tensor_input(
                given["index"], [2 if dim < 0 else dim for dim in given["shape_signature"]]
            )
        lite.allocate_tensors()
        lite.invoke()
        for key in list(lite.get_signature_list())[:1]:
            lite.get_signature_runner(key).get_input_details()
    except (ValueError, RuntimeError) as error:
        return {"refusal": str(error)}
    if "changed" in path:
        return {}
    # LiteRT renames some tensors, and adds its own.
    listed = schema.ModelT.InitFromPackedBuf(Path(path).read_bytes(), 0).subgraphs[0].tensors
    values = {tensor.name.decode(): lite.get_tensor(index) for index, tensor in enumerate(listed)}
    real = {name.removesuffix("/real"): value for name, value in values.items() if name.endswith("/real")}
    return {
        "shapes": {name: value.shape for name, value in values.items()},
        "values": {name: value.ravel().tolist() for name, value in real.items()},
    }


def answer(name: str, data: bytes) -> Any:
    """Asked in another process, since some of these crash LiteRT."""
    with tempfile.NamedTemporaryFile(prefix=name.replace("/", "-")) as file:
        Path(file.name).write_bytes(data)
        done = subprocess.run([sys.executable, __file__, file.name], capture_output=True, check=False)
    assert done.returncode <= 0, done.stderr.decode()
    return json.loads(done.stdout) if done.returncode == 0 else {"refusal": "it crashes"}


def main() -> None:
    files = dict(models())
    frozen = files.pop("frozen.pb")
    answers = json.dumps({name: answer(name, data) for name, data in files.items()}, indent=1)
    entries = {f"{name}.tflite": data for name, data in files.items()} | {
        "answers.json": answers.encode(),
        "frozen.pb": frozen,
        "repetitive.tflite": repetitive(),
    }
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, data in entries.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    OUTPUT.write_bytes(gzip.compress(out.getvalue(), mtime=0))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(run(sys.argv[1])))
    else:
        main()
