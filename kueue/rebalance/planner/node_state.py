"""What is left of one node, by requests and by real load, as the plan moves pods."""

import math
from collections.abc import Iterable

from ...model.amounts import MILLI
from ...model.detailed_pods import DetailedPod
from ...model.load import Load, capacity_of
from ...model.nodes import PODS, Node
from .snapshot import STEERING_TAINT

_ROUNDING = 1e-9
_NO_POD_LIMIT = 1 << 62


class NodeState:
    """A node that the scheduler could choose. Amounts of requests are thousandths.

    `spare_cpu` and `spare_memory` are the cores and bytes of real load that it can take before it is hot. They are
    negative for a node that is hot already or whose load is unknown, so that no pod's load fits there.
    """

    __slots__ = (
        'allocatable_cpu',
        'allocatable_memory',
        'free',
        'is_cool',
        'name',
        'node',
        'ports',
        'scored_cpu',
        'scored_memory',
        'soft_taints',
        'spare_cpu',
        'spare_memory',
    )

    def __init__(self, node: Node, load: Load | None, threshold: Load, pods: Iterable[DetailedPod]) -> None:
        self.node, self.name = node, node.name
        # A taint that a crashed run has left is removed before anything is evicted.
        self.soft_taints = tuple(taint for taint in node.soft_taints if taint.key != STEERING_TAINT.key)
        self.spare_cpu = self.spare_memory = -math.inf
        if load and (capacity := capacity_of(node)):
            self.spare_cpu = (threshold.cpu - load.cpu - _ROUNDING) * capacity.cpu / 100
            self.spare_memory = (threshold.memory - load.memory - _ROUNDING) * capacity.memory / 100
        self.is_cool = self.spare_cpu > 0 and self.spare_memory > 0  # As measured, before the plan adds anything.
        self.free = {PODS: _NO_POD_LIMIT, 'cpu': 0, 'memory': 0, **node.allocatable}
        self.allocatable_cpu, self.allocatable_memory = max(self.free['cpu'], 1), max(self.free['memory'], 1)
        self.scored_cpu = self.scored_memory = 0
        self.ports: set[tuple[str, int]] = set()
        # A terminating pod may or may not be gone when a replacement is placed, so the worse case is assumed.
        self.add_requests(pods if self.is_cool else [pod for pod in pods if not pod.terminating])

    def add_requests(self, pods: Iterable[DetailedPod], count: int = 1) -> None:
        """A count of -1 takes the pods' requests off the node."""
        free = self.free
        for pod in pods:
            free[PODS] -= MILLI * count
            for resource, amount in pod.requests.items():
                free[resource] = free.get(resource, 0) - amount * count
            cpu, memory = pod.scored_requests
            self.scored_cpu += cpu * count
            self.scored_memory += memory * count
            if pod.host_ports:
                (self.ports.update if count > 0 else self.ports.difference_update)(pod.host_ports)

    def add_load(self, usage: Load, count: int = 1) -> None:
        self.spare_cpu -= usage.cpu * count
        self.spare_memory -= usage.memory * count

    def fits_requests(self, pod: DetailedPod) -> bool:
        free = self.free
        for resource, amount in pod.requests.items():
            if amount > free.get(resource, 0) and amount:
                return False
        return free[PODS] >= MILLI and (not pod.host_ports or self.ports.isdisjoint(pod.host_ports))

    def fits_load(self, usage: Load) -> bool:
        """Whether the node stays under both thresholds with this load added."""
        return usage.cpu < self.spare_cpu and usage.memory < self.spare_memory
