"""What happened to a job between two records of its Workload."""

from enum import StrEnum
from typing import NamedTuple

from ..model.causes import Cause
from ..model.queues import ClusterQueue
from ..model.stated_cause import stated_cause
from ..model.workload import Outcome, Workload
from .interruptions import Interruption, missed_interruptions, released_at, visible_interruption
from .job import Job, Resize, RunTotals, Uses, use_of


class TransitionKind(StrEnum):
    """The steps of a job's life: the values of the kueue_transition tag."""

    CREATED = 'created'
    PENDING = 'pending'
    QUOTA_RESERVED = 'quota_reserved'
    ADMITTED = 'admitted'
    RUNNING = 'running'
    EVICTED = 'evicted'
    FINISHED = 'finished'
    DELETED = 'deleted'


class Summary(NamedTuple):
    """A job's whole story, for the event that may be its last."""

    totals: RunTotals
    waited_seconds: int
    outcome: Outcome | None = None  # None for a deactivation, after which the job may still come back
    last_run: Uses = ()  # what the run with which the job ended has used


class Transition(NamedTuple):
    """One step of one job. `workload` is the record that showed it, which across a gap may be a later one."""

    kind: TransitionKind
    at: int
    position: int  # among the job's transitions, so it orders those of one second
    workload: Workload
    last_cluster_queue: str | None
    cause: Cause | None = None  # of a `pending` transition
    interruption: Interruption | None = None  # of an `evicted` one
    summary: Summary | None = None


class Arrival(NamedTuple):
    """When a record was written, and how it relates to the one before."""

    written_at: int  # This dates whatever no condition does.
    not_after: int  # A timestamp beyond this comes from a clock that runs ahead.
    after_gap: bool  # Writes may have been missed, so a new timestamp proves that a condition flipped twice.

    def dated(self, stamp: int) -> int:
        """A timestamp, or the time of the write if the timestamp lies in the future."""
        return stamp if stamp <= self.not_after else self.written_at


def advance(
    job: Job | None, after: Workload, arrival: Arrival, queue: ClusterQueue | None
) -> tuple[Job, list[Transition]]:
    """Move a job on to a new record of its Workload. `job` is None for a Workload that is new."""
    if job is None:
        blank = Workload(after.uid, after.namespace, after.name, after.local_queue, after.created_at)
        step = _Step(Job(blank), after, arrival._replace(after_gap=True))
        step.add(TransitionKind.CREATED, after.created_at)
    else:
        step = _Step(job, after, arrival)
    return step.take(queue), step.transitions


def deletion(job: Job, gone_at: int, noticed_at: int | None) -> Transition | None:
    """End a job whose Workload went away unfinished. `noticed_at` is set if that happened during a gap."""
    workload, totals = job.workload, job.earlier
    last_run: Uses = ()
    lost_the_race = workload.origin and workload.started_at is None and not totals.runs
    if job.announced_finish or lost_the_race:  # MultiKueue deletes the copies on all workers but one.
        return None
    if workload.started_at is not None and workload.evicted_at is None:
        last_run = job.run_use(gone_at)
        totals = totals.plus(max(gone_at - workload.started_at, 0), last_run, interrupted=False)
    outcome = Outcome.UNKNOWN if noticed_at is not None else Outcome.RESIZED if job.superseded else Outcome.CANCELLED
    summary = Summary(totals, _waited(workload, gone_at, totals, _paused(job, gone_at)), outcome, last_run)
    at = gone_at if noticed_at is None else noticed_at
    return Transition(TransitionKind.DELETED, at, job.transitions, workload, job.last_cluster_queue, summary=summary)


