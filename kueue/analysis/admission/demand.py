"""What a job asks of one ClusterQueue, worked out once for all equal jobs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from ...model.amounts import MILLI
from ...model.nodes import PODS, is_device
from ...model.pod_sets import PodSet, TopologyRequest
from ...model.queues import ClusterQueue, PreemptionPolicy, Queues, ResourceGroup
from ..quota.tree import CohortTree
from ..quota.usage import Charges
from ..topology.placement import PodsToPlace
from ..topology.room import PodShape, footprint
from .matching import delays_placement, flavor_mismatch, has_topology, places_every_job, topology_fault
from .obstacles import (
    FlavorMismatch,
    InvalidTopologyRequest,
    Mismatch,
    NoMatchingFlavor,
    Obstacle,
    RequestAboveLimit,
    ResourceNotCovered,
    TopologyFault,
)

Counts = tuple[int, ...]  # The number of pods of each pod set.


class Option(NamedTuple):
    """A flavor that could serve a `Need`, and what it would be charged."""

    flavor: str
    charges: Charges


class Need(NamedTuple):
    """What a group of pod sets asks of one resource group. One flavor must serve all of it."""

    pod_sets: tuple[int, ...]  # Positions in the job. A pod set that is in no group is a group of its own.
    resources: tuple[str, ...]
    options: tuple[Option, ...]  # In the order that Kueue tries them.


class PlacementNeed(NamedTuple):
    """Pods that need room in a flavor's topology, and the positions of the pod sets that they belong to."""

    pod_sets: tuple[int, ...]
    flavor: str
    pods: PodsToPlace


