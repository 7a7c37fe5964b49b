"""Running totals and their integrals over time, in columns: all of them are read on each run, and few change."""

from collections.abc import Callable
from itertools import compress
from typing import Any

from .series import Rows, Series

Key = tuple[str, ...]


class Totals:
    """Amounts are thousandths. `name` gives a new total's gauge, and the count for its integral."""

    def __init__(self, name: Callable[..., tuple[Series, Series]]) -> None:
        self._name = name
        self._rows: dict[Key, int] = {}
        self._keys: list[Key] = []
        self._gauges: list[Series] = []
        self._counts: list[Series] = []
        self._amounts: list[int] = []
        self._billed: list[int] = []
        self._levels: list[float] = []  # the same two in whole units, ready to send
        self._rates: list[float] = []
        self._corrections: dict[Key, float] = {}  # how far billed x elapsed is off, given when each change happened
        self._emptied: set[Key] = set()

    def add(self, key: Key, amount: int, billed: bool, after: float) -> None:
        """`after` is how long after the last settlement this happened, which may be negative."""
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = len(self._keys)
            for column, value in zip(self._columns(), (key, *self._name(*key), 0, 0, 0.0, 0.0), strict=True):
                column.append(value)
        self._amounts[row] += amount
        self._levels[row] = self._amounts[row] / 1000
        if billed:
            self._billed[row] += amount
            self._rates[row] = self._billed[row] / 1000
            if after:
                self._corrections[key] = self._corrections.get(key, 0) - amount * after
        if not self._amounts[row]:
            self._emptied.add(key)

    def settle(self, elapsed: float) -> tuple[Rows, Rows]:
        """The gauges, and the integrals since the last call. A gauge that has fallen to 0 says so once."""
        gauges, counts = Rows(), Rows()
        gauges.series, gauges.values = self._gauges.copy(), self._levels.copy()
        accrued = [rate * elapsed for rate in self._rates]
        corrections, self._corrections = self._corrections, {}
        for key, correction in corrections.items():
            row = self._rows[key]
            accrued[row] += correction / 1000
            if accrued[row] < 0:  # news that came late is paid off by later time: a count is never negative
                self._corrections[key], accrued[row] = accrued[row] * 1000, 0
        counts.series, counts.values = list(compress(self._counts, accrued)), list(filter(None, accrued))
        while self._emptied:
            if not self._amounts[self._rows[key := self._emptied.pop()]]:
                self._remove(key)
        return gauges, counts

    def _columns(self) -> tuple[list[Any], ...]:
        return self._keys, self._gauges, self._counts, self._amounts, self._billed, self._levels, self._rates

    def _remove(self, key: Key) -> None:
        """The last row takes its place."""
        row = self._rows[self._keys[-1]] = self._rows[key]
        for column in self._columns():
            column[row] = column[-1]
            column.pop()
        del self._rows[key]
        self._corrections.pop(key, None)
