"""Start estimates for the waiting jobs of a view, within a budget of work that does not grow with the cluster.

A forecast plays a cohort tree forward several times. Each play draws a run time for every job (`run_times`), and then
ends and admits jobs on the admission model (`play`) until its steps are spent. `turnover` finishes it cheaply. A job's
range comes from its starts in all plays (`ranges`).
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile
from random import Random
from typing import NamedTuple

from ...model.causes import NEVER_CLEARS, QUEUED
from ...model.queues import QuotaKey
from ...model.workload import Workload
from ...state.history import Run
from ..quota.tree import CohortTree
from ..waits import QueueWaits, WaitAnalysis, WaitingJob
from .draw import Delays
from .jobs import QueueJobs
from .members import PlayedQueue, first_state
from .play import Play
from .queue_plays import QueuePlays
from .ranges import PLAY_COUNTS
from .results import FEWEST_RUNS, Estimate, NoEstimate
from .turnover import Entitlement

# With fewer steps than this for each of its queues that has a backlog, a play on the model would end as it began.
_FEWEST_STEPS = 100
# In a cohort, each start on the model takes about this many steps for each ClusterQueue.
_START_STEPS = 30
# However small the budget, a play has room for this many newcomers to each queue.
_FEWEST_NEWCOMERS = 30
# A ClusterQueue with too few runs of its own gets up to this many from its cohort, out of up to as many queues.
_COHORT_RUNS = 20


class Budget(NamedTuple):
    """Limits on a forecast's work. They are counts and not times, so that the same cluster gives the same answer.

    A step is about two microseconds. `steps` is for the whole cluster, and is shared evenly between the ClusterQueues
    that have a backlog. A queue's share limits the number of its plays, and also their work on the admission model.
    The fewest plays are always made. Beyond `most_jobs`, a queue's running jobs, waiting jobs and runs are sampled.
    """

    steps: int = 200_000
    most_jobs: int | None = None


class _Line(NamedTuple):
    """A ClusterQueue's line, divided into the jobs that can start and those that cannot."""

    startable: list[WaitingJob]
    uids: set[str]  # of the startable jobs
    reasons: dict[str, NoEstimate]  # of the others, by UID
    blocked: bool


class _Counts(NamedTuple):
    queued: int
    running: int


