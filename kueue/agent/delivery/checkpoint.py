"""What an instance needs in order to carry on after a restart, whose it is, and when it is too old to trust.

The journal's entries are `w/<namespace or nothing>/<uid>` for an unfinished job, `f/<the same>` for a finished one,
and `e/<serial>` for an event that waits. Its summary names the fields of those records.
"""

import contextlib
import hashlib
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from ...kube.listing import MALFORMED
from ...state.history import Run, RunHistory
from ...state.job import FinishedJob, Job
from ...state.store import WorkloadStore
from ..events import Event
from . import format1
from .cache import Cache, CacheError
from .journal import FORMAT, Entries, Entry, Journal, Saved, Unreadable, pack, unpack
from .outbox import Outbox, Outgoing, PartlySent
from .position import ALL_NAMESPACES, Origin, Point, Position, point_from_json
from .records import FIELDS, RecordReader

MAX_AGE = 1800
MAX_AGE_OF_CLUSTER_CHECK = 300  # Another runner takes over from a silent one, and the check may then move back.
HISTORY_SECONDS = 600  # The history of runs is saved whole, and loses little by being this old.
_INTERVALS_ONCE_CANCELLED = 2
_INTERVALS_AT_LEAST = 4
_INTERVALS_OF_SILENCE = 1.5  # Another writer that has not saved for this long has gone.


class ResumePoint(NamedTuple):
    """One subscription's store, and the point up to which it has been reported."""

    store: WorkloadStore
    point: Point


@dataclass
class Contents:
    """All that a checkpoint holds."""

    stores: dict[str | None, ResumePoint] = field(default_factory=dict)
    outbox: Outbox = field(default_factory=Outbox)
    history: RunHistory = field(default_factory=RunHistory)
    label_keys: Collection[str] | None = ()  # the labels that the jobs' records keep, or None in format 1
    label_values: Mapping[str, Collection[str]] = field(default_factory=dict)
    commit: str | None = None  # that of the Lease's position, if it was saved along with one


class Loaded(NamedTuple):
    """The outcome of looking for a checkpoint."""

    contents: Contents | None = None
    position: Position | None = None  # the Lease's, unless the checkpoint shows that reporting went on without it
    gap_seconds: float = 0  # the age of a checkpoint that is too old, if nobody else can have reported since


def owner_id(server: str, namespaces: Sequence[str], name: str) -> str:
    return hashlib.sha256(orjson.dumps([server, sorted(namespaces), name])).hexdigest()[:16]


class Checkpoint:
    """One owner's checkpoint. It is loaded once, on any thread, and then saved by the thread that runs the check."""

    def __init__(self, cache: Cache, owner: str, interval: float, cluster_check: bool) -> None:
        self._cache, self._owner, self._journal = cache, owner, Journal(cache)
        self._interval, self._cluster_check = interval, cluster_check
        self._writer = uuid.uuid4().hex
        self._stored_writer: str | None = None  # the writer of what is in the cache, while we answer for it
        self._scopes: set[str | None] = set()
        self._history_due = 0.0
        self._heads_seen: list[str] | None = None  # None once we have written
        self._others_active_until = 0.0

    def load(self, now: float, position: Position | None = None) -> Loaded:
        """Loads the checkpoint if it can be trusted, given the Lease's position. Raises Unreadable or CacheError."""
        self._heads_seen = self._journal.heads()
        try:
            saved = self._journal.load()
            if saved is None:
                return Loaded(position=position)
            summary = saved.summary
            if summary['owner'] != self._owner:
                raise Unreadable('belongs to another cluster or instance')
            if position and summary.get('commit') == position.commit:
                return Loaded(self._restore(saved), position)
            reported_until = max((place[-1] for place in summary['places'].values()), default=0)
            if position and (summary.get('commit') or reported_until <= position.time):
                return Loaded(position=position)
            return self._load_if_recent(saved, now)
        except MALFORMED:
            raise Unreadable('is damaged') from None

    def save(self, contents: Contents, touched: Mapping[str | None, Collection[str]], now: float) -> None:
        """Stores the contents, in which the UIDs of `touched` have changed since the last save. Raises CacheError."""
        if self._has_another_writer(now):
            return
        summary = {
            'format': FORMAT,
            'fields': FIELDS,
            'owner': self._owner,
            'writer': self._writer,
            'saved': now,
            'commit': contents.commit,
            'places': {namespace or ALL_NAMESPACES: point for namespace, (_, point) in contents.stores.items()},
            'partly_sent': list(contents.outbox.partly_sent.items()) if contents.outbox.waiting else [],
            'label_keys': sorted(contents.label_keys or ()),
            'label_values': contents.label_values,
        }
        if self._scopes != contents.stores.keys():  # A first list has come in, and is not among the changes.
            self._journal.detach()
        self._stored_writer, self._scopes = self._writer, set(contents.stores)
        size = len(contents.outbox.waiting) + sum(len(store) for store, _ in contents.stores.values())
        try:
            self._journal.save(summary, _changes(contents, touched), size, lambda: _everything(contents))
        except CacheError:
            with contextlib.suppress(CacheError):
                self._journal.erase()  # What is left there would be replayed after a restart.
            raise
        if now >= self._history_due and (history := contents.history.export()):
            self._history_due = now + HISTORY_SECONDS
            self._cache.write('history', pack([FIELDS, history]))

    def pause(self) -> None:
        """Notes that changes go unsaved for now."""
        self._journal.detach()

    def step_down(self, now: float) -> None:
        """Notes that another instance reports. What we wrote must go stale. What we only read may be that one's."""
        if self._stored_writer == self._writer:
            self.cancel(now)
        self._stored_writer = None

    def cancel(self, now: float) -> None:
        """Makes the checkpoint go stale soon, because whoever runs the check next may do so elsewhere."""
        if self._stored_writer:
            with contextlib.suppress(CacheError):  # The next start finds the cache broken, and distrusts it.
                self._cache.write('cancelled', f'{self._stored_writer} {int(now)}')

    def _has_another_writer(self, now: float) -> bool:
        """Whether the checkpoint is being saved by someone else, as the live instance does beside `agent check`."""
        if self._heads_seen is None:
            return False
        if (heads := self._journal.heads()) != self._heads_seen:
            self._heads_seen, self._others_active_until = heads, now + _INTERVALS_OF_SILENCE * self._interval
        if now >= self._others_active_until:
            self._heads_seen = None
        return self._heads_seen is not None

    def _load_if_recent(self, saved: Saved, now: float) -> Loaded:
        writer, _, cancelled_at = self._cache.read('cancelled').partition(' ')
        if writer == saved.summary['writer']:
            limit = _INTERVALS_ONCE_CANCELLED * self._interval
            is_recent = cancelled_at.isdecimal() and abs(now - int(cancelled_at)) <= limit
            return Loaded(self._restore(saved) if is_recent else None)
        age, limit = now - saved.summary['saved'], MAX_AGE_OF_CLUSTER_CHECK if self._cluster_check else MAX_AGE
        if abs(age) <= max(limit, _INTERVALS_AT_LEAST * self._interval):
            return Loaded(self._restore(saved))
        return Loaded(gap_seconds=0 if self._cluster_check else max(age, 0))

    def _restore(self, saved: Saved) -> Contents:
        contents = _from_format_2(saved) if 'format' in saved.summary else _from_format_1(saved)
        with contextlib.suppress(Unreadable, *MALFORMED):  # If there is none or it is torn, it fills as runs end.
            contents.history = _history(unpack(self._cache.read('history')))
        self._stored_writer = saved.summary['writer']
        return contents


