"""Each fault is planted in a sound set-up, and must be the only thing that `doctor` objects to."""

import json
import time
from datetime import UTC, datetime

import pytest
import yaml
from datadog_checks.kueue.cli.main import main
from datadog_checks.kueue.kube.discovery import served_versions
from datadog_checks.kueue.model.queues import QueueKind
from datadog_checks.kueue.sources.outage import LEADER_LEASE

from ..assets.configurations import default_install, manifests
from ..builders import cluster_queue, page
from ..red_hat import OPERATOR, condition, install_crd, kueue, manifest, namespace, planted, queue
from ..runner import eventually
from ..scrape.conftest import endpoint, tls_endpoint  # noqa: F401
from ..scrape.pages import pending
from ..servers.certificates import write_certificates
from ..servers.cluster import Cluster
from ..servers.process import free_port

HOME, SERVICE = 'openshift-kueue-operator', 'kueue-controller-manager-metrics-service'
LABELS = {'app.kubernetes.io/name': 'kueue', 'app.kubernetes.io/component': 'metrics-service'}
TOKEN = 'sekrit-token'
RUNNER = 'datadog/datadog-cluster-checks'


@pytest.fixture
def doctor(capsys, tmp_path):
    """Returns the findings that need attention. Keywords are written to files, whose paths the flags then get."""

    def run(*flags, **files):
        for flag, content in files.items():
            (tmp_path / flag).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
            flags += (f'--{flag.replace("_", "-")}', str(tmp_path / flag))
        status = main(['doctor', '--json', *flags])
        output = capsys.readouterr().out
        assert TOKEN not in output
        report = json.loads(output)
        run.findings = report['findings']
        assert status == (not report['ok']) == any(found['result'] == 'fail' for found in run.findings)
        return [found for found in run.findings if found['result'] in ('warn', 'fail')]

    run.on = lambda link: [found for found in run.findings if found['link'] == link]
    return run


def only(problems, link, result, fix):
    assert [(found['link'], found['result']) for found in problems] == [(link, result)]
    assert fix in problems[0]['fix']
    return problems[0]['detail']


@pytest.fixture
def scrape(doctor, tls_endpoint):  # noqa: F811
    tls_endpoint.serve(page())
    sound = {'openmetrics_endpoint': tls_endpoint.url, 'tls_ca_cert': tls_endpoint.ca, 'collect_workload_events': False}

    def run(*flags, **options):
        return doctor(*flags, config={'cluster_check': True, 'instances': [sound | options]}, token_file=TOKEN)

    run.server = tls_endpoint
    return run


def test_a_sound_endpoint_passes(scrape, doctor):
    assert scrape() == []
    assert [found['result'] for found in doctor.findings] == ['pass'] * 7 + ['skip']


@pytest.mark.parametrize(
    ('reply', 'link', 'result', 'fix'),
    [
        (('Unauthorized', 401), 'token', 'fail', 'bearer_token_auth: true'),
        (('Forbidden', 403), 'token', 'fail', 'kueue-metrics-reader'),
        (('Authentication failed', 500), 'token', 'fail', 'current service account token'),
        (('<html>Log in</html>', 200), 'page', 'fail', 'Point openmetrics_endpoint'),
        ((page(leader=False), 200), 'leader', 'fail', "check Kueue's pods"),
        ((pending(1), 200), 'resources', 'warn', 'enableClusterQueueResources: true'),
    ],
)
def test_a_fault_in_the_reply(scrape, reply, link, result, fix):
    scrape.server.answer = lambda request: request.reply(*reply)
    only(scrape(), link, result, fix)


def test_the_series_are_counted_under_the_instances_options(scrape, doctor):
    name = 'kueue_local_queue_pending_workloads'
    lines = [f'{name}{{namespace="team",name="queue-{number}",status="active"}} 1' for number in range(5)]
    scrape.server.serve(page() + '\n'.join([f'# TYPE {name} gauge', *lines, '']))
    scrape()
    detail = only(doctor.on('series'), 'series', 'pass', '')
    assert '8 series' in detail
    assert '(5) is collect_local_queue_metrics: false' in detail
    scrape(collect_local_queue_metrics=False)
    assert '3 series' in doctor.on('series')[0]['detail']


