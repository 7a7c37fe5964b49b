"""What an instance holds while it is not the one that reports, and how much of that is due when it takes over.

Only Kueue's leader writes a Workload's conditions, so the last write before a silence is a lower bound on the
leader's death. Events lean on that bound and may repeat. Counts lean the other way and may fall short.
"""

from collections import deque
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from .outbox import BACKLOG
from .series import Rows
from .wording import Event

LONGEST_FAILOVER = 180  # OpenShift's 137 s lease, a 26 s retry, and a margin
HOLD_COUNTS_SECONDS = 900
_CLOCK_ERROR = 3
_PACE_WINDOW, _PACE_WRITES = 300, 10  # the least that tells how long the leader ordinarily pauses


class Accrued(NamedTuple):
    """Counts for a stretch of time. One that belongs to an instant has `start` equal to `end`."""

    start: float
    end: float
    rows: Rows


class Handover:
    def __init__(self, interval: float, events_per_run: int) -> None:
        self._interval, self._spacing = interval, interval / events_per_run
        self._events: deque[tuple[float, Event]] = deque()
        self._counts: deque[tuple[float, Accrued]] = deque()
        self._writes: set[int] = set()
        self._last_due = 0.0
        self._followed_at: float | None = None
        self._overflow = 0

    def note_writes(self, times: Iterable[int]) -> None:
        self._writes.update(times)

    def hold(self, events: Iterable[Event], counts: Iterable[Accrued], now: float) -> None:
        for event in events:
            # When the leader's instance gets to send it, which in a storm is well after it happened.
            self._last_due = max(event.time, self._last_due) + self._spacing
            self._events.append((self._last_due, event))
        while len(self._events) > BACKLOG:
            self._events.popleft()
            self._overflow += 1
        self._counts.extend((now, accrued) for accrued in counts)
        while self._counts and self._counts[0][0] < now - HOLD_COUNTS_SECONDS:
            self._counts.popleft()
        if len(self._writes) > 2 * HOLD_COUNTS_SECONDS:
            self._writes = set(sorted(self._writes)[-HOLD_COUNTS_SECONDS:])

    def follow(self, now: float) -> None:
        """The page said at `now` that another replica leads, or nobody."""
        self._followed_at, self._overflow = now, 0
        cutoff = self._events_cutoff(now)
        while self._events and self._events[0][0] < cutoff:
            self._events.popleft()
        while self._counts and self._counts[0][0] < now - LONGEST_FAILOVER:
            self._counts.popleft()

    def release(self, now: float) -> tuple[list[Event], list[Rows], int]:
        """What nobody else has reported, and how many events there was no room for."""
        events_from = counts_from = 0.0
        if self._followed_at is not None:
            events_from, counts_from = (
                self._events_cutoff(self._followed_at),
                self._counts_cutoff(self._followed_at, now),
            )
        events = [event for due, event in self._events if due >= events_from]
        rows = []
        for _, (start, end, held) in self._counts:
            if start > counts_from:
                rows.append(held)
            elif end > counts_from:
                rows.append(held.scaled((end - counts_from) / (end - start)))
        overflow = self._overflow
        self._events.clear()
        self._counts.clear()
        self._followed_at, self._overflow = None, 0
        return events, rows, overflow

    def _last_write(self, followed_at: float) -> int:
        """By the former leader: ours can only have begun after the page said that we follow."""
        return max((time for time in self._writes if time <= followed_at - _CLOCK_ERROR), default=0)

    def _events_cutoff(self, followed_at: float) -> float:
        """Its instance ran within an interval of its death, on a list that may have been an interval old."""
        earliest_death = max(self._last_write(followed_at), followed_at - LONGEST_FAILOVER)
        return earliest_death - 2 * self._interval - _CLOCK_ERROR

    def _counts_cutoff(self, followed_at: float, now: float) -> float:
        """A time after the former leader's death. A silence dates that only where writes were frequent around it."""
        last = self._last_write(followed_at)
        before = sorted(time for time in self._writes if time <= last)
        recent = sum(time > last - _PACE_WINDOW for time in before)
        resumed = min((time for time in self._writes if time > last), default=0)
        if recent < _PACE_WRITES:
            return now
        longest_pause = max(b - a for a, b in pairwise(before[-recent - 1 :]))
        death = last + longest_pause + self._interval
        return death if followed_at - LONGEST_FAILOVER <= death < resumed else now
