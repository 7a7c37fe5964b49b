"""The check: wiring only."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from datadog_checks.base import OpenMetricsBaseCheckV2

from .config_models import ConfigMixin
from .health.streaks import Streaks
from .kube import credentials
from .kube.client import Client
from .problem import Problem
from .reporting.reporter import Reporter
from .reporting.settings import Settings, read_settings
from .scrape.scraper import KueueScraper

NO_RESOURCE_METRICS = Problem(
    'Kueue does not publish quota and usage per ClusterQueue, such as kueue.cluster_queue.resource_usage.gpu',
    "To get them, set metrics.enableClusterQueueResources: true in Kueue's configuration and restart it.",
)


class KueueCheck(OpenMetricsBaseCheckV2, ConfigMixin):
    __NAMESPACE__ = 'kueue'
    DEFAULT_METRIC_LIMIT = 0

    def __init__(self, name: str, init_config: dict[str, Any], instances: Any) -> None:
        super().__init__(name, init_config or {}, instances)
        self.client: Client | None = None  # the commands set their own before the first run
        self.reporter: Reporter | None = None
        self._streaks = Streaks(self.warning)
        self.check_initializations.append(self._set_up_workloads)

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.config, self.instance)

    @property
    def scraper(self) -> KueueScraper:
        scraper: KueueScraper = self.scrapers[self.config.openmetrics_endpoint]
        return scraper

    def create_scraper(self, config: Mapping[str, Any]) -> KueueScraper:
        return KueueScraper(self, config, behind_service=not self.settings.one_replica)

    def persistent_cache_id(self) -> str:
        """The default changes with any edit and any new pod IP. The checkpoint's keys name their owner instead."""
        return 'workloads'

    def check(self, _: object) -> None:
        scraper, reporter = self.scraper, self.reporter
        if reporter:
            reporter.begin()
        try:
            scraper.scrape()
        finally:  # metrics and Workloads fail apart
            if reporter:
                reporter.finish(scraper.page.leader if scraper.page else None)
        if (page := scraper.page) and page.leader and page.has_queues:
            self._streaks.report('resources', None if page.has_resource_metrics else NO_RESOURCE_METRICS)

    def cancel(self) -> None:
        """Runs on another thread, possibly during a run, and must not block."""
        for scraper in list(self.scrapers.values()):
            scraper.close()
        try:
            if self.reporter:
                self.reporter.cancel()
        finally:
            if self.client:
                self.client.close()

    def _set_up_workloads(self) -> None:
        settings = self.settings
        if not (settings.events or settings.metrics):
            return
        if self.client is None:
            kubeconfig = self.instance.get('kube_config_dict')
            login = credentials.from_dict(kubeconfig) if kubeconfig else credentials.in_cluster()
            self.client = Client(login, settings.timeout)
        self.reporter = Reporter(self, self.client, settings, self._streaks, list(self.scraper.static_tags))
        self.scraper.limit_is_set = self.reporter.limit_is_set
