"""Measured CPU and memory use, as opposed to what pods request."""

from typing import NamedTuple

from .amounts import MILLI
from .nodes import Node

RESOURCE_LABELS = ('CPU', 'memory')  # How messages name the fields of a Load, in their order.


class Load(NamedTuple):
    """CPU and memory use. A node's is in percent of its capacity, and a pod's is in cores and bytes."""

    cpu: float
    memory: float

    def percent_of(self, capacity: 'Load') -> 'Load':
        """Converts cores and bytes to percentages of a node."""
        return Load(100 * self.cpu / capacity.cpu, 100 * self.memory / capacity.memory)


# A measured load, or a phrase that says why there is none that can be trusted.
Reading = Load | str

# A pod's namespace and name, which is all that load sources know of it.
PodKey = tuple[str, str]


def capacity_of(node: Node) -> Load | None:
    """A node's capacity in cores and bytes, or None if it does not report both."""
    capacity = Load(*(node.capacity.get(resource, 0) / MILLI for resource in Load._fields))
    return capacity if min(capacity) > 0 else None
