"""Each run: read what the feed has brought, and send it if this instance is the one that should.

With a Lease, its holder reports, and each batch is recorded there before it is sent. Without one, Kueue's own
leadership decides, and the failover buffer works out what an instance owes when its replica takes over.
"""

import contextlib
import threading
import time
import uuid
from typing import NamedTuple

from datadog_checks.base import AgentCheck

from ..kube.client import Client
from ..kube.poller import Poller
from ..kube.updates import Mode
from ..problem import Problem
from ..usage.series import Rows
from .delivery.coordinator import LeaseCoordinator
from .delivery.election import Standing
from .delivery.failover import FailoverBuffer
from .delivery.leadership import Leadership, Role
from .delivery.position import Position
from .delivery.schedule import Schedule
from .events import Event
from .feed import Feed, Reading
from .health import Health
from .options import ReportWhen, Settings
from .pollers import ClusterPollers
from .problems import ActiveProblems
from .submitter import Submitter
from .subscriptions import WorkloadSubscription

# Metrics leave only when a run returns, so a slower reply is left to the next run.
LONGEST_WAIT_SECONDS = 3
LONGEST_WAIT_INTERVALS = 0.2
_UNKNOWN_ROLE = Problem(
    "Workload events are on hold: without /metrics, this instance cannot tell whether its replica is Kueue's leader",
    'Fix the metrics endpoint, or set report_workloads: always if this is the only instance.',
)


class Batch(NamedTuple):
    """What one run has to send."""

    events: list[Event]
    counts: list[Rows]
    dropped_events: int
    gap_seconds: float


