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

# Work is counted in waiting jobs. A cluster with no more than this is reviewed whole on every run.
WORK_PER_RUN = 500
QUEUE_WORK = 5  # what a ClusterQueue's own figures cost
ROUND_SECONDS = 180  # A larger cluster is reviewed once in this time.


class _Judgement(NamedTuple):
    """A job's need, which holds for as long as Kueue's word on the job and its request stay the same."""

    wait: Wait | None
    amounts: Amounts
    need: Need


class Reviewed(NamedTuple):
    """The result of one run's work."""

    cluster_queues: list[str | None]
    rejudged: list[Workload]  # those whose need has changed


class QueueReview:
    """Remembers the latest judgement on each waiting job. It belongs to the thread that runs the check."""

    def __init__(self) -> None:
        self._judgements: dict[str, _Judgement] = {}
        self._turns: OrderedDict[str | None, None] = OrderedDict()  # The ClusterQueue that is next comes first.
        self._fitting: dict[str | None, set[str] | None] = {}
        self._credit = 0.0
        self._last_run: float | None = None

    def need_of(self, workload: Workload, view: ClusterView) -> Need | None:
        """Why a job waits and what for: as last judged, or else as Kueue has stated it."""
        judged = self._judgements.get(workload.uid)
        if judged and _still_holds(judged, workload):
            return judged.need
        cause = stated_cause(workload, view.queues.cluster_queues.get(view.cluster_queue_of(workload) or ''))
        return Need(cause, workload.amounts) if cause else None

    def fitting(self, cluster_queue: str) -> int | None:
        """How many jobs would have been admitted at the last review, and have not changed since. None is unknown."""
        uids = self._fitting.get(cluster_queue)
        return None if uids is None else len(self._judgements.keys() & uids)

    def note(self, changes: Iterable[Change]) -> None:
        """Forget the judgements that these changes have outdated."""
        for before, after, _, _ in changes:
            judged = self._judgements.get(before.uid) if before else None
            if before and judged and not (after and _still_holds(judged, after)):
                del self._judgements[before.uid]

    def review(self, waits: WaitAnalysis, cluster_queues: Collection[str | None]) -> Reviewed:
        """Judge each ClusterQueue that is new, and then as many of the others as this run's share of work allows."""
        view = waits.model.view
        for name in [name for name in self._turns if name not in cluster_queues]:
            del self._turns[name], self._fitting[name]
        queued = view.queued_counts()
        all_work = sum(queued.values()) + QUEUE_WORK * len(cluster_queues)
        elapsed = 0 if self._last_run is None else max(view.now - self._last_run, 0)
        self._last_run = view.now
        self._credit = min(self._credit, 0) + max(WORK_PER_RUN, all_work * elapsed / ROUND_SECONDS)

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


def _still_holds(judged: _Judgement, workload: Workload) -> bool:
    return judged.wait == workload.wait and judged.amounts == workload.amounts
