from contextlib import closing

import pytest
from datadog_checks.kueue.cli.reader import ClusterReader
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.problem import Problem

from ..builders import Life, cluster_queue, local_queue


@pytest.fixture
def client(api):
    """`team` and `cousin` are in different cohorts of one tree. `far` is on its own. Each has one job."""
    api.add(
        cluster_queue('team', cohort='lab'),
        cluster_queue('cousin', cohort='org'),
        cluster_queue('far'),
        plural='clusterqueues',
    )
    api.add({'metadata': {'name': 'lab'}, 'spec': {'parentName': 'org'}}, plural='cohorts')
    for name in ('team', 'cousin', 'far'):
        api.add(local_queue(name, cluster_queue=name), plural='localqueues')
        api.add(Life('train', 1000, namespace=name).wait(1000))
    with closing(Client(credentials.from_dict(api.kubeconfig()))) as client:
        yield client


def namespaces(reader):
    return sorted(workload.namespace for workload in reader.workloads.values())


def place_pods_of(api, *queues):
    api.add({'metadata': {'name': 'racked'}, 'spec': {'topologyName': 'racks'}}, plural='resourceflavors')
    api.add(*(cluster_queue(name, {'racked': 8}) for name in queues), plural='clusterqueues')


def test_it_starts_with_one_namespace_and_widens_to_the_cohort_tree_only(client):
    reader = ClusterReader(client, 'team')
    assert namespaces(reader) == ['team']
    reader.read_users_of({'team'})
    assert namespaces(reader) == ['cousin', 'team']
    assert reader.notes() == []


def test_a_job_whose_local_queue_is_gone_is_still_found(api, client):
    queue = cluster_queue('far')
    queue['status']['reservingWorkloads'] = 1
    api.add(queue, plural='clusterqueues')
    api.add(Life('orphan', 1000, namespace='gone').admit(1000, cluster_queue='far'))
    reader = ClusterReader(client)
    reader.read_users_of({'far'})
    assert [workload.namespace for workload in reader.view().holding('far')] == ['gone']


def test_a_tenant_gets_its_own_namespace_and_a_note(api, client):
    api.fail_with(403, lambda path, query: path.count('/') > 3 and '/namespaces/team/' not in path)
    reader = ClusterReader(client, 'team')
    reader.read_users_of({'team'})
    assert namespaces(reader) == ['team']
    assert reader.queues.routes == {('team', 'gpu'): 'team'}
    assert not reader.view().sees_all_workloads
    assert 'may not list Workloads in every namespace' in reader.notes()[0]


def test_a_namespace_that_was_asked_for_must_be_readable(api, client):
    api.fail_with(403, lambda path, query: path.endswith('workloads'))
    with pytest.raises(Problem, match='ask for a Role there'):
        ClusterReader(client, 'team')
    with pytest.raises(Problem, match='name it with --namespace'):
        ClusterReader(client).read_users_of({'team'})


def test_nodes_are_read_only_for_a_queue_that_places_pods_and_then_with_all_that_share_them(api, client):
    place_pods_of(api, 'team', 'far')
    reader = ClusterReader(client, 'team')
    reader.read_nodes({'cousin'})
    assert api.count('pods') == 0
    reader.read_nodes({'team'})
    assert reader.nodes is not None
    assert namespaces(reader) == ['far', 'team']


def test_refused_nodes_become_a_note(api, client):
    place_pods_of(api, 'team')
    api.fail_with(403, lambda path, query: path.endswith('nodes'))
    reader = ClusterReader(client, 'team')
    reader.read_nodes()
    assert reader.nodes is None
    assert 'may not list nodes and pods' in reader.notes()[-1]


def test_a_malformed_workload_is_left_out_and_named(api, client):
    api.add({'metadata': {'name': 'odd', 'namespace': 'team', 'uid': 'odd'}, 'spec': 7})
    reader = ClusterReader(client, 'team')
    assert namespaces(reader) == ['team']
    assert reader.notes() == ['Left out 1 Workload that cannot be read, such as team/odd.']
