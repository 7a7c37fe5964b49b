"""The report of `why`. Field names are the keys of its JSON."""

from dataclasses import dataclass

from ...model.causes import Cause, Shortfall
from ...model.workload import JobState, Outcome
from ..backlog import Order, Strategy
from ..forecast import Estimate, NoEstimate
from ..job_reports import JobIdentity, WaitingJobReport
from ..pod_health import PodsReport
from ..reported import ReportedAmount


@dataclass(frozen=True)
class HolderReport(JobIdentity):
    """A job that holds some of what the waiting job needs. `amount` is how much of that."""

    cluster_queue: str | None
    amount: float
    held_seconds: int | None


@dataclass(frozen=True)
class HoldersReport:
    """Who holds the resource that is short, in one flavor or in one `domain` of it. `jobs` are the largest few."""

    resource: str
    flavor: str
    domain: str | None
    count: int
    jobs: list[HolderReport]


@dataclass(frozen=True)
class AheadReport:
    """The visible jobs that are before this one in the line. `jobs` are the first few."""

    count: int
    asked_for: list[ReportedAmount]
    jobs: list[WaitingJobReport]


@dataclass(frozen=True)
class WaitReport:
    """Why a job waits, behind whom, and until about when."""

    cause: Cause
    meaning: str
    advice: str
    obstacle: str | None  # The one thing in its way, in figures.
    holders: HoldersReport | None
    blocked_by: JobIdentity | None  # The job that it may not pass, under StrictFIFO.
    preempts: list[JobIdentity]  # The jobs that it has evicted, or will evict when its turn comes.
    message: str
    message_from: JobIdentity | None  # The identical job that Kueue evaluated in its place.
    queue_message: str | None
    shortfalls: list[Shortfall]
    position: int | None
    order: Order
    strategy: Strategy | None
    ahead: AheadReport
    estimate: Estimate | None
    no_estimate: str | None
    no_estimate_reason: NoEstimate | None


@dataclass(frozen=True)
class FinishReport:
    """How a job ended."""

    outcome: Outcome
    reason: str
    message: str


@dataclass(frozen=True)
class LastEviction:
    """The latest eviction. Kueue erases its reason when the job gets quota again."""

    reason: str | None
    message: str
    preempted_by: JobIdentity | None


@dataclass(frozen=True)
class EvictionsReport:
    """Kueue's evictions of a job. Before v0.12 it keeps no count, and `count` is then None if there was any."""

    count: int | None
    by_reason: dict[str, int]
    last: LastEviction | None


@dataclass(frozen=True)
class RebalancedPod:
    """A pod of the job that the rebalancer has evicted recently."""

    pod: str
    node: str | None
    seconds_ago: int | None
    message: str


@dataclass(frozen=True)
class CheckReport:
    """The state of one of the job's admission checks."""

    name: str
    state: str
    message: str


@dataclass(frozen=True)
class WhyReport(JobIdentity):
    """All that `why` says about one job."""

    priority_class: str | None
    cluster_queue: str | None
    state: JobState
    state_seconds: int | None
    run_seconds: int  # It leaves out attempts whose pods are known never to have started.
    time_left_seconds: int | None
    finish: FinishReport | None
    wait: WaitReport | None
    pods: PodsReport | None
    unhealthy_nodes: list[str]
    admission_checks: list[CheckReport]
    worker: str | None  # The MultiKueue cluster that runs it.
    nominated_workers: list[str]
    evictions: EvictionsReport
    rebalanced_pods: list[RebalancedPod]
    warning: str | None  # The newest Warning event of a deactivated Workload, which may quote a rejected check.
    other_workloads: list[str]
    kueue_down: str | None
    notes: list[str]
