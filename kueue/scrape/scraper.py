"""One scrape: gets the right replica's page, submits what counts on it, and reports the health."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from datadog_checks.base.agent import datadog_agent
from datadog_checks.base.constants import ServiceCheck
from prometheus_client import Metric

from . import errors
from .ca_file import CaFile
from .cache.page_cache import PageCaches
from .cardinality import SeriesCount, count_series
from .corrections import LimitIsSet
from .errors import ScrapeProblem, ScrapeStep
from .fetch import Fetcher
from .options import with_defaults
from .page import START_FAMILY, MetricsPage, PageFacts
from .pipeline import FamilyLines, PageContext, Pipeline
from .recorder import Recorder, Submission
from .replicas import Replicas, address_of
from .selection import Selection

# With two replicas, all of these reach the follower once in 256 searches.
CONNECTIONS_TO_FIND_LEADER = 8

# This family is near the top of every page that Kueue itself serves, and START_FAMILY is near the end.
_EARLY_FAMILY = 'controller_runtime_active_workers'

_PASSWORD = re.compile(r'^(endpoint:\w+://)[^/?#]*@')  # The base class puts the URL in a tag as it is.


class _LastSuccess(NamedTuple):
    facts: PageFacts
    tags: tuple[str, ...]


class KueueScraper(Pipeline):
    """The scraper of one instance. Only `close` may be called from another thread.

    After each scrape, `page` has the facts of the page that was submitted, or None if there was none.
    """

    static_tags: Any  # The base class starts these two as lists, and then makes them tuples.
    tags: Any

    def __init__(self, check: Any, config: Mapping[str, Any], *, limit_is_set: LimitIsSet) -> None:
        self._options = options = with_defaults(config, check.config)
        super().__init__(check, options, limit_is_set)
        self.static_tags = self.tags = tuple(_PASSWORD.sub(r'\1', tag) for tag in self.static_tags)
        self.page: PageFacts | None = None
        self._fetcher, self._ca_file = Fetcher(self.http, options), CaFile(self.http)
        self._replicas = Replicas(address_of(check.config))
        self._selection = Selection(
            followers=options.get('collect_follower_metrics', False),
            local_queues=options.get('collect_local_queue_metrics', True),
            buckets=self.metric_transformer.collect_histogram_buckets,
        )
        self._caches = PageCaches(self, options, self._selection)
        self._last: _LastSuccess | None = None
        self._closed = False

    @property
    def behind_service(self) -> bool:
        """Whether any replica may answer. For a bare IP address this turns true once the pages show two processes."""
        return self._replicas.behind_service

    def scrape(self) -> None:
        """Raises a ScrapeProblem if it fails. After `close` it reports nothing, since the failure is not Kueue's."""
        problem = self._try_scrape()
        if self._closed:
            return
        if problem is None:
            self.submit_health_check(ServiceCheck.OK)
            return
        self.submit_health_check(ServiceCheck.CRITICAL, message=str(problem))
        if not (self.ignore_connection_errors and problem.link in (ScrapeStep.CONNECT, ScrapeStep.TLS)):
            raise problem
        self.check.log.warning('%s', problem)

    def fetch_facts(self) -> PageFacts:
        """Reads a page and submits nothing. Raises a ScrapeProblem if it fails."""
        return self._fetch().facts

    def count_series(self) -> SeriesCount:
        """Counts the series that a scrape would make now, and submits nothing. Raises a ScrapeProblem if it fails."""
        metrics: Counter[str] = Counter()
        distributions: Counter[str] = Counter()
        seen: set[int] = set()

        def record(submission: Submission) -> None:
            name = f'{self.namespace}.{submission.name}'
            series = hash((name, frozenset(submission.tags)))  # The series themselves would take far more memory.
            if series not in seen and (submission.distribution or self.check.should_send_metric(name)):
                seen.add(series)
                (distributions if submission.distribution else metrics)[name] += 1

        page = self._fetch()
        pipeline = Pipeline(Recorder(self.check, record), self._options, self.limit_is_set)
        pipeline.begin_page(PageContext(page.facts.version, page.openmetrics, page.facts.leader), flush=False)
        pipeline.submit(self._selected(page))
        return count_series(metrics, distributions)

    def collects(self, gauge: str) -> bool:
        """Whether the user's filters let this family through."""
        return self.is_collected(Metric(gauge, '', 'gauge'))

    def close(self) -> None:
        """Drops the connection, also in the middle of a scrape on another thread."""
        self._closed = True
        self._fetcher.hang_up()
        self._fetcher.free_buffer()

    def _try_scrape(self) -> ScrapeProblem | None:
        """Returns the problem in place of raising it, so that nothing that the caller keeps refers to the page."""
        follows_success, self.page = self.page is not None, None
        if self._closed:
            return None
        try:
            page = self._fetch()
            self._submit_page(page, self._counts_new_series(page.facts, follows_success))
        except ScrapeProblem as problem:
            return problem.without_traceback()
        self.page, self._last = page.facts, _LastSuccess(page.facts, tuple(self.tags))
        if page.facts.version and self.check.is_metadata_collection_enabled():
            self.check.set_metadata('version', page.facts.version)
        return None

    def _fetch(self) -> MetricsPage:
        """Tries new connections for as long as they could reach the leader, or show that there is a Service."""
        self._ca_file.refresh()
        deadline = time.monotonic() + self._fetcher.time_limit
        in_doubt, connections = False, 0
        while True:
            page = self._fetch_once(deadline)
            connections += 1
            in_doubt |= self._replicas.note(page.facts)
            wants_another = not page.facts.leader if self.behind_service else in_doubt
            may_try = connections < CONNECTIONS_TO_FIND_LEADER and time.monotonic() < deadline and not self._closed
            if not (wants_another and may_try):
                break
            self._fetcher.hang_up()
            del page  # Only one page is in memory at a time.
        if self._closed or not self._replicas.keeps_connection(page.facts):
            self._fetcher.hang_up()
        return page

    def _fetch_once(self, deadline: float) -> MetricsPage:
        where = self._fetcher.where
        try:
            page = MetricsPage(self._fetcher.fetch(deadline - time.monotonic()), where, self.raw_metric_prefix)
            # Cut at the end of a line, a follower's page would pass for a sole replica's.
            if self._last and self._last.facts.started and page.has(_EARLY_FAMILY) and not page.has(START_FAMILY):
                raise errors.cut_short(where)
        except ScrapeProblem as problem:
            self._fetcher.hang_up()
            self._fetcher.free_buffer()
            self._ca_file.raise_if_at_fault(problem)
            raise
        return page

    def _counts_new_series(self, facts: PageFacts, follows_success: bool) -> bool:
        """Whether a counter that the Agent does not know began at 0 since the last run, so that all of it is news."""
        if self._last is None:
            agent_started = datadog_agent.get_process_start_time() if self.use_process_start_time else None
            return agent_started is not None and (facts.started or 0) > agent_started
        last = self._last.facts
        other_process = self.behind_service and (facts.started, facts.leader) != (last.started, last.leader)
        return follows_success and self._last.tags == tuple(self.tags) and not other_process

    def _submit_page(self, page: MetricsPage, flush: bool) -> None:
        facts = page.facts
        self.begin_page(
            PageContext(facts.version, page.openmetrics, facts.leader, self._replicas.process_tags(facts)), flush
        )
        if not self._caches.submit(page, leader_may_return=self.behind_service):
            self.submit(self._selected(page))
        if self.enable_telemetry:
            self.check.gauge('telemetry.payload.size', page.size, tags=self.tags)
        if self.bad_text:
            self._fetcher.free_buffer()
            raise errors.malformed(self._fetcher.where, self.bad_text)

    def _selected(self, page: MetricsPage) -> Iterator[FamilyLines]:
        return ((family, self._selection.lines(page, family)) for family in self._selection.families(page))
