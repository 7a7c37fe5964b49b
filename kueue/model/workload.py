"""A Kueue Workload, as every other part of the project knows it."""

from enum import StrEnum
from typing import NamedTuple

from .amounts import Amounts
from .causes import Wait
from .pod_sets import PodSet, PodSetAssignment

LabelPairs = tuple[tuple[str, str], ...]  # (key, value), sorted by key

TIME_LIMIT_REASON = 'DeactivatedDueToMaximumExecutionTimeExceeded'


class JobState(StrEnum):
    """Where a job is in its life."""

    WAITING = 'waiting'
    STARTING = 'starting'  # It is admitted, and its pods are not all ready.
    RUNNING = 'running'
    ADMITTED = 'admitted'  # It is admitted, and Kueue does not report whether its pods are ready.
    EVICTING = 'evicting'  # It is evicted, and keeps its quota until its pods have stopped.
    DEACTIVATED = 'deactivated'
    SCALED_TO_ZERO = 'scaled_to_zero'
    FINISHED = 'finished'


class Phase(StrEnum):
    """What a job is doing with the quota that it holds: the values of the kueue_phase tag."""

    RESERVED = 'reserved'
    STARTING = 'starting'
    RUNNING = 'running'
    ADMITTED = 'admitted'


class Outcome(StrEnum):
    """How a job ended: the values of the kueue_outcome tag."""

    SUCCEEDED = 'succeeded'
    FAILED = 'failed'
    CANCELLED = 'cancelled'
    RESIZED = 'resized'  # A larger elastic slice took over, and the job goes on.
    UNKNOWN = 'unknown'


class Owner(NamedTuple):
    """The job that a Workload stands for. A pod group has the kind `PodGroup`, and no UID."""

    kind: str
    name: str
    uid: str | None = None


class Finish(NamedTuple):
    """The Finished condition."""

    at: int
    outcome: Outcome
    reason: str = ''
    message: str = ''


class Eviction(NamedTuple):
    """A Workload's latest eviction. When Kueue reserves quota again it erases the time and the reason."""

    at: int | None = None
    recovered_at: int | None = None  # when quota was reserved again
    reason: str | None = None
    message: str = ''
    preemption_reason: str | None = None
    preempted: bool = False
    preemptor_uid: str | None = None
    preemptor_cluster_queue: str | None = None  # Kueue names it from v0.15.

    @property
    def deactivates(self) -> bool:
        """Whether the Workload stays out of its queue until a person activates it."""
        return (self.reason or '').startswith(('Deactivated', 'InactiveWorkload'))


class CheckState(NamedTuple):
    """The state of one admission check: Pending, Ready, Retry or Rejected."""

    name: str
    state: str
    message: str = ''
    changed_at: int | None = None


class Worker(NamedTuple):
    """The MultiKueue cluster that has taken a job, as the manager's Workload shows it."""

    cluster: str
    since: int


