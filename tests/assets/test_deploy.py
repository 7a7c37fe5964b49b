"""The shipped manifests on a real API server, and the check under exactly their roles."""

import contextlib
import json
import time

import pytest
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.kube.errors import ApiError

from ..builders import Life, cluster_queue
from ..red_hat import OPERATOR, install_crd, kueue, manifest, namespace, planted, queue, run_twice
from ..runner import eventually
from ..servers.cluster import Cluster
from .configurations import DEPLOY, configurations, default_install, manifests

pytestmark = pytest.mark.servers
KUEUE = 'kueue.x-k8s.io/v1beta2'
HEALTH = 'kueue.operator.health'


@pytest.fixture(scope='module')
def site(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp('cluster')) as cluster:
        cluster.install_kueue_crds()
        install_crd(cluster, OPERATOR, 'Kueue')
        cluster.apply(
            *map(namespace, ('datadog', 'stray', 'idle', 'kueue-system', 'openshift-kueue-operator')),
            namespace('team', 'true'),
            manifest('v1', 'ServiceAccount', 'datadog-cluster-checks', 'datadog'),
            manifest(KUEUE, 'ClusterQueue', 'research', spec=cluster_queue()['spec']),
            queue('team', 'default'),
            queue('stray', 'gpu'),
            kueue(2),
        )
        yield cluster


def client_of(site, token):
    return contextlib.closing(Client(credentials.from_dict(site.kubeconfig(token))))


def allowed(site, token, **attributes):
    spec = {'nonResourceAttributes' if 'path' in attributes else 'resourceAttributes': attributes}
    with client_of(site, token) as client:
        reply = client.request('POST', '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', body={'spec': spec})
    return reply['status']['allowed']


@pytest.fixture
def under(site, agents):
    """Binds a shipped role, and gives an Agent that has nothing else."""
    token = site.token('datadog', 'datadog-cluster-checks')
    listing = {'verb': 'list', 'group': 'kueue.x-k8s.io', 'resource': 'workloads', 'namespace': 'team'}
    with contextlib.ExitStack() as stack:

        def start(file, **options):
            role = manifests(file)
            for raw in role:
                raw['metadata'] |= {} if raw['kind'].startswith('Cluster') else {'namespace': 'team'}
            stack.enter_context(planted(site, *role))
            eventually(lambda: allowed(site, token, **listing))
            agent = agents(kube_config_dict=site.kubeconfig(token), **options)
            eventually(lambda: run_twice(agent).health()[0] == 'OK')
            return run_twice(agent)

        yield start
    eventually(lambda: not allowed(site, token, **listing))


@pytest.mark.parametrize(
    ('file', 'options', 'mode', 'lacks', 'warnings'),
    [
        ('rbac-minimal.yaml', {}, 'list', 9, ['not watched', 'ClusterQueues cannot be read']),
        (
            'rbac-namespaced.yaml',
            {'workload_events_namespaces': ['team']},
            'watch',
            7,
            ['ClusterQueues cannot be read'],
        ),
        ('rbac-full.yaml', {}, 'watch', 0, []),
    ],
)
def test_the_check_reports_under_each_role_and_says_what_it_lacks(site, under, file, options, mode, lacks, warnings):
    agent = under(file, **options)
    raw = Life(file[:-5], time.time()).created
    metadata = {key: raw['metadata'][key] for key in ('name', 'namespace', 'ownerReferences')}
    with planted(site, {'apiVersion': KUEUE, 'kind': 'Workload', 'metadata': metadata, 'spec': raw['spec']}):
        eventually(lambda: (file[:-5], 'created') in agent.run(settle=False).story)
    assert agent.gauge('feed.mode', kueue_feed_mode=mode) == 1
    assert len(agent.warnings) == len(warnings)
    assert all(words in ' '.join(agent.warnings) for words in warnings)
    assert [error for run in agent.runs for error in run.errors] == []
    assert agent.health(HEALTH)[0] == (None if lacks else 'OK')
    access = [found['result'] for found in json.loads(agent.check.get_diagnoses()) if found['name'] == 'access']
    assert sorted(access) == [0] * (10 - lacks) + [2] * lacks


