"""The jobs that will be submitted to a queue while others wait, taken to be its recent submissions over again."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from .jobs import ForecastJob, QueueJobs, Turn, rank_of

# Submissions older than this say little about those to come. A whole week holds the working days and the weekend.
RECENT_SECONDS = 7 * 86400
# Submissions can stop at any time, so this share of the plays has none. That is enough to set a range's low end.
QUIET_PLAYS = 0.25


class Repetition(NamedTuple):
    """How one play repeats the recent submissions: from which share of their period, and for how many periods."""

    phase: float
    periods: float

    @classmethod
    def at(cls, phase: float, persistence: float) -> 'Repetition':
        """`persistence` is between 0 and 1. Beyond the quiet plays, submissions go on for ever more periods."""
        return cls(phase, max(persistence - QUIET_PLAYS, 0) / (1 - persistence))


class Newcomers:
    """Some of one ClusterQueue's recent submissions, which are repeated in a cycle."""

    def __init__(self, queue: QueueJobs, jobs: Sequence[ForecastJob], typical_run: float) -> None:
        # Jobs from before the history may have been deleted, and counting that time would understate the rate.
        if queue.history_since is None:
            since = min([job.created_at for job in queue.own], default=queue.now)
        else:
            since = queue.history_since - typical_run
        self._period = min(max(queue.now - since, typical_run, 1), RECENT_SECONDS)
        start = queue.now - self._period
        recent = [] if queue.sampled else sorted(job.index for job in jobs if start <= job.created_at <= queue.now)
        self._jobs = [queue.all[index] for index in recent]
        self._times = [job.created_at - start for job in self._jobs]
        self._first_arrival = len(queue.line)

    def after(self, seconds: float, replay: Repetition) -> Iterator[tuple[float, Turn]]:
        """Yield the newcomers that arrive later than `seconds` from now, each with the time of its arrival."""
        if not self._jobs:
            return
        period, offset = self._period, replay.phase * self._period
        cycles, within = divmod(seconds + offset, period)
        for number in count(int(cycles) * len(self._jobs) + bisect_right(self._times, within)):
            cycle, place = divmod(number, len(self._jobs))
            at, job = cycle * period + self._times[place] - offset, self._jobs[place]
            if at > replay.periods * period:
                return
            yield at, (rank_of(job.priority, self._first_arrival + number), job.index, False)


def overtakers(queue: QueueJobs, strict: bool) -> list[ForecastJob]:
    """Return the queue's jobs that, if submitted again, could start before one that waits now."""
    if not queue.line:
        return []
    lowest = min([job.priority for job in queue.line])
    shapes = {job.kind.size for job in queue.line}
    return [job for job in queue.own if job.priority > lowest or not (strict or shapes == {job.kind.size})]
