"""Events that wait for their turn."""

from collections import OrderedDict
from collections.abc import Iterable

from .wording import Event

BACKLOG = 50_000


class Outbox:
    """`waiting` is by serial number. `touched` has the numbers that came or went, for the checkpoint."""

    def __init__(self) -> None:
        self.waiting: OrderedDict[int, Event] = OrderedDict()
        self.touched: set[int] = set()
        self._serial = 0

    def exchange(self, events: Iterable[Event], limit: int) -> tuple[list[Event], int]:
        """Queues `events`. Returns the oldest `limit` that wait, and how many after them were dropped for room."""
        for event in events:
            self._serial += 1
            self.waiting[self._serial] = event
            self.touched.add(self._serial)
        due = self._take(min(limit, len(self.waiting)))
        return due, len(self._take(len(self.waiting) - BACKLOG))

    def _take(self, count: int) -> list[Event]:
        taken = dict(self.waiting.popitem(last=False) for _ in range(count))
        self.touched.symmetric_difference_update(taken)  # one that came and went between two saves is in neither
        return list(taken.values())
