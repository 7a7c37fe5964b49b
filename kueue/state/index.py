"""Finds jobs by their queue, at a cost that does not grow with the other queues."""

from collections.abc import Collection, Hashable
from typing import TypeVar

from ..model.queues import QuotaKey
from ..model.workload import Workload

LocalQueueKey = tuple[str, str | None]  # (namespace, name). A Workload may name no LocalQueue.
_Key = TypeVar('_Key', bound=Hashable)


class QueueIndex:
    """The unfinished Workloads of one store, by queue and then by UID. A queue without any has no entry."""

    def __init__(self) -> None:
        self.queued: dict[LocalQueueKey, dict[str, Workload]] = {}  # those that wait and have no reservation
        self.holding: dict[str | None, dict[str, Workload]] = {}  # by the ClusterQueue that admitted them
        self.held: dict[str | None, dict[QuotaKey, int]] = {}  # the sum of what those hold

    def add(self, workload: Workload) -> None:
        if workload.holds_quota:
            self.holding.setdefault(workload.cluster_queue, {})[workload.uid] = workload
            self._count(workload, 1)
        elif workload.wait:
            self.queued.setdefault((workload.namespace, workload.local_queue), {})[workload.uid] = workload

    def remove(self, workload: Workload) -> None:
        if workload.holds_quota:
            _discard(self.holding, workload.cluster_queue, workload.uid)
            self._count(workload, -1)
        elif workload.wait:
            _discard(self.queued, (workload.namespace, workload.local_queue), workload.uid)

    def holders(self, cluster_queue: str | None) -> Collection[Workload]:
        return self.holding[cluster_queue].values() if cluster_queue in self.holding else ()

    def _count(self, workload: Workload, sign: int) -> None:
        if workload.cluster_queue not in self.holding:
            del self.held[workload.cluster_queue]
            return
        held = self.held.setdefault(workload.cluster_queue, {})
        for resource, flavor, milli in workload.amounts:
            key = resource, flavor or ''
            held[key] = held.get(key, 0) + sign * milli


def _discard(groups: dict[_Key, dict[str, Workload]], key: _Key, uid: str) -> None:
    group = groups[key]
    del group[uid]
    if not group:
        del groups[key]
