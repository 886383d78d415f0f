#!/usr/bin/env python3
"""Rebuild assets/kernels.txt from the kernel registrations of the installed `tensorflow` wheel.

The first line is the release. Each other line is an op, then its kernels, separated by `|`. A kernel is
a device, then the values that it allows for each attr that it constrains. Dtypes are given by number.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.kernels import get_all_registered_kernels

OUTPUT = Path(__file__).parent.parent / "assets/kernels.txt"
# A DEFAULT kernel serves any device that has none of its own.
DEVICES = {"CPU": "CPU", "DEFAULT": "CPU", "GPU": "GPU", "XLA_CPU_JIT": "XLA"}

Kernel = dict[str, frozenset[str]]


def allowed(values: Any) -> frozenset[str]:
    """A constraint's dtypes, integers, bools (as 0 and 1) or strings."""
    numbers = [*values.type, *values.i, *map(int, values.b)]
    return frozenset([*map(str, numbers), *(text.decode() for text in values.s)])


def merged(kernels: list[Kernel]) -> list[Kernel]:
    """The same registrations in fewer entries: those that differ in one attr become one."""
    for attr in sorted({attr for kernel in kernels for attr in kernel}):
        groups: dict[object, Kernel] = {}
        for kernel in kernels:
            rest = frozenset(item for item in kernel.items() if item[0] != attr)
            group = groups.setdefault((attr in kernel, rest), dict(kernel))
            if attr in kernel:
                group[attr] |= kernel[attr]
        kernels = list(groups.values())
    return kernels


def spell(device: str, kernel: Kernel) -> str:
    constraints = (f"{attr}={','.join(sorted(values))}" for attr, values in sorted(kernel.items()))
    return " ".join([device, *constraints])


def main() -> None:
    if not tf.test.is_built_with_cuda():
        raise SystemExit("install `tensorflow`: `tensorflow-cpu` lacks the GPU's kernels")
    # XLA registers its kernels when it first compiles.
    tf.function(lambda x: x + 1, jit_compile=True)(tf.constant(1.0))
    ops: dict[str, dict[str, list[Kernel]]] = defaultdict(lambda: defaultdict(list))
    for kernel in get_all_registered_kernels().kernel:
        if kernel.device_type in DEVICES and not kernel.label:
            constraints = {each.name: allowed(each.allowed_values.list) for each in kernel.constraint}
            ops[kernel.op][DEVICES[kernel.device_type]].append(constraints)
    lines = [tf.__version__]
    for op, devices in sorted(ops.items()):
        entries = {spell(device, kernel) for device, kernels in devices.items() for kernel in merged(kernels)}
        lines.append(f"{op} {'|'.join(sorted(entries))}")
    OUTPUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
