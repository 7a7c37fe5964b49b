"""Goes round the ClusterQueues and judges their waiting jobs, with a bounded amount of work on each run."""

from collections import OrderedDict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ..analysis.waits import WaitAnalysis
from ..model.amounts import Amounts
from ..model.causes import Wait
from ..model.stated_cause import stated_cause
from ..model.workload import Workload
from ..state.store import Change
from ..state.view import ClusterView
from ..usage.meter import Need

# Work is counted in waiting jobs. A cluster with no more work and nodes than this is reviewed whole on every run.
SMALL_WORK = 500
SMALL_NODES = 500
QUEUE_WORK = 5  # what a ClusterQueue's own figures cost
# Each review starts by adding up whole cohort trees and the room on all nodes, so a larger cluster gets fewer reviews.
RUNS_BETWEEN_REVIEWS = 4
SECONDS_BETWEEN_REVIEWS = 59  # This comes first if the runs are further apart than usual.
REVIEWS_PER_ROUND = 3


class _Judgement(NamedTuple):
    """A job's need, which holds for as long as Kueue's word on the job and its request stay the same."""

    wait: Wait | None
    amounts: Amounts
    need: Need


class Reviewed(NamedTuple):
    """The result of one review."""

    cluster_queues: list[str | None]
    rejudged: list[Workload]  # those whose need has changed


class QueueReview:
    """Remembers the latest judgement on each waiting job. It belongs to the thread that runs the check."""

    def __init__(self) -> None:
        self._judgements: dict[str, _Judgement] = {}
        self._turns: OrderedDict[str | None, None] = OrderedDict()  # The ClusterQueue that is next comes first.
        self._fitting: dict[str | None, set[str] | None] = {}
        self._credit = 0.0  # It is negative after a large queue has taken more than one review's share.
        self._runs_until_due = 0
        self._due_at = 0.0

    def need_of(self, workload: Workload, view: ClusterView) -> Need | None:
        """Why a job waits and what for: as last judged, or else as Kueue has stated it."""
        judged = self._judgements.get(workload.uid)
        if judged and _still_holds(judged, workload):
            return judged.need
        cause = stated_cause(workload, view.queues.cluster_queues.get(view.cluster_queue_of(workload) or ''))
        return Need(cause, workload.amounts) if cause else None

    def fitting(self, cluster_queue: str | None) -> int | None:
        """How many jobs would have been admitted at the last review, and have not changed since. None is unknown."""
        uids = self._fitting.get(cluster_queue)
        return None if uids is None else sum([uid in self._judgements for uid in uids])

    def note(self, changes: Iterable[Change]) -> None:
        """Forget the judgements that these changes have outdated."""
        for before, after, _, _ in changes:
            judged = self._judgements.get(before.uid) if before else None
            if before and judged and not (after and _still_holds(judged, after)):
                del self._judgements[before.uid]

    def is_due(self, view: ClusterView) -> bool:
        """Count one run, and say whether it has a review to do."""
        self._runs_until_due -= 1
        return self._runs_until_due <= 0 or view.now >= self._due_at

    def review(self, waits: WaitAnalysis, cluster_queues: Collection[str | None]) -> Reviewed:
        """Judge each ClusterQueue that is new, and then as many of the others as one review's share of work allows."""
        view = waits.model.view
        for name in [name for name in self._turns if name not in cluster_queues]:
            del self._turns[name], self._fitting[name]
        queued = view.queued_counts()
        all_work = sum(queued.values()) + QUEUE_WORK * len(cluster_queues)
        is_small = all_work <= SMALL_WORK and not has_many_nodes(view)
        self._runs_until_due = 1 if is_small else RUNS_BETWEEN_REVIEWS
        self._due_at = view.now + SECONDS_BETWEEN_REVIEWS
        self._credit = min(self._credit, 0) + max(self._runs_until_due * SMALL_WORK, all_work / REVIEWS_PER_ROUND)

        due = [name for name in cluster_queues if name not in self._turns]
        for name in self._turns:
            if self._credit <= 0:
                break
            due.append(name)
            self._credit -= queued.get(name, 0) + QUEUE_WORK
        return Reviewed(due, [workload for name in due for workload in self._judge(waits, name)])

    def _judge(self, waits: WaitAnalysis, name: str | None) -> list[Workload]:
        self._turns[name], self._fitting[name] = None, None
        self._turns.move_to_end(name)  # First, so that a queue on which the analysis fails does not stop the round.
        judged, rejudged = waits.of(name), []
        shared: dict[_Judgement, _Judgement] = {}
        for job in judged.jobs:
            workload = job.workload
            old = self._judgements.get(workload.uid)
            if old is None or old.need != (job.cause, job.amounts):
                new = _Judgement(workload.wait, workload.amounts, Need(job.cause, job.amounts))
                self._judgements[workload.uid] = shared.setdefault(new, new)
                rejudged.append(workload)
        if judged.fitting is not None:
            self._fitting[name] = {job.workload.uid for job in judged.line if job.fits_now}
        return rejudged


def has_many_nodes(view: ClusterView) -> bool:
    return view.nodes is not None and len(view.nodes.nodes) > SMALL_NODES


def _still_holds(judged: _Judgement, workload: Workload) -> bool:
    return judged.wait == workload.wait and judged.amounts == workload.amounts
