"""Holds every query of the dashboards and monitors against the catalog, and against what the check emits."""

import re

import pytest
from datadog_checks.kueue.catalog import submitted
from datadog_checks.kueue.model.causes import NEVER_CLEARS, QUEUED, Cause
from datadog_checks.kueue.model.workload import Outcome

from .emitted import emitted
from .files import MONITORS, RELEASES, WIDGETS
from .queries import Query, queries_in
from .scenarios import STEADY, lasting

CATALOG = submitted()
INSTANCE_TAGS = {'kube_cluster_name', 'endpoint'}
# These come from Datadog's GPU Monitoring and its DCGM integration.
OF_DATADOG = {'gpu.sm_active', 'dcgm.gpu_utilization'}
OF_WIDGETS = [
    (widget['title'], Query.parse(query['query']))
    for widget in WIDGETS
    for request in widget.get('requests', ())
    for query in request.get('queries', ())
]
OF_MONITORS = [(name, query) for name, monitor in MONITORS.items() for query in queries_in(monitor['query'])]
# These take Red Hat's operator, a longer history or a queue of weight 0, so only the catalog vouches for them.
UNRECORDED = re.compile(r'kueue\.(operator\.|namespace\.|cluster_queue\.(estimated_wait|weighted_share_infinite))')
DECLARED_VALUES = {'kueue_wait_cause': set(Cause), 'kueue_outcome': set(Outcome), 'bound': {'low', 'high'}}


def each(queries):
    ours = [(title, query) for title, query in queries if query.metric not in OF_DATADOG]
    return pytest.mark.parametrize(('title', 'query'), ours, ids=[title for title, _ in ours])


def all_sent():
    return [emitted(release).metrics for release in RELEASES] + [lasting(scenario).metrics for scenario in STEADY]


@each(OF_WIDGETS + OF_MONITORS)
def test_metric_and_tags_are_in_the_catalog(title, query):
    """So that no template variable can blank a widget."""
    metric = CATALOG[query.metric]
    assert query.tags <= {*metric.tags, *INSTANCE_TAGS}
    assert query.counted == (metric.type == 'count')


@each([(title, query) for title, query in OF_WIDGETS + OF_MONITORS if not UNRECORDED.match(query.metric)])
def test_the_check_sends_series_with_every_tag_used(title, query):
    needed = {*query.by, *query.variables}
    assert any(point.tags.keys() >= needed for metrics in all_sent() for point in query.select(metrics))


@each([(title, query) for title, query in OF_WIDGETS + OF_MONITORS if query.filters])
def test_filters_name_real_values(title, query):
    points = [point for metrics in all_sent() for point in metrics.get(query.metric, ())]
    for tag, values, _ in query.filters:
        assert set(values) <= DECLARED_VALUES.get(tag, {'*', *(point.tags.get(tag) for point in points)})
        if 'waiting_for_quota' in values:
            assert set(values) == QUEUED
        if 'exceeds_max_quota' in values:
            assert set(values) == NEVER_CLEARS | {Cause.QUEUE_MISSING}


@each(OF_WIDGETS)
def test_widget_that_can_be_empty_says_what_it_needs(title, query):
    for setting in ('enableClusterQueueResources', 'collect_topology_metrics'):
        assert setting in title or setting not in CATALOG[query.metric].description
    if any('starting' in values for _, values, _ in query.filters):
        assert 'waitForPodsReady' in title
    assert 'needs' in title or all(query.select(emitted(release).metrics) for release in RELEASES)


@each([(name, query) for name, query in OF_MONITORS if name != 'cohort_cycle'])
def test_monitor_sees_every_series_on_every_release_without_settings(title, query):
    assert 'enableClusterQueueResources' not in CATALOG[query.metric].description
    assert not query.metric.startswith('kueue.local_queue.')  # These are behind a feature gate up to v0.16.
    for release in RELEASES:
        points = query.select(emitted(release).metrics)
        assert points
        # Until Kueue finds that a job's LocalQueue is missing, the job is not_evaluated and has no ClusterQueue.
        assert all(p.tags.keys() >= set(query.by) for p in points if p.tags.get('kueue_wait_cause') != 'not_evaluated')


@each(OF_MONITORS)
def test_monitor_groups_by_cluster_and_by_nothing_that_changes_at_failover(title, query):
    assert 'kube_cluster_name' in query.by
    assert not {'host', 'endpoint', 'replica_role'} & query.tags
