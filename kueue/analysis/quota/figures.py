"""Quota figures for each ClusterQueue, cohort and tree of a view."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...model.amounts import LARGEST_AMOUNT
from ...model.queues import QueueKind, QuotaKey
from ...state.view import ClusterView
from .tree import Account, CohortTree, Member, cohort_forest
from .usage import QuotaUsage

_UNLIMITED = LARGEST_AMOUNT**2  # More than all queues together could ever hold or ask for.


class QuotaFigures(NamedTuple):
    """One resource in one flavor, at a ClusterQueue or a cohort. A figure is None if it could be wrong.

    `total_nominal` and `used` include all beneath a cohort. `available` is what a job could get now without
    preempting, `free` is the part of that which is the member's own, and `most` is what it could get if nothing ran.
    `lent` is its own unused quota that it cannot get because others hold it. The figures of two members overlap.
    """

    nominal: int
    borrowing_limit: int | None
    lending_limit: int | None
    total_nominal: int
    used: int
    borrowed: int
    lent: int | None
    available: int | None
    free: int | None
    most: int | None


@dataclass(frozen=True)
class QuotaNode:
    """A member of a tree with its figures. `share` is its weighted share as Kueue states it, under fair sharing."""

    name: str
    is_cohort: bool
    weight: float
    share: float | None
    figures: Mapping[QuotaKey, QuotaFigures]
    children: tuple['QuotaNode', ...]


class UsageBounds(NamedTuple):
    """A tree's use at its most and least favourable, given that its Cohort objects could say anything.

    `best_empty` is the most favourable case with nothing running. If the Cohorts are known, `worst` and `best` are
    both the plain use.
    """

    worst: QuotaUsage
    best: QuotaUsage
    best_empty: QuotaUsage


class ClusterQuota:
    """The quota of a view. Each tree is worked out when it is first asked for, by the thread that owns the view."""

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._forest = cohort_forest(view.queues)
        self._used: dict[str, Mapping[QuotaKey, int]] = {}
        self._usage: dict[CohortTree, QuotaUsage] = {}
        self._bounds: dict[CohortTree, UsageBounds] = {}
        self._reach: dict[str, tuple[dict[QuotaKey, int], dict[QuotaKey, int]]] = {}
        self.trees = self._forest.trees
        self.tree_of = self._forest.tree_of
        self.lacks_cohorts = QueueKind.COHORTS in view.queues.unread

    def used(self, cluster_queue: str) -> Mapping[QuotaKey, int]:
        """What the queue's jobs hold.

        The ClusterQueue's status counts the jobs of every namespace, but is as old as the last reading. The
        Workloads are fresh, but some may be out of sight. So the larger of the two counts, unless all Workloads
        are in sight and one has given quota back, which is the only way for the status to be too high.
        """
        if cluster_queue not in self._used:
            used = self._view.held(cluster_queue)
            if not (self._view.sees_all_workloads and self._view.has_released(cluster_queue)):
                reserved = self._view.queues.cluster_queues[cluster_queue].reserved
                used = {**used, **{key: amount for key, amount in reserved.items() if amount > used.get(key, 0)}}
            self._used[cluster_queue] = used
        return self._used[cluster_queue]

    def sees_all_holders(self, cluster_queue: str) -> bool:
        """Whether the Workloads in sight account for all that the queue holds."""
        held = self._view.held(cluster_queue)
        return self._view.sees_all_workloads or all(n <= held.get(k, 0) for k, n in self.used(cluster_queue).items())

    def usage(self, tree: CohortTree) -> QuotaUsage:
        """The tree's use, which the caller must copy before it changes anything."""
        if tree not in self._usage:
            usage = self._usage[tree] = QuotaUsage()
            for name, member in tree.members.items():
                usage.add([(member.account(key), amount) for key, amount in self.used(name).items() if amount])
        return self._usage[tree]

    def is_exact(self, tree: CohortTree) -> bool:
        """Whether all objects that shape the tree were read."""
        return not (self.lacks_cohorts and tree.root.is_cohort)

    def bounds(self, tree: CohortTree) -> UsageBounds:
        """At best, an unread Cohort has unlimited quota. At worst, all that other cohorts borrow comes from here."""
        if tree not in self._bounds:
            usage = self.usage(tree)
            bounds = UsageBounds(usage, usage, QuotaUsage())
            if not self.is_exact(tree):
                bounds = UsageBounds(usage.copy(), usage.copy(), QuotaUsage())
                for key, account in tree.root.accounts.items():
                    bounds.worst.used[account] += self._borrowed_by_cohorts[key] - _excess(usage, account)
                    bounds.best.used[account] = bounds.best_empty.used[account] = -_UNLIMITED
            self._bounds[tree] = bounds
        return self._bounds[tree]

    def reach(self, tree: CohortTree, cluster_queue: str) -> tuple[Mapping[QuotaKey, int], Mapping[QuotaKey, int]]:
        """What the queue could get now by the objects that were read, and what it could ever get at best."""
        if cluster_queue not in self._reach:
            accounts = tree.members[cluster_queue].accounts
            now, ever = self.usage(tree).available, self.bounds(tree).best_empty.available
            self._reach[cluster_queue] = (
                {k: now(a) for k, a in accounts.items()},
                {k: ever(a) for k, a in accounts.items()},
            )
        return self._reach[cluster_queue]

    def of_queue(self, cluster_queue: str) -> dict[QuotaKey, QuotaFigures]:
        """The figures of each quota that the queue has, in the order of its spec. Empty for an unknown queue."""
        tree = self.tree_of(cluster_queue)
        if tree is None:
            return {}
        queue, member = self._view.queues.cluster_queues[cluster_queue], tree.members[cluster_queue]
        used, admits = self.used(cluster_queue), not (queue.inactive or queue.stop_policy)
        return {
            key: self._figures(tree, member.accounts[key], quota.nominal, used.get(key, 0), admits)
            for key, quota in queue.quotas.items()
        }

    def nominal(self, tree: CohortTree) -> dict[QuotaKey, int]:
        """All the quota that the tree's ClusterQueues and Cohorts own."""
        owned: Counter[QuotaKey] = Counter()
        for member in tree.root.subtree():
            owned.update({key: quota.nominal for key, quota in member.spec.quotas.items()})
        return owned

    def idle(self, tree: CohortTree) -> dict[QuotaKey, int]:
        """The quota in the tree that nobody holds. It may be summed over trees, and is empty if it could be wrong."""
        if not self.is_exact(tree):
            return {}
        idle = Counter(self.nominal(tree))
        declared = list(idle)
        for name in tree.cluster_queues:
            idle.subtract(self.used(name))
        return {key: max(idle[key], 0) for key in declared}

    def report(self, tree: CohortTree) -> QuotaNode:
        """The whole tree with its figures."""
        return self._node(tree, tree.root)

    def _node(self, tree: CohortTree, member: Member) -> QuotaNode:
        children = tuple(self._node(tree, child) for child in member.children)
        if member.is_cohort:
            nominal = Counter({key: quota.nominal for key, quota in member.spec.quotas.items()})
            used: Counter[QuotaKey] = Counter()
            for child in children:
                nominal.update({key: figures.total_nominal for key, figures in child.figures.items()})
                used.update({key: figures.used for key, figures in child.figures.items()})
            figures = {key: self._figures(tree, member.accounts[key], nominal[key], used[key]) for key in nominal}
        else:
            figures = self.of_queue(member.name)
        return QuotaNode(
            member.name, member.is_cohort, member.spec.weight, self._share(tree, member), figures, children
        )

    def _share(self, tree: CohortTree, member: Member) -> float | None:
        if not self._view.queues.fair_sharing or tree.cycle or member.parent is None:
            return None
        if not self.is_exact(tree):
            stated = self._view.queues.cluster_queues[member.name].weighted_share
            return math.inf if stated == LARGEST_AMOUNT else stated
        share = self.usage(tree).share(member)
        return math.inf if share.unbounded else math.ceil(share.value)

    def _figures(self, tree: CohortTree, account: Account, total: int, used: int, admits: bool = True) -> QuotaFigures:
        worst, best, best_empty = self.bounds(tree)
        least = max(worst.available(account), 0)
        at_most = least if best is worst else max(best.available(account), 0)
        available = least if least == at_most else None

        # Beneath a cohort, what its children keep to themselves is not the cohort's to give or to lend.
        unused = max(account.pool - self.usage(tree).used[account], 0)
        free = min(least, unused) if min(least, unused) == min(at_most, unused) else None
        lent = None if free is None else unused - free

        most: int | None = account.most
        if best is not worst and most != best_empty.available(account):
            most = None
        if tree.cycle:
            lent = most = 0
        if tree.cycle or not admits:
            available = free = 0
        return QuotaFigures(*account.quota, total, used, max(used - total, 0), lent, available, free, most)

    @cached_property
    def _borrowed_by_cohorts(self) -> Counter[QuotaKey]:
        """What cohorts use beyond the quota of their own queues, which must come from Cohorts or other cohorts."""
        total: Counter[QuotaKey] = Counter()
        for tree in self.trees:
            if tree.root.is_cohort:
                usage = self.usage(tree)
                total.update({key: _excess(usage, account) for key, account in tree.root.accounts.items()})
        return total


def _excess(usage: QuotaUsage, account: Account) -> int:
    return max(usage.used[account] - account.pool, 0)
