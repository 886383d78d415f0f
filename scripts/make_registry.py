#!/usr/bin/env python3
"""Rebuild assets/ops.pb (see proto/registry.proto) from TensorFlow's published wheels.

Releases up to 2.11 need Python 3.7 and later ones Python 3.11. Each wheel is installed in a
throwaway environment and asked for its ops; the answers are kept in the cache folder.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import TypedDict

OLD = "1.15.0 2.0.4 2.1.4 2.2.3 2.3.4 2.4.4 2.5.3 2.6.5 2.7.4 2.8.4 2.9.3 2.10.1 2.11.0"
NEW = "2.12.1 2.13.1 2.14.1 2.15.1 2.16.2 2.17.1 2.18.1 2.19.1 2.20.0 2.21.0 2.22.1"
OUTPUT = Path(__file__).parent.parent / "assets/ops.pb"

# Runs inside each release. Descriptions are dropped: only signatures are embedded.
PROBE = """
import json, sys
import tensorflow as tf
from tensorflow.core.framework.op_def_pb2 import OpList
from tensorflow.core.framework.types_pb2 import DataType
from tensorflow.python.framework.c_api_util import c_api
ops = {}
for op in OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op:
    op.ClearField("summary")
    for part in [op, *op.input_arg, *op.output_arg, *op.attr]:
        part.ClearField("description")
    ops[op.name] = op.SerializeToString(deterministic=True).hex()
last_dtype = max(number for number in DataType.values() if number < 100)
with open(sys.argv[1], "w") as out:
    json.dump({"graph_def_version": tf.version.GRAPH_DEF_VERSION, "last_dtype": last_dtype, "ops": ops}, out)
"""


class Release(TypedDict):
    graph_def_version: int
    last_dtype: int
    ops: dict[str, str]


def probe(version: str, python: str, cache: Path) -> Release:
    answer = cache / f"{version}.json"
    if not answer.exists():
        pins = ["protobuf<3.20"] if version in OLD.split() else []
        with tempfile.TemporaryDirectory() as env:
            inner = f"{env}/bin/python"
            subprocess.run([python, "-m", "venv", env], check=True)
            install = [inner, "-m", "pip", "install", "-q", "--no-compile", "--no-cache-dir"]
            subprocess.run([*install, f"tensorflow=={version}", *pins], check=True)
            subprocess.run([inner, "-c", PROBE, answer], check=True)
    release: Release = json.loads(answer.read_text())
    return release


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def encode(releases: dict[str, Release]) -> bytes:
    parts = [
        field(
            1, field(1, name.encode()) + field(2, facts["graph_def_version"]) + field(3, facts["last_dtype"])
        )
        for name, facts in releases.items()
    ]
    for name in sorted({name for release in releases.values() for name in release["ops"]}):
        history, previous = field(1, name.encode()), ""
        for index, release in enumerate(releases.values()):
            current = release["ops"].get(name, "")
            if current != previous:
                history += field(2, field(1, index) + field(2, bytes.fromhex(current)))
            previous = current
        parts.append(field(2, history))
    return b"".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python37", required=True, help="path of a Python 3.7")
    parser.add_argument("--python311", required=True, help="path of a Python 3.11")
    parser.add_argument("--cache", required=True, type=Path)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    pythons = dict.fromkeys(OLD.split(), options.python37) | dict.fromkeys(NEW.split(), options.python311)
    releases = {version: probe(version, python, options.cache) for version, python in pythons.items()}
    OUTPUT.write_bytes(encode(releases))


if __name__ == "__main__":
    main()
