"""The command as the shipped CronJob runs it: its arguments, its role, a real control plane and a real Prometheus."""

import json
import math
import re
import subprocess
import sys

import pytest
import yaml
from datadog_checks.kueue.cli.commands import rebalance as command
from datadog_checks.kueue.cli.main import main
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.kube.errors import ApiError
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.rebalance import run
from datadog_checks.kueue.rebalance.history import DEFAULT_CONFIGMAP, History

from ..servers.cluster import Cluster
from ..servers.process import HOST, free_port, wait_until
from .monitoring import recorded_node, recorded_pod
from .objects import budget, job, node, pod, workload

pytestmark = pytest.mark.servers

ACCOUNT = 'kueue-rebalance'
WEB = {'app': 'web'}
NODES = (node('hot', 90), node('cool', 10))


@pytest.fixture(scope='module')
def plane(tmp_path_factory, assets):
    with Cluster(tmp_path_factory.mktemp('cluster'), controllers=['disruption']) as cluster:
        cluster.apply({'apiVersion': 'v1', 'kind': 'Namespace', 'metadata': {'name': 'team'}})
        for name in ('rbac.yaml', 'cronjob.yaml'):
            cluster.apply(*yaml.safe_load_all((assets / name).read_text()))
        yield cluster


class Scene:
    def __init__(self, cluster, monitoring, name, directory, capsys):
        self.cluster, self._monitoring, self._name, self._capsys = cluster, monitoring, name, capsys
        self.made, self.kubeconfig = [], cluster.kubeconfig(cluster.token(ACCOUNT, ACCOUNT))
        (directory / 'kubeconfig').write_text(json.dumps(self.kubeconfig))
        cronjob = cluster.client.get(f'/apis/batch/v1/namespaces/{ACCOUNT}/cronjobs/kueue-rebalance')
        self.template = cronjob['spec']['jobTemplate']['spec']['template']
        shipped = [a for a in self.template['spec']['containers'][0]['args'] if not a.startswith('--prometheus-url')]
        own = {'prometheus-url': monitoring.url, 'kubeconfig': directory / 'kubeconfig', 'cluster-id': name}
        self.arguments = [*shipped, *(f'--{flag}={value}' for flag, value in own.items())]

    def add(self, *manifests):
        self.made += manifests
        return self.cluster.apply(*manifests)

    def measure(self, *manifests):
        self.add(*manifests)
        series = {'Node': recorded_node, 'Pod': recorded_pod}
        self._monitoring.publish(self._name, *(series[m['kind']](m['metadata']['name'], *m.load) for m in manifests))

    def add_budget(self, **spec):
        [stored] = self.add(budget('web', WEB, **spec))
        path = self.cluster.path(stored)
        wait_until(lambda: self.cluster.client.get(path)['status']['currentHealthy'], 'the disruption controller')

    def output(self, *flags, status=0):
        assert main([*self.arguments, *flags]) == status
        return self._capsys.readouterr()

    def run(self, *flags, status=0):
        self.report = json.loads(self.output('--json', *flags, status=status).out)
        self.stays = {skip['pod']: skip['reason'] for skip in self.report['skipped']}
        return [eviction['pod'] for eviction in self.report['evictions']]

    def evicted(self):
        pods = self.cluster.client.items('/api/v1/namespaces/team/pods')
        return [p['metadata']['name'] for p in pods if 'deletionTimestamp' in p['metadata']]

    def events(self):
        return list(self.cluster.client.items('/api/v1/namespaces/team/events', {'fieldSelector': 'reason=Rebalanced'}))

    def history(self):
        return History(self.cluster.client, DEFAULT_CONFIGMAP)


@pytest.fixture
def scene(plane, monitoring, request, tmp_path, capsys):
    scene = Scene(plane, monitoring, request.node.name, tmp_path, capsys)
    yield scene
    plane.delete(*scene.made)
    plane.client.request('DELETE', '/api/v1/namespaces/team/events')
    scene.history().write([])


@pytest.fixture
def before_evicting(monkeypatch):
    """Runs an action once, between the plan and its first eviction."""

    def arrange(action):
        evict = run.evict

        def first(*arguments):
            monkeypatch.setattr(run, 'evict', evict)
            action()
            return evict(*arguments)

        monkeypatch.setattr(run, 'evict', first)

    return arrange


