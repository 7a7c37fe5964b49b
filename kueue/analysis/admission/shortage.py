"""Finds the one obstacle to name for a job that is short of quota or of room on the nodes."""

from collections.abc import Sequence
from heapq import nsmallest

from ...model.nodes import PODS, is_device
from ...model.queues import QuotaKey
from ..quota.figures import ClusterQuota
from ..quota.tree import Account, CohortTree
from ..quota.usage import Charges, QuotaUsage
from ..topology.placement import has_room
from .assignment import AssignmentSearch
from .demand import Demand, GroupOptions, Option, PlacementNeed
from .holdings import Holdings, placed_pods
from .obstacles import (
    BorrowingLimit,
    ExceedsQuota,
    InvalidTopologyRequest,
    NoRoom,
    Obstacle,
    QueueAmount,
    QuotaInUse,
)
from .shape import Counts
from .victims import Preemptor

NAMED_HOLDERS = 3


class Shortages:
    """Explains failed searches in one tree. What it adds up over the whole tree is kept for the next job."""

    def __init__(self, tree: CohortTree, quota: ClusterQuota, holdings: Holdings) -> None:
        self._tree, self._quota, self._holdings = tree, quota, holdings
        self._usage = holdings.quota
        self._empty = holdings.emptied(quota.bounds(tree).best_empty)
        self._by_key: dict[QuotaKey, tuple[int, list[tuple[Account, int]], list[tuple[Account, int]]]] = {}

    def obstacle(self, demand: Demand, even_if_empty: bool, preemptor: Preemptor | None = None) -> Obstacle | None:
        """Judge the job at its smallest size, in the flavors that come closest. Quota goes before room.

        A job may fit in those and still fail, because Kueue picks a flavor or a size that does not work out, and
        never goes back. The obstacle is then the one in Kueue's pick, or else that of the full size.
        """
        holdings, needs = self._empty if even_if_empty else self._holdings, demand.needs(demand.smallest)
        options = [need.options if even_if_empty else self._possible_options(demand, need) for need in needs]
        obstacle = self._obstacle_among(options, demand, demand.smallest, even_if_empty)
        for counts in (demand.smallest, demand.full):
            if obstacle is None:
                options = [need.options for need in demand.needs(counts)]
                picked = AssignmentSearch(holdings, demand, preemptor).first_choices(counts)
                options[: len(picked)] = [(option,) for option in picked]
                obstacle = self._obstacle_among(options, demand, counts, even_if_empty)
        return obstacle

    def _obstacle_among(
        self, options_by_need: list[Sequence[Option]], demand: Demand, counts: Counts, even_if_empty: bool
    ) -> Obstacle | None:
        holdings = self._empty if even_if_empty else self._holdings
        chosen: list[Option] = []
        assumed: dict[Account, int] = {}
        for options in options_by_need:
            totals = [tuple((a, assumed.get(a, 0) + n) for a, n in option.charges) for option in options]
            fitting = next((i for i, total in enumerate(totals) if holdings.quota.fits(total)), None)
            if fitting is None:
                account, amount = _closest(holdings.quota, totals)
                if even_if_empty:
                    return _exceeds_quota(holdings.quota, account, amount)
                return self._quota_in_use(demand, account, amount)
            chosen.append(options[fitting])
            assumed.update(totals[fitting])
        placement_needs = demand.placement_needs(counts, chosen)
        if isinstance(placement_needs, InvalidTopologyRequest):
            return placement_needs
        if failed := holdings.first_without_room(placement_needs):
            question = 'no room', even_if_empty, *placement_needs
            earlier = placement_needs[: placement_needs.index(failed)]
            return holdings.nodes.memo.get(question, lambda: _no_room(holdings, earlier, failed, even_if_empty))
        return None

    def _possible_options(self, demand: Demand, need: GroupOptions) -> Sequence[Option]:
        """Leave out the flavors that could never serve the need, since the job does not wait for those."""
        if len(need.options) == 1:
            return need.options
        possible = []
        for option in need.options:
            chosen = [option if other is need else other.options[0] for other in demand.needs(demand.smallest)]
            placement_needs = demand.placement_needs(demand.smallest, chosen)
            if self._empty.quota.fits(option.charges) and not isinstance(placement_needs, InvalidTopologyRequest):
                own = [p for p in placement_needs if p.flavor == option.flavor and p.pod_sets[0] in need.pod_sets]
                if self._empty.first_without_room(own) is None:
                    possible.append(option)
        return possible or need.options

    def _quota_in_use(self, demand: Demand, account: Account, needed: int) -> QuotaInUse:
        usage, root = self._usage, self._tree.root
        available, used = max(usage.available(account), 0), usage.used[account]
        idle, borrowers, keepers = self._tree_totals(account.key)
        path = set(account.path())
        return QuotaInUse(
            resource=account.key[0],
            flavor=account.key[1],
            needed=needed,
            available=available,
            nominal=account.pool,
            used=used,
            lent=max(account.pool - used - available, 0),
            cohort=root.name if root.is_cohort else None,
            idle=idle,
            borrowing_limit=_binding_limit(usage, account),
            borrowers=_named(borrowers, path),
            keepers=_named(keepers, path),
            preemption=demand.queue.preemption,
        )

    def _tree_totals(self, key: QuotaKey) -> tuple[int, list[tuple[Account, int]], list[tuple[Account, int]]]:
        """Return what is idle, the queues that borrow most, and the members that keep most from the others."""
        if key not in self._by_key:
            usage = self._usage
            accounts = [member.accounts[key] for member in self._tree.root.subtree() if key in member.accounts]
            borrowed = [(a, usage.used[a] - a.pool) for a in accounts if usage.borrows(a) and not a.member.is_cohort]
            kept = [(account, usage.kept_unused(account)) for account in accounts if usage.kept_unused(account)]
            idle = max(usage.available(accounts[0]) + sum(amount for _, amount in kept), 0)
            enough = NAMED_HOLDERS + self._tree.root.height  # Those on the job's own path are left out later.
            self._by_key[key] = idle, _largest(borrowed, enough), _largest(kept, enough)
        return self._by_key[key]


