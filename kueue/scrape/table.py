"""A family's series, remembered from one page to the next.

Most lines equal a line of the last page, and most others differ from one only in their value. Only the rest are parsed.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, count, repeat
from operator import ne
from typing import Any

from datadog_checks.base.agent import aggregator

from .corrections import is_ordinary
from .lookups import Answer
from .recorder import Plan, Series

_BATCH = 2000  # lines parsed at once, which bounds the parser's memory
_BOUND = re.compile(rb'le="(?<=[{,]le=")[^"]*",?')


class Table:
    def __init__(self, plan: Plan, *, keeps_values: bool) -> None:
        self._plan, self._keeps_values = plan, keeps_values
        self._lines: list[bytes] = []
        self._series: list[Any] = []  # one for each line; None only during an update
        self._gauges: list[Series] = []
        self._counts: list[Series] = []

    def forget(self, changed: set[Answer]) -> None:
        """Drops the series that rest on one of these answers."""
        valid = [changed.isdisjoint(series.answers) for series in self._series]
        if not all(valid):
            self._lines, self._series = list(compress(self._lines, valid)), list(compress(self._series, valid))
            self._sort()

    def update(self, lines: list[bytes]) -> bool:
        """False if the lines cannot be remembered; the table is then spent."""
        if lines == self._lines:
            return True
        resized = len(lines) != len(self._lines)
        unmatched, spare = self._match(lines)
        new = [at for at in unmatched if not self._revalue(at, spare)] if spare else unmatched
        if new or resized:
            for batch in self._batches(new, spare.values()):
                planned = self._plan([lines[at] for at in batch])
                if planned is None:
                    return False
                self._place(batch, planned)
            self._sort()
        return True

    def submit(self, check: Any, flush: bool, changed: set[Answer]) -> None:
        self._send(check, self._gauges, False)
        if changed:  # as in Pipeline, a retagged counter starts from a new baseline
            self._send(check, [series for series in self._counts if changed.isdisjoint(series.answers)], flush)
            self._send(check, [series for series in self._counts if not changed.isdisjoint(series.answers)], False)
        else:
            self._send(check, self._counts, flush)

    def _match(self, lines: list[bytes]) -> tuple[list[int], dict[bytes, Series]]:
        """Gives each known line its series. Returns the other lines' places, and the other series by their text."""
        old_lines, self._lines = self._lines, lines
        left: Iterable[tuple[bytes, Series]]
        unmatched = list(compress(count(), map(ne, lines, old_lines))) if len(lines) == len(old_lines) else None
        if unmatched is not None and len(unmatched) <= len(lines) // 4:  # the lines are still in their places
            left = [(old_lines[at], self._series[at]) for at in unmatched]
        else:
            by_line = dict(zip(old_lines, self._series, strict=True))
            self._series = list(map(by_line.pop, lines, repeat(None)))
            unmatched = [at for at, series in enumerate(self._series) if series is None]
            left = by_line.items()
        return unmatched, {line.rpartition(b' ')[0]: series for line, series in left}

    def _revalue(self, at: int, spare: dict[bytes, Series]) -> bool:
        """Takes over a spare series, if only its value has changed and neither value is a special case."""
        text, _, number = self._lines[at].rpartition(b' ')
        series = spare.get(text)
        if series is None or not self._keeps_values:
            return False
        try:
            value = float(number)
        except ValueError:
            return False  # the parser decides
        if not (is_ordinary(value) and is_ordinary(series.value)):
            return False
        series.value = value
        self._series[at] = spare.pop(text)
        return True

    def _batches(self, new: list[int], gone: Collection[Series]) -> Iterator[list[int]]:
        return (new[start : start + _BATCH] for start in range(0, len(new), _BATCH))

    def _place(self, batch: list[int], planned: list[Series]) -> None:
        for at, series in zip(batch, planned, strict=True):
            self._series[at] = series

    def _sort(self) -> None:
        sent = [series for series in self._series if series.name]
        gauge = aggregator.GAUGE
        self._gauges = [series for series in sent if series.type == gauge]
        self._counts = [series for series in sent if series.type != gauge]

    def _send(self, check: Any, all_series: list[Series], flush: bool) -> None:
        submit, check_id = check._aggregator().submit_metric, check.check_id
        for s in all_series:
            submit(check, check_id, s.type, s.name, s.value, s.tags, s.hostname, flush)


class DecumulatedTable(Table):
    """A histogram whose buckets are sent as differences, so that the lines of a label set are planned together.

    Its series are DecumulatedSeries.
    """

    def _batches(self, new: list[int], gone: Collection[Any]) -> Iterator[list[int]]:
        groups: dict[bytes, list[int]] = {series.group: [] for series in gone}
        for at in new:
            self._series[at] = None
            groups.setdefault(_group(self._lines[at]), []).append(at)
        for at, series in enumerate(self._series):
            if series and series.group in groups:
                groups[series.group].append(at)
        batch: list[int] = []
        for members in groups.values():
            batch += members
            if len(batch) >= _BATCH:
                yield batch
                batch = []
        if batch:
            yield batch

    def _place(self, batch: list[int], planned: list[Any]) -> None:
        super()._place(batch, planned)
        shared: dict[bytes, bytes] = {}
        for at, series in zip(batch, planned, strict=True):
            group = _group(self._lines[at])
            series.group = shared.setdefault(group, group)

    def _send(self, check: Any, all_series: list[Any], flush: bool) -> None:
        agent, check_id = check._aggregator(), check.check_id
        for s in all_series:
            value = s.value - s.below.value if s.below else s.value
            if s.bounds is None:
                agent.submit_metric(check, check_id, s.type, s.name, value, s.tags, s.hostname, flush)
            else:
                low, high, multiple = s.bounds
                submit = agent.submit_histogram_bucket_multi if multiple else agent.submit_histogram_bucket
                submit(check, check_id, s.name, int(value), low, high, True, s.hostname, s.tags, flush)


def _group(line: bytes) -> bytes:
    return _BOUND.sub(b'', line.rpartition(b'}')[0])
