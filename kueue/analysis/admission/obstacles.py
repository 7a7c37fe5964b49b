"""The reasons why Kueue does not admit a job. They hold facts, and leave the wording to whoever presents them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ...model.queues import Preemption, StopPolicy
from ...model.selectors import Requirement, Taint


@dataclass(frozen=True)
class QueueNotFound:
    """The LocalQueue does not exist, or, if `cluster_queue` is set, the ClusterQueue that it names does not."""

    namespace: str
    local_queue: str
    cluster_queue: str | None = None


@dataclass(frozen=True)
class QueueStopped:
    """An administrator has stopped the job's LocalQueue or ClusterQueue."""

    name: str
    is_local_queue: bool
    policy: StopPolicy


@dataclass(frozen=True)
class QueueInactive:
    """The ClusterQueue admits nothing, for the reason in Kueue's `message`."""

    cluster_queue: str
    message: str


@dataclass(frozen=True)
class CohortCycle:
    """Each of these cohorts has the next as its parent, and the last has the first. Nothing under them is admitted."""

    cohorts: tuple[str, ...]


@dataclass(frozen=True)
class NamespaceNotSelected:
    """The ClusterQueue's namespaceSelector does not match the job's namespace."""

    namespace: str
    cluster_queue: str


@dataclass(frozen=True)
class RequestAboveLimit:
    """A container asks for more of these resources than its own limit."""

    pod_set: str
    resources: tuple[str, ...]


@dataclass(frozen=True)
class ResourceNotCovered:
    """The ClusterQueue has no quota for a resource that the job asks for."""

    pod_set: str
    resource: str


class Mismatch(StrEnum):
    """Why a pod set cannot use a flavor."""

    NODE_LABEL = 'node_label'
    TAINT = 'taint'
    NO_TOPOLOGY = 'no_topology'  # The pod set asks for placement, and the flavor has no topology.
    TOPOLOGY_ONLY = 'topology_only'  # The flavor has a topology, and the pod set does not ask for placement.
    NO_SUCH_LEVEL = 'no_such_level'
    RULED_OUT = 'ruled_out'  # Kueue's own message says so.


class FlavorMismatch(NamedTuple):
    """A flavor that a pod set cannot use, with the requirement, taint or topology level that is the reason."""

    flavor: str
    reason: Mismatch
    requirement: Requirement | None = None
    taint: Taint | None = None
    level: str | None = None


@dataclass(frozen=True)
class NoMatchingFlavor:
    """A pod set can use none of the flavors in which the ClusterQueue has `resource`."""

    pod_set: str
    resource: str
    mismatches: tuple[FlavorMismatch, ...]


class BorrowingLimit(NamedTuple):
    """The borrowing limit of the job's ClusterQueue or of a cohort above it, and how much of it is in use."""

    owner: str
    is_cohort: bool
    limit: int
    borrowed: int


@dataclass(frozen=True)
class ExceedsQuota:
    """The job needs more than its ClusterQueue could get if nothing else ran, in the flavor that comes closest.

    `borrowing_limit` is the limit that sets `most`, if one does. With partial admission, `needed` is for the fewest
    pods that the job accepts.
    """

    resource: str
    flavor: str
    needed: int
    most: int
    nominal: int
    cohort: str | None
    borrowing_limit: BorrowingLimit | None


class QueueAmount(NamedTuple):
    """So much of the resource in question, for one ClusterQueue or cohort."""

    name: str
    amount: int


@dataclass(frozen=True)
class QuotaInUse:
    """The job needs more than its ClusterQueue can get now, in the flavor that comes closest.

    `borrowing_limit` is set if that limit is what stops the job. Otherwise the quota is held: `used` by the queue's
    own jobs, and `lent` of its nominal quota by `borrowers`. `idle` is what nobody holds in the whole tree, whose
    root is `cohort`, and `keepers` are those whose lending limits keep idle quota from this queue. Both lists have
    the largest first, and at most three entries.
    """

    resource: str
    flavor: str
    needed: int
    available: int
    nominal: int
    used: int
    lent: int
    cohort: str | None
    idle: int
    borrowing_limit: BorrowingLimit | None
    borrowers: tuple[QueueAmount, ...]
    keepers: tuple[QueueAmount, ...]
    preemption: Preemption


class TopologyFault(StrEnum):
    """What is wrong with a request for topology-aware placement."""

    SLICE_ABOVE_LEVEL = 'slice_above_level'
    SLICE_SIZE = 'slice_size'  # It is missing, or does not divide the size of the layer above.
    NO_TOPOLOGY_FLAVOR = 'no_topology_flavor'  # The pod set asks for no resource of a flavor with a topology.
    SEVERAL_TOPOLOGY_FLAVORS = 'several_topology_flavors'


@dataclass(frozen=True)
class InvalidTopologyRequest:
    """Kueue cannot place the pod set, whatever is free."""

    pod_set: str
    fault: TopologyFault


@dataclass(frozen=True)
class NoRoom:
    """There is quota, but no domain of the flavor's topology has room for a pod set.

    `level` is the node label of the domain that must hold all `pods`, or None if they may spread over the flavor.
    `domain` is the one with most room, by its label values from the widest level down, and `fitting_pods` fit there.
    `resource` is what runs out there: one pod takes `per_pod` of it, and `free` is what is free on the nodes that
    the pods may use, which can be more than the fitting pods would take when it is split between nodes.

    With `even_if_empty`, the figures are those with all of Kueue's jobs gone. `fits_on_all_nodes` then says whether
    it would fit if cordoned and failed nodes came back and the pods outside Kueue were gone too.
    """

    pod_set: str
    flavor: str
    level: str | None
    pods: int
    fitting_pods: int
    domain: tuple[str, ...]
    resource: str
    per_pod: int
    free: int
    eligible_nodes: int
    slice_level: str | None = None
    slice_size: int | None = None
    even_if_empty: bool = False
    fits_on_all_nodes: bool = False


Obstacle = (
    QueueNotFound
    | QueueStopped
    | QueueInactive
    | CohortCycle
    | NamespaceNotSelected
    | RequestAboveLimit
    | ResourceNotCovered
    | NoMatchingFlavor
    | ExceedsQuota
    | QuotaInUse
    | InvalidTopologyRequest
    | NoRoom
)
