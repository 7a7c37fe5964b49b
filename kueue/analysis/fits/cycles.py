"""Plays Kueue's scheduling cycles in one cohort tree while no job ends, to see which waiting jobs go first.

In each cycle Kueue takes the first job of every queue's line. Those that borrow from the nearest cohort, or not at
all, go first, then the smaller share under fair sharing, the higher priority and the older job.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.workload import Workload
from ..admission.demand import Demand, GroupOptions, Option
from ..admission.holdings import Grant
from ..admission.state import AdmissionState


class Contender(NamedTuple):
    """A job in a line.

    `demand` is None if it can never start. `is_strict` says that its queue is StrictFIFO, and `is_refused` that Kueue
    has found no room for it and nothing has changed since.
    """

    workload: Workload
    cluster_queue: str
    demand: Demand | None
    priority: int
    queued_at: float
    is_strict: bool
    is_refused: bool = False


class Admission(NamedTuple):
    """A waiting job that gets quota, and the jobs that are evicted for it."""

    contender: Contender
    grant: Grant
    victims: Sequence[Grant]


class _SetAside(NamedTuple):
    """A blocked head, and the state once Kueue has set quota aside for it and for those before it in the cycle."""

    head: Contender
    state: AdmissionState


@dataclass
class Cycles:
    """One play, which changes `state`. It runs until nothing more starts, or until it is the turn of `newcomer`.

    `held_back_by` is then the first job of a StrictFIFO queue, if one keeps the newcomer from starting. It is either
    ahead in the same queue, or has Kueue set aside quota that the newcomer needs.

    Once `searches_left` has run out, waiting jobs no longer look for victims, and `is_cut_short` says so.
    """

    state: AdmissionState
    now: float
    fair_sharing: bool
    searches_left: int
    newcomer: Contender | None = None
    admissions: list[Admission] = field(default_factory=list)
    held_back_by: Contender | None = None
    is_cut_short: bool = False
    _known_victims: dict[str, list[Grant]] = field(default_factory=dict)
    _without_room: set[tuple[Demand, int]] = field(default_factory=set)

    def run(self, lines: Mapping[str, Sequence[Contender]]) -> None:
        """Play the lines, each of which has its first job first. The newcomer must be in its own."""
        left = [deque(line) for line in lines.values() if line]
        while self._cycle(left):
            left = [line for line in left if line]
        for line in left:
            if line and line[0] is not self.newcomer and any(each is self.newcomer for each in line):
                self.held_back_by = line[0]

    def _cycle(self, lines: Sequence[deque[Contender]]) -> bool:
        """Return whether another cycle could bring anything new."""
        for line in lines:
            while line and not line[0].is_strict and not self._may_start(line[0]):
                line.popleft()
        heads = [(line, self._may_start(line[0])) for line in lines if line and line[0].demand]
        if not any(may_start for _, may_start in heads):
            return False
        # What a blocked head sets aside lasts for this cycle only, so it is kept in a copy.
        set_aside: list[_SetAside] = []
        has_moved = False
        for line, may_start in sorted(heads, key=lambda head: self._turn(head[0][0], head[1])):
            head = line[0]
            assert head.demand
            if not may_start:
                self._set_aside(head, set_aside)
                continue
            rival = self._rival(head, set_aside)
            if head is self.newcomer:
                self.held_back_by = rival
                return False
            if not rival and self._admit(head, set_aside):
                line.popleft()
                has_moved = True
            elif not head.is_strict:
                has_moved = True
                if rival:
                    line.popleft()
        return has_moved

    def _may_start(self, job: Contender) -> bool:
        if job is self.newcomer:
            return True
        if job.demand is None or job.is_refused or (job.demand, job.priority) in self._without_room:
            return False
        if self.state.fits(job.demand) or self._victims(job):
            return True
        self._without_room.add((job.demand, job.priority))
        return False

    def _admit(self, job: Contender, set_aside: list[_SetAside]) -> bool:
        assert job.demand
        victims = self._victims(job)
        for victim in victims:
            self.state.release(victim)
        if victims:
            self._without_room.clear()
        grant = self.state.admit(job.demand, job.priority, self.now, job.queued_at, job.workload)
        if grant is None:
            self._without_room.add((job.demand, job.priority))
            return False
        self._known_victims.clear()
        self.admissions.append(Admission(job, grant, victims))
        for _, state in set_aside:
            for victim in victims:
                state.release(victim)
            state.holdings.hold(grant)
        return True

    def _set_aside(self, head: Contender, set_aside: list[_SetAside]) -> None:
        assert head.demand
        state = (set_aside[-1].state if set_aside else self.state).copy()
        if state.reserve_for_blocked_head(head.demand, head.priority, head.queued_at):
            set_aside.append(_SetAside(head, state))

    def _rival(self, job: Contender, set_aside: Sequence[_SetAside]) -> Contender | None:
        """Return the blocked head that takes the room which this job would otherwise have, or would make."""
        if not set_aside:
            return None
        victims = self._victims(job)

        def has_room(state: AdmissionState) -> bool:
            return job.demand is not None and _without(victims, state).fits(job.demand)

        if not has_room(self.state) or has_room(set_aside[-1].state):
            return None
        return next(head for head, state in set_aside if not has_room(state))

    def _victims(self, job: Contender) -> list[Grant]:
        """Return whom the job would evict. A search is the costly part, so its result is kept until a job starts."""
        assert job.demand
        if not job.demand.may_preempt or self.state.fits(job.demand):
            return []
        uid = job.workload.uid
        if uid not in self._known_victims:
            if job is not self.newcomer and self.searches_left <= 0:
                self.is_cut_short = True
                return []
            self.searches_left -= 1
            self._known_victims[uid] = self.state.victims(job.demand, job.priority, job.queued_at)
        return self._known_victims[uid]

    def _turn(self, job: Contender, may_start: bool) -> tuple[int, float, int, float]:
        assert job.demand
        state = _without(self._victims(job), self.state) if may_start else self.state
        share = self.state.share(job.cluster_queue) if self.fair_sharing else 0
        return _borrowing_height(job.demand, state), share, -job.priority, job.queued_at


def _without(victims: Sequence[Grant], state: AdmissionState) -> AdmissionState:
    """Return the state as it would be with the victims gone, and leave it as it is."""
    if victims:
        state = state.copy()
        for victim in victims:
            state.release(victim)
    return state


def _borrowing_height(demand: Demand, state: AdmissionState) -> int:
    """Return how many levels up the tree a job would have to borrow from, which is 0 within its queue's own quota."""
    quota = state.holdings.quota

    def height(option: Option) -> int:
        lenders = [quota.lender(account, amount) for account, amount in option.charges]
        return max(((lender.member if lender else state.tree.root).height for lender in lenders), default=0)

    def height_of_choice(need: GroupOptions) -> int:
        fitting = next((option for option in need.options if quota.fits(option.charges)), None)
        return height(fitting) if fitting else min(map(height, need.options), default=0)

    return max(map(height_of_choice, demand.needs(demand.full)), default=0)
