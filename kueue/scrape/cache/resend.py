"""Decides when a `.bucket` that stands still is sent again.

A `.bucket` is a monotonic count: the Agent keeps its last value as a baseline and reports the growth. Sending the same
value again adds 0 to every sum. It only keeps the Agent from forgetting the baseline, which it does after 25 hours. So
a bucket is sent when it is new or has changed, and otherwise once every RESEND_SECONDS. Label sets take turns at that,
so that no run has to send them all.
"""

import time

RESEND_SECONDS = 600
TURNS = 40
EVERY_RUN = -1  # This is the turn of each sample that is not a bucket. It is always due.
ALL_TURNS = frozenset((EVERY_RUN, *range(TURNS)))


class ResendSchedule:
    """Goes through the turns as time passes, however far apart the runs are."""

    def __init__(self) -> None:
        self._wall, self._monotonic = time.time(), time.monotonic()
        self._turns_passed = 0.0

    def take_due_turns(self) -> frozenset[int]:
        """Returns the turns that have come since the last call."""
        wall, monotonic = time.time(), time.monotonic()
        # The Agent goes by the wall clock, which may be set back. The monotonic one stops while a host sleeps.
        seconds = min(max(wall - self._wall, monotonic - self._monotonic), RESEND_SECONDS)
        self._wall, self._monotonic = wall, monotonic
        first = int(self._turns_passed)
        self._turns_passed += seconds / RESEND_SECONDS * TURNS
        return frozenset((EVERY_RUN, *(turn % TURNS for turn in range(first, int(self._turns_passed)))))
