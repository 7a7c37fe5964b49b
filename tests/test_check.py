"""The package as the Agent loads it."""

import subprocess
import sys

import datadog_checks.kueue as package
import pytest
from datadog_checks.base import AgentCheck
from datadog_checks.kueue import KueueCheck

from .builders import page


def test_the_loader_finds_one_check_with_its_config_models():
    values = [getattr(package, name) for name in dir(package)]
    classes = [value for value in values if isinstance(value, type) and issubclass(value, AgentCheck)]
    assert classes == [KueueCheck]
    assert KueueCheck.__subclasses__() == []
    check = KueueCheck(name='kueue', init_config={}, instances=({'openmetrics_endpoint': 'http://127.0.0.1:1'},))
    check.run_check_initializations()
    assert check.config.max_events_per_run == 1000
    assert check.check_version == package.__version__


@pytest.mark.parametrize(
    'options',
    [
        {'openmetrics_endpoint': None, 'collect_workload_events': False},
        {'collect_workload_events': 'perhaps'},
        {'max_events_per_run': 0},
        {'workload_events_namespaces': 'team'},
        {'workload_events_namespaces': ['a, b']},
        {'workload_event_types': ['preempted']},
        {'report_workloads': 'never'},
        {'resource_name_map': {'google.com/tpu': 'two words'}},
        {'kube_config_dict': '~/.kube/config'},
    ],
)
def test_a_bad_option_is_named_and_nothing_is_green(api, agents, options):
    agent = agents(**options).run()
    assert next(iter(options)) in agent.last.errors[0]
    assert agent.last.service_checks == []
    assert api.requests == []


def test_missing_resource_metrics_are_warned_of_once(api, agents):
    api.pages['0'] = page().replace('kueue_cluster_queue_nominal_quota', 'kueue_cluster_queue_status')
    agent = agents().run().run()
    assert ['enableClusterQueueResources' in warning for warning in agent.warnings] == [True]


def test_a_scrape_alone_imports_neither_kubernetes_nor_the_commands(api):
    script = f"""
import sys
from datadog_checks.kueue import KueueCheck
instance = dict(openmetrics_endpoint='{api.url}/0/metrics', collect_workload_events=False)
assert not KueueCheck('kueue', {{}}, [instance]).run()
print([m for m in sys.modules if m in ('kubernetes', 'datadog_checks.kueue.cli', 'datadog_checks.kueue.rebalance')])
"""
    assert subprocess.run([sys.executable, '-c', script], capture_output=True, text=True).stdout == '[]\n'
