import sys
from pathlib import Path

import pytest
from datadog_checks.kueue.cli.backlogs import MOST_QUEUES_ASKED
from datadog_checks.kueue.kube.client import PAGE_SIZE
from datadog_checks.kueue.testing.replay import Replay, read_recording

from ..builders import GPU, cluster_queue, local_queue
from ..kube.fake_visibility import calls, visibility
from .queue_scene import scene_fixture  # noqa: F401


def queues(scene, *arguments):
    return {queue['name']: queue for queue in scene.json('queues', *arguments)['cluster_queues']}


def places(queue):
    return [(job['position'], job['owner']['name']) for job in queue['jobs']]


@pytest.fixture
def shared(scene):
    scene.busy()
    scene.waiting('first', 10800, namespace='other')
    scene.waiting('second')
    scene.waiting('urgent', 60, priority=10)
    return scene


def test_shows_who_waits_in_which_order_and_for_how_long(shared):
    research = queues(shared)['research']
    assert places(research) == [(1, 'urgent'), (2, 'first'), (3, 'second')]
    assert (research['admitted'], research['waiting'], research['oldest_wait_seconds'] // 60) == (2, 3, 180)
    ends = [job['estimate']['high_seconds'] for job in research['jobs']]
    assert ends == sorted(ends)
    [line] = [line.split() for line in shared.text('queues').splitlines() if 'other/first' in line]
    assert line[:3] + line[4:] == ['2', '3h', '0m', 'waiting_for_quota', '1', 'gpu', 'other/first']


def test_quota_that_a_neighbour_borrowed_is_lent_and_not_free(scene):
    borrower = cluster_queue('research', {'h100': 8}, {'h100': 11}, 'all')
    scene.api.add(borrower, cluster_queue('distant', {'h100': 8}, {'h100': 1}, 'all'), plural='clusterqueues')
    rows = [line.split() for line in scene.text('queues').splitlines() if line.startswith(f'  {GPU}')]
    assert rows == [[GPU, 'h100', '8', '1', '0', '3', '4', '4'], [GPU, 'h100', '8', '11', '3', '0', '0', '4']]


def test_a_namespace_lists_its_own_jobs_at_their_places_in_the_whole_queue(shared):
    found = queues(shared, '-n', 'team')
    assert (list(found), places(found['research'])) == (['research'], [(1, 'urgent'), (3, 'second')])


def test_one_cluster_queue_can_be_chosen(shared):
    assert list(queues(shared, '-q', 'distant')) == ['distant']
    assert len(queues(shared, '-q', 'research')['research']['jobs']) == 3
    assert 'Did you mean research?' in shared.error('queues', '-q', 'reserch')


@pytest.mark.parametrize('name', ['Team A', '\udcff', ''])
def test_what_cannot_be_a_namespace_is_refused(scene, name):
    with pytest.raises(SystemExit, match='2'):
        scene.run('queues', '-n', name)


def test_a_long_queue_is_cut_short_in_text_but_not_in_json(scene):
    for number in range(12):
        scene.waiting(str(number))
    assert '2 not listed' in scene.text('queues')
    assert len(queues(scene)['research']['jobs']) == 12
    assert queues(scene, '--top', '0')['research']['jobs_left_out'] == 12


def test_jobs_in_queues_that_do_not_exist_are_shown(scene):
    scene.api.add(local_queue(name='stale', cluster_queue='gone'), plural='localqueues')
    scene.waiting('typo', message="LocalQueue gup doesn't exist", queue='gup')
    found = queues(scene)
    assert places(found[None]) == [(None, 'typo')]
    assert found['gone']['inactive'] == 'It does not exist.'


def test_a_tenant_is_pointed_to_its_namespace_and_sees_what_it_holds(shared):
    shared.tenant()
    assert '--namespace' in shared.error('queues')
    research = queues(shared, '-n', 'team')['research']
    assert places(research) == [(None, 'urgent'), (None, 'second')]
    assert [(row['nominal'], row['used']) for row in research['quota']] == [(None, 2)]


@pytest.mark.parametrize(('code', 'asked'), [(200, MOST_QUEUES_ASKED), (429, 1), (503, 1)])
def test_kueue_is_asked_for_its_order_sparingly(scene, code, asked):
    for name in map(str, range(MOST_QUEUES_ASKED + 5)):
        scene.api.add(local_queue(name=name, cluster_queue=name), plural='localqueues')
        scene.waiting(f'a{name}', queue=name)
        scene.waiting(f'b{name}', queue=name)

    def fault(handler, path, query):
        if code == 200 or not path.endswith('pendingworkloads'):
            return visibility([])(handler, path, query)
        handler.refuse(code)
        return True

    scene.api.fault = fault
    assert places(queues(scene)['0']) == [(1, 'a0'), (2, 'b0')]
    assert len(calls(scene.api)) == asked


def test_a_list_that_fails_midway_is_an_error_and_not_a_short_answer(scene):
    for number in range(PAGE_SIZE + 1):
        scene.waiting(str(number))
    scene.api.fail_with(410, lambda path, query: 'continue' in query)
    assert 'Try again' in scene.error('queues')


def test_a_terminal_gets_progress_and_lines_that_fit(scene, monkeypatch):
    scene.busy()
    for number in range(PAGE_SIZE + 1):
        scene.waiting(f'a-job-with-a-name-that-is-long-enough-to-need-a-line-{number}')
    monkeypatch.setenv('COLUMNS', '80')
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, 'isatty', lambda: True)
    for command in (['queues'], ['why', 'team/a-job-with-a-name-that-is-long-enough-to-need-a-line-9']):
        _, out, err = scene.run(*command)
        assert f'Reading Workloads: {PAGE_SIZE:,} of {PAGE_SIZE + 23:,}' in err
        assert 'team/a-job-with-a-name-that-is-long-enough-to-need-a-line-0\n' in out
        assert max(len(line.removeprefix('\x1b[1m').removesuffix('\x1b[0m')) for line in out.splitlines()) <= 80


@pytest.mark.parametrize('path', sorted(Path(__file__).parents[1].glob('fixtures/v0*/')), ids=lambda path: path.name)
def test_recorded_jobs_get_the_same_answer_from_both_commands(scene, path):
    scene.api.objects.clear()
    ticks = Replay(read_recording(path / 'recording.jsonl.gz'), scene.api).ticks()
    while next(ticks) < 4:
        pass
    jobs = [job for queue in queues(scene).values() for job in queue['jobs']]
    assert {'waiting_for_quota', 'exceeds_max_quota', 'queue_missing'} <= {job['cause'] for job in jobs}
    for job in jobs:
        name = f'{job["namespace"]}/{job["workload"]}'
        wait = scene.json('why', name)['wait']
        assert (wait['cause'], wait['position']) == (job['cause'], job['position'])
        assert job['cause'] in scene.text('why', name)
