"""Writes results into docs/internals/performance.md and its plot."""

import html
import os
import re
from pathlib import Path

from harness.command import ROOT
from harness.process import run
from results import Results, Target, duration

PAGE = ROOT / "docs/internals/performance.md"
PLOT = ROOT / "docs/internals/performance.svg"
BEGIN, END = "<!-- `make bench` writes from here -->", "<!-- to here -->"


def table(rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def hardware() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = os.uname()
    return (
        f"{os.cpu_count()} cores ({models[0] if models else system.machine}), {memory:.0f} GiB, "
        f"g++ {run('g++', '-dumpfullversion').strip()}"
    )


def target_row(target: Target) -> list[str]:
    digits = {"×": 2, " s": 1}.get(target.unit, 0)
    return [
        target.measure,
        f"**{target.value:.{digits}f}{target.unit}**",
        "{:.2f} to {:.2f}".format(*target.spread) if target.spread else "one run",
        f"{'at most' if target.at_most else 'at least'} {target.limit:g}{target.unit}",
        "yes" if target.met else "**no**",
        target.detail,
    ]


def markdown(results: Results) -> str:
    columns = [("nodefit", "p50"), ("nodefit", "p99"), ("nodefit", "p99.9")]
    columns += [("server", "p50"), ("floor", "p50"), ("floor", "p99")]
    tables = {
        "Targets": [
            ["Measure", "Result", "Spread", "Target", "Met", "From"],
            *map(target_row, results.targets),
        ],
        "Latency over HTTP": [
            ["Call", "Calls", "p50", "p99", "p99.9", "Empty handler p50", "Floor p50", "Floor p99"],
            *(
                [name, f"{found['nodefit']['calls']:.0f}"]
                + [duration(found[who][each]) for who, each in columns]
                for name, found in results.latencies.items()
            ),
        ],
        **results.tables,
    }
    sections = [f"## {heading}\n\n{table(rows)}" for heading, rows in tables.items()]
    sections.insert(2, f"![Median latency of nodefit and of the floor]({PLOT.name})")
    return "\n\n".join([f"Measured with `make bench` on {hardware()}.", *sections])


def plot(results: Results) -> str:
    """Bars of the median latency, for the calls that carry names."""
    calls = {name: found for name, found in results.latencies.items() if "names" in name}
    scale = 400 / max(found["nodefit"]["p50"] for found in calls.values())
    shapes = ['<text x="10" y="22" font-weight="bold">Median latency over loopback HTTP</text>']
    for row, (name, found) in enumerate(calls.items()):
        top = 40 + 52 * row
        shapes.append(f'<text x="290" y="{top + 23}" text-anchor="end">{html.escape(name)}</text>')
        for y, who, colour in ((top, "nodefit", "#2b6cb0"), (top + 20, "floor", "#a0aec0")):
            width = found[who]["p50"] * scale
            label = f"{who} {duration(found[who]['p50'])}"
            shapes.append(
                f'<rect x="300" y="{y}" width="{width:.0f}" height="18" fill="{colour}"/>'
            )
            shapes.append(f'<text x="{306 + width:.0f}" y="{y + 13}">{label}</text>')
    size = f'width="820" height="{44 + 52 * len(calls)}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font:12px sans-serif">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def write(results: Results) -> None:
    page = PAGE.read_text()
    before, after = page.split(BEGIN)[0], page.split(END)[1]
    PAGE.write_text(f"{before}{BEGIN}\n\n{markdown(results)}\n\n{END}{after}")
    PLOT.write_text(plot(results))
