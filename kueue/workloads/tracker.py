"""Holds each unfinished job, and turns new records of Workloads into transitions and ledger entries."""

from collections.abc import Collection, Iterable

from . import causes
from .decode import summed
from .estimate import Forecast
from .ledger import Ledger
from .queues import Queues
from .record import Workload
from .transitions import Job, Transition, advance, first_sight


class Cluster:
    """What the trackers of several namespaces share."""

    def __init__(self, queues: Queues | None = None) -> None:
        self.queues = queues or Queues()
        self.forecast = Forecast()
        self.admitted_to: dict[tuple[str, str], str] = {}  # routes seen in admissions, for when queues are forbidden

    def route(self, namespace: str, queue: str) -> str:
        """The ClusterQueue that a LocalQueue leads to, or '' if unknown."""
        return self.queues.routes.get((namespace, queue)) or self.admitted_to.get((namespace, queue), '')

    def adopt(self, tracker: 'Tracker') -> None:
        """Takes in a tracker that was seeded apart, with what it learned."""
        self.admitted_to |= tracker.cluster.admitted_to
        self.forecast.merge(tracker.cluster.forecast)
        tracker.cluster = self

    def cluster_queue_of(self, job: Job) -> str:
        return job.cluster_queue or self.route(job.workload.namespace, job.workload.queue)


