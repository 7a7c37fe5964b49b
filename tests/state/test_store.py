"""Odd things that Kueue and Kubernetes do to a Workload."""

import pytest
from datadog_checks.kueue.model.workload import TIME_LIMIT_REASON

from ..builders import Life, stamp
from .follower import Follower

T = 1_800_000_000
COPY = {'kueue.x-k8s.io/multikueue-origin': 'manager'}


def test_a_job_whose_finish_is_erased_holds_quota_again_and_finishes_once():
    job = Life('a', T, gpus=8)
    follower = Follower(T, [job.wait(T)]).watch(T + 1, job.finish(T + 1)).run(T + 1).restart()
    job.status['conditions'].remove(job.condition('Finished'))
    follower.watch(T + 2, job.admit(T + 2)).run(T + 10)
    assert follower.gauge('workload.held_resources') == 8
    follower.watch(T + 12, job.finish(T + 12)).run(T + 20)
    assert follower.kinds == ['finished', 'quota_reserved', 'admitted']
    assert [transition.position for transition in follower.transitions] == [0, 1, 2]
    assert follower.count('workload.held_time') == 8 * 10


def test_an_orphaned_variant_becomes_a_job_and_nothing_goes_below_zero():
    parent = Life('a', T, gpus=4)
    variant = Life('v', T, gpus=4, ownerReferences=[{'kind': 'Workload', 'name': 'job-a', 'uid': parent.uid}])
    follower = Follower(T, [variant.admit(T), parent.admit(T)])
    variant.metadata['ownerReferences'] = []
    follower.watch(T + 5, variant.write(T + 5)).watch(T + 5, parent.raw, deleted=True).run(T + 10)
    assert follower.gauge('workload.held_resources') == 4
    follower.watch(T + 10, variant.raw, deleted=True).run(T + 20)
    assert follower.gauge('workload.held_resources') == 0
    assert follower.count('workload.held_time') == 4 * 10


def test_a_job_that_vanished_in_a_gap_is_not_said_to_have_been_deleted():
    [event] = Follower(T, [Life('a', T).admit(T)]).run(T + 5).relist(T + 60).run(T + 60).events
    assert 'kueue_outcome:unknown' in event.tags
    assert event.title.endswith('vanished')
    assert 'may have finished' in event.text


@pytest.mark.parametrize('arrives_at', [T + 10, None])
def test_a_workload_that_a_finalizer_kept_held_its_quota_until_it_was_removed(arrives_at):
    job, other = Life('a', T, gpus=8), Life('b', T + 10)
    follower = Follower(T, [job.admit(T)])
    job.metadata['deletionTimestamp'] = stamp(T + 2)
    follower.watch(arrives_at and T + 2, job.write(T + 2), now=T + 15).watch(arrives_at, other.created, now=T + 15)
    follower.watch(arrives_at, job.raw, deleted=True, now=T + 15).run(T + 15)
    assert follower.count('workload.held_time') == 8 * 10


@pytest.mark.parametrize(('marked_arrives', 'removal_arrives', 'held'), [(2, 10, 10), (14, 14, 2)])
def test_a_removal_is_dated_by_how_long_after_its_mark_it_arrives(marked_arrives, removal_arrives, held):
    job = Life('a', T - 60, gpus=8)
    follower = Follower(T, [job.admit(T - 60)])
    job.raw['metadata']['deletionTimestamp'] = stamp(T + 2)  # This write leaves managedFields as they are.
    follower.watch(T + marked_arrives, job.raw).watch(T + removal_arrives, job.raw, deleted=True).run(T + 15)
    assert follower.count('workload.held_time') == 8 * held


def test_the_last_event_tells_the_whole_story():
    job = Life('a', T, gpus=8)
    follower = Follower(T)
    steps = (job.wait, job.admit, job.preempt, job.release, job.admit, job.finish)
    for step, minute in zip(steps, (0, 10, 40, 40, 45, 105), strict=True):
        follower.watch(T + 60 * minute, step(T + 60 * minute)).run(T + 60 * minute).restart()
    text = follower.events[-1].text
    assert 'Ran for 1h 30m. Made 2 attempts, and waited 15m 0s in all.' in text
    assert 'Held 12.00 GPU-hours, of which 4.00 were interrupted.' in text


