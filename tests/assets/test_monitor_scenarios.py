"""Each monitor on Workloads fires on a built case of its fault, and stays quiet on the other cases."""

import pytest

from . import scenarios
from .emitted import CLUSTER, emitted
from .files import MONITORS, RELEASES
from .queries import alerts, event_alerts
from .scenarios import HOUR, STEADY, evictions, gpu_activity, lasting

GPU_MONITORS = {'gpus_unused': 'gpu.sm_active', 'gpus_unused_dcgm': 'dcgm.gpu_utilization'}
FAULTS = {
    'gpus_idle': (scenarios.blocked_by_head, {(CLUSTER, 'campus'): 4}),
    'cohort_cycle': (scenarios.cohort_cycle, {(CLUSTER, 'campus'): 2}),
    'never_fits': (scenarios.too_big_for_a_rack, {(CLUSTER, 'team', 'gpu', 'exceeds_topology'): 1}),
}


@pytest.mark.parametrize('scenario', STEADY)
@pytest.mark.parametrize('name', FAULTS)
def test_a_monitor_fires_on_its_own_fault_only(name, scenario):
    fault, groups = FAULTS[name]
    assert alerts(MONITORS[name], lasting(scenario).metrics, 2 * HOUR) == (groups if scenario is fault else {})


@pytest.mark.parametrize(('name', 'metric'), GPU_MONITORS.items())
@pytest.mark.parametrize(
    ('activity', 'expected'),
    [
        ({'percent': 1, 'gpus': 16}, {(CLUSTER, 'team'): 1}),
        ({'percent': 32, 'gpus': 1}, {(CLUSTER, 'team'): 2}),
        ({'percent': 60, 'gpus': 16}, {}),
        ({'percent': 0, 'gpus': 16, 'namespace': 'outside-kueue'}, {}),
        ({'percent': 0, 'gpus': 0}, {}),
    ],
    ids=['all idle', 'one of sixteen at work', 'busy', 'not held through Kueue', 'no GPU metrics'],
)
def test_held_gpus_are_unused_when_their_mean_activity_is_low(name, metric, activity, expected):
    metrics = lasting(scenarios.full).metrics | gpu_activity(metric, **activity)
    assert alerts(MONITORS[name], metrics, 2 * HOUR) == expected


@pytest.mark.parametrize('scenario', STEADY)
def test_a_steady_cluster_with_busy_gpus_has_no_loop_and_no_unused_gpus(scenario):
    sent = lasting(scenario)
    assert not event_alerts(MONITORS['eviction_loop'], sent.events)
    for name, metric in GPU_MONITORS.items():
        assert not alerts(MONITORS[name], sent.metrics | gpu_activity(metric, 80, 4), 2 * HOUR)


@pytest.mark.parametrize(
    ('reason', 'minutes_apart'),
    [('PodsReadyTimeout', 5), ('PodsReadyTimeout', 90), ('AdmissionCheck', 5), ('Preempted', 5)],
)
def test_one_job_that_is_evicted_again_and_again_is_a_loop(reason, minutes_apart):
    events = evictions(reason, minutes_apart, same_job=True).events
    assert event_alerts(MONITORS['eviction_loop'], events) == {(CLUSTER, 'team', 'job-attempt-0')}


@pytest.mark.parametrize(('minutes_apart', 'same_job'), [(5, False), (180, True)])
def test_evictions_of_different_jobs_or_hours_apart_are_no_loop(minutes_apart, same_job):
    events = evictions('Preempted', minutes_apart, same_job).events
    assert sum(event.tags['kueue_transition'] == 'evicted' for event in events) == 6
    assert not event_alerts(MONITORS['eviction_loop'], events)


@pytest.mark.parametrize('release', RELEASES)
def test_of_the_recordings_only_the_real_preemption_loop_is_a_loop(release):
    assert bool(event_alerts(MONITORS['eviction_loop'], emitted(release).events)) == (release == 'v0.11.9')
