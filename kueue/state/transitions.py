"""What happened to a job between two records of its Workload."""

from enum import StrEnum
from typing import NamedTuple

from ..model.causes import Cause
from ..model.queues import ClusterQueue
from ..model.stated_cause import stated_cause
from ..model.workload import Outcome, Workload
from .interruptions import Interruption, missed_interruptions, released_at, seconds_of_ended_runs, visible_interruption
from .job import Job, Resize, RunTotals, Uses, is_in_a_run, is_paused, is_same_run, unseen_resize, use_of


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
    if job.announced_finish or _lost_the_race(job):
        return None
    workload, totals = job.workload, job.earlier
    last_run: Uses = ()
    if is_in_a_run(workload):
        seconds = job.run_seconds(gone_at)
        last_run = job.run_use(seconds)
        totals = totals.plus(seconds, last_run, interrupted=False)
    if noticed_at is not None:
        at, outcome = noticed_at, Outcome.UNKNOWN
    else:
        at, outcome = gone_at, Outcome.RESIZED if job.superseded else Outcome.CANCELLED
    summary = Summary(totals, _waited(workload, gone_at, totals, job.seconds_paused(gone_at)), outcome, last_run)
    return Transition(TransitionKind.DELETED, at, job.transitions, workload, job.last_cluster_queue, summary=summary)


def _lost_the_race(job: Job) -> bool:
    """Whether this is one of the copies that MultiKueue deletes on all workers but one.

    Several workers may admit their copies at once, but the job is created on only one, where it then owns the copy.
    """
    workload = job.workload
    if workload.origin is None or job.earlier.runs:
        return False
    has_its_job = (workload.owner and workload.owner.uid) or workload.group_pod_uids or workload.ready_at
    return workload.started_at is None or not has_its_job


