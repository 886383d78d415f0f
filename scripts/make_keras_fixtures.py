#!/usr/bin/env python3
"""Rebuild tests/fixtures/keras.zip: small models in each of Keras's formats, and what Keras says of them.

Needs tensorflow-cpu and tf-keras. `facts.json` has each file's layers, and whether each Keras loads it.
"""

import json
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
import tensorflow as tf
import tf_keras

OUTPUT = Path(__file__).parent.parent / "tests/fixtures/keras.zip"
PACKAGES = {"keras2": tf_keras, "keras3": keras}

Model = Any


def every_layer(k: Any) -> Model:
    """Each family of layers, with the settings that change its shapes or its weights."""
    L = k.layers
    inputs = [k.Input(shape) for shape in ([6], [7, 4], [9, 8, 4], [5, 6, 7, 2], [None, None, 3])]
    flat, steps, image, volume, open_image = inputs
    ids = k.Input([5], dtype="int32")
    outputs = [
        L.Dense(3, use_bias=False)(steps),
        L.EinsumDense("abc,cde->abde", [None, 2, 3], bias_axes="de")(steps),
        L.EinsumDense("...x,xy->...y", 3)(image),
        L.Embedding(9, 2)(ids),
        L.Conv1D(2, 3, padding="causal", dilation_rate=2)(steps),
        L.Conv2D(4, [3, 2], [2, 3], groups=2)(image),
        L.Conv2D(2, 3, padding="same", data_format="channels_first")(image),
        L.Conv2D(2, 3, 2)(open_image),
        L.Conv3D(1, 2, 2, "same")(volume),
        L.Conv1DTranspose(2, 2, 3)(steps),
        L.Conv2DTranspose(2, 3, 2)(image),
        L.Conv2DTranspose(2, 3, 2, "same", output_padding=1)(image),
        L.DepthwiseConv2D(3, depth_multiplier=2)(image),
        L.SeparableConv1D(3, 2, depth_multiplier=2)(steps),
        L.MaxPooling1D(3)(steps),
        L.AveragePooling2D(3, 2, "same")(image),
        L.GlobalMaxPooling3D(keepdims=True)(volume),
        L.GlobalAveragePooling1D("channels_first")(steps),
        L.ZeroPadding2D([[1, 2], [0, 3]])(image),
        L.Cropping1D([1, 2])(steps),
        L.UpSampling3D([1, 2, 3])(volume),
        L.Resizing(3, 5)(open_image),
        L.CenterCrop(3, 2)(image),
        L.RandomFlip()(image),
        L.Flatten()(open_image),
        L.Reshape([-1, 2])(steps),
        L.Permute([3, 1, 2])(image),
        L.RepeatVector(2)(flat),
        L.PReLU(shared_axes=[1, 2])(image),
        L.SpatialDropout1D(0.1)(steps),
        L.BatchNormalization(axis=1, scale=False)(steps),
        L.LayerNormalization(axis=[1, 2], center=False)(steps),
        L.GroupNormalization(2)(image),
        L.Normalization()(steps),
        L.Normalization(mean=1.0, variance=2.0)(steps),
        L.Multiply()([image, L.GlobalMaxPooling2D(keepdims=True)(image)]),
        L.Concatenate(1)([steps, steps, steps]),
        L.Dot([1, 1])([steps, steps]),
        L.Attention(use_scale=True, score_mode="concat")([steps, steps]),
        L.AdditiveAttention()([steps, steps]),
        L.MultiHeadAttention(2, 3, 5, output_shape=[2, 3])(
            steps, L.Cropping1D()(steps), return_attention_scores=True
        ),
        L.MultiHeadAttention(1, 2, use_bias=False, attention_axes=[1])(query=image, value=image),
        L.SimpleRNN(2, use_bias=False)(steps),
        L.GRU(2, reset_after=False, dropout=0.1, return_sequences=True)(steps),
        L.GRU(6)(steps, initial_state=flat),
        L.LSTM(2, return_state=True)(steps),
        L.RNN([L.LSTMCell(2), L.GRUCell(3), L.GRUCell(1)], return_state=True)(steps),
        L.Bidirectional(L.GRU(2, return_state=True), merge_mode=None)(steps),
        L.Bidirectional(L.LSTM(2), backward_layer=L.LSTM(3, go_backwards=True))(steps),
        L.ConvLSTM2D(1, 2, return_sequences=True)(volume),
        L.TimeDistributed(L.Conv2D(2, 3))(volume),
        L.Hashing(3)(ids),
        L.CategoryEncoding(4)(ids),
    ]
    if k is keras:
        outputs += [L.GroupQueryAttention(2, 4, 2)(steps, steps), L.RMSNormalization()(steps)]
    return k.Model([*inputs, ids], tf.nest.flatten(outputs))


