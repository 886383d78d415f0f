"""Capture the explorer for the README: run it in tmux, press keys, and save the screen as SVG.

Usage: capture_explorer.py TFSCOPE [OUT.svg]      needs tmux
"""

import html
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

COLUMNS, LINES = 112, 28
KEYS = "2<<<<jjj\rk\rjjC"
CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 18, 12
FONT = 'font-size="15" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace"'
BACKGROUND, FOREGROUND = "#16181d", "#d7dae0"
PALETTE = ["#3f4451", "#e06c75", "#98c379", "#e5c07b", "#61afef", "#c678dd", "#56b6c2", FOREGROUND]

# Lines are drawn rather than typeset, so that they join up in any font: up, down, left, right.
ARMS = {"│┃": "ud", "─━": "lr", "╭┏": "dr", "╮┓": "dl", "╰┗": "ur", "╯┛": "ul"}
ARMS |= {"├┣": "udr", "┤┫": "udl", "┬┳": "dlr", "┴┻": "ulr", "┼╋": "udlr"}
# Bars are drawn too. These are one to eight eighths of a cell wide.
EIGHTHS = "▏▎▍▌▋▊▉█"
STEPS = {"u": (0, -1), "d": (0, 1), "l": (-1, 0), "r": (1, 0)}


@dataclass(frozen=True)
class Style:
    colour: str = FOREGROUND
    bold: bool = False
    dim: bool = False
    reverse: bool = False

    def after(self, codes: str) -> "Style":
        """The style once an SGR sequence has been applied."""
        style = self
        for code in map(int, re.sub(r"38;5;([0-7])\b", r"3\1", codes or "0").split(";")):
            if code == 0:
                style = Style()
            elif code in (1, 2, 22):
                style = replace(style, bold=code == 1, dim=code == 2)
            elif code in (7, 27):
                style = replace(style, reverse=code == 7)
            elif 30 <= code <= 39:
                style = replace(style, colour=PALETTE[min(code - 30, 7)])
        return style


def capture(program: str) -> str:
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*words: str) -> str:
            command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
            return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

        line = f"env -u NO_COLOR LC_ALL=C.UTF-8 {shlex.quote(program)} :sample"
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(LINES), line)
        try:
            time.sleep(1)
            tmux("send-keys", "-l", KEYS)
            time.sleep(1)
            return tmux("capture-pane", "-p", "-e", "-N")
        finally:
            tmux("kill-server")


def cells(screen: str) -> Iterator[tuple[int, int, str, Style]]:
    style = Style()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, glyph in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
            if glyph:
                yield column, row, glyph, style
                column += 1
            else:
                style = style.after(codes)


def svg(screen: str) -> str:
    backs: list[str] = []
    strokes: dict[tuple[str, float], str] = {}
    texts: dict[tuple[int, str, bool], list[tuple[float, str]]] = {}
    for column, row, glyph, style in cells(screen):
        left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
        x, y = left + CELL_WIDTH / 2, top + CELL_HEIGHT // 2
        ink = BACKGROUND if style.reverse else "#7f848e" if style.dim else style.colour
        if style.reverse:
            size = f'width="{CELL_WIDTH + 0.5}" height="{CELL_HEIGHT}"'
            backs.append(f'<rect x="{left}" y="{top}" {size} fill="{style.colour}"/>')
        if pair := next((pair for pair in ARMS if glyph in pair), None):
            key = ink, 1.2 if glyph == pair[0] else 2.4
            for dx, dy in (STEPS[arm] for arm in ARMS[pair]):
                strokes[key] = (
                    strokes.get(key, "") + f"M{x} {y}l{dx * CELL_WIDTH / 2:g} {dy * CELL_HEIGHT // 2}"
                )
        elif glyph in EIGHTHS:
            size = f'width="{CELL_WIDTH * (EIGHTHS.index(glyph) + 1) / 8 + 0.5:g}" height="{CELL_HEIGHT - 6}"'
            backs.append(f'<rect x="{left}" y="{top + 3}" {size} fill="{ink}"/>')
        elif glyph != " ":
            texts.setdefault((y + 5, ink, style.bold), []).append((left, glyph))

    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, LINES * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {FONT}>',
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
        *backs,
    ]
    for (ink, thickness), path in strokes.items():
        parts.append(f'<path d="{path}" stroke="{ink}" stroke-width="{thickness}" stroke-linecap="square"/>')
    for (y, ink, bold), glyphs in texts.items():
        spans = "".join(f'<tspan x="{at}">{html.escape(glyph)}</tspan>' for at, glyph in glyphs)
        parts.append(f'<text y="{y}" fill="{ink}" font-weight="{700 if bold else 400}">{spans}</text>')
    return "\n".join([*parts, "</svg>", ""])


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    out = Path(sys.argv[2]) if len(sys.argv) > 2 else Path(__file__).parent.parent / "docs/explorer.svg"
    out.write_text(svg(capture(str(Path(sys.argv[1]).resolve()))), encoding="utf-8")
