"""The report of `kueue-check topology`: each topology-aware flavor's domains, in one resource.

Field names are the keys of its JSON, and amounts are in whole units.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ..model.amounts import MILLI
from ..model.nodes import Node
from ..problem import Problem
from ..text import some
from .admission.model import AdmissionModel
from .job_reports import identity_of
from .reported import main_resource
from .topology.capacity import DomainCapacity, FlavorCapacity, flavor_capacities
from .topology.domains import UnusableReason


@dataclass(frozen=True)
class UnusableNode:
    """A node of the flavor on which Kueue places nothing."""

    node: str
    reason: UnusableReason
    amount: float


@dataclass(frozen=True)
class OutsidePod:
    """A pod that holds some of the resource, and that Kueue did not place."""

    namespace: str
    pod: str
    domain: str
    amount: float


@dataclass(frozen=True)
class DomainReport:
    """A domain, with the sums of all beneath it. `total` is `free + held + outside_kueue + unusable`.

    `level` is its node label, and is None for the flavor as a whole. `jobs` are the NAMESPACE/NAME of the jobs that
    Kueue has placed in it, and are named in the lowest domains only.
    """

    name: str
    level: str | None
    nodes: int
    total: float
    free: float
    held: float
    outside_kueue: float
    unusable: float
    jobs: list[str]
    domains: list['DomainReport']


@dataclass(frozen=True)
class FlavorReport:
    """One flavor. `largest_free` has, for each level, the most that is free within one of its domains."""

    flavor: str
    topology: str
    levels: list[str]
    resource: str
    largest_free: dict[str, float]
    root: DomainReport
    unusable_nodes: list[UnusableNode]
    outside_pods: list[OutsidePod]


@dataclass(frozen=True)
class TopologyReport:
    """The flavors by name."""

    flavors: list[FlavorReport]
    notes: list[str]


def topology_report(
    model: AdmissionModel, flavor: str | None, resource: str | None, domain: str | None, notes: list[str]
) -> TopologyReport:
    """Report on one flavor or on all. With `domain`, the root of each is the widest domain of that name."""
    view = model.view
    capacities = [each for each in flavor_capacities(model.placement) if flavor in (None, each.flavor)]
    if resource and capacities:
        counted = {name for each in capacities for name in each.resources}
        capacities = [each for each in capacities if resource in each.resources]
        if not capacities:
            raise Problem(f'No flavor with a topology has the resource {resource}', f'Choose from {some(counted)}.')
    nodes = view.nodes.nodes if view.nodes else {}
    reports = [
        _flavor(capacity, root, shown, nodes)
        for capacity in capacities
        if (shown := resource or _main_resource(capacity))
        for root in _roots(capacity, domain)
    ]
    if domain and not reports:
        raise Problem(f'Found no domain {domain}', 'Give the value of its node label, as the tree shows it.')
    notes = list(notes)
    if not all(capacity.complete for capacity in capacities):
        notes.append('Some running jobs could not be read, so less may be free than is shown.')
    flavors = view.queues.flavors.values()
    if not flavor and (plain := [each.name for each in flavors if not each.topology]):
        notes.append(f'These flavors name no Topology, so Kueue does not place their pods: {some(plain)}.')
    for each in flavors:
        if each.topology and each.topology not in view.queues.topologies and flavor in (None, each.name):
            notes.append(f'The flavor {each.name} names the Topology {each.topology}, which was not found.')
    return TopologyReport(reports, notes)


def _main_resource(capacity: FlavorCapacity) -> str | None:
    """A node may list a device of which it has none, so those that exist come first."""
    existing = [name for name in capacity.resources if capacity.root.total[name]]
    return main_resource(existing or capacity.resources)


def _roots(capacity: FlavorCapacity, name: str | None) -> list[DomainCapacity]:
    """A name is unique only within its parent, so several racks may be called the same."""
    domains = [capacity.root]
    while name and domains:
        domains = [child for domain in domains for child in domain.children]
        if named := [domain for domain in domains if domain.name == name]:
            return named
    return domains


def _flavor(capacity: FlavorCapacity, root: DomainCapacity, resource: str, nodes: Mapping[str, Node]) -> FlavorReport:
    largest_free: dict[str, float] = {}
    outside_pods = []
    for domain in root.subtree():
        if domain.level:
            largest_free[domain.level] = max(largest_free.get(domain.level, 0), domain.free[resource] / MILLI)
        outside_pods += [
            OutsidePod(pod.namespace, pod.name, domain.name, device.milli / MILLI)
            for pod in domain.device_holders
            for device in pod.devices
            if device.resource == resource
        ]
    outside_pods.sort(key=lambda pod: (-pod.amount, pod.namespace, pod.pod))
    unusable_nodes = [
        UnusableNode(node, reason, nodes[node].allocatable.get(resource, 0) / MILLI)
        for node, reason in sorted(root.unusable_nodes.items())
    ]
    return FlavorReport(
        flavor=capacity.flavor,
        topology=capacity.topology,
        levels=list(capacity.levels),
        resource=resource,
        largest_free=largest_free,
        root=_domain(root, resource),
        unusable_nodes=unusable_nodes,
        outside_pods=outside_pods,
    )


def _domain(domain: DomainCapacity, resource: str) -> DomainReport:
    return DomainReport(
        name=domain.name,
        level=domain.level,
        nodes=domain.nodes,
        total=domain.total[resource] / MILLI,
        free=domain.free[resource] / MILLI,
        held=domain.held[resource] / MILLI,
        outside_kueue=domain.outside_kueue[resource] / MILLI,
        unusable=domain.unusable[resource] / MILLI,
        jobs=[identity_of(workload).short_name for workload in domain.workloads],
        domains=[_domain(child, resource) for child in domain.children],
    )
