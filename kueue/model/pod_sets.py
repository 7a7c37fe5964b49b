"""What a Workload asks for, pod set by pod set, and what Kueue assigned to each. Equal jobs share these records."""

from enum import StrEnum
from typing import NamedTuple

from .amounts import Amounts
from .selectors import NodeRules


class TopologyMode(StrEnum):
    """How closely the pods of a pod set must be placed."""

    REQUIRED = 'required'
    PREFERRED = 'preferred'
    UNCONSTRAINED = 'unconstrained'


class SliceConstraint(NamedTuple):
    """Every `size` pods must share one domain of `level`, which is a node label."""

    level: str
    size: int


class TopologyRequest(NamedTuple):
    """A pod set's request for topology-aware placement.

    `level` is the node label of a required or preferred level. `slices` go from the widest layer to the narrowest.
    """

    mode: TopologyMode = TopologyMode.UNCONSTRAINED
    level: str | None = None
    slices: tuple[SliceConstraint, ...] = ()


class PodSet(NamedTuple):
    """A number of identical pods. Its amounts are those of one pod, and have no flavor.

    `requests` come from the pod template. `charged` is what Kueue counts against quota, which differs where it
    excludes or transforms resources, applies a LimitRange or counts device claims. Kueue writes that down only for a
    waiting Workload that it has evaluated, so it is None for all others.
    """

    name: str = 'main'
    count: int = 1  # type: ignore[assignment]  # The API's name hides tuple.count, which nothing uses.
    requests: Amounts = ()
    min_count: int | None = None
    node_rules: NodeRules = NodeRules()
    topology: TopologyRequest | None = None
    group: str | None = None  # Pod sets of one group share a flavor and a domain.
    claims: tuple[str, ...] = ()  # The names of its ResourceClaimTemplates and ResourceClaims.
    over_limit: tuple[str, ...] = ()  # Resources whose request is above its limit, which Kueue refuses.
    reclaimed: int = 0  # Pods that have ended for good, and need no more quota.
    charged: Amounts | None = None

    @property
    def needed(self) -> int:
        """The number of pods that still need quota."""
        return max(self.count - self.reclaimed, 0)


class DomainCount(NamedTuple):
    """So many pods in one lowest domain, which is named by its value at each of the assignment's levels."""

    values: tuple[str, ...]
    pods: int


class PodSetAssignment(NamedTuple):
    """What Kueue reserved for one pod set.

    `usage` is the total for `count` pods, with flavors. Kueue does not lower it when pods are reclaimed. `levels` and
    `domains` are empty without topology-aware placement, and hold the hostname alone if that is the lowest level.
    """

    name: str = 'main'
    count: int | None = None  # type: ignore[assignment]  # None stands for the pod set's own count.
    usage: Amounts = ()
    levels: tuple[str, ...] = ()
    domains: tuple[DomainCount, ...] = ()
    placement_delayed: bool = False  # Placement waits for a ProvisioningRequest or is left to a MultiKueue worker.
