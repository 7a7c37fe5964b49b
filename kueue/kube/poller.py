"""Something read now and then, off the Agent's worker."""

import math
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from ..problem import Problem, as_problem
from .errors import ApiError

T = TypeVar('T')

FORBIDDEN_SECONDS = 300


class Poller(Generic[T]):
    """`value` is the last good result, and `problem` is set while the last attempt has failed."""

    def __init__(self, read: Callable[[], T], every: float, clock: Callable[[], float]) -> None:
        self._read, self.every, self._clock = read, every, clock
        self.value: T | None = None
        self.problem: Problem | None = None
        self._started = self._not_before = -math.inf
        self._thread: threading.Thread | None = None

    def kick(self) -> None:
        """Starts a read if one is due. The thread lives only as long as the read."""
        now = self._clock()
        due = max(self._started + self.every - 1, self._not_before)  # runs are not exactly an interval apart
        if now >= due and not (self._thread and self._thread.is_alive()):
            self._started = now
            thread = threading.Thread(target=self._run, name='kueue-poll', daemon=True)
            thread.start()
            self._thread = thread  # only now, since another thread may wait for it

    def wait(self, seconds: float) -> None:
        if self._thread:
            self._thread.join(max(seconds, 0))

    def _run(self) -> None:
        try:
            self.value, self.problem = self._read(), None
        except Exception as error:
            self.problem = as_problem(error)
            if isinstance(error, ApiError):
                pause = FORBIDDEN_SECONDS if error.code == 403 else min(error.retry_after, FORBIDDEN_SECONDS)
                self._not_before = self._clock() + pause