class Forecast:
    """Estimates when waiting jobs will start. It plays a cohort tree when first asked about it, and keeps the results.

    `waits_of` gives a ClusterQueue's line, for a caller that knows Kueue's own order. `steps` counts the work so far.
    It belongs to the thread that owns the view.
    """

    def __init__(
        self, waits: WaitAnalysis, waits_of: Callable[[str], QueueWaits] | None = None, budget: Budget | None = None
    ) -> None:
        self._waits, self._waits_of, self._budget = waits, waits_of or waits.of, budget or Budget()
        self._model, self._view = waits.model, waits.model.view
        self._lines: dict[str, _Line] = {}
        self._results: dict[str, dict[str, Estimate | NoEstimate]] = {}
        self._counts: dict[CohortTree, _Counts] = {}
        self.steps = 0

    def estimate(self, workload: Workload) -> Estimate | NoEstimate:
        """Return when a waiting job will start, or why that cannot be said."""
        if (name := self._view.cluster_queue_of(workload)) is None:
            return NoEstimate.QUEUE_UNKNOWN
        line = self._line(name)
        if workload.uid in line.uids:
            return self._played(name)[workload.uid]
        return line.reasons.get(workload.uid, NoEstimate.NOT_QUEUED)

    def last(self, cluster_queue: str) -> Estimate | None:
        """Return the estimate of the job that starts last, or None if a job that can fit has no estimate."""
        line = self._line(cluster_queue)
        if not line.startable or NoEstimate.BLOCKED in line.reasons.values():
            return None
        results = self._played(cluster_queue).values()
        estimates = [result for result in results if isinstance(result, Estimate)]
        if len(estimates) < len(results):
            return None
        return max(estimates, key=lambda estimate: (estimate.likely_seconds, estimate.high_seconds))

    def is_played(self, cluster_queue: str) -> bool:
        """Tell whether the ClusterQueue's results are there, so that asking for them costs nothing."""
        return cluster_queue in self._results

    @cached_property
    def _queued_counts(self) -> dict[str | None, int]:
        return self._view.queued_counts()

    @cached_property
    def _backlogs(self) -> set[str | None]:
        """The statuses count too, so that a share does not depend on which namespaces were read."""
        queues = self._view.queues.cluster_queues.values()
        return {*self._queued_counts, *[queue.name for queue in queues if queue.pending_workloads]}

    @cached_property
    def _share(self) -> int:
        return self._budget.steps // max(len(self._backlogs), 1)

    def _line(self, name: str) -> _Line:
        if name not in self._lines:
            waits = self._waits_of(name)
            ahead = list(takewhile(lambda job: job is not waits.blocker, waits.line))
            startable = [job for job in ahead if job.cause in QUEUED]
            reasons = {job.workload.uid: NoEstimate.BLOCKED for job in waits.line[len(ahead) :]}
            reasons |= {job.workload.uid: NoEstimate.CANNOT_FIT for job in waits.jobs if job.cause in NEVER_CLEARS}
            self._lines[name] = _Line(startable, {job.workload.uid for job in startable}, reasons, bool(waits.blocker))
            self.steps += len(waits.line) + len(waits.aside)
        return self._lines[name]

    def _played(self, name: str) -> dict[str, Estimate | NoEstimate]:
        if name not in self._results:
            tree = self._tree_to_play(name)
            queues = [self._load(member) for member in tree or [name]]
            plays = 0
            if any(queue.has_evidence for queue in queues):
                plays = self._play_tree(queues) if tree else self._play_alone(queues[0])
            for queue in queues:
                self._results[queue.name] = queue.estimates(self._cohort_counts(name).running)
                self.steps += queue.setup_steps + plays * queue.play_steps
        return self._results[name]

    def _tree_to_play(self, cluster_queue: str) -> Sequence[str]:
        """Return the ClusterQueues of a queue's tree, or none if it cannot be played on the admission model."""
        tree = self._model.quota.tree_of(cluster_queue)
        if tree is None or tree.cycle or self._share < _FEWEST_STEPS * min(PLAY_COUNTS):
            return ()
        names, most = tree.cluster_queues, self._budget.most_jobs
        sizes = (1 + self._queued_counts.get(name, 0) + len(self._view.holding(name)) for name in names)
        return () if most and (len(names) > most or sum(sizes) > most) else names

    def _play_tree(self, queues: list[QueuePlays]) -> int:
        state = first_state(self._model, queues[0].name)
        members = [
            PlayedQueue(queue, self._model, state, map(self._waits.request_of, self._line(queue.name).startable))
            for queue in queues
        ]
        backlogs = max(sum([queue.name in self._backlogs for queue in queues]), 1)
        steps, needed = self._share * backlogs, sum([queue.play_steps for queue in queues])
        if len(queues) > 1:
            # Turnover knows nothing of borrowing, so in a cohort a few plays that get far beat many that do not.
            needed += _START_STEPS * len(queues) * sum([len(queue.jobs.line) for queue in queues])
        plays = _play_count(steps // max(needed, _FEWEST_STEPS * backlogs))
        delays = Delays.spread(Random(plays), plays)
        for draws in zip(*[queue.draws(plays) for queue in queues], strict=True):
            play = Play(state.copy(), members, draws, delays.pop())
            unfinished = play.run(steps // plays)
            self.steps += play.steps
            for number, (queue, draw) in enumerate(zip(queues, draws, strict=True)):
                if not members[number].explained:
                    queue.finish(draw, queue.beginning(draw), self._most_newcomers(plays))
                elif unfinished:
                    queue.finish(draw, unfinished[number], self._most_newcomers(plays))
        return plays

    def _play_alone(self, queue: QueuePlays) -> int:
        plays = _play_count(self._share // queue.play_steps)
        for draw in queue.draws(plays):
            queue.finish(draw, queue.beginning(draw), self._most_newcomers(plays))
        return plays

    def _most_newcomers(self, plays: int) -> int:
        return max(self._share // plays, _FEWEST_NEWCOMERS)

    def _load(self, name: str) -> QueuePlays:
        view, line, most = self._view, self._line(name), self._budget.most_jobs
        runs = view.history(name)[-(most or 0) :]
        cohort_runs = self._cohort_runs(name) if len(runs) < FEWEST_RUNS else []
        jobs = QueueJobs(view.now, runs, cohort_runs, view.holding(name), line.startable, most)
        queue = view.queues.cluster_queues.get(name)
        quotas = self._entitlements(name) if line.startable else {}
        return QueuePlays(name, jobs, bool(queue and queue.strict_fifo), quotas, not line.blocked)

    def _entitlements(self, name: str) -> dict[QuotaKey, Entitlement]:
        queued = self._cohort_counts(name).queued
        part = self._queued_counts.get(name, 0) / queued if queued else None
        return {
            key: Entitlement(each.available or 0, each.nominal, int(each.most * part) if each.most and part else None)
            for key, each in self._model.quota.of_queue(name).items()
        }

    def _cohort_counts(self, name: str) -> _Counts:
        """Count the jobs of a queue's whole tree. Both counts are 0 if no other queue shares it."""
        tree = self._model.quota.tree_of(name)
        if tree is None or len(names := tree.cluster_queues) == 1:
            return _Counts(0, 0)
        if tree not in self._counts:
            queued = sum([self._queued_counts.get(each, 0) for each in names])
            self._counts[tree] = _Counts(queued, sum([len(self._view.holding(each)) for each in names]))
        return self._counts[tree]

    def _cohort_runs(self, name: str) -> list[Run]:
        tree, runs = self._model.quota.tree_of(name), list[Run]()
        for other in tree.cluster_queues[:_COHORT_RUNS] if tree else ():
            if other != name:
                runs += self._view.history(other)[-_COHORT_RUNS:]
        return sorted(runs, key=lambda run: run.ended_at)[-_COHORT_RUNS:]


def _play_count(affordable: int) -> int:
    return next((count for count in PLAY_COUNTS if count <= affordable), min(PLAY_COUNTS))
