"""Each run's service check and gauges for Red Hat's build of Kueue. Nothing here waits for the API."""

from datadog_checks.base import AgentCheck

from ..kube.client import Client
from ..kube.discovery import served_versions
from ..kube.errors import ApiError
from ..kube.poller import Poller
from ..problem import Problem
from ..sources.operator import GROUP, Health, HealthStatus, opted_in, read_health
from ..text import tag
from .options import Settings
from .reporter import Reporter

DISCOVERY_SECONDS = 300
HEALTH_SECONDS = 30
NAMESPACES_SECONDS = 60


class OperatorReport:
    def __init__(
        self, check: AgentCheck, client: Client, reporter: Reporter, settings: Settings, tags: list[str]
    ) -> None:
        """`tags` are for the service check, which every instance sends."""
        self._check, self._client, self._reporter, self._tags = check, client, reporter, tags
        self._gauge_tags = settings.workload_tags  # without the pod's, so that a series outlasts a failover
        self.health = Poller(self._read_health, HEALTH_SECONDS, client.monotonic)
        self.labels = Poller(lambda: opted_in(client, self._in_use), NAMESPACES_SECONDS, client.monotonic)
        self._versions: list[str] = []
        self._discovery_due = 0.0
        self._in_use: set[str] = set()

    def begin(self) -> None:
        self.health.kick()

    def finish(self) -> None:
        """After the reporter's own finish(), which decides whether this instance reports."""
        health, failure = self.health.value, self.health.problem
        if not self._versions:
            return
        if isinstance(failure, ApiError) and failure.code == 403:
            self._check.log.debug("Carrying on without the status of Red Hat's operator: %s", failure)
            health = None
        elif failure:
            health = Health(
                HealthStatus.UNKNOWN, Problem(f'The Kueue resource cannot be read. {failure.cause}', failure.remedy)
            )
        if health is None:
            return
        status = getattr(self._check, health.status)
        self._check.service_check('operator.health', status, self._tags, message=str(health.problem or ''))
        if self._reporter.reports and health.deployed and not failure:
            if health.ready_replicas is not None:
                self._check.gauge('operator.ready_replicas', health.ready_replicas, self._gauge_tags)
            self._report_namespaces()

    def _read_health(self) -> Health | None:
        # Discovery is open to all, while asking for the resource would be a 403 on every cluster without it.
        if self._client.monotonic() >= self._discovery_due:
            self._versions = served_versions(self._client, GROUP)
            self._discovery_due = self._client.monotonic() + DISCOVERY_SECONDS
        return read_health(self._client, self._versions[0]) if self._versions else None

    def _report_namespaces(self) -> None:
        routes = self._reporter.pollers.queues.routes
        with_queues = {namespace for namespace, _ in routes}
        feed = self._reporter.feed
        self._in_use = with_queues | (feed.reports.namespaces_in_use() if feed else set())
        labels = {} if self.labels.problem else self.labels.value or {}
        for name in self._in_use:
            tags = [tag('kube_namespace', name), *self._gauge_tags]
            if name in labels:
                self._check.gauge('namespace.unmanaged', int(not labels[name]), tags)
            if name in with_queues:  # else its LocalQueues may be forbidden to us
                self._check.gauge('namespace.default_queue', int((name, 'default') in routes), tags)
        if self._in_use:
            self.labels.kick()  # for the next run
