"""Each run: read what the feeds have brought, and report it if this instance is the one that should."""

import time

from datadog_checks.base import AgentCheck
from datadog_checks.base.agent import AGENT_RUNNING

from ..agent.problems import ActiveProblems
from ..kube.client import Client
from ..kube.poller import Poller
from ..problem import Problem
from ..sources.queues import QueueReader
from ..workloads.handover import Accrued, Handover
from ..workloads.ledger import transition_counts
from ..workloads.outbox import Outbox
from ..workloads.outlook import Outlook
from ..workloads.queues import Queues
from ..workloads.series import Rows
from ..workloads.tracker import Cluster
from ..workloads.wording import Event, Wording
from .role import Role
from .session import Session
from .settings import Settings
from .status import Status
from .stream import News, Stream
from .submit import Submitter

LONGEST_WAIT = 3  # seconds; metrics leave only when a run returns, and a slower reply is read by the next one
QUEUES_SECONDS = 60
MANY_QUEUES = 200  # beyond this they are read a third as often
_UNKNOWN_ROLE = Problem(
    "Workload events are on hold: without /metrics, this instance cannot tell whether its replica is Kueue's leader",
    'Fix the metrics endpoint, or set report_workloads: always if this is the only instance.',
)


class Reporter:
    def __init__(
        self, check: AgentCheck, client: Client, settings: Settings, streaks: ActiveProblems, tags: list[str]
    ) -> None:
        """`tags` are for the instance's own health."""
        self._check, self._client, self._settings, self._streaks = check, client, settings, streaks
        self.cluster = Cluster()
        self.streams: list[Stream] = []
        self.reports = False  # as of the last run
        self._role, self._status = Role(settings.always_reports), Status(check, streaks, tags)
        self._handover, self._outbox = Handover(settings.interval, settings.events_per_run), Outbox()
        self._outlook = Outlook(self.cluster, client.monotonic, sharded=bool(settings.namespaces))
        self._submitter = Submitter(check, self.cluster, settings)
        self._session = Poller(self._open, 0, client.monotonic)
        self._queues = Poller(QueueReader(client, settings.namespaces).read, QUEUES_SECONDS, client.monotonic)
        self._scraped_after = 0.0
        self._started: float | None = None
        self._cancelled = False

    def begin(self, patience: float = 0) -> None:
        """Before the scrape: starts the reads that are due, and gives them a moment, or `patience` seconds."""
        if self._cancelled:
            return
        for stream in self.streams:
            stream.feed.kick()
        self._queues.kick()
        if self._session.value is None:
            self._session.kick()
        deadline = time.perf_counter() + (patience or min(LONGEST_WAIT, self._settings.interval / 5))
        self._session.wait(deadline - time.perf_counter())
        for stream in self.streams:
            stream.feed.wait(deadline - time.perf_counter())
        self._queues.wait(deadline - time.perf_counter())
        self.cluster.queues = self._queues.value or self.cluster.queues
        self._queues.every = QUEUES_SECONDS * (3 if len(self.cluster.queues.cluster_queues) > MANY_QUEUES else 1)
        if self._queues.problem:
            self._check.log.debug('Carrying on without ClusterQueues and LocalQueues: %s', self._queues.problem)
        self._scraped_after = self._client.now()

    def limit_is_set(self, kind: str, cluster_queue: str, flavor: str, resource: str) -> bool | None:
        return self.cluster.queues.limit_is_set(kind, cluster_queue, flavor, resource)

    def finish(self, page_is_leaders: bool | None) -> None:
        """After the scrape, with None if that failed."""
        one_off = self._may_be_one_off()
        role = self._role.reports(page_is_leaders, self._client.monotonic())
        self._streaks.report('role', _UNKNOWN_ROLE if role is None else None)
        self.reports = bool(role)
        news, now = News([], set(), [], []), self._client.now()
        if (session := self._session.value) is None:
            self._status.feeds([], self._session.problem, news, now)
            return
        for stream in session.streams:
            stream.read(now, news)
        gauges = self._hold(session, news, now)

        events: list[Event] = []
        counts: list[Rows] = []
        lost = 0
        if self.reports and not one_off:
            events, counts, lost = self._handover.release(now)
        elif page_is_leaders is False and not self.reports:
            self._handover.follow(self._scraped_after, all(stream.mode == 'watch' for stream in session.streams))
        events, dropped = self._outbox.exchange(events, self._settings.events_per_run)
        if self._cancelled:  # whoever resumes from the checkpoint sends all this
            return
        self._streaks.report('checkpoint', session.problem)
        if not self.reports:
            session.checkpoint.pause()
            if page_is_leaders is False:
                session.checkpoint.step_down(time.time())
        elif not one_off:
            session.save(self._outbox)  # before sending: a kill during the write then repeats nothing
        session.end_run(self._outbox)

        self._status.feeds(session.streams, None, news, now)
        self._submitter.begin_run()
        for event in events:
            self._submitter.event(event)
        if self.reports:
            self._submitter.gauges(gauges + self._live_gauges(now))
            self._submitter.counts(counts)
            if self._settings.events:
                self._status.backlog(len(self._outbox.waiting), lost + dropped)

    def cancel(self) -> None:
        self._cancelled = True
        for stream in self.streams:
            stream.feed.stop()
        if session := self._session.value:
            session.checkpoint.cancel(time.time())

    def _may_be_one_off(self) -> bool:
        """`agent check` forwards nothing, so it must not touch the checkpoint; and what cannot be recorded as sent is
        held. It runs once, or with --check-rate again at once, which an Agent's schedule never does.
        """
        now = self._client.monotonic()
        if self._started is None:
            self._started = now
            return True
        return AGENT_RUNNING and now - self._started < self._settings.interval / 2

    def _open(self) -> Session:
        session = Session(self._check, self._client, self.cluster, self._first_queues, self._settings)
        self.streams = session.streams
        for stream in self.streams:
            if not self._cancelled:
                stream.feed.start()
        return session

    def _first_queues(self) -> Queues:
        self._queues.wait(LONGEST_WAIT)
        return self._queues.value or Queues()

    def _hold(self, session: Session, news: News, now: float) -> list[Rows]:
        """Everything goes through the handover, which the reporting instance then empties. Returns the gauges."""
        settings, wording = self._settings, Wording(self._settings.suffixes, session.find)
        events, session.unsent = session.unsent, []
        accrued: list[Accrued] = []
        gauges = []
        for transition in news.transitions:
            workload = transition.workload
            cluster_queue = transition.cluster_queue or self.cluster.route(workload.namespace, workload.queue)
            if settings.event_types is None or transition.kind in settings.event_types:
                events.append(wording.event(transition, cluster_queue))
            if settings.metrics:
                accrued.append(Accrued(transition.time, transition.time, transition_counts(transition, cluster_queue)))
        for stream in session.streams:
            if stream.tracker:
                since = stream.tracker.ledger.horizon
                levels, time_counts = stream.tracker.ledger.settle(stream.current_until)
                if settings.metrics:
                    accrued.append(Accrued(since, stream.current_until, time_counts))
                    if not stream.problem:
                        gauges.append(levels)
        self._handover.note_writes(news.status_writes)
        self._handover.hold(events, accrued, now)
        self._outlook.tidy({namespace: tracker.ledger for namespace, tracker in session.trackers.items()}, now)
        return gauges

    def _live_gauges(self, now: float) -> list[Rows]:
        """A feed that is down gives none: a gap in a graph is true, and a frozen number is not."""
        ledgers = [stream.tracker.ledger for stream in self.streams if stream.tracker and not stream.problem]
        if not (self._settings.metrics and ledgers):
            return []
        outlook = self._outlook.rows(ledgers, now, quotas_are_current=not self._queues.problem)
        return [outlook, *(ledger.longest_waits(now) for ledger in ledgers)]
