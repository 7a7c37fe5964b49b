"""The jobs of one ClusterQueue as a forecast sees them: finished, running and waiting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, inf
from operator import attrgetter
from typing import NamedTuple

from ...model.amounts import Amounts, without_flavors
from ...model.causes import Cause
from ...model.pod_sets import PodSet
from ...model.workload import LabelPairs, Workload
from ...state.history import Run
from ..order import effective_priority
from ..waits import WaitingJob

# Kubernetes' default grace period: an evicted job is expected to give its quota back within it.
STOPPING_SECONDS = 30

# What differs between the names of repeated jobs: a generated suffix, a hash, or a number.
_SERIAL = re.compile(r'-[bcdfghjklmnpqrstvwxz2456789]{5}(?=-|$)|\b[0-9a-f]{8,}\b|\d+')
_RANKS_PER_PRIORITY = 2**32


class Kind(NamedTuple):
    """What similar jobs have in common. `name` is the owner's name without its serial parts."""

    namespace: str | None
    labels: LabelPairs
    name: str | None
    max_run_seconds: int | None
    size: str


@dataclass(slots=True)
class ForecastJob:
    """One job. It has finished if it has no `workload`, and it waits if it has no `seconds`."""

    created_at: int
    kind: Kind
    priority: int
    amounts: Amounts
    pod_sets: tuple[PodSet, ...]
    workload: Workload | None
    seconds: float | None  # how long it has held quota
    longest: float = inf  # the most that `seconds` can come to
    weight: int = 1  # how many jobs it stands for in a sample
    ruled_out: frozenset[str] = frozenset()  # flavors that can never take it
    refused: bool = False  # It is known not to fit now.
    index: int = 0  # its place in `QueueJobs.all`


# A job in line: its rank (the lowest goes first), its index, and whether its start is one of those to be estimated.
Turn = tuple[int, int, bool]


def rank_of(priority: int, arrival: int) -> int:
    """Return a number that sorts jobs by falling priority, and then by their order of arrival."""
    return arrival - priority * _RANKS_PER_PRIORITY


class QueueJobs:
    """The jobs of one ClusterQueue, in an order that does not depend on the order in which they were read.

    With `most_jobs`, only an even sample of the running jobs and of the line is kept, the line's last job included.
    A wait in the sample, times `wait_factor`, is then a wait in the whole queue.
    """

    def __init__(
        self,
        now: float,
        runs: Sequence[Run],
        cohort_runs: Sequence[Run],
        holding: Sequence[Workload],
        line: Sequence[WaitingJob],
        most_jobs: int | None = None,
    ) -> None:
        """`runs` are in the order of their end. `cohort_runs` are other ClusterQueues', to make up for too few."""
        self.now = now
        self.running_stride, line_stride = _stride(len(holding), most_jobs), _stride(len(line), most_jobs)
        self.wait_factor = line_stride / self.running_stride
        self.sampled = self.running_stride > 1 or line_stride > 1
        self.history_since = runs[0].ended_at if runs else None

        # Runs that were submitted in one second must not stay in the order of their end, which would look like drift.
        by_start = attrgetter('started_at', 'uid_hash')
        own_runs = [_finished(run) for run in sorted(runs, key=by_start)]
        self.finished = own_runs + [_finished(run) for run in sorted(cohort_runs, key=by_start)]
        self.earliest_start = min([run.started_at for run in (*runs, *cohort_runs)], default=-inf)
        holding = sorted(holding, key=attrgetter('reserved_at', 'uid'))[:: self.running_stride]
        self.running = [_running(workload, now, self.running_stride) for workload in holding]
        self.line = [_waiting(job, line_stride) for job in line[(len(line) - 1) % line_stride :: line_stride]]
        self.own = own_runs + self.running + self.line

        self.all = sorted(self.finished + self.running + self.line, key=attrgetter('created_at'))
        for index, job in enumerate(self.all):
            job.index = index

        # The line may be in an order of Kueue's own, so no job is ranked above one that is ahead of it.
        self.turns: list[Turn] = []
        priority = self.line[0].priority if self.line else 0
        for position, job in enumerate(self.line):
            priority = min(priority, job.priority)
            self.turns.append((rank_of(priority, position), job.index, True))


def _stride(count: int, most: int | None) -> int:
    return max(ceil(count / most), 1) if most else 1


def _finished(run: Run) -> ForecastJob:
    kind = Kind(run.namespace, run.labels, _common_name(run.owner_name), run.max_run_seconds, _size(run.amounts))
    created_at = run.started_at if run.created_at is None else run.created_at
    return ForecastJob(created_at, kind, run.priority, run.amounts, run.pod_sets, None, run.ended_at - run.started_at)


def _running(workload: Workload, now: float, weight: int) -> ForecastJob:
    age = max(now - (workload.reserved_at or now), 0)
    left = _time_left(workload, now)
    if (evicted_at := workload.evicted_at) is not None:
        # Pods that outlast the grace period are expected to take at most as long again.
        left = max(evicted_at + STOPPING_SECONDS - now, now - evicted_at)
    return _unfinished(workload, workload.amounts, age, age + left, weight)


def _waiting(job: WaitingJob, weight: int) -> ForecastJob:
    waiting = _unfinished(job.workload, job.amounts, None, _time_left(job.workload, 0), weight)
    waiting.ruled_out = job.ruled_out
    waiting.refused = job.cause in (Cause.WAITING_FOR_QUOTA, Cause.TOPOLOGY) and not job.fits_now
    return waiting


def _unfinished(
    workload: Workload, amounts: Amounts, seconds: float | None, longest: float, weight: int
) -> ForecastJob:
    name = _common_name(workload.owner.name) if workload.owner else None
    kind = Kind(workload.namespace, workload.labels, name, workload.max_run_seconds, _size(amounts))
    priority = effective_priority(workload)
    return ForecastJob(
        workload.created_at, kind, priority, amounts, workload.pod_sets, workload, seconds, longest, weight
    )


def _time_left(workload: Workload, now: float) -> float:
    if workload.max_run_seconds is None:
        return inf
    return max(workload.max_run_seconds - workload.run_seconds(now), 0)


def _common_name(owner_name: str | None) -> str | None:
    return owner_name and _SERIAL.sub('', owner_name).rstrip('-.')


@lru_cache(maxsize=4096)
def _size(amounts: Amounts) -> str:
    """Return a key for equal requests. Kueue adds the flavors, and the resource `pods`, only when it admits a job."""
    return ' '.join(f'{resource}={milli}' for resource, _, milli in without_flavors(amounts) if resource != 'pods')
