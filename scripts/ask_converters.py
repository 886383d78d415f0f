#!/usr/bin/env python3
"""Rebuild assets/converters/ by asking the real converters about every op and dtype.

Usage: ask_converters.py CACHE_DIR [tflite onnx tfjs xla]
Needs tensorflow, tf-keras, tf2onnx, and tensorflowjs (installed with --no-deps). A run that is stopped resumes.

A table's first line is the converter's version, then its option for taking more. Each other line is an op, its
verdict, and then conditions with theirs. A verdict is `+` taken, `~` taken with the option, or `-` refused.
An op after a verdict is what the converter made of this one, and then refused. `&` joins conditions.

    T=2-            this dtype, by number; every dtype that was tried is listed
    padding=SAME-   this value of an attr, or `*` for any but the default
    rank=6-         the first input has this rank
    fed=axis-       this input is not a constant
    broadcast=y-    this input has another shape than the first
    from=Cast+      the first input comes from this op
    to=Abs+         only this op reads the result
    open.last=x-    the `first`, a `middle` or the `last` dim of this input is not known, or its `rank`
"""

import hashlib
import json
import multiprocessing
import os
import re
import resource
import signal
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # oneDNN fuses ops on some processors only.
import converter_probes as probes
import tensorflow as tf
from converter_calls import CONVERTERS
from converter_examples import EXAMPLES, Example
from converter_scenes import OLD_SCENES, SCENES, save_scene

OUTPUT = Path(__file__).parent.parent / "assets/converters"
BATCH = 48
CPU_SECONDS_PER_CONVERSION = 60
TAKEN, INVALID = "taken", "invalid"
T = TypeVar("T")
# How each converter says that it has no code for an op, as opposed to failing in that code.
LACKS_OP = re.compile(r"neither a custom op nor a flex op|\] is not supported|Unsupported Ops|No registered")


def lowered_to(answer: str, ops: str) -> str:
    """The op that a refusal names, if the converter made it of these."""
    named = re.search(r"'tf\.(\w+)' op is neither|: (\w+)\] is not supported|optimization\n(\w+)$", answer)
    op = next(filter(None, named.groups())) if named else ""
    return "" if op in ops.split() else op


def silence() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def refusal(target: str, folder: str, with_option: bool) -> str:
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CONVERSION)
    try:
        CONVERTERS[target].convert(folder, with_option)
    except Exception as error:  # noqa: BLE001  A converter may refuse in any way.
        return f"{type(error).__name__}: {error}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return ""


def convert_scene(target: str, ops: str, with_option: bool) -> str:
    with tempfile.TemporaryDirectory() as folder:
        save_scene(ops, folder)
        return refusal(target, folder, with_option)[:400] or TAKEN


def convert_function(target: str, example: Example) -> str:
    with tempfile.TemporaryDirectory() as folder:
        probes.save_as_function(example, folder)
        return refusal(target, folder, False)[:400] or TAKEN


def convert_examples(target: str, examples: dict[int, Example], with_option: bool) -> dict[int, str]:
    """One conversion. Returns the answers that it settles, which may be none."""
    with tempfile.TemporaryDirectory() as folder:
        answers = dict.fromkeys(probes.save_examples(examples, folder), INVALID)
        said = refusal(target, folder, with_option)
    valid = [number for number in examples if number not in answers]
    if not said or len(valid) == 1:
        return answers | dict.fromkeys(valid, said[:400] or TAKEN)
    for line in said.splitlines():
        named = set(re.findall(r"probe(\d+)_", line))
        if len(named) == 1 and re.search(r"error: |not supported|Failed to convert|\{\{node", line):
            answers.setdefault(int(named.pop()), line[-400:])
    if lacking := re.search(r"Unsupported Ops.*\n(.*)", said):
        answers |= {number: lacking[0] for number in valid if examples[number].op in lacking[1].split(", ")}
    return {number: answer for number, answer in answers.items() if number in examples}


