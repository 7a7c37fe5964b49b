"""The planner's input: the cluster at one moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.detailed_pods import DetailedPod
from ...model.disruption import BatchJob, DisruptionBudget, Volume
from ...model.load import Load, PodKey, Reading
from ...model.nodes import Node
from ...model.selectors import Taint, matches
from ...state.view import ClusterView
from .policy import Policy

# The taint that steers replacements away from a node. It evicts nothing, and forbids nothing.
STEERING_TAINT = Taint('kueue-rebalance/avoid', effect='PreferNoSchedule')


class PastEviction(NamedTuple):
    """An eviction by an earlier run. Nodes are given by UID, and the pod's load in cores and bytes."""

    at: float
    owner_key: str
    source: str
    destination: str
    cpu: float
    memory: float


@dataclass(frozen=True)
class Snapshot:
    """Everything that a plan depends on. `node_loads` has only the nodes whose load can be trusted."""

    now: float
    nodes: Mapping[str, Node]
    node_loads: Mapping[str, Load]
    pods: Sequence[DetailedPod] = ()
    pod_loads: Mapping[PodKey, Reading] = field(default_factory=dict)
    budgets: Sequence[DisruptionBudget] = ()
    volumes: Sequence[Volume] = ()
    jobs: Sequence[BatchJob] = ()
    kueue: ClusterView | None = None  # None if Kueue is not installed.
    history: Sequence[PastEviction] = ()
    node_images: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # Sizes, by node and by image.
    may_taint: bool = False

    def hot_nodes(self, policy: Policy) -> list[str]:
        """The selected nodes that are at a threshold, the one that is furthest above it first."""

        def margin(name: str) -> float:
            return min(limit - used for limit, used in zip(policy.threshold, self.node_loads[name], strict=True))

        hot = (name for name, load in self.node_loads.items() if policy.is_hot(load))
        selected = (name for name in hot if matches(policy.node_selector, self.nodes[name].labels))
        return sorted(selected, key=lambda name: (margin(name), name))
