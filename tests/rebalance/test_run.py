"""The command as the shipped CronJob runs it: its arguments, its role, a real control plane and a real Prometheus."""

import json
import math
import re
import signal
import subprocess
import sys

import pytest
import yaml
from datadog_checks.kueue.cli.commands import rebalance as command
from datadog_checks.kueue.cli.main import main
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.kube.errors import ApiError
from datadog_checks.kueue.kube.listing import read_list
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.rebalance import apply, read, taints
from datadog_checks.kueue.rebalance.evict import Answer, EvictionReply
from datadog_checks.kueue.rebalance.history import DEFAULT_CONFIGMAP, EvictionHistory
from datadog_checks.kueue.rebalance.planner import impact
from datadog_checks.kueue.sources.detailed_pods import decode_detailed_pod
from datadog_checks.kueue.sources.rebalancer_events import read_rebalancer_evictions

from ..servers.cluster import Cluster
from ..servers.process import HOST, free_port, wait_until
from ..servers.prometheus import recorded_node, recorded_pod
from .objects import budget, job, node, pod, workload

pytestmark = pytest.mark.servers

ACCOUNT = 'kueue-rebalance'
WEB = {'app': 'web'}
NODES = (node('hot', 90), node('cool', 10))


@pytest.fixture(scope='module')
def plane(tmp_path_factory, assets):
    with Cluster(tmp_path_factory.mktemp('cluster'), controllers=['disruption']) as cluster:
        cluster.apply({'apiVersion': 'v1', 'kind': 'Namespace', 'metadata': {'name': 'team'}})
        for name in ('rbac.yaml', 'taint-policy.yaml', 'cronjob.yaml'):
            cluster.apply(*yaml.safe_load_all((assets / name).read_text()))
        yield cluster


class Scene:
    """One test's objects and load, and the command that runs against them."""

    def __init__(self, cluster, monitoring, name, directory, capsys):
        self.cluster, self._monitoring, self._name, self._capsys = cluster, monitoring, name, capsys
        self.made, self.kubeconfig = [], cluster.kubeconfig(cluster.token(ACCOUNT, ACCOUNT))
        (directory / 'kubeconfig').write_text(json.dumps(self.kubeconfig))
        cronjob = cluster.client.get(f'/apis/batch/v1/namespaces/{ACCOUNT}/cronjobs/kueue-rebalance')
        self.template = cronjob['spec']['jobTemplate']['spec']['template']
        shipped = [a for a in self.template['spec']['containers'][0]['args'] if not a.startswith('--prometheus-url')]
        own = {'prometheus-url': monitoring.url, 'kubeconfig': directory / 'kubeconfig', 'cluster-id': name}
        self.arguments = [*shipped, *(f'--{flag}={value}' for flag, value in own.items())]
        # No controller makes replacements here. Most tests are not about replicas, and give each pod none.
        self.arguments += ['--wait=1m', *([] if 'replica' in name else ['--evict-last-replicas'])]

    def add(self, *manifests):
        self.made += manifests
        return self.cluster.apply(*manifests)

    def measure(self, *manifests):
        self.add(*manifests)
        series = (
            recorded_pod(m['metadata']['name'], *m.load, m['metadata']['namespace'])
            if m['kind'] == 'Pod'
            else recorded_node(m['metadata']['name'], *m.load)
            for m in manifests
        )
        self._monitoring.publish(self._name, *series)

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
        pods = read_list(self.cluster.client, '/api/v1/namespaces/team/pods', dict).items
        return [p['metadata']['name'] for p in pods if 'deletionTimestamp' in p['metadata']]

    def events(self):
        return read_list(
            self.cluster.client, '/api/v1/namespaces/team/events', dict, {'fieldSelector': 'reason=Rebalanced'}
        ).items

    def taints(self, name):
        return [taint['key'] for taint in self.cluster.client.get(f'/api/v1/nodes/{name}')['spec'].get('taints', ())]

    def history(self):
        return EvictionHistory(self.cluster.client, DEFAULT_CONFIGMAP)


@pytest.fixture
def scene(plane, monitoring, request, tmp_path, capsys, monkeypatch):
    for module, wait in (
        (impact, '_SCHEDULING_SECONDS'),
        (impact, '_JOB_BACKOFF_SECONDS'),
        (taints, '_PROPAGATION_SECONDS'),
    ):
        monkeypatch.setattr(module, wait, 0)
    scene = Scene(plane, monitoring, request.node.name, tmp_path, capsys)
    yield scene
    plane.delete(*scene.made)
    plane.client.request('DELETE', '/api/v1/namespaces/team/events')
    scene.history().write([])


