"""Whom Kueue evicts when fair sharing is off."""

from collections.abc import Iterator
from typing import NamedTuple

from ...model.queues import PreemptionPolicy
from ..quota.tree import Member
from .holdings import Grant
from .verdict import PreemptionReason
from .victims import Target, VictimSearch


class _Candidate(NamedTuple):
    """A job that may be evicted for as long as all of its `branch` borrows.

    The branch runs from its ClusterQueue up to, but without, the lowest cohort that it shares with the preemptor.
    It is empty for a job of the preemptor's own queue. `entitled` says that the preemptor fits within the quota of
    its own branch, and so only takes back what is its own.
    """

    grant: Grant
    branch: tuple[Member, ...]
    entitled: bool
    reason: PreemptionReason

    @property
    def allows_borrowing(self) -> bool:
        return self.entitled or self.reason is not PreemptionReason.RECLAMATION


def classic_victims(search: VictimSearch) -> list[Target]:
    """Evict candidates in order until the job fits. Return no victims if it never does."""
    own = [
        _Candidate(grant, (), False, PreemptionReason.IN_CLUSTER_QUEUE) for grant in search.candidates(search.member)
    ]
    others = list(_candidates_in_cohort(search))

    def order(candidate: _Candidate) -> tuple[object, ...]:
        running, *rest = search.order(candidate.grant)
        return running, not candidate.entitled, *rest

    candidates = sorted(others + own, key=order)
    for may_borrow in _attempts(search, others):
        fits = False
        for candidate in candidates:
            if (candidate.allows_borrowing or not may_borrow) and all(map(search.borrows, candidate.branch)):
                search.evict(candidate.grant, candidate.reason)
                if fits := search.fits(may_borrow):
                    break
        if targets := search.finish(fits, may_borrow):
            return targets
    return []


def _attempts(search: VictimSearch, others: list[_Candidate]) -> tuple[bool, ...]:
    """Whether the job may end up borrowing, for each attempt that Kueue makes."""
    if not others:
        return (True,)
    if search.policies.borrow_within_cohort is not PreemptionPolicy.NEVER:
        return (True, False)
    accounts = map(search.member.account, search.contested)
    if any(search.quota.used[account] >= account.pool for account in accounts):
        return (True,)
    return (True, False) if any(candidate.entitled for candidate in others) else (False, True)


def _candidates_in_cohort(search: VictimSearch) -> Iterator[_Candidate]:
    """Go up from the preemptor's queue, and at each cohort look into its other children."""
    if search.policies.reclaim_within_cohort is PreemptionPolicy.NEVER:
        return
    quota, charges, entitled = search.quota, search.charges, False
    for own_branch in search.member.path:
        if own_branch.parent is None:
            return
        entitled = entitled or not any(quota.borrows(account, amount) for account, amount in charges)
        for sibling in own_branch.parent.children:
            if sibling is not own_branch:
                for branch in _borrowing_branches(search, sibling):
                    for grant in search.candidates(branch[0]):
                        yield _Candidate(grant, branch, entitled, _reason(search, grant, entitled))
        charges = tuple((a.parent, max(amount - quota.kept_unused(a), 0)) for a, amount in charges if a.parent)


def _borrowing_branches(search: VictimSearch, member: Member) -> Iterator[tuple[Member, ...]]:
    """Yield each path from a ClusterQueue up to this member on which every member borrows."""
    if not search.borrows(member):
        return
    if not member.is_cohort:
        yield (member,)
    for child in member.children:
        for branch in _borrowing_branches(search, child):
            yield (*branch, member)


def _reason(search: VictimSearch, grant: Grant, entitled: bool) -> PreemptionReason:
    _, _, borrow_within_cohort, threshold = search.policies
    outranked = grant.priority < search.preemptor.priority and (threshold is None or grant.priority <= threshold)
    if not entitled and outranked and borrow_within_cohort is not PreemptionPolicy.NEVER:
        return PreemptionReason.RECLAIM_WHILE_BORROWING
    return PreemptionReason.RECLAMATION
