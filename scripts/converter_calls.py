"""Run each converter on a SavedModel as its users do. A refusal is an exception that holds its words."""

import json
import logging
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import tensorflow as tf
from tensorflow.python.framework.kernels import get_all_registered_kernels
from tf2onnx import convert, handler, tf_loader

# tensorflowjs imports these for kinds of model that are not asked about here.
for unused in ("tensorflow_decision_forests", "tensorflow_hub", "tensorflowjs.converters.jax_conversion"):
    sys.modules[unused] = MagicMock()
import tensorflowjs

# The last opset that tf2onnx has code for.
LAST_OPSET = max(map(len, handler.tf_op.get_opsets().values())) - 1


@dataclass(frozen=True)
class Converter:
    """`convert` takes a folder, and whether to use `option`, which makes the converter take more."""

    version: str
    convert: Callable[[str, bool], None]
    option: str = ""
    # The ops that it has any code for, if it can list them.
    listed: Callable[[], set[str]] | None = None
    # The kinds of condition that are worth varying.
    varies: tuple[str, ...] = ("dtype", "attr", "fed", "open", "unranked")
    # The starts of the ops that are converted one at a time, since they slow or spoil the rest of a batch.
    alone: tuple[str, ...] = ()


def to_tflite(folder: str, with_option: bool) -> None:
    converter = tf.lite.TFLiteConverter.from_saved_model(folder)
    if with_option:
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    converter.convert()


class Errors(logging.Handler):
    """tf2onnx logs the ops that it skips, and carries on."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage().splitlines()[0])


def to_onnx(folder: str, with_option: bool) -> None:
    errors = Errors()
    logging.getLogger("tf2onnx").handlers = [errors]
    graph, inputs, outputs, tables = tf_loader.from_saved_model(
        folder, None, None, return_initialized_tables=True
    )
    try:
        # Its optimizers are slow, and their failures are ignored.
        convert._convert_common(
            graph,
            input_names=inputs,
            output_names=outputs,
            initialized_tables=tables,
            opset=LAST_OPSET if with_option else None,
            optimizers={},
            continue_on_error=True,
        )
    finally:
        if errors.lines:
            raise ValueError("\n".join(errors.lines))


def onnx_ops() -> set[str]:
    return set(handler.tf_op.create_mapping(LAST_OPSET, None))


def to_tfjs(folder: str, _: bool) -> None:
    with tempfile.TemporaryDirectory() as output:
        tensorflowjs.converters.convert_tf_saved_model(
            folder, output, strip_debug_ops=True, control_flow_v2=True
        )


def tfjs_ops() -> set[str]:
    lists = (Path(tensorflowjs.__file__).parent / "op_list").glob("*.json")
    return {op["tfOpName"] for path in lists for op in json.loads(path.read_text())}


def ones(spec: Any) -> Any:
    return tf.fill(spec.shape, "1") if spec.dtype == tf.string else tf.ones(spec.shape, spec.dtype)


def to_xla(folder: str, _: bool) -> None:
    model = tf.saved_model.load(folder)
    serve = model.signatures["serving_default"]
    specs = serve.structured_input_signature[1]
    feeds = {name: ones(spec) for name, spec in specs.items()}
    compiled = tf.function(lambda feeds: serve(**feeds), jit_compile=True, autograph=False)
    compiled.experimental_get_compiler_ir(feeds)("hlo")


def xla_ops() -> set[str]:
    # XLA registers its kernels when it first compiles.
    tf.function(lambda x: x + 1, jit_compile=True)(tf.constant(1.0))
    return {
        kernel.op for kernel in get_all_registered_kernels().kernel if kernel.device_type == "XLA_CPU_JIT"
    }


CONVERTERS = {
    "tflite": Converter(tf.__version__, to_tflite, "SELECT_TF_OPS"),
    # Its loader takes an input of unknown rank for a scalar, so those say nothing of an op.
    "onnx": Converter(
        version("tf2onnx"),
        to_onnx,
        f"--opset {LAST_OPSET}",
        onnx_ops,
        varies=("dtype", "attr", "fed", "open"),
        alone=("MatrixDiag", "MatrixSetDiag", "QuantizeAndDequantize"),
    ),
    # It goes by an op's name alone.
    "tfjs": Converter(version("tensorflowjs"), to_tfjs, listed=tfjs_ops, varies=("weights",)),
    # It compiles for the shapes and values that it is given, and assets/kernels.txt has its dtypes.
    "xla": Converter(tf.__version__, to_xla, listed=xla_ops, varies=("attr",)),
}
