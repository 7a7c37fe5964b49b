"""One scrape: get the right replica's page, choose what counts on it, submit that, and report the health."""

import re
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from datadog_checks.base.agent import datadog_agent
from datadog_checks.base.constants import ServiceCheck
from prometheus_client import Metric

from . import errors
from .errors import ScrapeProblem
from .fetch import Fetcher
from .options import with_defaults
from .page import LOCAL_QUEUE_PREFIX, Family, Page, PageFacts, is_about_queues
from .pipeline import Pipeline
from .replay import Replay
from .trust import CaFile

# With two replicas, all of these reach the follower once in 256 searches.
CONNECTIONS_TO_FIND_LEADER = 8

# Near the top of every page that Kueue itself serves, as the start of the process is near the end.
_EARLY_FAMILY = 'controller_runtime_active_workers'

_PASSWORD = re.compile(r'^(endpoint:\w+://)[^/?#]*@')  # the base class tags with the URL as it is


class KueueScraper(Pipeline):
    static_tags: Any  # both are tuples, which the base class starts as lists
    tags: Any

    def __init__(self, check: Any, config: Mapping[str, Any], *, behind_service: bool) -> None:
        options = with_defaults(config, check.config)
        super().__init__(check, options)
        self.static_tags = self.tags = tuple(_PASSWORD.sub(r'\1', tag) for tag in self.static_tags)
        self.behind_service = behind_service
        self.page: PageFacts | None = None
        self._followers = options.get('collect_follower_metrics', False)
        self._local_queues = options.get('collect_local_queue_metrics', True)
        self._fetcher, self._ca_file = Fetcher(self.http, options), CaFile(self.http)
        self._replays: dict[bool, Replay] = {}  # for the leader's page, and for a follower's
        self._last: tuple[PageFacts, tuple[str, ...]] | None = None  # the last good page, and the tags that it got
        self._first_process = ''
        self._closed = False

    def scrape(self) -> None:
        """Raises a ScrapeProblem. `page` then is None."""
        follows_success, self.page = self.page is not None, None
        try:
            page = self._fetch()
            self._submit_page(page, self._counts_new_series(page.facts, follows_success))
        except ScrapeProblem as problem:
            self.submit_health_check(ServiceCheck.CRITICAL, message=str(problem))
            if not (self.ignore_connection_errors and problem.link in ('connect', 'tls')):
                raise
            self.check.log.warning('%s', problem)
            return
        self.page, self._last = page.facts, (page.facts, tuple(self.tags))
        self.submit_health_check(ServiceCheck.OK)
        if page.facts.version and self.check.is_metadata_collection_enabled():
            self.check.set_metadata('version', page.facts.version)

    def fetch_facts(self) -> PageFacts:
        """Submits nothing. Raises a ScrapeProblem."""
        return self._fetch().facts

    def collects(self, gauge: str) -> bool:
        """Whether the user's filters let this family through."""
        pattern = self.exclude_metrics_pattern
        excluded = gauge in self.exclude_metrics or (pattern and pattern.search(gauge))
        return not excluded and self.metric_transformer.get(Metric(gauge, '', 'gauge')) is not None

    def close(self) -> None:
        """Drops the connection, also in the middle of a scrape on another thread."""
        self._closed = True
        self._fetcher.hang_up()

    def _fetch(self) -> Page:
        self._ca_file.refresh()
        deadline = time.monotonic() + self._fetcher.time_limit
        page = self._fetch_once(deadline)
        for _ in range(CONNECTIONS_TO_FIND_LEADER - 1 if self.behind_service else 0):
            if page.facts.leader or self._closed or time.monotonic() >= deadline:
                break
            page = self._fetch_once(deadline)
        return page

    def _fetch_once(self, deadline: float) -> Page:
        where = self._fetcher.where
        try:
            page = Page(self._fetcher.fetch(deadline - time.monotonic()), where, self.raw_metric_prefix)
            # Cut at the end of a line, a follower's page would pass for a sole replica's.
            if page.facts.started is None and self._last and self._last[0].started and page.has(_EARLY_FAMILY):
                raise errors.cut_short(where)
        except ScrapeProblem as problem:
            self._fetcher.hang_up()
            self._ca_file.blame(problem)
            raise
        if self._closed or (self.behind_service and not page.facts.leader):
            self._fetcher.hang_up()
        return page

    def _counts_new_series(self, facts: PageFacts, follows_success: bool) -> bool:
        """Whether a counter that the Agent does not know began at 0 since the last run, so that all of it is news."""
        if self._last is None:
            agent_started = datadog_agent.get_process_start_time() if self.use_process_start_time else None
            return agent_started is not None and (facts.started or 0) > agent_started
        last, tags = self._last
        other_process = self.behind_service and (facts.started, facts.leader) != (last.started, last.leader)
        return follows_success and tags == tuple(self.tags) and not other_process

    def _submit_page(self, page: Page, flush: bool) -> None:
        facts = page.facts
        self.version, self.openmetrics = facts.version, page.openmetrics
        self.flush_first_value = flush
        self.leader, self.process_tags = facts.leader, self._process_tags(facts)
        self.lookups.refresh()
        if self.lookups.changed:
            for replay in self._replays.values():
                replay.forget(self.lookups.changed)
        if facts.leader or not self.behind_service:  # behind the Service, the leader's page will be back
            self._replays.pop(not facts.leader, None)

        families = [family for family in page.families if self._wants(family, facts)]
        try:
            if self._parses_everything(page):
                self.submit((b''.join((family.header, *self._lines_of(page, family))) for family in families), flush)
            else:
                replay = self._replays.setdefault(facts.leader, Replay(self))
                replay.submit(families, partial(self._lines_of, page), flush)
        except (ValueError, LookupError, OverflowError) as error:
            raise errors.malformed(self._fetcher.where, error) from None
        finally:
            self.release()
        if self.enable_telemetry:
            self.check.gauge('telemetry.payload.size', page.size, tags=self.tags)

    def _parses_everything(self, page: Page) -> bool:
        """These count or join samples, or let the parser validate them together."""
        return bool(
            self.check.metric_limiter or self.enable_telemetry or self.label_aggregator.configured or page.openmetrics
        )

    def _wants(self, family: Family, facts: PageFacts) -> bool:
        if not is_about_queues(family.name):
            return True
        return (facts.leader or self._followers) and (
            self._local_queues or not family.name.startswith(LOCAL_QUEUE_PREFIX)
        )

    def _lines_of(self, page: Page, family: Family) -> list[bytes]:
        lines = page.lines(family) if self._followers or not is_about_queues(family.name) else page.leader_lines(family)
        if family.type == 'histogram' and not (self.metric_transformer.collect_histogram_buckets or page.openmetrics):
            bucket = tuple(f'{prefix}{family.name}_bucket{{'.encode() for prefix in (self.raw_metric_prefix, ''))
            return [line for line in lines if not line.startswith(bucket)]
        return lines

    def _process_tags(self, facts: PageFacts) -> tuple[str, ...]:
        """Behind one address, the Agent would take the gap between two processes' counters for growth. So each
        process after the first gets series of its own."""
        process = f'{facts.started:.2f}' if facts.started else 'leader' if facts.leader else 'follower'
        self._first_process = self._first_process or process
        return (f'kueue_process:{process}',) if self.behind_service and process != self._first_process else ()
