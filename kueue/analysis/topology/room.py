"""What Kueue has placed in each lowest domain, and how many more pods of a given shape fit in every domain."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ...model.amounts import MILLI, Amounts
from ...model.memo import Memo
from ...model.nodes import PODS
from ...model.pod_sets import SliceConstraint
from ...model.selectors import NodeRules
from .domains import Domain, FlavorDomains, LeafKey

# What one pod takes of each resource on a node.
Footprint = tuple[tuple[str, int], ...]

_NOTHING: Mapping[str, int] = {}
# A list of changes that is this long is dropped, along with the counts that it would bring up to date.
_MOST_CHANGES = 20_000


def footprint(requests: Amounts) -> Footprint:
    """Kueue places pods by their templates' requests, whatever it charges against quota."""
    return (*((resource, milli) for resource, _, milli in requests), (PODS, MILLI))


class PlacedPods(NamedTuple):
    """Identical pods in one lowest domain."""

    leaf: LeafKey
    footprint: Footprint
    pods: int


class PodShape(NamedTuple):
    """All that decides how many pods fit in a domain."""

    footprint: Footprint
    rules: NodeRules
    slices: tuple[SliceConstraint, ...] = ()


class PodCounts:
    """How many pods of one shape fit in each domain of a flavor, by the domain's index.

    `fitting` is what counts. It is `unsliced` rounded down to whole slices, at the levels that have slices.
    """

    def __init__(self, domains: FlavorDomains, shape: PodShape) -> None:
        self.domains, self.shape = domains, shape
        self.eligible = domains.eligible(shape.rules)
        self.slice_sizes = [1] * len(domains.by_depth)
        for level, size in shape.slices:
            self.slice_sizes[domains.depth(level)] = size
        self.unsliced = [0] * domains.size
        self.fitting = [0] * domains.size
        self.changes_seen = 0

    def count_all(self, used: Mapping[LeafKey, Mapping[str, int]]) -> None:
        for leaf in self.eligible:
            self.unsliced[leaf.index] = pods_that_fit(self.shape.footprint, leaf, used)
        for size, domains in zip(reversed(self.slice_sizes), reversed(self.domains.by_depth), strict=True):
            for domain in domains:
                pods = self.fitting[domain.index] = self.unsliced[domain.index] // size * size
                if domain.parent:
                    self.unsliced[domain.parent.index] += pods

    def recount(self, key: LeafKey, used: Mapping[LeafKey, Mapping[str, int]]) -> None:
        """Bring one lowest domain up to date, and the domains above it."""
        domain = self.domains.leaves.get(key)
        if domain is None or domain not in self.eligible:
            return
        change = pods_that_fit(self.shape.footprint, domain, used) - self.unsliced[domain.index]
        while domain and change:
            index, size = domain.index, self.slice_sizes[len(domain.values)]
            self.unsliced[index] += change
            change = self.unsliced[index] // size * size - self.fitting[index]
            self.fitting[index] += change
            domain = domain.parent


class NodeUsage:
    """What the pods that Kueue has placed take in each lowest domain. It belongs to whoever made or copied it.

    A search for victims asks for the same counts after each of many small changes, so counts are kept, and only the
    domains that changed are counted again.
    """

    def __init__(self, used: Mapping[LeafKey, Mapping[str, int]] | None = None) -> None:
        # The inner mappings are shared between copies, so they are replaced and never changed.
        self.used = dict(used or {})
        self._changes: list[LeafKey] = []
        self._counts: dict[tuple[FlavorDomains, PodShape], PodCounts] = {}
        self.memo = Memo()  # It lasts until the next change. Jobs of one shape ask the same in hundreds of queues.

    def copy(self) -> 'NodeUsage':
        return NodeUsage(self.used)

    def add(self, placed: Sequence[PlacedPods], sign: int = 1) -> None:
        """Add the pods, or take them away if `sign` is -1."""
        if placed:
            self.memo = Memo()
        for leaf, each, pods in placed:
            used = self.used[leaf] = dict(self.used.get(leaf, _NOTHING))
            for resource, amount in each:
                used[resource] = used.get(resource, 0) + sign * pods * amount
            if self._counts:
                self._changes.append(leaf)
        if len(self._changes) > _MOST_CHANGES:
            self._changes.clear()
            self._counts.clear()

    @contextmanager
    def assuming(self, placed: Sequence[PlacedPods]) -> Iterator[None]:
        """Add the pods for the length of a block."""
        memo = self.memo
        self.add(placed)
        try:
            yield
        finally:
            self.add(placed, -1)
            self.memo = memo

    def counts(self, domains: FlavorDomains, shape: PodShape) -> PodCounts:
        """Return counts that are right until the next change."""
        counts = self._counts.get((domains, shape))
        if counts is None:
            counts = self._counts[domains, shape] = PodCounts(domains, shape)
            counts.count_all(self.used)
        else:
            for key in set(self._changes[counts.changes_seen :]):
                counts.recount(key, self.used)
        counts.changes_seen = len(self._changes)
        return counts

    def free(self, leaf: Domain, resource: str) -> int:
        return max(leaf.capacity.get(resource, 0) - self.used.get(leaf.key, _NOTHING).get(resource, 0), 0)


def pods_that_fit(each: Footprint, leaf: Domain, used: Mapping[LeafKey, Mapping[str, int]]) -> int:
    capacity, taken = leaf.capacity, used.get(leaf.key, _NOTHING)
    return max(min([(capacity.get(resource, 0) - taken.get(resource, 0)) // amount for resource, amount in each]), 0)
