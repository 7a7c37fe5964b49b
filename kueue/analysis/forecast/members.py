"""A ClusterQueue's jobs in the terms of the admission model."""

from collections.abc import Iterable

from ..admission.demand import Demand
from ..admission.model import AdmissionModel
from ..admission.state import AdmissionState
from ..admission.verdict import AdmissionRequest
from .queue_plays import QueuePlays


class PlayedQueue:
    """One ClusterQueue of the cohort tree that is played. All plays share it.

    `explained` is False if the model lacks something that Kueue knows, such as the nodes: it would admit a job that
    Kueue has refused, or could never admit one that Kueue keeps trying. Its plays then say nothing about this queue.
    """

    def __init__(
        self, queue: QueuePlays, model: AdmissionModel, state: AdmissionState, requests: Iterable[AdmissionRequest]
    ) -> None:
        """`requests` are those of the jobs in the queue's line."""
        self.queue, self.model, line = queue, model, queue.jobs.line
        self.shares_fairly = model.view.queues.cluster_queues[queue.name].weighted_share is not None
        self.grants = [job.workload and state.grant_of(job.workload) for job in queue.jobs.running]
        self._demands = {job.index: model.demand(request) for job, request in zip(line, requests, strict=True)}
        refused = {demand for job in line if job.refused and (demand := self._demands[job.index])}
        self.explained = all(self._demands.values()) and not any(map(state.fits, refused))

    def demand(self, index: int) -> Demand | None:
        """Return what a job asks of the model, or None if it could never be admitted."""
        if index not in self._demands:
            job = self.queue.jobs.all[index]
            request = AdmissionRequest(job.kind.namespace or '', '', job.pod_sets, job.priority, self.queue.name)
            self._demands[index] = self.model.demand(request) if job.pod_sets else None
        return self._demands[index]


def first_state(model: AdmissionModel, cluster_queue: str) -> AdmissionState:
    """Return the state of a queue's tree in which the plays begin.

    A ClusterQueue's status can still count a job that has just ended. If every Workload is in sight, that quota is
    freed here, because no job in a play would ever release it.
    """
    state = model.state(cluster_queue)
    for name, member in state.tree.members.items() if model.view.sees_all_workloads else ():
        held, used = model.view.held(name), model.quota.used(name)
        stale = [(member.account(key), milli - held.get(key, 0)) for key, milli in used.items()]
        state.holdings.quota.add([(account, milli) for account, milli in stale if milli > 0], -1)
    return state
