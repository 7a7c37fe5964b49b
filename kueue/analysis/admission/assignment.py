"""The search by which Kueue finds flavors, a size and victims for a job."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import NamedTuple

from ...model.nodes import PODS
from ...model.queues import PreemptionPolicy, QuotaKey
from ..quota.tree import Account
from ..quota.usage import Charges
from .classic_preemption import classic_victims
from .demand import Demand, GroupOptions, Option, PlacementNeed, merged
from .fair_preemption import fair_victims
from .holdings import Holdings
from .obstacles import InvalidTopologyRequest
from .shape import Counts
from .victims import Preemptor, Target, VictimSearch


class Assignment(NamedTuple):
    """What a job would get: `options` has one for each of its needs. With `targets`, it gets it once they are gone.

    One that `stalls` passes Kueue's search and fails its last check, in every cycle. That happens when the victims
    free too little `pods` quota, and under the preference PreemptionOverBorrowing when a resource that must be
    borrowed hides another for which Kueue would have to preempt.
    """

    counts: Counts
    options: Sequence[Option]
    charges: Charges
    placement_needs: Sequence[PlacementNeed]
    targets: Sequence[Target] = ()
    stalls: bool = False


class _Mode(IntEnum):
    """How a flavor could serve a request, from worst to best."""

    NO_FIT = 0
    NO_CANDIDATES = 1  # Preemption is the only way, and there is nobody to evict.
    PREEMPT = 2  # Some victims are in the job's own queue.
    RECLAIM = 3
    FIT = 4


class _Prospect(NamedTuple):
    """A mode, and the height of the cohort that the job would borrow from, which is 0 if it would not borrow."""

    mode: _Mode
    borrowing: int = 0


class _Choice(NamedTuple):
    """The flavor for one need, its worst prospect, what is short in it, and where a further attempt would go on."""

    option: Option
    prospect: _Prospect
    short: list[QuotaKey]
    resume_at: int


class AssignmentSearch:
    """One job's search in the given holdings, which are as before when it returns. Without a preemptor, none goes."""

    def __init__(self, holdings: Holdings, demand: Demand, preemptor: Preemptor | None = None) -> None:
        self._holdings, self._quota, self._demand = holdings, holdings.quota, demand
        self._preemptor = preemptor
        self._fair_sharing = holdings.placement.view.queues.fair_sharing

    def run(self) -> Assignment | None:
        """Try the full size and then smaller ones.

        A choice of flavors can fail after the fact, for want of room on the nodes or of victims. Kueue then tries
        again at once from the next flavors, until it has been through them all.
        """
        first_fit = self._demand.first_fit
        if self._preemptor is None and first_fit and not any(map(self._quota.fits, first_fit)):
            return None
        starts = (0,) * len(self._demand.needs(self._demand.full))
        tried = set()
        while starts not in tried:
            tried.add(starts)
            choices = self._choose_flavors(self._demand.full, starts)
            if assignment := self._complete(self._demand.full, choices) or self._largest_partial(starts):
                return None if assignment.stalls else assignment
            starts = (*(choice.resume_at for choice in choices), *(0,) * (len(starts) - len(choices)))
        return None

    def first_choices(self, counts: Counts) -> list[Option]:
        """The flavor that Kueue's first attempt picks for each need, up to the first for which there is none."""
        starts = (0,) * len(self._demand.needs(counts))
        return [choice.option for choice in self._choose_flavors(counts, starts)]

    def _largest_partial(self, starts: tuple[int, ...]) -> Assignment | None:
        """Shrink all pod sets in step towards their minimum, and find the largest size that works by bisection."""
        full, smallest = self._demand.full, self._demand.smallest
        steps = sum(full) - sum(smallest)
        found: dict[int, Assignment | None] = {}

        def works(step: int) -> bool:
            counts = tuple(most - (most - least) * step // steps for most, least in zip(full, smallest, strict=True))
            found[step] = self._complete(counts, self._choose_flavors(counts, starts))
            return found[step] is not None

        return found.get(bisect_left(range(steps + 1), True, key=works)) if steps else None

    def _choose_flavors(self, counts: Counts, starts: tuple[int, ...]) -> list[_Choice]:
        """Choose a flavor for each need in turn, and stop at the first for which there is none."""
        choices: list[_Choice] = []
        assumed: dict[Account, int] = {}
        for need, start in zip(self._demand.needs(counts), starts, strict=True):
            choice = self._choose_flavor(need, start, assumed)
            if choice is None:
                break
            choices.append(choice)
            for account, amount in choice.option.charges:
                assumed[account] = assumed.get(account, 0) + amount
        return choices

    def _choose_flavor(self, need: GroupOptions, start: int, assumed: dict[Account, int]) -> _Choice | None:
        """Go through the flavors until the queue's fungibility accepts one, or else take the best of them."""
        fungibility = self._demand.queue.fungibility
        compares = len(need.options) > 1 or fungibility.prefer_preemption
        best: _Choice | None = None
        for position in range(start, len(need.options)):
            option = need.options[position]
            prospects = {a.key: self._prospect(a, assumed.get(a, 0) + n, compares) for a, n in option.charges}
            prospect = min(prospects.values(), key=self._rank)
            if prospect.mode is _Mode.NO_FIT:
                continue
            short = [key for key, (mode, _) in prospects.items() if mode is not _Mode.FIT]
            good_enough = prospect.mode is _Mode.FIT or (
                prospect.mode is not _Mode.NO_CANDIDATES and fungibility.stop_when_preempting
            )
            if good_enough and (fungibility.stop_when_borrowing or not prospect.borrowing):
                return _Choice(option, prospect, short, (position + 1) % len(need.options))
            if best is None or self._rank(prospect) > self._rank(best.prospect):
                best = _Choice(option, prospect, short, 0)
        return best

    def _rank(self, prospect: _Prospect) -> tuple[int, int, int]:
        mode, borrowing = prospect
        tier = min(mode, _Mode.PREEMPT)
        return (
            (tier, -borrowing, mode) if self._demand.queue.fungibility.prefer_preemption else (tier, mode, -borrowing)
        )

    def _prospect(self, account: Account, amount: int, compares: bool) -> _Prospect:
        """Judge one resource. How far it borrows and whom it preempts matter only where Kueue `compares` them."""
        charges = ((account, amount),)
        if self._quota.fits(charges):
            return _Prospect(_Mode.FIT, self._borrowing(account, amount) if compares else 0)
        if self._preemptor is None or amount > account.most or not self._may_preempt_for(account, amount):
            return _Prospect(_Mode.NO_FIT)
        targets = self._victims(charges, frozenset((account.key,))) if compares else []
        if not targets:
            return _Prospect(_Mode.NO_CANDIDATES, self._borrowing(account, amount))
        with self._without(targets):
            borrowing = self._borrowing(account, amount)
        in_own_queue = any(target.grant.cluster_queue == self._demand.cluster_queue for target in targets)
        return _Prospect(_Mode.PREEMPT if in_own_queue else _Mode.RECLAIM, borrowing)

    def _borrowing(self, account: Account, amount: int) -> int:
        lender = self._quota.lender(account, amount)
        return (lender.member if lender else account.member.path[-1]).height

    def _may_preempt_for(self, account: Account, amount: int) -> bool:
        """Whether Kueue looks for victims at all. For a job that needs the root's quota, a policy must say so."""
        policies, lender = self._demand.queue.preemption, self._quota.lender(account, amount)
        return (
            amount <= account.pool
            or (lender is not None and lender.parent is not None)
            or policies.borrow_within_cohort is not PreemptionPolicy.NEVER
            or (self._fair_sharing and policies.reclaim_within_cohort is not PreemptionPolicy.NEVER)
        )

    def _complete(self, counts: Counts, choices: list[_Choice]) -> Assignment | None:
        """Find room on the nodes for the chosen flavors, and victims if quota or room is short."""
        needs = self._demand.needs(counts)
        if len(choices) < len(needs):
            return None
        options = [choice.option for choice in choices]
        placement_needs = self._demand.placement_needs(counts, options)
        if isinstance(placement_needs, InvalidTopologyRequest):
            return None
        assignment = Assignment(counts, options, merged(options), placement_needs)
        contested = {key for choice in choices for key in choice.short}
        seems_to_fit = all(choice.prospect.mode is _Mode.FIT for choice in choices)
        if seems_to_fit and self._holdings.first_without_room(placement_needs) is None:
            return assignment._replace(stalls=True) if contested else assignment
        if self._preemptor is None or self._holdings.emptied().first_without_room(placement_needs):
            return None

        # Any job that shares a flavor with pods that need placing may be in their way.
        placed = {position for need in placement_needs for position in need.pod_sets}
        for need, option in zip(needs, options, strict=True):
            if placed.intersection(need.pod_sets):
                contested.update(account.key for account, _ in option.charges)
        return self._with_victims(assignment, frozenset(contested))

    def _with_victims(self, assignment: Assignment, contested: frozenset[QuotaKey]) -> Assignment | None:
        """Recent releases leave `pods` quota out of this search, and notice only afterwards if it is still short."""
        sought = assignment.charges
        if not self._holdings.placement.view.queues.stored_in_v1beta1:
            sought = tuple((account, amount) for account, amount in sought if account.key[0] != PODS)
        targets = self._victims(sought, contested, assignment.placement_needs)
        if not targets:
            return None
        with self._without(targets):
            return assignment._replace(targets=targets, stalls=not self._quota.fits(assignment.charges))

    @contextmanager
    def _without(self, targets: Sequence[Target]) -> Iterator[None]:
        """Give the victims' quota back for the length of a block."""
        freed = [charge for target in targets for charge in target.grant.charges]
        self._quota.add(freed, -1)
        try:
            yield
        finally:
            self._quota.add(freed)

    def _victims(
        self, charges: Charges, contested: frozenset[QuotaKey], placement_needs: Sequence[PlacementNeed] = ()
    ) -> list[Target]:
        assert self._preemptor
        search = VictimSearch(self._holdings, self._preemptor, charges, contested, placement_needs)
        return fair_victims(search) if self._fair_sharing else classic_victims(search)


def settled_assignment(holdings: Holdings, demand: Demand, preemptor: Preemptor | None) -> Assignment | None:
    """Search again for as long as that finds new victims, and return the last result with all of them.

    Kueue repeats its search while the victims' pods shut down. They then come first among the candidates, which can
    open the way to a larger size or another flavor, and so to more victims.
    """
    assignment = AssignmentSearch(holdings, demand, preemptor).run()
    while assignment and assignment.targets and preemptor:
        evicting = frozenset(target.grant for target in assignment.targets)
        again = AssignmentSearch(holdings, demand, preemptor._replace(evicting=evicting)).run()
        more = [target for target in again.targets if target.grant not in evicting] if again else []
        if again is None or not more:
            break
        assignment = again._replace(targets=[*assignment.targets, *more])
    return assignment
