"""Resource-seconds that ClusterQueues hold beyond their nominal quota."""

from ..catalog.derived import BORROWED_TIME
from ..model.amounts import MILLI, Amounts
from ..model.queues import Queues
from .series import Rows, Series

_Key = tuple[str, str, str]  # ClusterQueue, resource, flavor


class BorrowingMeter:
    """Follows what each ClusterQueue holds through the changes of a run, in the order of their times.

    A meter that sees only some namespaces takes the rest from the ClusterQueue's status, and counts the share of the
    borrowing that its own jobs hold. The shards of a cluster then add up to the whole.
    """

    def __init__(self, sees_all_workloads: bool) -> None:
        self._sees_all_workloads = sees_all_workloads
        self._held: dict[_Key, int] = {}  # as of the last settlement
        self._changes: dict[_Key, list[tuple[float, int]]] = {}  # since then: when, and by how much
        self._borrowing: dict[_Key, Series] = {}  # the keys that were beyond their quota at some time in the last run
        self._queues = Queues()

    def add(self, cluster_queue: str, amounts: Amounts, sign: int, at: float) -> None:
        for resource, flavor, milli in amounts:
            if flavor:
                self._changes.setdefault((cluster_queue, resource, flavor), []).append((at, sign * milli))

    def settle(self, since: float, until: float, queues: Queues) -> Rows:
        """Return what was borrowed between two times. Only a change, or a queue that borrows, costs any work."""
        keys = {*self._changes, *(self._borrowing if queues is self._queues else self._held)}
        known, self._borrowing, self._queues, rows = self._borrowing, {}, queues, Rows()
        for key in keys:
            held, time, borrowed = self._held.pop(key, 0), since, 0.0
            changes = sorted(self._changes.get(key, ()))
            final = held + sum([milli for _, milli in changes])
            if final:
                self._held[key] = final
            queue = queues.cluster_queues.get(key[0])
            if queue is None or queue.cohort is None or (quota := queue.quotas.get(key[1:])) is None:
                continue
            elsewhere = 0 if self._sees_all_workloads else max(queue.reserved.get(key[1:], 0) - final, 0)
            for at, milli in [*changes, (until, 0)]:
                at = min(max(at, time), until)
                if held > 0 and held + elsewhere > quota.nominal:
                    borrowed += (held + elsewhere - quota.nominal) * held / (held + elsewhere) * (at - time)
                held, time = held + milli, at
            if borrowed or final + elsewhere > quota.nominal:
                series = known.get(key) or Series(BORROWED_TIME, cluster_queue=key[0], resource=key[1], flavor=key[2])
                self._borrowing[key] = series
                if borrowed:
                    rows.add(series, borrowed / MILLI)
        self._changes.clear()
        return rows