@pytest.fixture
def before_evicting(monkeypatch):
    """Runs an action once, between the plan and its first eviction."""

    def arrange(action):
        evict = apply.evict

        def first(*arguments):
            monkeypatch.setattr(apply, 'evict', evict)
            action()
            return evict(*arguments)

        monkeypatch.setattr(apply, 'evict', first)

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
    assert scene.report['tainted_nodes'] == ['hot']
    assert scene.evicted() == []
    assert scene.events() == []
    assert scene.history().evictions == []
    assert scene.taints('hot') == []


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
    assert [past.owner_key for past in scene.history().evictions] == ['team/ReplicaSet/spare/uid-spare']
    assert [event['involvedObject']['name'] for event in scene.events()] == ['spare']


def test_a_new_pod_of_the_same_name_is_not_evicted_and_no_other_goes_in_its_place(scene, before_evicting):
    first = pod('db-0', 21)
    scene.measure(*NODES, first, pod('spare', 30))
    before_evicting(lambda: (scene.cluster.delete(first), scene.add(first)))
    assert scene.run('--apply') == scene.evicted() == []
    assert 'replaced' in scene.stays['db-0']


def test_a_failure_in_the_middle_reports_what_was_done_and_keeps_the_cooldown(scene, monkeypatch):
    def forbidden_after_the_first(client, evicted):
        if evicted.name != 'a':
            raise ApiError('Forbidden', '', 403)
        return []

    scene.measure(*NODES, pod('a', 12), pod('b', 11))
    monkeypatch.setattr(apply, 'read_siblings', forbidden_after_the_first)
    assert scene.run('--apply', status=1) == scene.evicted() == ['a']
    assert scene.stays == {'b': 'the run stopped early'}
    assert 'assets/rebalance/rbac.yaml' in scene.report['error']
    assert scene.taints('hot') == []
    assert scene.run('--apply') == []


@pytest.mark.parametrize(('code', 'remembered'), [(429, 0), (504, 1), (0, 1)])
def test_a_failed_eviction_starts_a_cooldown_only_if_it_may_have_happened(scene, before_evicting, code, remembered):
    def fail():
        raise ApiError('Failed', '', code)

    scene.measure(*NODES, pod('a', 12), pod('b', 11))
    before_evicting(fail)
    assert scene.run('--apply', status=1) == scene.evicted() == []
    assert len(scene.history().evictions) == remembered


def test_of_two_runs_at_once_only_one_may_go_on(scene):
    late = scene.history()
    scene.measure(*NODES, pod('busy', 25))
    scene.run('--apply')
    with pytest.raises(Problem, match='Another run'):
        late.write([])


