"""Plays a cohort tree forward on the admission model: jobs end and arrive, and waiting ones are admitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush, merge
from itertools import count
from math import inf

from ..admission.demand import Demand
from ..admission.holdings import Grant
from ..admission.state import AdmissionState
from .draw import Delays, Draw
from .jobs import ForecastJob, Turn, rank_of
from .members import PlayedQueue
from .turnover import PlayProgress

# What the parts of a play cost, as measured. Trying a job against quota alone is one step.
_EVENT_STEPS = 3
_VICTIM_SEARCH_STEPS = 10  # and one more for each job that holds quota
_PLACING_STEPS, _NODES_PER_STEP = 4, 8
_NO_NEWCOMER = inf, 0, (0, 0, False)


@dataclass(slots=True, eq=False)
class _Line:
    """Jobs of which only the first can start: a StrictFIFO queue, or the equal jobs of a BestEffortFIFO one."""

    number: int  # of the member
    demand: Demand  # of the first job
    turns: list[Turn] = field(default_factory=list)  # a heap
    # The search is costly, so after one has failed, it waits for a new first job or for a job of this queue to end.
    seeks_victims: bool = True


class Play:
    """One possible future of a cohort tree. It changes the state that it is given."""

    def __init__(
        self, state: AdmissionState, members: Sequence[PlayedQueue], draws: Sequence[Draw], delays: Delays
    ) -> None:
        self._state, self._members, self._draws, self._delays = state, members, draws, delays
        view = members[0].model.view
        self._epoch, self._now = view.now, 0.0
        self._placing_steps = _PLACING_STEPS + len(view.nodes.nodes) // _NODES_PER_STEP if view.nodes else 1
        strict = [number for number, member in enumerate(members) if member.queue.strict]
        self._strict_members = strict if len(members) > 1 else []
        self._lines: dict[int | Demand, _Line] = {}
        self._ends: list[tuple[float, int, Grant]] = []  # a heap, which may still have jobs that were preempted
        self._holders: dict[Grant, tuple[int, int, float]] = {}  # the member, index and end of each
        self._due: dict[_Line, None] = {}  # an ordered set of the lines that may be able to start
        self._serials = count()
        self._left = 0  # starts still to be estimated
        self.steps = 0
        for number, (member, draw) in enumerate(zip(members, draws, strict=True)):
            for (end, index), grant in zip(member.queue.beginning(draw).running, member.grants, strict=True):
                if grant:
                    self._hold(number, index, end, grant)
            for turn in member.queue.jobs.turns:
                self._left += self._enqueue(number, turn)

    def run(self, most_steps: int) -> list[PlayProgress] | None:
        """Return how far each member has got when the steps are spent, or None if the play came to its end."""
        newcomers = merge(*map(self._newcomers, range(len(self._members))))
        arrives_at, number, turn = next(newcomers, _NO_NEWCOMER)
        while True:
            # Cycles that have begun are finished if at all possible, or the quota just released would be lost.
            while self._run_cycles(2 * most_steps):
                pass
            ends_at = self._ends[0][0] if self._ends else inf
            if self._left and self.steps >= most_steps:
                return self._progress()
            if not self._left or ends_at == arrives_at == inf:
                return None
            self.steps += _EVENT_STEPS
            self._now = max(self._now, min(arrives_at, ends_at))
            if arrives_at < ends_at:
                self._enqueue(number, turn)
                arrives_at, number, turn = next(newcomers, _NO_NEWCOMER)
            else:
                self._release_ended()

    def _release_ended(self) -> None:
        ends, flavors, numbers = self._ends, set[str](), set[int]()
        while ends and ends[0][0] <= self._now:
            grant = heappop(ends)[2]
            if holder := self._holders.pop(grant, None):
                self._state.release(grant)
                flavors |= grant.flavors
                numbers.add(holder[0])
        for line in self._lines.values():
            # Flavors can share nodes, so every line gets a last try once nothing runs.
            if line.turns and not (ends and flavors.isdisjoint(line.demand.flavors)):
                self._due[line] = None
                line.seeks_victims |= line.number in numbers

    def _run_cycles(self, most_steps: int) -> bool:
        """Try the lines that are due, as Kueue does: in each cycle, the next one of every queue.

        The next end of a job sends Kueue back to the front of each queue, so on a busy cluster it may not reach a job
        that would fit. Return whether the cycles have changed so much that they must begin again.
        """
        queues: dict[int, list[tuple[Turn, _Line]]] = {}
        for line in self._due:
            if line.turns:
                heappush(queues.setdefault(line.number, []), (line.turns[0], line))
        heaps, started, kept_out = list(queues.values()), False, False
        while heaps and self.steps < most_steps:
            heads = [heappop(heap)[1] for heap in heaps]
            if len(heads) > 1:
                heads = [line for line in heads if self._can_start(line)]
            for line in sorted(heads, key=self._precedence) if len(heads) > 1 else heads:
                if self._strict_members and self._is_kept_out(line):
                    kept_out = True
                elif self._start(line):
                    started = True
                    if line.turns:
                        heappush(queues[line.number], (line.turns[0], line))
                elif self._preempt_for(line):
                    self._due = dict.fromkeys(self._lines.values())  # The victims may have left room for others too.
                    return True
                else:
                    del self._due[line]
            if heaps := [heap for heap in heaps if heap]:
                if self._ends and self._ends[0][0] <= self._now + self._delays.cycle:
                    return False
                self._now += self._delays.cycle
        return started and kept_out

    def _is_kept_out(self, line: _Line) -> bool:
        """Tell whether a job that fits loses its room to another queue's StrictFIFO head, for which Kueue saves it."""
        heads = [head for number in self._strict_members if (head := self._lines.get(number)) and head.turns]
        heads = [head for head in heads if head is not line and head.demand.flavors & line.demand.flavors]
        if not (heads and self._state.fits(line.demand)):
            return False
        own = self._precedence(line)
        if not (heads := [head for head in heads if self._precedence(head) < own]):
            return False
        state = self._state.copy()
        for head in sorted(heads, key=self._precedence):
            self.steps += _VICTIM_SEARCH_STEPS + len(self._holders)
            state.reserve_for_blocked_head(head.demand, self._head(head).priority, self._queued_at(head))
        return not state.fits(line.demand)

    def _can_start(self, line: _Line) -> bool:
        self._count_try(line)
        if self._state.fits(line.demand) or self._victims(line):
            return True
        del self._due[line]
        return False

    def _count_try(self, line: _Line) -> None:
        self.steps += self._placing_steps if line.demand.is_placed else 1

    def _precedence(self, line: _Line) -> tuple[float, int, float]:
        """Within a cycle, jobs that need not borrow go first, and then those of higher priority, and older ones."""
        self.steps += _EVENT_STEPS
        member, job = self._members[line.number], self._head(line)
        use = self._state.share(member.queue.name) if member.shares_fairly else self._state.would_borrow(line.demand)
        return use, -job.priority, self._queued_at(line)

    def _start(self, line: _Line, delay: float = 0) -> bool:
        self._count_try(line)
        grant = self._state.admit(
            line.demand, self._head(line).priority, self._epoch + self._now, self._queued_at(line)
        )
        if not grant:
            return False
        _, index, estimated = heappop(line.turns)
        draw = self._draws[line.number]
        self._hold(line.number, index, self._now + delay + draw.seconds[index], grant)
        if estimated:
            draw.starts[index] = self._now + delay
            self._left -= 1
        if line.turns:
            line.demand = self._members[line.number].demand(line.turns[0][1]) or line.demand
            line.seeks_victims = True
        return True

    def _victims(self, line: _Line) -> list[Grant]:
        if not (line.seeks_victims and line.demand.may_preempt):
            return []
        self._count_try(line)
        self.steps += _VICTIM_SEARCH_STEPS + len(self._holders)
        victims = self._state.victims(line.demand, self._head(line).priority, self._queued_at(line))
        line.seeks_victims = bool(victims)
        return victims

    def _preempt_for(self, line: _Line) -> bool:
        """Start a job by preemption. A preempted job keeps its place in line, and runs again from its beginning."""
        victims = self._victims(line)
        for victim in victims:
            self._state.release(victim)
        started = bool(victims) and self._start(line, self._delays.stopping)
        for victim in victims:
            if holder := self._holders.pop(victim, None):
                number, index, _ = holder
                priority = self._members[number].queue.jobs.all[index].priority
                self._enqueue(number, (rank_of(priority, -1), index, False))
        return started

    def _enqueue(self, number: int, turn: Turn) -> bool:
        """Put a job in its line, unless it could never be admitted."""
        member = self._members[number]
        if (demand := member.demand(turn[1])) is None:
            return False
        key = number if member.queue.strict else demand
        line = self._lines.get(key) or self._lines.setdefault(key, _Line(number, demand))
        heappush(line.turns, turn)
        if line.turns[0] is turn:
            line.demand, line.seeks_victims, self._due[line] = demand, True, None
        return True

    def _hold(self, number: int, index: int, end: float, grant: Grant) -> None:
        self._holders[grant] = number, index, end
        heappush(self._ends, (end, next(self._serials), grant))

    def _head(self, line: _Line) -> ForecastJob:
        return self._members[line.number].queue.jobs.all[line.turns[0][1]]

    def _queued_at(self, line: _Line) -> float:
        return self._head(line).created_at if line.turns[0][2] else self._epoch + self._now

    def _newcomers(self, number: int) -> Iterator[tuple[float, int, Turn]]:
        for at, turn in self._members[number].queue.newcomers(self._draws[number], len(self._members) > 1):
            yield at, number, turn

    def _progress(self) -> list[PlayProgress]:
        running: list[list[tuple[float, int]]] = [[] for _ in self._members]
        turns: list[list[Turn]] = [[] for _ in self._members]
        for number, index, end in self._holders.values():
            running[number].append((end, index))
        for line in self._lines.values():
            turns[line.number] += line.turns
        return [PlayProgress(self._now, held, sorted(queued)) for held, queued in zip(running, turns, strict=True)]
