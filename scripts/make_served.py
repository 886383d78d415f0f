"""Write a small SavedModel with a signature for each kind of thing that servers are sent.

Usage: make_served.py tests/fixtures/served.tar.gz      needs TensorFlow
"""

import gzip
import io
import os
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

FEATURES = {
    "age": tf.io.FixedLenFeature([], tf.float32),
    "visits": tf.io.FixedLenFeature([2], tf.int64, [0, 7]),
    "colour": tf.io.FixedLenFeature([], tf.string, ""),
    "tags": tf.io.VarLenFeature(tf.string),
}


def build() -> tuple[Any, dict[str, Any]]:
    Path("words.txt").write_text("[PAD]\nthe\ncat\nsat\non")
    lookup, model = tf.lookup, tf.Module()
    model.words = lookup.StaticHashTable(
        lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1), -1
    )
    model.colours = lookup.StaticHashTable(lookup.KeyValueTensorInitializer(["red", "teal"], [10, 20]), -1)
    model.saved = lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, 0.0])
    model.saved.insert(["north"], [[1.0, 2.0]])

    def examples(rows: Any) -> Any:
        got = tf.io.parse_example(rows, FEATURES)
        return {"age": got["age"], "visits": got["visits"], "colour": model.colours.lookup(got["colour"])}

    def sequences(rows: Any) -> Any:
        lists = {"clicks": tf.io.FixedLenSequenceFeature([], tf.int64)}
        return tf.io.parse_sequence_example(rows, None, lists)[1]

    def images(files: Any) -> Any:
        def brightness(file: Any) -> Any:
            return tf.reduce_mean(
                tf.cast(tf.ensure_shape(tf.io.decode_png(file, 3), [32, 32, 3]), tf.float32)
            )

        return {"brightness": tf.map_fn(brightness, files, fn_output_signature=tf.float32)}

    def wrapped(text: Any) -> Any:
        got = tf.io.parse_single_example(
            tf.io.decode_base64(text), {"sound": tf.io.FixedLenFeature([], tf.string)}
        )
        return {"rate": tf.audio.decode_wav(got["sound"]).sample_rate}

    def strings(name: str) -> Any:
        return tf.TensorSpec([None], tf.string, name)

    calls: dict[str, Any] = {
        "serving_default": (examples, strings("rows")),
        "sequences": (sequences, strings("rows")),
        "images": (images, strings("files")),
        "wrapped": (wrapped, tf.TensorSpec([], tf.string, "text")),
        "text": (lambda text: {"ids": model.words.lookup(tf.strings.split(text).values)}, strings("text")),
        "saved": (lambda key: {"found": model.saved.lookup(key)}, strings("key")),
        "pixels": (lambda image: {"same": image + 0.0}, tf.TensorSpec([None, 1, 2, 3], name="image")),
        "pair": (
            lambda a, b: {"sum": a + b},
            tf.TensorSpec([None, 2], name="a"),
            tf.TensorSpec([None, 2], name="b"),
        ),
    }
    return model, {
        key: tf.function(call).get_concrete_function(*specs) for key, (call, *specs) in calls.items()
    }


if __name__ == "__main__":
    output, packed = Path(sys.argv[1]).resolve(), io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=packed, mode="w") as archive:
        os.chdir(folder)
        model, signatures = build()
        tf.saved_model.save(model, "served", signatures)
        for file in sorted(filter(Path.is_file, Path("served").rglob("*"))):
            entry = tarfile.TarInfo(file.as_posix())
            entry.size = file.stat().st_size
            archive.addfile(entry, io.BytesIO(file.read_bytes()))
    output.write_bytes(gzip.compress(packed.getvalue(), mtime=0))