def test_the_history_is_created_where_there_is_none_and_a_broken_one_is_refused(scene):
    state = {'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'namespace': 'team', 'name': 'state'}}
    EvictionHistory(scene.cluster.client, 'team/state').write([])
    assert scene.cluster.client.get(scene.cluster.path(state))['data'] == {'evictions.json': '[]'}
    scene.add(state | {'data': {'evictions.json': '[{"at": "noon"}]'}})
    with pytest.raises(Problem, match='Remove that key'):
        EvictionHistory(scene.cluster.client, 'team/state')


def test_jobs_and_workloads_are_read_from_the_cluster(scene):
    scene.cluster.install_kueue_crds()
    pods = []
    for stored in scene.add(job('fragile', backoffLimit=0), job('gang'), job('sturdy')):
        name = stored['metadata']['name']
        pods.append(pod(name, 25, owner=('Job', name), metadata={'annotations': {'kueue.x-k8s.io/workload': name}}))
        pods[-1]['metadata']['ownerReferences'][0]['uid'] = stored['metadata']['uid']
    workloads = scene.add(workload('gang', 'gang', pods=8), *(workload(n, n) for n in ('sturdy', 'fragile')))
    scene.measure(*NODES, *pods)
    assert scene.run('--apply') == []
    assert 'exits with 0 on SIGTERM' in scene.stays['sturdy']
    assert scene.run('--apply', '--evict-pvc-pods', '--assume-nonzero-exit') == ['sturdy']
    assert 'would fail Job' in scene.stays['fragile']
    assert 'would break a gang' in scene.stays['gang']
    uids = {stored['metadata']['name']: stored['metadata']['uid'] for stored in workloads}
    [told] = read_rebalancer_evictions(scene.cluster.client, 'team', [uids['sturdy']])
    assert (told.pod, told.node) == ('sturdy', 'hot')
    assert read_rebalancer_evictions(scene.cluster.client, 'team', [uids['gang']]) == []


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


def test_the_report_keeps_its_keys(scene):
    scene.measure(*NODES, pod('busy', 25, 2))
    scene.run('--apply')
    assert scene.report == {
        'applied': True,
        'error': None,
        'hot_nodes': [
            {
                'node': 'hot',
                'before': {'cpu': 90, 'memory': 10},
                'after': {'cpu': 65, 'memory': 8},
                'target_reached': True,
            }
        ],
        'ignored_nodes': [],
        'evictions': [
            {
                'namespace': 'team',
                'pod': 'busy',
                'node': 'hot',
                'reason': 'node CPU at 90.0% (threshold 80%, target 70%)',
                'fits_on': 'cool',
                'cpu_cores': 25,
                'memory_bytes': 2 << 30,
                'gpu_seconds': 0,
                'replacement': {'state': 'not_seen', 'pod': None, 'node': None, 'on_hot_node': None},
            }
        ],
        'skipped': [],
        'measured_nodes': 2,
        'tainted_nodes': ['hot'],
        'warnings': [],
    }


def test_a_terminating_namespace_does_not_end_the_run(scene):
    namespace = {'apiVersion': 'v1', 'kind': 'Namespace', 'metadata': {'name': 'closing'}}
    scene.cluster.apply(namespace)
    doomed = [pod(f'doomed-{i}', 21, metadata={'namespace': 'closing'}) for i in range(7)]
    scene.measure(*NODES, *doomed, pod('spare', 30))
    scene.cluster.delete(namespace)
    assert scene.run('--apply') == scene.evicted() == ['spare']
    assert set(scene.stays.values()) == {'its namespace is being deleted'}


def test_a_pod_that_cannot_be_decoded_does_not_end_the_run(scene, monkeypatch):
    def decode(raw):
        return decode_detailed_pod(raw | {'spec': None} if raw['metadata']['name'] == 'odd' else raw)

    monkeypatch.setattr(read, 'decode_detailed_pod', decode)
    scene.measure(*NODES, pod('odd', 21), pod('spare', 30))
    assert scene.run('--apply') == ['spare']
    assert scene.report['warnings'] == ['These pods could not be decoded and were left out: team/odd.']


def test_an_event_that_cannot_be_written_does_not_end_the_run(scene, monkeypatch):
    def forbidden(*_):
        raise ApiError('Over quota', '', 403)

    scene.measure(*NODES, pod('a', 12), pod('b', 11))
    monkeypatch.setattr(apply, 'record_event', forbidden)
    assert scene.run('--apply') == ['a', 'b']
    assert scene.report['warnings'][0] == 'The eviction of team/a has no Event. Over quota.'


@pytest.mark.parametrize(('answer', 'evictions'), [(Answer.MIGRATING, ['a']), (Answer.UNCONFIRMED, [])])
def test_a_429_after_which_the_pod_may_move_counts_against_the_limits(scene, monkeypatch, answer, evictions):
    asked = []
    monkeypatch.setattr(
        apply, 'evict', lambda _, evicted: asked.append(evicted.name) or EvictionReply(answer, 'put off')
    )
    scene.measure(*NODES, pod('a', 12), pod('b', 11), pod('c', 5))
    assert scene.run('--apply', '--max-per-run=1') == evictions
    assert scene.run('--apply') == []
    assert asked == ['a']


def test_a_run_whose_every_eviction_fails_is_an_error(scene, monkeypatch):
    monkeypatch.setattr(
        apply, 'evict', lambda *_: EvictionReply(Answer.REFUSED, 'failed', ApiError('Forbidden', '', 403))
    )
    scene.measure(*NODES, *(pod(f'p{i}', 21) for i in range(6)))
    assert scene.run('--apply', status=1) == []
    assert sorted(scene.stays.values()) == ['5 evictions from this node were refused', *['failed'] * 5]


def test_a_replica_stays_if_the_other_one_has_failed_since_the_plan(scene, monkeypatch):
    other = pod('web-b', 1, on='cool', owner=('ReplicaSet', 'web'))
    scene.measure(*NODES, pod('web-a', 25, owner=('ReplicaSet', 'web')), other)
    assert scene.run() == ['web-a']
    monkeypatch.setattr(taints.SteeringTaints, 'keep_on', lambda *_: scene.cluster.delete(other))
    assert scene.run('--apply') == scene.evicted() == []
    assert 'no other replica is ready' in scene.stays['web-a']


def test_a_pod_stays_if_it_has_opted_out_since_the_plan(scene, monkeypatch):
    scene.measure(*NODES, pod('busy', 25))
    opted_out = pod('busy', 25, metadata={'annotations': {'karpenter.sh/do-not-disrupt': 'true'}})
    monkeypatch.setattr(taints.SteeringTaints, 'keep_on', lambda *_: scene.cluster.apply(opted_out))
    assert scene.run('--apply') == scene.evicted() == []
    assert scene.stays == {'busy': 'opted out with karpenter.sh/do-not-disrupt'}


def test_a_pod_stays_if_its_job_has_used_its_last_retry_since_the_plan(scene, monkeypatch):
    [stored] = scene.add(job('train', backoffLimit=1, parallelism=2))
    worker = pod('worker', 25, owner=('Job', 'train'))
    worker['metadata']['ownerReferences'][0]['uid'] = stored['metadata']['uid']
    scene.measure(*NODES, worker)
    assert scene.run('--assume-nonzero-exit') == ['worker']
    failed = job('train', backoffLimit=1, parallelism=2, status={'failed': 1})
    monkeypatch.setattr(taints.SteeringTaints, 'keep_on', lambda *_: scene.cluster.apply(failed))
    assert scene.run('--apply', '--assume-nonzero-exit') == scene.evicted() == []
    assert 'backoffLimit leaves no retry' in scene.stays['worker']


@pytest.mark.parametrize(
    ('lands_on', 'told', 'evictions'),
    [('cool', 'cool, as a2', ['a', 'b']), ('hot', 'hot (hot), as a2', ['a']), (None, 'no node yet, as a2', ['a'])],
)
def test_each_eviction_says_where_the_pod_went_and_a_miss_stops_the_run(
    scene, before_evicting, lands_on, told, evictions
):
    scene.measure(*NODES, pod('a', 12), pod('b', 11))
    before_evicting(lambda: scene.add(pod('a2', 12, on=lands_on, owner=('ReplicaSet', 'a')) | {'status': None}))
    assert told in scene.output('--apply').out
    assert scene.evicted() == evictions


@pytest.mark.parametrize('ending', [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_taint_is_removed_after_a_stop_or_by_the_run_after_a_crash(scene, ending):
    scene.measure(node('hot', 90, taints=[{'key': 'own', 'effect': 'NoSchedule'}]), NODES[1], pod('busy', 25))
    arguments = [sys.executable, '-m', 'datadog_checks.kueue', *scene.arguments, '--apply']
    # It waits for a replacement that never comes. If the tests run under nohup, it must not inherit that.
    with subprocess.Popen(arguments, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        wait_until(scene.evicted, 'the eviction')
        assert scene.taints('hot') == ['own', 'kueue-rebalance/avoid']
        process.send_signal(ending)
    if ending == signal.SIGKILL:
        assert 'kueue-rebalance/avoid is still on hot' in scene.output().out
        scene.output('--apply', f'--prometheus-url=http://{HOST}:{free_port()}', status=1)
    assert scene.taints('hot') == ['own']


def test_a_refused_taint_makes_the_run_rely_on_the_prediction_alone(scene, monkeypatch):
    def refuse(self, name, wanted):
        if wanted:
            raise ApiError('Denied by policy', '', 422)

    monkeypatch.setattr(taints.SteeringTaints, '_patch', refuse)
    scene.measure(*NODES, pod('busy', 25), pod('filler', 0, on='cool', requests={'cpu': '50'}))
    assert scene.run('--apply') == []
    assert 'may put it back on this node' in scene.stays['busy']
    assert scene.report['warnings'] == ['The run went on without taints. Denied by policy.']


def test_a_node_selector_that_matches_nothing_is_an_error(scene):
    scene.add(*NODES)
    assert 'No node matches --node-selector' in scene.output('--node-selector=pool=gpu', status=1).err


@pytest.mark.parametrize(
    'patch',
    [
        {'metadata': {'labels': {'pool': 'gpu'}}},
        {'spec': {'unschedulable': True}},
        {'spec': {'taints': [{'key': 'kueue-rebalance/avoid', 'effect': 'NoExecute'}]}},
    ],
)
def test_the_shipped_policy_lets_the_role_change_nothing_else_of_a_node(scene, patch):
    scene.add(NODES[0])
    client = Client(credentials.from_dict(scene.kubeconfig))

    def refusal():  # The API server takes a moment to load a new policy.
        try:
            client.request('PATCH', '/api/v1/nodes/hot', {'dryRun': 'All'}, patch, 'application/merge-patch+json')
        except ApiError as error:
            return error.cause

    assert 'nothing but its own PreferNoSchedule taint' in wait_until(refusal, 'a refusal', seconds=20)
