#!/usr/bin/env python3
"""Rebuild assets/lite.txt from the installed `ai-edge-litert`: the facts of the TFLite schema.

The first line is the release. The others are:

    op NAME OLDEST NEWEST     a builtin, in the order of their codes, and the versions that LiteRT has
    custom NAME               a custom op that LiteRT has
    enum NAME VALUE...        in the order of their numbers
    options NUMBER FIELD...   a table of options; the second union's are numbered from 256

A field is `slot:name:type:default`. A type in brackets is a vector.
"""

import inspect
import re
from importlib.metadata import version
from pathlib import Path

import flatbuffers
import flatbuffers.flexbuffers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

OUTPUT = Path(__file__).parent.parent / "assets/lite.txt"
SECOND_UNION = 256
HIGHEST_VERSION = 32
CUSTOM_CANDIDATES = ["AudioSpectrogram", "Mfcc", "NumericVerify", "TFLite_Detection_PostProcess"]
TYPES = {"Bool": "bool", "Float32": "f32", "Uint8": "u8", "Uint32": "u32", "Int32": "i32", "Int64": "i64"}
# Python's classes give an enum only as a number, so its type is told by the field's name.
ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "type": "LSHProjectionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "combiner": "CombinerType",
    "mode": "MirrorPadMode",
    "composite_attributes_format": "CustomOptionsFormat",
}
WIDE_ENUMS = {
    "reduce_function": "ReduceWindowFunction",
    "comparison_direction": "StablehloComparisonDirection",
    "compare_type": "StablehloComparisonType",
}


def members(enum: str) -> dict[int, str]:
    return {number: name for name, number in vars(getattr(schema, enum)).items() if not name.startswith("_")}


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def field_type(name: str, source: str) -> str:
    if "_tab.String" in source:
        return "string"
    flags = re.search(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", source)
    assert flags, source
    if "_tab.Vector" in source:
        return f"[{TYPES[flags[1]]}]"
    if flags[1] != "Int8":
        return WIDE_ENUMS.get(name, TYPES[flags[1]])
    return (ENUMS | {"algorithm": "RngAlgorithm"}).get(name, "TensorType")


def fields(table: str) -> list[str]:
    found = []
    for method, function in vars(getattr(schema, table)).items():
        if not inspect.isfunction(function) or method.endswith(("Init", "AsNumpy", "Length", "IsNone")):
            continue
        source, name = inspect.getsource(function), snake_case(method)
        offset = re.search(r"Offset\((\d+)\)", source)
        assert offset, source
        default = source.split()[-1].replace("True", "1").replace("False", "0").replace("None", "0")
        found.append(f"{int(offset[1]) // 2 - 2}:{name}:{field_type(name, source)}:{float(default):g}")
    return found


def refusal(code: int, number: int, custom: str | None = None) -> str:
    """What LiteRT says of a model that only lists this op, or for a custom one that also uses it."""
    model, op, graph = schema.ModelT(), schema.OperatorCodeT(), schema.SubGraphT()
    op.builtinCode, op.deprecatedBuiltinCode, op.version, op.customCode = code, min(code, 127), number, custom
    graph.tensors, graph.inputs, graph.outputs, graph.operators = [], [], [], []
    model.version, model.operatorCodes, model.subgraphs, model.buffers = 3, [op], [graph], [schema.BufferT()]
    if custom:
        graph.operators = [schema.OperatorT()]
        graph.operators[0].inputs = graph.operators[0].outputs = []
        graph.operators[0].customOptions = list(bytes(flatbuffers.flexbuffers.Dumps({})))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    try:
        Interpreter(
            model_content=bytes(builder.Output()), experimental_op_resolver_type=resolver
        ).allocate_tensors()
    except (ValueError, RuntimeError) as error:
        return str(error)
    return ""


def main() -> None:
    lines = [version("ai-edge-litert")]
    for code, name in sorted(members("BuiltinOperator").items()):
        known = [number for number in range(1, HIGHEST_VERSION) if not refusal(code, number)] or [0]
        lines.append(f"op {name} {known[0]} {known[-1]}")
    for name in CUSTOM_CANDIDATES:
        if "unresolved custom op" not in refusal(schema.BuiltinOperator.CUSTOM, 1, name):
            lines.append(f"custom {name}")
    for enum in sorted({*ENUMS.values(), *WIDE_ENUMS.values(), "RngAlgorithm", "TensorType"}):
        lines.append(" ".join(["enum", enum, *(name for _, name in sorted(members(enum).items()))]))
    for first, union in [(0, "BuiltinOptions"), (SECOND_UNION, "BuiltinOptions2")]:
        for number, table in sorted(members(union).items())[1:]:
            if found := fields(table):
                lines.append(" ".join(["options", str(first + number), *found]))
    OUTPUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
