"""Counts the series that an instance makes, and finds the options that would cut the most."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from ..catalog import DERIVED

_NO_BUCKETS = 'collect_histogram_buckets: false'
_NO_DISTRIBUTIONS = f'{_NO_BUCKETS} in place of the distribution options'
_NO_LOCAL_QUEUES = 'collect_local_queue_metrics: false'
_NO_WORKLOAD_METRICS = 'collect_workload_metrics: false'

# The check's other derived metrics are about its own health and Kueue's, and do not depend on that last option.
_FROM_WORKLOADS = tuple(
    f'kueue.{metric.name}.'
    for metric in DERIVED
    if metric.name.startswith(('workload.', 'cluster_queue.', 'cohort.', 'topology.'))
)


@dataclass(frozen=True)
class Saving:
    """How many series one option would remove, if it were the only change."""

    option: str
    series: int


@dataclass(frozen=True)
class SeriesCount:
    """The number of series, which is one for each metric name and set of tags. The largest saving comes first."""

    total: int
    savings: list[Saving]

    def describe(self) -> str:
        if not self.savings:
            return f'{self.total:,} series.'
        best = self.savings[0]
        return f'{self.total:,} series. The option that would cut the most ({best.series:,}) is {best.option}.'


def count_series(metrics: Mapping[str, int], distributions: Mapping[str, int]) -> SeriesCount:
    """Each mapping gives the number of series for each full metric name."""
    everything = Counter(metrics) + Counter(distributions)
    saved = Counter({_NO_DISTRIBUTIONS: sum(distributions.values())})
    for name, series in everything.items():
        if name.endswith('.bucket'):
            saved[_NO_BUCKETS] += series
        if name.startswith('kueue.local_queue.'):
            saved[_NO_LOCAL_QUEUES] += series
        if f'{name}.'.startswith(_FROM_WORKLOADS):
            saved[_NO_WORKLOAD_METRICS] += series
    return SeriesCount(everything.total(), [Saving(option, series) for option, series in saved.most_common() if series])
