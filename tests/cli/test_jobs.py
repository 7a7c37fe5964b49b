import json
import subprocess
import sys

import pytest
from datadog_checks.kueue.cli.job_pods import MOST_NAMESPACES

from .job_scene import NO_NODE, READY, UNSCHEDULABLE, add_pod, add_starting
from .queue_scene import TOO_BIG, scene_fixture  # noqa: F401
from .test_watch import read_until


def add_running(scene, name, **options):
    life = add_starting(scene, name, **options)
    scene.api.add(life.ready(scene.now - 200))
    return life


def names(scene, *arguments):
    return [job['owner']['name'] for job in scene.json('jobs', *arguments)['jobs']]


def only_job(scene):
    [job] = scene.json('jobs')['jobs']
    return job


@pytest.fixture
def mixed(scene):
    add_running(scene, 'running', labels={'user': 'ana'})
    scene.waiting('queued', 7200, namespace='other', labels={'user': 'bo'})
    scene.waiting('huge', 60, TOO_BIG, gpus=64, namespace='far')
    add_pod(scene, 'nowhere-0', UNSCHEDULABLE, of=add_starting(scene, 'nowhere'))
    scene.api.add(scene.life('done').finish(scene.now))
    return scene


def test_stuck_jobs_come_first_and_finished_ones_are_left_out(mixed):
    jobs = mixed.json('jobs')['jobs']
    assert [job['workload'] for job in jobs] == ['job-nowhere', 'job-huge', 'job-queued', 'job-running']
    assert [job['state'] for job in jobs] == ['starting', 'waiting', 'waiting', 'running']
    assert [job['stuck'] for job in jobs] == [True, True, False, False]
    text = mixed.text('jobs')
    assert '4 jobs: 2 waiting, 1 starting, 1 running. 2 are stuck' in text
    assert f'1 pod is unschedulable: {NO_NODE}' in text


@pytest.mark.parametrize(
    ('arguments', 'expected'),
    [
        (['-n', 'team'], ['nowhere', 'running']),
        (['-q', 'distant'], ['huge']),
        (['-q', 'gpu', '--state', 'running'], ['running']),
        (['--state', 'Starting,running'], ['nowhere', 'running']),
        (['--state', 'starting', '--state', 'running'], ['nowhere', 'running']),
        (['--stuck'], ['nowhere', 'huge']),
        (['-l', 'user=ana'], ['running']),
        (['-l', 'user,user!=ana'], ['queued']),
        (['-l', 'user in (ana, bo)', '-l', '!team'], ['queued', 'running']),
        (['-l', 'user=nobody'], []),
    ],
)
def test_filters(mixed, arguments, expected):
    assert names(mixed, *arguments) == expected


@pytest.mark.parametrize('arguments', [['--state', 'pending'], ['-l', 'user=a b'], ['-l', ''], ['-l', 'a in (b']])
def test_a_malformed_filter_is_refused(scene, capsys, arguments):
    with pytest.raises(SystemExit):
        scene.run('jobs', *arguments)
    assert 'is not' in capsys.readouterr().err


def test_an_unknown_queue_is_an_error(scene):
    assert 'Did you mean research?' in scene.error('jobs', '-q', 'reserch')


def test_a_tenant_lists_its_own_namespace(mixed):
    mixed.tenant()
    assert names(mixed, '-n', 'team') == ['nowhere', 'running']
    assert '--namespace' in mixed.error('jobs')


@pytest.mark.parametrize(('age', 'stuck'), [(30, False), (900, True)])
def test_a_slow_start_is_stuck_only_after_a_while(scene, age, stuck):
    add_pod(scene, 'mine-0', {'phase': 'Pending'}, of=add_starting(scene, 'mine', age), age=age)
    assert only_job(scene)['stuck'] is stuck


@pytest.mark.parametrize(('status', 'stuck'), [(READY, False), (UNSCHEDULABLE, True)])
def test_without_readiness_reports_the_pods_decide(scene, status, stuck):
    life = scene.life('mine', 7200)
    scene.api.add(life.admit(scene.now - 7200))
    add_pod(scene, 'mine-0', status, of=life)
    assert only_job(scene)['stuck'] is stuck


def test_a_job_that_loops_through_evictions_is_stuck(scene):
    life = scene.life('mine', 3000)
    for age in (2000, 1000, 10):
        life.admit(scene.now - age - 300)
        life.evict(scene.now - age)
        scene.api.add(life.release(scene.now - age))
    assert only_job(scene)['detail'] == 'evicted 3 times, mostly by PodsReadyTimeout'


@pytest.mark.parametrize(('reason', 'stuck'), [('Deactivated', False), ('DeactivatedDueToAdmissionCheck', True)])
def test_only_kueues_own_deactivation_is_stuck(scene, reason, stuck):
    scene.api.add(scene.life('mine').evict(scene.now, reason, 'The workload is deactivated'))
    assert only_job(scene)['stuck'] is stuck


def test_jobs_behind_a_head_that_can_never_start_are_stuck(scene):
    scene.research(strategy='StrictFIFO')
    scene.waiting('huge', 900, TOO_BIG, gpus=64)
    scene.waiting('mine')
    assert scene.json('jobs', '--stuck')['jobs'][1]['detail'] == 'behind team/huge, which can never start'


def test_the_lists_of_pods_are_bounded_and_still_find_pending_ones(scene):
    for number in range(MOST_NAMESPACES + 5):
        add_pod(scene, f'p{number}', UNSCHEDULABLE, of=add_starting(scene, 'mine', namespace=f'ns-{number}'))
    assert len(names(scene, '--stuck')) == MOST_NAMESPACES + 5
    assert scene.api.count('/pods') == MOST_NAMESPACES + 1


def test_pods_are_not_read_when_every_job_is_ready(scene):
    add_running(scene, 'mine')
    assert only_job(scene)['state'] == 'running'
    assert scene.api.count('/pods') == 0


def test_watching_follows_a_job_until_it_is_stuck(scene):
    scene.waiting('mine')
    command = [sys.executable, '-m', 'datadog_checks.kueue', 'jobs', '-w', '--json', '--kubeconfig', scene.kubeconfig]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            [before] = json.loads(read_until(process.stdout.fileno(), '\n}\n'))['jobs']
            scene.waiting('mine', message=TOO_BIG, gpus=64)
            [after] = json.loads(read_until(process.stdout.fileno(), '\n}\n'))['jobs']
        finally:
            process.kill()
    assert not before['stuck']
    assert after['stuck']
