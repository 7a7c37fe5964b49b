"""Keeps one store of Workloads up to date, and says which write each transition came from.

A subscription that stands by for the Lease's holder applies only what the holder has reported, and leaves the rest
pending. Its store is then the holder's store, and taking over is no more than applying the rest.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..kube.errors import problem_to_keep
from ..kube.freshness import version_number
from ..kube.listing import MAX_OBJECTS, too_many
from ..kube.reflector import MAX_UNREAD
from ..kube.updates import Bookmark, Changed, Listed, Mode
from ..model.workload import Workload
from ..problem import Problem
from ..state.cluster import ClusterState
from ..state.relatives import dependencies_first
from ..state.store import Updates, WorkloadStore
from ..state.transitions import Transition, TransitionKind
from ..state.write_clock import Receipt
from .delivery.position import Origin, Point, Progress
from .workload_source import FirstStore, Record, WorkloadSource, shows_a_restore

_MAX_PENDING_LISTS = 8  # Each names every Workload, so no more are asked for while so many wait.
_RELIST_AFTER_DOUBT_SECONDS = 300  # Doubts that keep coming lead to a list at most this often.

Update = Listed[Record] | Changed[Record] | Bookmark


@dataclass
class Applied:
    """What one subscription has applied in one run."""

    updates: Updates = field(default_factory=Updates)  # without the transitions
    transitions: list[tuple[Transition, Origin]] = field(default_factory=list)
    write_times: set[int] = field(default_factory=set)  # when Kueue wrote a status
    relists: int = 0
    malformed: int = 0
    gap_seconds: float = 0  # the length of a gap in which jobs are known to have gone unseen


class WorkloadSubscription:
    """The Workloads of one namespace, or of all. It belongs to the thread that runs the check.

    `others_progress` is how far another instance has reported, until this one has taken over from there.
    """

    def __init__(self, namespace: str | None, source: WorkloadSource, cluster: ClusterState) -> None:
        self.namespace, self.reflector = namespace, source.reflector
        self.store: WorkloadStore | None = None
        self.others_progress: Progress | None = None
        self.reported_until = -math.inf  # by this instance, or by the one whose checkpoint it resumed
        self.unreadable: dict[str, str] = {}  # by UID, the names of the Workloads whose last record was left out
        self.failure: Problem | None = None  # why a record that could be decoded was left out
        # These three are as of the last call to `receive`, so that one run tells one story.
        self.mode = Mode.STARTING
        self.problem: Problem | None = None
        self.proven_until: float | None = None
        self._source, self._cluster = source, cluster
        self._pending: deque[Update] = deque()
        self._version = 0
        self._past_is_missing = False  # The store was seeded without the Workloads of the first pending list.
        self._applied = Applied()
        self._next_relist = -math.inf

    @property
    def point(self) -> Point:
        return Point(self._version, 0 if self.store is None else self.store.current_until)

    def kick(self) -> None:
        if self.mode is Mode.WATCH or sum(isinstance(each, Listed) for each in self._pending) < _MAX_PENDING_LISTS:
            self.reflector.kick()

    def receive(self) -> bool:
        """Fetches what the reflector has, without applying it. Returns whether the store has just come in."""
        self.mode, self.problem = self.reflector.state()
        if self.store is not None and len(self.store) >= MAX_OBJECTS:
            self.problem = too_many('The list of Workloads')
        proven, updates = self.reflector.current_until, []
        if len(self._pending) < MAX_UNREAD:
            self.proven_until, updates = proven, self.reflector.drain()
        start = self._source.take_start()  # This comes second, so that no update is seen without its store.
        if start:
            self._adopt(start)
        self._pending.extend(updates)
        return start is not None

    def has_received(self, point: Point) -> bool:
        """Whether every write up to a point has been applied or is pending."""
        latest = version_number(self._pending[-1].version) if self._pending else self._version
        return self.store is not None and (latest >= point.version or (self.proven_until or 0) >= point.time)

    def apply_up_to(self, version: int, now: float) -> None:
        # Versions fall at a restore of etcd, so it is the last match that counts.
        due = [place for place, update in enumerate(self._pending, 1) if version_number(update.version) <= version]
        for _ in range(due[-1] if due else 0):
            self._apply(self._pending.popleft(), now)

    def apply_all(self, now: float) -> None:
        while self._pending:
            self._apply(self._pending.popleft(), now)
        if self.store is not None and self.proven_until is not None:
            self.store.mark_current(self.proven_until)

    def take_applied(self) -> Applied:
        applied, self._applied = self._applied, Applied()
        return applied

    def _adopt(self, start: FirstStore) -> None:
        self.store, self._version = start.store, start.point.version
        self._cluster.add_store(self.namespace, start.store, start.listed)
        self._applied.write_times.update(each.status_written_at or 0 for each in start.listed)
        self._applied.malformed += len(start.malformed or ())
        self.unreadable |= start.malformed or {}
        if start.changed_since:
            self._pending.append(start.changed_since)
            self._past_is_missing = True

    def _apply(self, update: Update, now: float) -> None:
        store = self.store
        assert store is not None
        before = Point(self._version, max(store.current_until, store.latest_write))
        version = self._version = version_number(update.version)
        if isinstance(update, Changed):
            self._apply_write(store, update, now)
            origin = Origin(self.namespace, before, version, from_list=False)
            self._applied.transitions += [(transition, origin) for transition in self._take_transitions()]
        elif isinstance(update, Listed):
            self._apply_list(store, update, before, now)

    def _apply_write(self, store: WorkloadStore, write: Changed[Record], now: float) -> None:
        uid, receipt, queues = write.uid, Receipt(now, write.at), self._cluster.queues
        workload = write.item.workload if write.item else None
        if write.item and workload is None:
            return
        is_known = uid in store.jobs or uid in store.finished
        is_full = len(store) >= MAX_OBJECTS
        if workload and write.added == is_known and uid not in self.unreadable and not is_full:
            self._doubt(now)  # The server and the store disagree on whether this Workload existed.
        if workload is None:
            self._leave_out(store, uid, write.name)
        else:
            self._note_read(workload)
        if write.deleted:
            with self._guarded(store, uid, write.name, now):
                store.apply_deletion(uid, workload, receipt, queues)
            self.unreadable.pop(uid, None)
        elif workload and (is_known or not is_full):
            with self._guarded(store, uid, write.name, now):
                store.apply(workload, receipt, queues)

    def _apply_list(self, store: WorkloadStore, listed: Listed[Record], before: Point, now: float) -> None:
        if (others := self.others_progress) and shows_a_restore(listed, others.counted):
            self.others_progress = Progress(others.counted._replace(version=0), others.announced._replace(version=0))
        receipt, queues = Receipt(now, None if listed.exact else listed.at, after_gap=True), self._cluster.queues
        versions = {workload.uid: version for workload, version in listed.changed if workload}
        for workload in sorted((workload for workload, _ in listed.changed if workload), key=dependencies_first):
            self._note_read(workload)
            with self._guarded(store, workload.uid, f'{workload.namespace}/{workload.name}', now):
                store.apply(workload, receipt, queues)
        for uid, name in listed.malformed.items():
            self._leave_out(store, uid, name)
        # A list of the past is known to be no older than its newest write.
        store.apply_absences(listed.uids, store.latest_write if listed.exact else listed.at)
        self.unreadable = {uid: name for uid, name in self.unreadable.items() if uid in listed.uids}

        transitions = self._take_transitions()
        if self._past_is_missing:
            transitions = [transition for transition in transitions if _is_dated_since(transition, before.time)]
        for transition in transitions:
            version = versions.get(transition.workload.uid, self._version)
            self._applied.transitions.append((transition, Origin(self.namespace, before, version, from_list=True)))
        vanished = any(transition.kind is TransitionKind.DELETED for transition in transitions)
        # An instance that may not watch is never told when a job went, and that is no fault of the moment.
        if self._past_is_missing or (vanished and self.mode is not Mode.LIST):
            self._applied.gap_seconds += max(listed.at - before.time, 0)
        self._applied.relists += 1
        self._past_is_missing = False

    def _take_transitions(self) -> list[Transition]:
        taken, updates = self._cluster.take_updates(self.namespace), self._applied.updates
        updates.changes += taken.changes
        updates.touched |= taken.touched
        updates.departed |= taken.departed
        return taken.transitions

    def _note_read(self, workload: Workload) -> None:
        self.unreadable.pop(workload.uid, None)
        self._applied.write_times.add(workload.status_written_at or 0)

    def _leave_out(self, store: WorkloadStore, uid: str, name: str) -> None:
        store.note_unreadable(uid)
        self._applied.malformed += uid not in self.unreadable
        self.unreadable[uid] = name

    @contextmanager
    def _guarded(self, store: WorkloadStore, uid: str, name: str, now: float) -> Iterator[None]:
        """Surrounds the applying of one record. A bug that it sets off must not cost the records after it."""
        try:
            yield
        except Exception as error:
            self.failure = problem_to_keep(error)
            self._leave_out(store, uid, name)
            self._doubt(now)

    def _doubt(self, now: float) -> None:
        if now >= self._next_relist:
            self._next_relist = now + _RELIST_AFTER_DOUBT_SECONDS
            self.reflector.relist()


def _is_dated_since(transition: Transition, time: float) -> bool:
    """Whether a Workload's own timestamps put a transition in the second of `time` or later."""
    # An eviction that is only known from Kueue's count of them may have happened at any time in the job's life.
    is_undated = transition.interruption is not None and transition.interruption.inferred
    return (transition.workload.created_at if is_undated else transition.at) >= math.floor(time)
