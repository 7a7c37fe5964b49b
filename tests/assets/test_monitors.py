"""Runs each monitor's condition. A recording lasts five minutes, so for longer windows one of its moments is held."""

import re

import pytest
import yaml
from datadog_checks.kueue.cli.main import COMMANDS

from .configurations import ROOT, manifests
from .emitted import CLUSTER, INTERVAL, Point, emitted
from .files import MONITORS, RELEASES, SERVICE_CHECKS
from .queries import alerts, grouping_tags, queries_in

HOUR = 3600
LAST, NO_LEADER = 18, 14  # ticks
OF_METRICS = {name: monitor for name, monitor in MONITORS.items() if monitor['type'] == 'query alert'}
each_release = pytest.mark.parametrize('release', RELEASES)


def ever(name, metrics, until=LAST * INTERVAL, level='critical'):
    """The groups that alert at any time, without the cluster's name, each with its last such value."""
    return {
        '/'.join(group[1:]): value
        for now in range(0, until + 1, INTERVAL if until < HOUR else 300)
        for group, value in alerts(MONITORS[name], metrics, now, level).items()
    }


def held(name, release, tick, seconds=HOUR):
    """The monitor's metrics, had everything stayed as it was at that tick."""
    return {
        query.metric: [
            point._replace(time=time)
            for point in emitted(release).metrics.get(query.metric, ())
            if point.time == tick * INTERVAL
            for time in range(0, seconds + 1, 60)
        ]
        for query in queries_in(MONITORS[name]['query'])
    }


def series(metric, value_at, seconds, **tags):
    tags |= {'kube_cluster_name': CLUSTER, 'kueue_cluster_queue': 'cq', 'kube_namespace': 'ns'}
    tags |= {'kueue_local_queue': 'lq', 'cohort': 'lab'}
    return {f'kueue.{metric}': [Point(time, value_at(time), tags) for time in range(0, seconds + 1, 60)]}


def test_thrash_holds_on_the_preemption_loop_and_counts_each_preemption_once():
    metrics = emitted('v0.11.9').metrics
    preemptions = sum(point.value for point in metrics['kueue.preempted_workloads.count'])
    assert ever('preemption_thrash', metrics) == {'vision': preemptions}


@pytest.mark.parametrize('release', sorted(set(RELEASES) - {'v0.11.9'}))
def test_thrash_does_not_even_warn_of_ordinary_preemption(release):
    metrics = emitted(release).metrics
    assert sum(point.value for point in metrics['kueue.preempted_workloads.count']) > 0
    assert not ever('preemption_thrash', metrics, level='warning')


@each_release
def test_failover_is_no_alert_but_a_lasting_lack_of_a_leader_is(release):
    assert not ever('no_leader', emitted(release).metrics)
    assert not alerts(MONITORS['kueue_down'], emitted(release).metrics, LAST * INTERVAL)
    assert ever('no_leader', held('no_leader', release, NO_LEADER), HOUR) == {'': 0}


@pytest.mark.parametrize(('lifetime', 'alert'), [(45, True), (HOUR, False)])
def test_crash_loop_is_down_and_one_restart_is_not(lifetime, alert):
    metrics = series('process.uptime.seconds', lambda time: time % lifetime, HOUR + 60)
    assert bool(alerts(MONITORS['kueue_down'], metrics, HOUR + 60)) == alert


def test_only_kueue_down_notifies_of_missing_data_and_no_other_alert_outlives_its_series():
    choices = {name: monitor['options']['on_missing_data'] for name, monitor in OF_METRICS.items()}
    assert choices.pop('kueue_down') == 'show_and_notify_no_data'
    assert choices.pop('preemption_thrash') == 'default'  # for a count, that is 0
    assert set(choices.values()) == {'resolve'}


@each_release
@pytest.mark.parametrize(
    ('name', 'tick', 'groups'),
    [
        ('queue_inactive', LAST, {'broken'}),
        ('queue_inactive', 11, {'broken', 'sandbox'}),
        ('gpus_not_started', 1, {'prod/gpu'}),
        ('gpus_not_started', LAST, set()),
        ('gpus_idle', LAST, set()),  # GPUs are idle, but only jobs that can never fit are waiting.
        ('cohort_cycle', LAST, set()),
    ],
)
def test_lasting_state_alerts_for_the_queues_that_are_in_it(name, tick, groups, release):
    assert ever(name, held(name, release, tick), HOUR).keys() == groups


