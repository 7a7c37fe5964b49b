"""Nodes, pods, and what the pods take on each node."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from .amounts import Amounts
from .memo import Memo
from .selectors import Labels, Taint

HOSTNAME = 'kubernetes.io/hostname'
PODS = 'pods'  # The resource of which every pod takes one.


def is_device(resource: str) -> bool:
    """Whether it is an extended resource, such as a GPU. Only those have a domain in their names."""
    return '/' in resource


class Node(NamedTuple):
    """A node. Its labels include its name under NODE_NAME, so that node affinity can match that field."""

    name: str
    labels: Labels
    allocatable: Mapping[str, int]
    taints: tuple[Taint, ...] = ()
    ready: bool = True
    cordoned: bool = False
    terminating: bool = False
    uid: str = ''
    capacity: Mapping[str, int] = MappingProxyType({})
    addresses: tuple[str, ...] = ()
    soft_taints: tuple[Taint, ...] = ()  # Those with the effect PreferNoSchedule, which `taints` leaves out.


class Pod(NamedTuple):
    """A pod. `requests` is shared between equal pods and must not be changed."""

    namespace: str
    name: str
    uid: str
    node: str | None
    requests: Mapping[str, int]
    labels: Labels = MappingProxyType({})
    priority: int = 0
    ended: bool = False  # It has succeeded or failed, and takes no room.
    terminating: bool = False
    topology_aware: bool = False  # Kueue chose its domain, and counts it through its Workload.


class DeviceHolder(NamedTuple):
    """A pod that holds devices, such as GPUs, on a node where Kueue did not place it."""

    namespace: str
    name: str
    devices: Amounts


@dataclass(frozen=True, eq=False)
class Nodes:
    """The cluster's nodes as last read, by name. They never change, so any thread may read them.

    `other_use` has each node's total over the running pods that Kueue did not place, with one `pods` for each.
    `device_holders` names those of them that hold devices, if the reader was asked to keep names. `memo` holds what
    analyses have worked out from the nodes, and belongs to the thread that runs those.
    """

    nodes: Mapping[str, Node] = field(default_factory=dict)
    other_use: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    device_holders: Mapping[str, list[DeviceHolder]] = field(default_factory=dict)
    memo: Memo = field(default_factory=Memo, init=False, repr=False)
