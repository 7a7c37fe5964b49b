"""Kueue's configuration objects: queues, cohorts, flavors and topologies."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from .amounts import Amounts
from .memo import Memo
from .selectors import Labels, Selector, Taint, Toleration

# A resource and a flavor, in that order. Kueue keeps quota apart for each such pair.
QuotaKey = tuple[str, str]


class Quota(NamedTuple):
    """The quota of one resource in one flavor. A limit of None is no limit."""

    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


class ResourceGroup(NamedTuple):
    """Resources that a pod set must take from a single flavor, and the flavors in the order that Kueue tries them."""

    resources: tuple[str, ...]
    flavors: tuple[str, ...]


class StopPolicy(StrEnum):
    """How an administrator has stopped a queue."""

    HOLD = 'Hold'
    HOLD_AND_DRAIN = 'HoldAndDrain'


class PreemptionPolicy(StrEnum):
    """Which Workloads a preemption setting allows as victims."""

    NEVER = 'Never'
    LOWER_PRIORITY = 'LowerPriority'
    LOWER_OR_NEWER_EQUAL_PRIORITY = 'LowerOrNewerEqualPriority'
    ANY = 'Any'


class Preemption(NamedTuple):
    """Whom the Workloads of a ClusterQueue may preempt."""

    within_cluster_queue: PreemptionPolicy = PreemptionPolicy.NEVER
    reclaim_within_cohort: PreemptionPolicy = PreemptionPolicy.NEVER
    borrow_within_cohort: PreemptionPolicy = PreemptionPolicy.NEVER
    max_priority_threshold: int | None = None


class Fungibility(NamedTuple):
    """When Kueue settles for a flavor instead of trying the next one, and what it prefers when none is ideal."""

    stop_when_borrowing: bool = True
    stop_when_preempting: bool = False
    prefer_preemption: bool = False


class AdmissionCheckRule(NamedTuple):
    """An admission check of a ClusterQueue. With no `flavors`, it applies to all of them."""

    name: str
    flavors: tuple[str, ...] = ()


class ClusterQueue(NamedTuple):
    """A ClusterQueue. `reserved` is what its status said when it was read, for the Workloads of every namespace."""

    name: str
    cohort: str | None = None
    resource_groups: tuple[ResourceGroup, ...] = ()
    quotas: Mapping[QuotaKey, Quota] = MappingProxyType({})
    reserved: Mapping[QuotaKey, int] = MappingProxyType({})
    strict_fifo: bool = False
    inactive: str | None = None  # Kueue's message, while the queue admits nothing.
    stop_policy: StopPolicy | None = None
    namespace_selector: Selector = ()
    preemption: Preemption = Preemption()
    fungibility: Fungibility = Fungibility()
    admission_checks: tuple[AdmissionCheckRule, ...] = ()
    weight: float = 1.0
    weighted_share: int | None = None  # Kueue reports it only while fair sharing is on.
    orders_by_usage: bool = False  # Admission fair sharing puts the LocalQueue that has used least first.
    pending_workloads: int | None = None
    reserving_workloads: int | None = None
    unknown_settings: tuple[str, ...] = ()  # Settings that change admission in ways that are not modelled.

    @property
    def flavors(self) -> tuple[str, ...]:
        return tuple(flavor for group in self.resource_groups for flavor in group.flavors)


class Cohort(NamedTuple):
    """A Cohort object. A cohort that is named but has no object is a root without quota."""

    name: str
    parent: str | None = None
    quotas: Mapping[QuotaKey, Quota] = MappingProxyType({})
    weight: float = 1.0


class LocalQueue(NamedTuple):
    """A LocalQueue. `consumed` is its decayed use, which Kueue keeps for admission fair sharing."""

    namespace: str
    name: str
    cluster_queue: str
    stop_policy: StopPolicy | None = None
    weight: float = 1.0
    consumed: Amounts = ()

    @property
    def weighted_use(self) -> float:
        """Every resource counts with Kueue's default weight of 1, since its configuration cannot be read."""
        return sum(amount.milli for amount in self.consumed) / self.weight if self.weight else math.inf


class ResourceFlavor(NamedTuple):
    """A kind of node. Kueue adds its `tolerations` to the pods, and places them itself if it names a `topology`."""

    name: str
    node_labels: Labels = MappingProxyType({})
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str | None = None


class Topology(NamedTuple):
    """The node labels that divide nodes into domains, from the widest level to the narrowest."""

    name: str
    levels: tuple[str, ...]


class AdmissionCheck(NamedTuple):
    """An AdmissionCheck, and the controller that decides it."""

    name: str
    controller: str


class Namespace(NamedTuple):
    """A namespace, with the labels by which a ClusterQueue selects it."""

    name: str
    labels: Labels


