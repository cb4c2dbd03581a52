"""Turns the output of `scripts/bench startup` into the tables and the chart of docs/performance.md.

usage: report.py CHART.svg <OUTPUT
"""
import math
import sys

NAMES = {"pocl": "PoCL 3.1", "pocl7": "PoCL 7.1", "rusticl": "rusticl", "intel": "Intel CPU", "nvidia": "NVIDIA"}
rows, drivers = {}, []
for line in sys.stdin:
    cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
    if line.startswith("## "):
        driver = NAMES[line[3:].strip()]
        drivers += [driver] * (driver not in drivers)
    elif cells[0] in ("darktable", "tiny"):
        rows.setdefault(tuple(cells[:3]), {})[driver] = [float(c.replace(",", "")) if c else None for c in cells[3:]]


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def table(title, keys, cell):
    print(f"\n### {title}\n\n| case | contestant | {' | '.join(drivers)} |\n|---|---|{'--:|' * len(drivers)}")
    before = None
    for key in keys:
        print(f"| {key[1] * (key[1] != before)} | {key[2]} | {' | '.join(cell(*rows[key][d]) for d in drivers)} |")
        before = key[1]


for corpus in ("darktable", "tiny"):
    keys = [key for key in rows if key[0] == corpus]
    table(corpus, keys, lambda whole, after, _: number(whole) + (f" / {number(after)}" if after else ""))

# One panel for each case, with a bar for each contestant on a logarithmic axis.
CASES = {"first run": "library, workers", "later runs": "library", "driver's cache gone": "library, native"}
COLOURS = {"oclkit": "#0b6fb8", "Boost.Compute": "#d9822b", "PyOpenCL": "#8a8f98"}
svg = []


def text(x, y, words, more=""):
    svg.append(f'<text x="{x:.0f}" y="{y}" {more}>{words}</text>')


text(10, 20, "darktable's 36 programs: milliseconds from process start to the first result (log scale)", 'font-size="14"')
for at, (name, colour) in enumerate(COLOURS.items()):
    text(640 + 60 * at + 65 * (at == 2), 20, name, f'fill="{colour}" font-weight="bold"')
for column, (case, ours) in enumerate(CASES.items()):
    left = 80 + 280 * column
    text(left, 50, case + ours.removeprefix("library"), 'font-weight="bold"')
    for row, driver in enumerate(drivers):
        top = 60 + 58 * row
        if column == 0:
            text(10, top + 26, driver)
        for at, (name, colour) in enumerate(COLOURS.items()):
            time = rows["darktable", case, ours if name == "oclkit" else name][driver][0]
            width, y = 56 * math.log10(time / 10), top + 15 * at
            svg.append(f'<rect x="{left}" y="{y}" width="{width:.0f}" height="13" fill="{colour}"/>')
            text(left + width + 4, y + 11, number(time))
with open(sys.argv[1], "w") as chart:
    size = f'width="920" height="{60 + 58 * len(drivers)}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">', file=chart)
    print(f'<rect {size} fill="white"/>', *svg, "</svg>", sep="\n", file=chart)
