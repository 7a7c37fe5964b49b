"""ClusterQueues and LocalQueues: where a Workload queues, and what quota there is."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ..sources.quantity import milli
from .decode import Json


class Quota(NamedTuple):
    """In thousandths. A limit of None is no limit."""

    nominal: int
    reserved: int
    borrowing_limit: int | None
    lending_limit: int | None


class ClusterQueue(NamedTuple):
    name: str
    cohort: str
    strict_fifo: bool
    inactive: str  # Kueue's message; empty while it admits
    flavor_groups: tuple[tuple[str, ...], ...]
    quotas: dict[tuple[str, str], Quota]  # by (resource, flavor)


class LocalQueue(NamedTuple):
    namespace: str
    name: str
    cluster_queue: str


def decode_local_queue(raw: Json) -> LocalQueue:
    return LocalQueue(raw['metadata']['namespace'], raw['metadata']['name'], str(raw['spec']['clusterQueue']))


def decode_cluster_queue(raw: Json) -> ClusterQueue:
    spec, status = raw['spec'], raw.get('status') or {}
    groups = [group['flavors'] for group in spec.get('resourceGroups') or ()]
    reserved = {
        (resource['name'], flavor['name']): milli(resource.get('total', 0))
        for flavor in status.get('flavorsReservation') or ()
        for resource in flavor['resources']
    }
    quotas = {}
    for flavor in (flavor for group in groups for flavor in group):
        for resource in flavor['resources']:
            key, borrow, lend = (resource['name'], flavor['name']), *map(resource.get, _LIMITS)
            quotas[key] = Quota(
                milli(resource['nominalQuota']),
                reserved.get(key, 0),
                None if borrow is None else milli(borrow),
                None if lend is None else milli(lend),
            )
    inactive = [c for c in status.get('conditions') or () if c['type'] == 'Active' and c['status'] != 'True']
    return ClusterQueue(
        raw['metadata']['name'],
        spec.get('cohortName') or spec.get('cohort') or '',
        spec.get('queueingStrategy') == 'StrictFIFO',
        inactive[0].get('message') or 'inactive' if inactive else '',
        tuple(tuple(flavor['name'] for flavor in group) for group in groups),
        quotas,
    )


_LIMITS = ('borrowingLimit', 'lendingLimit')


class Queues:
    """The queues as last read. Either kind may be missing, since reading them is optional."""

    def __init__(self, cluster_queues: Iterable[ClusterQueue] = (), local_queues: Iterable[LocalQueue] = ()) -> None:
        self.cluster_queues = {queue.name: queue for queue in cluster_queues}
        self.routes = {(queue.namespace, queue.name): queue.cluster_queue for queue in local_queues}
        self._unused_in_cohort: Counter[tuple[str, tuple[str, str]]] = Counter()
        for queue in self.cluster_queues.values():
            if queue.cohort:
                for key, quota in queue.quotas.items():
                    self._unused_in_cohort[queue.cohort, key] += quota.nominal - quota.reserved

    def free(self, queue: ClusterQueue) -> dict[tuple[str, str], int]:
        """Its nominal quota that nobody holds: neither it, nor a borrower in its cohort."""
        free = {}
        for key, quota in queue.quotas.items():
            unused = quota.nominal - quota.reserved
            if queue.cohort:
                kept = 0 if quota.lending_limit is None else unused - quota.lending_limit
                unused = max(kept, min(unused, self._unused_in_cohort[queue.cohort, key]))
            free[key] = max(unused, 0)
        return free

    def limit_is_set(self, kind: str, cluster_queue: str, flavor: str, resource: str) -> bool | None:
        queue = self.cluster_queues.get(cluster_queue)
        quota = queue.quotas.get((resource, flavor)) if queue else None
        if quota is None:
            return None
        return (quota.borrowing_limit if kind == 'borrowing' else quota.lending_limit) is not None
