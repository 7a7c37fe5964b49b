"""Running totals, and their integrals over time."""

from collections.abc import Callable, Hashable
from itertools import compress
from typing import Any, Generic, TypeVar

from ..model.amounts import MILLI
from .series import Rows, Series

Key = TypeVar('Key', bound=Hashable)
_CREDITS_KEPT = 10_000


class RunningTotals(Generic[Key]):
    """Totals that are all read on each run while few of them change, which is why they are kept in columns.

    An integral is the total times the time between two settlements, plus a correction for when each change happened.
    A change can be dated before the last settlement. If too much was counted for that reason, later time pays it off,
    so that a count is never negative. `series_of` gives a total's gauge and, if it has one, its integral's count.
    """

    def __init__(self, series_of: Callable[[Key], tuple[Series, Series | None]]) -> None:
        self._series_of = series_of
        self._rows: dict[Key, int] = {}
        self._keys: list[Key] = []
        self._gauges: list[Series] = []
        self._counts: list[Series | None] = []
        self._amounts: list[int] = []  # in thousandths
        self._levels: list[float] = []  # the same in whole units, ready to send
        self._corrections: dict[int, float] = {}  # by row, for those that changed or still have time to pay off
        self._credits: dict[Key, float] = {}  # the corrections of totals that emptied, should they return

    def amounts(self) -> dict[Key, int]:
        return dict(zip(self._keys, self._amounts, strict=True))

    def add(self, key: Key, milli: int, seconds_after: float) -> None:
        """Change a total, this long after the last settlement."""
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = len(self._keys)
            gauge, count = self._series_of(key)
            for column, value in zip(self._columns(), (key, gauge, count, 0, 0.0), strict=True):
                column.append(value)
            self._corrections[row] = self._credits.pop(key, 0.0)
        amount = self._amounts[row] = self._amounts[row] + milli
        self._levels[row] = amount / MILLI
        self._corrections[row] = self._corrections.get(row, 0.0) - milli * seconds_after / MILLI

    def settle(self, elapsed: float) -> tuple[Rows, Rows]:
        """Return the gauges, and the integrals since the last call. A gauge that has fallen to 0 says so once."""
        gauges = Rows(self._gauges.copy(), self._levels.copy())
        accrued = [level * elapsed if count else 0 for level, count in zip(self._levels, self._counts, strict=True)]
        overpaid: dict[Key, float] = {}
        for row, correction in self._corrections.items():
            due = accrued[row] + correction if self._counts[row] else 0
            accrued[row] = max(due, 0)
            if due < 0:
                overpaid[self._keys[row]] = due
        # This leaves out the rows in which nothing accrued.
        counts = Rows(list(filter(None, compress(self._counts, accrued))), list(filter(None, accrued)))
        for key in [self._keys[row] for row in self._corrections if not self._amounts[row]]:
            self._remove(key, overpaid.pop(key, 0))
        self._corrections = {self._rows[key]: due for key, due in overpaid.items()}
        return gauges, counts

    def _columns(self) -> tuple[list[Any], ...]:
        return self._keys, self._gauges, self._counts, self._amounts, self._levels

    def _remove(self, key: Key, credit: float) -> None:
        """Let the last row take this one's place."""
        row = self._rows[key]
        self._rows[self._keys[-1]] = row
        for column in self._columns():
            column[row] = column[-1]
            column.pop()
        del self._rows[key]
        if credit:
            self._credits[key] = credit
            if len(self._credits) > _CREDITS_KEPT:
                del self._credits[next(iter(self._credits))]
