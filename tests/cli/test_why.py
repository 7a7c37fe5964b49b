import pytest
from datadog_checks.kueue.sources.outage import LEADER_LEASE

from ..builders import BUSY, GPU, cluster_queue, stamp
from ..kube.fake_visibility import calls, visibility
from .queue_scene import TOO_BIG, scene_fixture  # noqa: F401


def wait(scene, name='team/mine'):
    return scene.json('why', name)['wait']


def test_a_waiting_job_gets_cause_advice_place_and_estimate(scene):
    scene.busy()
    scene.waiting('first', 900, namespace='other')
    scene.waiting('mine')
    answer = wait(scene)
    assert (answer['cause'], answer['position'], answer['order']) == ('waiting_for_quota', 2, 'priority_and_age')
    assert answer['ahead']['asked_for'] == [{'resource': GPU, 'flavor': None, 'amount': 1}]
    assert 1800 < answer['estimate']['low_seconds'] < 2400 < answer['estimate']['high_seconds'] < 3000
    text = scene.text('why', 'team/mine')
    obstacle = f"It needs 1 {GPU} in flavor h100, and its queue can get none now. The queue's jobs hold 2"
    assert answer['shortfalls'] == [{'resource': GPU, 'flavor': 'h100', 'quantity': '4'}]
    assert [job['workload'] for job in answer['holders']['jobs']] == ['job-run--1', 'job-run--2']
    for words in ('Job team/mine is waiting (10m', obstacle, '20 finished', 'other/first'):
        assert words in text
    assert 'hunter2' not in text + scene.text('why', 'team/mine', '--json')


def test_only_namespaces_that_share_the_queue_are_read(scene):
    scene.waiting('mine')
    wait(scene)
    assert [path.split('/')[-2] for path, _ in scene.api.requests if path.endswith('/workloads')] == ['team', 'other']


def test_without_history_there_is_a_place_but_no_estimate(scene):
    scene.waiting('huge', 900, TOO_BIG, gpus=64)
    scene.waiting('mine')
    huge, mine = wait(scene, 'team/huge'), wait(scene)
    assert (huge['position'], huge['estimate'], mine['position'], mine['estimate']) == (1, None, 2, None)
    assert 'cannot start' in huge['no_estimate']
    assert '5 finished runs' in mine['no_estimate']


def test_the_job_that_blocks_a_strict_queue_is_named(scene):
    scene.busy()
    scene.research(strategy='StrictFIFO')
    scene.waiting('huge', 900, TOO_BIG, gpus=64)
    scene.api.add(scene.life('mine').raw)
    assert wait(scene)['no_estimate'].startswith('team/huge can never fit')


def test_kueues_own_order_decides_place_and_estimate(scene):
    scene.busy()
    scene.waiting('older', 900)
    scene.waiting('mine')
    scene.api.fault = visibility([('team', 'job-mine'), ('team', 'job-older')])
    answer = wait(scene)
    assert (answer['position'], answer['order'], answer['ahead']['count']) == (1, 'kueue', 0)
    assert answer['estimate']['high_seconds'] < 1200


def test_a_tenant_gets_its_cause_but_no_guess_at_what_it_cannot_see(scene):
    scene.busy()
    scene.waiting('mine')
    scene.tenant()
    assert f'short of 4 {GPU} in flavor h100' in scene.text('why', 'team/mine')
    answer = wait(scene)
    assert (answer['cause'], answer['position'], answer['estimate']) == ('waiting_for_quota', None, None)
    assert 'may not list Workloads in every namespace' in scene.text('why', 'team/mine')


@pytest.mark.parametrize('unseen', [[], [('other', 'job-first')]])
def test_a_tenant_gets_an_estimate_only_if_kueue_shows_no_unseen_job_ahead(scene, unseen):
    scene.busy()
    scene.waiting('mine')
    scene.tenant(visibility([*unseen, ('team', 'job-mine')]))
    answer = wait(scene)
    assert answer['position'] == 1 + len(unseen)
    assert (answer['estimate'] and answer['estimate']['low_seconds']) == (None if unseen else 0)


def test_the_right_to_list_workloads_is_enough(scene):
    scene.busy()
    scene.waiting('mine')
    scene.api.list_only = True
    answer = scene.json('why', 'team/mine')
    assert (answer['cluster_queue'], answer['wait']['estimate']['samples']) == ('research', 20)


def test_a_job_with_variants_has_their_cause_and_their_best_place(scene):
    parent = scene.life('mine')
    owner = [{'kind': 'Workload', 'name': 'job-mine', 'uid': parent.uid, 'controller': True}]
    scene.api.add(parent.raw)
    scene.waiting('variant', ownerReferences=owner)
    scene.waiting('older', 900)
    scene.api.fault = visibility([('team', 'job-variant'), ('team', 'job-older')])
    for name in ('mine', 'job-mine', 'job-variant'):
        answer = scene.json('why', f'team/{name}')
        assert answer['workload'] == 'job-mine'
        assert (answer['wait']['cause'], answer['wait']['position']) == ('waiting_for_quota', 1)