def test_time_spent_deactivated_is_not_told_as_waiting():
    job = Life('a', T)
    follower = Follower(T).watch(T, job.wait(T)).watch(T + 10, job.evict(T + 10, 'Deactivated')).run(T + 10)
    job.spec['active'] = True
    follower.watch(T + 5000, job.write(T + 5000)).watch(T + 5005, job.raw, deleted=True).run(T + 5005)
    assert 'Waited 15s in all, and never ran.' in follower.events[-1].text


@pytest.mark.parametrize('across_a_gap', [False, True])
@pytest.mark.parametrize('earlier_run', [100, 900])
def test_a_run_cut_by_its_time_limit_counts_whole(across_a_gap, earlier_run):
    job = Life('a', T - 2000, gpus=2)
    job.admit(T - 1000 - earlier_run)
    job.preempt(T - 1000)
    job.release(T - 1000)
    follower = Follower(T, [job.admit(T)])
    del job.status['accumulatedPastExecutionTimeSeconds']  # Kueue clears it first.
    writes = [job.evict(T + 500, TIME_LIMIT_REASON), job.release(T + 500)]
    follower.relist(T + 600, writes[-1]) if across_a_gap else follower.watch(T + 500, *writes)
    follower.run(T + 600)
    assert follower.count('workload.interrupted_time') == 2 * 500
    assert follower.count('workload.held_time') == 2 * 500
    assert 'Made 2 attempts' in follower.events[-1].text


def test_the_message_of_a_check_that_refused_reaches_the_event():
    job = Life('a', T)
    job.status['admissionChecks'] = [{'name': 'capacity', 'state': 'Retry', 'message': 'The zone is out of H100s'}]
    follower = Follower(T, [job.reserve(T)])
    job.status['admissionChecks'] = [{'name': 'capacity', 'state': 'Pending', 'message': 'Reset to Pending'}]
    follower.watch(T + 1, job.evict(T + 1, 'AdmissionCheck', 'At least one admission check is false')).run(T + 1)
    assert 'AdmissionCheck capacity said Retry: The zone is out of H100s' in follower.events[-1].text


def test_a_copy_that_lost_the_race_ends_in_silence_and_the_winner_does_not():
    loser, winner = Life('a', T, labels=COPY), Life('b', T, labels=COPY)
    follower = Follower(T, [loser.wait(T), winner.admit(T)]).watch(T + 1, loser.raw, winner.raw, deleted=True)
    [event] = follower.run(T + 1).events
    assert event.uid == winner.uid
    assert 'kueue_origin:manager' in event.tags


@pytest.mark.parametrize('manager_admits', [False, True])
@pytest.mark.parametrize('across_a_gap', [False, True])
def test_a_manager_bills_a_job_only_once_a_worker_has_it(manager_admits, across_a_gap):
    job = Life('a', T, gpus=8)
    job.status |= {'admissionChecks': [{'name': 'fanout', 'state': 'Pending'}], 'nominatedClusterNames': ['north']}
    follower = Follower(T).watch(T, job.reserve(T)).run(T + 100)
    del job.status['nominatedClusterNames']
    job.status['clusterName'] = 'north'
    taken = job.admit(T + 110) if manager_admits else job.write(T + 110)
    follower.relist(T + 115, taken) if across_a_gap else follower.watch(T + 110, taken)
    follower.run(T + 115).watch(T + 130, job.finish(T + 130)).run(T + 130)
    assert follower.count_by('workload.held_time', 'kueue_cluster') == {'north': 8 * 20}
    assert follower.count('workload.ended_time') == 8 * 20
    assert follower.count('workload.waiting_time') == 8 * 110
