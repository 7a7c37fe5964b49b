"""Whom Kueue evicts under fair sharing, with its two default strategies.

Shares are compared as if the preemptor were already admitted, and between the two branches that part at the lowest
cohort which the preemptor and the victim have in common.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from ..quota.tree import Member
from ..quota.usage import Share
from .holdings import Grant
from .verdict import PreemptionReason
from .victims import Target, VictimSearch


def fair_victims(search: VictimSearch) -> list[Target]:
    """Evict from the queues with the highest shares until the job fits. Return no victims if it never does."""
    members = search.preemptor.demand.tree.members.values()
    reachable = (member for member in members if member is search.member or search.borrows(member))
    candidates = [grant for member in reachable for grant in search.candidates(member)]
    if not candidates:
        return []
    passed_over: list[Grant] = []
    search.quota.add(search.charges)
    fits = _evict_down_to_final_share(search, candidates, passed_over) or _evict_above_share(search, passed_over)
    search.quota.add(search.charges, -1)
    return search.finish(fits)


def _evict_down_to_final_share(search: VictimSearch, candidates: list[Grant], passed_over: list[Grant]) -> bool:
    """The strategy LessThanOrEqualToFinalShare: the victim's share, without it, is still no lower than ours."""
    queues = _QueuesByShare(search, candidates)
    within_nominal = not search.borrows(search.member)
    for member, grants in queues:
        if member is search.member or within_nominal:
            reason = PreemptionReason.IN_CLUSTER_QUEUE if member is search.member else PreemptionReason.RECLAMATION
            if _fits_after(search, grants.popleft(), reason):
                return True
            continue
        ours, theirs = _parting_branches(search.member, member)
        our_share = search.quota.share(ours)
        while grants:
            grant = grants.popleft()
            search.quota.add(grant.charges, -1)
            final_share = search.quota.share(theirs)
            search.quota.add(grant.charges)
            if our_share > final_share:
                passed_over.append(grant)
            elif _fits_after(search, grant, PreemptionReason.FAIR_SHARING):
                return True
            else:
                break  # The shares have changed, so another queue may be first now.
    return False


def _evict_above_share(search: VictimSearch, candidates: list[Grant]) -> bool:
    """The strategy LessThanInitialShare: one job from each queue whose share is higher than ours."""
    for member, grants in _QueuesByShare(search, candidates):
        ours, theirs = _parting_branches(search.member, member)
        allowed = search.quota.share(ours) < search.quota.share(theirs)
        if allowed and _fits_after(search, grants[0], PreemptionReason.FAIR_SHARING):
            return True
        grants.clear()
    return False


def _fits_after(search: VictimSearch, grant: Grant, reason: PreemptionReason) -> bool:
    """Evict one job. The preemptor's charges are in the usage for the shares' sake, and must not count twice."""
    search.evict(grant, reason)
    search.quota.add(search.charges, -1)
    fits = search.fits()
    search.quota.add(search.charges)
    return fits


def _parting_branches(ours: Member, theirs: Member) -> tuple[Member, Member]:
    """Return the two children of the lowest common cohort under which two different ClusterQueues are."""
    return next(pair for pair in zip(ours.path[::-1], theirs.path[::-1], strict=False) if pair[0] is not pair[1])


class _QueuesByShare:
    """Yields the ClusterQueue to take from next, with its remaining candidates, until none is left.

    From the root down, it follows the child with the highest share as the shares are at that moment. A branch that
    borrows nothing is left alone, unless the preemptor is in it.
    """

    def __init__(self, search: VictimSearch, candidates: Iterable[Grant]) -> None:
        self._search = search
        self._grants: dict[Member, deque[Grant]] = {}
        members = search.preemptor.demand.tree.members
        for grant in sorted(candidates, key=search.order):
            self._grants.setdefault(members[grant.cluster_queue], deque()).append(grant)
        self._exhausted: set[Member] = set()

    def __iter__(self) -> Iterator[tuple[Member, deque[Grant]]]:
        root = self._search.member.path[-1]
        while root not in self._exhausted:
            member: Member | None = root
            while member and member.is_cohort:
                member = self._highest_child(member)
            if member and self._grants.get(member):
                yield member, self._grants[member]
            elif member:
                self._exhausted.add(member)

    def _highest_child(self, cohort: Member) -> Member | None:
        """Of equal shares, a cohort goes before a queue, and queues go by their first candidates."""
        shares: dict[Member, Share] = {}
        for child in cohort.children:
            if child not in self._exhausted and (child.is_cohort or self._grants.get(child)):
                if child in self._search.member.path or any(map(self._search.quota.borrows, child.accounts.values())):
                    shares[child] = self._search.quota.share(child)
                else:
                    self._exhausted.add(child)
        if not shares:
            self._exhausted.add(cohort)
            return None
        highest = max(shares.values())
        tied = [child for child, share in shares.items() if share == highest]
        if tied_cohorts := [child for child in tied if child.is_cohort]:
            return tied_cohorts[0]
        return min(tied, key=lambda queue: self._search.order(self._grants[queue][0]))
