"""Ask TensorFlow's importer which ranks each op takes and gives, and write src/ops/ranks.txt.

Usage: make_ranks.py OUT      needs TensorFlow

Each op is imported with inputs of unknown shape, and then with one input at a time made a scalar or
of rank 7. Only what holds under several settings of the op's attrs is kept, and only if no random
setting of its numbers and flags lets the importer accept another rank.
"""

import os
import random
import re
import signal
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import graph_pb2, op_def_pb2
from tensorflow.python.framework import c_api_util

SETTINGS = range(4)
RANDOM_SETTINGS = range(4, 24)
RANK_ERROR = re.compile(r"Shape must be (at least |at most |)rank (\d) but is rank (\d)")
SIGNS = {"": "", "at least ": ">=", "at most ": "<="}


def fill(value: Any, attr: Any, setting: int, position: int) -> None:
    allowed = attr.allowed_values.list
    if attr.type in ("type", "list(type)"):
        types = list(allowed.type) or [tf.float32.as_datatype_enum]
        if attr.type == "type":
            value.type = types[setting % len(types)]
        else:
            value.list.type.extend(types[:1] * 2)
    elif setting in RANDOM_SETTINGS and attr.type in ("bool", "int"):
        number = random.Random(setting * 100 + position).randrange(4)
        if attr.type == "bool":
            value.b = number > 1
        else:
            value.i = max(number, attr.minimum)
    elif attr.type == "bool":
        value.b = bool(setting % 2) ^ (setting > 1 and position % 2 == 0)
    elif attr.type == "int":
        has_default = attr.HasField("default_value")
        value.i = attr.default_value.i + setting if has_default else max(attr.minimum, 2) + setting // 3
    elif allowed.s and attr.type == "string":
        value.s = allowed.s[setting % len(allowed.s)]
    elif attr.HasField("default_value"):
        value.CopyFrom(attr.default_value)
    elif attr.type == "list(int)":
        value.list.i.extend([1] * max(attr.minimum, 4))
    elif attr.type == "list(shape)":
        value.list.shape.extend([tf.TensorShape([2] * setting).as_proto()] * 2)
    elif attr.type == "shape":
        value.shape.CopyFrom(tf.TensorShape([2] * setting).as_proto())
    elif attr.type == "string":
        value.s = b"text"
    elif attr.type == "float":
        value.f = 0.5
    else:
        value.list.SetInParent()


def attempt(op: Any, setting: int, ranks: dict[int, int]) -> list[str] | str:
    """The shapes of the outputs, or the error, when the inputs at these positions have these ranks."""
    graph = graph_pb2.GraphDef()
    graph.versions.producer = (
        0 if setting == 0 or op.HasField("deprecation") else tf.version.GRAPH_DEF_VERSION
    )
    node = graph.node.add(name="n", op=op.name)
    for position, attr in enumerate(op.attr):
        fill(node.attr[attr.name], attr, setting, position)
    for position, arg in enumerate(op.input_arg):
        if arg.type_list_attr:
            types = list(node.attr[arg.type_list_attr].list.type)
        else:
            count = node.attr[arg.number_attr].i if arg.number_attr else 1
            types = [arg.type or node.attr[arg.type_attr].type] * count
        for dtype in types:
            source = graph.node.add(
                name=f"in{len(node.input)}", op="VariableV2" if arg.is_ref else "PlaceholderV2"
            )
            if graph.versions.producer and not arg.is_ref:
                source.op = "Placeholder"
            source.attr["dtype"].type = dtype
            dims = [None] * ranks[position] if position in ranks else None
            source.attr["shape"].shape.CopyFrom(tf.TensorShape(dims).as_proto())
            node.input.append(source.name)
    try:
        with tf.Graph().as_default() as imported:
            tf.import_graph_def(graph, name="")
            shapes = [output.shape for output in imported.get_operation_by_name("n").outputs]
    except (ValueError, tf.errors.OpError) as error:
        return str(error)
    return ["_" if s.rank is None else str(s.as_list()).replace("None", "?").replace(" ", "") for s in shapes]


def is_list(arg: Any) -> bool:
    return bool(arg.number_attr or arg.type_list_attr)


def rank_taken(op: Any, position: int) -> str:
    for probe in (7, 0):
        answers = set()
        for setting in SETTINGS:
            found = RANK_ERROR.match(str(attempt(op, setting, {position: probe})))
            answers.add(SIGNS[found[1]] + found[2] if found and int(found[3]) == probe else "_")
            if "_" in answers:
                break
        if len(answers) == 1 and "_" not in answers:
            return answers.pop()
    return "_"


def is_broken(op: Any, setting: int, position: int, term: str) -> bool:
    """Whether the importer accepts an input of a rank that `term` forbids."""
    rank = int(term[-1])
    below, above = range(max(rank - 2, 0), rank), range(rank + 1, rank + 4)
    others = {">": [*below], "<": [*above]}.get(term[0], [*below, *above])
    return any(isinstance(attempt(op, setting, {position: other}), list) for other in others)


def line(op: Any) -> str:
    outcomes = [attempt(op, setting, {}) for setting in SETTINGS]
    if any(isinstance(outcome, str) for outcome in outcomes):
        return ""
    taken = ["_" if is_list(arg) else rank_taken(op, at) for at, arg in enumerate(op.input_arg)]
    for setting in RANDOM_SETTINGS if any(attr.type in ("bool", "int") for attr in op.attr) else []:
        if isinstance(outcome := attempt(op, setting, {}), list):
            outcomes.append(outcome)
            taken = [
                t if t == "_" or not is_broken(op, setting, at, t) else "_" for at, t in enumerate(taken)
            ]
    given = [slot[0] if len(set(slot)) == 1 else "_" for slot in zip(*outcomes, strict=False)]
    if any(map(is_list, op.output_arg)) or any(attr.type == "list(int)" for attr in op.attr):
        given = []
    sides = [" ".join(terms).rstrip("_ ") for terms in (taken, given)]
    return f"{op.name} {sides[0]};{sides[1]}\n" if any(sides) else ""


def main() -> None:
    api = c_api_util.c_api
    ops = op_def_pb2.OpList.FromString(api.TF_GetBuffer(api.TF_GetAllOpList())).op
    pending = [op for op in ops if op.name[0] != "_" and not any("func" in a.type for a in op.attr)]
    with tf.Graph().as_default():
        tf.constant(0)  # Loads the registry once, before the forks.
    lines: list[str] = []
    while pending:  # Some shape functions abort or hang, so a child does the asking.
        reader, writer = os.pipe()
        if os.fork() == 0:
            os.close(2)
            for op in pending:
                signal.alarm(30)
                os.write(writer, (line(op) or "\n").encode())
            os._exit(0)
        os.close(writer)
        with os.fdopen(reader) as pipe:
            answers = pipe.readlines()
        os.wait()
        lines += [answer for answer in answers if answer.strip()]
        pending = pending[len(answers) + 1 :]
    Path(sys.argv[1]).write_text("".join(sorted(lines)))


if __name__ == "__main__":
    main()
