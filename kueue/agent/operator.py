"""Sends each run's service check and gauges for Red Hat's build of Kueue. Nothing here waits for the API."""

from http import HTTPStatus

from datadog_checks.base import AgentCheck

from ..kube.client import Client
from ..kube.errors import ApiError
from ..kube.poller import Poller
from ..problem import Problem
from ..sources.operator import HealthStatus, OperatorHealth, opted_in, read_health, served_version
from ..text import tag
from .options import Settings
from .reporter import Reporter

DISCOVERY_SECONDS = 300
HEALTH_SECONDS = 30
NAMESPACES_SECONDS = 60


class OperatorReport:
    """Reports the operator's health, and which namespaces have opted in. It is silent on other clusters.

    The thread that runs the check calls `begin` and `finish`. The two pollers read on threads of their own, so what
    they bring during one run is reported by the next.
    """

    def __init__(
        self, check: AgentCheck, client: Client, reporter: Reporter, settings: Settings, tags: list[str]
    ) -> None:
        """`tags` are for the service check, which every instance sends."""
        self._check, self._client, self._reporter, self._service_check_tags = check, client, reporter, tags
        # These lack the tags of Kueue's pod, so that a series outlasts a failover.
        self._gauge_tags = settings.workload_tags
        self.health = Poller(self._read_health, HEALTH_SECONDS, client.monotonic)
        self.labels = Poller(lambda: opted_in(client, self._namespaces_in_use), NAMESPACES_SECONDS, client.monotonic)
        self._version: str | None = None
        self._discovery_due = 0.0
        self._namespaces_in_use: set[str] = set()

    def begin(self) -> None:
        self.health.kick()

    def finish(self) -> None:
        """Comes after the reporter's own `finish`, which decides whether this instance reports."""
        health = self._current_health()
        if health is None:
            return
        status = getattr(self._check, health.status)
        self._check.service_check(
            'operator.health', status, self._service_check_tags, message=str(health.problem or '')
        )
        if self._reporter.reports and health.deployed and health.status is not HealthStatus.UNKNOWN:
            if health.ready_replicas is not None:
                self._check.gauge('operator.ready_replicas', health.ready_replicas, self._gauge_tags)
            self._report_namespaces()

    def _current_health(self) -> OperatorHealth | None:
        """Returns None without the operator, without the right to ask, and before the first answer."""
        if self._version is None:
            return None
        failure = self.health.problem
        if failure is None:
            return self.health.value
        if isinstance(failure, ApiError) and failure.code == HTTPStatus.FORBIDDEN:
            self._check.log.debug("Carrying on without the status of Red Hat's operator: %s", failure)
            return None
        problem = Problem(f'The Kueue resource cannot be read. {failure.cause}', failure.remedy)
        return OperatorHealth(HealthStatus.UNKNOWN, problem)

    def _read_health(self) -> OperatorHealth | None:
        # Discovery is open to all, while asking for the resource would be a 403 on every cluster without it.
        if self._client.monotonic() >= self._discovery_due:
            self._version = served_version(self._client)
            self._discovery_due = self._client.monotonic() + DISCOVERY_SECONDS
        return read_health(self._client, self._version) if self._version else None

    def _report_namespaces(self) -> None:
        routes, feed = self._reporter.pollers.queues.routes, self._reporter.feed
        with_queues = {namespace for namespace, _ in routes}
        self._namespaces_in_use = with_queues | (feed.reports.namespaces_in_use() if feed else set())
        has_opted_in = {} if self.labels.problem else self.labels.value or {}
        for name in self._namespaces_in_use:
            tags = [tag('kube_namespace', name), *self._gauge_tags]
            if name in has_opted_in:
                self._check.gauge('namespace.unmanaged', int(not has_opted_in[name]), tags)
            # A namespace without known LocalQueues may still have a default one that the check may not list.
            if name in with_queues:
                self._check.gauge('namespace.default_queue', int((name, 'default') in routes), tags)
        if self._namespaces_in_use:
            self.labels.kick()
