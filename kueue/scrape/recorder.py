"""Learns what the base class's transformers would submit for a line, by standing in for the check."""

from collections.abc import Callable
from typing import Any

from datadog_checks.base.agent import aggregator

from .lookups import Answer


class Series:
    """One line of the page and the arguments that it is submitted with. With no name, it is not submitted."""

    __slots__ = ('answers', 'hostname', 'name', 'tags', 'type', 'value')

    type: int
    tags: tuple[str, ...]
    hostname: str

    def __init__(self, value: float, answers: tuple[Answer, ...]) -> None:
        self.value, self.answers, self.name = value, answers, ''


class DecumulatedSeries(Series):
    """A line of a histogram whose buckets are sent as differences."""

    __slots__ = ('below', 'bounds', 'group')

    group: bytes  # the same for the buckets of one label set

    def __init__(self, value: float, answers: tuple[Answer, ...]) -> None:
        super().__init__(value, answers)
        self.below: Series | None = None  # the bucket whose value is subtracted
        self.bounds: tuple[float, float, bool] | None = None  # in a distribution; and whether it lacks bound tags


Plan = Callable[[list[bytes]], list[Series] | None]


class Reading(float):
    """A sample's value, which leads back to its series when a transformer submits it."""

    __slots__ = ('series',)

    series: Any  # a DecumulatedSeries wherever a transformer subtracts

    def __sub__(self, other: Any) -> 'Reading':
        self.series.below = other.series
        return self


class Recorder:
    """Notes the submission of a Reading in its series. Everything else goes to the check."""

    def __init__(self, check: Any) -> None:
        self._check = check
        self._names: dict[str, str] = {}
        self._tags: dict[str, str] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._check, name)

    def release(self) -> None:
        """Series that are recorded between two calls share their strings."""
        self._names.clear()
        self._tags.clear()

    def gauge(self, name: str, value: float, tags: list[str], hostname: str) -> None:
        if isinstance(value, Reading):
            self._note(value.series, aggregator.GAUGE, self._allowed(name), tags, hostname)
        else:
            self._check.gauge(name, value, tags=tags, hostname=hostname)

    def monotonic_count(self, name: str, value: float, tags: list[str], hostname: str, flush_first_value: bool) -> None:
        if isinstance(value, Reading):
            self._note(value.series, aggregator.MONOTONIC_COUNT, self._allowed(name), tags, hostname)
        else:
            self._check.monotonic_count(name, value, tags=tags, hostname=hostname, flush_first_value=flush_first_value)

    def submit_histogram_bucket(
        self,
        name: str,
        value: float,
        low: float,
        high: float,
        monotonic: bool,
        hostname: str,
        tags: list[str],
        **more: bool,
    ) -> None:
        if isinstance(value, Reading):  # metric_patterns does not apply to buckets
            self._note(value.series, aggregator.MONOTONIC_COUNT, self._check._format_namespace(name), tags, hostname)
            value.series.bounds = low, high, more.get('multiple_buckets', False)
        else:
            self._check.submit_histogram_bucket(name, value, low, high, monotonic, hostname, tags, **more)

    def _allowed(self, name: str) -> str:
        if name not in self._names:
            full_name = self._check._format_namespace(name)
            self._names[name] = full_name if self._check.should_send_metric(full_name) else ''
        return self._names[name]

    def _note(self, series: Series, type: int, name: str, tags: list[str], hostname: str) -> None:
        if self._check.disable_generic_tags:
            tags = [self._check.degeneralise_tag(tag) for tag in tags]
        series.type, series.name, series.hostname = type, name, hostname
        series.tags = tuple(map(self._tags.setdefault, tags, tags))
