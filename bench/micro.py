"""Runs the Google Benchmark program."""

import json
import statistics

from harness.command import BUILD
from harness.process import run
from results import Results, duration, median_ratio


def measure(results: Results) -> None:
    rows = json.loads(run(BUILD / "nodefit-micro", "--benchmark_format=json"))["benchmarks"]
    runs: dict[str, list[float]] = {}
    for row in rows:
        if row["run_type"] == "iteration":
            runs.setdefault(row["name"].split("/iterations")[0], []).append(row["real_time"])
    size = next(row["json_per_node"] for row in rows if row["name"].startswith("LoadFleet/usual"))
    pairs = list(zip(runs["LoadFleet/usual"], runs["RapidJsonPass/usual"]))
    loading = median_ratio("Loading the fleet, against a RapidJSON pass", pairs, 2)
    loading.detail += f"; {size / 1000:.0f} KB a NodeFeature"
    results.targets.append(loading)
    results.tables["Inside the process"] = [
        ["Benchmark", "Time"],
        *([f"`{name}`", duration(statistics.median(times))] for name, times in runs.items()),
    ]
