"""What a job asks of one ClusterQueue, worked out once for all equal jobs."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ...model.pod_sets import TopologyRequest
from ...model.queues import ClusterQueue, PreemptionPolicy, Queues
from ..quota.tree import CohortTree
from ..quota.usage import Charges
from ..topology.placement import PodsToPlace
from ..topology.room import PodShape, footprint
from .matching import delays_placement, has_topology, topology_fault
from .obstacles import (
    InvalidTopologyRequest,
    TopologyFault,
)
from .shape import Counts, JobShape


class Option(NamedTuple):
    """A flavor that could serve a `GroupOptions`, and what it would be charged."""

    flavor: str
    charges: Charges


class GroupOptions(NamedTuple):
    """A `GroupRequest`, with the accounts of one ClusterQueue for each flavor that could serve it."""

    pod_sets: tuple[int, ...]
    resources: tuple[str, ...]
    options: tuple[Option, ...]


class PlacementNeed(NamedTuple):
    """Pods that need room in a flavor's topology, and the positions of the pod sets that they belong to."""

    pod_sets: tuple[int, ...]
    flavor: str
    pods: PodsToPlace


class Demand:
    """A job's shape, bound to the accounts of one ClusterQueue. It holds for every state of the queue's tree."""

    def __init__(self, queues: Queues, tree: CohortTree, cluster_queue: str, shape: JobShape) -> None:
        self.cluster_queue, self.shape = cluster_queue, shape
        self.full, self.smallest = shape.full, shape.smallest
        self.flavors, self.is_placed = shape.flavors, shape.is_placed
        self.tree, self.member = tree, tree.members[cluster_queue]
        self.queue: ClusterQueue = queues.cluster_queues[cluster_queue]
        self._queues = queues
        self._needs: dict[Counts, tuple[GroupOptions, ...]] = {}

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

    def needs(self, counts: Counts) -> tuple[GroupOptions, ...]:
        """What the job needs with so many pods, in the order in which Kueue assigns flavors."""
        if counts not in self._needs:
            self._needs[counts] = tuple(
                GroupOptions(positions, tuple(amounts), tuple([self._option(flavor, amounts) for flavor in flavors]))
                for positions, amounts, flavors, _ in self.shape.requested_at(counts)
            )
        return self._needs[counts]

    def placement_needs(self, counts: Counts, chosen: Sequence[Option]) -> list[PlacementNeed] | InvalidTopologyRequest:
        """The pods that Kueue must place, given the flavor that was chosen for each need."""
        result = []
        for group in self.shape.pod_set_groups if self.is_placed else ():
            positions = tuple(position for position in group if counts[position])
            if not positions or not (self.shape.always_placed or self.shape.pod_sets[positions[0]].topology):
                continue
            flavors = {o.flavor for need, o in zip(self.needs(counts), chosen, strict=True) if need.pod_sets == group}
            if not flavors <= self._queues.flavors.keys():
                continue  # Without the flavor, nothing is known of its topology.
            placing = [flavor for flavor in flavors if has_topology(flavor, self._queues)]
            if len(placing) != 1:
                fault = TopologyFault.SEVERAL_TOPOLOGY_FLAVORS if placing else TopologyFault.NO_TOPOLOGY_FLAVOR
                return InvalidTopologyRequest(self.shape.pod_sets[positions[0]].name, fault)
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
        pod_set = self.shape.pod_sets[workers]
        request = pod_set.topology or TopologyRequest()
        rules = pod_set.node_rules.tolerating(self._queues.flavors[flavor].tolerations)
        shape = PodShape(footprint(pod_set.requests), rules, request.slices)
        leader = footprint(self.shape.pod_sets[others[0]].requests) if others else None
        return PodsToPlace(pod_set.name, counts[workers], shape, request, leader)

    def _option(self, flavor: str, amounts: dict[str, int]) -> Option:
        account = self.member.account
        return Option(flavor, tuple([(account((resource, flavor)), amount) for resource, amount in amounts.items()]))


def merged(options: Sequence[Option]) -> Charges:
    """Add up the charges of several options, by account."""
    if len(options) == 1:
        return options[0].charges
    total = dict.fromkeys((account for option in options for account, _ in option.charges), 0)
    for option in options:
        for account, amount in option.charges:
            total[account] += amount
    return tuple(total.items())
