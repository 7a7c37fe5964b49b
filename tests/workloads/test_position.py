from datadog_checks.kueue.workloads.position import line
from datadog_checks.kueue.workloads.record import Workload


def job(name, created, cause='waiting_for_quota', **fields):
    return Workload(name, 'team', name, 'gpu', created, cause=cause, **fields)


def order(*jobs, positions=None):
    return ' '.join(workload.name for workload in line(jobs, positions))


def test_priority_comes_before_age():
    assert order(job('low', 1, priority=-1), job('new', 3), job('old', 2), job('high', 4, priority=1)) == (
        'high old new low'
    )


def test_a_preempted_job_keeps_its_place_but_one_that_timed_out_does_not():
    timed_out = job('timed-out', 1, evicted=9, eviction_reason='PodsReadyTimeout')
    preempted = job('preempted', 2, evicted=9, eviction_reason='Preempted')
    assert order(timed_out, preempted, job('other', 5)) == 'preempted other timed-out'


def test_only_jobs_that_the_scheduler_tries_are_in_line():
    out = job('backoff', 1, 'backoff'), job('missing', 1, 'queue_missing'), job('reserved', 1, 'topology', reserved=2)
    assert order(*out, job('too-big', 3, 'exceeds_max_quota')) == 'too-big'


def test_kueues_order_wins_and_an_unlisted_job_keeps_its_place():
    positions = {('team', 'c'): 0, ('team', 'gone'): 1, ('team', 'a'): 2}
    assert order(job('a', 1), job('b', 2), job('c', 3), job('d', 4), positions=positions) == 'c b a d'
