"""Per ClusterQueue: what is free, how many waiting jobs would fit into that, and how long the backlog will take."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

from .causes import QUEUED
from .ledger import Ledger
from .record import Workload
from .series import Rows, Series
from .tracker import Cluster

# Up to this many waiting jobs the outlook is worked out on every run, and beyond it at this interval.
SMALL_BACKLOG = 500
REFRESH_SECONDS = 180
TIDY_SECONDS = 60

Members = tuple[list[Workload], list[Workload]]
_Values = Iterator[tuple[tuple[str, ...], float]]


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
    def __init__(self, cluster: Cluster, clock: Callable[[], float], sharded: bool) -> None:
        """A shard speaks only for the ClusterQueues that its own namespaces use."""
        self._cluster, self._clock, self._sharded = cluster, clock, sharded
        self._rows = Rows()
        self._series: dict[tuple[str, ...], Series] = {}  # kept, with the tags that the edge has given them
        self._rows_due = self._tidy_due = 0.0

    def rows(self, ledgers: list[Ledger], now: float, quotas_are_current: bool) -> Rows:
        clock = self._clock()
        small = sum([len(line.waiting) for ledger in ledgers for line in ledger.lines.values()]) <= SMALL_BACKLOG
        if small or clock >= self._rows_due:
            members = by_cluster_queue(self._cluster, ledgers)
            known, self._series, self._rows = self._series, {}, Rows()
            for key, value in chain(self._waits(members, now), self._room(members) if quotas_are_current else ()):
                series = self._series[key] = known.get(key) or _new_series(*key)
                self._rows.add(series, value)
            self._rows_due = clock + REFRESH_SECONDS - 1
        return self._rows

    def _waits(self, members: dict[str, Members], now: float) -> _Values:
        queues, last = self._cluster.queues.cluster_queues, self._cluster.forecast.last
        for name, (waiting, holding) in members.items():
            if name and waiting and (wait := last(name, waiting, holding, queues.get(name), now)):
                yield ('estimated_wait.seconds', name, '', '', 'bound:low'), wait.low
                yield ('estimated_wait.seconds', name, '', '', 'bound:high'), wait.high

    def _room(self, members: dict[str, Members]) -> _Values:
        queues = self._cluster.queues
        for name, queue in queues.cluster_queues.items():
            if self._sharded and name not in members:
                continue
            room: dict[str, int] = {}
            for (resource, flavor), free in queues.free(queue).items():
                yield ('free_quota', name, resource, flavor), free / 1000
                room[resource] = max(free, room.get(resource, 0))
            queued = [job.amounts for job in members[name][0] if job.cause in QUEUED and not job.reserved]
            fitting = 0
            for amounts in queued:
                for resource, _, amount in amounts:
                    if amount > room.get(resource, 0):
                        break
                else:
                    fitting += 1
            yield ('fitting_workloads', name), fitting

    def tidy(self, ledgers: Mapping[str, Ledger], now: float) -> None:
        """Keeps a line for each LocalQueue that exists, and forgets the others once they have long been empty."""
        if now < self._tidy_due or not ledgers:
            return
        self._tidy_due = now + TIDY_SECONDS
        for namespace, queue in self._cluster.queues.routes:
            if ledger := ledgers.get(namespace) or ledgers.get(''):
                ledger.line(namespace, queue).last_used = now
        for ledger in ledgers.values():
            ledger.drop_idle_lines(now)
        used = {key for ledger in ledgers.values() for key in ledger.lines}
        self._cluster.admitted_to = {key: name for key, name in self._cluster.admitted_to.items() if key in used}


def _new_series(metric: str, cluster_queue: str, resource: str = '', flavor: str = '', *tags: str) -> Series:
    return Series(f'cluster_queue.{metric}', '', '', cluster_queue, tags, resource, flavor)
