"""What an instance without a Lease holds while it does not report, and how much of that is due when it takes over.

Only Kueue's leader writes a Workload's conditions, so the last write before a silence is a lower bound on the
leader's death. Events lean on that bound and may repeat. A silence gives no upper bound, so counts, which must not
be doubled, start at the takeover.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from ...usage.series import Accrued, Rows
from .outbox import BACKLOG, Outgoing

LONGEST_FAILOVER_SECONDS = 180  # This covers OpenShift's 137 s lease, a 26 s retry, and a margin.
HOLD_COUNTS_SECONDS = 900
_CLOCK_ERROR_SECONDS = 3
_WRITE_TIMES_KEPT = 600
# The leader's instance last ran within about an interval of its death. Without a watch, that was on an older list.
_INTERVALS_BEHIND_WATCHING, _INTERVALS_BEHIND_LISTING = 1.25, 2


class Released(NamedTuple):
    """What nobody else has reported."""

    events: list[Outgoing]
    counts: list[Rows]
    dropped_events: int  # There was no room for these.
    gap_seconds: float  # Nobody is known to have counted this much time.


class FailoverBuffer:
    """Events and counts that are neither sent nor known to be another instance's.

    It belongs to the thread that runs the check.
    """

    def __init__(self, interval: float, events_per_run: int) -> None:
        self._interval, self._seconds_per_event = interval, interval / events_per_run
        self._events: deque[tuple[float, Outgoing]] = deque()  # each after the time when the leader would send it
        self._counts: deque[tuple[float, Accrued]] = deque()  # each after the time when it was added
        self._write_times: set[int] = set()
        self._last_due = 0.0
        self._leader_lag = 0.0
        self._followed_at: float | None = None
        self._is_following = False
        self._counts_from = 0.0
        self._dropped_events = 0
        self._dropped_counts: tuple[float, float] | None = None  # from when and until when

    def note_writes(self, times: Iterable[int], now: float) -> None:
        """Takes in the times at which Kueue wrote the status of Workloads. One in the future proves nothing."""
        self._write_times.update(time for time in times if time <= now + _CLOCK_ERROR_SECONDS)
        if len(self._write_times) > 2 * _WRITE_TIMES_KEPT:
            self._write_times = set(sorted(self._write_times)[-_WRITE_TIMES_KEPT:])

    def hold(self, events: Iterable[Outgoing], counts: Iterable[Accrued], now: float) -> None:
        for outgoing in events:
            # In a storm, the leader's instance gets to send an event well after it happened.
            self._last_due = max(outgoing.event.at, self._last_due) + self._seconds_per_event
            self._events.append((self._last_due, outgoing))
        while len(self._events) > BACKLOG:
            self._events.popleft()
            self._dropped_events += 1
        self._counts.extend((now, accrued) for accrued in counts)
        while self._counts and self._counts[0][0] < now - HOLD_COUNTS_SECONDS:
            _, (start, end, _) = self._counts.popleft()
            first, last = self._dropped_counts or (start, end)
            self._dropped_counts = first, max(last, end)

    def follow(self, now: float, watching: bool) -> None:
        """Notes that at `now` the page said that another replica leads, or that nobody does."""
        self._leader_lag = self._interval * (_INTERVALS_BEHIND_WATCHING if watching else _INTERVALS_BEHIND_LISTING)
        self._followed_at, self._is_following = now, True
        cutoff = self._events_cutoff()
        while self._events and self._events[0][0] < cutoff:
            self._events.popleft()
        self._counts.clear()
        self._dropped_events, self._dropped_counts = 0, None

    def release(self, now: float) -> Released:
        """Empties the buffer. The cutoffs stay in force, since a feed that is behind brings the past later."""
        gap = self._dropped_counts[1] - self._dropped_counts[0] if self._dropped_counts else 0.0
        if self._is_following:
            self._is_following, self._counts_from = False, now
            gap = now - self._leader_last_seen()
        cutoff, since = self._events_cutoff(), self._counts_from
        events = [outgoing for due, outgoing in self._events if due >= cutoff]
        counts = [
            rows if start >= since else rows.scaled((end - since) / (end - start))
            for _, (start, end, rows) in self._counts
            if start >= since or end > since
        ]
        released = Released(events, counts, self._dropped_events, gap)
        self._events.clear()
        self._counts.clear()
        self._dropped_events, self._dropped_counts = 0, None
        return released

    def _leader_last_seen(self) -> float:
        """The latest time at which another replica is known to have led."""
        if self._followed_at is None:
            return 0
        # Our own replica's writes can only have begun after the page said that it follows.
        theirs = (time for time in self._write_times if time <= self._followed_at - _CLOCK_ERROR_SECONDS)
        return max(max(theirs, default=0), self._followed_at - LONGEST_FAILOVER_SECONDS)

    def _events_cutoff(self) -> float:
        return self._leader_last_seen() - self._leader_lag - _CLOCK_ERROR_SECONDS
