"""The streams of one instance and their checkpoint. Opening needs credentials, so it happens off the Agent's worker."""

import time
from collections.abc import Callable
from typing import NamedTuple

from datadog_checks.base import AgentCheck

from ..kube.client import Client
from ..problem import Problem
from ..workloads.checkpoint import MAX_AGE, MAX_AGE_OF_CLUSTER_CHECK, Checkpoint, Place, owner_id
from ..workloads.journal import Unreadable
from ..workloads.outbox import Outbox
from ..workloads.queues import Queues
from ..workloads.record import Workload
from ..workloads.tracker import Cluster, Tracker
from ..workloads.wording import Event
from .settings import Settings
from .stream import Stream


class _Cache(NamedTuple):
    """One owner's keys in the Agent's persistent cache."""

    check: AgentCheck
    owner: str

    def read(self, key: str) -> str:
        return str(self.check.read_persistent_cache(f'{self.owner}-{key}'))

    def write(self, key: str, value: str) -> None:
        self.check.write_persistent_cache(f'{self.owner}-{key}', value)


class Session:
    def __init__(
        self, check: AgentCheck, client: Client, cluster: Cluster, queues: Callable[[], Queues], settings: Settings
    ) -> None:
        self._cluster = cluster
        owner = owner_id(client.server, settings.namespaces, settings.name)
        max_age = max(MAX_AGE_OF_CLUSTER_CHECK if settings.cluster_check else MAX_AGE, 4 * settings.interval)
        self.checkpoint = Checkpoint(_Cache(check, owner), cluster, owner, max_age, 2 * settings.interval)
        self.problem: Problem | None = None
        self.unsent: list[Event] = []
        places: dict[str, Place] = {}
        try:
            places, self.unsent = self.checkpoint.load(time.time())
        except Unreadable as error:
            self.problem = Problem(
                f'The checkpoint {error}, so what Workloads did while the check was not running is not announced',
                "A new one replaces it. If this recurs, check the disk under the Agent's run_path.",
            )
        self.streams = [Stream(client, cluster, queues, name, places.get(name)) for name in settings.namespaces or ['']]

    @property
    def trackers(self) -> dict[str, Tracker]:
        """By namespace, of the streams that have had their first list."""
        return {stream.namespace: stream.tracker for stream in self.streams if stream.tracker}

    def find(self, uid: str) -> tuple[Workload, str] | None:
        for tracker in self.trackers.values():
            if job := tracker.jobs.get(uid) or tracker.departed.get(uid):
                job = tracker.jobs.get(job.workload.parent, job)
                return job.workload, self._cluster.cluster_queue_of(job)
        return None

    def save(self, outbox: Outbox) -> None:
        places = {s.namespace: Place(s.tracker, s.version) for s in self.streams if s.tracker}
        try:
            self.checkpoint.save(places, outbox, time.time())
            self.problem = None
        except OSError as error:
            self.problem = Problem(
                f'Cannot write the checkpoint: {error}', "Check the disk under the Agent's run_path."
            )

    def end_run(self, outbox: Outbox) -> None:
        outbox.touched.clear()
        for tracker in self.trackers.values():
            tracker.touched.clear()
            tracker.departed.clear()