class Tracker:
    """One list's worth of Workloads: a namespace, or all of them."""

    def __init__(self, cluster: Cluster, start: float, horizon: float | None = None) -> None:
        self.cluster = cluster
        self.ledger = Ledger(start, start if horizon is None else horizon)
        self.jobs: dict[str, Job] = {}  # with concurrent-admission variants, which are in no total
        self.finished: set[str] = set()  # still in the cluster, with nothing more to tell
        self.touched: set[str] = set()  # for the checkpoint; the caller clears it
        self.departed: dict[str, Job] = {}  # a preemptor may end before its victim's event is worded; likewise cleared
        self.latest = self.ledger.horizon  # the date of the newest change
        self._variants: dict[str, set[str]] = {}
        self._unreadable: dict[str, bool] = {}  # whether it has been so since the first list

    def seed(self, workloads: Iterable[Workload]) -> None:
        """The first list. History is not announced."""
        unfinished = []
        for workload in workloads:
            self._learn_route(workload)
            if workload.finished:
                self.finished.add(workload.uid)
                self._seed_forecast(first_sight(workload))
            else:
                unfinished.append(workload)
        for workload in sorted(unfinished, key=_dependencies_first):
            self.restore(first_sight(self._refined(workload, None)))
            self._supersede(workload)

    def restore(self, job: Job) -> None:
        self._learn_route(job.workload, job.cluster_queue)
        self._store(job)
        if not job.workload.parent:
            self.ledger.enter(job.workload)
            self._seed_forecast(job)

    def relist(self, changed: Iterable[Workload], uids: Collection[str], at: float) -> list[Transition]:
        """A list after a gap. What has vanished was last known to be there at the horizon."""
        transitions = []
        for workload in sorted(changed, key=_dependencies_first):
            transitions += self.change(workload, at, gap=True)
        for uid in [uid for known in (self.jobs, self.finished, self._unreadable) for uid in known if uid not in uids]:
            transitions += self.remove(uid, self.ledger.horizon, noticed=at)
        self.latest = max(self.latest, at)
        return transitions

    def unreadable(self, uid: str, from_the_start: bool = False) -> None:
        """The last good record stands, and the next one comes after a gap."""
        self._unreadable.setdefault(uid, from_the_start)

    def change(self, workload: Workload, at: float, gap: bool = False) -> list[Transition]:
        """`at` is when the record arrived, or 0 if that says nothing."""
        uid = workload.uid
        if uid in self._unreadable:
            gap = True
            if self._unreadable.pop(uid):
                self.touched.add(uid)
                self.seed([workload])
                return []
        if uid in self.finished:
            return []
        self._learn_route(workload)
        job = self.jobs.get(uid)
        refined = self._refined(workload, job)
        if job and refined == job.workload:
            return []
        when = self._date(workload.finished or workload.written, at, trusted=bool(workload.finished))
        transitions = self._advance(job, refined, when, gap)
        self._supersede(workload)
        if (parent := self.jobs.get(workload.parent)) and parent.workload.cause:
            transitions += self._advance(parent, self._with_variants(parent.workload), when, False)
        return transitions

    def delete(self, uid: str, last: Workload | None, at: float) -> list[Transition]:
        """A deletion as watched, with the last record if that could be read."""
        transitions = self.change(last, at) if last else []
        when = self._date(max(last.deleting, last.written) if last and last.deleting else 0, at)
        return transitions + self.remove(uid, when)

    def remove(self, uid: str, when: float, noticed: float = 0) -> list[Transition]:
        self.finished.discard(uid)
        self._unreadable.pop(uid, None)
        self.touched.add(uid)
        job = self._forget(uid)
        if job is None or job.workload.parent:
            return []
        self._account(job.workload, None, job, when)
        return [Transition('deleted', int(noticed or when), job.events, job.workload, job.cluster_queue)]

    def _date(self, stamp: int, at: float, trusted: bool = False) -> float:
        """A stamp from before the horizon belongs to an earlier write, or we would have had it by then."""
        when = stamp if trusted or stamp >= self.ledger.horizon - 2 else at or self.latest
        self.latest = max(self.latest, min(when, at or when))
        return when

    def _advance(self, before: Job | None, workload: Workload, when: float, gap: bool) -> list[Transition]:
        job, transitions = advance(before, workload, int(when), gap)
        self.touched.add(workload.uid)
        self._store(job)
        if workload.finished:
            self._forget(workload.uid)
            self.finished.add(workload.uid)
        if workload.parent:
            return []
        self._account(before.workload if before else None, workload, job, when)
        return transitions

    def _account(self, was: Workload | None, now: Workload | None, job: Job, when: float) -> None:
        self.ledger.move(was, now, when)
        if cluster_queue := self.cluster.cluster_queue_of(job):
            self.cluster.forecast.observe(was, now, cluster_queue, when)

    def _seed_forecast(self, job: Job) -> None:
        if not job.workload.parent and (cluster_queue := self.cluster.cluster_queue_of(job)):
            self.cluster.forecast.seed(job.workload, cluster_queue)

    def _store(self, job: Job) -> None:
        self.jobs[job.workload.uid] = job
        if job.workload.parent:
            self._variants.setdefault(job.workload.parent, set()).add(job.workload.uid)

    def _forget(self, uid: str) -> Job | None:
        if job := self.jobs.pop(uid, None):
            self.departed[uid] = job
            if siblings := self._variants.get(job.workload.parent):
                siblings.discard(uid)
                if not siblings:
                    del self._variants[job.workload.parent]
        return job

    def _learn_route(self, workload: Workload, remembered: str = '') -> None:
        if cluster_queue := workload.cluster_queue or remembered:
            self.cluster.admitted_to[workload.namespace, workload.queue] = cluster_queue

    def _refined(self, workload: Workload, job: Job | None) -> Workload:
        """Corrects a record by what only its past, its queue or its relatives can tell."""
        if job and (since := _wait_began(job.workload, workload)) != workload.waiting_since:
            workload = workload._replace(waiting_since=since)
        if job and job.superseded:
            workload = workload._replace(amounts=())
        if workload.cause and not workload.reserved:
            queue = self.cluster.queues.cluster_queues.get(self.cluster.route(workload.namespace, workload.queue))
            groups, open_before = queue.flavor_groups if queue else None, job.open_flavors if job else ()
            if causes.another_flavor_may_fit(workload.cause, workload.pending_message, groups, open_before):
                workload = workload._replace(cause='waiting_for_quota')
            if replaced := self._replaced_by(workload):  # only the growth is waited for
                held = [(resource, '', -amount) for resource, _, amount in replaced.amounts]
                workload = workload._replace(amounts=summed([*workload.amounts, *held]))
        return self._with_variants(workload) if workload.uid in self._variants else workload

    def _with_variants(self, parent: Workload) -> Workload:
        """Only a job's variants are scheduled, so only they say why it waits or was evicted."""
        variants = [self.jobs[uid].workload for uid in sorted(self._variants.get(parent.uid, ()))]
        waiting = [] if any(v.admitted for v in variants) else [v for v in variants if v.cause]
        if parent.cause and not parent.reserved and waiting:
            best = min(waiting, key=lambda variant: causes.rank(variant.cause))
            parent = parent._replace(
                cause=best.cause, pending_reason=best.pending_reason, pending_message=best.pending_message
            )
        if parent.evicted and (evicted := [v for v in variants if v.evicted and v.reserved]):
            parent = parent._replace(
                eviction_reason=evicted[0].eviction_reason,
                preemption_reason=evicted[0].preemption_reason,
                eviction_message=evicted[0].eviction_message,
            )
        return parent

    def _replaced_by(self, workload: Workload) -> Workload | None:
        line = self.ledger.lines.get((workload.namespace, workload.queue)) if workload.replaces else None
        return next((w for w in line.holding.values() if w.name == workload.replaces), None) if line else None

    def _supersede(self, workload: Workload) -> None:
        """For a moment both slices of an elastic job are admitted, each for the pods that they share."""
        if workload.reserved and (old := self._replaced_by(workload)) and old.amounts:
            self._advance(
                self.jobs[old.uid]._replace(superseded=True), old._replace(amounts=()), workload.reserved, False
            )


def _wait_began(was: Workload, now: Workload) -> int:
    """One record cannot date a wait that has ended, or one that began with no eviction or no condition's flip."""
    evicted_unseen = now.evictions != was.evictions or (now.recovered != was.recovered and not was.evicted)
    if now.reserved:
        same_wait = was.reserved == now.reserved or (was.cause and not was.reserved and not evicted_unseen)
        return was.waiting_since if same_wait else 0
    if not now.cause:
        return now.waiting_since
    if was.reserved:
        return now.waiting_since if now.evicted else now.status_written
    return max(now.waiting_since, was.waiting_since if was.cause else now.written)


def _dependencies_first(workload: Workload) -> tuple[bool, int, bool]:
    """Variants before their parents, and a slice before the one that replaces it."""
    return not workload.parent, workload.created, bool(workload.replaces)