def test_an_instance_without_an_endpoint_is_tested_against_the_api_alone(doctor, api):
    problems = doctor(config={'instances': [{'kube_config_dict': api.kubeconfig()}]})
    assert [found for found in problems if found['result'] == 'fail'] == []
    assert 'Workloads only' in only(doctor.on('connect'), 'connect', 'skip', '')
    only(doctor.on('api'), 'api', 'pass', '')


def test_a_misspelt_option(scrape):
    only(scrape(workload_event_namespaces=['a'], name='own'), 'options', 'warn', 'workload_events_namespaces')


def test_events_off_alone_is_said_to_end_gpu_time_too(scrape, doctor):
    scrape()
    only(doctor.on('api'), 'api', 'skip', 'collect_workload_metrics: true')
    scrape(collect_workload_metrics=False)
    assert doctor.on('api')[0]['fix'] == ''


def test_a_closed_port(scrape):
    only(scrape(openmetrics_endpoint=f'https://127.0.0.1:{free_port()}/metrics'), 'connect', 'fail', 'pod is ready')


def test_a_timeout_points_to_the_network_policy(scrape):
    scrape.server.answer = lambda request: scrape.server.stopped.wait(10)
    only(scrape(timeout=0.2), 'connect', 'fail', 'NetworkPolicy')


def test_an_unverifiable_certificate_until_the_user_opts_out(scrape):
    only(scrape(tls_ca_cert=None), 'tls', 'fail', 'cert-manager')
    assert scrape('--insecure', tls_ca_cert=None) == []


def test_flags_win_over_the_agents_files(scrape, tmp_path):
    absent = str(tmp_path / 'only-in-the-pod')
    reader = {'reader': {'type': 'file', 'path': absent}, 'writer': {'type': 'header', 'name': 'Authorization'}}
    assert scrape('--insecure', tls_ca_cert=absent) == []
    assert scrape('--ca-cert', scrape.server.ca, tls_verify=False, tls_ca_cert=None, auth_token=reader) == []
    assert {request['Authorization'] for request in scrape.server.requests} == {f'Bearer {TOKEN}'}


def test_a_ca_file_that_is_missing_empty_or_outdated(scrape, tmp_path):
    (other := tmp_path / 'other').mkdir()
    ca = other / 'ca.crt'
    assert 'No such file' in only(scrape(tls_ca_cert=str(ca)), 'tls', 'fail', 'kueue-check-ca')
    ca.touch()
    assert 'holds no certificate' in only(scrape(tls_ca_cert=str(ca)), 'tls', 'fail', 'as PEM')
    write_certificates(other)
    only(scrape(tls_ca_cert=str(ca)), 'tls', 'fail', f'copy its CA to {ca} again')


def test_a_token_over_plain_http(scrape, endpoint):  # noqa: F811
    endpoint.serve(page())
    only(scrape(openmetrics_endpoint=endpoint.url), 'tls', 'warn', 'https://')


def test_a_follower_is_no_fault_with_an_instance_per_replica(doctor, api):
    api.pages['1'] = page(leader=False)
    instances = [{'openmetrics_endpoint': f'{api.url}/{n}/metrics', 'collect_workload_events': False} for n in '01']
    assert doctor(config={'instances': instances}) == []
    leaders = [(found['instance'], found['result']) for found in doctor.findings if found['link'] == 'leader']
    assert leaders == [(1, 'pass'), (2, 'skip')]


def test_no_kubeconfig(doctor):
    only(doctor(), 'api', 'fail', '--kubeconfig')
    assert '--endpoint' in doctor.findings[0]['fix']


def test_a_cluster_without_kueue(doctor, api):
    api.versions = []
    only(doctor('--endpoint', f'{api.url}/0/metrics', kubeconfig=api.kubeconfig()), 'api', 'fail', 'Install Kueue')


@pytest.mark.parametrize(
    ('code', 'result', 'fix'),
    [(200, 'pass', ''), (403, 'skip', 'viewer-role'), (503, 'warn', 'kueue-visibility-server')],
)
def test_the_visibility_api(doctor, api, code, result, fix):
    def visibility(handler, path, query):
        if path.endswith('visibility.kueue.x-k8s.io'):
            handler.reply(200, {'versions': [{'groupVersion': 'visibility.kueue.x-k8s.io/v1beta2'}]})
        elif path.endswith('research/pendingworkloads'):
            handler.reply(code, {'items': []})
        elif path.endswith('services'):
            handler.refuse(403)
        else:
            return False
        return True

    api.fault = visibility
    api.add(cluster_queue(), plural='clusterqueues')
    problems = doctor(kubeconfig=api.kubeconfig())
    assert {found['link'] for found in problems} <= {'visibility'}
    only(doctor.on('visibility'), 'visibility', result, fix)


