"""The check: wiring only."""

import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from datadog_checks.base import OpenMetricsBaseCheckV2
from datadog_checks.base.agent import datadog_agent

from .agent.operator import OperatorReport
from .agent.problems import ActiveProblems
from .agent.processes import START_FAMILY, Processes, is_first_to_count
from .config_models import ConfigMixin
from .doctor.diagnose import ApiWalk, tell_agent
from .doctor.endpoint import NO_RESOURCE_METRICS, check_endpoint
from .kube import credentials
from .kube.client import Client
from .reporting.reporter import Reporter
from .reporting.settings import Settings, read_settings
from .scrape.scraper import KueueScraper


class KueueCheck(OpenMetricsBaseCheckV2, ConfigMixin):
    __NAMESPACE__ = 'kueue'
    DEFAULT_METRIC_LIMIT = 0

    def __init__(self, name: str, init_config: dict[str, Any], instances: Any) -> None:
        super().__init__(name, init_config or {}, instances)
        self.client: Client | None = None  # the commands set their own before the first run
        self.reporter: Reporter | None = None
        self.operator: OperatorReport | None = None
        self._streaks = ActiveProblems(self.warning)
        self._cancelled = False
        self.check_initializations.append(self._set_up_workloads)
        self.diagnosis.register(self._diagnose)

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.config, self.instance)

    @cached_property
    def _processes(self) -> Processes:
        return Processes(time.time(), datadog_agent.get_process_start_time() if self.settings.one_replica else None)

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
        if self._cancelled:  # while this run was initializing, so there was nothing to stop yet
            return
        scraper, reporter, operator = self.scraper, self.reporter, self.operator
        if operator:
            operator.begin()
        if reporter:
            reporter.begin()
        try:
            scraper.scrape()
        finally:  # metrics and Workloads fail apart
            if reporter:
                reporter.finish(scraper.page.leader if scraper.page else None)
            if operator:
                operator.finish()
        page = scraper.page
        if page and page.started and scraper.collects(START_FAMILY):  # else a shard has left the page to another
            for name, count in self._processes.see(page).items():
                self.count(name, int(count and is_first_to_count(self, name, page.started)), scraper.static_tags)
        if page and page.leader and page.has_queues:
            self._streaks.report('resources', None if page.has_resource_metrics else NO_RESOURCE_METRICS)

    def cancel(self) -> None:
        """Runs on another thread, possibly during a run, and must not block."""
        self._cancelled = True
        for scraper in list(self.scrapers.values()):
            scraper.close()
        try:
            if self.reporter:
                self.reporter.cancel()
        finally:
            if self.client:
                self.client.close()

    def _diagnose(self) -> None:
        self.run_check_initializations()  # `agent diagnose` may come before the first run
        tell_agent(self.diagnosis, check_endpoint(self.scraper, self.config))
        if self.reporter and self.client:
            tell_agent(self.diagnosis, ApiWalk(self.client, self.settings.namespaces).findings())

    def _set_up_workloads(self) -> None:
        settings = self.settings
        if not (settings.events or settings.metrics):
            return
        if self.client is None:
            kubeconfig = self.instance.get('kube_config_dict')
            login = credentials.from_dict(kubeconfig) if kubeconfig else credentials.in_cluster()
            self.client = Client(login, settings.timeout)
        tags = list(self.scraper.static_tags)
        self.reporter = Reporter(self, self.client, settings, self._streaks, tags)
        self.operator = OperatorReport(self, self.client, self.reporter, settings, tags)
        self.scraper.limit_is_set = self.reporter.limit_is_set