def test_a_dry_run_shows_the_plan_and_changes_nothing(scene):
    scene.measure(*NODES, pod('busy', 25, 2), pod('small', 5), pod('agent', 30, owner=('DaemonSet', 'agent')))
    lines = [' '.join(line.split()) for line in scene.output().out.splitlines()]
    assert {
        'hot: CPU 90.0% -> 65.0%, memory 10.0% -> 8.0%, target reached',
        'team/busy 25.00 2Gi - cool',
        'team/agent DaemonSet pod',
        'team/small not needed to reach the target',
        '1 of 2 nodes hot. Dry run: add --apply to evict 1 pod.',
    } <= set(lines)
    assert scene.run() == ['busy']
    assert scene.report['skipped'][0] == {'namespace': 'team', 'pod': 'agent', 'node': 'hot', 'reason': 'DaemonSet pod'}
    assert (scene.evicted(), scene.events(), scene.history().moves) == ([], [], [])


def test_apply_evicts_leaves_an_event_and_cools_down_across_processes(scene):
    busy = pod('busy', 25, owner=('ReplicaSet', 'web'))
    scene.measure(*NODES, busy, pod('twin', 30, owner=('ReplicaSet', 'web')), pod('other', 31))
    assert scene.run('--apply') == scene.evicted() == ['busy']
    [event] = scene.events()
    assert event['involvedObject']['uid'] == scene.cluster.client.get(scene.cluster.path(busy))['metadata']['uid']
    assert event['message'] == 'Evicted from hot: node CPU at 90.0% (threshold 80%, target 70%).'

    scene.cluster.delete(busy)
    again = subprocess.check_output(
        [sys.executable, '-m', 'datadog_checks.kueue', *scene.arguments, '--apply'], text=True
    )
    assert 'same owner' in again
    assert 'settling' in again
    assert scene.evicted() == []
    assert scene.run('--apply', '--settle=0') == ['other']


@pytest.mark.parametrize('terminal', [True, False])
def test_names_stay_whole_on_a_terminal_and_lines_when_piped(scene, monkeypatch, terminal):
    name = 'long-' * (9 if terminal else 45) + 'name'
    scene.measure(*NODES, pod('busy', 25), pod(name, 5, owner=('Workflow', 'etl')))
    monkeypatch.setattr('sys.stdout.isatty', lambda: terminal)
    monkeypatch.setenv('COLUMNS', '80')
    lines = re.sub(r'\x1b\[[\d;]*m', '', scene.output().out).splitlines()
    [line] = (line for line in lines if f'team/{name}' in line)
    assert max(map(len, lines)) <= 80 if terminal else line.endswith('may not survive an eviction')


def test_namespaces_may_be_excluded_as_a_list(scene):
    scene.measure(*NODES, pod('busy', 25))
    assert scene.run('--exclude-namespace=payments,team', '--exclude-namespace=other') == []
    assert scene.stays == {'busy': 'excluded namespace'}


def test_a_budget_limits_the_plan(scene):
    scene.measure(*NODES, *(pod(f'web-{i}', 8, labels=WEB) for i in range(3)))
    scene.add_budget(minAvailable=2)
    assert len(scene.run('--apply')) == len(scene.evicted()) == 1
    assert set(scene.stays.values()) == {'PodDisruptionBudget web allows no more'}


def test_when_a_budget_refuses_an_eviction_another_pod_goes(scene, before_evicting):
    scene.measure(*NODES, pod('guarded', 21, labels=WEB), pod('spare', 30))
    before_evicting(lambda: scene.add_budget(minAvailable=1))
    assert scene.run('--apply') == scene.evicted() == ['spare']
    assert scene.stays == {'guarded': 'a PodDisruptionBudget refused its eviction (429)'}
    assert [move.work for move in scene.history().moves] == ['team/ReplicaSet/spare/uid-spare']
    assert [event['involvedObject']['name'] for event in scene.events()] == ['spare']


def test_a_new_pod_of_the_same_name_is_not_evicted_and_no_other_goes_in_its_place(scene, before_evicting):
    first = pod('db-0', 21)
    scene.measure(*NODES, first, pod('spare', 30))
    before_evicting(lambda: (scene.cluster.delete(first), scene.add(first)))
    assert scene.run('--apply') == scene.evicted() == []
    assert 'replaced' in scene.stays['db-0']


def test_a_failure_in_the_middle_reports_what_was_done_and_keeps_the_cooldown(scene, monkeypatch):
    def forbidden(*_):
        raise ApiError('Forbidden', '', 403)

    scene.measure(*NODES, pod('a', 12), pod('b', 11))
    monkeypatch.setattr(run, 'announce', forbidden)
    assert scene.run('--apply', status=1) == scene.evicted() == ['a']
    assert scene.stays == {'b': 'the run stopped early'}
    assert 'assets/rebalance/rbac.yaml' in scene.report['error']
    assert scene.run('--apply') == []


