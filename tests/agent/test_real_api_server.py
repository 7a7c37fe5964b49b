"""The check against a real kube-apiserver and etcd: TLS, credentials, RBAC, paging and a restart."""

import base64
import time

import pytest
from datadog_checks.kueue.kube import client, reflector
from datadog_checks.kueue.kube.discovery import KUEUE, kueue_version
from datadog_checks.kueue.testing.submissions import tag

from ..builders import Life
from ..runner import eventually
from ..servers.cluster import Cluster

RBAC = 'rbac.authorization.k8s.io'
COORDINATION = 'coordination.k8s.io'
LIFE = ['created', 'pending', 'quota_reserved', 'admitted', 'running', 'finished']


@pytest.fixture(scope='module')
def real(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp('cluster')) as cluster:
        cluster.install_kueue_crds(stored='v1beta1')
        yield cluster


pytestmark = pytest.mark.servers


class Team:
    """A namespace with a service account."""

    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name
        cluster.apply({'apiVersion': 'v1', 'kind': 'Namespace', 'metadata': {'name': name}})
        cluster.apply({'apiVersion': 'v1', 'kind': 'ServiceAccount', 'metadata': {'name': 'agent', 'namespace': name}})
        self.token = cluster.token(name, 'agent')
        self.kubeconfig = cluster.kubeconfig(self.token)

    def grant(self, *verbs, kind='ClusterRole'):
        metadata = {'name': self.name, 'namespace': self.name}
        rules = [
            {'apiGroups': [KUEUE], 'resources': ['workloads', 'clusterqueues', 'localqueues'], 'verbs': list(verbs)}
        ]
        binding = {
            'roleRef': {'apiGroup': RBAC, 'kind': kind, 'name': self.name},
            'subjects': [{'kind': 'ServiceAccount', 'name': 'agent', 'namespace': self.name}],
        }
        self.cluster.apply(
            {'apiVersion': f'{RBAC}/v1', 'kind': kind, 'metadata': metadata, 'rules': rules},
            {'apiVersion': f'{RBAC}/v1', 'kind': f'{kind}Binding', 'metadata': metadata, **binding},
        )
        question = {'group': KUEUE, 'resource': 'workloads', 'verb': verbs[-1], 'namespace': self.name}
        review = {'spec': {'user': f'system:serviceaccount:{self.name}:agent', 'resourceAttributes': question}}
        path = '/apis/authorization.k8s.io/v1/subjectaccessreviews'
        eventually(lambda: self.cluster.client.request('POST', path, body=review)['status']['allowed'])

    def write(self, raw):
        manifest = {**raw, 'apiVersion': f'{KUEUE}/v1beta1', 'kind': 'Workload'}
        manifest['metadata'] = {'name': raw['metadata']['name'], 'namespace': self.name}
        self.cluster.apply(manifest)
        return manifest

    def live(self, name):
        """A whole life, which ends in deletion."""
        job, now = Life(name, time.time()), time.time()
        for raw in (job.created, job.wait(now), job.admit(now), job.ready(now), job.finish(now)):
            manifest = self.write(raw)
        self.cluster.delete(manifest)


@pytest.fixture
def team(real, request):
    return Team(real, request.node.name.removeprefix('test_').replace('_', '-')[:40].strip('-'))


def told(agent, name):
    events = agent.run(settle=False).events
    return [tag(event, 'kueue_transition') for event in events if tag(event, 'kueue_workload') == f'job-{name}']


def started(agent, mode):
    eventually(lambda: agent.run(settle=False).gauge('feed.mode', kueue_feed_mode=mode))
    return agent


def test_the_stored_version_is_found_by_discovery(real):
    assert kueue_version(real.client) == f'{KUEUE}/v1beta1'


def test_in_cluster_credentials(real, team, agents, monkeypatch, tmp_path):
    team.grant('get', 'list', 'watch')
    (tmp_path / 'token').write_text(team.token)
    (tmp_path / 'ca.crt').write_bytes(real.ca_file.read_bytes())
    monkeypatch.setattr('datadog_checks.kueue.kube.credentials.SERVICE_ACCOUNT', tmp_path)
    monkeypatch.setenv('KUBERNETES_SERVICE_HOST', '127.0.0.1')
    monkeypatch.setenv('KUBERNETES_SERVICE_PORT', real.url.rpartition(':')[2])
    agent = started(agents(kube_config_dict=None), 'watch')
    team.live('a')
    eventually(lambda: told(agent, 'a') == LIFE)
    assert agent.health()[0] == 'OK'
    assert agent.warnings == []


def test_without_watch_and_then_with_it(team, agents, monkeypatch):
    monkeypatch.setattr(reflector, 'RETRY_WATCH_SECONDS', 0.5)
    team.grant('get', 'list')
    agent = started(agents(kube_config_dict=team.kubeconfig), 'list')
    team.write(Life('a', time.time()).admit(time.time()))
    eventually(lambda: told(agent, 'a') == ['created', 'quota_reserved', 'admitted'])
    team.grant('get', 'list', 'watch')
    started(agent, 'watch')
    team.live('b')
    eventually(lambda: told(agent, 'b') == LIFE)
    assert agent.last.warnings == []


def test_a_role_in_one_of_two_namespaces(real, team, agents):
    team.grant('get', 'list', 'watch', kind='Role')
    cluster = team.kubeconfig['clusters'][0]['cluster']
    cluster['certificate-authority-data'] = base64.b64encode(real.ca_file.read_bytes()).decode()
    del cluster['certificate-authority']
    agent = started(
        agents(kube_config_dict=team.kubeconfig, workload_events_namespaces=[team.name, 'default']), 'watch'
    )
    team.live('a')
    eventually(lambda: told(agent, 'a') == LIFE)
    status, message = agent.health()
    assert status == 'WARNING'
    assert 'cannot list resource "workloads"' in message
    assert team.token not in message


