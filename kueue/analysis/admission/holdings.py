"""Who holds what in one cohort tree."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...model.workload import Workload
from ..order import effective_priority, queued_at
from ..quota.tree import CohortTree
from ..quota.usage import Charges, QuotaUsage
from ..topology.placement import ClusterPlacement, Placement, has_room, place
from ..topology.room import NodeUsage, PlacedPods
from .demand import PlacementNeed


@dataclass(slots=True, eq=False)
class Grant:
    """The quota and the room on nodes that one job holds. `workload` may be None for a job admitted in a simulation."""

    cluster_queue: str
    charges: Charges
    priority: int
    reserved_at: float
    queued_at: float
    pods: tuple[PlacedPods, ...] = ()
    workload: Workload | None = None

    @property
    def flavors(self) -> frozenset[str]:
        return frozenset(account.key[1] for account, _ in self.charges)


class RunningJobs:
    """The grants of a view's Workloads, made for a ClusterQueue when it is first asked for."""

    def __init__(self, tree: CohortTree, placement: ClusterPlacement) -> None:
        self._tree, self._placement = tree, placement
        self._by_queue: dict[str, dict[str, Grant]] = {}

    def of(self, cluster_queue: str) -> dict[str, Grant]:
        """The grants by their Workload's UID."""
        if cluster_queue not in self._by_queue:
            holding = self._placement.view.holding(cluster_queue)
            self._by_queue[cluster_queue] = {workload.uid: self._grant(cluster_queue, workload) for workload in holding}
        return self._by_queue[cluster_queue]

    def _grant(self, cluster_queue: str, workload: Workload) -> Grant:
        account = self._tree.members[cluster_queue].account
        return Grant(
            cluster_queue,
            tuple([(account((resource, flavor)), milli) for resource, flavor, milli in workload.amounts if flavor]),
            effective_priority(workload),
            workload.reserved_at or 0,
            queued_at(workload),
            self._placement.pods_of(workload) if self._placement.view.nodes else (),
            workload,
        )


class Holdings:
    """The use of one tree's quota and of the nodes, with the jobs behind it. It belongs to whoever made it.

    It reads the node usage that it is given until `own_nodes` is called, and must undo any change to it until then.
    Most questions never touch the nodes, and the usage of thousands of them is costly to add up or to copy.
    """

    def __init__(
        self, quota: QuotaUsage, placement: ClusterPlacement, running: RunningJobs, nodes: NodeUsage | None = None
    ) -> None:
        self.quota, self.placement, self.running = quota, placement, running
        self._nodes = nodes
        self._owns_nodes = False
        self._grants: dict[str, dict[Grant, None]] = {}  # Each is used as an ordered set.

    @property
    def nodes(self) -> NodeUsage:
        return self._nodes or self.placement.usage

    def own_nodes(self) -> NodeUsage:
        if not self._owns_nodes:
            self._nodes, self._owns_nodes = self.nodes.copy(), True
        return self.nodes

    def copy(self) -> 'Holdings':
        other = Holdings(self.quota.copy(), self.placement, self.running, self._nodes)
        other._grants = {name: grants.copy() for name, grants in self._grants.items()}
        self._owns_nodes = False  # Both share the node usage now, and each copies it before its next change.
        return other

    def emptied(self, quota: QuotaUsage | None = None) -> 'Holdings':
        """Return holdings in which Kueue has admitted nothing. They are for asking what fits, and not for victims."""
        return Holdings(quota or QuotaUsage(), self.placement, self.running, self.placement.empty)

    def grants(self, cluster_queue: str) -> Collection[Grant]:
        return self._grants_of(cluster_queue)

    def hold(self, grant: Grant) -> None:
        self._grants_of(grant.cluster_queue)[grant] = None
        self.quota.add(grant.charges)
        if grant.pods:
            self.own_nodes().add(grant.pods)

    def release(self, grant: Grant) -> None:
        """Raises KeyError for a grant that is not held."""
        del self._grants_of(grant.cluster_queue)[grant]
        self.quota.add(grant.charges, -1)
        if grant.pods:
            self.own_nodes().add(grant.pods, -1)

    def first_without_room(self, needs: Sequence[PlacementNeed]) -> PlacementNeed | None:
        """Place the pods in turn, and return the first that do not fit. Those in unknown domains always fit."""
        if not needs or self.placement.view.nodes is None:
            return None
        return self.nodes.memo.get(('first without room', *needs), lambda: self._first_without_room(needs))

    def place(self, needs: Sequence[PlacementNeed]) -> list[Placement | None]:
        """Return where the pods of each need would go, up to the first that do not fit. None is for unknown domains."""
        if not needs or self.placement.view.nodes is None:
            return [None] * len(needs)
        return self.nodes.memo.get(('placements', *needs), lambda: self._place(needs))

    def _first_without_room(self, needs: Sequence[PlacementNeed]) -> PlacementNeed | None:
        *earlier, last = needs
        placements = self.place(earlier)
        if len(placements) < len(earlier):
            return earlier[len(placements)]
        domains = self.placement.domains(last.flavor)
        with self.nodes.assuming(placed_pods(placements)):
            return None if domains is None or has_room(last.pods, domains, self.nodes) else last

    def _place(self, needs: Sequence[PlacementNeed]) -> list[Placement | None]:
        placements: list[Placement | None] = []
        for need in needs:
            placement = None
            if domains := self.placement.domains(need.flavor):
                with self.nodes.assuming(placed_pods(placements)):
                    placement = place(need.pods, domains, self.nodes)
                if placement is None:
                    break
            placements.append(placement)
        return placements

    def _grants_of(self, cluster_queue: str) -> dict[Grant, None]:
        grants = self._grants.get(cluster_queue)
        if grants is None:
            grants = self._grants[cluster_queue] = dict.fromkeys(self.running.of(cluster_queue).values())
        return grants


def placed_pods(placements: Sequence[Placement | None]) -> tuple[PlacedPods, ...]:
    return tuple(pods for placement in placements if placement for pods in placement.pods)