class QueueKind(StrEnum):
    """The kinds of object in `Queues`, by the plural name that a role grants."""

    CLUSTER_QUEUES = 'clusterqueues'
    LOCAL_QUEUES = 'localqueues'
    COHORTS = 'cohorts'
    FLAVORS = 'resourceflavors'
    TOPOLOGIES = 'topologies'
    ADMISSION_CHECKS = 'admissionchecks'
    NAMESPACES = 'namespaces'


QueueObject = ClusterQueue | LocalQueue | Cohort | ResourceFlavor | Topology | AdmissionCheck | Namespace


@dataclass(frozen=True, eq=False)
class Queues:
    """All of these objects as last read, by name. They never change, so any thread may read them.

    `unread` has the API server's refusal for each kind that was needed and could not be read. Cohorts, topologies,
    admission checks and namespaces are needed only where a ClusterQueue or one of its flavors depends on them.
    `memo` holds what analyses have worked out from these objects, and belongs to the thread that runs those.
    """

    cluster_queues: Mapping[str, ClusterQueue] = field(default_factory=dict)
    local_queues: Mapping[tuple[str, str], LocalQueue] = field(default_factory=dict)
    cohorts: Mapping[str, Cohort] = field(default_factory=dict)
    flavors: Mapping[str, ResourceFlavor] = field(default_factory=dict)
    topologies: Mapping[str, Topology] = field(default_factory=dict)
    admission_checks: Mapping[str, AdmissionCheck] = field(default_factory=dict)
    namespaces: Mapping[str, Namespace] = field(default_factory=dict)
    unread: Mapping[QueueKind, str] = field(default_factory=dict)
    stored_in_v1beta1: bool = False  # That shows a release up to v0.15, which matches flavors' labels more strictly.
    memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @classmethod
    def of(cls, objects: Iterable[QueueObject], unread: Mapping[QueueKind, str] | None = None) -> 'Queues':
        """Sort objects of any of the kinds. Of two with one kind and name, the later counts."""
        listed = list(objects)
        return cls(
            {o.name: o for o in listed if isinstance(o, ClusterQueue)},
            {(o.namespace, o.name): o for o in listed if isinstance(o, LocalQueue)},
            {o.name: o for o in listed if isinstance(o, Cohort)},
            {o.name: o for o in listed if isinstance(o, ResourceFlavor)},
            {o.name: o for o in listed if isinstance(o, Topology)},
            {o.name: o for o in listed if isinstance(o, AdmissionCheck)},
            {o.name: o for o in listed if isinstance(o, Namespace)},
            unread or {},
        )

    @cached_property
    def routes(self) -> Mapping[tuple[str, str], str]:
        """The name of the ClusterQueue behind each (namespace, LocalQueue)."""
        return {key: queue.cluster_queue for key, queue in self.local_queues.items()}

    @cached_property
    def fair_sharing(self) -> bool:
        """Whether Kueue preempts by fair sharing, which shows in the status of every ClusterQueue."""
        return any(queue.weighted_share is not None for queue in self.cluster_queues.values())

    @property
    def uses_topology(self) -> bool:
        """Whether any flavor names a topology. If none does, nodes and pods have no bearing on admission."""
        return any(flavor.topology for flavor in self.flavors.values())

    def with_changes(self, objects: Iterable[QueueObject]) -> 'Queues':
        """Return the queues as they would be once these objects were applied. Running jobs keep what they hold."""
        new = Queues.of(objects)
        flavors = {**self.flavors, **new.flavors}
        cluster_queues = dict(self.cluster_queues)
        for name, queue in new.cluster_queues.items():
            old = cluster_queues.get(name, ClusterQueue(name))
            missing = [] if QueueKind.FLAVORS in self.unread else [f for f in queue.flavors if f not in flavors]
            # A queue that is inactive because of an admission check stays so while it has the same checks.
            keeps_fault = old.stop_policy is None and old.admission_checks == queue.admission_checks != ()
            fault = old.inactive if keeps_fault else None
            cluster_queues[name] = queue._replace(
                reserved=old.reserved,
                weighted_share=old.weighted_share,
                pending_workloads=old.pending_workloads,
                reserving_workloads=old.reserving_workloads,
                inactive=f'There is no ResourceFlavor {", ".join(missing)}' if missing else fault,
            )
        return replace(
            self,
            cluster_queues=cluster_queues,
            local_queues={**self.local_queues, **new.local_queues},
            cohorts={**self.cohorts, **new.cohorts},
            flavors=flavors,
            topologies={**self.topologies, **new.topologies},
            admission_checks={**self.admission_checks, **new.admission_checks},
            namespaces={**self.namespaces, **new.namespaces},
        )
