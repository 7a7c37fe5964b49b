"""The latest runs that ended in each ClusterQueue. Start estimates draw their run times from these."""

from bisect import insort
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

from ..model.amounts import Amounts
from ..model.pod_sets import PodSet
from ..model.workload import LabelPairs, Outcome, Workload

# Each ClusterQueue keeps its even share of RUNS_KEPT_IN_ALL, within these bounds, so that memory stays small.
MOST_RUNS_KEPT, FEWEST_RUNS_KEPT = 500, 50
RUNS_KEPT_IN_ALL = 25_000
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
    uid_hash: int = 0  # It orders runs that ended in the same second, whichever was read first.


_ORDER = attrgetter('ended_at', 'started_at', 'uid_hash')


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
    pod_sets = job.pod_sets
    if any(part.reclaimed for part in pod_sets):
        pod_sets = tuple(part._replace(reclaimed=0) for part in pod_sets)
    likeness = job.created_at, job.namespace, owner_name, job.labels, job.max_run_seconds, pod_sets
    priority = (job.priority or 0) + job.priority_boost
    return Run(ended_at, ended_at - seconds, priority, job.amounts, *likeness, crc32(job.uid.encode()))


class RunHistory:
    """The latest runs of each ClusterQueue. Runs may be added in any order, as a list of Workloads yields them."""

    def __init__(self) -> None:
        self._runs: dict[str, list[Run]] = {}
        self._kept = MOST_RUNS_KEPT

    def add(self, cluster_queue: str, run: Run) -> None:
        if cluster_queue not in self._runs:
            self._runs[cluster_queue] = []
            self._share_out()
        runs = self._runs[cluster_queue]
        insort(runs, run, key=_ORDER)
        del runs[: -self._kept]

    def runs(self, cluster_queue: str) -> Sequence[Run]:
        """Return a ClusterQueue's runs in the order of their end."""
        return self._runs.get(cluster_queue, ())

    def export(self) -> Mapping[str, Sequence[Run]]:
        """Return what the checkpoint keeps."""
        return {cluster_queue: runs.copy() for cluster_queue, runs in self._runs.items()}

    def drop_quiet_queues(self, now: float) -> None:
        self._runs = {name: runs for name, runs in self._runs.items() if now - runs[-1].ended_at < QUIET_SECONDS}
        self._share_out()

    def _share_out(self) -> None:
        kept = min(max(RUNS_KEPT_IN_ALL // max(len(self._runs), 1), FEWEST_RUNS_KEPT), MOST_RUNS_KEPT)
        if kept < self._kept:
            for runs in self._runs.values():
                del runs[:-kept]
        self._kept = kept
