"""The question put to the admission model, and its answer."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ...model.amounts import Amounts
from ...model.pod_sets import PodSet
from ...model.workload import Workload
from .obstacles import Obstacle


class AdmissionRequest(NamedTuple):
    """A job that asks to be admitted, whether or not it exists yet.

    `cluster_queue` is looked up from the LocalQueue if it is None. `queued_at` is the time by which Kueue orders
    the job, or None for a job that is new. `ruled_out` has flavors that Kueue has said the job cannot use.
    """

    namespace: str
    local_queue: str
    pod_sets: tuple[PodSet, ...]
    priority: int = 0
    cluster_queue: str | None = None
    queued_at: float | None = None
    ruled_out: frozenset[str] = frozenset()


class Start(StrEnum):
    """When a job would get quota. NEVER means not until someone changes the job, the queues or the nodes."""

    NOW = 'now'
    AFTER_PREEMPTION = 'after_preemption'
    LATER = 'later'
    NEVER = 'never'


class MissingInput(StrEnum):
    """Something that the model lacked, and that could change its answer."""

    QUEUES = 'queues'
    COHORTS = 'cohorts'
    FLAVORS = 'flavors'
    TOPOLOGIES = 'topologies'
    NODES = 'nodes'
    NAMESPACE_LABELS = 'namespace_labels'
    ADMISSION_CHECKS = 'admission_checks'
    OTHER_WORKLOADS = 'other_workloads'
    CHARGES = 'charges'
    QUEUE_SETTING = 'queue_setting'

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    MissingInput.QUEUES: "The job's queue could not be read, so nothing is known about its quota.",
    MissingInput.COHORTS: 'Cohorts could not be read, so their own quota, limits and parents are left out.',
    MissingInput.FLAVORS: 'ResourceFlavors could not be read, so their labels, taints and topologies are left out.',
    MissingInput.TOPOLOGIES: 'Topologies could not be read, so room on the nodes is left out.',
    MissingInput.NODES: 'Nodes and pods were not read, so room on the nodes is left out.',
    MissingInput.NAMESPACE_LABELS: "The namespace's labels could not be read, so the ClusterQueue may not select it.",
    MissingInput.ADMISSION_CHECKS: 'AdmissionChecks could not be read, and one of them may bring new nodes.',
    MissingInput.OTHER_WORKLOADS: 'Some running jobs could not be read, so victims and room on the nodes may differ.',
    MissingInput.CHARGES: "Kueue's configuration decides what this job's devices cost in quota, and no job shows it.",
    MissingInput.QUEUE_SETTING: 'The ClusterQueue has a setting that is not modelled.',
}


class PreemptionReason(StrEnum):
    """The rule that allows a preemption, as Kueue names it in the victim's Preempted condition."""

    IN_CLUSTER_QUEUE = 'InClusterQueue'
    RECLAMATION = 'InCohortReclamation'
    RECLAIM_WHILE_BORROWING = 'InCohortReclaimWhileBorrowing'
    FAIR_SHARING = 'InCohortFairSharing'


class Victim(NamedTuple):
    """A Workload that Kueue would evict."""

    workload: Workload
    cluster_queue: str
    reason: PreemptionReason


class AssignedPodSet(NamedTuple):
    """What one pod set would get. `pods` is below `wanted_pods` under partial admission.

    `domain` has the label values of the narrowest topology domain that holds all of its pods, widest level first.
    It is None if Kueue does not place them, and empty if they spread over the widest level.
    """

    name: str
    pods: int
    wanted_pods: int
    amounts: Amounts
    domain: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Verdict:
    """What Kueue would do with one job if it were at the head of its queue and nothing else changed.

    A job that gets quota has `pod_sets`, `borrowed` (the part beyond the queue's nominal quota) and the
    `admission_checks` that it must still pass. Any other has an `obstacle`, unless so much is `missing`
    that nothing can be said.
    """

    outcome: Start
    cluster_queue: str | None = None
    obstacle: Obstacle | None = None
    pod_sets: tuple[AssignedPodSet, ...] = ()
    borrowed: Amounts = ()
    victims: tuple[Victim, ...] = ()
    admission_checks: tuple[str, ...] = ()
    missing: tuple[MissingInput, ...] = ()

    @property
    def partial(self) -> bool:
        return any(pod_set.pods < pod_set.wanted_pods for pod_set in self.pod_sets)
