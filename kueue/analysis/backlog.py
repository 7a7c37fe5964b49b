"""One ClusterQueue's waiting jobs with their positions and estimates, as far as the user's rights show them."""

from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum

from ..model.causes import NEVER_CLEARS, QUEUED
from ..model.queues import ClusterQueue
from ..model.workload import Workload
from .forecast import Estimate, NoEstimate
from .job_reports import WaitingJobReport, identity_of, seconds_since
from .order import Positions
from .waits import QueueWaits, WaitingJob


class Order(StrEnum):
    """Where the order of a line comes from."""

    KUEUE = 'kueue'
    PRIORITY_AND_AGE = 'priority_and_age'


class Strategy(StrEnum):
    """A ClusterQueue's queueing strategy."""

    BEST_EFFORT_FIFO = 'BestEffortFIFO'
    STRICT_FIFO = 'StrictFIFO'


class Backlog:
    """A queue's line, and the jobs that wait aside from it. Estimates are made only when asked for."""

    def __init__(
        self,
        waits: QueueWaits,
        queue: ClusterQueue | None,
        listed: Positions,
        sees_whole_line: bool,
        forecast: Callable[[Workload], Estimate | NoEstimate],
        now: float,
    ) -> None:
        """`listed` is Kueue's own account of the line, and is empty if Kueue gave none."""
        self.queue, self.line, self.aside = queue, waits.line, waits.aside
        self.head, self.blocker = waits.head, waits.blocker
        self.order = Order.KUEUE if listed else Order.PRIORITY_AND_AGE
        self._sees_whole_line, self._forecast, self._now = sees_whole_line, forecast, now
        self._visible_positions = {job.workload.uid: position for position, job in enumerate(self.line, 1)}
        self.positions = self._visible_positions  # By UID, counted from 1.
        if not sees_whole_line:  # Then only Kueue can say how many jobs are ahead.
            keys = {job.workload.uid: (job.workload.namespace, job.workload.name) for job in self.line}
            self.positions = {uid: listed[key] + 1 for uid, key in keys.items() if key in listed}

    @property
    def strategy(self) -> Strategy | None:
        if self.queue is None:
            return None
        return Strategy.STRICT_FIFO if self.queue.strict_fifo else Strategy.BEST_EFFORT_FIFO

    def find(self, uid: str) -> WaitingJob | None:
        return next((job for job in (*self.line, *self.aside) if job.workload.uid == uid), None)

    def ahead_of(self, job: WaitingJob) -> list[WaitingJob]:
        """Return the visible jobs that are before this one in the line."""
        return self.line[: self._visible_positions.get(job.workload.uid, 1) - 1]

    def is_blocked(self, job: WaitingJob) -> bool:
        """Tell whether the job is behind one that can never start, in a StrictFIFO queue."""
        places = self._visible_positions
        return self.blocker is not None and places.get(job.workload.uid, 0) > places[self.blocker.workload.uid]

    def estimate(self, job: WaitingJob) -> Estimate | NoEstimate:
        uid = job.workload.uid
        if job.cause not in QUEUED:
            return NoEstimate.CANNOT_FIT if job.cause in NEVER_CLEARS else NoEstimate.NOT_QUEUED
        if self._sees_whole_line or uid not in self._visible_positions or self.is_blocked(job):
            return self._forecast(job.workload)
        if self.positions.get(uid) != self._visible_positions[uid]:
            return NoEstimate.UNSEEN_JOBS
        # No unseen job is ahead, but unseen ones that are running may release their quota at any moment.
        estimate = self._forecast(job.workload)
        return replace(estimate, low_seconds=0) if isinstance(estimate, Estimate) else estimate

    def report(self, job: WaitingJob) -> WaitingJobReport:
        estimate = self.estimate(job)
        return WaitingJobReport(
            **vars(identity_of(job.workload, job.amounts)),
            position=self.positions.get(job.workload.uid),
            cause=job.cause,
            waited_seconds=seconds_since(job.workload.state_since, self._now) or 0,
            estimate=estimate if isinstance(estimate, Estimate) else None,
            no_estimate_reason=None if isinstance(estimate, Estimate) else estimate,
        )
