"""Reads something now and then, on a thread other than the Agent's worker."""

import math
import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import Generic, TypeVar

from ..problem import Problem
from .errors import ApiError, problem_to_keep

T = TypeVar('T')

FORBIDDEN_SECONDS = 300
_EARLY_SECONDS = 1  # Runs are not exactly an interval apart, so a read that is almost due is started.


class Poller(Generic[T]):
    """A value that is read again every `every` seconds, by a thread that lives only as long as the read.

    `value` is the last good result, and `problem` is set while the last attempt has failed. One thread calls `kick`,
    and any thread may wait or look at the result.
    """

    def __init__(self, read: Callable[[], T], every: float, clock: Callable[[], float]) -> None:
        self.every = every
        self.value: T | None = None
        self.problem: Problem | None = None
        self._read, self._clock = read, clock
        self._started = self._not_before = -math.inf
        self._thread: threading.Thread | None = None

    @property
    def busy(self) -> bool:
        """Whether a read is in progress."""
        return self._thread is not None and self._thread.is_alive()

    def kick(self) -> None:
        """Starts a read if one is due and none is in progress."""
        now = self._clock()
        if now >= max(self._started + self.every - _EARLY_SECONDS, self._not_before) and not self.busy:
            self._started = now
            thread = threading.Thread(target=self._run, name='kueue-poll', daemon=True)
            thread.start()
            self._thread = thread  # Another thread may join it, which is an error before it has started.

    def wait(self, seconds: float) -> None:
        """Waits at most so long for the read in progress."""
        if self._thread:
            self._thread.join(max(seconds, 0))

    def _run(self) -> None:
        try:
            self.value, self.problem = self._read(), None
        except Exception as error:
            self.problem = problem_to_keep(error)
            if isinstance(error, ApiError):
                # A read that has worked before may only have met an API server that has yet to load its roles.
                forbidden = error.code == HTTPStatus.FORBIDDEN and self.value is None
                pause = FORBIDDEN_SECONDS if forbidden else min(error.retry_after, FORBIDDEN_SECONDS)
                self._not_before = self._clock() + pause
