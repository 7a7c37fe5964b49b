"""Start estimates for the waiting jobs of a view, within a budget of work that does not grow with the cluster."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice, takewhile
from random import Random
from typing import NamedTuple

from ...model.causes import NEVER_CLEARS, QUEUED
from ...model.workload import Workload
from ...state.history import Run
from ..waits import QueueWaits, WaitAnalysis, WaitingJob
from .jobs import STOPPING_SECONDS, QueueJobs
from .members import Member
from .play import Play
from .queue_plays import QueuePlays
from .ranges import PLAY_COUNTS
from .results import FEWEST_RUNS, Estimate, NoEstimate

# With fewer calls than this for each of its queues that has a backlog, a play on the model would end as it began.
_FEWEST_CALLS = 50
# A ClusterQueue with too few runs of its own gets up to this many from its cohort, out of up to as many queues.
_COHORT_RUNS = 20


class Budget(NamedTuple):
    """Limits on a forecast's work. They are counts and not times, so that the same cluster gives the same answer.

    `steps` is for the whole cluster, and is shared evenly between the ClusterQueues that have a backlog. A queue's
    share limits both the run times that its plays draw and their calls to the admission model. The fewest plays are
    always made. `most_jobs` limits each of a queue's running jobs, waiting jobs and runs, which are sampled beyond it.
    """

    steps: int = 150_000
    most_jobs: int | None = None


class Forecast:
    """Estimates when waiting jobs will start. It plays a cohort tree when first asked about it, and keeps the results.

    `waits_of` gives a ClusterQueue's line, for a caller that knows Kueue's own order. `steps` counts the work so far.
    """

    def __init__(
        self, waits: WaitAnalysis, waits_of: Callable[[str], QueueWaits] | None = None, budget: Budget | None = None
    ) -> None:
        self._waits, self._waits_of, self._budget = waits, waits_of or waits.of, budget or Budget()
        self._model, self._view = waits.model, waits.model.view
        self._results: dict[str, dict[str, Estimate | NoEstimate]] = {}
        self._backlogs_in_tree: dict[str, int] = {}
        self.steps = 0

    def estimate(self, workload: Workload) -> Estimate | NoEstimate:
        """Return when a waiting job will start, or why that cannot be said."""
        if (cluster_queue := self._view.cluster_queue_of(workload)) is None:
            return NoEstimate.QUEUE_UNKNOWN
        return self.of_queue(cluster_queue).get(workload.uid, NoEstimate.NOT_QUEUED)

    def of_queue(self, cluster_queue: str) -> dict[str, Estimate | NoEstimate]:
        """Return the results for a ClusterQueue's line, by UID. The budget may leave only a sample of them."""
        if cluster_queue not in self._results:
            if tree := self._tree_to_play(cluster_queue):
                self._play_tree(tree)
            else:
                self._play_alone(cluster_queue)
        return self._results[cluster_queue]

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

    @property
    def _share(self) -> int:
        return self._budget.steps // max(len(self._backlogs), 1)

    def _tree_to_play(self, cluster_queue: str) -> Sequence[str]:
        """Return the ClusterQueues of a queue's tree, or none if it cannot be played on the admission model."""
        if self._share < _FEWEST_CALLS * min(PLAY_COUNTS):
            return ()
        tree = self._model.quota.tree_of(cluster_queue)
        if tree is None or tree.cycle:
            return ()
        most = self._budget.most_jobs
        if most and (len(tree.cluster_queues) > most or self._job_count(tree.cluster_queues) > most):
            return ()
        return sorted(tree.cluster_queues)

    def _job_count(self, names: Sequence[str]) -> int:
        return sum([self._queued_counts.get(name, 0) + len(self._view.holding(name)) for name in names])

    def _play_tree(self, names: Sequence[str]) -> None:
        backlogs = max(len(self._backlogs.intersection(names)), 1)
        steps = self._share * backlogs
        plays = _play_count(min(steps // max(self._job_count(names), 1), self._share // _FEWEST_CALLS))
        state, members = self._model.state(names[0]), []
        for name in names:
            queue_plays, line = self._load(name)
            demands = [self._model.demand(self._waits.request_of(job)) for job in line]
            members.append(Member(queue_plays, self._model, state, demands))
        rng = Random(names[0])
        for draws in zip(*[member.plays.draws(plays) for member in members], strict=True):
            # Half of the time pods stop as soon as they are told to.
            play = Play(state.copy(), members, draws, STOPPING_SECONDS * max(2 * rng.random() - 1, 0))
            unfinished = play.run(steps // plays)
            self.steps += play.calls
            for number, (member, draw) in enumerate(zip(members, draws, strict=True)):
                if not member.explained:
                    member.plays.finish(draw, member.plays.beginning(draw), self._most_newcomers(plays))
                elif unfinished:
                    member.plays.finish(draw, unfinished[number], self._most_newcomers(plays))
        for member in members:
            self._keep(member.plays, plays)

    def _play_alone(self, name: str) -> None:
        queue_plays, line = self._load(name)
        plays = _play_count(self._share // max(len(queue_plays.queue.running) + len(line), 1)) if line else 0
        for draw in queue_plays.draws(plays):
            queue_plays.finish(draw, queue_plays.beginning(draw), self._most_newcomers(plays))
        self._keep(queue_plays, plays)

    def _most_newcomers(self, plays: int) -> int:
        return max(self._share // plays, _FEWEST_CALLS)

    def _load(self, name: str) -> tuple[QueuePlays, list[WaitingJob]]:
        """Give the reason for each job that cannot start, and return the others with what it takes to play them."""
        view, waits, most = self._view, self._waits_of(name), self._budget.most_jobs
        ahead = list(takewhile(lambda job: job is not waits.blocker, waits.line))
        line = [job for job in ahead if job.cause in QUEUED]
        results = self._results[name] = {}
        if len(line) < len(waits.line):
            results |= {job.workload.uid: NoEstimate.BLOCKED for job in waits.line[len(ahead) :]}
            results |= {job.workload.uid: NoEstimate.CANNOT_FIT for job in waits.line if job.cause in NEVER_CLEARS}
        runs = view.history(name)[-(most or 0) :]
        cohort_runs = self._cohort_runs(name) if len(runs) < FEWEST_RUNS else []
        jobs = QueueJobs(view.now, runs, cohort_runs, view.holding(name), line, most)
        queue = view.queues.cluster_queues.get(name)
        figures = self._model.quota.of_queue(name) if queue and line else {}
        available = {key: figure.available or 0 for key, figure in figures.items()}
        return QueuePlays(name, jobs, bool(queue and queue.strict_fifo), available, waits.blocker is None), line

    def _cohort_runs(self, name: str) -> list[Run]:
        tree, runs = self._model.quota.tree_of(name), list[Run]()
        for other in islice(tree.cluster_queues if tree else (), _COHORT_RUNS):
            if other != name:
                runs += self._view.history(other)[-_COHORT_RUNS:]
        return sorted(runs, key=lambda run: run.ended_at)[-_COHORT_RUNS:]

    def _keep(self, queue_plays: QueuePlays, plays: int) -> None:
        self._results[queue_plays.name] |= queue_plays.estimates()
        self.steps += queue_plays.cost(plays)


def _play_count(affordable: int) -> int:
    return next((count for count in PLAY_COUNTS if count <= affordable), min(PLAY_COUNTS))
