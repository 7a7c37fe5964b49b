"""How fast a ClusterQueue releases one resource, and so how long it takes to release a given amount."""

from bisect import bisect_left
from collections.abc import Mapping
from itertools import accumulate
from math import exp, sqrt

from .history import History
from .record import Amounts

FEWEST = 5  # finished runs
_OUTLIVED = 1.2  # times the longest finished run
_DEVIATIONS = 1.5  # on each side of the midpoint
_LEAST_ERROR = 0.1  # relative: the next jobs are never quite like the last

size_class = int.bit_length  # sizes within a factor of two compete for the same gaps


class NoTurnoverError(Exception):
    """Too few runs have ended, or nothing that runs now is like them."""


class Turnover:
    """Means are weighted by size, since a large job's end releases more. Work is size times seconds."""

    def __init__(self, history: History, sizes: Mapping[Amounts, int], running: list[tuple[float, int]], now: float):
        """`running` has the age and size of each job that holds the resource."""
        self._work: dict[tuple[int, int], int] = {}  # by priority and size class
        self._classes: dict[int, tuple[int, int, int]] = {}  # runs, amount released, work
        count = released = lumps = work = squares = 0
        for (priority, amounts), (runs, seconds, squared) in history.kinds.items():
            if size := sizes[amounts]:
                class_ = size_class(size)
                self._work[priority, class_] = self._work.get((priority, class_), 0) + size * seconds
                sums = self._classes.get(class_, (0, 0, 0))
                self._classes[class_] = sums[0] + runs, sums[1] + size * runs, sums[2] + size * seconds
                count += runs
                released += size * runs
                lumps += size * size * runs
                work += size * seconds
                squares += size * squared
        # A job that has outlived every finished one, such as a notebook, cannot be expected to end.
        oldest = history.longest * _OUTLIVED
        self.running = running = sorted([job for job in running if job[0] <= oldest], reverse=True)
        if count < FEWEST or not running:
            raise NoTurnoverError
        self._freed = list(accumulate([size for _, size in running]))
        self.samples, self.capacity = count, self._freed[-1]
        self.mixed_sizes = len(self._classes) > 1
        self.lump = lumps / released  # a typical release
        self._mean = mean = work / released
        self._variation = (squares * released - work**2) / work**2 * count / (count - 1)  # variance over squared mean

        # Finished runs alone leave out the long ones still going, so count all time held since the first of them
        # ended. That overstates where some finished jobs were deleted early: trust it only within the sampling error.
        since, _, (_, first) = history.runs[0]
        window, done = now - since, sum([age * size for age, size in running])
        before: float = sum([(since - start) * sizes[kind[1]] for _, start, kind in history.runs if start < since])
        if running[0][0] > window:
            before += sum([(age - window) * size for age, size in running if age > window])
        margin = 1 + 2 * sqrt(self._variation / count)
        self._run_time = min(max((work + done - before) / (released - sizes[first]), mean / margin), mean * margin)
        self._window, self._mean_age = max(window, self._run_time), done / self.capacity

    def overtaking(self, priority: int, below_class: int = 0) -> float:
        """The share of the capacity that goes to newcomers of a higher priority, or of a smaller size class."""
        taken = sum([work for (other, class_), work in self._work.items() if other > priority or class_ < below_class])
        return taken / self._window / self.capacity

    def relative_run_time(self, class_: int) -> float:
        """Of one size class to that of all. It stays near 1 until there are enough runs to tell."""
        if class_ not in self._classes:
            return 1
        runs, released, work = self._classes[class_]
        return float((work / released / self._mean) ** (runs / (runs + 10 * self._variation)))

    def seconds_to_release(self, amount: float, overtaking: float, doubt: float) -> tuple[float, float]:
        """Low and high. `amount` includes the share that is `overtaking`; `doubt` is its relative variance."""
        variation, run_time = self._variation, self._run_time
        rounds = (amount - 0.3 * min(amount, self.lump)) / self.capacity  # the median comes a little before the mean
        evenness = max(1 - variation, 0)  # how much a job's age says about its end
        # Just after a burst the running jobs are younger than usual, and every release comes that much later.
        lag = (run_time * (1 + variation) / 2 - self._mean_age) * evenness / (1 + variation) * min(rounds, 1)
        seconds = max(rounds * run_time + lag, rounds * run_time / 3)

        # Where few jobs run, all for much the same time, the one whose end is awaited can be named.
        regular = exp(-3 * variation * (1 + rounds) * sqrt(len(self.running)))
        full_rounds, rest = divmod(amount - 0.5, self.capacity)
        age = self.running[bisect_left(self._freed, rest)][0]
        seconds += regular * (full_rounds * run_time + max(run_time - age, 0) - seconds)

        releases = max(amount / self.lump, 0.5)
        # Within one round, even the ends of equal runs come at random.
        spacing = min(variation, 2) + (1 - regular) * evenness / (1 + 4 * rounds)
        chance = ((spacing + overtaking) / releases + variation / self.samples) / (1 - overtaking) ** 2
        unseen = 1 / self.samples**2  # a few runs can be alike by luck
        variance = (chance + doubt + unseen + _LEAST_ERROR**2) * seconds**2 + (lag / 2) ** 2
        variance += regular * (variation + unseen) * run_time**2 / releases  # even an overdue run may go on
        error = _DEVIATIONS * sqrt(variance)
        return max(seconds - error, 0), seconds + error
