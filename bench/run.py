"""Usage: run.py [PART]...

Runs the benchmarks. A run of all of them rewrites the figures in docs/internals/performance.md.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import draft
import examiner
import files
import micro
import repair
import report
import service
import steering
import stress
import throughput
from results import Results

PARTS: dict[str, Callable[[Path, Results], None]] = {
    "service": service.measure,
    "micro": lambda folder, results: micro.measure(results),
    "stress": stress.measure,
    "throughput": throughput.measure,
    "steering": steering.measure,
    "draft": draft.measure,
    "files": files.measure,
    "examiner": examiner.measure,
    "repair": repair.measure,
}


def main(chosen: list[str]) -> None:
    if not set(chosen) <= set(PARTS):
        sys.exit(f"{__doc__}The parts are {', '.join(PARTS)}.")
    results = Results()
    for name in chosen or PARTS:
        print(f"Measuring: {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="nodefit-bench-") as folder:
            PARTS[name](Path(folder), results)
    print(report.markdown(results))
    if not chosen:
        report.write(results)


if __name__ == "__main__":
    main(sys.argv[1:])
