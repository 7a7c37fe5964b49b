"""Pods in the detail that it takes to judge an eviction and to tell where the scheduler will put the replacement."""

from collections.abc import Mapping
from typing import NamedTuple

from .load import PodKey
from .selectors import Labels, NodeRules, Requirement, Selector

DEFAULT_SCHEDULER = 'default-scheduler'
# Owners of these kinds make a new pod when one is evicted, and lose nothing else by it.
REPLACING_KINDS = frozenset(('ReplicaSet', 'Deployment', 'ReplicationController', 'StatefulSet', 'Job'))


class Controller(NamedTuple):
    """The owner that manages a pod or a Job."""

    kind: str
    name: str
    uid: str


class PodTerm(NamedTuple):
    """Some pods, counted by the value that the label `topology_key` has on their nodes."""

    selector: Selector
    namespaces: tuple[str, ...] | None  # None stands for all namespaces.
    topology_key: str
    counted_nodes: NodeRules | None = None  # Only a spread constraint has this. Pods on other nodes do not count.


class SpreadConstraint(NamedTuple):
    """One of a pod's topologySpreadConstraints."""

    term: PodTerm
    max_skew: int
    min_domains: int
    match_label_keys: tuple[str, ...]

    def term_for(self, labels: Labels) -> PodTerm:
        """The term as it applies to a pod with these labels."""
        same = tuple(Requirement(key, 'In', (labels[key],)) for key in self.match_label_keys if key in labels)
        return self.term._replace(selector=self.term.selector + same)


class SchedulingRules(NamedTuple):
    """What a pod requires of a node, and what it prefers. Replicas share one such record."""

    nodes: NodeRules
    affinity: tuple[PodTerm, ...]
    anti_affinity: tuple[PodTerm, ...]
    spread: tuple[SpreadConstraint, ...]
    preferred_nodes: tuple[tuple[int, Selector], ...]  # Each selector comes with its weight.
    preferred_pods: tuple[tuple[int, PodTerm], ...]  # The weight of an anti-affinity is negative.
    preferred_spread: tuple[SpreadConstraint, ...]
    scheduler: str


class DetailedPod(NamedTuple):
    """A pod. It holds nothing of the pod's environment, and only the annotations that bear on an eviction."""

    namespace: str
    name: str
    uid: str
    node: str  # This is empty only for a replacement that the scheduler has not placed yet.
    labels: Labels
    annotations: Labels
    controller: Controller | None
    priority: int
    priority_class: str | None
    requests: Mapping[str, int]
    scored_requests: tuple[int, int]  # CPU and memory as the scheduler scores them, with defaults for missing ones.
    host_ports: tuple[tuple[str, int], ...]
    images: tuple[str, ...]
    rules: SchedulingRules
    local_volumes: tuple[str, ...]  # The names of the volumes whose data goes with the pod or stays on its node.
    volume_claims: tuple[str, ...]
    claims_devices: bool
    topology_aware: bool
    ready: bool
    unschedulable: bool
    terminating: bool
    started_at: int
    grace_seconds: int

    @property
    def key(self) -> PodKey:
        return self.namespace, self.name

    @property
    def cpu_and_memory(self) -> tuple[int, int]:
        """What it requests of each, in thousandths."""
        requested = self.requests
        return requested.get('cpu', 0), requested.get('memory', 0)

    @property
    def owner_key(self) -> str:
        """Names what stays the same when the pod is replaced."""
        return '/'.join((self.namespace, *(self.controller or (self.uid,))))
