"""Vary an example in one respect at a time, and save many examples as one SavedModel."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from converter_examples import VARIANTS, Example, Fed
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_library, op_def_registry

v1 = tf.compat.v1
DTYPES = [
    *("float32", "int32", "int64", "bool", "string", "float16", "float64", "bfloat16"),
    *("uint8", "int8", "int16", "uint16", "uint32", "uint64", "complex64", "complex128"),
]
# Which of the dims of a tensor of this rank each condition leaves open.
OPEN_DIMS: dict[str, Callable[[int], range]] = {
    "first": lambda rank: range(min(rank, 1)),
    "middle": lambda rank: range(1, rank - 1),
    "last": lambda rank: range(max(rank - 1, 1), rank),
}
REQUIRED_ATTRS = {"int": 1, "float": 1.0, "bool": False, "string": "a", "shape": [2], "list(int)": [1] * 4}
Variants = Iterator[tuple[str, Example]]


def allowed_dtypes(attr: Any) -> list[str]:
    allowed = attr.allowed_values.list.type
    return [name for name in DTYPES if not allowed or tf.as_dtype(name).as_datatype_enum in allowed]


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Change an input, or each member of a list of inputs."""
    return tuple(map(change, value)) if isinstance(value, tuple) else change(value)


def as_array(constant: Any) -> Any:
    is_plain = isinstance(constant, int | list)
    return np.array(constant, "int32" if is_plain else None)


def as_dtype(array: Any, dtype: str) -> Any:
    return array.astype(bytes if dtype == "string" else tf.as_dtype(dtype).as_numpy_dtype)


def with_dtype(example: Example, attr: str, dtype: str) -> Example:
    def change(value: Any) -> Any:
        if isinstance(value, Fed):
            return replace(value, dtype=dtype)
        return as_dtype(as_array(value), dtype)

    args = op_def_registry.get(example.op).input_arg
    if all(arg.type_attr != attr for arg in args):
        return replace(example, attrs=example.attrs | {attr: dtype})
    pairs = zip(args, example.inputs, strict=True)
    return replace(
        example, inputs=tuple(mapped(x, change) if arg.type_attr == attr else x for arg, x in pairs)
    )


def type_attrs(op: str) -> list[Any]:
    """The attrs that hold a dtype, with that of the data first."""
    attrs = [attr for attr in op_def_registry.get(op).attr if attr.type == "type"]
    return sorted(attrs, key=lambda attr: attr.name not in ("T", "dtype", "Tparams"))


def by_dtype(example: Example, attr: Any) -> Variants:
    for dtype in allowed_dtypes(attr):
        yield f"{attr.name}={tf.as_dtype(dtype).as_datatype_enum}", with_dtype(example, attr.name, dtype)


def by_attr(example: Example) -> Variants:
    """Each value of each flag and each choice, and the variants that were written by hand."""
    by_hand = VARIANTS.get(example.op, {})
    for attr in op_def_registry.get(example.op).attr:
        choices = [text.decode() for text in attr.allowed_values.list.s] if attr.type == "string" else []
        for value in [False, True] if attr.type == "bool" else choices:
            condition = f"{attr.name}={str(value).lower() if attr.type == 'bool' else value}"
            # A transposed convolution's shapes hold for just one padding and one layout.
            is_tied = "Backprop" in example.op and attr.name in ("padding", "data_format")
            if condition not in by_hand and not is_tied:
                yield condition, replace(example, attrs=example.attrs | {attr.name: value})
    yield from by_hand.items()


def by_feeding(example: Example) -> Variants:
    """Each constant input in turn is fed instead."""

    def fed(value: Any) -> Fed:
        array = as_array(value)
        return Fed(array.shape, "string" if array.dtype.kind in "SU" else array.dtype.name)

    args = op_def_registry.get(example.op).input_arg
    for index, value in enumerate(example.inputs):
        if not any(isinstance(member, Fed) for member in tf.nest.flatten(value)):
            inputs = (*example.inputs[:index], mapped(value, fed), *example.inputs[index + 1 :])
            yield f"fed={args[index].name}", replace(example, inputs=inputs)


def by_opening(example: Example, parts: tuple[str, ...] = tuple(OPEN_DIMS)) -> Variants:
    """Some dims of the first fed input, and of the others that have its shape, are left open."""
    args = op_def_registry.get(example.op).input_arg
    pairs = zip(args, example.inputs, strict=True)
    fed = [(arg.name, x) for arg, value in pairs for x in tf.nest.flatten(value) if isinstance(x, Fed)]
    if not fed or not (shape := fed[0][1].shape):
        return
    shapes: dict[str, tuple[int | None, ...] | None] = {"rank": None}
    for name, dims in OPEN_DIMS.items():
        shapes[name] = tuple(None if axis in dims(len(shape)) else dim for axis, dim in enumerate(shape))
    for name, opened in shapes.items():

        def change(value: Any, opened: Any = opened) -> Any:
            return replace(value, shape=opened) if isinstance(value, Fed) and value.shape == shape else value

        if name in parts and opened != shape:
            inputs = tuple(mapped(value, change) for value in example.inputs)
            yield f"open.{name}={fed[0][0]}", replace(example, inputs=inputs)


