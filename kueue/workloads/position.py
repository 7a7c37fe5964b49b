"""The order in which a ClusterQueue looks at its waiting jobs."""

from collections.abc import Iterable, Mapping

from .causes import QUEUED
from .record import Workload

# By Kueue's own account: (namespace, name) to a place from 0.
Positions = Mapping[tuple[str, str], int]

# Kueue keeps trying these, though no release of quota will let them in. At the head of StrictFIFO they block the rest.
NEVER_FITS = frozenset({'exceeds_max_quota', 'no_matching_flavor'})
_IN_LINE = QUEUED | NEVER_FITS
_SENT_TO_THE_BACK = ('PodsReadyTimeout', 'AdmissionCheck')


def _rank(job: Workload) -> tuple[int, int, str]:
    since = job.evicted if job.eviction_reason in _SENT_TO_THE_BACK else job.created
    return -(job.priority or 0), since, job.uid


def line(waiting: Iterable[Workload], positions: Positions | None = None) -> list[Workload]:
    """The jobs that compete for quota, first in line first: as Kueue lists them, else by priority and age."""
    jobs = sorted([job for job in waiting if job.cause in _IN_LINE and not job.reserved], key=_rank)
    if not positions:
        return jobs
    # A job that Kueue did not list, being newer or past the limit, keeps the place that priority and age give it.
    listed = [job for job in jobs if (job.namespace, job.name) in positions]
    in_order = iter(sorted(listed, key=lambda job: positions[job.namespace, job.name]))
    return [next(in_order) if (job.namespace, job.name) in positions else job for job in jobs]
