"""All that one instance follows: its subscriptions, the state that they fill, and the checkpoint of that state."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from datadog_checks.base import AgentCheck

from ..kube.client import Client
from ..kube.probe import VersionProbe
from ..problem import Problem
from ..state.cluster import ClusterState
from ..usage.series import Accrued
from .delivery.cache import Cache, CacheError
from .delivery.checkpoint import Checkpoint, Contents, Loaded, ResumePoint, owner_id
from .delivery.journal import Unreadable
from .delivery.lease import MAX_AGE_SECONDS
from .delivery.outbox import Outgoing
from .delivery.position import Position, Progress
from .options import Settings
from .subscriptions import Applied, WorkloadSubscription
from .workload_reports import WorkloadReports
from .workload_source import Scope, WorkloadSource

# Each watch takes a thread and a connection. Beyond this many namespaces, one watch of the whole cluster is filtered.
MAX_WATCHES = 100


@dataclass
class Reading:
    """The events, counts and health figures that one run has derived."""

    events: list[Outgoing] = field(default_factory=list)
    counts: list[Accrued] = field(default_factory=list)
    write_times: set[int] = field(default_factory=set)
    relists: int = 0
    malformed: int = 0


class Feed:
    """Follows the Workloads from the best point that is known: the Lease's position, the checkpoint, or the present.

    Making one needs credentials and reads the cache, so that happens off the Agent's worker. From then on it belongs to
    the thread that runs the check.
    """

    def __init__(
        self, check: AgentCheck, client: Client, settings: Settings, position: Position | None, resume: bool = True
    ) -> None:
        """With `resume` false, the checkpoint is not used."""
        owner = owner_id(client.server, settings.namespaces, settings.name)
        self.cache = Cache(check, f'{owner}-')
        self.checkpoint = Checkpoint(self.cache, owner, settings.interval, settings.cluster_check)
        self.checkpoint_problem: Problem | None = None
        self.gap_seconds = 0.0  # known to be unaccounted for, and not yet reported
        self._too_old: str | None = None  # the commit of a position that is not resumed from
        loaded = self._load(client.now(), position)
        contents = loaded.contents if resume and loaded.contents else Contents()
        self.resumed_from_lease = loaded.position is not None
        # A cache that has been dropping writes holds a stale checkpoint. Only the Lease can vouch for one.
        self.is_unverified = bool(contents.stores) and loaded.position is None

        self.is_filtered = len(settings.namespaces) > MAX_WATCHES
        self.cluster = ClusterState(filtered=self.is_filtered)
        self.cluster.history, self.outbox = contents.history, contents.outbox
        self.reports = WorkloadReports(self.cluster, settings.reports)
        self.reports.label_tags.restore(contents.label_values)
        self.subscriptions = list(self._subscribe(client, settings, contents, loaded.position))
        self._touched: dict[str | None, set[str]] = {}
        self.follow_lease(loaded.position)

    def start(self) -> None:
        for subscription in self.subscriptions:
            subscription.reflector.start()

    def stop(self) -> None:
        for subscription in self.subscriptions:
            subscription.reflector.stop()

    def receive(self) -> None:
        for subscription in self.subscriptions:
            if subscription.receive():
                self.reports.follow(subscription.namespace)

    def follow_lease(self, position: Position | None) -> None:
        """Notes how far the Lease says that reporting has got, unless this instance has got further by itself."""
        if position is None or position.commit == self._too_old:
            return
        for subscription in self.subscriptions:
            progress = position.progress.get(subscription.namespace)
            if progress and progress.counted.time > subscription.reported_until:
                subscription.others_progress = progress

    def stand_by(self, now: float) -> Reading:
        """Applies what the Lease's holder has reported. Only the events in its backlog are kept."""
        behind = [each for each in self.subscriptions if each.others_progress]
        for subscription in behind:
            if (others := subscription.others_progress) and subscription.has_received(others.counted):
                subscription.apply_up_to(others.counted.version, now)
        reading, _ = self._collect(now)
        self.outbox.add(reading.events)
        for subscription in behind:
            if others := subscription.others_progress:
                # The digests are matched once, at the takeover, since each stands for one event.
                self.outbox.drop_announced(subscription.namespace, others._replace(also_sent=()))
        self.outbox.trim()
        if behind:
            self.gap_seconds = 0  # The holder has reported any gap.
        return Reading(relists=reading.relists, malformed=reading.malformed)

    def read(self, now: float) -> Reading:
        """Applies all that has arrived, and returns what no earlier holder of the Lease has reported."""
        taking_over = []
        for subscription in self.subscriptions:
            if others := subscription.others_progress:
                if not subscription.has_received(others.counted):
                    continue
                self.reports.follow(subscription.namespace, since=others.counted.time)
                taking_over.append(subscription)
            subscription.apply_all(now)
            if others and subscription.store is not None:
                subscription.store.mark_current(others.counted.time)
        reading, gap_seconds = self._collect(now)
        self.gap_seconds += gap_seconds
        if taking_over:
            self.outbox.add(reading.events)
            reading.events = []
        for subscription in taking_over:
            if others := subscription.others_progress:
                self.outbox.drop_announced(subscription.namespace, others)
            subscription.others_progress = None
        for subscription in self._taken_over():
            subscription.reported_until = subscription.point.time
        return reading

    def progress(self) -> dict[str | None, Progress]:
        """How far reporting will have got once the events that have left the outbox are sent."""
        inherited = {each.namespace: each.others_progress for each in self.subscriptions if each.others_progress}
        return inherited | self.outbox.progress({each.namespace: each.point for each in self._taken_over()})

    def live_namespaces(self) -> list[str | None]:
        return [each.namespace for each in self._taken_over() if not each.problem]

    def save(self, commit: str | None = None) -> None:
        stores = {
            each.namespace: ResumePoint(each.store, each.point) for each in self._taken_over() if each.store is not None
        }
        labels = self.reports.label_tags
        contents = Contents(stores, self.outbox, self.cluster.history, labels.keys, labels.export(), commit)
        try:
            self.checkpoint.save(contents, self._touched, time.time())
            self.checkpoint_problem = None
        except CacheError as error:
            self.checkpoint_problem = Problem(error.cause, error.remedy)
        self._forget_changes()

    def skip_saving(self) -> None:
        self.checkpoint.pause()
        self._forget_changes()

    def _forget_changes(self) -> None:
        self._touched = {}
        self.outbox.touched.clear()

    def _taken_over(self) -> list[WorkloadSubscription]:
        return [each for each in self.subscriptions if each.store is not None and each.others_progress is None]

    def _load(self, now: float, position: Position | None) -> Loaded:
        gap_seconds = 0.0
        if position and abs(now - position.time) > MAX_AGE_SECONDS:
            gap_seconds, self._too_old, position = max(now - position.time, 0), position.commit, None
        loaded = Loaded(position=position)
        try:
            loaded = self.checkpoint.load(time.time(), position)
        except CacheError as error:
            self.checkpoint_problem = Problem(error.cause, error.remedy)
        except Unreadable as error:
            lost = '' if position else ', so what Workloads did while the check was not running is not announced'
            remedy = "A new one replaces it. If this recurs, check the disk under the Agent's run_path."
            self.checkpoint_problem = Problem(f'The checkpoint {error}{lost}', remedy)
        if position and loaded.position is None:
            self._too_old = position.commit
        self.gap_seconds = 0 if loaded.contents else loaded.gap_seconds or gap_seconds
        return loaded

    def _subscribe(
        self, client: Client, settings: Settings, contents: Contents, position: Position | None
    ) -> Iterator[WorkloadSubscription]:
        label_keys, probe = self.reports.label_tags.keys, VersionProbe(client)
        scopes = [Scope(namespace, label_keys) for namespace in settings.namespaces]
        if self.is_filtered or not scopes:
            scopes = [Scope(None, label_keys, frozenset(settings.namespaces) or None)]
        is_incomplete = contents.label_keys is None or set(contents.label_keys) != label_keys
        for scope in scopes:
            resumed = contents.stores.get(scope.namespace)
            progress = position.progress.get(scope.namespace) if position else None
            replay_from = progress.announced if progress else None
            source = WorkloadSource(
                client, scope, probe, resumed=resumed, is_incomplete=is_incomplete, replay_from=replay_from
            )
            subscription = WorkloadSubscription(scope.namespace, source, self.cluster)
            if resumed:
                subscription.reported_until = resumed.point.time
            yield subscription

    def _collect(self, now: float) -> tuple[Reading, float]:
        """Words what has been applied, and returns it with the longest gap in it."""
        applied = {each: each.take_applied() for each in self.subscriptions if each.store is not None}
        updates = {subscription.namespace: each.updates for subscription, each in applied.items()}
        reading = Reading(counts=self.reports.collect(updates, now).accrued)
        for subscription, each in applied.items():
            others = subscription.others_progress
            for transition, origin in each.transitions:
                if others and origin.is_covered_by(others.announced, transition.at):
                    continue
                report = self.reports.describe(transition, updates)
                reading.events += [Outgoing(event, origin) for event in report.events]
                if not (others and origin.is_covered_by(others.counted, transition.at)):
                    reading.counts += report.accrued
            self._add_figures(reading, subscription, each)
        return reading, max((each.gap_seconds for each in applied.values()), default=0)

    def _add_figures(self, reading: Reading, subscription: WorkloadSubscription, applied: Applied) -> None:
        self._touched.setdefault(subscription.namespace, set()).update(applied.updates.touched)
        reading.write_times |= applied.write_times
        reading.relists += applied.relists
        reading.malformed += applied.malformed
        if applied.malformed and subscription.failure:
            self.reports.audit()
