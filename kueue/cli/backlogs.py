"""Puts together each ClusterQueue's backlog for a command, asking Kueue for its own order where that can matter."""

from dataclasses import replace
from http import HTTPStatus

from ..analysis.admission.model import AdmissionModel
from ..analysis.backlog import Backlog
from ..analysis.forecast import Estimate, Forecast, NoEstimate
from ..analysis.waits import QueueWaits, WaitAnalysis
from ..kube.client import Client
from ..kube.errors import ApiError
from ..model.workload import Workload
from ..sources.visibility import Places, Visibility

MOST_QUEUES_ASKED = 20  # Of the visibility API, by one command. Kueue's own pod answers these calls.
_VISIBILITY_TIMEOUT_SECONDS = 5


class Backlogs:
    """The backlogs of one view. `partial` says that only the Workloads of `namespace` are sure to be in it.

    Without a client Kueue is not asked, which suits a command that draws a new frame every second.
    """

    def __init__(self, client: Client | None, model: AdmissionModel, namespace: str | None, partial: bool) -> None:
        self.waits = WaitAnalysis(model)
        self._client, self._view, self._namespace, self._partial = client, model.view, namespace, partial
        self._visibility: Visibility | None = Visibility(client) if client else None
        self._asked = 0
        self._reordered: dict[str | None, QueueWaits] = {}  # The lines whose order, by Kueue, is not the usual one.
        self._forecast: Forecast | None = None

    def of(self, cluster_queue: str | None, local_queue: tuple[str, str | None] | None = None) -> Backlog:
        """None is for the jobs whose ClusterQueue is unknown. Of those, only one LocalQueue's form a line."""
        waits = self._waits(cluster_queue, local_queue)
        sees_whole_line = not self._partial and cluster_queue is not None
        worth_asking = len(waits.line) > (1 if sees_whole_line else 0)
        listed = self._listed(cluster_queue, waits, local_queue) if worth_asking else {}
        if listed:
            usual, waits = waits, self._waits(cluster_queue, local_queue, listed)
            if cluster_queue and waits.line != usual.line:
                self._reordered[cluster_queue], self._forecast = waits, None
        queue = self._view.queues.cluster_queues.get(cluster_queue or '')
        return Backlog(waits, queue, listed, sees_whole_line, self._estimate, self._view.now)

    def _estimate(self, workload: Workload) -> Estimate | NoEstimate:
        self._forecast = self._forecast or Forecast(
            self.waits, lambda name: self._reordered.get(name) or self.waits.of(name)
        )
        return self._forecast.estimate(workload)

    def _waits(
        self, cluster_queue: str | None, local_queue: tuple[str, str | None] | None, listed: Places | None = None
    ) -> QueueWaits:
        waits = self.waits.of(cluster_queue, listed)
        if cluster_queue is not None:
            return waits
        if local_queue is None:
            return replace(waits, line=[], aside=sorted(waits.jobs, key=lambda job: job.workload.state_since or 0))
        line, aside = (
            [job for job in jobs if (job.workload.namespace, job.workload.local_queue) == local_queue]
            for jobs in (waits.line, waits.aside)
        )
        return replace(waits, line=line, aside=aside)

    def _listed(
        self, cluster_queue: str | None, waits: QueueWaits, local_queue: tuple[str, str | None] | None
    ) -> Places:
        line = [job.workload for job in waits.line]
        places = self._ask(None, cluster_queue) if cluster_queue else None
        if places is None:  # A tenant may still ask about its own LocalQueues.
            places = {}
            own = (
                {local_queue[1]}
                if local_queue
                else {job.local_queue for job in line if job.namespace == self._namespace}
            )
            for name in sorted(filter(None, own)) if self._namespace else ():
                places |= self._ask(self._namespace, name) or {}
        for job in line if places else ():  # Kueue queues a job's variants in its place.
            keys = [(variant.namespace, variant.name) for variant in self._view.variants(job)]
            if found := [places[key] for key in keys if key in places]:
                places[job.namespace, job.name] = min(found)
        return places

    def _ask(self, namespace: str | None, name: str) -> Places | None:
        """Ask about a ClusterQueue, or with a namespace about a LocalQueue. The answer can do without a reply."""
        visibility = self._visibility
        if visibility is None or self._client is None or self._asked >= MOST_QUEUES_ASKED:
            return None
        self._asked += 1
        usual = self._client.timeout, self._client.retry_throttled
        self._client.timeout, self._client.retry_throttled = _VISIBILITY_TIMEOUT_SECONDS, False
        served = False
        try:
            served = bool(visibility.version())
            return visibility.local_queue(namespace, name) if namespace else visibility.cluster_queue(name)
        except ApiError as error:
            if not served or error.code not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                self._visibility = None  # It is absent, down or throttled, so it is left alone.
            return None
        finally:
            self._client.timeout, self._client.retry_throttled = usual
