"""The latest runs that ended in each ClusterQueue. Start estimates draw their run times from these."""

import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..model.amounts import Amounts
from ..model.pod_sets import PodSet
from ..model.workload import LabelPairs, Outcome, Workload

RUNS_KEPT = 500  # for each ClusterQueue
QUIET_SECONDS = 7 * 86400  # A ClusterQueue's history is dropped after this long without a finished run.


class Run(NamedTuple):
    """The time for which one job held quota before it ended. A new field needs a default, for the checkpoint."""

    ended_at: int
    started_at: int
    priority: int = 0
    amounts: Amounts = ()
    created_at: int | None = None
    namespace: str | None = None
    owner_name: str | None = None
    labels: LabelPairs = ()
    max_run_seconds: int | None = None
    pod_sets: tuple[PodSet, ...] = ()


def ended_run(before: Workload | None, after: Workload | None, at: float) -> Run | None:
    """Return the run that a change ends. A deletion or a deactivation ends one too, but an evicted job comes back."""
    if after and after.finish:
        job, ended_at = after, min(after.finish.at, int(at))
        if after.finish.outcome is Outcome.RESIZED:
            return None
    elif before and before.reserved_at is not None and not (after and (after.reserved_at is not None or after.wait)):
        job, ended_at = before, int(at)
    else:
        return None
    # v0.15.0 to v0.15.2 clear the reservation at the finish, and add the run to the past ones.
    seconds = job.past_run_seconds if job.reserved_at is None else max(ended_at - job.reserved_at, 1)
    if not seconds or job.parent_uid:
        return None
    owner_name = job.owner.name if job.owner else None
    likeness = job.created_at, job.namespace, owner_name, job.labels, job.max_run_seconds, job.pod_sets
    return Run(ended_at, ended_at - seconds, job.priority or 0, job.amounts, *likeness)


class RunHistory:
    """The latest runs of each ClusterQueue. Runs may be added in any order, as a list of Workloads yields them."""

    def __init__(self) -> None:
        self._heaps: dict[str, list[tuple[int, int, Run]]] = {}  # The first entry of each ended earliest.
        self._added = 0

    def add(self, cluster_queue: str, run: Run) -> None:
        heap = self._heaps.setdefault(cluster_queue, [])
        self._added += 1
        (heapq.heappush if len(heap) < RUNS_KEPT else heapq.heappushpop)(heap, (run.ended_at, self._added, run))

    def runs(self, cluster_queue: str) -> Sequence[Run]:
        return [run for _, _, run in self._heaps.get(cluster_queue, ())]

    def export(self) -> Mapping[str, Sequence[Run]]:
        """What the checkpoint keeps."""
        return {cluster_queue: self.runs(cluster_queue) for cluster_queue in self._heaps}

    def drop_quiet_queues(self, now: float) -> None:
        self._heaps = {name: heap for name, heap in self._heaps.items() if now - max(heap)[0] < QUIET_SECONDS}
