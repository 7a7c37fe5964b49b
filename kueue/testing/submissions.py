"""A fake Agent: runs checks against the base package's stubs, and keeps what they submit.

The stubs are shared by the whole process, so only one thread may run checks. Each submission is a typed dictionary with
the keys that `kueue-check run --json` prints.
"""

import logging
import os
from dataclasses import dataclass
from typing import NotRequired, TypedDict

import orjson
from datadog_checks.base.stubs import aggregator, tagger

from ..check import KueueCheck

_TYPES = {number: name for name, number in aggregator.METRIC_ENUM_MAP.items()}
_STATUSES = ('OK', 'WARNING', 'CRITICAL', 'UNKNOWN')
_FIRST_LIST_SECONDS = 600


class Tagged(TypedDict):
    """Any submission."""

    tags: list[str]


class SubmittedMetric(Tagged):
    """One value of one series. `type` is `gauge`, `count`, `monotonic_count` or `rate`."""

    name: str
    type: str
    value: float


class SubmittedBucket(Tagged):
    """One bucket of a distribution."""

    name: str
    value: int
    lower: float
    upper: float


class SubmittedEvent(Tagged):
    """An event, under the Agent's own keys."""

    timestamp: int
    msg_title: str
    msg_text: str
    alert_type: str
    aggregation_key: str
    event_type: NotRequired[str]
    priority: NotRequired[str]
    source_type_name: NotRequired[str]


class SubmittedServiceCheck(Tagged):
    """A service check. `status` is `OK`, `WARNING`, `CRITICAL` or `UNKNOWN`."""

    name: str
    status: str
    message: str


@dataclass(frozen=True)
class CheckRun:
    """All that one run sent to the Agent, and what the Agent's status page would show for it."""

    metrics: list[SubmittedMetric]
    histogram_buckets: list[SubmittedBucket]
    events: list[SubmittedEvent]
    service_checks: list[SubmittedServiceCheck]
    warnings: list[str]
    errors: list[str]

    @property
    def failed(self) -> bool:
        return bool(self.errors) or any(check['status'] == 'CRITICAL' for check in self.service_checks)

    def __add__(self, other: 'CheckRun') -> 'CheckRun':
        """Joins the runs of two instances."""
        return CheckRun(**{name: values + getattr(other, name) for name, values in vars(self).items()})


def stand_in_for_agent() -> None:
    """Makes the stubs behave more like an Agent. It changes the whole process, so only a command may call it."""
    os.environ['DDEV_SKIP_GENERIC_TAGS_CHECK'] = '1'  # The stub refuses tags such as env:prod, as no Agent does.
    logging.getLogger('datadog_checks').addHandler(logging.NullHandler())  # Warnings are shown with the results.


def read_cluster(checks: list[KueueCheck]) -> None:
    """Waits for each check's first list of Workloads. A first run would leave a slow login or list to later runs."""
    for check in checks:
        check.run_check_initializations()
        if check.reporter:
            check.reporter.begin(patience=_FIRST_LIST_SECONDS)


def run_once(checks: list[KueueCheck]) -> CheckRun:
    """Runs each check once, and returns what they sent together."""
    aggregator.reset()
    tagger.reset()
    reports = [check.run() for check in checks]
    return CheckRun(
        metrics=[
            SubmittedMetric(name=name, type=_TYPES[metric.type], value=metric.value, tags=list(metric.tags))
            for name in aggregator.metric_names
            for metric in aggregator.metrics(name)
        ],
        histogram_buckets=[
            SubmittedBucket(
                name=name,
                value=bucket.value,
                lower=bucket.lower_bound,
                upper=bucket.upper_bound,
                tags=list(bucket.tags),
            )
            for name, buckets in aggregator._histogram_buckets.items()
            for bucket in buckets
        ],
        events=list(aggregator.events),
        service_checks=[
            SubmittedServiceCheck(name=name, status=_STATUSES[sent.status], message=sent.message, tags=list(sent.tags))
            for name in aggregator.service_check_names
            for sent in aggregator.service_checks(name)
        ],
        warnings=[warning for check in checks for warning in check.get_warnings()],
        errors=[error['message'] for report in reports if report for error in orjson.loads(report)],
    )


def tag(submission: Tagged, key: str) -> str:
    """Returns the value of the first tag with this key, or an empty string if there is none."""
    prefix = f'{key}:'
    return next((each.removeprefix(prefix) for each in submission['tags'] if each.startswith(prefix)), '')