class Reporter:
    """Reports on Workloads for one instance. It belongs to the thread that runs the check, but for `cancel`."""

    def __init__(
        self, check: AgentCheck, client: Client, settings: Settings, problems: ActiveProblems, tags: list[str]
    ) -> None:
        """`tags` are for the instance's own health."""
        self.reports = False  # as of the last run
        self.feed: Feed | None = None  # None until the credentials have loaded and the Lease has been read.
        self.pollers = ClusterPollers(client, settings.namespaces)
        self._check, self._client, self._settings, self._problems = check, client, settings, problems
        self._health = Health(check, problems, tags, settings.interval)
        self._submitter = Submitter(check, settings.reports.suffixes, settings.workload_tags)
        self._schedule, self._leadership = Schedule(settings.interval), Leadership()
        self._lease = LeaseCoordinator(client, settings)
        self._failover = FailoverBuffer(settings.interval, settings.events_per_run)
        self._opener = Poller(self._open, 0, client.monotonic)
        self._longest_wait = min(LONGEST_WAIT_SECONDS, LONGEST_WAIT_INTERVALS * settings.interval)
        self._standing = Standing.STANDBY  # as of the last run
        self._unsent: Batch | None = None  # It goes out once the Lease has recorded it.
        self._due: list[Batch] = []
        self._has_lost_lease = False
        self._use_checkpoint = True
        self._scraped_after = 0.0
        self._cancelled = False

    @property
    def subscriptions(self) -> list[WorkloadSubscription]:
        feed = self.feed
        return feed.subscriptions if feed else []

    def begin(self, patience: float | None = None) -> None:
        """Before the scrape, starts the reads that are due and gives them a moment.

        With `patience` it waits that many seconds instead, and does not count as a run.
        """
        if self._cancelled:
            return
        if patience is None:
            self._schedule.note_run(self._client.monotonic())
        deadline = time.perf_counter() + (patience or self._longest_wait)
        wants_nodes = self._settings.reports.topology and (self.reports or patience is not None)
        self.pollers.kick_queues()
        if self.feed is None:
            self._opener.kick()
            self._opener.wait(deadline - time.perf_counter())
        else:
            may_lead = self._settings.report_when is not ReportWhen.LEADER or self._leadership.role is Role.LEADER
            self._lease.kick(is_candidate=self._schedule.is_scheduled and may_lead)
            for subscription in self.subscriptions:
                subscription.kick()
        for subscription in self.subscriptions:
            subscription.reflector.wait(deadline - time.perf_counter())
        self._lease.wait(deadline - time.perf_counter())
        self.pollers.wait_for_queues(deadline - time.perf_counter())
        self.pollers.kick_nodes(wants_nodes)
        self.pollers.wait_for_nodes(deadline - time.perf_counter())
        self._scraped_after = self._client.now()

    def finish(self, role_on_page: Role, behind_service: bool) -> None:
        """After the scrape, applies what has arrived and reports it."""
        self._leadership.note(role_on_page, self._client.monotonic())
        if self._cancelled:
            return
        self.reports, now = False, self._client.now()
        if (feed := self.feed) is None:
            self._health.report_unopened(self._opener.problem)
            return
        feed.cluster.queues, feed.cluster.nodes = self.pollers.queues, self.pollers.nodes
        feed.receive()
        reading = self._deliver(feed, role_on_page, behind_service, now)
        self._submitter.begin_run(feed.cluster.view(now))
        self._send_due(feed)
        if self._cancelled:  # Cancelling has cut the connections, which says nothing about the API server.
            return
        if self.reports:
            self._submitter.gauges(feed.reports.gauges(now, feed.live_namespaces(), self.pollers.queues_are_current))
        self._health.report(feed, reading, self._lease.failure, now)
        self._problems.report('lease', self._lease.refusal)
        for subject, problem in (self.pollers.problems | feed.reports.problems).items():
            self._problems.report(subject, problem if self._settings.metrics or subject == 'reports' else None)

    def cancel(self) -> None:
        """Ends all threads and closes the client. It runs on another thread, and does not block."""
        self._cancelled = True
        if feed := self.feed:
            feed.stop()
            feed.checkpoint.cancel(time.time())
        if self._lease.state.standing is Standing.HOLDER:
            threading.Thread(target=self._release_lease, name='kueue-release', daemon=True).start()
        else:
            self._client.close()

    def _release_lease(self) -> None:
        with contextlib.closing(self._client), contextlib.suppress(Problem):  # The claim then expires by itself.
            self._lease.close()

    def _open(self) -> None:
        self._lease.open()
        state = self._lease.state
        position = None if state.standing is Standing.READ_ONLY else state.position
        self.feed = feed = Feed(self._check, self._client, self._settings, position, self._use_checkpoint)
        if not self._cancelled:
            feed.start()

    def _reopen(self, feed: Feed, use_checkpoint: bool = True) -> Reading:
        """Drops a feed that has started from the wrong point, or has got ahead of what was reported."""
        feed.stop()
        self._failover = FailoverBuffer(self._settings.interval, self._settings.events_per_run)
        self.feed, self._use_checkpoint, self._has_lost_lease = None, use_checkpoint, False
        self._opener.kick()
        return Reading()

    def _deliver(self, feed: Feed, role_on_page: Role, behind_service: bool, now: float) -> Reading:
        """Works out what is due, in the way that this instance's standing calls for."""
        self._problems.report('role', None)
        if not self._settle_unsent():
            return Reading()
        state, was = self._lease.state, self._standing
        self._standing = state.standing
        if self._has_lost_lease or (was is Standing.HOLDER and state.standing is Standing.STANDBY):
            return self._reopen(feed)
        may_not_update = state.standing is Standing.READ_ONLY and state.may_read
        if may_not_update and was is Standing.STANDBY and feed.resumed_from_lease:
            return self._reopen(feed)  # Nobody moves a Lease that may not be updated, so its position is stale.
        if was is Standing.READ_ONLY and state.standing is not was:
            self._failover = FailoverBuffer(self._settings.interval, self._settings.events_per_run)
        if state.standing is not Standing.READ_ONLY and was is not Standing.HOLDER:
            feed.follow_lease(state.position)
        if state.standing is Standing.STANDBY:
            reading = feed.stand_by(now)
            feed.skip_saving()
            if self._settings.report_when is ReportWhen.LEADER and self._leadership.role is Role.UNKNOWN:
                self._problems.report('role', _UNKNOWN_ROLE)
            return reading
        if feed.is_unverified and self._schedule.is_scheduled:
            feed.is_unverified = False
            if not feed.cache.is_writable():
                return self._reopen(feed, use_checkpoint=False)
        if state.standing is Standing.HOLDER:
            return self._deliver_as_holder(feed, now)
        return self._deliver_without_lease(feed, role_on_page, behind_service, now)

    def _deliver_as_holder(self, feed: Feed, now: float) -> Reading:
        reading = feed.read(now)
        feed.outbox.add(reading.events)
        self._unsent = self._next_batch(feed, [accrued.rows for accrued in reading.counts])
        if not self._cancelled:  # Otherwise whoever resumes from the last position sends all this.
            position = Position(uuid.uuid4().hex[:16], feed.progress())
            self._lease.record(position)
            feed.save(position.commit)
            self._lease.wait(self._longest_wait)
            self._settle_unsent()
        state = self._lease.state
        self.reports = state.standing is not Standing.STANDBY and self._client.monotonic() < state.held_until
        return reading

    def _settle_unsent(self) -> bool:
        """Makes the batch that the Lease was asked to record due, or drops it. Returns False if it must wait on."""
        if self._lease.is_recording:
            return False
        if self._unsent and self._lease.state.standing is Standing.STANDBY:
            self._has_lost_lease = True
        elif self._unsent:
            self._due.append(self._unsent)
        self._unsent = None
        return True

    def _deliver_without_lease(self, feed: Feed, role_on_page: Role, behind_service: bool, now: float) -> Reading:
        when, role = self._settings.report_when, self._leadership.role
        self.reports = when is ReportWhen.ALWAYS or (when is ReportWhen.AUTO and behind_service) or role is Role.LEADER
        if not self.reports and role is Role.UNKNOWN:
            self._problems.report('role', _UNKNOWN_ROLE)
        reading = feed.read(now)
        self._failover.note_writes(reading.write_times, now)
        self._failover.hold(reading.events, reading.counts, now)
        if self._cancelled:  # Whoever resumes from the checkpoint sends all this.
            return reading
        if self.reports and self._schedule.may_send:
            released = self._failover.release(now)
            feed.outbox.add(released.events)
            feed.gap_seconds += released.gap_seconds
            self._due.append(self._next_batch(feed, released.counts, released.dropped_events))
        elif not self.reports and role_on_page is Role.FOLLOWER:
            self._failover.follow(self._scraped_after, all(each.mode is Mode.WATCH for each in feed.subscriptions))
            feed.checkpoint.step_down(time.time())
            feed.gap_seconds = 0
        if self.reports and self._schedule.is_scheduled:
            feed.save()  # This comes before sending, so that a kill during the write repeats nothing.
        else:
            feed.skip_saving()
        return reading

    def _next_batch(self, feed: Feed, counts: list[Rows], dropped_events: int = 0) -> Batch:
        room = self._settings.events_per_run - sum(len(batch.events) for batch in self._due)
        events = feed.outbox.take(room)
        gap_seconds, feed.gap_seconds = feed.gap_seconds, 0
        return Batch(events, counts, dropped_events + feed.outbox.trim(), gap_seconds)

    def _send_due(self, feed: Feed) -> None:
        due, self._due = self._due, []
        for batch in due:
            for event in batch.events:
                self._submitter.event(event)
            self._submitter.counts(batch.counts)
        if self.reports or due:
            self._health.report_gap(sum(batch.gap_seconds for batch in due))
            if self._settings.events:
                self._health.report_backlog(len(feed.outbox.waiting), sum(batch.dropped_events for batch in due))
        else:
            self._problems.report('backlog', None)
