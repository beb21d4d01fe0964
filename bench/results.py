"""What a benchmark run found."""

from dataclasses import dataclass, field

# Percentiles in microseconds, by name ("p50"), by what was measured ("nodefit", "floor").
Latencies = dict[str, dict[str, float]]


@dataclass
class Target:
    """A measure that has a limit. Both are ratios within one run, unless `unit` says otherwise."""

    measure: str
    detail: str
    value: float
    limit: float
    at_most: bool = True
    unit: str = "×"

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
