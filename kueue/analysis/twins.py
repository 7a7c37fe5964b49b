"""Finds a job's evaluated twin.

From v0.18 Kueue parks the jobs that are identical to one that has just failed, and writes neither a message nor amounts
for them. Behind the head of a StrictFIFO queue the same is true of every job.
"""

from collections.abc import Iterable
from functools import lru_cache

from ..model.pod_sets import PodSet
from ..model.workload import Workload

_Shape = tuple[PodSet, ...]


class Twins:
    """The jobs of one ClusterQueue that Kueue has judged, by their shape."""

    def __init__(self, line: Iterable[Workload]) -> None:
        """`line` is in order. Of several twins the first speaks, since Kueue has tried that one most recently."""
        self._evaluated: dict[tuple[_Shape, str | None], Workload] = {}
        for job in line:
            if job.wait and job.wait.from_flavors and not job.replaces:
                shape = _shape(job.pod_sets)
                self._evaluated.setdefault((shape, job.namespace), job)
                self._evaluated.setdefault((shape, None), job)

    def evaluated(self, job: Workload) -> Workload | None:
        """Return a waiting job of the same shape that has Kueue's message."""
        if job.replaces or not job.pod_sets:
            return None
        shape = _shape(job.pod_sets)
        # A claim's name means something only within its namespace.
        anywhere = None if any(part.claims for part in shape) else self._evaluated.get((shape, None))
        return self._evaluated.get((shape, job.namespace), anywhere)


@lru_cache(maxsize=4096)
def _shape(pod_sets: _Shape) -> _Shape:
    return tuple(pod_set._replace(charged=None) for pod_set in pod_sets)
