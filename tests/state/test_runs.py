"""How long a job ran and what it used, when records are missed or misdated or its quota is on another cluster."""

import pytest

from ..builders import Life
from .follower import Follower

T = 1_800_000_000


def follow(follower, across_a_gap, now, *writes):
    """Give the follower each (time, write), or only the last one in a list."""
    if across_a_gap:
        follower.relist(now, writes[-1][1])
    else:
        for at, raw in writes:
            follower.watch(at, raw)
    return follower.run(now)


def steps(*timed):
    return [(T + seconds, step(T + seconds)) for seconds, step in timed]


@pytest.mark.parametrize('across_a_gap', [False, True])
@pytest.mark.parametrize('seen_waiting', [False, True])
@pytest.mark.parametrize(('then', 'held', 'waited'), [(None, 100, 300), ('admit', 200, 200), ('finish', 100, 200)])
def test_a_run_that_began_and_ended_in_a_gap_is_held_time_and_no_wait(across_a_gap, seen_waiting, then, held, waited):
    job = Life('a', T, gpus=8)
    follower = Follower(T, [job.wait(T)] if seen_waiting else [])
    writes = steps((0, job.wait), (100, job.admit), (200, job.preempt), (200, job.release))
    writes += steps((300, getattr(job, then))) if then else []
    follow(follower, across_a_gap, T + 400, *writes)
    assert follower.count('workload.held_time') == 8 * held
    assert follower.count('workload.waiting_time') == 8 * waited
    assert follower.count('workload.interrupted_time') == 8 * 100


@pytest.mark.parametrize('across_a_gap', [False, True])
def test_the_wait_between_two_runs_of_a_gap_is_not_held_time(across_a_gap):
    job = Life('a', T, gpus=8)
    follower = Follower(T, [job.admit(T)])
    writes = steps((50, job.preempt), (50, job.release), (300, job.admit), (350, job.preempt), (350, job.release))
    follow(follower, across_a_gap, T + 400, *writes)
    assert follower.count('workload.held_time') == 8 * 100
    assert follower.count('workload.waiting_time') == 8 * 300


@pytest.mark.parametrize('across_a_gap', [False, True])
def test_a_job_that_was_preempted_and_then_cancelled_held_nothing_in_between(across_a_gap):
    job = Life('a', T, gpus=8)
    follower = Follower(T, [job.admit(T)])
    writes = [*steps((50, job.preempt), (50, job.release)), (T + 300, job.finish(T + 300, 'OwnerNotFound'))]
    follow(follower, across_a_gap, T + 400, *writes)
    assert follower.count('workload.held_time') == 8 * 50
    assert follower.count('workload.waiting_time') == 8 * 250


def test_runs_from_before_the_meter_started_are_not_placed_after_its_start():
    job = Life('a', T - 9000, gpus=8)
    steps((-8000, job.admit), (-7000, job.preempt), (-7000, job.release))
    follower = Follower(T).relist(T + 60, job.admit(T + 50)).run(T + 60)
    assert follower.count('workload.held_time') == 8 * 10


def test_the_time_that_pods_took_to_stop_is_not_another_run():
    job = Life('a', T, gpus=8)
    follower = Follower(T, [job.admit(T)])
    writes = steps((100, job.preempt), (130, job.release), (200, job.reserve))
    follow(follower, False, T + 300, *writes, (T + 300, job.finish(T + 300, 'OwnerNotFound')))
    assert follower.count('workload.ended_time') == 0
    assert 'Ran for 1m 40s. Made 1 attempt,' in follower.events[-1].text


@pytest.mark.parametrize(('end', 'metric'), [('finish', 'ended_time'), ('preempt', 'interrupted_time')])
def test_a_controller_whose_clock_runs_ahead_does_not_shorten_a_run(end, metric):
    job, ahead = Life('a', T, gpus=8), 600
    follower = Follower(T, [job.wait(T)]).watch(T + 10, job.admit(T + 10 + ahead))
    follower.watch(T + 30, job.ready(T + 30 + ahead)).run(T + 30).restart()
    assert 'Its pods were ready 20s after admission.' in follower.events[-1].text
    follower.watch(T + 110, getattr(job, end)(T + 110 + ahead)).run(T + 110)
    assert follower.count('workload.held_time') == 8 * 100
    assert follower.count(f'workload.{metric}') == 8 * 100


