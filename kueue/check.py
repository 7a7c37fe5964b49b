"""The check that the Agent loads. It only wires the parts together."""

import time
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from datadog_checks.base import OpenMetricsBaseCheckV2
from datadog_checks.base.agent import datadog_agent

from .agent.delivery.cache import Cache
from .agent.delivery.leadership import Role
from .agent.delivery.schedule import is_agent_check
from .agent.operator import OperatorReport
from .agent.options import Settings, read_settings
from .agent.problems import ActiveProblems
from .agent.processes import Processes, is_first_to_count
from .agent.reporter import Reporter
from .config_models import ConfigMixin
from .doctor.diagnose import diagnose_instance
from .doctor.endpoint import NO_RESOURCE_METRICS
from .kube import credentials
from .kube.client import Client
from .scrape.page import START_FAMILY
from .scrape.replicas import Address, address_of
from .scrape.scraper import KueueScraper


class KueueCheck(OpenMetricsBaseCheckV2, ConfigMixin):
    """One instance: it scrapes Kueue's metrics page, follows its Workloads, or does both. The two fail apart."""

    __NAMESPACE__ = 'kueue'
    DEFAULT_METRIC_LIMIT = 0

    def __init__(self, name: str, init_config: dict[str, Any], instances: Any) -> None:
        super().__init__(name, init_config or {}, instances)
        self.client: Client | None = None  # The commands set their own before the first run.
        self.reporter: Reporter | None = None
        self.operator: OperatorReport | None = None
        self._problems = ActiveProblems(self)
        self._cancelled = False
        self.check_initializations.append(self._set_up_workloads)
        self.diagnosis.register(self._diagnose)

    @cached_property
    def settings(self) -> Settings:
        return read_settings(self.config, self.instance)

    @cached_property
    def _processes(self) -> Processes:
        one_replica = address_of(self.config) is not Address.SERVICE
        return Processes(time.time(), datadog_agent.get_process_start_time() if one_replica else None)

    @property
    def scraper(self) -> KueueScraper | None:
        """None for an instance that has no endpoint."""
        return next(iter(self.scrapers.values()), None)

    def configure_scrapers(self) -> None:
        if self.config.openmetrics_endpoint:
            super().configure_scrapers()

    def create_scraper(self, config: Mapping[str, Any]) -> KueueScraper:
        return KueueScraper(self, config, limit_is_set=self._limit_is_set)

    def persistent_cache_id(self) -> str:
        """The default changes with any edit and any new pod IP. The checkpoint's keys name their owner instead."""
        return 'workloads'

    def check(self, _: object) -> None:
        if self._cancelled:  # It was cancelled while it was initializing, so there was nothing to stop yet.
            return
        scraper = self.scraper
        if self.operator and self.reporter:
            self.operator.begin()
            self.reporter.begin()
        try:
            if scraper:
                scraper.scrape()
                self._report_page(scraper)
        finally:
            self._report_workloads(scraper)
            if not self._cancelled:
                self._problems.show()

    def cancel(self) -> None:
        """Stops the check. The Agent calls this on another thread, possibly during a run, and it must not block."""
        self._cancelled = True
        if scraper := self.scraper:
            scraper.close()
        if self.reporter:
            self.reporter.cancel()

    def _report_page(self, scraper: KueueScraper) -> None:
        page = scraper.page
        if page and page.started and scraper.collects(START_FAMILY):  # Otherwise a shard leaves this to another.
            for name, count in self._processes.see(page).items():
                is_news = count and is_first_to_count(Cache(self, ''), name, page.started, not is_agent_check())
                self.count(name, int(is_news), scraper.static_tags)
        if page and page.leader and page.has_queues:
            self._problems.report('resources', None if page.has_resource_metrics else NO_RESOURCE_METRICS)

    def _report_workloads(self, scraper: KueueScraper | None) -> None:
        if not (self.reporter and self.operator):
            return
        page = scraper.page if scraper else None
        role = Role.UNKNOWN if page is None else Role.LEADER if page.leader else Role.FOLLOWER
        self.reporter.finish(role, behind_service=scraper is not None and scraper.behind_service)
        if not self._cancelled:
            self.operator.finish()

    def _limit_is_set(self, kind: str, cluster_queue: str, flavor: str, resource: str) -> bool | None:
        return self.reporter.pollers.limit_is_set(kind, cluster_queue, flavor, resource) if self.reporter else None

    def _diagnose(self) -> None:
        self.run_check_initializations()  # `agent diagnose` may come before the first run.
        diagnose_instance(self.diagnosis, self.config, self.scraper, self.client if self.reporter else None)

    def _set_up_workloads(self) -> None:
        settings = self.settings
        if not (settings.events or settings.metrics):
            return
        if self.client is None:
            kubeconfig = self.instance.get('kube_config_dict')
            login = credentials.from_dict(kubeconfig) if kubeconfig else credentials.in_cluster()
            self.client = Client(login, settings.timeout)
        tags = list(self.scraper.static_tags if self.scraper else settings.instance_tags)
        self.reporter = Reporter(self, self.client, settings, self._problems, tags)
        self.operator = OperatorReport(self, self.client, self.reporter, settings, tags)
