"""The least disruption that takes a given load off one node.

A pod of higher priority costs more than any number of lower ones. Within a priority each eviction costs one, and one
more for each GPU-hour that it interrupts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

from .policy import Load
from .records import Pod

SEARCH_STEPS = 400  # for each priority of each node; after that the best set so far stands
NEGLIGIBLE = 0.02  # of the excess, for each unit of cost
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Candidate:
    pod: Pod
    usage: Load
    relief: Load  # the usage in percent of the node
    priority: tuple[int, int]
    gpu_seconds: float

    @property
    def cost(self) -> float:
        return 1 + self.gpu_seconds / 3600


class Bookings(Protocol):
    def take(self, candidate: Candidate) -> bool:
        """Books the eviction, if it can go together with all those booked."""

    def give_back(self, candidate: Candidate) -> None: ...


def remaining(excess: Load, victims: Sequence[Candidate]) -> Load:
    return Load(excess.cpu - sum(v.relief.cpu for v in victims), excess.memory - sum(v.relief.memory for v in victims))


def reached(excess: Load) -> bool:
    return excess.cpu <= _ROUNDING and excess.memory <= _ROUNDING


def share(candidate: Candidate, excess: Load) -> float:
    """How much of the excess the pod accounts for."""
    return sum(relief / needed for relief, needed in zip(candidate.relief, excess, strict=True) if needed > _ROUNDING)


def choose(
    candidates: Sequence[Candidate], excess: Load, urgent: Load, limit: int, bookings: Bookings
) -> list[Candidate]:
    """At most `limit` victims, to be booked in the order given. Leaves nothing booked.

    `excess` is the load above the target, and `urgent` the part of it that keeps the node hot.
    """
    if reached(excess):
        return []
    useful = sorted((c for c in candidates if share(c, excess) > 0), key=lambda c: -share(c, excess))
    priorities = sorted({c.priority for c in useful})
    cost = {c: round(3600 * c.cost) << (64 * priorities.index(c.priority)) for c in useful}

    def first_of(victims: list[Candidate]) -> list[Candidate]:
        """Where the limit cuts a plan short, those go that bring the node under its threshold."""
        if len(victims) > limit and not reached(remaining(urgent, victims[:limit])):
            cooling = _cheapest(sorted(victims, key=lambda c: -share(c, urgent)), cost, urgent, limit, bookings)
            victims = cooling + [victim for victim in victims if victim not in cooling]
        return victims[:limit]

    for ceiling in priorities:
        pool = [c for c in useful if c.priority <= ceiling]
        if not reached(remaining(excess, pool)):
            continue
        victims = _cheapest(pool, cost, excess, limit, bookings) or _in_order(pool, excess, bookings)
        if reached(remaining(excess, victims)):
            # If only the limit is in the way, a later run can go on: that is no reason to touch a higher priority.
            return first_of(_trimmed(victims, pool, cost, excess, bookings))
    helpful = sorted((c for c in useful if share(c, excess) >= NEGLIGIBLE * c.cost), key=lambda c: c.priority)
    victims = _in_order(helpful, excess, bookings)
    return first_of(_trimmed(victims, [], cost, excess, bookings))


def _in_order(pool: Sequence[Candidate], excess: Load, bookings: Bookings) -> list[Candidate]:
    victims = []
    for candidate in pool:
        if share(candidate, excess) > 0 and bookings.take(candidate):
            victims.append(candidate)
            excess = remaining(excess, [candidate])
    for victim in victims:
        bookings.give_back(victim)
    return victims


def _cheapest(
    pool: Sequence[Candidate], cost: dict[Candidate, int], excess: Load, limit: int, bookings: Bookings
) -> list[Candidate]:
    """Branch and bound, over a pool that has its largest pods first."""
    # The best that any pod from each position on can offer.
    most_cpu = list(accumulate((c.relief.cpu for c in reversed(pool)), max))[::-1]
    most_memory = list(accumulate((c.relief.memory for c in reversed(pool)), max))[::-1]
    least_cost = list(accumulate((cost[c] for c in reversed(pool)), min))[::-1]
    chosen: list[Candidate] = []
    best: list[Candidate] = []
    best_cost, steps = sum(cost.values()) + 1, SEARCH_STEPS

    def extend(start: int, cpu: float, memory: float, spent: int) -> None:
        nonlocal best, best_cost, steps
        if cpu <= _ROUNDING and memory <= _ROUNDING:
            best, best_cost = chosen.copy(), spent
            return
        for index in range(start, len(pool)):
            fewest = max(_pods_needed(cpu, most_cpu[index]), _pods_needed(memory, most_memory[index]))
            if steps <= 0 or len(chosen) + fewest > limit or spent + fewest * least_cost[index] >= best_cost:
                return
            candidate = pool[index]
            if spent + cost[candidate] + (fewest - 1) * least_cost[index] < best_cost:
                steps -= 1
                if bookings.take(candidate):
                    chosen.append(candidate)
                    relief = candidate.relief
                    extend(index + 1, cpu - relief.cpu, memory - relief.memory, spent + cost[candidate])
                    bookings.give_back(chosen.pop())

    extend(0, *excess, 0)
    return best


def _pods_needed(excess: float, each: float) -> int:
    return math.ceil((excess - _ROUNDING) / max(each, _ROUNDING)) if excess > _ROUNDING else 0


def _trimmed(
    victims: list[Candidate], pool: Sequence[Candidate], cost: dict[Candidate, int], excess: Load, bookings: Bookings
) -> list[Candidate]:
    """Spares each victim that is not needed, or swaps it for a cheaper or smaller pod that is enough."""
    goal = Load(*(max(left, 0) + _ROUNDING for left in remaining(excess, victims)))

    def works(trial: list[Candidate]) -> bool:
        left = remaining(excess, trial)
        if left.cpu > goal.cpu or left.memory > goal.memory:
            return False
        booked = [candidate for candidate in trial if bookings.take(candidate)]
        for candidate in booked:
            bookings.give_back(candidate)
        return len(booked) == len(trial)

    rank = {c: (cost[c], share(c, excess)) for c in (*pool, *victims)}
    spares = sorted(pool, key=rank.__getitem__)
    for swapping in (False, True, False):
        for victim in sorted(victims, key=rank.__getitem__, reverse=True):
            rest = [other for other in victims if other is not victim]
            swaps = ([*rest, c] for c in spares if rank[c] < rank[victim] and c not in rest)
            victims = next(filter(works, swaps if swapping else [rest]), victims)
    return victims
