"""Record what LiteRT's reference kernels give for small TFLite models, float and quantized.

Usage: record_lite_runs.py tests/fixtures/lite-runs.zip      needs TensorFlow, tf-keras and ai-edge-litert

For each NAME.tflite there is NAME.feeds.npz and NAME.results.npz.
"""

import io
import sys
import tempfile
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RANDOM = np.random.default_rng(0)
keras.utils.set_random_seed(0)


def weights(*dims: int) -> Any:
    return RANDOM.normal(0, 0.3, dims).astype("float32")


def convolutions(x: Any) -> Any:
    x = tf.nn.relu6(tf.nn.conv2d(x, weights(3, 2, 3, 4), [2, 1], "SAME") + weights(4))
    x = tf.nn.depthwise_conv2d(
        tf.pad(x, [[0, 0], [1, 1], [0, 2], [0, 0]]), weights(2, 2, 4, 2), [1] * 4, "VALID"
    )
    up = tf.nn.conv2d_transpose(x, weights(2, 2, 2, 8), [2, 8, 14, 2], 2)
    pooled = tf.concat([tf.nn.max_pool2d(x, 2, 2, "SAME"), tf.nn.avg_pool2d(x, 2, 2, "SAME")], -1)
    return [up, pooled, tf.nn.softmax(tf.reduce_mean(pooled, [1, 2]) @ weights(16, 3))]


def activations(x: Any) -> Any:
    leaky = tf.nn.relu(x) + -weights(5) * tf.nn.relu(-x)
    swish = x * tf.nn.relu6(x + 3) * (1 / 6)
    gelus = [tf.nn.gelu(tf.tanh(x)), tf.nn.gelu(x, approximate=True)]
    return [leaky, swish, *gelus, tf.clip_by_value(x, -1, 1), tf.nn.l2_normalize(x, -1), tf.nn.log_softmax(x)]


def arrangements(x: Any) -> Any:
    left, right = tf.split(x, 2, -1)
    rows = tf.unstack(tf.matmul(left, right, transpose_b=True), axis=1)
    padded = tf.pad(x, [[0, 0], [1, 0], [0, 1]], constant_values=2.0)
    return [
        tf.stack(rows[::-1]),
        padded[:, ::-2, 1:],
        tf.gather(x, tf.argmax(x, 1)[0], axis=1),
        tf.cumsum(x, 1),
    ]


def products(x: Any) -> Any:
    """Weights are stored in 8 bits only if there are 1024 of them."""
    return tf.reshape(tf.nn.conv2d(x, weights(2, 2, 16, 16), 1, "VALID"), [2, -1]) @ weights(64, 16)


# The converter gives both layers one tensor of zeros to start from, which the LSTM changes in place.
RECURRENCES = keras.Sequential(
    [keras.Input([3, 4], 2), keras.layers.LSTM(2, return_sequences=True), keras.layers.GRU(2)]
)


def convert(function: Callable[[Any], Any], dims: list[int], mode: str) -> bytes:
    module = tf.Module()
    module.layers = RECURRENCES
    call = tf.function(lambda x: dict(zip("abcdefg", tf.nest.flatten(function(x)), strict=False)))
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(module, folder, call.get_concrete_function(tf.TensorSpec(dims, name="x")))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [] if mode == "float" else [tf.lite.Optimize.DEFAULT]
        if mode == "int8":
            converter.representative_dataset = lambda: ([weights(*dims) * 5] for _ in range(20))
            converter.inference_input_type = converter.inference_output_type = tf.int8
        return bytes(converter.convert())


def run(model: bytes) -> list[dict[str, Any]]:
    lite = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    lite.allocate_tensors()
    (given,) = lite.get_input_details()
    feed = (weights(*given["shape"]) * (5 if given["dtype"] == np.float32 else 100)).astype(given["dtype"])
    lite.set_tensor(given["index"], feed)
    lite.invoke()
    return [
        {given["name"]: feed},
        {end["name"]: lite.get_tensor(end["index"]) for end in lite.get_output_details()},
    ]


MODELS: dict[str, tuple[Callable[[Any], Any], list[int], str]] = {
    "convolutions": (convolutions, [2, 6, 6, 3], "float int8"),
    "activations": (activations, [2, 5], "float int8"),
    "arrangements": (arrangements, [2, 3, 4], "float"),
    "products": (products, [2, 3, 3, 16], "dynamic"),
    "recurrences": (RECURRENCES, [2, 3, 4], "float"),
}

if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1], "w") as archive:
        for name, (function, dims, modes) in MODELS.items():
            for mode in modes.split():
                files = {"tflite": convert(function, dims, mode)}
                for ending, arrays in zip(("feeds.npz", "results.npz"), run(files["tflite"]), strict=True):
                    np.savez(file := io.BytesIO(), **arrays)
                    files[ending] = file.getvalue()
                for ending, content in files.items():
                    archive.writestr(
                        zipfile.ZipInfo(f"{name}-{mode}.{ending}"), content, zipfile.ZIP_DEFLATED
                    )