def guessed(op: str) -> Example | None:
    """An example from the definition alone, for an op that takes and gives only plain tensors."""
    definition = op_def_registry.get(op)
    args = [*definition.input_arg, *definition.output_arg]
    if not definition.output_arg or any(arg.is_ref or arg.type in (tf.resource, tf.variant) for arg in args):
        return None
    inferred = {
        name for arg in definition.input_arg for name in (arg.type_attr, arg.type_list_attr, arg.number_attr)
    }
    dtypes = {attr.name: next(iter(allowed_dtypes(attr)), "quint8") for attr in type_attrs(op)}
    attrs: dict[str, Any] = {}
    for attr in definition.attr:
        if attr.name in inferred or attr.HasField("default_value"):
            continue
        choices = [text.decode() for text in attr.allowed_values.list.s]
        attrs[attr.name] = choices[0] if choices else dtypes.get(attr.name, REQUIRED_ATTRS.get(attr.type))
        if attr.type == "list(type)":
            attrs[attr.name] = ["float32"]
        elif attr.type == "list(shape)":
            attrs[attr.name] = [[2]]
    if None in attrs.values():
        return None
    for shape in ((2, 2), (2,), (), (1, 4, 4, 2), None):
        inputs: list[Any] = []
        for arg in definition.input_arg:
            fed = Fed(shape, tf.as_dtype(arg.type).name if arg.type else dtypes.get(arg.type_attr, "float32"))
            inputs.append((fed,) if arg.number_attr or arg.type_list_attr else fed)
        with suppress(Exception), tf.Graph().as_default():
            build(example := Example(op, tuple(inputs), attrs))
            return example
    return None


def build(example: Example, feed: Callable[..., Any] = v1.placeholder) -> tuple[list[Any], list[Any]]:
    """Add an example to the graph, and return what is fed and what is fetched."""
    feeds = []

    def tensor(value: Any) -> Any:
        if not isinstance(value, Fed):
            return tf.constant(as_array(value))
        feeds.append(feed(value.dtype, value.shape))
        return feeds[-1]

    if example.op == "Const":
        ones = as_dtype(np.ones(2), example.attrs["dtype"])
        return [], [tf.identity(tf.constant(ones))]
    definition = op_def_registry.get(example.op)
    args = definition.input_arg
    inferred = {name for arg in args for name in (arg.type_attr, arg.type_list_attr, arg.number_attr)}
    defaults = {attr.name: None for attr in definition.attr if attr.name not in inferred}
    inputs = {arg.name: mapped(value, tensor) for arg, value in zip(args, example.inputs, strict=True)}
    results = tf.nest.flatten(op_def_library.apply_op(example.op, **defaults | inputs | example.attrs))
    # The other outputs of these are for training.
    is_one_used = "BatchNorm" in example.op or "CrossEntropy" in example.op
    return feeds, [tf.identity(result) for result in results[: 1 if is_one_used else None]]


def save_as_function(example: Example, folder: str) -> None:
    """One example, in the form that TensorFlow 2 exports."""

    def serve(*inputs: Any) -> Any:
        rest = iter(inputs)
        return build(example, lambda *_: next(rest))[1]

    specs = [tf.TensorSpec(x.shape, x.dtype) for x in tf.nest.flatten(example.inputs) if isinstance(x, Fed)]
    tf.saved_model.save(
        tf.Module(), folder, tf.function(serve, autograph=False).get_concrete_function(*specs)
    )


def save_examples(examples: dict[int, Example], folder: str) -> list[int]:
    """Each goes in the scope `probeN_`. Returns the numbers of those that TensorFlow itself refuses."""
    invalid = []
    feeds: list[Any] = []
    fetches: list[Any] = []
    with tf.Graph().as_default() as graph:
        for number, example in examples.items():
            try:
                with graph.name_scope(f"probe{number}_"):
                    fed, fetched = build(example)
            except (TypeError, ValueError, NotImplementedError):
                invalid.append(number)
            else:
                feeds += fed
                fetches += fetched
        if not feeds:
            feeds.append(v1.placeholder(tf.float32, [1]))
            fetches.append(tf.identity(feeds[0]))
        sides = (
            {f"{key}{at}": x for at, x in enumerate(side)} for key, side in (("x", feeds), ("y", fetches))
        )
        signature = v1.saved_model.predict_signature_def(*sides)
    model = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add(graph_def=graph.as_graph_def(), signature_def={"serving_default": signature})
    meta.meta_info_def.tags.append("serve")
    Path(folder, "saved_model.pb").write_bytes(model.SerializeToString())
    return invalid
