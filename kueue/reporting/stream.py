"""One feed of Workloads, joined to the tracker that it keeps up to date."""

from typing import NamedTuple

from ..kube.client import Client
from ..kube.feed import MAX_OBJECTS, Changed, Listed, too_many
from ..problem import Problem
from ..sources.workloads import workload_feed
from ..workloads.checkpoint import Place
from ..workloads.record import Workload
from ..workloads.tracker import Cluster, Tracker
from ..workloads.transitions import Transition


class News(NamedTuple):
    transitions: list[Transition]
    status_writes: set[int]
    malformed: list[str]
    lists: list[float]  # the times of those after the first


class Stream:
    """`namespace` is '' for all of them."""

    def __init__(self, client: Client, cluster: Cluster, namespace: str, resumed: Place | None) -> None:
        self.namespace, self._cluster = namespace, cluster
        self.tracker, self.version = resumed.tracker if resumed else None, resumed.version if resumed else ''
        self.feed = workload_feed(client, namespace, self.version)
        self.current_until = self.tracker.ledger.horizon if self.tracker else 0.0

    @property
    def problem(self) -> Problem | None:
        return too_many('The list of Workloads') if self._full() else self.feed.problem

    def read(self, now: float, news: News) -> None:
        """Applies what has arrived, and adds to `news`."""
        live = self.feed.live and not self._full()
        for message in self.feed.drain():
            if isinstance(message, Changed):
                self._changed(message, news)
            elif isinstance(message, Listed):
                self._listed(message, news)
            self.version = message.version
        if self.tracker:
            self.current_until = max(self.current_until, self.tracker.latest, now if live else 0)

    def _full(self) -> bool:
        return bool(self.tracker and len(self.tracker.jobs) + len(self.tracker.finished) >= MAX_OBJECTS)

    def _changed(self, message: Changed[Workload], news: News) -> None:
        tracker, workload = self.tracker, message.item
        assert tracker  # a feed starts with a list, unless it resumes
        if workload:
            news.status_writes.add(workload.status_written)
        else:
            news.malformed.append(message.name)
        if message.deleted:
            news.transitions.extend(tracker.delete(message.uid, workload, message.at))
        elif workload is None:
            tracker.unreadable(message.uid)
        elif message.uid in tracker.jobs or not self._full():
            news.transitions.extend(tracker.change(workload, message.at))

    def _listed(self, message: Listed[Workload], news: News) -> None:
        first = self.tracker is None
        if self.tracker:
            news.transitions.extend(self.tracker.relist(message.changed, message.uids, message.at))
            news.lists.append(message.at)
        else:
            self.tracker = Tracker(self._cluster, message.at)
            self.tracker.seed(message.changed)
        for uid in message.malformed:
            self.tracker.unreadable(uid, from_the_start=first)
        news.malformed.extend(message.malformed.values())
        news.status_writes.update(workload.status_written for workload in message.changed)
