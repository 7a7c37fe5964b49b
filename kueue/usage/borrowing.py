"""Resource-seconds that ClusterQueues hold beyond their nominal quota."""

from typing import NamedTuple

from ..catalog.derived import BORROWED_TIME
from ..model.amounts import MILLI, Amounts
from ..model.queues import Queues
from .series import Rows, Series

_Key = tuple[str, str, str]  # ClusterQueue, resource, flavor
# Queues are read less often than Workloads. What is held of a quota that is not known yet is remembered for this long.
QUOTA_WAIT_SECONDS = 600


class _Timeline(NamedTuple):
    """What one key held at some time, and each change since then: when, and by how much."""

    since: float
    held: int
    changes: list[tuple[float, int]]


class BorrowingMeter:
    """Follows what each ClusterQueue holds through the changes of a run, in the order of their times.

    A meter that sees only some namespaces takes the rest from the ClusterQueue's status, and counts the share of the
    borrowing that its own jobs hold. The shards of a cluster then add up to the whole.
    """

    def __init__(self, sees_all_workloads: bool) -> None:
        self._sees_all_workloads = sees_all_workloads
        self._held: dict[_Key, int] = {}  # as of the last settlement
        self._changes: dict[_Key, list[tuple[float, int]]] = {}  # since then: when, and by how much
        self._rates: dict[_Key, tuple[Series, float]] = {}  # what is being borrowed now, in whole units
        self._without_quota: dict[_Key, _Timeline] = {}
        self._queues = Queues()

    def add(self, cluster_queue: str, amounts: Amounts, jobs: int, at: float) -> None:
        """Count jobs that begin to hold these amounts each, or that stop if `jobs` is negative."""
        for resource, flavor, milli in amounts:
            if flavor:
                self._changes.setdefault((cluster_queue, resource, flavor), []).append((at, jobs * milli))

    def settle(self, since: float, until: float, queues: Queues) -> Rows:
        """Return what was borrowed between two times."""
        changed = set(self._changes)
        if queues is not self._queues:  # Any quota may have changed.
            changed.update(self._held, self._without_quota)
        self._queues, rows = queues, Rows()
        for key, (series, rate) in self._rates.items():
            if key not in changed and until > since:
                rows.add(series, rate * (until - since))
        for key in changed:
            borrowed, rate = self._follow(key, since, until)
            known = self._rates.pop(key, None)
            if borrowed or rate:
                series = known[0] if known else _series(*key)
                if borrowed:
                    rows.add(series, borrowed)
                if rate:
                    self._rates[key] = series, rate
        self._changes.clear()
        return rows

    def _follow(self, key: _Key, since: float, until: float) -> tuple[float, float]:
        """Apply one key's changes. Returns the resource-seconds that it has borrowed, and what it borrows now."""
        held, changes = self._held.pop(key, 0), self._changes.get(key, [])
        final = held + sum([milli for _, milli in changes])
        if final:
            self._held[key] = final
        timeline = self._without_quota.pop(key, None)
        if timeline is None or timeline.since < since - QUOTA_WAIT_SECONDS:
            timeline = _Timeline(since, held, [])
        timeline.changes.extend(changes)

        cluster_queue, resource, flavor = key
        queue = self._queues.cluster_queues.get(cluster_queue)
        quota = queue.quotas.get((resource, flavor)) if queue else None
        if quota is None and (final or timeline.changes):
            self._without_quota[key] = timeline
        if queue is None or quota is None or queue.cohort is None:
            return 0, 0
        elsewhere = 0 if self._sees_all_workloads else max(queue.reserved.get((resource, flavor), 0) - final, 0)
        time, held, borrowed, rate = timeline.since, timeline.held, 0.0, 0.0
        for at, milli in [*sorted(timeline.changes), (until, 0)]:
            at, in_all = min(max(at, time), until), held + elsewhere
            excess = in_all - quota.nominal
            rate = excess * held / in_all / MILLI if held > 0 and excess > 0 else 0
            borrowed += rate * (at - time)
            held, time = held + milli, at
        return borrowed, rate


def _series(cluster_queue: str, resource: str, flavor: str) -> Series:
    return Series(BORROWED_TIME, cluster_queue=cluster_queue, resource=resource, flavor=flavor)
