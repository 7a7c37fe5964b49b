"""One feed of Workloads, joined to the tracker that it keeps up to date."""

from collections.abc import Callable
from typing import NamedTuple

from ..kube.client import Client
from ..kube.listing import MAX_OBJECTS, too_many
from ..kube.reflector import Reflector
from ..kube.updates import Changed, Listed
from ..problem import Problem
from ..sources.workloads import readable, workloads_path
from ..workloads.checkpoint import Place
from ..workloads.queues import Queues
from ..workloads.record import Workload
from ..workloads.tracker import Cluster, Tracker
from ..workloads.transitions import Transition


class News(NamedTuple):
    transitions: list[Transition]
    status_writes: set[int]
    malformed: list[str]
    lists: list[float]  # the times of those after the first


class Stream:
    """`namespace` is '' for all of them. `queues` may block until they have first been read."""

    def __init__(
        self, client: Client, cluster: Cluster, queues: Callable[[], Queues], namespace: str, resumed: Place | None
    ) -> None:
        self.namespace, self._cluster, self._queues = namespace, cluster, queues
        self.tracker, self.version = resumed.tracker if resumed else None, resumed.version if resumed else ''
        self.feed = Reflector(client, lambda: workloads_path(client, namespace), readable, self._seed, self.version)
        self._seeded: tuple[Tracker, str, News] | None = None
        self.current_until = self.tracker.ledger.horizon if self.tracker else 0.0
        self.mode = self.feed.mode  # both as of the last read, so that one run tells one story
        self.problem: Problem | None = None

    def read(self, now: float, news: News) -> None:
        """Applies what has arrived, and adds to `news`."""
        self.mode, self.problem = self.feed.state()
        if self._full():
            self.problem = too_many('The list of Workloads')
        proven = None if self.problem else self.feed.current_until
        messages = self.feed.drain()  # first, so that the seeding that came before them is seen too
        if self._seeded:
            (self.tracker, self.version, first), self._seeded = self._seeded, None
            self._cluster.adopt(self.tracker)
            news.status_writes.update(first.status_writes)
            news.malformed.extend(first.malformed)
        for message in messages:
            if isinstance(message, Changed):
                self._changed(message, news)
            elif isinstance(message, Listed):
                self._listed(message, news)
            self.version = message.version
        if self.tracker:
            self.current_until = max(self.current_until, self.tracker.latest, proven or 0)

    def _full(self) -> bool:
        return bool(self.tracker and len(self.tracker.jobs) + len(self.tracker.finished) >= MAX_OBJECTS)

    def _changed(self, message: Changed[Workload], news: News) -> None:
        tracker, workload = self.tracker, message.item
        assert tracker
        if workload:
            news.status_writes.add(workload.status_written)
        else:
            news.malformed.append(message.name)
        if message.deleted:
            news.transitions.extend(tracker.delete(message.uid, workload, message.at or 0))
        elif workload is None:
            tracker.unreadable(message.uid)
        elif message.uid in tracker.jobs or not self._full():
            news.transitions.extend(tracker.change(workload, message.at or 0))

    def _listed(self, message: Listed[Workload], news: News) -> None:
        assert self.tracker
        news.transitions.extend(self.tracker.relist(message.changed, message.uids, message.at))
        news.lists.append(message.at)
        _note_list(message, self.tracker, news, first=False)

    def _seed(self, message: Listed[Workload]) -> None:
        """On the feed's thread, since a large list takes seconds; so nothing that a run uses is written to."""
        tracker, news = Tracker(Cluster(self._queues()), message.at), News([], set(), [], [])
        tracker.seed(message.changed)
        _note_list(message, tracker, news, first=True)
        self._seeded = tracker, message.version, news


def _note_list(message: Listed[Workload], tracker: Tracker, news: News, first: bool) -> None:
    for uid in message.malformed:
        tracker.unreadable(uid, from_the_start=first)
    news.malformed.extend(message.malformed.values())
    news.status_writes.update(workload.status_written for workload in message.changed)