class Workload(NamedTuple):
    """One version of a Workload. It holds nothing of a pod template but what scheduling depends on.

    Times are Unix seconds by the cluster's clock. The time of a condition is None unless the condition is True. The
    checkpoint stores these fields by name, so a new one needs a default.
    """

    uid: str
    namespace: str
    name: str
    local_queue: str | None
    created_at: int
    written_at: int | None = None  # the last write of any kind
    status_written_at: int | None = None  # the last flip of a condition, which only Kueue's leader makes
    deleting_at: int | None = None
    priority: int | None = None
    priority_class: str | None = None
    priority_boost: int = 0
    owner: Owner | None = None
    group_pod_uids: tuple[str, ...] = ()  # the pods that own it, if it is a pod group
    labels: LabelPairs = ()  # only those that the decoder was asked for
    active: bool = True

    # What it asks for, or holds.
    amounts: Amounts = ()  # held while it has a reservation, and otherwise asked for
    amounts_before_reclaim: Amounts | None = None  # what it was admitted with, if it has handed pods back since
    amounts_from_template: bool = False  # Kueue has written none, so its resource transformations are missing.
    pod_sets: tuple[PodSet, ...] = ()
    assignments: tuple[PodSetAssignment, ...] = ()
    cluster_queue: str | None = None  # only while Kueue shows an admission

    # The current attempt.
    reserved_at: int | None = None
    admitted_at: int | None = None
    ready_at: int | None = None
    unready_at: int | None = None  # when PodsReady turned False. Without waitForPodsReady neither time is set.
    recovering: bool = False  # Its pods were ready, and one has failed.
    unhealthy_nodes: tuple[str, ...] = ()
    checks: tuple[CheckState, ...] = ()
    past_run_seconds: int = 0  # of earlier admissions
    max_run_seconds: int | None = None

    wait: Wait | None = None
    waiting_since: int | None = None  # the start of the current wait, or of the one that this reservation ended
    requeue_at: int | None = None
    busy_flavors: tuple[str, ...] = ()  # the flavors that Kueue last called busy, at any time in this wait

    eviction: Eviction | None = None
    eviction_counts: tuple[tuple[str, int], ...] = ()  # so far, by reason. Kueue counts them from v0.12.
    start_timeouts: int = 0  # how many of those came because its pods had never become ready
    finish: Finish | None = None

    parent_uid: str | None = None  # the Workload that this one is a concurrent-admission variant of
    replaces: str | None = None  # the name of the elastic slice that this one grows from
    origin: str | None = None  # On a MultiKueue worker, the label that marks a copy of the manager's Workload.
    nominated_clusters: tuple[str, ...] = ()
    worker: Worker | None = None

    @property
    def holds_quota(self) -> bool:
        return self.reserved_at is not None and self.finish is None

    @property
    def initial_amounts(self) -> Amounts:
        """Its amounts before it handed any pods back. A job that completes may show none at all by its end."""
        return self.amounts_before_reclaim or self.amounts

    @property
    def evicted_at(self) -> int | None:
        return self.eviction.at if self.eviction else None

    @property
    def started_at(self) -> int | None:
        """When the current run began. Older MultiKueue managers never admit a job that a worker runs."""
        if self.admitted_at is None and self.worker and self.reserved_at is not None:
            return self.worker.since
        return self.admitted_at

    @property
    def phase(self) -> Phase | None:
        """None if it holds no quota, or holds it only on a MultiKueue manager's books while it queues on workers."""
        if self.reserved_at is None or self.finish:
            return None
        if self.started_at is None:
            return None if self.nominated_clusters else Phase.RESERVED
        if self.ready_at is not None:
            return Phase.RUNNING
        # A MultiKueue manager that has not admitted the job does not follow its pods either.
        reports_readiness = self.unready_at is not None and self.admitted_at is not None
        return Phase.STARTING if reports_readiness else Phase.ADMITTED

    @property
    def state(self) -> JobState:
        if self.finish:
            return JobState.FINISHED
        if self.wait:
            return JobState.WAITING
        if self.reserved_at is None:
            return JobState.SCALED_TO_ZERO if self.active else JobState.DEACTIVATED
        if self.evicted_at is not None or self.started_at is None:
            return JobState.EVICTING  # One that has not started and does not wait has just been deactivated.
        return JobState(str(self.phase))

    @property
    def state_since(self) -> int | None:
        """When it entered its present state, if the record shows that."""
        match self.state:
            case JobState.FINISHED:
                return self.finish.at if self.finish else None
            case JobState.WAITING:
                return self.waiting_since or self.reserved_at
            case JobState.DEACTIVATED:
                return self.evicted_at if self.eviction and self.eviction.deactivates else None
            case JobState.SCALED_TO_ZERO:
                return self.status_written_at
            case JobState.EVICTING:
                return self.evicted_at
        return max(self.started_at or 0, self.ready_at or self.unready_at or 0)

    def run_seconds(self, now: float) -> float:
        """How long it has been admitted, over all attempts. This is the time that Kueue holds against its limit."""
        started_at = self.started_at
        if started_at is None:
            return self.past_run_seconds
        return self.past_run_seconds + max(min(self.finish.at if self.finish else now, now) - started_at, 0)
