"""Plays Kueue's scheduling cycles in one cohort tree while no job ends, to see which waiting jobs go first.

In each cycle Kueue takes the first job of every queue's line. Those that need not borrow go first, then the smaller
share under fair sharing, the higher priority and the older job.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.workload import Workload
from ..admission.demand import Demand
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


@dataclass
class Cycles:
    """One play, which changes `state`. It runs until nothing more starts, or until it is the turn of `newcomer`.

    `held_back_by` is then the first job of a StrictFIFO queue, if one keeps the newcomer from starting. It is either
    ahead in the same queue, or has Kueue set aside quota that the newcomer would borrow.
    """

    state: AdmissionState
    now: float
    fair_sharing: bool
    newcomer: Contender | None = None
    admissions: list[Admission] = field(default_factory=list)
    held_back_by: Contender | None = None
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
        set_aside: list[tuple[Contender, AdmissionState]] = []
        has_moved = False
        for line, may_start in sorted(heads, key=lambda head: self._turn(head[0][0])):
            head = line[0]
            assert head.demand
            if not may_start:
                self._set_aside(head, set_aside)
                continue
            rival = self._rival(head.demand, set_aside)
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
        if self.state.fits(job.demand) or self.state.victims(job.demand, job.priority, job.queued_at):
            return True
        self._without_room.add((job.demand, job.priority))
        return False

    def _admit(self, job: Contender, set_aside: list[tuple[Contender, AdmissionState]]) -> bool:
        assert job.demand
        victims = [] if self.state.fits(job.demand) else self.state.victims(job.demand, job.priority, job.queued_at)
        for victim in victims:
            self.state.release(victim)
            self._without_room.clear()
        grant = self.state.admit(job.demand, job.priority, self.now, job.queued_at, job.workload)
        if grant is None:
            self._without_room.add((job.demand, job.priority))
            return False
        self.admissions.append(Admission(job, grant, victims))
        for _, state in set_aside[-1:]:
            state.admit(job.demand, job.priority, self.now)
        return True

    def _set_aside(self, head: Contender, set_aside: list[tuple[Contender, AdmissionState]]) -> None:
        """Each entry has the state with the quota of its own head, and of all before it, set aside."""
        assert head.demand
        state = (set_aside[-1][1] if set_aside else self.state).copy()
        if state.reserve_for_blocked_head(head.demand, head.priority, head.queued_at):
            set_aside.append((head, state))

    def _rival(self, demand: Demand, set_aside: Sequence[tuple[Contender, AdmissionState]]) -> Contender | None:
        """Return the blocked head that takes the room which this demand would otherwise have."""
        if not set_aside or not self.state.fits(demand) or set_aside[-1][1].fits(demand):
            return None
        return next(head for head, state in set_aside if not state.fits(demand))

    def _turn(self, job: Contender) -> tuple[bool, float, int, float]:
        assert job.demand
        share = self.state.share(job.cluster_queue) if self.fair_sharing else 0
        return self.state.would_borrow(job.demand), share, -job.priority, job.queued_at
