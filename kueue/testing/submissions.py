"""Runs a check with no Agent, and keeps what it submits."""

import logging
import os
from typing import Any, NamedTuple

import orjson
from datadog_checks.base.stubs import aggregator, tagger

from ..check import KueueCheck

_TYPES = {number: name for name, number in aggregator.METRIC_ENUM_MAP.items()}
_STATUSES = ('OK', 'WARNING', 'CRITICAL', 'UNKNOWN')


class Run(NamedTuple):
    metrics: list[dict[str, Any]]
    histogram_buckets: list[dict[str, Any]]
    events: list[dict[str, Any]]
    service_checks: list[dict[str, Any]]
    warnings: list[str]
    errors: list[str]


def stand_in_for_agent() -> None:
    os.environ['DDEV_SKIP_GENERIC_TAGS_CHECK'] = '1'  # or the stub refuses tags such as env:prod, as no Agent does
    logging.getLogger('datadog_checks').addHandler(logging.NullHandler())  # warnings are shown with the results


def read_cluster(checks: list[KueueCheck]) -> None:
    """Before the first run, which by itself would leave a slow login or list to later runs."""
    for check in checks:
        check.run_check_initializations()
        if check.reporter:
            check.reporter.begin(patience=600)


def run_once(checks: list[KueueCheck]) -> Run:
    aggregator.reset()
    tagger.reset()
    reports = [check.run() for check in checks]
    return Run(
        [
            {'name': m.name, 'type': _TYPES[m.type], 'value': m.value, 'tags': list(m.tags)}
            for name in aggregator.metric_names
            for m in aggregator.metrics(name)
        ],
        [
            {'name': b.name, 'value': b.value, 'lower': b.lower_bound, 'upper': b.upper_bound, 'tags': list(b.tags)}
            for buckets in aggregator._histogram_buckets.values()
            for b in buckets
        ],
        list(aggregator.events),
        [
            {'name': c.name, 'status': _STATUSES[c.status], 'message': c.message, 'tags': list(c.tags)}
            for name in aggregator.service_check_names
            for c in aggregator.service_checks(name)
        ],
        [warning for check in checks for warning in check.get_warnings()],
        [error['message'] for report in reports if report for error in orjson.loads(report)],
    )


def tag(submission: dict[str, Any], key: str) -> str:
    return next((str(t[len(key) + 1 :]) for t in submission['tags'] if t.startswith(f'{key}:')), '')
