"""What an instance needs in order to carry on after a restart, whose it is, and when it is too old to trust."""

import contextlib
import hashlib
import uuid
from collections.abc import Mapping, Sequence
from sys import intern
from typing import Any, NamedTuple

import orjson

from .decode import MALFORMED, summed
from .journal import Entries, Journal, Store, Unreadable, pack, unpack
from .outbox import Outbox
from .record import Workload
from .tracker import Cluster, Tracker
from .transitions import Job
from .wording import Event

MAX_AGE = 1800
MAX_AGE_OF_CLUSTER_CHECK = 300  # another runner takes over from a silent one, and the check may then move back
HISTORY_SECONDS = 600  # the estimates' history is saved whole, and loses little by being this old


class Place(NamedTuple):
    """How far one namespace's Workloads, or those of all (''), have been followed."""

    tracker: Tracker
    version: str


def owner_id(server: str, namespaces: Sequence[str], name: str) -> str:
    return hashlib.sha256(orjson.dumps([server, sorted(namespaces), name])).hexdigest()[:16]


class Checkpoint:
    """Entries are `w/<namespace or nothing>/<uid>`: a Job, or 0 once finished; and `e/<serial>`: an unsent Event."""

    def __init__(
        self, store: Store, cluster: Cluster, owner: str, max_age: float, max_age_once_cancelled: float
    ) -> None:
        self._store, self._owner, self._journal = store, owner, Journal(store)
        self._max_age, self._max_age_once_cancelled = max_age, max_age_once_cancelled
        self._cluster, self._history_due = cluster, 0.0
        self._writer = uuid.uuid4().hex
        self._stored_writer = ''
        self._scopes: set[str] = set()

    def load(self, now: float) -> tuple[dict[str, Place], list[Event]]:
        """With the events that were still unsent. Nothing if there is none or it is too old. Raises Unreadable."""
        try:
            saved = self._journal.load()
            if not saved:
                return {}, []
            if saved.summary['owner'] != self._owner:
                raise Unreadable('belongs to another cluster or instance')
            writer, _, cancelled = self._store.read('cancelled').partition(' ')
            if writer == saved.summary['writer']:
                fresh = cancelled.isdecimal() and abs(now - int(cancelled)) <= self._max_age_once_cancelled
            else:
                fresh = abs(now - saved.summary['saved']) <= self._max_age
            if not fresh:
                return {}, []
            self._stored_writer = saved.summary['writer']
            restored = _restored(self._cluster, saved.summary['places'], saved.entries())
            self._load_history()
            return restored
        except MALFORMED:
            raise Unreadable('is damaged') from None

    def save(self, places: Mapping[str, Place], outbox: Outbox, now: float) -> None:
        summary = {
            'owner': self._owner,
            'writer': self._writer,
            'saved': now,
            'places': {
                scope: [version, tracker.ledger.start, tracker.ledger.horizon]
                for scope, (tracker, version) in places.items()
            },
        }

        def entries(changed_only: bool) -> Entries:
            found: Entries = {
                f'e/{n}': outbox.waiting.get(n) for n in (outbox.touched if changed_only else outbox.waiting)
            }
            for scope, (tracker, _) in places.items():
                for uid in tracker.touched if changed_only else [*tracker.jobs, *tracker.finished]:
                    found[f'w/{scope}/{uid}'] = 0 if uid in tracker.finished else tracker.jobs.get(uid)
            return found

        size = len(outbox.waiting) + sum(len(p.tracker.jobs) + len(p.tracker.finished) for p in places.values())
        if self._scopes != places.keys():  # a first list has come in, and its Workloads are not among the changes
            self._journal.detach()
        self._stored_writer, self._scopes = self._writer, set(places)
        self._journal.save(summary, entries(True), size, lambda: entries(False))
        if now >= self._history_due and (history := self._cluster.forecast.export()):
            self._history_due = now + HISTORY_SECONDS
            self._store.write('history', pack(history))

    def _load_history(self) -> None:
        with contextlib.suppress(Unreadable):  # none yet, or torn: estimates return as runs end
            for cluster_queue, runs in unpack(self._store.read('history')).items():
                for end, start, (priority, amounts) in runs:
                    self._cluster.forecast.add(cluster_queue, end, end - start, priority, summed(map(tuple, amounts)))

    def pause(self) -> None:
        """Changes go unsaved for now."""
        self._journal.detach()

    def step_down(self, now: float) -> None:
        """Another instance reports. What we wrote must go stale; what we only read may be that instance's own."""
        if self._stored_writer == self._writer:
            self.cancel(now)
        self._stored_writer = ''

    def cancel(self, now: float) -> None:
        """Whoever runs the check next may do so elsewhere, so the checkpoint must go stale soon."""
        if self._stored_writer:
            self._store.write('cancelled', f'{self._stored_writer} {int(now)}')


def _restored(cluster: Cluster, summary: dict[str, Any], entries: Entries) -> tuple[dict[str, Place], list[Event]]:
    places = {
        scope: Place(Tracker(cluster, start, horizon), version) for scope, (version, start, horizon) in summary.items()
    }
    events = []
    while entries:
        key, value = entries.popitem()
        kind, _, rest = key.partition('/')
        if kind == 'e':
            event = Event(*value)
            events.append((int(rest), event._replace(tags=tuple(event.tags))))
            continue
        scope, _, uid = rest.partition('/')
        if value:
            places[scope].tracker.restore(_job(*value))
        else:
            places[scope].tracker.finished.add(uid)
    return places, [event for _, event in sorted(events)]


_AMOUNTS, _EVICTIONS = (Workload._fields.index(name) for name in ('amounts', 'evictions'))


def _job(
    fields: list[Any], cluster_queue: str, cause: str, has_run: bool, events: int, flavors: list[str], superseded: bool
) -> Job:
    fields[2:] = [intern(field) if field.__class__ is str else field for field in fields[2:]]
    fields[_AMOUNTS] = summed(map(tuple, fields[_AMOUNTS]))
    fields[_EVICTIONS] = tuple(map(tuple, fields[_EVICTIONS]))
    return Job(
        Workload._make(fields), intern(cluster_queue), intern(cause), has_run, events, tuple(flavors), superseded
    )
