#!/usr/bin/env python3
"""Write assets/keras.txt: what Keras 2 and Keras 3 have built in, and the arguments that their classes take.

Usage: make_keras_names.py      needs tensorflow-cpu and tf-keras
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import tf_keras
from tf_keras.src.initializers import LOCAL as KERAS_2_INITIALIZERS
from tf_keras.src.initializers import populate_deserializable_objects
from tf_keras.src.layers import serialization

OUT = Path(__file__).parent.parent / "assets/keras.txt"
MODULES = {
    "activation": "activations",
    "constraint": "constraints",
    "initializer": "initializers",
    "layer": "layers",
    "loss": "losses",
    "metric": "metrics",
    "optimizer": "optimizers",
    "regularizer": "regularizers",
}
# Constructors also take arguments out of **kwargs by name.
TAKEN = re.compile(r"""(?:kwargs|config)\.pop\(\s*"(\w+)"|"(\w+)" in kwargs|del config\["(\w+)"\]""")
ALLOWED = re.compile(r"allowed_kwargs = \{(.*?)\}", re.DOTALL)
ANYTHING = {"*"}
# These ignore, or pass on to a function, whatever they do not know.
LENIENT = {(3, "InputLayer"), (3, "LossFunctionWrapper"), (3, "MeanMetricWrapper")}


def named_in(method: Any) -> set[str]:
    source = inspect.getsource(method)
    taken = {"".join(groups) for groups in TAKEN.findall(source)}
    return taken | set(re.findall(r'"(\w+)"', " ".join(ALLOWED.findall(source))))


def arguments(cls: type) -> set[str]:
    """The keys that a class's configuration may have."""
    found = set()
    for name in ("from_config", "_process_kwargs"):
        if hasattr(cls, name):
            found |= named_in(getattr(cls, name))
    for base in cls.__mro__[:-1]:
        if constructor := vars(base).get("__init__"):
            parameters = inspect.signature(constructor).parameters
            found |= named_in(constructor) | set(parameters)
            if "kwargs" not in parameters or base.__name__ == "Layer":
                break
    return found - {"self", "args", "kwargs"}


def members(module: Any) -> dict[str, Any]:
    found = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    return {name: member for name, member in found.items() if callable(member)}


def has_activation(package: Any, name: str) -> bool:
    try:
        package.activations.get(name)
    except ValueError:
        return False
    return True


def built_in(version: int, kind: str) -> dict[str, Any]:
    """What the loader finds by name, which is more than the public API has."""
    package = keras if version == 3 else tf_keras
    found = members(getattr(package, MODULES[kind]))
    found |= getattr(getattr(package.src, MODULES[kind]), "ALL_OBJECTS_DICT", {})
    match version, kind:
        case 2, "layer":
            serialization.populate_deserializable_objects()
            found |= serialization.LOCAL.ALL_OBJECTS
        case 2, "initializer":
            populate_deserializable_objects()
            found |= KERAS_2_INITIALIZERS.ALL_OBJECTS
        case 2, "activation":
            found |= {name: None for name in members(keras.activations) if has_activation(tf_keras, name)}
        case 2, "loss" | "metric":
            found |= {name: member for name, member in members(tf_keras.src.losses).items() if name.islower()}
        case _, "optimizer":
            found |= members(package.optimizers.schedules)
            found["LossScaleOptimizer"] = package.mixed_precision.LossScaleOptimizer
    if kind in ("layer", "optimizer"):
        classes = {name: cls for name, cls in found.items() if inspect.isclass(cls) and name[0].isupper()}
        # An optimizer's name may be in either case.
        return {name.lower() if kind == "optimizer" else name: cls for name, cls in classes.items()}
    return {name: member for name, member in found.items() if name not in ("get", "serialize", "deserialize")}


def operations(base: type) -> set[str]:
    """The classes of the functions in `keras.ops`."""
    own = {base.__name__} if base.__module__.startswith("keras.src.ops") else set()
    return own.union(*map(operations, base.__subclasses__()))


def lines() -> Iterator[str]:
    for version, package in ((2, tf_keras), (3, keras)):
        yield f"{version} release {'.'.join(package.__version__.split('.')[:2])}"
        for kind in MODULES:
            for name, member in sorted(built_in(version, kind).items()):
                is_recorded = inspect.isclass(member) and (version == 3 or kind == "layer")
                takes = arguments(member) if is_recorded and (version, name) not in LENIENT else ANYTHING
                yield " ".join([str(version), kind, name, *sorted(takes)])
    yield from sorted(f"3 operation {name} *" for name in operations(keras.Operation))


if __name__ == "__main__":
    OUT.write_text("".join(f"{line}\n" for line in lines()))
