"""Turns the starts that a job had in each play into an estimate."""

from math import ceil, hypot, inf, sqrt

from .draw import CYCLE_SECONDS
from .results import Estimate
from .run_times import RunTimes

# The numbers of plays that may be made. Each is one short of a multiple of ten, so that a further play would fall
# outside the 1st, 2nd or 4th start from either end exactly one time in five.
PLAY_COUNTS = (39, 19, 9)
# The next jobs are never quite like the last, so both ends of a range move out by this share, and by twice
# as much where run times drift.
LEAST_MARGIN = 0.1
# Where run times drift, the low end is divided by this as well: a burst that fails at once ends a wait very early.
EARLY_FACTOR = 1.5
# Where a cohort's jobs end as often as Kueue's scheduler comes round, its queues race for each release, and the order
# of starts is partly chance. Both ends of a range then move out by up to this factor.
RACE_FACTOR = 2
# Kueue takes a moment to notice that a job has ended.
REACTION_SECONDS = 2


class Ranges:
    """Makes the estimates of one ClusterQueue, with margins that follow how its run times vary."""

    def __init__(self, run_times: RunTimes, wait_factor: float, running_in_cohort: int) -> None:
        """`running_in_cohort` counts the jobs that hold quota in the whole tree, and is 0 for a queue in no cohort."""
        self._samples, (spread, _, drift) = run_times.samples, run_times.variation
        # A time limit needs no margin. Otherwise it includes the standard error of the mean run time.
        margin = 1 + (hypot(LEAST_MARGIN * (1 + drift), spread / sqrt(self._samples)) if self._samples else 0)
        if run_times.typical:
            ends_in_a_cycle = running_in_cohort * max(CYCLE_SECONDS) / run_times.typical
            margin *= 1 + (RACE_FACTOR - 1) * min(ends_in_a_cycle, 1)
        self._likely = wait_factor
        self._high = wait_factor * margin
        self._low = wait_factor / margin / (1 + (EARLY_FACTOR - 1) * drift)

    def estimate(self, starts: list[float]) -> Estimate | None:
        """Return None if the job did not start in too many of the plays. This sorts `starts`."""
        starts.sort()
        outside = (len(starts) + 1) // 10
        if starts[-outside] == inf:
            return None
        return Estimate(
            int(starts[outside - 1] * self._low),
            round(starts[len(starts) // 2] * self._likely),
            ceil(starts[-outside] * self._high) + REACTION_SECONDS,
            self._samples,
        )
