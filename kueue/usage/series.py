"""Series and their values, before the Agent's own tags are added."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..catalog.metric import Metric


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """One series of a metric. With a resource, the metric's name gets that resource's suffix.

    A LocalQueue's series that names no ClusterQueue is sent with the one that the LocalQueue leads to at that time.
    Series are compared by identity, which is what makes it cheap to look up how each was last sent.
    """

    metric: Metric
    namespace: str | None = None
    local_queue: str | None = None
    cluster_queue: str | None = None
    tags: tuple[str, ...] = ()
    resource: str | None = None
    flavor: str | None = None


@dataclass(slots=True)
class Rows:
    """A value for each series. They are two lists, since thousands of pairs would keep the garbage collector busy."""

    series: list[Series] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    recurring: bool = True  # False if these Series objects are never sent again, so that nothing need be kept for them

    def __iter__(self) -> Iterator[tuple[Series, float]]:
        return zip(self.series, self.values, strict=True)

    def add(self, series: Series, value: float) -> None:
        self.series.append(series)
        self.values.append(float(value))

    def scaled(self, share: float) -> 'Rows':
        return Rows(self.series, [value * share for value in self.values], self.recurring)


class Accrued(NamedTuple):
    """Counts for a stretch of time. One that belongs to an instant has `start` equal to `end`."""

    start: float
    end: float
    rows: Rows
