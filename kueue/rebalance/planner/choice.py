"""Chooses the pods whose eviction takes a given load off one node with the least disruption.

A pod of a higher rank costs more than any number of lower ones. Within a rank each eviction costs one, and one more
for each GPU-hour that it interrupts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Protocol

from ...model.detailed_pods import DetailedPod
from ...model.load import Load
from .impact import EvictionImpact

NEGLIGIBLE_SHARE = 0.02  # A pod must account for this much of the excess, for each unit of cost, to be worth evicting.
_SEARCH_STEPS = 400  # This is for each rank on each node. After that, the best set so far stands.
_RANK_BITS = 64  # Costs are shifted by this much for each rank, which no sum within a rank can reach.
_SECONDS_PER_HOUR = 3600
_ROUNDING = 1e-6


class Rank(NamedTuple):
    """How reluctant the planner is to evict a pod. The fields compare in order, and the lowest rank goes first."""

    pod_priority: int
    workload_priority: int
    is_unready: bool
    is_starting: bool
    is_sole_replica: bool


@dataclass(frozen=True, eq=False)
class EvictablePod:
    """A pod that may be evicted. `usage` is its load in cores and bytes, and `relief` in percent of its node."""

    pod: DetailedPod
    usage: Load
    relief: Load
    rank: Rank
    impact: EvictionImpact

    @property
    def cost(self) -> float:
        return 1 + self.impact.gpu_seconds / _SECONDS_PER_HOUR


class Bookings(Protocol):
    """Keeps track of what a set of evictions uses up, while the search tries one set after another."""

    def book(self, candidate: EvictablePod) -> bool:
        """Books the eviction if it can go together with all those that are booked."""

    def cancel(self, candidate: EvictablePod) -> None:
        """Takes a booking back."""


def remaining(excess: Load, victims: Sequence[EvictablePod]) -> Load:
    """What is left of the excess once the victims have gone."""
    return Load(excess.cpu - sum(v.relief.cpu for v in victims), excess.memory - sum(v.relief.memory for v in victims))


def reached(excess: Load) -> bool:
    """Whether no excess is left."""
    return excess.cpu <= _ROUNDING and excess.memory <= _ROUNDING


def share(candidate: EvictablePod, excess: Load) -> float:
    """How much of the excess the pod accounts for."""
    cpu, memory = excess
    relief = candidate.relief
    return (relief.cpu / cpu if cpu > _ROUNDING else 0) + (relief.memory / memory if memory > _ROUNDING else 0)


def choose_enough(
    candidates: Sequence[EvictablePod], excess: Load, urgent: Load, limit: int, bookings: Bookings
) -> list[EvictablePod] | None:
    """Returns the cheapest victims that remove the excess, cut to `limit`, or None if no set of them does.

    `excess` is the load above the target, and `urgent` is the part of it that keeps the node hot. The victims can be
    booked in the order given, and nothing is left booked.
    """
    if not reached(remaining(excess, candidates)):
        return None
    pool, cost = _largest_first(candidates, excess), _costs(candidates)
    victims = _cheapest(pool, cost, excess, limit, bookings) or _in_order(pool, excess, bookings)
    if not reached(remaining(excess, victims)):
        return None
    # If only the limit is in the way, a later run can go on. That is no reason to touch a higher rank.
    return _within_limit(_trimmed(victims, pool, cost, excess, bookings), cost, urgent, limit, bookings)


def choose_helpful(
    candidates: Sequence[EvictablePod], excess: Load, urgent: Load, limit: int, bookings: Bookings
) -> list[EvictablePod]:
    """Where no set removes the excess, returns those that help enough for what they cost, the lowest rank first."""
    helpful = [c for c in _largest_first(candidates, excess) if share(c, excess) >= NEGLIGIBLE_SHARE * c.cost]
    victims, cost = _in_order(sorted(helpful, key=lambda c: c.rank), excess, bookings), _costs(helpful)
    return _within_limit(_trimmed(victims, [], cost, excess, bookings), cost, urgent, limit, bookings)


def _largest_first(candidates: Sequence[EvictablePod], excess: Load) -> list[EvictablePod]:
    """The candidates that account for any of the excess."""
    shares = {candidate: share(candidate, excess) for candidate in candidates}
    return sorted((c for c in candidates if shares[c] > 0), key=shares.__getitem__, reverse=True)


def _costs(candidates: Sequence[EvictablePod]) -> dict[EvictablePod, int]:
    ranks = sorted({candidate.rank for candidate in candidates})
    return {c: round(_SECONDS_PER_HOUR * c.cost) << (_RANK_BITS * ranks.index(c.rank)) for c in candidates}


def _within_limit(
    victims: list[EvictablePod], cost: dict[EvictablePod, int], urgent: Load, limit: int, bookings: Bookings
) -> list[EvictablePod]:
    """Where the limit cuts a plan short, those go that bring the node under its threshold."""
    if len(victims) > limit and not reached(remaining(urgent, victims[:limit])):
        cooling = _cheapest(sorted(victims, key=lambda c: -share(c, urgent)), cost, urgent, limit, bookings)
        victims = cooling + [victim for victim in victims if victim not in cooling]
    return victims[:limit]


def _in_order(pool: Sequence[EvictablePod], excess: Load, bookings: Bookings) -> list[EvictablePod]:
    """Takes pods in the pool's order for as long as they help."""
    victims = []
    for candidate in pool:
        if share(candidate, excess) > 0 and bookings.book(candidate):
            victims.append(candidate)
            excess = remaining(excess, [candidate])
    for victim in victims:
        bookings.cancel(victim)
    return victims