def test_paging(team, agents, monkeypatch):
    monkeypatch.setattr(client, 'PAGE_SIZE', 5)
    team.grant('get', 'list')
    for number in range(23):
        team.write(Life(f'j{number}', 1).wait(1))
    agent = started(agents(kube_config_dict=team.kubeconfig), 'list').run(settle=False)
    assert agent.gauge('workload.waiting', kube_namespace=team.name) == 23
    assert agent.events == []


def test_an_agent_restart_resumes_from_the_checkpoint(team, agents):
    team.grant('get', 'list', 'watch')
    agent = started(agents(kube_config_dict=team.kubeconfig, min_collection_interval=0.5), 'watch')
    eventually(lambda: any('head' in key for key in agent.run(settle=False).cache))
    agent.kill()
    team.live('a')
    agent.start()
    eventually(lambda: told(agent, 'a') == LIFE)


def test_an_api_server_restart(real, team, agents, monkeypatch):
    monkeypatch.setattr(reflector, 'BACKOFF_SECONDS', (0.1, 0.5))
    team.grant('get', 'list', 'watch')
    job = Life('a', time.time())
    team.write(job.wait(time.time()))
    agent = started(agents(kube_config_dict=team.kubeconfig), 'watch')
    real.restart()
    eventually(lambda: real._try(f'/apis/{KUEUE}/v1beta1/workloads'))
    team.write(job.admit(time.time()))
    eventually(lambda: told(agent, 'a') == ['quota_reserved', 'admitted'], seconds=30)
    assert len(agent.events) == 2
    eventually(lambda: agent.run(settle=False).health()[0] == 'OK')


def test_an_unknown_certificate_authority_and_a_wrong_token(real, agents):
    untrusting = real.kubeconfig()
    del untrusting['clusters'][0]['cluster']['certificate-authority']
    for kubeconfig, remedy in ((untrusting, 'certificate authority'), (real.kubeconfig('wrong'), 'has expired')):
        assert remedy in started(agents(kube_config_dict=kubeconfig), 'down').health()[1]


@pytest.fixture
def leased(real, team, agents):
    """Makes instances that share a Lease in the team's namespace, with a Role for that one object."""
    team.grant('get', 'list', 'watch')
    metadata = {'name': 'kueue-check', 'namespace': team.name}
    rule = {'apiGroups': [COORDINATION], 'resources': ['leases'], 'resourceNames': ['kueue-check']}
    binding = {
        'roleRef': {'apiGroup': RBAC, 'kind': 'Role', 'name': 'kueue-check'},
        'subjects': [{'kind': 'ServiceAccount', 'name': 'agent', 'namespace': team.name}],
    }

    def make(verbs=('get', 'update'), **options):
        real.apply(
            {'apiVersion': f'{RBAC}/v1', 'kind': 'Role', 'metadata': metadata, 'rules': [rule | {'verbs': verbs}]},
            {'apiVersion': f'{RBAC}/v1', 'kind': 'RoleBinding', 'metadata': metadata, **binding},
        )
        lease = f'{team.name}/kueue-check'
        return agents(kube_config_dict=team.kubeconfig, lease=lease, min_collection_interval=0.5, **options)

    real.apply({'apiVersion': f'{COORDINATION}/v1', 'kind': 'Lease', 'metadata': metadata})
    return make


def is_reporting(agent):
    return agent.run(settle=False).gauge('feed.events.backlog') is not None


def test_the_lease_carries_reporting_across_a_kill_with_no_cache(real, team, leased):
    old = leased(max_events_per_run=4)
    eventually(lambda: is_reporting(old) and old.health()[0] == 'OK', seconds=30)
    team.live('a')
    eventually(lambda: told(old, 'a'))
    old.kill()
    team.live('b')
    new = leased()
    eventually(lambda: told(new, 'b') == LIFE, seconds=30)
    before = [tag(event, 'kueue_transition') for event in old.events]
    assert before + told(new, 'a') == LIFE
    assert sum(each.count('workload.transitions', kube_namespace=team.name) for each in (old, new)) == 2 * len(LIFE)
    spec = real.client.get(f'/apis/{COORDINATION}/v1/namespaces/{team.name}/leases/kueue-check')['spec']
    assert spec['leaseTransitions'] == 1


def test_two_instances_on_one_lease_send_each_event_once(team, leased):
    pair = leased(), leased()
    eventually(lambda: [each for each in pair if is_reporting(each) and each.health()[0] == 'OK'], seconds=30)
    team.live('a')
    eventually(lambda: any(told(each, 'a')[-1:] == ['finished'] for each in pair))
    assert sorted(kind for each in pair for kind in told(each, 'a')) == sorted(LIFE)


def test_a_lease_that_may_only_be_read_leaves_the_check_read_only(team, leased):
    agent = leased(verbs=['get'])
    eventually(lambda: is_reporting(agent) and agent.health()[0] == 'OK', seconds=30)
    team.live('a')
    eventually(lambda: told(agent, 'a') == LIFE)
    assert any('cannot update resource "leases"' in warning for warning in agent.last.warnings)


def test_a_quiet_watch_is_proven_current(team, agents):
    team.grant('get', 'list', 'watch')
    agent = started(agents(kube_config_dict=team.kubeconfig), 'watch')
    [subscription] = agent.check.reporter.subscriptions
    Team(team.cluster, 'moves-the-version-of-etcd')
    since = time.time()
    eventually(lambda: agent.run(settle=False) and subscription.proven_until >= since, seconds=30)
    assert agent.count('feed.relists') == 0
