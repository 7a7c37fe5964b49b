"""Running totals and their integrals over time, in columns: all of them are read on each run, and few change."""

from collections.abc import Callable
from itertools import compress
from typing import Any

from .series import Rows, Series

Key = tuple[str, ...]
_DEBTS_KEPT = 10_000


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
        self._corrections: list[float] = []  # how far rate x elapsed is off, given when each change happened
        self._unsettled: set[int] = set()  # rows that have changed, or still have a correction
        self._debts: dict[Key, float] = {}  # the corrections of totals that emptied, should they return

    def add(self, key: Key, amount: int, billed: bool, after: float) -> None:
        """`after` is how long after the last settlement this happened, which may be negative."""
        row = self._rows.get(key)
        if row is None:
            row = self._rows[key] = len(self._keys)
            for column, value in zip(
                self._columns(), (key, *self._name(*key), 0, 0, 0.0, 0.0, self._debts.pop(key, 0.0)), strict=True
            ):
                column.append(value)
        self._amounts[row] += amount
        self._levels[row] = self._amounts[row] / 1000
        if billed:
            self._billed[row] += amount
            self._rates[row] = self._billed[row] / 1000
            self._corrections[row] -= amount * after / 1000
        self._unsettled.add(row)

    def settle(self, elapsed: float) -> tuple[Rows, Rows]:
        """The gauges, and the integrals since the last call. A gauge that has fallen to 0 says so once."""
        gauges, counts = Rows(), Rows()
        gauges.series, gauges.values = self._gauges.copy(), self._levels.copy()
        accrued = [rate * elapsed for rate in self._rates]
        unsettled = self._unsettled
        for row in unsettled:
            # News that came late is paid off by later time: a count is never negative.
            due = accrued[row] + self._corrections[row]
            accrued[row], self._corrections[row] = (0, due) if due < 0 else (due, 0)
        counts.series, counts.values = list(compress(self._counts, accrued)), list(filter(None, accrued))
        owing = [self._keys[row] for row in unsettled if self._corrections[row] and self._amounts[row]]
        for key in [self._keys[row] for row in unsettled if not self._amounts[row]]:
            self._remove(key)
        self._unsettled = {self._rows[key] for key in owing}
        return gauges, counts

    def _columns(self) -> tuple[list[Any], ...]:
        return (
            self._keys,
            self._gauges,
            self._counts,
            self._amounts,
            self._billed,
            self._levels,
            self._rates,
            self._corrections,
        )

    def _remove(self, key: Key) -> None:
        """The last row takes its place."""
        row = self._rows[self._keys[-1]] = self._rows[key]
        if self._corrections[row]:
            self._debts[key] = self._corrections[row]
            if len(self._debts) > _DEBTS_KEPT:
                del self._debts[next(iter(self._debts))]
        for column in self._columns():
            column[row] = column[-1]
            column.pop()
        del self._rows[key]
