"""Corrects values that do not mean what they say: sentinels, an unset limit written as 0, and millicores."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from prometheus_client import Metric

from ..catalog import SCRAPED
from .page import is_timestamp

LimitKind = Literal['borrowing', 'lending']
# Takes a kind, a ClusterQueue, a flavor and a resource. It returns None if the ClusterQueue's spec is not known.
LimitIsSet = Callable[[LimitKind, str, str, str], bool | None]

# 2^63-1 and 2^64-1 stand for "infinite". The margin covers a rounded rendering of the first.
SENTINEL = 9.2e18

# In these families an infinite value is news, so a gauge of another name reports it.
_FLAGS = {
    'kueue_cluster_queue_borrowing_limit': 'kueue_cluster_queue_borrowing_unlimited',
    'kueue_cluster_queue_lending_limit': 'kueue_cluster_queue_lending_unlimited',
    'kueue_cluster_queue_weighted_share': 'kueue_cluster_queue_weighted_share_infinite',
    'kueue_cohort_weighted_share': 'kueue_cohort_weighted_share_infinite',
}
_LIMITS: dict[str, LimitKind] = {
    'kueue_cluster_queue_borrowing_limit': 'borrowing',
    'kueue_cluster_queue_lending_limit': 'lending',
}
_COHORT_AMOUNTS = ('kueue_cohort_subtree_quota', 'kueue_cohort_subtree_resource_reservations')
_TIMESTAMPS = {metric.family for metric in SCRAPED if metric.type == 'time_elapsed'}

_RELEASES_WITH_MILLICORES = ((0, 17, 0), (0, 17, 1))


class QuotaLabels(NamedTuple):
    """The labels of a sample that a correction can depend on. One that the sample lacks is empty."""

    cluster_queue: str
    flavor: str
    resource: str

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> 'QuotaLabels':
        return cls(labels.get('cluster_queue', ''), labels.get('flavor', ''), labels.get('resource', ''))


class Correction:
    """The corrections that one family needs on one release of Kueue.

    `flag` is an empty gauge family, or None. Where there is one, it is sent as 1 in place of an infinite value.
    """

    def __init__(self, metric: Metric, version: str | None, limit_is_set: LimitIsSet) -> None:
        release, name = _release(version), metric.name
        self.flag = Metric(_FLAGS[name], '', 'gauge') if name in _FLAGS and metric.type == 'gauge' else None
        self._in_millicores = name in _COHORT_AMOUNTS and release in _RELEASES_WITH_MILLICORES
        self._is_timestamp = name in _TIMESTAMPS
        self._unclear_limit = _LIMITS.get(name) if _writes_unset_as_zero(release, metric.documentation) else None
        self._limit_is_set = limit_is_set

    @property
    def reads_spec(self) -> bool:
        """Whether the result for one line can change with a ClusterQueue's spec."""
        return self._unclear_limit is not None

    def true_value(self, value: float, labels: QuotaLabels) -> float | None:
        """Returns what the value means: a number, infinity in a family that has a flag, or None for nothing to send."""
        if value == 0 and self._unclear_limit:
            is_set = self._limit_is_set(self._unclear_limit, *labels)
            if not is_set:
                return math.inf if self.flag and is_set is not None else None
        if not -SENTINEL < value < SENTINEL:  # This is also true of NaN.
            return math.inf if self.flag else None
        if self._is_timestamp and not is_timestamp(value):
            return None
        return value / 1000 if self._in_millicores and labels.resource == 'cpu' else value


def _release(version: str | None) -> tuple[int, ...]:
    """A page with no version, or with one in another form, counts as older than every release."""
    match = re.match(r'v?(\d{1,9})\.(\d{1,9})\.(\d{1,9})', version or '')
    return tuple(map(int, match.groups())) if match else ()


def _writes_unset_as_zero(release: tuple[int, ...], help_text: str) -> bool:
    # A vendor's build may have a version of its own. Its help text then tells whether it has the fix.
    return (release < (0, 17, 5) or release == (0, 18, 0)) and '+Inf' not in help_text
