"""The plays of one ClusterQueue: what is drawn for each, and the starts that they come to."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import inf
from random import Random
from typing import NamedTuple

from ...model.queues import QuotaKey
from .jobs import QueueJobs, Turn
from .newcomers import Newcomers, Replay, overtakers
from .ranges import Ranges
from .results import Estimate, NoEstimate
from .run_times import RunTimes
from .turnover import Progress, Turnover

# The steps that it takes to prepare a queue, to prepare each of its jobs, and to begin and end a play.
_QUEUE_STEPS, _JOB_STEPS, _PLAY_STEPS = 100, 4, 5


class Draw(NamedTuple):
    """The chances of one play in one ClusterQueue."""

    seconds: list[float]  # each job's run time, by index
    replay: Replay
    starts: list[float]  # each waiting job's start, by index, which the play fills in


class QueuePlays:
    """Draws a ClusterQueue's plays from a generator that is seeded with its name, and sums them up."""

    def __init__(
        self, name: str, queue: QueueJobs, strict: bool, available: Mapping[QuotaKey, int], takes_newcomers: bool
    ) -> None:
        self.name, self.queue, self.strict = name, queue, strict
        self._available, self._takes_newcomers = available, takes_newcomers
        self._run_times = RunTimes(queue)
        self._starts: list[list[float]] = []

    def draws(self, plays: int) -> Iterator[Draw]:
        """Yield one for each play. What holds for a whole play is spread evenly over them, so that few are enough."""
        rng, shares = Random(self.name), [(play + 0.5) / plays for play in range(plays)]
        for crowding, persistence in zip(shares, rng.sample(shares, plays), strict=True):
            self._starts.append(starts := [inf] * len(self.queue.jobs))
            yield Draw(self._run_times.draw(rng, crowding), Replay.at(rng.random(), persistence), starts)

    def beginning(self, draw: Draw) -> Progress:
        seconds = draw.seconds
        running = [(seconds[job.index] - (job.seconds or 0), job.index) for job in self.queue.running]
        return Progress(0, running, self.queue.turns)

    def newcomers(self, draw: Draw, in_cohort: bool) -> Iterator[tuple[float, Turn]]:
        """Yield the newcomers that matter. In a cohort all do, since they take what another queue could borrow."""
        return (self._all_newcomers if in_cohort else self._overtakers).after(0, draw.replay)

    def finish(self, draw: Draw, progress: Progress, most_newcomers: int) -> None:
        """End a play by turnover, from where the admission model has left it."""
        if self.queue.line and progress.turns:
            newcomers = self._overtakers.after(progress.at, draw.replay)
            self._turnover.finish(progress, draw.seconds, newcomers, most_newcomers, draw.starts)

    def estimates(self) -> dict[str, Estimate | NoEstimate]:
        """Return the result of each job in the line, by UID."""
        ranges = Ranges(self._run_times, self.queue.wait_factor)
        reason = NoEstimate.HELD_OUT_OF_SIGHT if self._run_times.samples else NoEstimate.TOO_FEW_RUNS
        return {
            job.workload.uid: ranges.estimate([starts[job.index] for starts in self._starts]) or reason
            for job in self.queue.line
            if job.workload
        }

    def cost(self, plays: int) -> int:
        """Return about how many steps so many plays take, apart from their calls to the admission model."""
        queue = self.queue
        in_play = _PLAY_STEPS + len(queue.running) + 2 * len(queue.line)
        return _QUEUE_STEPS + _JOB_STEPS * len(queue.jobs) + plays * in_play

    @cached_property
    def _turnover(self) -> Turnover:
        return Turnover(self.queue, self._available, self.strict)

    @cached_property
    def _overtakers(self) -> Newcomers:
        return Newcomers(self.queue, overtakers(self.queue, self.strict), self._run_times.typical)

    @cached_property
    def _all_newcomers(self) -> Newcomers:
        return (
            Newcomers(self.queue, self.queue.own, self._run_times.typical)
            if self._takes_newcomers
            else self._overtakers
        )