def nested(k: Any) -> Model:
    """Models in models, partly frozen, with a model and a layer that are each used twice."""
    L = k.layers
    shared = L.Dense(4, name="shared")
    x = k.Input([4])
    inner = k.Model(x, L.BatchNormalization(name="norm")(shared(x)), name="inner")
    tower = k.Sequential(
        [k.Input([4]), L.Dense(4, trainable=False, name="frozen"), inner, L.Dense(2)], name="tower"
    )
    per_step = k.Sequential([k.Input([3]), L.Dense(5), L.BatchNormalization()])
    left, right, steps = k.Input([4], name="left"), k.Input([4], name="right"), k.Input([6, 3], name="steps")
    gap = L.Subtract(name="gap")([tower(left), tower(right)])
    outputs = [
        gap,
        L.Dense(1, name="same")(gap),
        shared(left),
        L.TimeDistributed(per_step, name="each")(steps),
    ]
    return k.Model([left, right, steps], outputs)


def operations(k: Any) -> Model:
    x = k.Input([6, 4])
    if k is keras:
        o = keras.ops
        ends = [o.mean(x, axis=1), o.concatenate([x, x], axis=-1), o.matmul(x, o.transpose(x, [0, 2, 1]))]
    else:
        o = tf
        ends = [tf.reduce_mean(x, 1), tf.concat([x, x], -1), tf.matmul(x, x, transpose_b=True)]
    ends += [1.0 - x * x, x[:, 1:-1:2, None, 0], x[:, :, :3], o.reshape(x, [-1, 3, 8]), o.expand_dims(x, -1)]
    return k.Model(x, [k.layers.Identity()(end) for end in ends])


def trained(k: Any) -> Model:
    L = k.layers
    model = k.Sequential(
        [k.Input([3], name="x"), L.Dense(4, "hard_sigmoid", name="hidden"), L.Dense(1, name="y")]
    )
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(np.ones([2, 3]), np.ones([2, 1]), verbose=0)
    return model


def stateful(k: Any) -> Model:
    return k.Sequential([k.Input([3, 2], batch_size=2), k.layers.LSTM(2, stateful=True)])


def with_code(k: Any) -> Model:
    class Gain(k.layers.Layer):  # type: ignore[misc]
        def build(self, shape: list[int]) -> None:
            self.gain = self.add_weight(name="gain", shape=[shape[-1]])

        def call(self, x: Any) -> Any:
            return x * self.gain

    twice = eval("lambda v: v * 2")  # The saved bytecode would otherwise hold this file's path.
    x = k.Input([3], name="x")
    return k.Model(x, Gain(name="gain")(k.layers.Lambda(twice, name="twice")(x)))


def facts_of(model: Model) -> dict[str, Any]:
    def describe(layer: Any) -> dict[str, Any]:
        outputs = tf.nest.flatten(layer._inbound_nodes[-1].output_tensors)
        means = sorted(round(float(np.mean(weight, dtype="float64")), 6) for weight in layer.get_weights())
        return {"class": type(layer).__name__, "shapes": [list(out.shape) for out in outputs], "means": means}

    return {
        "parameters": model.count_params(),
        "layers": {layer.name: describe(layer) for layer in model.layers},
    }


def loads(package: Any, file: Path) -> bool:
    try:
        package.models.load_model(str(file))
    except Exception:  # noqa: BLE001  Whatever stops the loader is its verdict.
        return False
    return True


def unusual_storage(source: Path, file: Path) -> None:
    """A copy in which one weight is compressed and big-endian, and two are in other files."""
    file.write_bytes(source.read_bytes())
    with h5py.File(file, "r+") as h5:
        hidden, last = h5["model_weights/hidden/hidden"], h5["model_weights/y/y"]
        del hidden["kernel:0"], last["kernel:0"], last["bias:0"]
        hidden.create_dataset("kernel:0", data=np.arange(12, dtype=">f4").reshape(3, 4), compression="gzip")
        last["kernel:0"] = h5py.ExternalLink("elsewhere.h5", "/kernel")
        last.create_dataset("bias:0", [1], "f4", external=[("elsewhere.bin", 0, 4)])


def main(folder: Path) -> None:
    builders: list[Callable[[Any], Model]] = [every_layer, nested, operations, trained, stateful, with_code]
    facts = {}
    for version, package in PACKAGES.items():
        for build in builders:
            package.backend.clear_session()
            package.utils.set_random_seed(1)
            model = build(package)
            # Each weight has a value of its own, and compresses well.
            for number, weight in enumerate(model.weights):
                weight.assign(np.full(weight.shape, number + 1).astype(weight.numpy().dtype))
            for ending in ("keras", "h5"):
                name = f"{version}-{build.__name__}.{ending}"
                model.save(str(folder / name))
                facts[name] = facts_of(model)
                # A layer that two models share becomes two.
                if (build, ending) == (nested, "h5"):
                    facts[name]["parameters"] = package.models.load_model(str(folder / name)).count_params()
            if build is trained:
                model.save_weights(
                    str(folder / ("keras3.weights.h5" if package is keras else "keras2-weights.h5"))
                )
    for name, known in facts.items():
        known["loads"] = {version: loads(package, folder / name) for version, package in PACKAGES.items()}
    unusual_storage(folder / "keras2-trained.h5", folder / "unusual.h5")
    (folder / "facts.json").write_text(json.dumps(facts))
    with zipfile.ZipFile(OUTPUT, "w") as archive:
        for file in sorted(folder.iterdir()):
            archive.writestr(zipfile.ZipInfo(file.name), file.read_bytes(), zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
