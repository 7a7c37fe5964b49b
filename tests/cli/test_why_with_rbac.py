import time

import orjson
from datadog_checks.kueue.cli.main import main

from ..builders import Life


def test_a_role_in_one_namespace_is_enough(start_cluster, tmp_path, capsys):
    cluster, rbac, name = start_cluster(), 'rbac.authorization.k8s.io', {'name': 'tenant'}
    cluster.install_kueue_crds()
    raw = Life('train', time.time(), namespace='default').wait(time.time())
    raw['metadata'] = {'name': 'job-train'}
    cluster.apply(
        {'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': 'Workload', **raw},
        {'apiVersion': 'v1', 'kind': 'ServiceAccount', 'metadata': name},
        {
            'apiVersion': f'{rbac}/v1',
            'kind': 'Role',
            'metadata': name,
            'rules': [{'apiGroups': ['kueue.x-k8s.io'], 'resources': ['workloads'], 'verbs': ['list']}],
        },
        {
            'apiVersion': f'{rbac}/v1',
            'kind': 'RoleBinding',
            'metadata': name,
            'roleRef': {'apiGroup': rbac, 'kind': 'Role', **name},
            'subjects': [{'kind': 'ServiceAccount', 'namespace': 'default', **name}],
        },
    )
    kubeconfig = tmp_path / 'tenant'
    kubeconfig.write_bytes(orjson.dumps(cluster.kubeconfig(cluster.token('default', 'tenant'))))

    for command in (['why', 'default/job-train'], ['queues', '-n', 'default']):
        assert main([*command, '--kubeconfig', str(kubeconfig)]) == 0
        out = capsys.readouterr().out
        assert 'waiting_for_quota' in out
        assert 'may not list Workloads in every namespace' in out