def _changes(contents: Contents, touched: Mapping[str | None, Collection[str]]) -> Entries:
    entries: Entries = {f'e/{serial}': contents.outbox.waiting.get(serial) for serial in contents.outbox.touched}
    for namespace, (store, _) in contents.stores.items():
        scope = namespace or ALL_NAMESPACES
        for uid in touched.get(namespace, ()):
            entries[f'w/{scope}/{uid}'], entries[f'f/{scope}/{uid}'] = store.jobs.get(uid), store.finished.get(uid)
    return entries


def _everything(contents: Contents) -> Iterator[Entry]:
    yield from ((f'e/{serial}', outgoing) for serial, outgoing in contents.outbox.waiting.items())
    for namespace, (store, _) in contents.stores.items():
        scope = namespace or ALL_NAMESPACES
        yield from ((f'w/{scope}/{uid}', job) for uid, job in store.jobs.items())
        yield from ((f'f/{scope}/{uid}', job) for uid, job in store.finished.items())


def _from_format_2(saved: Saved) -> Contents:
    summary, reader = saved.summary, RecordReader(saved.summary['fields'])
    contents = Contents(label_keys=summary['label_keys'], label_values=summary['label_values'])
    contents.commit = summary['commit']
    for scope, stored in summary['places'].items():
        point = point_from_json(stored)
        contents.stores[scope or None] = ResumePoint(WorkloadStore(point.time), point)
    for namespace, (before, digests) in summary['partly_sent']:
        contents.outbox.partly_sent[namespace] = PartlySent(point_from_json(before), digests)
    events = {}
    for key, value in saved.entries():
        kind, _, rest = key.partition('/')
        if kind == 'e':
            event, (namespace, before, version, from_list) = value
            origin = Origin(namespace, point_from_json(before), version, from_list)
            events[int(rest)] = Outgoing(reader.read(Event, event), origin)
        else:
            scope, _, uid = rest.partition('/')
            job = reader.read(Job, value) if kind == 'w' else reader.read(FinishedJob, value)
            contents.stores[scope or None].store.restore(uid, job)
    contents.outbox.add(events[serial] for serial in sorted(events))
    return contents


def _from_format_1(saved: Saved) -> Contents:
    """Format 1 kept a finished job as 0 among the others, and did not say which write an event came from."""
    contents, events = Contents(label_keys=None), {}
    for scope, (version, _, current_until) in saved.summary['places'].items():
        contents.stores[scope or None] = ResumePoint(WorkloadStore(current_until), Point(int(version), current_until))
    for key, value in saved.entries():
        kind, _, rest = key.partition('/')
        if kind == 'e':
            event = format1.event(value)
            namespace = event.namespace if event.namespace in contents.stores else None
            _, point = contents.stores[namespace]
            events[int(rest)] = Outgoing(event, Origin(namespace, point, point.version, from_list=False))
        else:
            scope, _, uid = rest.partition('/')
            contents.stores[scope or None].store.restore(uid, format1.job(value) if value else FinishedJob())
    contents.outbox.add(events[serial] for serial in sorted(events))
    return contents


def _history(stored: Any) -> RunHistory:
    """The history is saved less often than the rest, so it says for itself which format it has."""
    reader, runs = (None, stored) if isinstance(stored, dict) else (RecordReader(stored[0]), stored[1])
    history = RunHistory()
    for cluster_queue, values in runs.items():
        for value in values:
            history.add(cluster_queue, reader.read(Run, value) if reader else format1.run(value))
    return history
