"""A store with its reports, fed by hand in place of a watch."""

from collections import Counter

import orjson
from datadog_checks.kueue.agent.delivery.records import FIELDS, RecordReader
from datadog_checks.kueue.agent.workload_reports import ReportOptions, WorkloadReports
from datadog_checks.kueue.model.queues import Queues
from datadog_checks.kueue.resources import Suffixes
from datadog_checks.kueue.sources.workloads import decode_workload
from datadog_checks.kueue.state.cluster import ClusterState
from datadog_checks.kueue.state.store import WorkloadStore
from datadog_checks.kueue.state.write_clock import Receipt


class Follower:
    """`transitions`, `events` and the counts cover all runs. The gauges are those of the last."""

    def __init__(self, start, listed=(), queues=None, labels=None, namespace=None):
        self.queues, self.labels, self.namespace = queues or Queues(), labels or {}, namespace
        self.transitions, self.events, self.counts, self.gauges = [], [], [], []
        store = WorkloadStore(start)
        store.seed([self.decode(raw) for raw in listed])
        self._follow(store)

    def _follow(self, store):
        self.store, self.cluster = store, ClusterState()
        self.cluster.queues = self.queues
        self.cluster.add_store(self.namespace, store)
        self.reports = WorkloadReports(self.cluster, ReportOptions(None, True, Suffixes(), self.labels))
        self.reports.follow(self.namespace)

    def decode(self, raw):
        return decode_workload(raw, self.labels)

    def watch(self, at, *raws, deleted=False, now=None):
        """`at` is when the writes arrive, or None if the watch is behind."""
        for raw in raws:
            record, receipt = self.decode(raw), Receipt(now or at, at)
            if deleted:
                self.store.apply_deletion(record.uid, record, receipt, self.cluster.queues)
            else:
                self.store.apply(record, receipt, self.cluster.queues)
        return self

    def relist(self, at, *raws):
        for raw in raws:
            self.store.apply(self.decode(raw), Receipt(at, at, after_gap=True), self.cluster.queues)
        self.store.apply_absences({raw['metadata']['uid'] for raw in raws}, at)
        return self

    def run(self, now, current_until=None):
        self.store.mark_current(current_until or now)
        updates = self.cluster.take_updates(self.namespace)
        self.transitions += updates.transitions
        reports = [self.reports.collect({self.namespace: updates}, now)]
        reports += [self.reports.describe(transition, {self.namespace: updates}) for transition in updates.transitions]
        assert self.reports.problems['reports'] is None
        self.events += [event for report in reports for event in report.events]
        self.counts += [row for report in reports for accrued in report.accrued for row in accrued.rows]
        self.gauges = [row for rows in self.reports.gauges(now, [self.namespace], True) for row in rows]
        return self

    def restart(self):
        """Pass every job through the checkpoint's JSON into a new store."""
        old, store, reader = self.store, WorkloadStore(self.store.current_until), RecordReader(FIELDS)
        for uid, entry in {**old.jobs, **old.finished}.items():
            store.restore(uid, reader.read(type(entry), orjson.loads(orjson.dumps(entry, default=tuple))))
        assert store.jobs == old.jobs
        assert store.finished == old.finished
        self._follow(store)
        return self

    def gauge(self, name, *tags):
        return _total(self.gauges, name, tags)

    def count(self, name, *tags):
        return _total(self.counts, name, tags)

    def count_by(self, name, tag_name):
        totals = Counter()
        for series, value in self.counts:
            if series.metric.name == name:
                totals[dict(tag.split(':', 1) for tag in series.tags).get(tag_name)] += value
        return totals

    @property
    def kinds(self):
        return [str(transition.kind) for transition in self.transitions]


def _total(rows, name, tags):
    return sum(value for series, value in rows if series.metric.name == name and set(tags) <= set(series.tags))
