"""The report of `kueue-check fits`. Field names are the keys of its JSON, and amounts are in whole units."""

from dataclasses import dataclass, field

from ...model.causes import Cause
from ..admission.verdict import MissingInput, PreemptionReason, Start
from ..job_reports import JobIdentity
from ..reported import ReportedAmount
from .changes import ChangeReport


@dataclass(frozen=True)
class VictimReport(JobIdentity):
    """A job that Kueue would evict, and how long it has run in the attempt that it would lose."""

    cluster_queue: str
    preemption_reason: PreemptionReason
    running_seconds: int | None


@dataclass(frozen=True)
class PodSetReport:
    """What one pod set would get. `pods` is below `wanted_pods` under partial admission.

    `domain` has the label values of the narrowest domain that would hold all of its pods, if Kueue places them.
    """

    name: str
    pods: int
    wanted_pods: int
    resources: list[ReportedAmount]
    domain: list[str] | None


@dataclass(frozen=True)
class JobVerdict:
    """What Kueue would do with one job of the file, taken alone.

    A job that would get quota has `pod_sets`, and any other has a `cause` and one `reason`. `missing` names what could
    not be read and might change the verdict, and `notes` say the same and more in sentences.
    """

    kind: str
    namespace: str
    name: str
    local_queue: str | None
    cluster_queue: str | None
    priority: int
    resources: list[ReportedAmount]
    verdict: Start
    cause: Cause | None = None
    reason: str | None = None
    victims: list[VictimReport] = field(default_factory=list)
    pod_sets: list[PodSetReport] = field(default_factory=list)
    borrowed: list[ReportedAmount] = field(default_factory=list)
    admission_checks: list[str] = field(default_factory=list)
    missing: list[MissingInput] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StartingJob(JobIdentity):
    """A waiting job that would start once the queues are changed, with what it would hold and whom it would evict."""

    cluster_queue: str
    waited_seconds: int
    victims: list[JobIdentity]


@dataclass(frozen=True)
class FitsReport:
    """The jobs in the file's order. `would_start` is in the order of admission, and None if no queue would change."""

    jobs: list[JobVerdict]
    changes: list[ChangeReport]
    would_start: list[StartingJob] | None
    notes: list[str]
