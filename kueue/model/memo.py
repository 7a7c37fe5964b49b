"""A place for what is worked out from an object that never changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar('T')


class Memo:
    """Results by their question. Kept on the object that they come from, they last exactly as long as it does."""

    __slots__ = ('_results',)

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def get(self, question: Hashable, work_out: Callable[[], T]) -> T:
        """Return the result, and work it out if it is asked for the first time."""
        if question not in self._results:
            self._results[question] = work_out()
        result: T = self._results[question]
        return result