class Demand:
    """A job's pod sets, matched against the flavors and accounts of a ClusterQueue.

    It depends only on the queues, so it holds for every state of their tree. If `obstacle` is set, no use of quota
    could let the job in.
    """

    def __init__(
        self, queues: Queues, tree: CohortTree, name: str, pod_sets: tuple[PodSet, ...], ruled_out: frozenset[str]
    ) -> None:
        self.tree, self.member, self.pod_sets = tree, tree.members[name], pod_sets
        self.queue: ClusterQueue = queues.cluster_queues[name]
        self.cluster_queue = name
        self._queues, self._ruled_out = queues, ruled_out
        self._always_placed = places_every_job(self.queue, queues)
        self._covered = {resource for group in self.queue.resource_groups for resource in group.resources}
        self._needs: dict[Counts, tuple[Need, ...]] = {}

        groups: dict[str | int, list[int]] = {}
        for position, pod_set in enumerate(pod_sets):
            groups.setdefault(pod_set.group or position, []).append(position)
        self._groups = [tuple(positions) for positions in groups.values()]

        self.full: Counts = tuple(pod_set.needed for pod_set in pod_sets)
        self.smallest: Counts = tuple(min(p.needed, max(p.min_count or p.needed, 1)) for p in pod_sets)
        self.is_placed = self._always_placed or any(pod_set.topology for pod_set in pod_sets)
        self.obstacle: Obstacle | None = next(self._obstacles(), None)

    @cached_property
    def flavors(self) -> frozenset[str]:
        """Those that the job may use."""
        return frozenset(option.flavor for need in self.needs(self.full) for option in need.options)

    @cached_property
    def may_preempt(self) -> bool:
        within, reclaim, _, _ = self.queue.preemption
        return within is not PreemptionPolicy.NEVER or (
            reclaim is not PreemptionPolicy.NEVER and bool(self.member.parent)
        )

    @cached_property
    def first_fit(self) -> tuple[Charges, ...] | None:
        """The job's whole charges for each choice of flavor, if Kueue simply takes the first choice that fits.

        That is so for most jobs, and it spares the forecast the general search. It is None for all others.
        """
        needs = self.needs(self.full)
        open_needs = [need for need in needs if len(need.options) > 1]
        compares_flavors = bool(open_needs) and not self.queue.fungibility.stop_when_borrowing
        if self.full != self.smallest or len(open_needs) > 1 or compares_flavors:
            return None
        fixed = [need.options[0] for need in needs if len(need.options) == 1]
        return tuple(merged([*fixed, option]) for option in open_needs[0].options) if open_needs else (merged(fixed),)

    def needs(self, counts: Counts) -> tuple[Need, ...]:
        """What the job needs with so many pods, in the order in which Kueue assigns flavors."""
        if counts not in self._needs:
            needs = []
            for positions, group, amounts in self._asked(counts):
                options = (
                    Option(flavor, tuple((self.member.account((r, flavor)), n) for r, n in amounts.items()))
                    for flavor in group.flavors
                    if self._mismatch(positions, flavor, group) is None
                )
                needs.append(Need(positions, tuple(amounts), tuple(options)))
            self._needs[counts] = tuple(needs)
        return self._needs[counts]

    def charged(self, position: int, pods: int) -> dict[str, int]:
        """What so many pods of one pod set cost in quota."""
        pod_set = self.pod_sets[position]
        each = pod_set.requests if pod_set.charged is None else pod_set.charged
        amounts = {resource: milli * pods for resource, _, milli in each}
        if PODS in self._covered:
            amounts[PODS] = pods * MILLI
        return amounts if pods else {}

    def placement_needs(self, counts: Counts, chosen: Sequence[Option]) -> list[PlacementNeed] | InvalidTopologyRequest:
        """The pods that Kueue must place, given the flavor that was chosen for each need."""
        result = []
        for group in self._groups if self.is_placed else ():
            positions = tuple(position for position in group if counts[position])
            if not positions or not (self._always_placed or self.pod_sets[positions[0]].topology):
                continue
            flavors = {o.flavor for need, o in zip(self.needs(counts), chosen, strict=True) if need.pod_sets == group}
            if not flavors <= self._queues.flavors.keys():
                continue  # Without the flavor, nothing is known of its topology.
            placing = [flavor for flavor in flavors if has_topology(flavor, self._queues)]
            if len(placing) != 1:
                fault = TopologyFault.SEVERAL_TOPOLOGY_FLAVORS if placing else TopologyFault.NO_TOPOLOGY_FLAVOR
                return InvalidTopologyRequest(self.pod_sets[positions[0]].name, fault)
            if delays_placement(self.queue, placing[0], self._queues):
                continue
            pods = self._pods_to_place(positions, counts, placing[0])
            topology = self._queues.topologies.get(self._queues.flavors[placing[0]].topology or '')
            if topology and (slice_fault := topology_fault(pods.request, topology.levels)):
                return InvalidTopologyRequest(pods.pod_set, slice_fault)
            result.append(PlacementNeed(positions, placing[0], pods))
        return result

    def _pods_to_place(self, positions: tuple[int, ...], counts: Counts, flavor: str) -> PodsToPlace:
        """In a group of two pod sets, the one with fewer pods is the leader. Kueue places it by the workers' rules."""
        workers, *others = sorted(positions, key=lambda position: -counts[position])
        pod_set = self.pod_sets[workers]
        request = pod_set.topology or TopologyRequest()
        rules = pod_set.node_rules.tolerating(self._queues.flavors[flavor].tolerations)
        shape = PodShape(footprint(pod_set.requests), rules, request.slices)
        leader = footprint(self.pod_sets[others[0]].requests) if others else None
        return PodsToPlace(pod_set.name, counts[workers], shape, request, leader)

    def _asked(self, counts: Counts) -> Iterator[tuple[tuple[int, ...], ResourceGroup, dict[str, int]]]:
        """Yield what each group of pod sets asks of each resource group. Devices come first, as they run out first."""
        for positions in self._groups:
            total: Counter[str] = Counter()
            for position in positions:
                total.update(self.charged(position, counts[position]))
            ordered = sorted(total, key=lambda resource: (not is_device(resource), resource))
            for group in self.queue.resource_groups:
                if amounts := {resource: total[resource] for resource in ordered if resource in group.resources}:
                    yield positions, group, amounts

    def _mismatch(self, positions: tuple[int, ...], name: str, group: ResourceGroup) -> FlavorMismatch | None:
        if flavor := self._queues.flavors.get(name):
            for position in positions:
                if found := flavor_mismatch(self.pod_sets[position], flavor, group, self._queues, self._always_placed):
                    return found
        return FlavorMismatch(name, Mismatch.RULED_OUT) if name in self._ruled_out else None

    def _obstacles(self) -> Iterator[Obstacle]:
        for pod_set in self.pod_sets:
            if pod_set.over_limit:
                yield RequestAboveLimit(pod_set.name, pod_set.over_limit)
        for position, pod_set in enumerate(self.pod_sets):
            for resource in sorted(self.charged(position, pod_set.needed).keys() - self._covered):
                yield ResourceNotCovered(pod_set.name, resource)
        if not all(need.options for need in self.needs(self.full)):
            for positions, group, amounts in self._asked(self.full):
                mismatches = tuple(filter(None, (self._mismatch(positions, name, group) for name in group.flavors)))
                if len(mismatches) == len(group.flavors):
                    yield NoMatchingFlavor(self.pod_sets[positions[0]].name, next(iter(amounts)), mismatches)


def merged(options: Sequence[Option]) -> Charges:
    """Add up the charges of several options, by account."""
    if len(options) == 1:
        return options[0].charges
    total = dict.fromkeys((account for option in options for account, _ in option.charges), 0)
    for option in options:
        for account, amount in option.charges:
            total[account] += amount
    return tuple(total.items())