@pytest.mark.parametrize(
    ('steps', 'state', 'words'),
    [
        ([('admit',)], 'admitted', 'does not report whether'),
        ([('admit',), ('ready', False)], 'starting', 'pods are not ready'),
        ([('admit',), ('ready',)], 'running', f'Holds       1 {GPU} (h100)'),
        ([('reserve',)], 'waiting', 'an admission check has not passed'),
        ([('admit',), ('evict',)], 'evicting', '1 PodsReadyTimeout'),
        ([('admit',), ('evict', 'Deactivated'), ('release',)], 'deactivated', 'spec.active'),
        ([('admit',), ('finish', 'Failed', 'out of memory')], 'finished', 'out of memory'),
    ],
)
def test_a_job_that_is_not_in_line_gets_its_own_answer(scene, steps, state, words):
    life = scene.life('mine')
    scene.api.fail_with(403, lambda path, query: path.endswith('/pods'))
    for number, (step, *arguments) in enumerate(steps):
        scene.api.add(getattr(life, step)(scene.now - 300 + number, *arguments))
    assert scene.json('why', 'team/mine')['state'] == state
    assert words in scene.text('why', 'team/mine')
    assert not calls(scene.api)


@pytest.mark.parametrize(('counted', 'count'), [(True, 2), (False, None)])
def test_evictions_name_the_last_preemptor_and_the_wait_starts_anew(scene, counted, count):
    life, urgent = scene.life('mine', 86400), scene.life('urgent', namespace='other')
    for age in (7200, 300):
        life.admit(scene.now - age - 60)
        life.preempt(scene.now - age, urgent.uid, counted=counted)
        life.release(scene.now - age)
    scene.api.add(life.raw, urgent.admit(scene.now - 300))
    answer = scene.json('why', 'team/mine')
    assert (answer['evictions']['count'], answer['run_seconds'], answer['state_seconds'] // 60) == (count, 120, 5)
    assert 'make room for other/urgent' in scene.text('why', 'team/mine')


def test_of_several_workloads_of_one_job_the_waiting_one_is_explained(scene):
    owner = [{'kind': 'Job', 'name': 'mine', 'uid': 'job'}]
    scene.api.add(scene.life('done', 10, ownerReferences=owner).finish(scene.now))
    scene.waiting('again', ownerReferences=owner)
    answer = scene.json('why', 'team/mine')
    assert (answer['workload'], answer['other_workloads']) == ('job-again', ['job-done'])


def test_kueues_message_stays_text(scene):
    scene.waiting('mine', message='\x1b[2J[bold]one\ntwo')
    assert 'Kueue says   [2J[bold]one two\n' in scene.text('why', 'team/mine')


def test_a_job_that_would_fit_names_the_head_that_it_may_not_pass(scene):
    scene.api.add(
        cluster_queue(quotas={'h100': 4}, reserved={'h100': 2}, strategy='StrictFIFO'), plural='clusterqueues'
    )
    scene.busy()
    scene.waiting('head', 900, gpus=4)
    scene.api.add(scene.life('mine').raw)
    answer = wait(scene)
    assert answer['cause'] == 'blocked_by_head'
    assert answer['blocked_by']['workload'] == 'job-head'
    assert f'It needs 4 {GPU} in flavor h100, and its queue can get only 2 now' in answer['obstacle']


def test_a_parked_twin_says_whose_message_it_quotes(scene):
    scene.busy()
    scene.waiting('first', 900)
    scene.api.add(scene.life('mine').raw)
    assert 'That is about team/first, which is identical.' in scene.text('why', 'team/mine')


def test_a_preemptor_names_the_jobs_that_have_yet_to_stop(scene):
    victim = scene.life('slow', 900, namespace='other', gpus=2)
    victim.admit(scene.now - 900)
    scene.api.add(victim.preempt(scene.now - 60, 'uid-team-mine'))
    scene.waiting('mine', message=f'{BUSY}. Pending the preemption of 1 workload(s)')
    assert 'Preempts    other/slow.' in scene.text('why', 'team/mine')


def test_a_job_that_fits_names_those_that_take_the_quota_first(scene):
    scene.api.add(cluster_queue(quotas={'h100': 2}), plural='clusterqueues')
    scene.api.add(scene.life('first', 900, gpus=2).raw, scene.life('mine').raw)
    answer = wait(scene)
    assert answer['cause'] == 'waiting_for_quota'
    assert 'Kueue tries team/first first' in answer['obstacle']


def test_while_kueue_is_down_that_is_said_first_and_no_start_is_promised(scene):
    scene.busy()
    scene.waiting('mine')
    renewed = stamp(scene.now - 600)
    scene.api.add_lease(
        'kueue-system', LEADER_LEASE, holderIdentity='kueue-0', renewTime=renewed, leaseDurationSeconds=15
    )
    text = scene.text('why', 'team/mine')
    assert text.startswith('Kueue is down')
    assert 'Not before Kueue is back.' in text
    assert scene.text('jobs').startswith('Kueue is down')
