"""What is free, held and unusable in each domain of the flavors that have a topology."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...model.nodes import PODS, DeviceHolder, Node, Nodes, is_device
from ...model.queues import ResourceFlavor
from ...model.selectors import NodeRules
from ...model.workload import Workload
from .domains import Domain, FlavorDomains, LeafKey, UnusableReason
from .placement import ClusterPlacement

ByResource = Mapping[str, int]


@dataclass(frozen=True, slots=True)
class DomainCapacity:
    """One domain. For each resource, `total` is the sum of `free`, `held`, `outside_kueue` and `unusable`.

    `free` is for a pod that has only the flavor's tolerations. `held` is what Kueue has placed, and `outside_kueue`
    what other pods take. `unusable` is the rest: it lies on unusable nodes, or on nodes that take no more pods.
    The root has the flavor's name and no level. It also counts the nodes that lack a level's label, which are in no
    domain. Only lowest domains name their `workloads` and `device_holders`.
    """

    name: str
    level: str | None
    nodes: int
    unusable_nodes: Mapping[str, UnusableReason]
    total: ByResource
    free: ByResource
    held: ByResource
    outside_kueue: ByResource
    unusable: ByResource
    children: tuple['DomainCapacity', ...] = ()
    workloads: tuple[Workload, ...] = ()
    device_holders: tuple[DeviceHolder, ...] = ()

    def subtree(self) -> Iterator['DomainCapacity']:
        yield self
        for child in self.children:
            yield from child.subtree()


@dataclass(frozen=True)
class FlavorCapacity:
    """A flavor's domains. `resources` are those with quota in it, and the devices of its nodes.

    Unless it is `complete`, some running jobs are out of sight, and less may be free than it says.
    """

    flavor: str
    topology: str
    levels: tuple[str, ...]
    resources: tuple[str, ...]
    root: DomainCapacity
    complete: bool

    def largest_free(self, level: str, resource: str) -> int:
        """The most that is free within one domain of the level."""
        domains = [self.root]
        for _ in range(self.levels.index(level) + 1):
            domains = [child for domain in domains for child in domain.children]
        return max((domain.free.get(resource, 0) for domain in domains), default=0)


def flavor_capacities(placement: ClusterPlacement) -> list[FlavorCapacity]:
    """Return the capacity of each flavor that has a topology, by name. It is empty if the nodes were not read."""
    queues, nodes = placement.view.queues, placement.view.nodes
    if nodes is None:
        return []
    with_quota = {key for queue in queues.cluster_queues.values() for key in queue.quotas}
    workloads: defaultdict[LeafKey, dict[str, Workload]] = defaultdict(dict)
    for workload, placed in placement.placed:
        for pods in placed:
            workloads[pods.leaf][workload.uid] = workload

    capacities = []
    for name, flavor in sorted(queues.flavors.items()):
        if flavor.topology and (domains := placement.domains(name)):
            on_nodes = {r for leaf in domains.by_depth[-1] for node in leaf.nodes for r in node.allocatable}
            resources = {resource for resource, flavor_name in with_quota if flavor_name == name}
            # Quota may be in a resource that no node has, such as credits. The nodes' devices are what runs out then.
            counted = tuple(sorted((resources & on_nodes) | set(filter(is_device, on_nodes)) or resources))
            root = _CapacityCounter(placement, nodes, flavor, domains, counted, workloads).root()
            capacities.append(
                FlavorCapacity(name, flavor.topology, domains.levels, counted, root, placement.is_complete)
            )
    return capacities


@dataclass
class _CapacityCounter:
    """Counts one flavor's domains, from the nodes up."""

    placement: ClusterPlacement
    nodes: Nodes
    flavor: ResourceFlavor
    domains: FlavorDomains
    resources: tuple[str, ...]
    workloads: Mapping[LeafKey, Mapping[str, Workload]]

    def __post_init__(self) -> None:
        self._eligible = self.domains.eligible(NodeRules(tolerations=self.flavor.tolerations))

    def root(self) -> DomainCapacity:
        children = tuple(map(self._domain, self.domains.root.children))
        unlabelled = self._lowest(Domain(0, ('',), None, nodes=sorted(self.domains.unlabelled, key=lambda n: n.name)))
        return self._sum(self.flavor.name, None, (*children, unlabelled), children)

    def _domain(self, domain: Domain) -> DomainCapacity:
        if not domain.children:
            return self._lowest(domain)
        children = tuple(map(self._domain, domain.children))
        return self._sum(domain.values[-1], self.domains.levels[len(domain.values) - 1], children, children)

    def _lowest(self, leaf: Domain) -> DomainCapacity:
        usage = self.placement.usage
        takes_pods = leaf in self._eligible and usage.free(leaf, PODS) > 0
        placed = usage.used.get(leaf.key, {})
        total, free, held, outside, unusable = {}, {}, {}, {}, {}
        for resource in self.resources:
            allocatable = taken = 0
            for node in leaf.nodes:
                allocatable += node.allocatable.get(resource, 0)
                taken += self.nodes.other_use.get(node.name, {}).get(resource, 0)
            total[resource] = allocatable
            free[resource] = usage.free(leaf, resource) if takes_pods else 0
            held[resource] = min(placed.get(resource, 0), allocatable)
            outside[resource] = min(taken, allocatable - held[resource])
            unusable[resource] = max(allocatable - free[resource] - held[resource] - outside[resource], 0)
        workloads = self.workloads.get(leaf.key, {}).values()
        return DomainCapacity(
            name=leaf.values[-1],
            level=self.domains.levels[-1],
            nodes=len(leaf.nodes),
            unusable_nodes={node.name: reason for node in leaf.nodes if (reason := self._why_unusable(node, leaf))},
            total=total,
            free=free,
            held=held,
            outside_kueue=outside,
            unusable=unusable,
            workloads=tuple(sorted(workloads, key=lambda workload: (workload.namespace, workload.name))),
            device_holders=tuple(pod for node in leaf.nodes for pod in self.nodes.device_holders.get(node.name, ())),
        )

    def _why_unusable(self, node: Node, leaf: Domain) -> UnusableReason | None:
        if not leaf.key:
            return UnusableReason.MISSING_LABEL
        if not node.ready:
            return UnusableReason.NOT_READY
        if node.cordoned:
            return UnusableReason.CORDONED
        return None if leaf in self._eligible else UnusableReason.TAINTED

    def _sum(
        self, name: str, level: str | None, parts: tuple[DomainCapacity, ...], children: tuple[DomainCapacity, ...]
    ) -> DomainCapacity:
        def added(figures: list[ByResource]) -> ByResource:
            return {resource: sum([figure[resource] for figure in figures]) for resource in self.resources}

        return DomainCapacity(
            name=name,
            level=level,
            nodes=sum(part.nodes for part in parts),
            unusable_nodes={node: reason for part in parts for node, reason in part.unusable_nodes.items()},
            total=added([part.total for part in parts]),
            free=added([part.free for part in parts]),
            held=added([part.held for part in parts]),
            outside_kueue=added([part.outside_kueue for part in parts]),
            unusable=added([part.unusable for part in parts]),
            children=children,
        )
