"""What only the admission model can tell: borrowing, limits, flavors, preemption and topology."""

from datadog_checks.kueue.analysis.forecast import NoEstimate
from datadog_checks.kueue.model.causes import Cause
from datadog_checks.kueue.model.nodes import Node, Nodes
from datadog_checks.kueue.model.pod_sets import DomainCount, PodSetAssignment, TopologyMode, TopologyRequest
from datadog_checks.kueue.model.queues import ResourceFlavor, Topology
from datadog_checks.kueue.model.workload import Eviction

from .clusters import GPU, HOUR, NOW, finished, four_running, minutes, queue, results, running, waiting

HOST = 'kubernetes.io/hostname'
# These runs are too old to be expected again as newcomers.
LONG_AGO = 8 * 24 * HOUR


def cohort(own=0, **options):
    return queue(own, cohortName='org', **options), queue(4, 'lender', cohortName='org')


def old_runs():
    return finished(ago=LONG_AGO) + finished(team='lender', ago=LONG_AGO)


def lenders_jobs():
    return four_running(team='lender', created_at=NOW - LONG_AGO)


def test_a_queue_without_quota_borrows_what_another_releases():
    assert minutes(waiting(3), *cohort(), history=old_runs(), holding=lenders_jobs()) == [15, 30, 45]


def test_a_borrowing_limit_holds_jobs_back():
    queues = cohort(limits={'borrowingLimit': '1'})
    assert minutes(waiting(3), *queues, history=old_runs(), holding=lenders_jobs()) == [15, 75, 135]


def test_a_job_that_need_not_borrow_goes_before_an_older_one_that_must():
    line = waiting(created_at=NOW - 2 * LONG_AGO) + waiting(team='lender', created_at=NOW - LONG_AGO)
    assert minutes(line, *cohort(), history=old_runs(), holding=lenders_jobs()) == [30, 15]


def test_quota_that_kueue_saves_for_a_strict_head_is_not_lent():
    queues = queue(0, cohortName='org'), queue(4, 'lender', strict=True, cohortName='org')
    line = waiting(gpus=4, team='lender', created_at=NOW - 2 * LONG_AGO) + waiting(created_at=NOW - LONG_AGO)
    assert minutes(line, *queues, history=old_runs(), holding=lenders_jobs()) == [60, 120]


def test_the_lenders_expected_submissions_delay_a_borrower():
    history = finished(ago=LONG_AGO) + finished(80, every=450, team='lender')
    assert minutes(waiting(), *cohort(), history=history, holding=four_running(team='lender'))[0] > 60


def test_a_queue_with_too_few_runs_uses_those_of_its_cohort():
    history = finished(team='lender', ago=LONG_AGO)
    [estimate] = results(waiting(), *cohort(), history=history, holding=lenders_jobs())
    assert estimate.likely_seconds == 900
    assert estimate.samples == 20


def test_a_job_takes_whichever_flavor_has_room_first_but_never_parts_of_two():
    holding = running(600, 3000) + running(1200, 2400, flavor='b')
    assert minutes(waiting(gpus=2), queue({'a': 2, 'b': 2}, strict=True), holding=holding) == [40]


def test_a_job_preempts_as_soon_as_that_is_enough():
    holding = running(0, 0, priority=0) + running(2700, 600, priority=9)
    preempting = queue(strict=True, preemption={'withinClusterQueue': 'LowerPriority'})
    long_ago = [job._replace(created_at=NOW - LONG_AGO) for job in holding]
    assert minutes(waiting(gpus=3, priority=5), preempting, holding=long_ago) == [15]


def test_a_preempted_job_runs_again_before_those_behind_it():
    line = waiting(gpus=4, priority=5, created_at=NOW - LONG_AGO) + waiting()
    preempting = queue(strict=True, preemption={'withinClusterQueue': 'LowerPriority'})
    assert minutes(line, preempting) == [0, 120]


def test_a_preemptor_waits_only_for_its_victims_to_stop():
    holding = running(600, gpus=4, eviction=Eviction(NOW - 5, reason='Preempted', preempted=True))
    [estimate] = results(waiting(cause=Cause.WAITING_FOR_PREEMPTION), holding=holding)
    assert 0 < estimate.high_seconds < 60


def test_a_job_waits_until_one_node_has_room():
    def on(node, *ages):
        placed = PodSetAssignment(usage=running(0)[0].amounts, levels=(HOST,), domains=(DomainCount((node,), 1),))
        return running(*ages, assignments=(placed,))

    nodes = Nodes({name: Node(name, {HOST: name}, allocatable={GPU: 2000, 'pods': 9000}) for name in ('x', 'y')})
    line = waiting(gpus=2, topology=TopologyRequest(TopologyMode.REQUIRED, HOST))
    objects = queue(strict=True), ResourceFlavor('a', topology='hosts'), Topology('hosts', (HOST,))
    holding = on('x', 2700, 0) + on('y', 1800, 900)
    assert minutes(line, *objects, holding=holding, nodes=nodes) == [45]
    assert minutes(line, *objects, holding=holding) == [30]


def test_no_estimate_where_unseen_jobs_hold_the_quota():
    full = queue()._replace(reserved={(GPU, 'a'): 4000})
    assert minutes(waiting(), full, holding=[], sees_all=False) == [NoEstimate.HELD_OUT_OF_SIGHT]


def test_a_status_that_is_behind_does_not_hold_quota_for_good():
    behind = queue(strict=True)._replace(reserved={(GPU, 'a'): 4000})
    assert minutes(waiting(gpus=4), behind, holding=running(1800, 2700)) == [30]