def test_the_text_fits_a_terminal_and_carries_no_control_characters(api, tmp_path, capsys, monkeypatch):
    api.fault = lambda handler, *_: handler.refuse(500, 'clear \x1b[2J the screen ' * 9) or True
    (tmp_path / 'kubeconfig').write_text(json.dumps(api.kubeconfig()))
    monkeypatch.setattr('sys.stdout.isatty', lambda: True)
    monkeypatch.setenv('COLUMNS', '80')
    monkeypatch.setenv('NO_COLOR', '1')
    assert main(['doctor', '--kubeconfig', str(tmp_path / 'kubeconfig')]) == 1
    output = capsys.readouterr().out
    assert max(map(len, output.splitlines())) <= 80
    assert '\x1b[2J' not in output
    assert 'FAIL  api' in output
    assert '1 failed' in output


def service():
    return manifest('v1', 'Service', SERVICE, HOME, LABELS, spec={'ports': [{'name': 'https', 'port': 8443}]})


def pods(ready=True):
    endpoints = [{'addresses': ['192.0.2.1'], 'conditions': {'ready': ready}}]  # only stored, never contacted
    labels = {'kubernetes.io/service-name': SERVICE}
    return manifest('discovery.k8s.io/v1', 'EndpointSlice', 'a', HOME, labels, addressType='IPv4', endpoints=endpoints)


def monitor(port='https', **labels):
    spec = {'selector': {'matchLabels': LABELS | labels}, 'endpoints': [{'port': port}]}
    return manifest('monitoring.coreos.com/v1', 'ServiceMonitor', 'kueue-metrics', HOME, spec=spec)


def lease(age=0):
    renewed = datetime.fromtimestamp(time.time() - age, UTC).strftime('%Y-%m-%dT%H:%M:%S.%fZ')
    spec = {'holderIdentity': 'kueue-abc_1234', 'leaseDurationSeconds': 3000, 'renewTime': renewed}
    return manifest('coordination.k8s.io/v1', 'Lease', LEADER_LEASE, HOME, spec=spec)


def policy(name, *ingress):
    return manifest('networking.k8s.io/v1', 'NetworkPolicy', name, HOME, spec={'ingress': list(ingress)})


def sound():
    monitoring = {'namespaceSelector': {'matchLabels': {'openshift.io/cluster-monitoring': 'true'}}}
    return [
        *map(namespace, (HOME, 'datadog')),
        *(namespace(name, 'true') for name in ('team', 'other')),
        manifest('v1', 'ServiceAccount', 'datadog-cluster-checks', 'datadog'),
        *(queue('team', 'default'), kueue(2), service(), pods(), monitor(), lease()),
        policy('kueue-deny-all'),
        policy('kueue-allow-metrics', {'from': [monitoring], 'ports': [{'port': 8443}]}),
        policy('kueue-allow-visibility', {'ports': [{'port': 'visibility'}]}),
        *manifests('openshift/network-policy.yaml'),
        *default_install(),
    ]


@pytest.fixture(scope='module')
def site(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp('cluster')) as cluster:
        cluster.install_kueue_crds()
        cluster.operator_crd = install_crd(cluster, OPERATOR, 'Kueue')
        install_crd(cluster, 'monitoring.coreos.com', 'ServiceMonitor', 'Namespaced')
        yield cluster


@pytest.fixture
def examine(site, doctor):
    """On Red Hat's build, made sound anew. This control plane has no visibility API, which is always the last word."""
    site.apply(*sound())

    def run(*flags, token=None, **files):
        problems = doctor(*flags, kubeconfig=site.kubeconfig(token), **files)
        if problems and problems[-1]['link'] == 'visibility':
            assert 'VisibilityOnDemand' in problems.pop()['fix']
        return problems

    return run