def test_job_that_can_never_run_alerts_also_without_a_cluster_queue():
    assert ever('never_fits', held('never_fits', 'v0.19.2', LAST), HOUR) == {
        'nlp/gpu/exceeds_max_quota': 1,
        'nlp/gpu/no_matching_flavor': 1,
        'prod/gpu/exceeds_max_quota': 1,
        'vision/gpuu/queue_missing': 1,
    }


@each_release
@pytest.mark.parametrize('name', ['queue_inactive', 'never_fits', 'gpus_not_started', 'gpus_idle', 'backlog_growing'])
def test_series_that_has_just_begun_is_no_alert(name, release):
    assert not ever(name, emitted(release).metrics)


@pytest.mark.parametrize(
    ('idle', 'fitting', 'wanted', 'expected'), [(6, 3, 12, {'lab': 6}), (0, 3, 12, {}), (6, 0, 12, {}), (6, 3, 0, {})]
)
def test_idle_gpus_need_idle_quota_and_demand_and_a_job_that_fits(idle, fitting, wanted, expected):
    metrics = (
        series('cohort.idle_quota.gpu', lambda _: idle, HOUR)
        | series('cluster_queue.fitting_workloads', lambda _: fitting, HOUR)
        | series('workload.waiting_resources.gpu', lambda _: wanted, HOUR, kueue_wait_cause='blocked_by_head')
    )
    assert ever('gpus_idle', metrics, HOUR) == expected


@pytest.mark.parametrize('status', ['active', 'inadmissible'])
def test_steady_growth_of_the_backlog_alerts(status):
    metrics = series('pending_workloads', lambda time: time / 60, 3 * HOUR, status=status)
    assert ever('backlog_growing', metrics, 3 * HOUR) == {'cq': 30}


@pytest.mark.parametrize('backlog', [lambda _: 5000, lambda time: 5000 * (time > HOUR)], ids=['level', 'burst'])
def test_backlog_that_is_only_large_does_not_warn(backlog):
    metrics = series('pending_workloads', backlog, 3 * HOUR, status='active')
    assert not ever('backlog_growing', metrics, 3 * HOUR, 'warning')


def test_starvation_alerts_while_the_job_waits_and_ends_when_it_starts():
    metrics = series('workload.oldest_wait.seconds', lambda time: time * (time < 13 * HOUR), 13 * HOUR)
    levels = {
        hours: [
            level for level in ('warning', 'critical') if alerts(MONITORS['starvation'], metrics, hours * HOUR, level)
        ]
        for hours in (3, 5, 12.5, 13)
    }
    assert levels == {3: [], 5: ['warning'], 12.5: ['warning', 'critical'], 13: []}


@pytest.mark.parametrize('name', SERVICE_CHECKS)
def test_each_service_check_has_a_monitor_that_passes_its_message_on(name):
    [monitor] = [monitor for monitor in MONITORS.values() if monitor['query'].startswith(f'"{name}"')]
    thresholds = monitor['options']['thresholds']
    assert '{{check_message}}' in monitor['message']
    assert thresholds.keys() == set(SERVICE_CHECKS[name]['statuses'])
    assert int(re.search(r'last\((\d+)\)', monitor['query'])[1]) > max(thresholds.values())
    assert monitor['options']['timeout_h']  # or the alert of a pod that is gone would never end


@pytest.mark.parametrize('monitor', OF_METRICS.values(), ids=OF_METRICS)
def test_threshold_is_the_same_in_query_and_options(monitor):
    assert int(monitor['query'].split()[-1]) == monitor['options']['thresholds']['critical']


@pytest.mark.parametrize('monitor', MONITORS.values(), ids=MONITORS)
def test_message_says_what_to_do_with_real_commands_and_tags(monitor):
    text = monitor['name'] + monitor['message']
    assert 'What to do:\n1. ' in text
    assert '@' not in text
    assert set(re.findall(r'kueue-check (\w+)', text)) <= set(COMMANDS)
    assert set(re.findall(r'{{(\w+)\.name}}', text)) == grouping_tags(monitor)


def test_each_documented_set_up_has_the_tag_that_the_monitors_group_by():
    for file in ('helm/kueue-feature.yaml', 'helm/cluster-check.yaml', 'helm/endpoints-check.yaml'):
        rendered = ''.join(manifests(file)[0]['clusterAgent']['confd'].values())
        assert re.search(r'{{ required "[^"]+" \.Values\.datadog\.clusterName }}', rendered)
    on_a_host = (ROOT / 'docs/install.md').read_text().partition('## On a host')[2]
    [instance] = yaml.safe_load(re.search(r'```yaml(.*?)```', on_a_host, re.S)[1])['instances']
    assert any(tag.startswith('kube_cluster_name:') for tag in instance['tags'])