class Asker:
    """Asks one converter, in a process that is replaced when it aborts, and remembers the answers."""

    def __init__(self, target: str, folder: Path) -> None:
        self.target = target
        self.converter = CONVERTERS[target]
        self.log = folder / f"{target}-{self.converter.version}.jsonl"
        self.log.touch()
        self.answers: dict[str, str] = dict(
            json.loads(line)[:2] for line in self.log.read_text().splitlines()
        )
        self.worker: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T | None:
        self.worker = self.worker or ProcessPoolExecutor(1, multiprocessing.get_context("fork"), silence)
        try:
            return self.worker.submit(function, *arguments).result()
        except BrokenProcessPool:
            self.stop()
            return None

    def stop(self) -> None:
        if self.worker:
            self.worker.shutdown()
        self.worker = None

    def remember(self, key: str, answer: str, about: str) -> None:
        self.answers[key] = answer
        with self.log.open("a") as log:
            print(json.dumps([key, answer, about]), file=log)

    def ask(self, examples: list[Example], with_option: bool) -> list[str]:
        keys = [hashlib.sha1(repr((example, with_option)).encode()).hexdigest() for example in examples]
        new = list({key: at for at, key in enumerate(keys) if key not in self.answers}.values())
        pending = [[at] for at in new if examples[at].op.startswith(self.converter.alone)]
        new = [at for at in new if not examples[at].op.startswith(self.converter.alone)]
        pending += [new[start : start + BATCH] for start in range(0, len(new), BATCH)]
        while pending:
            batch = pending.pop()
            settled = self.call(
                convert_examples, self.target, {at: examples[at] for at in batch}, with_option
            )
            settled = settled or ({batch[0]: "it aborts"} if len(batch) == 1 else {})
            for at, answer in settled.items():
                self.remember(keys[at], answer, " ".join(repr(examples[at]).split())[:300])
            rest = [at for at in batch if at not in settled]
            halves = [rest] if settled else [rest[: len(rest) // 2], rest[len(rest) // 2 :]]
            pending += filter(None, halves)
        return [self.answers[key] for key in keys]

    def verdicts(self, examples: dict[tuple[str, str], Example]) -> dict[tuple[str, str], str]:
        """By op and condition. An example that is not valid is left out, as is a guess that merely fails."""
        answers = dict(zip(examples, self.ask(list(examples.values()), False), strict=True))
        is_fair = {key: key[0] in EXAMPLES or LACKS_OP.search(answer) for key, answer in answers.items()}
        refused = [key for key, answer in answers.items() if answer not in (TAKEN, INVALID) and is_fair[key]]
        marks = {key: "+" for key, answer in answers.items() if answer == TAKEN} | dict.fromkeys(refused, "-")
        if self.converter.option:
            again = zip(refused, self.ask([examples[key] for key in refused], True), strict=True)
            marks |= {key: "~" for key, answer in again if answer == TAKEN}
        marks |= {key: marks[key] + lowered_to(answers[key], key[0]) for key in refused}
        print(f"{self.target}: {len(examples)} examples, {len(refused)} refused", flush=True)
        return {key: marks[key] for key in examples if key in marks}

    def refuses_function(self, example: Example) -> bool:
        """Batches are TensorFlow 1 graphs, in which a few uses fail that a TensorFlow 2 export gets through."""
        if (key := f"function {example}") not in self.answers:
            self.remember(key, self.call(convert_function, self.target, example) or "it aborts", "")
        return self.answers[key] != TAKEN

    def scene_verdict(self, ops: str) -> str:
        for with_option, mark in [(False, "+"), (True, "~")][: 2 if self.converter.option else 1]:
            if (key := f"{ops} {with_option}") not in self.answers:
                self.remember(
                    key, self.call(convert_scene, self.target, ops, with_option) or "it aborts", ops
                )
            if self.answers[key] == TAKEN:
                break
        else:
            mark = "-"
        return mark + lowered_to(self.answers[f"{ops} False"], ops)


@cache
def all_ops() -> list[str]:
    return sorted(op for op in vars(tf.raw_ops) if op[0].isupper())


def best(marks: list[str]) -> str:
    return min(marks, key=lambda mark: "+~-".index(mark[0]))


def ask_about_all(asker: Asker) -> dict[str, list[str]]:
    """Each op's verdict, then its conditions."""
    converter = asker.converter
    scenes = {scene: asker.scene_verdict(scene) for scene in [*SCENES, *OLD_SCENES]}
    rows = {op: [mark] for scene, mark in scenes.items() if " if " not in scene for op in scene.split()}
    others = [op for op in all_ops() if op not in rows and op not in EXAMPLES]
    listed = converter.listed and asker.call(converter.listed)
    if listed:
        rows |= {op: ["-"] for op in others if op not in listed}
    # A guess can crash TensorFlow's shape inference.
    guesses = filter(None, (asker.call(probes.guessed, op) for op in others if op not in rows))
    usual = EXAMPLES | {guess.op: guess for guess in guesses}
    rows |= {op: [mark] for (op, _), mark in asker.verdicts({(op, ""): x for op, x in usual.items()}).items()}

    def ask_dtypes(ops: list[str], attrs: slice) -> dict[tuple[str, str], str]:
        variants = (
            (op, probes.by_dtype(usual[op], attr)) for op in ops for attr in probes.type_attrs(op)[attrs]
        )
        return asker.verdicts({(op, condition): x for op, each in variants for condition, x in each})

    marks: dict[tuple[str, str], str] = {}
    if "dtype" in converter.varies:
        # An op that is refused in its usual dtype may be taken in another.
        hopeful = [
            op for op in usual if rows.get(op) == ["+"] or (op in EXAMPLES and op in (listed or usual))
        ]
        marks = ask_dtypes(hopeful, slice(1))
        for (op, condition), mark in marks.items():
            if mark == "+" and rows.get(op) != ["+"]:
                usual[op] = dict(probes.by_dtype(usual[op], probes.type_attrs(op)[0]))[condition]
            rows[op] = [best([mark, *rows.get(op, [])])]
        marks |= ask_dtypes([op for op in usual if rows.get(op) == ["+"]], slice(1, None))
    if "weights" in converter.varies:
        # Names are all that it checks, so its list answers for the ops that cannot be tried.
        rows |= {op: ["+"] for op in listed or () if op not in rows}
        marks = ask_dtypes(["Const"], slice(1))
    ways: dict[str, Callable[[Example], probes.Variants]] = {
        "attr": probes.by_attr,
        "fed": probes.by_feeding,
        "open": probes.by_opening,
        "unranked": partial(probes.by_opening, parts=("rank",)),
    }
    taken = [usual[op] for op in EXAMPLES if rows.get(op) == ["+"]]
    variants = chain.from_iterable(ways[way](x) for x in taken for way in converter.varies if way in ways)
    uses = {(x.op, condition): x for condition, x in variants}
    marks |= {
        key: mark
        for key, mark in asker.verdicts(uses).items()
        if mark != "+" and asker.refuses_function(uses[key])
    }
    for (op, condition), mark in marks.items():
        if rows[op][0] == "+":
            rows[op].append(condition + mark)
    for scene, mark in scenes.items():
        op, _, condition = scene.partition(" if ")
        # A pattern that is refused says nothing of the single op.
        is_telling = mark == "+" or not re.match("from=|to=", condition)
        if condition and is_telling and op in rows and (mark == "+") != (rows[op][0] == "+"):
            rows[op].append(condition + mark)
    return rows


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for target in sys.argv[2:] or CONVERTERS:
        asker = Asker(target, folder)
        lines = [" ".join([op, *row]) for op, row in sorted(ask_about_all(asker).items())]
        asker.stop()
        heading = f"{asker.converter.version} {asker.converter.option}".strip()
        (OUTPUT / f"{target}.txt").write_text("\n".join([heading, *lines]) + "\n")


if __name__ == "__main__":
    main()
