"""What sealift has to reach, and whether a run did."""

from collections.abc import Callable
from dataclasses import dataclass

from .results import MIB, Finished, Metric, Row, TimedOut


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    met: bool | None
    """None if the runs do not tell."""


@dataclass(frozen=True)
class Comparison:
    ratio: float
    """The peer's figure over sealift's."""
    peer: str
    is_lower_bound: bool = False

    def __str__(self) -> str:
        return f"{'> ' if self.is_lower_bound else ''}{self.ratio:.2f}x, {self.peer}"


def compare(ours: Finished, peers: list[Row], metric: Metric) -> Comparison | None:
    """Against whichever peer did best on this metric."""
    comparisons = []
    for row in peers:
        if isinstance(row.outcome, Finished):
            comparisons.append(Comparison(row.outcome.of(metric) / ours.of(metric), row.label))
        elif isinstance(row.outcome, TimedOut) and metric is Metric.WALL:
            ratio = row.outcome.limit_seconds / ours.wall_seconds
            comparisons.append(Comparison(ratio, row.label, is_lower_bound=True))
    return min(comparisons, key=lambda comparison: comparison.ratio, default=None)


@dataclass(frozen=True)
class Ratio:
    metric: Metric
    factor: float
    against: str | None = None
    """A tool's name; by default the best peer."""

    @property
    def text(self) -> str:
        return f"{self.metric.value}: {self.factor:g}x against {self.against or 'the best peer'}"

    def judge(self, ours: Finished, peers: list[Row], objects: int) -> Verdict:
        rivals = [row for row in peers if self.against in (None, row.tool)]
        comparison = compare(ours, rivals, self.metric)
        if comparison is None:
            return Verdict(self.text, "no peer to compare with", None)
        met = comparison.ratio >= self.factor
        is_open = comparison.is_lower_bound and not met
        return Verdict(self.text, str(comparison), None if is_open else met)


@dataclass(frozen=True)
class Bound:
    text: str
    figure: Callable[[Finished, int], float]
    """From the run and the number of objects in the source."""
    holds: Callable[[float], bool]
    template: str

    def judge(self, ours: Finished, peers: list[Row], objects: int) -> Verdict:
        figure = self.figure(ours, objects)
        return Verdict(self.text, self.template.format(figure), self.holds(figure))


Target = Ratio | Bound


def serial_pages(objects: int, page_size: int = 1000) -> int:
    return -(-objects // page_size)


def few_pages(listings: int) -> Bound:
    return Bound(
        "at most 1.5x the pages of a serial listing",
        lambda run, objects: run.requests["ListObjects"] / (listings * serial_pages(objects)),
        lambda ratio: ratio <= 1.5,
        "{:.2f}x",
    )


def fast_listing(listings: int) -> Bound:
    return Bound(
        "at least 500,000 listed keys/s",
        lambda run, objects: listings * objects / run.wall_seconds,
        lambda rate: rate >= 500_000,
        "{:,.0f} keys/s",
    )


NO_HEADS = Bound(
    "no HEAD per object (10 in all at most)",
    lambda run, _: run.requests.get("HeadObject", 0),
    lambda heads: heads <= 10,
    "{:,.0f} HEADs",
)
BOUNDED_MEMORY = Bound(
    "at most 256 MiB", lambda run, _: run.peak_bytes / MIB, lambda mib: mib <= 256, "{:.0f} MiB"
)
QUICK_START = Bound(
    "under 50 ms", lambda run, _: run.wall_seconds * 1000, lambda ms: ms < 50, "{:.0f} ms"
)
