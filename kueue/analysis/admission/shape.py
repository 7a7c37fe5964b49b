"""A job's pod sets matched against resource groups, worked out once for all queues that have the same groups."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...model.amounts import MILLI
from ...model.nodes import PODS, is_device
from ...model.pod_sets import PodSet
from ...model.queues import Queues, ResourceGroup
from .matching import flavor_mismatch, places_every_job
from .obstacles import FlavorMismatch, Mismatch, NoMatchingFlavor, Obstacle, RequestAboveLimit, ResourceNotCovered

Counts = tuple[int, ...]  # The number of pods of each pod set.


class GroupRequest(NamedTuple):
    """What a group of pod sets asks of one resource group. One of the `flavors` must serve all of it."""

    pod_sets: tuple[int, ...]  # Positions in the job. A pod set that is in no group is a group of its own.
    amounts: dict[str, int]  # Devices come first, since they usually run out first.
    flavors: tuple[str, ...]  # Those that match, in the order that Kueue tries them.
    mismatches: tuple[FlavorMismatch, ...]


class JobShape:
    """What a job asks of each resource group, whatever the quota. With an `obstacle`, no quota could let it in."""

    def __init__(
        self,
        queues: Queues,
        resource_groups: tuple[ResourceGroup, ...],
        pod_sets: tuple[PodSet, ...],
        ruled_out: frozenset[str],
    ) -> None:
        self.pod_sets = pod_sets
        self._queues, self._resource_groups, self._ruled_out = queues, resource_groups, ruled_out
        self._covered = {resource for group in resource_groups for resource in group.resources}
        self._requests: dict[Counts, tuple[GroupRequest, ...]] = {}

        groups: dict[str | int, list[int]] = {}
        for position, pod_set in enumerate(pod_sets):
            groups.setdefault(pod_set.group or position, []).append(position)
        self.pod_set_groups = [tuple(positions) for positions in groups.values()]

        self.full: Counts = tuple(pod_set.needed for pod_set in pod_sets)
        self.smallest: Counts = tuple(min(p.needed, max(p.min_count or p.needed, 1)) for p in pod_sets)
        self.always_placed = places_every_job(resource_groups, queues)
        self.is_placed = self.always_placed or any(pod_set.topology for pod_set in pod_sets)
        # These are the flavors that the job may use.
        self.flavors = frozenset(flavor for request in self.requested_at(self.full) for flavor in request.flavors)
        self.obstacle: Obstacle | None = next(self._obstacles(), None)

    def requested_at(self, counts: Counts) -> tuple[GroupRequest, ...]:
        """What the job asks for with so many pods, in the order in which Kueue assigns flavors."""
        if counts not in self._requests:
            self._requests[counts] = tuple(self._work_out_requested_at(counts))
        return self._requests[counts]

    def charged(self, position: int, pods: int) -> dict[str, int]:
        """What so many pods of one pod set cost in quota."""
        pod_set = self.pod_sets[position]
        each = pod_set.requests if pod_set.charged is None else pod_set.charged
        amounts = {resource: milli * pods for resource, _, milli in each}
        if PODS in self._covered:
            amounts[PODS] = pods * MILLI
        return amounts if pods else {}

    def _work_out_requested_at(self, counts: Counts) -> Iterator[GroupRequest]:
        for positions in self.pod_set_groups:
            total: Counter[str] = Counter()
            for position in positions:
                total.update(self.charged(position, counts[position]))
            ordered = sorted(total, key=lambda resource: (not is_device(resource), resource))
            for group in self._resource_groups:
                if amounts := {resource: total[resource] for resource in ordered if resource in group.resources}:
                    mismatches = {name: self._mismatch(positions, name, group) for name in group.flavors}
                    flavors = tuple(name for name, mismatch in mismatches.items() if mismatch is None)
                    yield GroupRequest(positions, amounts, flavors, tuple(filter(None, mismatches.values())))

    def _mismatch(self, positions: tuple[int, ...], name: str, group: ResourceGroup) -> FlavorMismatch | None:
        if flavor := self._queues.flavors.get(name):
            for position in positions:
                if found := flavor_mismatch(self.pod_sets[position], flavor, group, self._queues, self.always_placed):
                    return found
        return FlavorMismatch(name, Mismatch.RULED_OUT) if name in self._ruled_out else None

    def _obstacles(self) -> Iterator[Obstacle]:
        for pod_set in self.pod_sets:
            if pod_set.over_limit:
                yield RequestAboveLimit(pod_set.name, pod_set.over_limit)
        for position, pod_set in enumerate(self.pod_sets):
            for resource in sorted(self.charged(position, pod_set.needed).keys() - self._covered):
                yield ResourceNotCovered(pod_set.name, resource)
        for positions, amounts, flavors, mismatches in self.requested_at(self.full):
            if not flavors:
                yield NoMatchingFlavor(self.pod_sets[positions[0]].name, next(iter(amounts)), mismatches)