def test_a_wait_before_a_deactivation_is_told_although_no_condition_flipped():
    job = Life('a', T)
    follower = follow(Follower(T, [job.admit(T)]), False, T + 60, *steps((60, job.preempt), (60, job.release)))
    follower.watch(T + 660, job.evict(T + 660, 'Deactivated')).run(T + 660).restart()
    follower.watch(T + 5000, job.raw, deleted=True).run(T + 5000)
    assert 'waited 10m 0s in all' in follower.events[-1].text


def test_a_job_that_has_been_activated_again_needs_no_person():
    job = Life('a', T)
    follower = Follower(T, [job.admit(T)])
    job.evict(T + 10, 'Deactivated')
    job.release(T + 10)
    job.spec['active'] = True
    [evicted, *_] = follower.relist(T + 60, job.admit(T + 50)).run(T + 60).events
    assert 'Reason: Deactivated' in evicted.text
    assert 'needs a person' not in evicted.text


def test_an_eviction_in_a_gap_belongs_to_the_cluster_queue_that_the_job_left():
    job = Life('a', T, gpus=8)
    follower = Follower(T, [job.admit(T, cluster_queue='old')])
    steps((10, job.preempt), (10, job.release))
    follower.relist(T + 60, job.admit(T + 50, cluster_queue='new')).run(T + 60)
    assert [event.cluster_queue for event in follower.events] == ['old', 'new', 'new']


def test_an_eviction_on_a_manager_names_the_worker_that_ran_the_job():
    job = Life('a', T, gpus=8)
    job.status['clusterName'] = 'north'
    follower = Follower(T, [job.admit(T)])
    del job.status['clusterName']  # The eviction's own write clears it.
    follower.watch(T + 10, job.preempt(T + 10)).run(T + 10)
    assert follower.count_by('workload.interrupted_time', 'kueue_cluster') == {'north': 8 * 10}
    assert 'kueue_cluster:north' in follower.events[-1].tags


def test_a_run_on_a_worker_goes_on_when_the_manager_admits_the_job():
    job = Life('a', T, gpus=8)
    job.status |= {'admissionChecks': [{'name': 'fanout', 'state': 'Pending'}], 'nominatedClusterNames': ['north']}
    follower = Follower(T, [job.reserve(T)])
    job.status |= {'clusterName': 'north', 'nominatedClusterNames': []}
    follow(follower, False, T + 100, *steps((10, job.write), (40, job.admit), (100, job.finish)))
    assert follower.count('workload.held_time') == 8 * 90
    assert follower.count('workload.ended_time') == 8 * 90


def test_a_copy_that_was_admitted_and_still_lost_the_race_ends_in_silence():
    loser = Life('a', T, labels={'kueue.x-k8s.io/multikueue-origin': 'manager'}, ownerReferences=[])
    follower = Follower(T, [loser.admit(T)]).watch(T + 1, loser.raw, deleted=True).run(T + 1)
    assert follower.events == []


@pytest.mark.parametrize('first_seen', ['in a gap before the finish', 'at the finish', 'in the first list'])
def test_a_job_whose_pods_were_all_handed_back_unseen_is_billed_at_its_admitted_size(first_seen):
    job = Life('a', T, gpus=8, pods=4)
    job.admit(T)
    job.status['reclaimablePods'] = [{'name': 'main', 'count': 4}]
    done = job.write(T + 100)
    follower = Follower(T, [done] if first_seen == 'in the first list' else [])
    if first_seen == 'in a gap before the finish':
        follower.relist(T + 100, done).run(T + 100).restart()
    follower.relist(T + 110, job.finish(T + 100)).run(T + 110)
    assert follower.count('workload.ended_time') == 32 * 100
    if first_seen != 'in the first list':
        assert follower.count('workload.held_time') == 32 * 100
        assert all('32 nvidia.com/gpu' in event.text for event in follower.events[:-1])