class _Step:
    """Works out the transitions from a job's record to the next, in the order in which they can happen."""

    def __init__(self, job: Job, after: Workload, arrival: Arrival) -> None:
        self._job, self._before, self._after, self._arrival = job, job.workload, after, arrival
        self._cluster_queue = after.cluster_queue or job.last_cluster_queue
        self._totals = job.earlier
        self._paused = job.paused_seconds
        self.transitions: list[Transition] = []

    def add(
        self,
        kind: TransitionKind,
        at: int,
        cause: Cause | None = None,
        interruption: Interruption | None = None,
        summary: Summary | None = None,
    ) -> None:
        position, at = self._job.transitions + len(self.transitions), self._arrival.dated(at)
        self.transitions.append(
            Transition(kind, at, position, self._after, self._cluster_queue, cause, interruption, summary)
        )

    def take(self, queue: ClusterQueue | None) -> Job:
        job, before, after, arrival = self._job, self._before, self._after, self._arrival
        if _is_paused(before) and not _is_paused(after):
            self._paused = _paused(
                job, after.waiting_since if after.wait and after.waiting_since else arrival.written_at
            )
        announced_running = job.announced_running
        announced_cause = job.announced_cause or stated_cause(before, queue)
        evicted_at = self._flipped(before.evicted_at, after.evicted_at)
        missed = missed_interruptions(job, after, evicted_at is not None) if arrival.after_gap else []
        for interruption in missed:
            self._evict(released_at(before, after), interruption)
        if reserved_at := self._flipped(before.reserved_at, after.reserved_at):
            self.add(TransitionKind.QUOTA_RESERVED, reserved_at)
        if admitted_at := self._flipped(before.admitted_at, after.admitted_at):
            self.add(TransitionKind.ADMITTED, admitted_at)
            announced_running = False
        if after.ready_at and after.admitted_at and not announced_running:
            self.add(TransitionKind.RUNNING, max(after.ready_at, after.admitted_at))
            announced_running = True
        if evicted_at:
            self._evict(evicted_at, visible_interruption(job, after, arrival.dated(evicted_at)))
        if missed or reserved_at or evicted_at:  # A new wait may have begun.
            announced_cause = None
        cause = stated_cause(after, queue)
        if cause not in (None, Cause.NOT_EVALUATED, announced_cause):
            self.add(TransitionKind.PENDING, arrival.written_at, cause)
            announced_cause = cause
        resize = self._follow_run(was_evicted=bool(missed or evicted_at))
        return Job(
            after,
            self._cluster_queue,
            job.transitions + len(self.transitions),
            announced_cause,
            announced_running,
            job.announced_finish,
            job.superseded,
            self._totals,
            resize,
            self._paused,
        )

    def _flipped(self, before: int | None, after: int | None) -> int | None:
        """The time at which a condition has turned True, if it has."""
        return after if before is None or (self._arrival.after_gap and before != after) else None

    def _evict(self, at: int, interruption: Interruption) -> None:
        if interruption.seconds is not None:
            self._totals = self._totals.plus(interruption.seconds, interruption.used, interrupted=True)
        summary = None
        if interruption.eviction.deactivates and not interruption.inferred:
            summary = Summary(self._totals, _waited(self._after, self._arrival.dated(at), self._totals, self._paused))
        self.add(TransitionKind.EVICTED, at, interruption=interruption, summary=summary)

    def _follow_run(self, was_evicted: bool) -> Resize | None:
        """Close the current run if it has ended without an eviction, or note that its size has changed."""
        job, before, after, arrival = self._job, self._before, self._after, self._arrival
        ended_at = arrival.dated(after.finish.at) if after.finish else arrival.written_at
        running_since = before.started_at if before.evicted_at is None and not was_evicted else None
        seconds: int | None = None
        used: Uses = ()
        if running_since is not None and running_since == after.started_at and not after.finish:
            return job.resize if before.amounts == after.amounts else Resize(ended_at, job.run_use(ended_at))
        if running_since is not None and after.started_at in (running_since, None):
            seconds, used = max(ended_at - running_since, 0), job.run_use(ended_at)
        elif after.finish and after.evicted_at is None:  # Its last run, if it had one, began since the last record.
            # v0.15.0 to v0.15.2 clear the admission at the finish, and add the run to the past ones.
            unseen = after.past_run_seconds - self._totals.seconds if before.started_at is None else 0
            seconds = max(ended_at - after.started_at, 0) if after.started_at else max(unseen, 0) or None
            used = use_of(after.amounts, seconds or 0)
        if seconds is not None:
            self._totals = self._totals.plus(seconds, used, interrupted=False)
        if after.finish and not job.announced_finish:
            summary = Summary(
                self._totals, _waited(after, ended_at, self._totals, self._paused), after.finish.outcome, used
            )
            self.add(TransitionKind.FINISHED, ended_at, summary=summary)
        return None


def _is_paused(workload: Workload) -> bool:
    """Whether it neither waits nor holds quota. A record with no status yet is of a job that is only being created."""
    return workload.status_written_at is not None and not (workload.wait or workload.reserved_at or workload.finish)


def _paused(job: Job, until: int) -> int:
    since = job.workload.status_written_at if _is_paused(job.workload) else None
    return job.paused_seconds + max(until - (since or until), 0)


def _waited(workload: Workload, until: int, totals: RunTotals, paused_seconds: int) -> int:
    """All of a job's life that it spent neither running nor paused."""
    return max(until - workload.created_at - totals.seconds - paused_seconds, 0)
