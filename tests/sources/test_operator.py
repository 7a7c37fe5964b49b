"""What each state of Red Hat's Kueue resource means."""

import pytest
from datadog_checks.kueue.sources.operator import decode_health

from ..builders import stamp
from ..red_hat import OPERATOR, condition, kueue
from ..runner import START

NO_CERT_MANAGER = condition('Available', False, 'MissingDependency', 'cert-manager is required but not installed')
NO_JOBSET = condition('Degraded', True, 'MissingDependencies', 'Please install the following on your cluster: JobSet')
OLD_TLS = condition('Available', False, 'UnsupportedTLSProfile', 'Kueue cannot be configured')
FINALIZERS = [f'{OPERATOR}/finalizer']


@pytest.mark.parametrize(
    ('raw', 'status', 'ready', 'words'),
    [
        (kueue(2), 'OK', 2, 'None'),
        (kueue(1), 'WARNING', 1, '1/2 replicas are ready'),
        (kueue(0), 'CRITICAL', 0, 'kueue-controller-manager'),
        (kueue(2, NO_JOBSET), 'WARNING', 2, 'JobSet. Install what is missing'),
        (kueue(0, NO_JOBSET), 'CRITICAL', 0, 'oc logs. Install what is missing'),
        (kueue(None, NO_CERT_MANAGER), 'CRITICAL', None, 'Install the cert-manager Operator'),
        (kueue(None, OLD_TLS), 'CRITICAL', None, 'TLS 1.2'),
        (kueue(None), 'WARNING', None, 'has not reported'),
        (kueue(2, deletionTimestamp=stamp(START - 20), finalizers=FINALIZERS), 'WARNING', None, 'being deleted'),
        (kueue(2, deletionTimestamp=stamp(START - 600), finalizers=FINALIZERS), 'CRITICAL', None, '10m 0s on kueue.'),
    ],
)
def test_each_state_of_the_kueue_resource(raw, status, ready, words):
    health = decode_health(raw, START)
    assert health.status == status
    assert health.ready_replicas == ready
    assert words in str(health.problem)


def test_one_replica_of_two_is_no_outage_where_the_operator_leaves_the_count_unset():
    raw = kueue(1)
    del raw['status']['readyReplicas']
    health = decode_health(raw, START)
    assert health.status == 'WARNING'
    assert health.ready_replicas == 1


def test_the_count_does_not_depend_on_the_wording_of_a_message():
    raw = kueue(1, condition('Available', False, 'NotEnoughReplicas', 'one is\x1b[2J missing'))
    health = decode_health(raw, START)
    assert health.status == 'WARNING'
    assert health.ready_replicas == 1
    assert '\x1b' not in str(health.problem)
