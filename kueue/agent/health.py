"""The feed's own health: a service check, warnings and a few metrics."""

from collections import Counter
from collections.abc import Sequence
from http import HTTPStatus

from datadog_checks.base import AgentCheck

from ..catalog.derived import (
    EVENTS_BACKLOG,
    EVENTS_DROPPED,
    FEED_GAP,
    FEED_LAG,
    FEED_MALFORMED,
    FEED_MODE,
    FEED_RELISTS,
)
from ..kube.errors import ApiError
from ..kube.updates import Mode
from ..problem import Problem
from ..text import printable, shorten
from .delivery.outbox import BACKLOG
from .feed import MAX_WATCHES, Feed, Reading
from .problems import ActiveProblems
from .subscriptions import WorkloadSubscription

LATE_SECONDS = 120  # A watch that is further behind than this is a warning.
_MAX_NAME_LENGTH = 320


class Health:
    """Reports how well Workloads are being followed. It belongs to the thread that runs the check."""

    def __init__(self, check: AgentCheck, problems: ActiveProblems, tags: list[str], interval: float) -> None:
        self._check, self._problems, self._tags = check, problems, tags
        self._late_seconds = max(LATE_SECONDS, 3 * interval)

    def report_unopened(self, failure: Problem | None) -> None:
        """Reports a run without a feed. `failure` says why there is none, unless it is only slow to open."""
        if failure:
            self._service_check(self._check.CRITICAL, _unreadable(failure))
        self._send_figures([Mode.DOWN if failure else Mode.STARTING], Reading())

    def report(self, feed: Feed, reading: Reading, lease_failure: Problem | None, now: float) -> None:
        subscriptions = feed.subscriptions
        lags = [_lag(each, now) for each in subscriptions if each.store is not None]
        lag = max(lags, default=0)
        if failures := [each.problem for each in subscriptions if each.problem]:
            where = f' in {len(failures)} of {len(subscriptions)} namespaces' if len(subscriptions) > 1 else ''
            status = self._check.WARNING if len(failures) < len(subscriptions) else self._check.CRITICAL
            self._service_check(status, _unreadable(_explained(failures[0], feed), where))
        elif lease_failure:
            self._service_check(self._check.WARNING, lease_failure)
        elif all(each.store is not None and each.mode is not Mode.STARTING for each in subscriptions):
            is_late = lag > self._late_seconds and all(each.mode is Mode.WATCH for each in subscriptions)
            self._service_check(self._check.WARNING if is_late else self._check.OK, _late(lag) if is_late else None)
        if lags:
            self._check.gauge(FEED_LAG.name, lag, self._tags)
        self._send_figures([each.mode for each in subscriptions], reading)
        self._problems.report('watch', _not_watching(subscriptions))
        self._problems.report('malformed', _malformed(subscriptions))
        self._problems.report('checkpoint', feed.checkpoint_problem)

    def report_backlog(self, waiting: int, dropped: int) -> None:
        self._check.gauge(EVENTS_BACKLOG.name, waiting, self._tags)
        self._check.count(EVENTS_DROPPED.name, dropped, self._tags)
        self._problems.report('backlog', _dropped(dropped) if dropped else None)

    def report_gap(self, seconds: float) -> None:
        self._check.count(FEED_GAP.name, seconds, self._tags)

    def _service_check(self, status: int, problem: Problem | None) -> None:
        self._check.service_check('api.health', status, self._tags, message=str(problem or ''))
        self._problems.report('api', problem)

    def _send_figures(self, modes: Sequence[Mode], reading: Reading) -> None:
        counted = Counter(modes)
        for mode in Mode:
            self._check.gauge(FEED_MODE.name, counted[mode], [*self._tags, f'kueue_feed_mode:{mode}'])
        self._check.count(FEED_RELISTS.name, reading.relists, self._tags)
        self._check.count(FEED_MALFORMED.name, reading.malformed, self._tags)


def _lag(subscription: WorkloadSubscription, now: float) -> float:
    return max(now - (subscription.proven_until or subscription.point.time), 0)


def _explained(failure: Problem, feed: Feed) -> Problem:
    if not (feed.is_filtered and isinstance(failure, ApiError) and failure.code == HTTPStatus.FORBIDDEN):
        return failure
    return Problem(
        failure.cause,
        f'With more than {MAX_WATCHES} workload_events_namespaces, the check watches the whole cluster. '
        'Grant that with a role from assets/deploy, or divide the namespaces among instances.',
    )


def _unreadable(failure: Problem, where: str = '') -> Problem:
    return Problem(f'Workloads cannot be read{where}. {failure.cause}', failure.remedy)


def _late(lag: float) -> Problem:
    return Problem(
        f'The watch on Workloads is {lag:.0f} s behind, so events, counts and gauges are that late',
        "Check the API server's load, and any proxy on the way that buffers replies.",
    )


def _not_watching(subscriptions: Sequence[WorkloadSubscription]) -> Problem | None:
    for subscription in subscriptions:
        if subscription.mode is Mode.LIST and (failure := subscription.reflector.watch_failure):
            cause = 'Workloads are listed on each run and not watched, so a job that lives between two runs is missed'
            return Problem(f'{cause}. {failure.cause}', failure.remedy)
    return None


def _malformed(subscriptions: Sequence[WorkloadSubscription]) -> Problem | None:
    names = [name for subscription in subscriptions for name in subscription.unreadable.values()]
    if not names:
        return None
    more = f' and {len(names) - 1} more' if len(names) > 1 else ''
    detail = next((f'. {each.failure.cause}' for each in subscriptions if each.failure and each.unreadable), '')
    return Problem(
        f'Workload {shorten(printable(names[0]), _MAX_NAME_LENGTH)}{more} could not be understood, '
        f'and was left out{detail}',
        'Look at it with kubectl get workload -o yaml. If it is valid, report this as a bug in the check.',
    )


def _dropped(count: int) -> Problem:
    return Problem(
        f'{count:,} Workload events were dropped because more than {BACKLOG:,} were waiting to be sent',
        'Raise max_events_per_run, or narrow workload_event_types.',
    )
