"""A stand-in for the check, which shows what a transformer would submit without sending it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from datadog_checks.base.agent import aggregator


class DistributionBucket(NamedTuple):
    """The arguments that make a submission a bucket of a distribution."""

    lower_bound: float
    upper_bound: float
    multiple_buckets: bool  # The buckets of a label set then share one series, with no tags for their bounds.


class Submission(NamedTuple):
    """One call that a transformer made. The name lacks the check's namespace."""

    type: int  # One of the aggregator's metric types.
    name: str
    value: float
    tags: list[str]
    distribution: DistributionBucket | None = None


class Recorder:
    """Passes each metric to a callback in place of the Agent, and drops all else that a scrape submits.

    Any other attribute is the real check's.
    """

    def __init__(self, check: Any, record: Callable[[Submission], None]) -> None:
        self._check, self._record = check, record

    def __getattr__(self, name: str) -> Any:
        return getattr(self._check, name)

    def gauge(self, name: str, value: float, tags: list[str], **_: object) -> None:
        self._record(Submission(aggregator.GAUGE, name, value, tags))

    def rate(self, name: str, value: float, tags: list[str], **_: object) -> None:
        self._record(Submission(aggregator.RATE, name, value, tags))

    def monotonic_count(self, name: str, value: float, tags: list[str], **_: object) -> None:
        self._record(Submission(aggregator.MONOTONIC_COUNT, name, value, tags))

    def submit_histogram_bucket(
        self,
        name: str,
        value: float,
        lower_bound: float,
        upper_bound: float,
        monotonic: bool,
        hostname: str,
        tags: list[str],
        multiple_buckets: bool = False,
        **_: object,
    ) -> None:
        bucket = DistributionBucket(lower_bound, upper_bound, multiple_buckets)
        self._record(Submission(aggregator.MONOTONIC_COUNT, name, value, tags, bucket))

    def _drop(self, *arguments: object, **options: object) -> None:
        pass

    count = service_check = set_metadata = _drop  # Only the scraper's own telemetry uses `count`.
