"""Where Kueue would put the pods of a pod set, by its default algorithms."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ...model.pod_sets import TopologyMode, TopologyRequest
from ...model.workload import Workload
from ...state.view import ClusterView
from ..quota.figures import ClusterQuota
from .domains import Domain, FlavorDomains, flavor_domains, leaf_key
from .room import Footprint, NodeUsage, PlacedPods, PodCounts, PodShape, footprint, pods_that_fit


class PodsToPlace(NamedTuple):
    """Pods that Kueue places in one go: those of a pod set, and the single leader of its group if it has one."""

    pod_set: str
    pods: int
    shape: PodShape
    request: TopologyRequest
    leader: Footprint | None = None

    @property
    def required_level(self) -> str | None:
        """The level at which one domain must hold all the pods. With None, they may spread over the flavor."""
        return self.request.level if self.request.mode is TopologyMode.REQUIRED else None

    @property
    def pods_to_place(self) -> int:
        """Kueue places whole slices only."""
        size = self.shape.slices[0].size if self.shape.slices else 1
        return self.pods // size * size


class Placement(NamedTuple):
    """Where a group of pods would go, and the label values of the narrowest domain that holds them all."""

    pods: tuple[PlacedPods, ...]
    domain: tuple[str, ...]


def place(group: PodsToPlace, domains: FlavorDomains, usage: NodeUsage) -> Placement | None:
    """Return where the pods would go, or None if there is no room. `usage` is left as it was."""
    counts, needed = usage.counts(domains, group.shape), group.pods_to_place
    with_room = _domains_with_room(group, counts)
    if group.leader is None:
        tightest = next(with_room, None)
        return _placement(group, _spread(group, counts, tightest)) if tightest else None
    for domain in list(with_room):  # The counts change as the leader is tried here and there.
        for leaf in domain.leaves():
            if leaf in counts.eligible and pods_that_fit(group.leader, leaf, usage.used):
                with usage.assuming([PlacedPods(leaf.key, group.leader, 1)]):
                    counts = usage.counts(domains, group.shape)
                    if counts.fitting[domain.index] >= needed:
                        return _placement(group, _spread(group, counts, domain), leaf)
    return None


def has_room(group: PodsToPlace, domains: FlavorDomains, usage: NodeUsage) -> bool:
    """Whether `place` would succeed, which is far cheaper to know than where."""
    if group.leader:
        return place(group, domains, usage) is not None
    fitting, needed = usage.counts(domains, group.shape).fitting, group.pods_to_place
    candidates = domains.by_depth[domains.depth(group.required_level)]
    return fitting[domains.root.index] >= needed and any(fitting[domain.index] >= needed for domain in candidates)


def _domains_with_room(group: PodsToPlace, counts: PodCounts) -> Iterator[Domain]:
    """Yield the domains that could hold all the pods, the tightest first.

    A preferred level gives way to ever wider ones. Unconstrained pods go to one lowest domain if any has room, and
    pods that only ask for slices to one widest domain.
    """
    domains, (mode, level, slices) = counts.domains, group.request
    if mode is TopologyMode.UNCONSTRAINED:
        depths: Sequence[int] = (1 if slices else len(domains.levels), 0)
    elif mode is TopologyMode.PREFERRED:
        depths = range(domains.depth(level), -1, -1)
    else:
        depths = (domains.depth(level),)
    fitting, needed = counts.fitting, group.pods_to_place
    if fitting[domains.root.index] >= needed:
        for depth in depths:
            with_room = [domain for domain in domains.by_depth[depth] if fitting[domain.index] >= needed]
            yield from sorted(with_room, key=lambda domain: (fitting[domain.index], counts.unsliced[domain.index]))


def _spread(group: PodsToPlace, counts: PodCounts, within: Domain) -> list[tuple[Domain, int]]:
    """Share the pods out among the lowest domains of one that has room, a level at a time."""
    fills_gaps = group.request.mode is TopologyMode.UNCONSTRAINED
    domains, slices = counts.domains, group.shape.slices
    if fills_gaps and not slices:
        return _share_out(group.pods_to_place, list(within.leaves()), counts, fills_gaps)
    slice_depth = domains.depth(slices[0].level) if slices else len(domains.levels)
    chosen = [(within, group.pods_to_place)]
    for depth in range(len(within.values) + 1, len(domains.levels) + 1):
        if depth <= slice_depth:
            children = [child for domain, _ in chosen for child in domain.children]
            chosen = _share_out(group.pods_to_place, children, counts, fills_gaps)
        else:  # Slices have their domains by now. Their pods stay in them, and always fill gaps first.
            chosen = [part for domain, pods in chosen for part in _share_out(pods, domain.children, counts, True)]
    return chosen


def _share_out(pods: int, candidates: list[Domain], counts: PodCounts, fills_gaps: bool) -> list[tuple[Domain, int]]:
    """Fill the emptiest domains, or with `fills_gaps` the fullest, and give the rest to the tightest with room."""
    fitting = counts.fitting
    ordered = [domain for domain in candidates if fitting[domain.index]]
    direction = 1 if fills_gaps else -1
    ordered.sort(key=lambda domain: (direction * fitting[domain.index], counts.unsliced[domain.index]))
    chosen = []
    for position, domain in enumerate(ordered):
        if fitting[domain.index] >= pods:
            with_room = (other for other in ordered[position:] if fitting[other.index] >= pods)
            chosen.append((min(with_room, key=lambda other: fitting[other.index]), pods))
            break
        chosen.append((domain, fitting[domain.index]))
        pods -= fitting[domain.index]
    return chosen


def _placement(group: PodsToPlace, workers: list[tuple[Domain, int]], leader: Domain | None = None) -> Placement:
    placed = [PlacedPods(leaf.key, group.shape.footprint, pods) for leaf, pods in workers]
    paths = [leaf.values for leaf, _ in workers]
    if leader and group.leader:
        placed.append(PlacedPods(leader.key, group.leader, 1))
        paths.append(leader.values)
    common: list[str] = []
    for values in zip(*paths, strict=True):
        if len(set(values)) > 1:
            break
        common.append(values[0])
    return Placement(tuple(placed), tuple(common))


class ClusterPlacement:
    """The domains of a view's flavors and the pods placed in them, worked out when first asked for."""

    def __init__(self, view: ClusterView, quota: ClusterQuota) -> None:
        self.view, self._quota = view, quota
        self.empty = NodeUsage()
        self._domains: dict[tuple[str, bool], FlavorDomains | None] = {}

    def domains(self, flavor_name: str, ideal: bool = False) -> FlavorDomains | None:
        """Return None if the flavor has no topology, or if that or the nodes were not read."""
        if (flavor_name, ideal) not in self._domains:
            queues, nodes, domains = self.view.queues, self.view.nodes, None
            flavor = queues.flavors.get(flavor_name)
            if flavor and nodes and (topology := queues.topologies.get(flavor.topology or '')):
                domains = flavor_domains(flavor, topology.levels, nodes, ideal)
            self._domains[flavor_name, ideal] = domains
        return self._domains[flavor_name, ideal]

    def pods_of(self, workload: Workload) -> tuple[PlacedPods, ...]:
        """Where Kueue has placed a Workload's pods. Those that have ended keep their room until the job does."""
        placed: list[PlacedPods] = []
        for assignment in workload.assignments:
            if assignment.domains and assignment.levels:
                requests = next((p.requests for p in workload.pod_sets if p.name == assignment.name), ())
                flavor = next((f for _, f, _ in assignment.usage if f in self._topology_flavors), None) or ''
                each = footprint(requests)
                for values, pods in assignment.domains:
                    placed.append(PlacedPods(leaf_key(flavor, assignment.levels, values), each, pods))
        return tuple(placed)

    @cached_property
    def placed(self) -> list[tuple[Workload, tuple[PlacedPods, ...]]]:
        """Every Workload that holds room on the nodes, with its pods."""
        holding = (workload for name in self.view.cluster_queues_in_use() for workload in self.view.holding(name))
        return [(workload, pods) for workload in holding if (pods := self.pods_of(workload))]

    @cached_property
    def usage(self) -> NodeUsage:
        """What is placed now. The caller must undo any change that it makes, or work on a copy."""
        usage = NodeUsage()
        for _, pods in self.placed:
            usage.add(pods)
        return usage

    @cached_property
    def is_complete(self) -> bool:
        """Whether all Workloads that could hold room on the nodes are in sight."""
        queues = self.view.queues.cluster_queues.values()
        placing = (queue.name for queue in queues if not self._topology_flavors.isdisjoint(queue.flavors))
        return self.view.sees_all_workloads or (bool(queues) and all(map(self._quota.sees_all_holders, placing)))

    @cached_property
    def _topology_flavors(self) -> frozenset[str]:
        return frozenset(name for name, flavor in self.view.queues.flavors.items() if flavor.topology)
