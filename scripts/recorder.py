"""Run small graphs in TensorFlow, and gather them with their results into one GraphDef.

Each case has a scope of its own. A result is a Const whose `_result_of` attr names the tensor that it must
equal, so the file needs no format of its own, and tfscope can open it.
"""

import gzip
import os
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # oneDNN's results vary with the processor.
import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2
from tensorflow.python.framework import op_def_library, op_def_registry

# TensorFlow is taken from here, so that the setting above comes first.
__all__ = ["apply", "case", "judged_by", "record", "tf", "write"]

v1 = tf.compat.v1
RECORDED = v1.GraphDef()
CASE_COUNTS: Counter[str] = Counter()


def apply(op: str, *inputs: Any, **attrs: Any) -> Any:
    """Add a node of any registered op to the graph. Its inputs are given in order."""
    definition = op_def_registry.get(op)
    args = definition.input_arg
    inferred = {name for arg in args for name in (arg.type_attr, arg.type_list_attr, arg.number_attr)}
    # None stands for the default.
    defaults = {attr.name: None for attr in definition.attr if attr.name not in inferred}
    named = {arg.name: value for arg, value in zip(args, inputs, strict=True)}
    return op_def_library.apply_op(op, **defaults | named | attrs)


def judged_by(tensor: Any, reference: Any, renamed: str = "") -> Any:
    """Have `reference` computed in place of a tensor whose op TensorFlow cannot run on a CPU.

    With `renamed`, the node is written under that op, which TensorFlow need not know.
    """
    tensor.reference, tensor.renamed = reference, renamed
    return tensor


def run(graph: Any, tensors: list[Any]) -> list[Any]:
    config = v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    config.graph_options.place_pruned_graph = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with v1.Session(graph=graph, config=config) as session:
        return list(session.run([getattr(tensor, "reference", tensor) for tensor in tensors]))


def record(name: str, build: Callable[[], Any], producer: int | None = None) -> None:
    """Record the tensors that `build` returns. An op that has been removed needs an older `producer`."""
    CASE_COUNTS[name] += 1
    scope = f"{name.lstrip('_')}.{CASE_COUNTS[name]}"
    with tf.Graph().as_default() as graph, graph.name_scope(scope):
        if producer is not None:
            tf.import_graph_def(v1.GraphDef(versions={"producer": producer}))
        tensors = tf.nest.flatten(build())
    needed = v1.graph_util.extract_sub_graph(graph.as_graph_def(), [tensor.op.name for tensor in tensors])
    renames = {tensor.op.name: getattr(tensor, "renamed", "") for tensor in tensors}
    for node in needed.node:
        node.op = renames.get(node.name) or node.op
    RECORDED.node.extend(needed.node)
    for index, (tensor, value) in enumerate(zip(tensors, run(graph, tensors), strict=True)):
        dtype = tensor.dtype.base_dtype
        attrs = {
            "dtype": attr_value_pb2.AttrValue(type=dtype.as_datatype_enum),
            "value": attr_value_pb2.AttrValue(tensor=tf.make_tensor_proto(value, dtype)),
            "_result_of": attr_value_pb2.AttrValue(s=tensor.name.encode()),
        }
        RECORDED.node.add(name=f"{scope}/result{index}", op="Const", attr=attrs)


def case(
    ops: str, *inputs: Any, outputs: int | None = None, producer: int | None = None, **attrs: Any
) -> None:
    """Record each of these ops on the same inputs. `outputs` leaves out the later ones."""

    def build(op: str) -> Any:
        return tf.nest.flatten(apply(op, *inputs, **attrs))[:outputs]

    for op in ops.split():
        record(op, partial(build, op), producer)


def write(path: Path) -> None:
    RECORDED.versions.producer = tf.version.GRAPH_DEF_VERSION
    path.write_bytes(gzip.compress(RECORDED.SerializeToString(deterministic=True), mtime=0))
    print(f"{CASE_COUNTS.total()} cases from TensorFlow {tf.__version__}")