def _largest(amounts: list[tuple[Account, int]], count: int) -> list[tuple[Account, int]]:
    return nsmallest(count, amounts, key=lambda entry: (-entry[1], entry[0].member.name))


def _named(amounts: list[tuple[Account, int]], left_out: set[Account]) -> tuple[QueueAmount, ...]:
    return tuple(QueueAmount(a.member.name, amount) for a, amount in amounts if a not in left_out)[:NAMED_HOLDERS]


def _closest(usage: QuotaUsage, alternatives: list[Charges]) -> tuple[Account, int]:
    """Of each flavor take the resource that is shortest, and of those the one that is least short."""

    def part_available(charge: tuple[Account, int]) -> float:
        return max(usage.available(charge[0]), 0) / charge[1]

    return max((min(charges, key=part_available) for charges in alternatives), key=part_available)


def _binding_limit(usage: QuotaUsage, account: Account) -> BorrowingLimit | None:
    """Return the lowest borrowing limit on the way to the root that holds back quota which is there to be had."""
    for step in account.path():
        limit = step.quota.borrowing_limit
        if step.parent is None or limit is None:
            continue
        if usage.available(step) < usage.kept_unused(step) + usage.available(step.parent):
            borrowed = max(usage.used[step] - step.pool, 0)
            return BorrowingLimit(step.member.name, step.member.is_cohort, limit, borrowed)
    return None


def _exceeds_quota(empty: QuotaUsage, account: Account, needed: int) -> ExceedsQuota:
    (resource, flavor), root = account.key, account.member.path[-1]
    cohort = root.name if root.is_cohort else None
    most = empty.available(account)
    return ExceedsQuota(resource, flavor, needed, most, account.pool, cohort, _binding_limit(empty, account))


def _no_room(holdings: Holdings, earlier: list[PlacementNeed], failed: PlacementNeed, even_if_empty: bool) -> NoRoom:
    """Describe the domain with most room for the pods that do not fit, once the earlier ones are placed."""
    pods, nodes, domains = failed.pods, holdings.nodes, holdings.placement.domains(failed.flavor)
    assert domains
    footprint = sorted(pods.shape.footprint, key=lambda entry: (not is_device(entry[0]), entry[0] == PODS))
    with nodes.assuming(placed_pods(holdings.place(earlier))):
        counts = nodes.counts(domains, pods.shape)
        candidates = domains.by_depth[domains.depth(pods.required_level)] or [domains.root]
        most = max(counts.fitting[domain.index] for domain in candidates)

        # A tie is common when no pod fits anywhere. The domain with most of the pods' devices then comes closest.
        tied = (domain for domain in candidates if counts.fitting[domain.index] == most)
        leaves = {domain: [leaf for leaf in domain.leaves() if leaf in counts.eligible] for domain in tied}
        best = max(leaves, key=lambda domain: sum(nodes.free(leaf, footprint[0][0]) for leaf in leaves[domain]))
        resource, per_pod = min(footprint, key=lambda e: sum(nodes.free(leaf, e[0]) // e[1] for leaf in leaves[best]))
        free = sum(nodes.free(leaf, resource) for leaf in leaves[best])

    ideal = holdings.placement.domains(failed.flavor, ideal=True) if even_if_empty else None
    slice_level, slice_size = pods.shape.slices[0] if pods.shape.slices else (None, None)
    leaders = 1 if pods.leader else 0
    return NoRoom(
        pod_set=pods.pod_set,
        flavor=failed.flavor,
        level=pods.required_level,
        pods=pods.pods + leaders,
        fitting_pods=min(most, pods.pods + leaders - 1),
        domain=best.values,
        resource=resource,
        per_pod=per_pod,
        free=free,
        eligible_nodes=sum(len(leaf.usable_nodes) for leaf in counts.eligible),
        slice_level=slice_level,
        slice_size=slice_size,
        even_if_empty=even_if_empty,
        fits_on_all_nodes=ideal is not None and has_room(pods, ideal, holdings.placement.empty),
    )
