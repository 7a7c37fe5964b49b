"""What an instance holds while it is not the one that reports, and how much of that is due when it takes over.

Only Kueue's leader writes a Workload's conditions, so the last write before a silence is a lower bound on the
leader's death. Events lean on that bound and may repeat. A silence gives no upper bound, so counts, which must not
be doubled, start at the takeover.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from .outbox import BACKLOG
from .series import Rows
from .wording import Event

LONGEST_FAILOVER = 180  # OpenShift's 137 s lease, a 26 s retry, and a margin
HOLD_COUNTS_SECONDS = 900
_CLOCK_ERROR = 3
_WRITES_KEPT = 600  # distinct seconds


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
        self._followed_at = self._lag = 0.0
        self._took_over: float | None = 0.0  # None from a follower's page until the next release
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
        if len(self._writes) > 2 * _WRITES_KEPT:
            self._writes = set(sorted(self._writes)[-_WRITES_KEPT:])

    def follow(self, now: float, watching: bool) -> None:
        """The page said at `now` that another replica leads, or nobody."""
        # The leader's instance ran within an interval of its death, give or take; without a watch, on an older list.
        self._lag = self._interval * (1.25 if watching else 2)
        self._followed_at, self._took_over, self._overflow = now, None, 0
        cutoff = self._events_cutoff()
        while self._events and self._events[0][0] < cutoff:
            self._events.popleft()
        self._counts.clear()

    def release(self, now: float) -> tuple[list[Event], list[Rows], int]:
        """What nobody else has reported, and how many events there was no room for.

        The cutoffs stay in force, since a feed that was behind at the takeover brings the past later.
        """
        if self._took_over is None:
            self._took_over = now
        cutoff, since = self._events_cutoff(), self._took_over
        events = [event for due, event in self._events if due >= cutoff]
        counts = [
            rows if start >= since else rows.scaled((end - since) / (end - start))
            for _, (start, end, rows) in self._counts
            if start >= since or end > since
        ]
        overflow, self._overflow = self._overflow, 0
        self._events.clear()
        self._counts.clear()
        return events, counts, overflow

    def _events_cutoff(self) -> float:
        if not self._followed_at:
            return 0
        # Our own replica's writes can only have begun after the page said that it follows.
        theirs = max((time for time in self._writes if time <= self._followed_at - _CLOCK_ERROR), default=0)
        return max(theirs, self._followed_at - LONGEST_FAILOVER) - self._lag - _CLOCK_ERROR
