"""The plays of one ClusterQueue: what is drawn for each, and the starts that they come to."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from math import inf
from random import Random

from ...model.queues import QuotaKey
from .draw import Draw, even_shares
from .jobs import QueueJobs, Turn
from .newcomers import Newcomers, Repetition, overtakers
from .ranges import Ranges
from .results import Estimate, NoEstimate
from .run_times import RunTimes
from .turnover import Entitlement, PlayProgress, Turnover

# The steps that it takes to prepare a queue, to prepare each of its jobs, and to begin and end a play.
_QUEUE_STEPS, _JOB_STEPS, _PLAY_STEPS = 100, 4, 20


class QueuePlays:
    """Draws a ClusterQueue's plays from a generator that is seeded with its name, and sums them up."""

    def __init__(
        self, name: str, jobs: QueueJobs, strict: bool, quotas: Mapping[QuotaKey, Entitlement], takes_newcomers: bool
    ) -> None:
        self.name, self.jobs, self.strict = name, jobs, strict
        self._quotas, self._takes_newcomers = quotas, takes_newcomers
        self._run_times = RunTimes(jobs)
        self._starts: list[list[float]] = []
        # Whether anything says when its jobs end: finished runs, or a time limit.
        self.has_evidence = bool(self._run_times.samples) or any(job.kind.max_run_seconds for job in jobs.running)
        # These leave out the work on the admission model, which each play counts for itself.
        self.setup_steps = _QUEUE_STEPS + _JOB_STEPS * len(jobs.all)
        self.play_steps = _PLAY_STEPS + len(jobs.running) + len(jobs.line)

    def draws(self, plays: int) -> Iterator[Draw]:
        rng = Random(self.name)
        for crowding, phase, persistence, rebalancing in zip(*[even_shares(rng, plays) for _ in range(4)], strict=True):
            self._starts.append(starts := [inf] * len(self.jobs.all))
            yield Draw(self._run_times.draw(rng, crowding), Repetition.at(phase, persistence), rebalancing, starts)

    def beginning(self, draw: Draw) -> PlayProgress:
        seconds = draw.seconds
        running = [(seconds[job.index] - (job.seconds or 0), job.index) for job in self.jobs.running]
        return PlayProgress(0, running, self.jobs.turns)

    def newcomers(self, draw: Draw, in_cohort: bool) -> Iterator[tuple[float, Turn]]:
        """Yield the newcomers that matter. In a cohort all do, since they take what another queue could borrow."""
        return (self._all_newcomers if in_cohort else self._overtakers).after(0, draw.replay)

    def finish(self, draw: Draw, progress: PlayProgress, most_newcomers: int) -> None:
        """End a play by turnover, from where the admission model has left it."""
        if self.jobs.line and progress.turns:
            newcomers = self._overtakers.after(progress.at, draw.replay)
            self._turnover.finish(progress, draw, islice(newcomers, most_newcomers))

    def estimates(self, running_in_cohort: int) -> dict[str, Estimate | NoEstimate]:
        """Return the result of each job in the line, by UID."""
        uids = {job.index: job.workload.uid for job in self.jobs.line if job.workload}
        if not self.has_evidence:
            return dict.fromkeys(uids.values(), NoEstimate.TOO_FEW_RUNS)
        ranges = Ranges(self._run_times, self.jobs.wait_factor, running_in_cohort)
        reason = NoEstimate.HELD_OUT_OF_SIGHT if self._run_times.samples else NoEstimate.TOO_FEW_RUNS
        return {uid: ranges.estimate([play[index] for play in self._starts]) or reason for index, uid in uids.items()}

    @cached_property
    def _turnover(self) -> Turnover:
        return Turnover(self.jobs, self._quotas, self.strict)

    @cached_property
    def _overtakers(self) -> Newcomers:
        return Newcomers(self.jobs, overtakers(self.jobs, self.strict), self._run_times.typical)

    @cached_property
    def _all_newcomers(self) -> Newcomers:
        return (
            Newcomers(self.jobs, self.jobs.own, self._run_times.typical) if self._takes_newcomers else self._overtakers
        )
