"""Runs the Google Benchmark program."""

import json

from harness.command import BUILD
from harness.process import run
from results import Results, Target, duration


def measure(results: Results) -> None:
    rows = json.loads(run(BUILD / "nodefit-micro", "--benchmark_format=json"))["benchmarks"]
    times = {row["name"].split("/iterations")[0]: float(row["real_time"]) for row in rows}
    load, rapidjson = times["LoadFleet/usual"], times["RapidJsonPass/usual"]
    size = next(row["json_per_node"] for row in rows if row["name"].startswith("LoadFleet/usual"))
    results.targets.append(
        Target(
            "Loading the fleet, against a RapidJSON pass",
            f"{duration(load)} / {duration(rapidjson)}; {size / 1000:.0f} KB a NodeFeature",
            load / rapidjson,
            2,
        )
    )
    results.tables["Inside the process"] = [
        ["Benchmark", "Time"],
        *([f"`{name}`", duration(time)] for name, time in times.items()),
    ]
