"""The check's estimate for each ClusterQueue: the time until the last job that can fit starts."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from ..waits import WaitAnalysis
from .forecast import Budget, Forecast
from .results import Estimate
from .rough import rough_last_start

# Each call earns this many steps (see `Budget`), and those that it does not spend are saved.
STEPS_PER_CALL = 1_500
# No more than this is saved. It is enough to estimate all of a small cluster at once.
MOST_SAVED_STEPS = 20_000
# The largest cohort tree that is played on the admission model, and the sample that is taken of a larger queue.
MOST_JOBS = 200
# With more backlogs than this, plays would take too long to come round, so the rough formula takes their place.
MOST_PLAYED_BACKLOGS = 30
# What the formula is charged for each queue and job. That is above its cost, since a large cluster has least to spare.
_ROUGH_QUEUE_STEPS, _ROUGH_JOBS_PER_STEP = 55, 2
# A backlog that has grown or shrunk by this factor is estimated again before its turn.
_LARGE_CHANGE = 2


class _Result(NamedTuple):
    estimate: Estimate | None
    queued: int
    at: float


class LastStartEstimator:
    """Keeps an estimate for each ClusterQueue that has a backlog, and renews the oldest few on each call.

    Calls average at most `STEPS_PER_CALL`. One call takes at most `MOST_SAVED_STEPS`, and then finishes the queue or
    the tree that it is on, whose plays `MOST_JOBS` limits. It belongs to the thread that runs the check.
    """

    def __init__(self) -> None:
        self._results: dict[str, _Result] = {}
        self._steps = MOST_SAVED_STEPS

    def refresh(self, waits: WaitAnalysis) -> Mapping[str, Estimate]:
        """Return the latest estimate of each ClusterQueue that has one."""
        view = waits.model.view
        queued = {name: count for name, count in view.queued_counts().items() if name and count}
        self._results = {name: result for name, result in self._results.items() if name in queued}
        self._steps = min(self._steps + STEPS_PER_CALL, MOST_SAVED_STEPS)
        due = [name for _, name in sorted([(self._due_since(name, count), name) for name, count in queued.items()])]
        if len(due) > MOST_PLAYED_BACKLOGS:
            for name in due:
                if self._steps <= 0:
                    break
                self._results[name] = _Result(rough_last_start(view, name), queued[name], view.now)
                self._steps -= _ROUGH_QUEUE_STEPS + queued[name] // _ROUGH_JOBS_PER_STEP
        else:
            forecast = Forecast(waits, budget=Budget(MOST_SAVED_STEPS // 2, MOST_JOBS))
            for name in due:
                if forecast.steps < self._steps or forecast.is_played(name):
                    self._results[name] = _Result(forecast.last(name), queued[name], view.now)
            self._steps -= forecast.steps
        return {name: result.estimate for name, result in self._results.items() if result.estimate}

    def _due_since(self, name: str, queued: int) -> float:
        result = self._results.get(name)
        if result and 1 / _LARGE_CHANGE < queued / result.queued < _LARGE_CHANGE:
            return result.at
        return -inf