def _cheapest(
    pool: Sequence[EvictablePod], cost: dict[EvictablePod, int], excess: Load, limit: int, bookings: Bookings
) -> list[EvictablePod]:
    """Finds the cheapest set that removes the excess, or none, by branch and bound. The largest pods come first."""
    # These are the bounds: the best that any pod from each position on can offer.
    most_cpu = list(accumulate((c.relief.cpu for c in reversed(pool)), max))[::-1]
    most_memory = list(accumulate((c.relief.memory for c in reversed(pool)), max))[::-1]
    least_cost = list(accumulate((cost[c] for c in reversed(pool)), min))[::-1]
    chosen: list[EvictablePod] = []
    best: list[EvictablePod] = []
    best_cost, steps = sum(cost.values()) + 1, _SEARCH_STEPS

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
                if bookings.book(candidate):
                    chosen.append(candidate)
                    relief = candidate.relief
                    extend(index + 1, cpu - relief.cpu, memory - relief.memory, spent + cost[candidate])
                    bookings.cancel(chosen.pop())

    extend(0, *excess, 0)
    return best


def _pods_needed(excess: float, each: float) -> int:
    return math.ceil((excess - _ROUNDING) / max(each, _ROUNDING)) if excess > _ROUNDING else 0


def _trimmed(
    victims: list[EvictablePod],
    pool: Sequence[EvictablePod],
    cost: dict[EvictablePod, int],
    excess: Load,
    bookings: Bookings,
) -> list[EvictablePod]:
    """Spares each victim that is not needed, or swaps it for a cheaper or smaller pod that is enough."""
    goal = Load(*(max(left, 0) + _ROUNDING for left in remaining(excess, victims)))

    def works(trial: list[EvictablePod]) -> bool:
        left = remaining(excess, trial)
        if left.cpu > goal.cpu or left.memory > goal.memory:
            return False
        booked = [candidate for candidate in trial if bookings.book(candidate)]
        for candidate in booked:
            bookings.cancel(candidate)
        return len(booked) == len(trial)

    burden = {c: (cost[c], share(c, excess)) for c in (*pool, *victims)}
    spares = sorted(pool, key=burden.__getitem__)
    # A swap can make another victim needless, so the dropping is repeated after it.
    for swapping in (False, True, False):
        for victim in sorted(victims, key=burden.__getitem__, reverse=True):
            rest = [other for other in victims if other is not victim]
            swaps = ([*rest, c] for c in spares if burden[c] < burden[victim] and c not in rest)
            victims = next(filter(works, swaps if swapping else [rest]), victims)
    return victims
