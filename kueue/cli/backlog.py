"""Each ClusterQueue's waiting jobs, with their places and estimates."""

from collections import defaultdict
from typing import NamedTuple

from ..kube.client import Client, Json
from ..kube.errors import ApiError
from ..sources.visibility import Places, Visibility
from ..workloads.estimate import Estimate
from ..workloads.outlook import by_cluster_queue
from ..workloads.pools import totals
from ..workloads.position import line
from ..workloads.queues import ClusterQueue
from ..workloads.record import Amounts, Workload
from ..workloads.tracker import Tracker

MOST_QUEUES_ASKED = 20  # of the visibility API, in one command
_VISIBILITY_TIMEOUT = 5


class Backlog(NamedTuple):
    queue: ClusterQueue | None
    holding: list[Workload]
    line: list[Workload]  # those that compete for quota, first in line first
    aside: list[Workload]  # those that wait for something else, longest wait first
    positions: dict[str, int]  # by UID, from 1
    order: str  # `kueue` or `priority_and_age`
    estimates: dict[str, Estimate]
    finished_runs: int

    @property
    def strategy(self) -> str | None:
        return self.queue and ('StrictFIFO' if self.queue.strict_fifo else 'BestEffortFIFO')


class Backlogs:
    """`partial` says that only `namespace` is sure to be in the tracker."""

    def __init__(self, client: Client, tracker: Tracker, namespace: str, partial: bool) -> None:
        client.timeout = _VISIBILITY_TIMEOUT  # all else has been read, and the answer can do without this
        self._visibility: Visibility | None = Visibility(client)
        self._tracker, self._namespace, self._partial, self._asked = tracker, namespace, partial, 0
        self.now = client.now()
        self.members = by_cluster_queue(tracker.cluster, [tracker.ledger])
        self._variants: dict[str, list[Workload]] = defaultdict(list)
        for job in tracker.jobs.values():
            if job.workload.parent:
                self._variants[job.workload.parent].append(job.workload)

    def of(self, name: str, local_queue: tuple[str, str] | None = None) -> Backlog:
        """Under the name '' are the jobs whose ClusterQueue is unknown, of which only a LocalQueue's form a line."""
        cluster = self._tracker.cluster
        queue, (waiting, holding) = cluster.queues.cluster_queues.get(name), self.members.get(name, ([], []))
        if not name and local_queue:
            waiting = [job for job in waiting if (job.namespace, job.queue) == local_queue]
        jobs = line(waiting) if name or local_queue else []
        places = self._places(name, jobs, local_queue)
        jobs = line(jobs, places) if places else jobs
        positions = {job.uid: position for position, job in enumerate(jobs, 1)}
        estimates = cluster.forecast.estimates(name, jobs, holding, queue, self.now, places)
        if self._partial or not name:
            # Only Kueue can say whether unseen jobs are ahead. Unseen running ones can but bring the start closer.
            told = {job.uid: places[key] + 1 for job in jobs if (key := (job.namespace, job.name)) in places}
            estimates = {uid: e._replace(low=0) for uid, e in estimates.items() if told.get(uid) == positions[uid]}
            positions = told
        in_line = {job.uid for job in jobs}
        aside = sorted((job for job in waiting if job.uid not in in_line), key=lambda job: (since(job), job.name))
        order = 'kueue' if places else 'priority_and_age'
        return Backlog(queue, holding, jobs, aside, positions, order, estimates, cluster.forecast.runs(name))

    def _places(self, name: str, jobs: list[Workload], local_queue: tuple[str, str] | None) -> Places:
        if len(jobs) < (1 if self._partial or not name else 2):
            return {}
        places = self._ask('', name) if name else None
        if places is None and self._namespace:  # a tenant may ask about its own LocalQueues
            own = {local_queue[1]} if local_queue else {job.queue for job in jobs if job.namespace == self._namespace}
            places = {key: at for queue in sorted(own) for key, at in (self._ask(self._namespace, queue) or {}).items()}
        places = places or {}
        for job in jobs if self._variants else ():  # Kueue queues a job's variants in its place
            keys = [(variant.namespace, variant.name) for variant in self._variants.get(job.uid, ())]
            if found := [places[key] for key in keys if key in places]:
                places[job.namespace, job.name] = min(found)
        return places

    def _ask(self, namespace: str, name: str) -> Places | None:
        if not self._visibility or self._asked >= MOST_QUEUES_ASKED:
            return None
        self._asked += 1
        try:
            self._visibility.version()
        except ApiError:
            self._visibility = None
            return None
        try:
            return self._visibility.local_queue(namespace, name) if namespace else self._visibility.cluster_queue(name)
        except ApiError as error:
            if error.code not in (403, 404):  # it is down or throttled, so leave it alone
                self._visibility = None
            return None


def since(job: Workload) -> int:
    """The start of its current wait."""
    return job.waiting_since or job.reserved


def amounts_json(amounts: Amounts) -> list[Json]:
    return [{'resource': name, 'flavor': flavor or None, 'amount': n / 1000} for name, flavor, n in amounts]


def total_json(jobs: list[Workload]) -> list[Json]:
    return amounts_json(tuple((resource, '', amount) for resource, amount in sorted(totals(jobs).items())))


def waiting_json(job: Workload, backlog: Backlog, now: float) -> Json:
    estimate = backlog.estimates.get(job.uid)
    return {
        **identity_json(job),
        'position': backlog.positions.get(job.uid),
        'cause': job.cause,
        'waited_seconds': max(round(now - since(job)), 0),
        'estimate': estimate
        and {'low_seconds': round(estimate.low), 'high_seconds': round(estimate.high), 'samples': estimate.samples},
    }


def identity_json(job: Workload) -> Json:
    return {
        'namespace': job.namespace,
        'workload': job.name,
        'owner': {'kind': job.owner_kind, 'name': job.owner_name} if job.owner_kind else None,
        'local_queue': job.queue,
        'priority': job.priority,
        'resources': amounts_json(job.amounts),
    }
