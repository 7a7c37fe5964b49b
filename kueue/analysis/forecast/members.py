"""A ClusterQueue's jobs in the terms of the admission model."""

from collections.abc import Sequence

from ..admission.demand import Demand
from ..admission.model import AdmissionModel
from ..admission.state import AdmissionState
from ..admission.verdict import AdmissionRequest
from .queue_plays import QueuePlays


class Member:
    """One ClusterQueue of the cohort tree that is played. All plays share it.

    `explained` is False if the model lacks something that Kueue knows, such as the nodes: it would admit a job that
    Kueue has refused, or could never admit one that Kueue keeps trying. Its plays then say nothing about this queue.
    """

    def __init__(
        self, plays: QueuePlays, model: AdmissionModel, state: AdmissionState, line: Sequence[Demand | None]
    ) -> None:
        """`line` has the demand of each job in the queue's line."""
        self.plays, self._model, queue = plays, model, plays.queue
        self.shares_fairly = model.view.queues.cluster_queues[plays.name].weighted_share is not None
        self.grants = [job.workload and state.grant_of(job.workload) for job in queue.running]
        self._demands = {job.index: demand for job, demand in zip(queue.line, line, strict=True)}
        refused = {demand for job, demand in zip(queue.line, line, strict=True) if job.refused and demand}
        self.explained = all(line) and not any(map(state.fits, refused))

    def demand(self, index: int) -> Demand | None:
        """Return what a job asks of the model, or None if it could never be admitted."""
        if index not in self._demands:
            job = self.plays.queue.jobs[index]
            request = AdmissionRequest(job.kind.namespace or '', '', job.pod_sets, job.priority, self.plays.name)
            self._demands[index] = self._model.demand(request) if job.pod_sets else None
        return self._demands[index]
