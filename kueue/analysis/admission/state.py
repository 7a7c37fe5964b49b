"""A cohort tree in which jobs can be admitted and released, to see what Kueue would do next."""

import math

from ...model.queues import PreemptionPolicy
from ...model.workload import Workload
from ..quota.tree import CohortTree
from ..quota.usage import Charges
from ..topology.room import PlacedPods
from .assignment import AssignmentSearch
from .demand import Demand, merged
from .holdings import Grant, Holdings, placed_pods
from .victims import Preemptor


class AdmissionState:
    """The quota and nodes of one tree, starting from a view. It is mutable, and belongs to whoever made or copied it.

    Its demands come from the `AdmissionModel` that made it, and must be for the tree's own ClusterQueues.
    """

    __slots__ = ('holdings', 'tree')

    def __init__(self, tree: CohortTree, holdings: Holdings) -> None:
        self.tree, self.holdings = tree, holdings

    def copy(self) -> 'AdmissionState':
        return AdmissionState(self.tree, self.holdings.copy())

    def grant_of(self, workload: Workload) -> Grant | None:
        """What a Workload of the view holds in this tree. It is the same object in every copy."""
        if workload.cluster_queue is None or workload.cluster_queue not in self.tree.members:
            return None
        return self.holdings.running.of(workload.cluster_queue).get(workload.uid)

    def fits(self, demand: Demand) -> bool:
        """Whether the job would be admitted without preemption."""
        return self._find(demand, place=False) is not None

    def would_borrow(self, demand: Demand) -> bool:
        """Whether the job would take its queue above its nominal quota. One that does not fit is judged at its best."""
        quota = self.holdings.quota
        if found := self._find(demand, place=False):
            return any(quota.borrows(account, amount) for account, amount in found[0])
        return any(
            all(any(quota.borrows(account, amount) for account, amount in option.charges) for option in need.options)
            for need in demand.needs(demand.full)
        )

    def admit(
        self, demand: Demand, priority: int, at: float, queued_at: float | None = None, workload: Workload | None = None
    ) -> Grant | None:
        """Admit the job at the time `at` if it fits without preemption. `workload` names it if it becomes a victim."""
        found = self._find(demand, place=True)
        if found is None:
            return None
        charges, pods = found
        since = at if queued_at is None else queued_at
        grant = Grant(demand.cluster_queue, charges, priority, at, since, pods, workload)
        self.holdings.hold(grant)
        return grant

    def release(self, grant: Grant) -> None:
        self.holdings.release(grant)

    def victims(self, demand: Demand, priority: int, queued_at: float) -> list[Grant]:
        """Whom Kueue would evict for the job. It is empty if the job fits as it is, or if no eviction would do."""
        if not demand.may_preempt:
            return []
        assignment = AssignmentSearch(self.holdings, demand, Preemptor(demand, priority, queued_at)).run()
        return [target.grant for target in assignment.targets] if assignment else []

    def reserve_for_blocked_head(self, demand: Demand, priority: int, queued_at: float) -> bool:
        """Hold back the quota that Kueue keeps for a queue's head which needs victims and has none. Say if it did.

        Kueue does so for the rest of one scheduling cycle, unless the queue can reclaim from anyone later. Under
        StrictFIFO the head is in every cycle, so it keeps out the jobs that are tried after it for as long as it waits.
        """
        if demand.queue.preemption.reclaim_within_cohort is PreemptionPolicy.ANY:
            return False
        search = AssignmentSearch(self.holdings, demand, Preemptor(demand, priority, queued_at))
        options = search.first_choices(demand.full)
        if len(options) < len(demand.needs(demand.full)) or search.run():
            return False
        quota, wanted = self.holdings.quota, merged(options)
        borrows = any(quota.borrows(account, amount) for account, amount in wanted)
        room = [(account.ceiling if borrows else account.pool) - quota.used[account] for account, _ in wanted]
        reserved = [(account, int(min(n, left))) for (account, n), left in zip(wanted, room, strict=True) if left > 0]
        quota.add(reserved)
        return bool(reserved)

    def share(self, cluster_queue: str) -> float:
        """The queue's weighted share under fair sharing."""
        share = self.holdings.quota.share(self.tree.members[cluster_queue])
        return math.inf if share.unbounded else share.value

    def _find(self, demand: Demand, place: bool) -> tuple[Charges, tuple[PlacedPods, ...]] | None:
        holdings = self.holdings
        if (choices := demand.first_fit) is not None:
            for charges in choices:
                if holdings.quota.fits(charges):
                    if demand.is_placed and holdings.placement.view.nodes:
                        break
                    return charges, ()
            else:
                return None
        assignment = AssignmentSearch(holdings, demand).run()
        if assignment is None:
            return None
        return assignment.charges, placed_pods(holdings.place(assignment.placement_needs)) if place else ()
