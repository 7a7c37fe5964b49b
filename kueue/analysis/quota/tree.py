"""The shape of cohort trees and the quota at each of their members: all that does not change as jobs come and go."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ...model.queues import ClusterQueue, Cohort, Queues, Quota, QuotaKey


@dataclass(slots=True, eq=False)
class Account:
    """The quota of one resource in one flavor, at one member of a tree.

    `pool` is the member's own nominal quota plus all that its children offer it. Of that, a lending limit makes it
    keep `kept` to itself, and it offers the rest to its parent. Its use may never pass `ceiling`.
    """

    member: 'Member'
    key: QuotaKey
    parent: 'Account | None'
    quota: Quota
    pool: int = 0
    kept: int = 0
    ceiling: float = math.inf

    @property
    def most(self) -> int:
        """What the member could get if nothing ran anywhere. Kueue calls this its maximum capacity."""
        if self.parent is None:
            return self.pool
        return int(min(self.kept + self.parent.most, self.ceiling))

    def path(self) -> Iterator['Account']:
        """Yield this account and those above it, up to the root's."""
        account: Account | None = self
        while account:
            yield account
            account = account.parent


@dataclass(eq=False)
class Member:
    """A ClusterQueue or a cohort, at its place in a tree."""

    spec: ClusterQueue | Cohort
    parent: 'Member | None' = None
    children: list['Member'] = field(default_factory=list)
    accounts: dict[QuotaKey, Account] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def is_cohort(self) -> bool:
        return isinstance(self.spec, Cohort)

    @cached_property
    def path(self) -> tuple['Member', ...]:
        """This member and those above it, up to the root."""
        return (self, *self.parent.path) if self.parent else (self,)

    @cached_property
    def height(self) -> int:
        """The number of levels beneath it. Kueue prefers to borrow from a low cohort."""
        return max((child.height + 1 for child in self.children), default=0)

    @cached_property
    def lendable(self) -> Mapping[str, int]:
        """The most of each resource that its children could get from it, over all flavors."""
        totals: dict[str, int] = {}
        for key in list(self.path[-1].accounts):
            totals[key[0]] = totals.get(key[0], 0) + self.account(key).most
        return totals

    def account(self, key: QuotaKey) -> Account:
        """Return its account, and open an empty one if need be: a job may hold a flavor that the queue has dropped."""
        account = self.accounts.get(key)
        if account is None:
            parent = self.parent.account(key) if self.parent else None
            quota = self.spec.quotas.get(key, _NO_QUOTA)
            account = self.accounts[key] = Account(self, key, parent, quota, ceiling=math.inf if parent else 0)
        return account

    def subtree(self) -> Iterator['Member']:
        """Yield this member and all beneath it, each before its children."""
        yield self
        for child in self.children:
            yield from child.subtree()


_NO_QUOTA = Quota()


class CohortTree:
    """A root cohort with all beneath it, or a ClusterQueue that is in no cohort.

    Cohorts whose parents form a cycle have no root. One of them stands in for it, and `cycle` names them all.
    """

    def __init__(self, root: Member, cycle: tuple[str, ...] = ()) -> None:
        self.root, self.cycle = root, cycle
        self.members = {member.name: member for member in root.subtree() if not member.is_cohort}  # ClusterQueues
        self.cluster_queues = tuple(self.members)
        _add_up_quota(root)


class CohortForest:
    """All trees of a cluster, sorted by name. Children are sorted too, so nothing depends on the order of reading."""

    def __init__(self, queues: Queues) -> None:
        named = {queue.cohort for queue in queues.cluster_queues.values()}
        named |= {cohort.parent for cohort in queues.cohorts.values()} | queues.cohorts.keys()
        specs = {name: queues.cohorts.get(name) or Cohort(name) for name in sorted(filter(None, named))}
        cycles = _cycles({name: spec.parent for name, spec in specs.items()})
        cohorts = {name: Member(spec) for name, spec in specs.items()}

        parents = [(cohorts[name], None if name in cycles else spec.parent) for name, spec in specs.items()]
        parents += [(Member(queue), queue.cohort) for _, queue in sorted(queues.cluster_queues.items())]
        for member, parent in parents:
            if parent:
                member.parent = cohorts[parent]
                member.parent.children.append(member)

        roots = sorted((member for member, parent in parents if not parent), key=lambda root: root.name)
        self.trees = tuple(CohortTree(root, cycles.get(root.name, ()) if root.is_cohort else ()) for root in roots)
        self._by_cluster_queue = {name: tree for tree in self.trees for name in tree.cluster_queues}

    def tree_of(self, cluster_queue: str) -> CohortTree | None:
        return self._by_cluster_queue.get(cluster_queue)


def cohort_forest(queues: Queues) -> CohortForest:
    """Return the trees. They are built once for each reading of the queues, of which many views are made."""
    return queues.memo.get(CohortForest, lambda: CohortForest(queues))


def _cycles(parents: Mapping[str, str | None]) -> dict[str, tuple[str, ...]]:
    """Return each cycle of parents, starting at and keyed by the first of its names in the alphabet."""
    cycles: dict[str, tuple[str, ...]] = {}
    visited: set[str] = set()
    for start in parents:
        walk: list[str] = []
        name: str | None = start
        while name is not None and name not in visited:
            visited.add(name)
            walk.append(name)
            name = parents[name]
        if name in walk:
            cycle = walk[walk.index(name) :]
            first = cycle.index(min(cycle))
            cycles[cycle[first]] = (*cycle[first:], *cycle[:first])
    return cycles


def _add_up_quota(member: Member) -> None:
    """Work out the pools from the leaves up."""
    for child in member.children:
        _add_up_quota(child)
    for key, quota in member.spec.quotas.items():
        member.account(key).pool += quota.nominal
    for account in member.accounts.values():
        if account.parent is None:
            account.ceiling = account.pool
            continue
        _, borrowing_limit, lending_limit = account.quota
        if lending_limit is not None:
            account.kept = max(account.pool - lending_limit, 0)
        if borrowing_limit is not None:
            account.ceiling = account.pool + borrowing_limit
        account.parent.pool += account.pool - account.kept