@pytest.mark.servers
class TestOnARealApiServer:
    def test_a_sound_cluster_passes_each_link(self, examine, doctor):
        assert examine('--service-account', RUNNER) == []
        passed = {found['link']: found['detail'] for found in doctor.findings if found['result'] == 'pass'}
        assert set(passed) == {
            'operator',
            'api',
            'access',
            'opt-in',
            'service',
            'monitor',
            'network',
            'lease',
            'check-lease',
        }
        assert passed['service'].endswith(f'{SERVICE} in {HOME}: 1.')
        assert passed['opt-in'].endswith('default queue: team.')

    @pytest.mark.parametrize(
        ('fault', 'link', 'result', 'fix'),
        [
            (pods(ready=False), 'service', 'fail', f'kubectl -n {HOME} get pods'),
            (monitor('metrics'), 'monitor', 'warn', 'Set its port to https'),
            (monitor(stale='label'), 'monitor', 'warn', 'selector'),
            (lease(age=4000), 'lease', 'fail', "check Kueue's pods"),
            (kueue(1), 'operator', 'warn', 'oc describe'),
            (kueue(0), 'operator', 'fail', 'oc describe'),
            (kueue(None, condition('Available', False, 'MissingDependency')), 'operator', 'fail', 'cert-manager'),
            (namespace('team'), 'opt-in', 'warn', 'namespace team kueue.openshift.io/managed=true'),
        ],
    )
    def test_a_wrong_object(self, site, examine, fault, link, result, fix):
        site.apply(fault)
        only(examine(), link, result, fix)

    @pytest.mark.parametrize(
        ('missing', 'link', 'result', 'fix'),
        [
            (service(), 'service', 'fail', 'ServiceMonitor CRD'),
            (policy('kueue-check'), 'network', 'warn', 'assets/deploy/openshift/network-policy.yaml'),
            (kueue(), 'operator', 'warn', 'Create that resource'),
        ],
    )
    def test_a_missing_object(self, site, examine, missing, link, result, fix):
        site.delete(missing)
        only(examine(), link, result, fix)

    def test_a_missing_service_is_no_failure_when_the_metrics_can_be_read(self, site, examine, api):
        site.delete(service())
        only(examine('--endpoint', f'{api.url}/0/metrics'), 'service', 'warn', 'ServiceMonitor CRD')

    @pytest.mark.parametrize('by', ['review', 'trying'])
    @pytest.mark.parametrize('denied', ['watch', 'kueues', 'workloads', *map(str, QueueKind)])
    def test_each_permission_is_named(self, site, examine, by, denied):
        role = manifests('rbac-full.yaml')[0]
        for rule in role['rules']:
            for key in rule.keys() & {'verbs', 'resources'}:
                rule[key] = ['other' if word == denied else word for word in rule[key]]
        site.apply(role)
        token = site.token('datadog', 'datadog-cluster-checks') if by == 'trying' else None
        problems = examine(token=token) if token else examine('--service-account', RUNNER)
        if denied == 'workloads':
            assert problems.pop()['detail'].startswith('May not watch')
        assert denied in only(problems, 'access', 'fail' if denied == 'workloads' else 'warn', 'rbac-full.yaml')

    def test_the_one_forbidden_namespace_is_named(self, site, examine, api):
        site.delete(*manifests('rbac-full.yaml'))
        role = [
            raw | {'metadata': raw['metadata'] | {'namespace': 'team'}} for raw in manifests('rbac-namespaced.yaml')
        ]
        instance = {'openmetrics_endpoint': f'{api.url}/0/metrics', 'workload_events_namespaces': ['team', 'other']}
        with planted(site, *role):
            found = examine('--service-account', RUNNER, config={'instances': [instance]})
        assert 'list workloads in other,' in only(found[:1], 'access', 'fail', 'rbac-namespaced.yaml')

    def test_a_role_bound_to_an_account_that_does_not_exist(self, site, examine):
        site.delete(manifest('v1', 'ServiceAccount', 'datadog-cluster-checks', 'datadog'))
        problems = examine('--service-account', RUNNER)
        assert 'does not exist' in only(problems, 'access', 'fail', 'serviceAccountName')

    def test_an_account_that_may_not_read_the_metrics(self, site, examine):
        role = manifests('rbac-full.yaml')[0]
        site.apply(role | {'rules': [rule for rule in role['rules'] if 'resources' in rule]})
        problems = examine('--service-account', RUNNER)
        assert 'May not get /metrics' in only(problems, 'access', 'warn', 'rbac-full.yaml')

    def test_only_an_administrator_may_ask_about_an_account(self, site, examine):
        token = site.token('datadog', 'datadog-cluster-checks')
        only(examine('--service-account', 'datadog/datadog', token=token), 'api', 'fail', 'administrator')

    @pytest.mark.parametrize('account', ['datadog-cluster-checks', 'datadog-cluster-checks-runner'])
    def test_the_default_install_serves_the_runners_of_helm_and_the_operator(self, site, examine, doctor, account):
        site.apply(manifest('v1', 'ServiceAccount', account, 'datadog'))
        assert examine('--service-account', f'datadog/{account}') == []
        only(doctor.on('check-lease'), 'check-lease', 'pass', '')

    @pytest.mark.parametrize('account', ['datadog', 'datadog-agent'])
    def test_one_more_file_serves_the_node_agents(self, site, examine, doctor, account):
        site.apply(manifest('v1', 'ServiceAccount', account, 'datadog'), *manifests('rbac-node-agents.yaml'))
        assert examine('--service-account', f'datadog/{account}') == []
        only(doctor.on('check-lease'), 'check-lease', 'pass', '')

    @pytest.mark.parametrize(('missing', 'words'), [('Lease', 'does not exist'), ('RoleBinding', 'May not get')])
    def test_a_lease_that_the_agent_cannot_use(self, site, examine, missing, words):
        site.delete(*(raw for raw in manifests('lease.yaml') if raw['kind'] == missing))
        assert words in only(examine('--service-account', RUNNER), 'check-lease', 'warn', 'lease.yaml')

    def test_the_agents_own_credentials_are_tested_without_taking_the_lease(self, site, doctor, api):
        lease, role, _ = manifests('lease.yaml')
        site.apply(*sound())
        before = site.client.get(site.path(lease))
        kubeconfig = site.kubeconfig(site.token(*RUNNER.split('/')))
        instance = {'openmetrics_endpoint': f'{api.url}/0/metrics', 'kube_config_dict': kubeconfig}

        def finding(**options):
            doctor(config={'instances': [instance | options]})
            return doctor.on('check-lease')

        only(finding(lease='datadog/kueue-check'), 'check-lease', 'pass', '')
        only(finding(), 'check-lease', 'skip', 'NAMESPACE/NAME')
        assert 'turns it off' in only(finding(lease=''), 'check-lease', 'skip', '')
        site.apply(role | {'rules': [role['rules'][0] | {'verbs': ['get']}]})
        assert 'May not update' in only(finding(lease='datadog/kueue-check'), 'check-lease', 'warn', 'lease.yaml')
        assert site.client.get(site.path(lease)) == before

    def test_topology_metrics_need_their_own_role(self, site, examine, api):
        config = {'instances': [{'openmetrics_endpoint': f'{api.url}/0/metrics', 'collect_topology_metrics': True}]}
        nodes, pods = examine('--service-account', RUNNER, config=config)
        assert 'list nodes' in only([nodes], 'access', 'warn', 'rbac-topology.yaml')
        assert 'list pods' in only([pods], 'access', 'warn', 'rbac-topology.yaml')
        with planted(site, *manifests('rbac-topology.yaml')):
            assert examine('--service-account', RUNNER, config=config) == []

    def test_a_researcher_has_all_that_is_needed_in_one_namespace(self, site, examine):
        rbac = 'rbac.authorization.k8s.io'
        subjects = [{'kind': 'ServiceAccount', 'name': 'ana', 'namespace': 'team'}]
        queues, jobs = roles = manifests('rbac-researcher.yaml')

        def binding(kind, role, namespace=None):
            reference = {'apiGroup': rbac, 'kind': 'ClusterRole', 'name': role['metadata']['name']}
            return manifest(f'{rbac}/v1', kind, 'ana', namespace, roleRef=reference, subjects=subjects)

        account = manifest('v1', 'ServiceAccount', 'ana', 'team')
        with planted(
            site, account, *roles, binding('ClusterRoleBinding', queues), binding('RoleBinding', jobs, 'team')
        ):
            token = site.token('team', 'ana')
            assert examine('-n', 'team', token=token) == []
            only(examine(token=token)[:1], 'access', 'fail', '-n NAMESPACE')

    def test_a_wrong_token(self, examine):
        only(examine(token=TOKEN), 'api', 'fail', 'wrong or has expired')

    def test_nothing_is_said_of_red_hats_build_elsewhere(self, site, examine, doctor):
        site.delete(site.operator_crd)
        try:
            eventually(lambda: not served_versions(site.client, OPERATOR))
            assert examine() == []
            assert {found['link'] for found in doctor.findings} & {'operator', 'opt-in', 'network'} == set()
        finally:
            eventually(lambda: not site._try(site.path(site.operator_crd)))
            install_crd(site, OPERATOR, 'Kueue')
