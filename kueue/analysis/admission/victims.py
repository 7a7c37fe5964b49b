"""What classic and fair preemption share: who may be a victim, in what order, and how a set of them is tried."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...model.queues import PreemptionPolicy, QuotaKey
from ..quota.tree import Member
from ..quota.usage import Charges
from .demand import Demand, PlacementNeed
from .holdings import Grant, Holdings
from .verdict import PreemptionReason


class Preemptor(NamedTuple):
    """A job that may preempt. Kueue orders it by `queued_at`, and `evicting` has its victims so far."""

    demand: Demand
    priority: int
    queued_at: float
    evicting: frozenset[Grant] = frozenset()


class Target(NamedTuple):
    """A job that would be evicted, and the rule that allows it."""

    grant: Grant
    reason: PreemptionReason


class VictimSearch:
    """One attempt to make room for some charges and pods, by taking jobs out of the holdings for a while.

    Only jobs that hold a `contested` resource and flavor are candidates. `finish` puts everything back.
    """

    def __init__(
        self,
        holdings: Holdings,
        preemptor: Preemptor,
        charges: Charges,
        contested: frozenset[QuotaKey],
        placement_needs: Sequence[PlacementNeed] = (),
    ) -> None:
        self.quota, self.preemptor, self.charges, self.contested = holdings.quota, preemptor, charges, contested
        self.member = preemptor.demand.member
        self.policies = preemptor.demand.queue.preemption
        self.queues = holdings.placement.view.queues
        self.targets: list[Target] = []
        self._holdings = holdings
        self._placement_needs = [need for need in placement_needs if holdings.placement.domains(need.flavor)]

    def candidates(self, member: Member) -> list[Grant]:
        """The jobs of one ClusterQueue that the preemptor's policy allows it to evict, in any order."""
        is_own = member is self.member
        policy = self.policies.within_cluster_queue if is_own else self.policies.reclaim_within_cohort
        queue = self.queues.cluster_queues[member.name]
        # Kueue's scheduler does not look into a queue that is stopped or inactive.
        if policy is PreemptionPolicy.NEVER or queue.inactive or queue.stop_policy:
            return []
        priority, queued_at = self.preemptor.priority, self.preemptor.queued_at
        grants: Iterable[Grant] = self._holdings.grants(member.name)
        if policy is PreemptionPolicy.LOWER_PRIORITY:
            grants = [grant for grant in grants if grant.priority < priority]
        elif policy is PreemptionPolicy.LOWER_OR_NEWER_EQUAL_PRIORITY:
            grants = [grant for grant in grants if (grant.priority, -grant.queued_at) < (priority, -queued_at)]
        return [grant for grant in grants if any(account.key in self.contested for account, _ in grant.charges)]

    def order(self, grant: Grant) -> tuple[bool, bool, float, int, float, str]:
        """The key by which victims are taken.

        First come those already evicted, then those of other queues, those of the LocalQueue that has used most
        under admission fair sharing, the lowest priority, and the most recently admitted.
        """
        workload, is_own = grant.workload, grant.cluster_queue == self.member.name
        use = 0.0
        if workload and is_own and self.preemptor.demand.queue.orders_by_usage:
            local_queue = self.queues.local_queues.get((workload.namespace, workload.local_queue or ''))
            use = local_queue.weighted_use if local_queue else 0.0
        running = grant not in self.preemptor.evicting and (workload is None or workload.evicted_at is None)
        return running, is_own, -use, grant.priority, -grant.reserved_at, workload.uid if workload else ''

    def borrows(self, member: Member) -> bool:
        """Whether the member is above its pool in anything that is contested."""
        return any(self.quota.borrows(member.accounts[key]) for key in self.contested if key in member.accounts)

    def fits(self, may_borrow: bool = True) -> bool:
        if not may_borrow and any(self.quota.borrows(account, amount) for account, amount in self.charges):
            return False
        return self.quota.fits(self.charges) and self._holdings.first_without_room(self._placement_needs) is None

    def evict(self, grant: Grant, reason: PreemptionReason) -> None:
        self._add(grant, -1)
        self.targets.append(Target(grant, reason))

    def finish(self, succeeded: bool, may_borrow: bool = True) -> list[Target]:
        """Put the holdings back as they were, and return the victims that are really needed, if it `succeeded`.

        The last victim made the job fit. Each earlier one is spared if the job fits without it, the latest first.
        """
        evicted, self.targets = self.targets, []
        if succeeded:
            for position in reversed(range(len(evicted) - 1)):
                self._add(evicted[position].grant, 1)
                if self.fits(may_borrow):
                    del evicted[position]
                else:
                    self._add(evicted[position].grant, -1)
        for target in evicted:
            self._add(target.grant, 1)
        return evicted if succeeded else []

    def _add(self, grant: Grant, sign: int) -> None:
        self.quota.add(grant.charges, sign)
        if self._placement_needs:
            self._holdings.nodes.add(grant.pods, sign)
