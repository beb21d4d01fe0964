"""What a benchmark run found."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

# The load driver's output, in microseconds. For each thing measured ("nodefit", "floor") it has
# percentiles by name ("p50"), and under "parts" the median of each fifth of the run.
Latencies = dict[str, dict[str, Any]]


@dataclass
class Target:
    """A measure that has a limit. Both are ratios within one run, unless `unit` says otherwise."""

    measure: str
    detail: str
    value: float
    limit: float
    at_most: bool = True
    unit: str = "×"
    # The lowest and highest ratio among repeated measurements.
    spread: tuple[float, float] | None = None

    @property
    def met(self) -> bool:
        return self.value <= self.limit if self.at_most else self.value >= self.limit


@dataclass
class Results:
    targets: list[Target] = field(default_factory=list)
    latencies: dict[str, Latencies] = field(default_factory=dict)
    # Rows by table heading; the first row names the columns.
    tables: dict[str, list[list[str]]] = field(default_factory=dict)


def duration(microseconds: float) -> str:
    if microseconds < 1000:
        return f"{microseconds:.0f} µs"
    return (
        f"{microseconds / 1000:.3g} ms" if microseconds < 999_500 else f"{microseconds / 1e6:.2f} s"
    )


def spread_of(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    ratios = [ours / other for ours, other in pairs]
    return min(ratios), max(ratios)


def median_ratio(
    measure: str,
    pairs: Sequence[tuple[float, float]],
    limit: float,
    show: Callable[[float], str] = duration,
) -> Target:
    """From pairs of our figure and the one that it is held against. A limit under 1 is a least."""
    medians = (statistics.median(side) for side in zip(*pairs))
    value = statistics.median(ours / other for ours, other in pairs)
    detail = " / ".join(map(show, medians))
    spread = spread_of(pairs) if len(pairs) > 1 else None
    return Target(measure, detail, value, limit, at_most=limit >= 1, spread=spread)