@pytest.mark.parametrize(('code', 'remembered'), [(403, 0), (504, 1), (0, 1)])
def test_a_failed_eviction_starts_a_cooldown_only_if_it_may_have_happened(scene, before_evicting, code, remembered):
    def fail():
        raise ApiError('Failed', '', code)

    scene.measure(*NODES, pod('a', 12), pod('b', 11))
    before_evicting(fail)
    assert scene.run('--apply', status=1) == scene.evicted() == []
    assert len(scene.history().moves) == remembered


def test_of_two_runs_at_once_only_one_may_go_on(scene):
    late = scene.history()
    scene.measure(*NODES, pod('busy', 25))
    scene.run('--apply')
    with pytest.raises(Problem, match='Another run'):
        late.write([])


def test_the_history_is_created_where_there_is_none_and_a_broken_one_is_refused(scene):
    state = {'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'namespace': 'team', 'name': 'state'}}
    History(scene.cluster.client, 'team/state').write([])
    assert scene.cluster.client.get(scene.cluster.path(state))['data'] == {'evictions.json': '[]'}
    scene.add(state | {'data': {'evictions.json': '[{"at": "noon"}]'}})
    with pytest.raises(Problem, match='Remove that key'):
        History(scene.cluster.client, 'team/state')


def test_jobs_and_workloads_are_read_from_the_cluster(scene):
    scene.cluster.install_kueue_crds()
    pods = []
    for stored in scene.add(job('fragile', backoffLimit=0), job('gang'), job('sturdy')):
        name = stored['metadata']['name']
        pods.append(pod(name, 25, owner=('Job', name), metadata={'annotations': {'kueue.x-k8s.io/workload': name}}))
        pods[-1]['metadata']['ownerReferences'][0]['uid'] = stored['metadata']['uid']
    scene.add(workload('gang', 'gang', pods=8), workload('sturdy', 'sturdy'))
    scene.measure(*NODES, *pods)
    assert scene.run('--apply', '--evict-pvc-pods') == ['sturdy']
    assert 'would fail Job' in scene.stays['fragile']
    assert 'would break a gang' in scene.stays['gang']


def test_finished_pods_hold_no_room(scene):
    finished = pod('finished', 0, on='cool', requests={'cpu': '100'})
    finished['status']['phase'] = 'Succeeded'
    scene.measure(*NODES, finished, pod('busy', 25, requests={'cpu': '1'}))
    assert scene.run() == ['busy']


@pytest.mark.parametrize(
    ('loads', 'status', 'reason'),
    [
        ((math.nan, 10, 25), 0, 'Ignored hot: its CPU load is NaN'),
        ((90, math.nan, 25), 0, 'no other node is schedulable and known to be under the threshold'),
        ((90, 10, math.nan), 0, 'its CPU load is NaN'),
        ((math.nan, math.nan, 25), 1, 'No node has a usable load'),
    ],
)
def test_bad_load_evicts_nothing_and_says_why(scene, loads, status, reason):
    scene.measure(node('hot', loads[0]), node('cool', loads[1]), pod('busy', loads[2]))
    assert reason in ''.join(scene.output('--apply', status=status))
    assert scene.evicted() == []


def test_an_interval_outlives_an_unreachable_prometheus(scene, monkeypatch):
    pauses = []

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 2:
            raise KeyboardInterrupt

    scene.add(*NODES)
    monkeypatch.setattr(command.time, 'sleep', sleep)
    output = scene.output('--apply', '--interval=2m', f'--prometheus-url=http://{HOST}:{free_port()}', status=130)
    assert pauses == [120, 120]
    assert output.out.count('Nothing was evicted.') == output.err.count('is unreachable') == 2


def test_the_cronjobs_pod_is_admitted_and_its_role_grants_no_more_than_it_needs(scene):
    scene.add({'apiVersion': 'v1', 'kind': 'Pod', **scene.template, 'metadata': {'name': 'run', 'namespace': ACCOUNT}})
    client = Client(credentials.from_dict(scene.kubeconfig))
    for method, path in (
        ('GET', '/api/v1/secrets'),
        ('GET', '/api/v1/namespaces/kube-system/configmaps'),
        ('DELETE', f'/api/v1/namespaces/{ACCOUNT}/pods/run'),
    ):
        with pytest.raises(ApiError, match='403'):
            client.request(method, path)
