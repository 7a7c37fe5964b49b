"""Events that wait for their turn, because a run may send only so many."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from ..events import Event
from .position import Origin, Point, Progress, digest

BACKLOG = 50_000
MAX_DIGESTS = 4_000  # A Lease's annotations hold 256 KiB. Beyond this many, a takeover repeats events.


class Outgoing(NamedTuple):
    """An event, and the write that it came from."""

    event: Event
    origin: Origin


class PartlySent(NamedTuple):
    """The events that have been sent from the latest write or list of one subscription."""

    before: Point
    digests: list[str]


class Outbox:
    """A first-in, first-out queue of events. It belongs to the thread that runs the check.

    `waiting` is by serial number. `touched` has the numbers that came or went since the checkpoint was last saved.
    """

    def __init__(self) -> None:
        self.waiting: OrderedDict[int, Outgoing] = OrderedDict()
        self.touched: set[int] = set()
        self.partly_sent: dict[str | None, PartlySent] = {}
        self._serial = 0

    def add(self, events: Iterable[Outgoing]) -> None:
        for outgoing in events:
            self._serial += 1
            self.waiting[self._serial] = outgoing
            self.touched.add(self._serial)

    def take(self, limit: int) -> list[Event]:
        """Removes and returns the oldest events."""
        taken = [self._remove(next(iter(self.waiting))) for _ in range(min(limit, len(self.waiting)))]
        for outgoing in taken:
            self._note_sent(outgoing)
        return [outgoing.event for outgoing in taken]

    def trim(self) -> int:
        """Drops the oldest events that there is no room for, and returns how many."""
        return len(self.take(len(self.waiting) - BACKLOG))

    def drop_announced(self, namespace: str | None, progress: Progress) -> None:
        """Drops the events of one subscription that the Lease's holder has sent."""
        also_sent = Counter(progress.also_sent)
        for serial, outgoing in list(self.waiting.items()):
            event, origin = outgoing
            if origin.namespace != namespace:
                continue
            if origin.is_covered_by(progress.announced, event.at):
                self._remove(serial)
            elif also_sent and origin.before.version < progress.counted.version and also_sent[digest(event)]:
                also_sent[digest(event)] -= 1
                self._note_sent(self._remove(serial))

    def progress(self, counted: dict[str | None, Point]) -> dict[str | None, Progress]:
        """Adds how far events have got to how far each subscription has been counted."""
        oldest: dict[str | None, Point] = {}
        for _, origin in self.waiting.values():
            oldest.setdefault(origin.namespace, origin.before)
        progress = {}
        for namespace, point in counted.items():
            announced, partly = oldest.get(namespace, point), self.partly_sent.get(namespace)
            is_split = namespace in oldest and partly is not None and partly.before == announced
            progress[namespace] = Progress(point, announced, tuple(partly.digests) if partly and is_split else ())
        return progress

    def _remove(self, serial: int) -> Outgoing:
        self.touched ^= {serial}  # One that came and went between two saves is in neither.
        return self.waiting.pop(serial)

    def _note_sent(self, outgoing: Outgoing) -> None:
        event, origin = outgoing
        partly = self.partly_sent.get(origin.namespace)
        if partly is None or partly.before != origin.before:
            partly = self.partly_sent[origin.namespace] = PartlySent(origin.before, [])
        if len(partly.digests) < MAX_DIGESTS:
            partly.digests.append(digest(event))