def test_the_full_role_gives_the_operators_gauges(under):
    agent = under('rbac-full.yaml')
    names = ('team', 'stray', 'idle')
    assert agent.gauge('operator.ready_replicas') == 2
    assert [agent.gauge('namespace.unmanaged', kube_namespace=name) for name in names] == [0, 1, None]
    assert [agent.gauge('namespace.default_queue', kube_namespace=name) for name in names] == [1, 0, None]
    assert agent.gauge('cluster_queue.free_quota.gpu') == 8


def test_a_deletion_that_a_finalizer_holds_is_reported(site, under):
    with planted(site, kueue(2, finalizers=[f'{OPERATOR}/finalizer']), restore=[kueue(2)]):
        site.delete(kueue())
        status, message = under('rbac-full.yaml').health(HEALTH)
        site.apply({key: value for key, value in kueue().items() if key != 'status'})  # lets it go
    assert status == 'WARNING'
    assert 'being deleted' in message


def test_the_lease_is_all_that_any_role_may_write_and_none_has_a_wildcard():
    rules = [rule for path in DEPLOY.glob('*.yaml') for raw in manifests(path.name) for rule in raw.get('rules', ())]
    [writing] = [rule for rule in rules if set(rule['verbs']) - {'get', 'list', 'watch'}]
    assert writing['resources'] == ['leases']
    assert writing['resourceNames'] == ['kueue-check']
    assert '*' not in json.dumps(rules)


def test_the_default_install_grants_nothing_to_the_node_agents():
    accounts = {subject['name'] for raw in default_install() for subject in raw.get('subjects', ())}
    assert 'datadog-cluster-checks' in accounts
    assert not accounts & {'datadog', 'datadog-agent'}


def test_applying_the_lease_again_keeps_its_holder(site):
    lease = manifests('lease.yaml')[0]
    with planted(site, lease):
        held = site.client.get(site.path(lease)) | {'spec': {'holderIdentity': 'runner-1'}}
        site.client.request('PUT', site.path(lease), body=held)
        assert site.apply(lease)[0]['spec'] == held['spec']


def test_the_metrics_token_reads_metrics_and_no_object(site):
    with planted(site, *manifests('metrics-token.yaml')):
        secret = site.client.get('/api/v1/namespaces/datadog/secrets/kueue-check-metrics')
        token = site.token('datadog', secret['metadata']['annotations']['kubernetes.io/service-account.name'])
        eventually(lambda: allowed(site, token, verb='get', path='/metrics'))  # the question that Kueue asks
        for path in (f'/apis/{KUEUE}/workloads', '/api/v1/namespaces/datadog/secrets', '/api/v1/nodes'):
            with client_of(site, token) as client, pytest.raises(ApiError, match='answered 403'):
                client.get(path)


@pytest.mark.parametrize('file', ['service-annotation.yaml', 'service-annotation-verified.yaml'])
def test_an_annotation_patches_kueues_service(site, file):
    service = manifest('v1', 'Service', 'metrics', 'kueue-system', spec={'ports': [{'port': 8443}]})
    with planted(site, service):
        [patch], kind = manifests(file), 'application/merge-patch+json'
        patched = site.client.request('PATCH', site.path(service), {'fieldValidation': 'Strict'}, patch, kind)
    assert len(list(configurations(patched))) == 1


def test_the_cert_manager_objects_form_a_chain():
    root, certificate, issuer = manifests('cert-manager.yaml')
    assert certificate['spec']['issuerRef']['name'] == root['metadata']['name']
    assert issuer['spec']['ca']['secretName'] == certificate['spec']['secretName']
    assert certificate['spec']['isCA']