class _Step:
    """Works out the transitions from a job's record to the next, in the order in which they can happen."""

    def __init__(self, job: Job, after: Workload, arrival: Arrival) -> None:
        self._job, self._before, self._after, self._arrival = job, job.workload, after, arrival
        self._cluster_queue = after.cluster_queue or job.last_cluster_queue
        self._totals = job.earlier
        self._paused_seconds, self._paused_since = self._pauses()
        self.transitions: list[Transition] = []

    def add(
        self,
        kind: TransitionKind,
        at: int,
        cause: Cause | None = None,
        interruption: Interruption | None = None,
        summary: Summary | None = None,
    ) -> None:
        workload, cluster_queue = self._after, self._cluster_queue
        if interruption or summary:
            workload, cluster_queue = self._where_it_ran(missed=bool(interruption and interruption.inferred))
        position, at = self._job.transitions + len(self.transitions), self._arrival.dated(at)
        self.transitions.append(Transition(kind, at, position, workload, cluster_queue, cause, interruption, summary))

    def take(self, queue: ClusterQueue | None) -> Job:
        """Add the transitions, and return the job as it is after them."""
        job, before, after, arrival = self._job, self._before, self._after, self._arrival
        evicted_at = self._flipped(before.evicted_at, after.evicted_at)
        missed = missed_interruptions(job, after, evicted_at is not None) if arrival.after_gap else []
        for interruption in missed:
            self._add_eviction(released_at(before, after), interruption)
        if reserved_at := self._flipped(before.reserved_at, after.reserved_at):
            self.add(TransitionKind.QUOTA_RESERVED, reserved_at)
        announced_running = self._add_start()
        if evicted_at:
            self._add_eviction(evicted_at, visible_interruption(job, after, arrival.dated(evicted_at)))
        was_evicted = bool(missed or evicted_at)
        announced_cause = self._add_pending(queue, is_new_wait=was_evicted or reserved_at is not None)
        if after.finish or was_evicted or not is_same_run(before, after):
            self._end_run(was_evicted)
            run_started_at, resize = self._start_of_new_run(), unseen_resize(after, arrival.written_at)
        else:
            run_started_at, resize = self._start_of_same_run(), self._resize()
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
            self._paused_seconds,
            self._paused_since,
            run_started_at,
        )

    def _flipped(self, before: int | None, after: int | None) -> int | None:
        """The time at which a condition has turned True, if it has."""
        return after if before is None or (self._arrival.after_gap and before != after) else None

    def _pauses(self) -> tuple[int, int | None]:
        """The length of the pauses that have ended, and the start of the present one."""
        job, after, written_at = self._job, self._after, self._arrival.written_at
        if is_paused(after):
            return job.paused_seconds, job.paused_since or written_at
        if job.paused_since is None:
            return job.paused_seconds, None
        resumed_at = after.waiting_since if after.wait and after.waiting_since else written_at
        return job.seconds_paused(self._arrival.dated(resumed_at)), None

    def _where_it_ran(self, missed: bool) -> tuple[Workload, str | None]:
        """The record and the ClusterQueue for the end of a run. Kueue may since have cleared or replaced its place."""
        before, after = self._before, self._after
        if missed and before.reserved_at is not None:
            return after._replace(worker=before.worker), self._job.last_cluster_queue
        if before.worker and not after.worker:
            return after._replace(worker=before.worker), self._cluster_queue
        return after, self._cluster_queue

    def _add_start(self) -> bool:
        """Add `admitted` and `running`. Returns whether `running` has been announced since the last admission."""
        after, announced_running = self._after, self._job.announced_running
        if admitted_at := self._flipped(self._before.admitted_at, after.admitted_at):
            self.add(TransitionKind.ADMITTED, admitted_at)
            announced_running = False
        if after.ready_at and after.admitted_at and not announced_running:
            self.add(TransitionKind.RUNNING, max(after.ready_at, after.admitted_at))
            announced_running = True
        return announced_running

    def _add_pending(self, queue: ClusterQueue | None, is_new_wait: bool) -> Cause | None:
        """Add `pending` if the cause is news. Returns the cause that was last announced in this wait."""
        announced = None if is_new_wait else self._job.announced_cause or stated_cause(self._before, queue)
        cause = stated_cause(self._after, queue)
        if cause in (None, Cause.NOT_EVALUATED, announced):
            return announced
        self.add(TransitionKind.PENDING, self._arrival.written_at, cause)
        return cause

    def _add_eviction(self, at: int, interruption: Interruption) -> None:
        if interruption.seconds is not None:
            self._totals = self._totals.plus(interruption.seconds, interruption.used, interrupted=True)
        summary = None
        if interruption.eviction.deactivates and not interruption.inferred:
            summary = Summary(self._totals, self._waited(self._arrival.dated(at)))
        self.add(TransitionKind.EVICTED, at, interruption=interruption, summary=summary)

    def _end_run(self, was_evicted: bool) -> None:
        """Count a run that has ended without an eviction, and add `finished` if the job has ended too."""
        finish = self._after.finish
        ended_at = self._arrival.dated(finish.at) if finish else self._arrival.written_at
        used: Uses = ()
        if run := self._uninterrupted_run(ended_at, was_evicted):
            seconds, used = run
            self._totals = self._totals.plus(seconds, used, interrupted=False)
        if finish and not self._job.announced_finish:
            summary = Summary(self._totals, self._waited(ended_at), finish.outcome, used)
            self.add(TransitionKind.FINISHED, ended_at, summary=summary)

    def _uninterrupted_run(self, ended_at: int, was_evicted: bool) -> tuple[int, Uses] | None:
        """The seconds and the use of a run that has ended with the job, or because the job was scaled to zero."""
        job, before, after = self._job, self._before, self._after
        if is_in_a_run(before) and not was_evicted and (after.started_at is None or is_same_run(before, after)):
            seconds = job.run_seconds(ended_at)
            return seconds, job.run_use(seconds)
        if after.finish is None or after.evicted_at is not None:
            return None
        # The job's last run, if it had one, began since the last record.
        if after.started_at is not None:
            seconds = max(ended_at - after.started_at, 0)
            return seconds, use_of(after.initial_amounts, seconds)
        # v0.15.0 to v0.15.2 clear the admission at the finish, and add the run to the past ones.
        seconds = 0 if was_evicted or before.started_at is not None else seconds_of_ended_runs(before, after)
        return (seconds, use_of(after.amounts, seconds)) if seconds else None

    def _start_of_new_run(self) -> int | None:
        """A run whose timestamp lies in the future is taken to start with the write that shows it."""
        started_at = self._after.started_at
        return self._arrival.written_at if started_at and started_at > self._arrival.not_after else None

    def _start_of_same_run(self) -> int | None:
        """A run keeps the start that it was first seen with."""
        started_at = self._before.started_at
        return self._job.run_started_at or (started_at if started_at != self._after.started_at else None)

    def _resize(self) -> Resize | None:
        job, at = self._job, self._arrival.written_at
        if self._before.amounts == self._after.amounts:
            return job.resize
        return Resize(at, job.run_use(job.run_seconds(at)))

    def _waited(self, until: int) -> int:
        return _waited(self._after, until, self._totals, self._paused_seconds)


def _waited(workload: Workload, until: int, totals: RunTotals, paused_seconds: int) -> int:
    """All of a job's life that it spent neither running nor paused."""
    return max(until - workload.created_at - totals.seconds - paused_seconds, 0)
