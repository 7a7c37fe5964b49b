"""Values that do not mean what they say: sentinels, an unset limit written as 0, and millicores."""

import re
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.samples import Sample

from .lookups import LIMITS, Lookups

# 2^63-1 and 2^64-1 stand for "infinite". The margin covers a rounded rendering of the first.
SENTINEL = 9.2e18

# Where such a value is news, a gauge of another name says so.
_FLAGS = {
    'kueue_cluster_queue_borrowing_limit': 'kueue_cluster_queue_borrowing_unlimited',
    'kueue_cluster_queue_lending_limit': 'kueue_cluster_queue_lending_unlimited',
    'kueue_cluster_queue_weighted_share': 'kueue_cluster_queue_weighted_share_infinite',
    'kueue_cohort_weighted_share': 'kueue_cohort_weighted_share_infinite',
}
_COHORT_AMOUNTS = ('kueue_cohort_subtree_quota', 'kueue_cohort_subtree_resource_reservations')


def is_ordinary(value: float) -> bool:
    return -SENTINEL < value < SENTINEL  # false of NaN


def keeps_values(family: str, version: str) -> bool:
    """Whether each ordinary value of the family is sent as it is."""
    return family not in _FLAGS and not _in_millicores(family, version)


def corrected(metric: Metric, version: str, lookups: Lookups) -> Iterator[Metric]:
    """The family with true values only, then its flags. Each sample keeps its `labels` object."""
    samples = metric.samples
    if _in_millicores(metric.name, version):
        samples = [_in_cores(sample) for sample in samples]
    elif metric.name in LIMITS and _zero_may_be_unset(metric, version):
        samples = list(_with_unset_as_infinite(metric, lookups))
    yield with_samples(metric, [sample for sample in samples if is_ordinary(sample.value)])
    if metric.name in _FLAGS:
        flags = [sample._replace(value=1) for sample in samples if not is_ordinary(sample.value)]
        yield with_samples(Metric(_FLAGS[metric.name], '', 'gauge'), flags)


def with_samples(metric: Metric, samples: list[Sample]) -> Metric:
    copy = Metric(metric.name, metric.documentation, metric.type)
    copy.samples = samples
    return copy


def _release(version: str) -> tuple[int, ...]:
    match = re.match(r'v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})', version)
    return tuple(map(int, match.groups())) if match else ()


def _in_millicores(family: str, version: str) -> bool:
    return family in _COHORT_AMOUNTS and _release(version) in ((0, 17, 0), (0, 17, 1))


def _in_cores(sample: Sample) -> Sample:
    scaled = sample.labels.get('resource') == 'cpu' and is_ordinary(sample.value)
    return sample._replace(value=sample.value / 1000) if scaled else sample


def _zero_may_be_unset(metric: Metric, version: str) -> bool:
    release = _release(version)
    # The help text speaks for a vendor's build with a version of its own.
    return (release < (0, 17, 5) or release == (0, 18, 0)) and '+Inf' not in metric.documentation


def _with_unset_as_infinite(metric: Metric, lookups: Lookups) -> Iterator[Sample]:
    for sample in metric.samples:
        is_set = sample.value != 0 or lookups.limit_is_set(metric.name, sample.labels)
        if is_set is not None:
            yield sample if is_set else sample._replace(value=float('inf'))
