"""Compares the output of `mortree-bench --json` with rivals.csv, as a chart or a table."""

import argparse
import csv
import json
import math
import sys
from dataclasses import dataclass
from html import escape
from itertools import groupby
from pathlib import Path

CARD = "NVIDIA H200"  # The rivals' times hold for no other.

# Mid-tones, since a page may be light or dark whatever the reader's system prefers.
INK, WIN, LOSS = "#737d89", "#2f81d6", "#d9622b"
COLUMN_WIDTH, NAME_WIDTH, BAR_WIDTH, LINE = 440, 146, 196, 17


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    ms: float
    rival: str
    rival_ms: float
    target_ms: float | None

    @property
    def ratio(self) -> float:
        return self.rival_ms / self.ms

    @property
    def ratio_text(self) -> str:
        """A narrow loss must not round to a draw."""
        return f"{self.ratio:.1f}" if self.ratio >= 1 else f"{min(self.ratio, 0.99):.2f}"


def read_times(paths: list[Path]) -> dict[str, float]:
    times: dict[str, float] = {}
    for path in paths:
        try:
            report = json.loads(path.read_text("utf-8"))
            device = report["device"]
            times |= {row["name"]: float(row["ms"]) for row in report["rows"]}
        except (OSError, ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path}: cannot read it as the JSON of mortree-bench: {error!r}")
        if CARD not in device:
            sys.exit(f"{path}: it is from {device}, and the rivals' times are from an {CARD}")
    return times


def join_rivals(times: dict[str, float]) -> list[Row]:
    rows = []
    with Path(__file__).with_name("rivals.csv").open(encoding="utf-8") as file:
        for entry in csv.DictReader(file):
            name, target = entry["name"], entry["target_ms"]
            if times.get(name, 0) > 0:
                rival = entry["rival"], float(entry["rival_ms"]), float(target) if target else None
                rows.append(Row(entry["group"], name, times[name], *rival))
            else:
                print(f"{name} was not measured, and is left out", file=sys.stderr)
    return rows


def table(rows: list[Row], times: dict[str, float]) -> str:
    """Rows with no rival come last."""
    lines = ["| Row | ms | Target | Best rival | Its ms | Ratio |", "|---|--:|--:|---|--:|--:|"]
    for row in rows:
        target = ""
        if row.target_ms is not None:
            target = f"{row.target_ms:g}" + (", missed" if row.ms > row.target_ms else "")
        rival = f"{row.rival} | {row.rival_ms:g} | {row.ratio_text}"
        lines.append(f"| `{row.name}` | {row.ms:.3f} | {target} | {rival} |")
    compared = {row.name for row in rows}
    lines += [
        f"| `{name}` | {ms:.3f} | | | | |" for name, ms in times.items() if name not in compared
    ]
    return "\n".join(lines)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{style}>{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, style: str = "") -> str:
    return f'<path d="M{x:.1f} {top:.1f}V{bottom:.1f}" stroke="{INK}"{style}/>'


def two_columns(rows: list[Row]) -> list[list[list[Row]]]:
    """Whole groups, split as evenly as they can be."""
    groups = [list(members) for _, members in groupby(rows, lambda row: row.group)]
    cut = min(
        range(1, len(groups) + 1),
        key=lambda first: abs(2 * sum(map(len, groups[:first])) - len(rows)),
    )
    return [column for column in (groups[:cut], groups[cut:]) if column]


def draw_column(groups: list[list[Row]], low: int, high: int) -> tuple[list[str], int]:
    """Its shapes and its height. The scale runs from 2^low to 2^high."""

    def x_of(ratio: float) -> float:
        return NAME_WIDTH + BAR_WIDTH * (math.log2(ratio) - low) / (high - low)

    shapes, y = [], 0
    for group in groups:
        y += LINE + 6
        shapes.append(text(0, y, group[0].group, ' font-weight="bold"'))
        for power in range(low, high + 1):
            x, faint = x_of(2.0**power), ' opacity=".25"' if power != 0 else ""
            shapes.append(upright(x, y + 4, y + LINE * len(group) + 4, faint))
            shapes.append(text(x, y, f"{2.0**power:g}x", ' text-anchor="middle" font-size="11"'))
        for row in group:
            y += LINE
            left, right = sorted((x_of(1), x_of(row.ratio)))
            colour = WIN if row.ratio >= 1 else LOSS
            box = f'x="{left:.1f}" y="{y - 10}" width="{max(right - left, 1):.1f}" height="11"'
            shapes += [text(0, y, row.name), f'<rect {box} fill="{colour}" opacity=".55"/>']
            if row.target_ms is not None:
                x = x_of(row.rival_ms / row.target_ms)
                shapes.append(upright(x, y - 12, y + 3, ' stroke-width="2"'))
            end = NAME_WIDTH + BAR_WIDTH + 30
            style = f' text-anchor="end" font-weight="bold" fill="{colour}"'
            shapes.append(text(end, y, row.ratio_text, style))
            shapes.append(text(end + 5, y, row.rival, ' font-size="11"'))
    return shapes, y


def chart(rows: list[Row]) -> str:
    targets = [row.rival_ms / row.target_ms for row in rows if row.target_ms is not None]
    powers = [math.log2(ratio) for ratio in [1, 2, *targets, *(row.ratio for row in rows)]]
    low, high = math.floor(min(powers)), math.ceil(max(powers))

    title = f"Times as fast as the best rival, on an {CARD}"
    shapes = [f"<title>{title}</title>", text(4, 16, title, ' font-weight="bold" font-size="14"')]
    columns = [draw_column(groups, low, high) for groups in two_columns(rows)]
    for i, (column, _) in enumerate(columns):
        shapes += [f'<g transform="translate({4 + i * (COLUMN_WIDTH + 12)} 20)">', *column, "</g>"]
    width = len(columns) * (COLUMN_WIDTH + 12)
    height = max(height for _, height in columns) + 48
    key = "The scale is logarithmic, and a loss points left. A mark is the row's target."
    shapes.append(text(4, height - 6, key, ' font-size="11"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="Helvetica,Arial,sans-serif" '
            f'font-size="12" fill="{INK}">',
            *shapes,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, metavar="JSON", help="later files win")
    parser.add_argument("-o", "--output", type=Path, help="the SVG; without it, print Markdown")
    options = parser.parse_args()

    times = read_times(options.reports)
    rows = join_rivals(times)
    if options.output is None:
        print(table(rows, times))
    elif rows:
        options.output.write_text(chart(rows), "utf-8")
    else:
        sys.exit("no row has a rival, so there is nothing to draw")


if __name__ == "__main__":
    main()
