"""Per ClusterQueue: what is free, how many waiting jobs would fit into that, and how long the backlog will take."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from .causes import QUEUED
from .ledger import Ledger, Rows, Series
from .record import Workload
from .tracker import Cluster

REFRESH_SECONDS = 60
SMALL_BACKLOG = 1000  # up to this many waiting jobs, the outlook is cheap enough to work out on every run

Members = tuple[list[Workload], list[Workload]]


def by_cluster_queue(cluster: Cluster, ledgers: Iterable[Ledger]) -> dict[str, Members]:
    """Who waits and who holds quota. Those whose ClusterQueue is unknown are under ''."""
    members: dict[str, Members] = defaultdict(lambda: ([], []))
    for ledger in ledgers:
        for key, line in ledger.lines.items():
            waiting, holding = members[cluster.route(*key)]
            waiting += line.waiting.values()
            holding += line.holding.values()
    return members


class Outlook:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._rows: Rows = []
        self._rows_due = self._tidy_due = 0.0
        self._queues = cluster.queues

    def rows(self, ledgers: list[Ledger], now: float, quotas_are_current: bool) -> Rows:
        waiting = sum(len(line.waiting) for ledger in ledgers for line in ledger.lines.values())
        if now >= self._rows_due or waiting <= SMALL_BACKLOG or self._queues is not self._cluster.queues:
            self._rows, self._queues = _outlook(self._cluster, ledgers, now, quotas_are_current), self._cluster.queues
            self._rows_due = now + REFRESH_SECONDS * 1.5  # later than new queues, which refresh it too
        return self._rows

    def tidy(self, ledgers: Mapping[str, Ledger], now: float) -> None:
        """Keeps a line for each LocalQueue that exists, and forgets the others once they have long been empty."""
        if now < self._tidy_due or not ledgers:
            return
        self._tidy_due = now + REFRESH_SECONDS
        for namespace, queue in self._cluster.queues.routes:
            if ledger := ledgers.get(namespace) or ledgers.get(''):
                ledger.line(namespace, queue).last_used = now
        for ledger in ledgers.values():
            ledger.drop_idle_lines(now)
        used = {key for ledger in ledgers.values() for key in ledger.lines}
        self._cluster.admitted_to = {key: name for key, name in self._cluster.admitted_to.items() if key in used}


def _outlook(cluster: Cluster, ledgers: Iterable[Ledger], now: float, quotas_are_current: bool) -> Rows:
    rows: Rows = []
    members = by_cluster_queue(cluster, ledgers)
    queues = cluster.queues.cluster_queues
    for name, (waiting, holding) in members.items():
        if name and waiting and (wait := cluster.forecast.last(name, waiting, holding, queues.get(name), now)):
            for bound, seconds in (('bound:low', wait.low), ('bound:high', wait.high)):
                rows.append((Series('cluster_queue.estimated_wait.seconds', '', '', name, (bound,)), seconds))
    for name, queue in queues.items() if quotas_are_current else ():
        room: dict[str, int] = {}
        for (resource, flavor), free in cluster.queues.free(queue).items():
            rows.append((Series('cluster_queue.free_quota', '', '', name, (), resource, flavor), free / 1000))
            room[resource] = max(free, room.get(resource, 0))
        fitting = sum(
            all(amount <= room.get(resource, 0) for resource, _, amount in workload.amounts)
            for workload in members[name][0]
            if workload.cause in QUEUED and not workload.reserved
        )
        rows.append((Series('cluster_queue.fitting_workloads', '', '', name), fitting))
    return rows
