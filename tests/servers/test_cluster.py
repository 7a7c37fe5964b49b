import pytest
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.kube.discovery import kueue_version
from datadog_checks.kueue.kube.errors import ApiError

from .process import require


def test_objects_and_tokens_outlive_a_restart_and_rbac_holds(start_cluster):
    cluster = start_cluster()
    cluster.install_kueue_crds(stored='v1beta1')
    workload = {
        'apiVersion': 'kueue.x-k8s.io/v1beta1',
        'kind': 'Workload',
        'metadata': {'name': 'train'},
        'spec': {'queueName': 'team'},
        'status': {'requeueState': {'count': 2}},
    }
    cluster.apply(workload, {'apiVersion': 'v1', 'kind': 'ServiceAccount', 'metadata': {'name': 'nobody'}})
    nobody = Client(credentials.from_dict(cluster.kubeconfig(cluster.token('default', 'nobody'))))

    cluster.restart()

    stored = cluster.client.get(cluster.path(workload))
    assert (stored['spec'], stored['status']) == (workload['spec'], workload['status'])
    assert kueue_version(cluster.client) == 'kueue.x-k8s.io/v1beta1'
    with pytest.raises(ApiError, match='403'):
        nobody.get(cluster.path(workload))


@pytest.mark.parametrize(('required', 'outcome'), [('', pytest.skip.Exception), ('1', pytest.fail.Exception)])
def test_an_absent_program_skips_unless_servers_are_required(monkeypatch, required, outcome):
    monkeypatch.setenv('REQUIRE_SERVERS', required)
    with pytest.raises(outcome, match='not on PATH: no-such-server'):
        require('no-such-server')
