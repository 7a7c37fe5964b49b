"""Whole runs against a real scheduler and ReplicaSet controller. Only the kubelets and the load are simulated."""

import random
from collections import Counter

import pytest
import yaml
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.kube.listing import read_list
from datadog_checks.kueue.model.load import Load
from datadog_checks.kueue.rebalance.planner import impact
from datadog_checks.kueue.rebalance.planner.policy import Policy
from datadog_checks.kueue.rebalance.report import build_report
from datadog_checks.kueue.rebalance.run import Rebalancer
from datadog_checks.kueue.sources.detailed_pods import decode_detailed_pod

from ..servers.cluster import Cluster
from ..servers.kubelet import Kubelets
from ..servers.process import wait_until
from .objects import GIB, node, pod

pytestmark = pytest.mark.servers

ACCOUNT = 'kueue-rebalance'
HOT, COOL = ('hot-0', 'hot-1', 'hot-2'), ('cool-0', 'cool-1', 'cool-2', 'cool-3')
HOT_PERCENT, COOL_PERCENT = 88, 20
SERVICES = 21


@pytest.fixture(scope='module')
def plane(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp('cluster'), controllers=['replicaset'], scheduler=True) as cluster:
        yield cluster


class Site:
    """Seven nodes of 16 cores, and services whose pods are placed at first without regard to their load.

    It is also the rebalancer's load source. Each pod takes a twentieth of a node's CPU, whatever it requests.
    """

    remedy = ''

    def __init__(self, cluster, namespace, with_requests, hot_nodes_are_favoured):
        self._cluster, self._namespace = cluster, namespace
        rng = random.Random(1)
        nodes = [
            node(name, 0, allocatable={'cpu': '16'}, labels={'topology.kubernetes.io/zone': f'zone-{i % 2}'})
            for i, name in enumerate((*HOT, *COOL))
        ]
        pods, replica_sets = [], []
        for index in range(SERVICES):
            name = f'service-{index}'
            requests = {'cpu': f'{rng.choice((100, 250, 500))}m', 'memory': '1Gi'} if with_requests else {}
            homes = [HOT[index % 3]]
            if index >= 3:  # The first three have one replica only.
                homes += rng.sample(COOL, 2) if hot_nodes_are_favoured else [rng.choice((*HOT, *HOT, *COOL))]
            metadata = {'namespace': namespace, 'ownerReferences': []}
            for replica, home in enumerate(homes):
                made = pod(f'{name}-{replica}', 0, on=home, labels={'app': name}, metadata=metadata, requests=requests)
                pods.append(made | {'status': None})
            template = {'metadata': {'labels': {'app': name}}, 'spec': {'containers': made['spec']['containers']}}
            spec = {'replicas': len(homes), 'selector': {'matchLabels': {'app': name}}, 'template': template}
            metadata = {'namespace': namespace, 'name': name}
            replica_sets.append({'apiVersion': 'apps/v1', 'kind': 'ReplicaSet', 'metadata': metadata, 'spec': spec})
        self._size, self._replica_sets = len(pods), replica_sets
        cluster.apply(*nodes, *pods)
        self._wait_until(lambda each: each.ready)
        cluster.apply(*replica_sets)  # They adopt the pods.
        self.first_pods = {each.uid for each in self.settled_pods()}

    def settled_pods(self):
        return self._wait_until(lambda each: each.ready and each.controller and not each.terminating)

    def _wait_until(self, holds):
        def pods():
            found = read_list(self._cluster.client, f'/api/v1/namespaces/{self._namespace}/pods', decode_detailed_pod)
            return len(found.items) == self._size and all(map(holds, found.items)) and found.items

        return wait_until(pods, 'the pods')

    def read_nodes(self, nodes):
        return {each.name: Load(HOT_PERCENT if each.name in HOT else COOL_PERCENT, 10) for each in nodes}

    def read_pods(self, wanted):
        return dict.fromkeys(wanted, Load(5, GIB))

    def remove(self):
        for plural, group in (('replicasets', '/apis/apps/v1'), ('pods', '/api/v1')):
            path = f'{group}/namespaces/{self._namespace}/{plural}'
            self._cluster.client.request('DELETE', path, {'gracePeriodSeconds': 0})


@pytest.fixture
def rebalance(plane, assets, monkeypatch):
    """Builds a site, applies one run, and returns its report with the new pods' nodes as the API server has them."""
    monkeypatch.setattr(impact, '_SCHEDULING_SECONDS', 60)  # A busy test machine must not look like a lost pod.

    def run(with_requests, may_taint, hot_nodes_are_favoured, **policy):
        roles = list(yaml.safe_load_all((assets / 'rbac.yaml').read_text()))
        for role in roles:
            if role['kind'] == 'ClusterRole' and not may_taint:
                role['rules'] = [rule for rule in role['rules'] if 'patch' not in rule['verbs']]
        plane.apply(*roles)
        namespace = plane.client.request('POST', '/api/v1/namespaces', body={'metadata': {'generateName': 'shop-'}})
        client = Client(credentials.from_dict(plane.kubeconfig(plane.token(ACCOUNT, ACCOUNT))))
        with Kubelets(plane, namespace['metadata']['name']) as kubelets:
            site = Site(plane, namespace['metadata']['name'], with_requests, hot_nodes_are_favoured)
            report = build_report(Rebalancer(client, site, Policy(cooldown=0, settle=0, **policy)).run(apply=True))
            landings = {each.name: each.node for each in site.settled_pods() if each.uid not in site.first_pods}
        site.remove()
        assert report.error is None
        assert kubelets.outages == []
        assert {e.replacement.pod: e.replacement.node for e in report.evictions} == landings
        assert not any(each['spec'].get('taints') for each in plane.client.get('/api/v1/nodes')['items'])
        return report, Counter('hot' if name in HOT else 'cool' for name in landings.values())

    return run


@pytest.mark.parametrize('with_requests', [True, False], ids=['with requests', 'without requests'])
@pytest.mark.parametrize('may_taint', [True, False], ids=['steered', 'predicted'])
def test_replacements_land_on_cool_nodes_and_every_service_keeps_a_ready_replica(rebalance, with_requests, may_taint):
    report, landings = rebalance(with_requests, may_taint, hot_nodes_are_favoured=may_taint)
    assert landings.total() >= 10
    assert landings['cool'] >= 0.9 * landings.total()
    assert bool(report.tainted_nodes) == may_taint


def test_without_prediction_the_same_pods_land_on_hot_nodes(rebalance):
    _, landings = rebalance(with_requests=True, may_taint=False, hot_nodes_are_favoured=True, predict=False)
    assert landings['hot'] > landings['cool']


def test_where_hot_nodes_are_favoured_and_cannot_be_tainted_no_replacement_lands_on_one(rebalance):
    report, landings = rebalance(with_requests=True, may_taint=False, hot_nodes_are_favoured=True)
    assert landings['hot'] == 0
    assert any('the role may not taint nodes' in skipped.reason for skipped in report.skipped)
