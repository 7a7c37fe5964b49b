from datadog_checks.kueue.analysis.order import in_order
from datadog_checks.kueue.model.amounts import Amount
from datadog_checks.kueue.model.queues import LocalQueue
from datadog_checks.kueue.model.workload import Eviction, Workload


def job(name, created_at, local_queue='gpu', **fields):
    return Workload(name, 'team', name, local_queue, created_at, **fields)


def order(*jobs, **options):
    return ' '.join(workload.name for workload in in_order(jobs, **options))


def test_priority_comes_before_age():
    jobs = job('low', 1, priority=-1), job('new', 3), job('old', 2), job('high', 4, priority=1)
    assert order(*jobs) == 'high old new low'


def test_a_boost_adds_to_the_priority():
    assert order(job('high', 1, priority=5), job('boosted', 2, priority=1, priority_boost=5)) == 'boosted high'


def test_a_preempted_job_keeps_its_place_but_one_that_timed_out_does_not():
    timed_out = job('timed-out', 1, eviction=Eviction(at=9, reason='PodsReadyTimeout'))
    preempted = job('preempted', 2, eviction=Eviction(at=9, reason='Preempted'))
    assert order(timed_out, preempted, job('other', 5)) == 'preempted other timed-out'


def test_with_admission_fair_sharing_the_least_used_local_queue_goes_first():
    used = (Amount('cpu', None, 8000),)
    queues = {
        ('team', 'heavy'): LocalQueue('team', 'heavy', 'shared', consumed=used),
        ('team', 'favoured'): LocalQueue('team', 'favoured', 'shared', weight=4, consumed=used),
    }
    jobs = job('a', 1, 'heavy', priority=9), job('b', 2, 'favoured'), job('c', 3, 'unused')
    assert order(*jobs, by_usage_of=queues) == 'c b a'


def test_kueues_order_wins_and_an_unlisted_job_keeps_its_place():
    positions = {('team', 'c'): 0, ('team', 'gone'): 1, ('team', 'a'): 2}
    assert order(job('a', 1), job('b', 2), job('c', 3), job('d', 4), positions=positions) == 'c b a d'
