import pytest
from datadog_checks.kueue.model.load import Load
from datadog_checks.kueue.model.selectors import Requirement
from datadog_checks.kueue.rebalance.planner.snapshot import PastEviction

from ..objects import NOW, Planned, budget, node, pod, relieve

WEB = {'app': 'web'}


def sized(*sizes, **traits):
    return [pod(f'p{size}', size, **traits) for size in sizes]


@pytest.mark.parametrize(('cpu', 'memory', 'hot'), [(79.9, 79.9, False), (80, 10, True), (10, 80, True)])
def test_reaching_either_threshold_makes_a_node_hot(cpu, memory, hot):
    assert bool(Planned(node('hot', cpu, memory), node('cool', 10), pod('p', 10, 10)).moves) == hot


def test_the_smallest_pod_that_is_enough_goes_and_no_other():
    planned = relieve(*sized(3, 8, 19, 20, 35))
    assert list(planned.moves) == ['p20']
    [hot] = planned.nodes
    assert hot.before == Load(90, 10)
    assert hot.after == Load(70, 9)
    assert hot.target_reached
    assert set(planned.stays.values()) == {'not needed to reach the target'}


def test_a_resource_under_its_threshold_is_not_brought_to_its_target():
    planned = Planned(node('hot', 90, 79), node('cool', 10), pod('busy', 20, 0), pod('large', 0, 30))
    assert list(planned.moves) == ['busy']


def test_one_pod_that_relieves_both_resources_beats_two():
    pods = pod('busy', 40, 0), pod('large', 0, 40), pod('both', 20, 20)
    assert list(Planned(node('hot', 90, 90), node('cool', 10), *pods).moves) == ['both']


def test_several_low_pods_go_before_one_high_one():
    assert set(relieve(*sized(6, 7, 8), pod('high', 25, priority=1)).moves) == {'p6', 'p7', 'p8'}


def test_low_pods_are_spared_when_a_high_one_must_go_anyway():
    assert list(relieve(*sized(6, 7), pod('high', 25, priority=1)).moves) == ['high']


def test_a_limit_is_no_reason_to_evict_a_higher_priority():
    planned = relieve(*sized(6, 7, 8), pod('high', 25, priority=1), max_per_node=2)
    assert set(planned.moves) == {'p7', 'p8'}
    assert planned.stays['p6'] == 'the limit of 2 evictions per node is reached'


def test_two_plain_pods_go_before_hours_of_gpu_work():
    training = pod('training', 25, requests={'nvidia.com/gpu': '1'})
    planned = relieve(node('gpu', 10, allocatable={'nvidia.com/gpu': '8'}), training, *sized(10, 11))
    assert set(planned.moves) == {'p10', 'p11'}


def test_two_smaller_pods_go_when_the_largest_would_leave_no_room():
    assert set(Planned(node('hot', 90), node('cool', 57), *sized(10, 11, 18)).moves) == {'p10', 'p11'}


def test_an_unreachable_target_takes_what_helps_and_spares_idle_pods():
    planned = relieve(pod('busy', 12), pod('idle', 0.01), pod('agent', 70, owner=('DaemonSet', 'agent')))
    assert list(planned.moves) == ['busy']
    assert planned.stays['idle'] == 'uses too little to help'
    assert not planned.nodes[0].target_reached


def test_the_load_of_a_terminating_pod_is_already_leaving():
    dying = pod('dying', 15, metadata={'deletionTimestamp': 'soon'})
    assert list(relieve(dying, *sized(5, 20)).moves) == ['p5']


def test_the_hottest_node_gets_the_evictions_of_a_limited_run():
    planned = relieve(node('hotter', 95), pod('a', 25), pod('b', 25, on='hotter'), max_per_run=1)
    assert list(planned.moves) == ['b']
    assert planned.stays == {'a': 'the limit of 1 evictions per run is reached'}


def test_nothing_leaves_a_node_that_is_not_ready():
    planned = Planned(node('hot', 90, ready='Unknown'), node('cool', 10), pod('p', 25))
    assert planned.stays == {'p': 'the node is not Ready'}


def test_a_budget_is_shared_by_all_victims_and_others_make_up_for_it():
    planned = relieve(budget('web', WEB, allowed=1), *sized(11, 12, labels=WEB), *sized(4, 5))
    assert len(planned.moves.keys() & {'p11', 'p12'}) == 1
    assert planned.nodes[0].target_reached


def test_a_budget_that_is_out_of_date_allows_nothing():
    edited = budget('web', WEB, allowed=5)
    edited['metadata']['generation'] = 2
    assert relieve(edited, pod('p', 25, labels=WEB)).stays == {'p': 'PodDisruptionBudget web allows no more'}


def test_a_pod_under_two_budgets_stays():
    budgets = budget('web', WEB, allowed=5), budget('all', {}, allowed=5)
    assert 'several' in relieve(*budgets, pod('p', 25, labels=WEB)).stays['p']


@pytest.mark.parametrize(
    ('move', 'lasts', 'reason'),
    [
        ({'owner_key': 'team/ReplicaSet/p/uid-p'}, 1800, 'same owner'),
        ({'source': 'uid-hot'}, 600, 'settling'),
        ({'destination': 'uid-cool'}, 600, 'to the threshold'),
    ],
)
def test_an_earlier_eviction_holds_things_still_for_a_time(move, lasts, reason):
    def after(age):
        return relieve(pod('p', 25), history=[PastEviction(NOW - age, '', '', '', 50, 0)._replace(**move)])

    assert reason in after(lasts - 1).stays['p']
    assert after(lasts).moves == {'p': 'cool'}


@pytest.mark.parametrize(('cores', 'goes'), [(1, False), (10, True)])
def test_hours_of_gpu_work_are_not_lost_for_a_sliver_of_an_unreachable_target(cores, goes):
    training = pod('training', cores, requests={'nvidia.com/gpu': '8'})
    planned = relieve(node('gpu', 10, allocatable={'nvidia.com/gpu': '8'}), training, pod('plain', 1))
    assert set(planned.moves) == ({'plain', 'training'} if goes else {'plain'})
    assert goes or planned.stays['training'] == 'uses too little to be worth the GPU time that it would lose'


def test_a_limited_run_spends_its_evictions_on_cooling_the_node():
    crumbs = [pod(f'crumb{i}', 1) for i in range(5)]
    planned = relieve(*crumbs, pod('large', 9, priority=1))  # not enough for the target, even all together
    assert planned.nodes[0].after.cpu == 77
    assert 'large' in planned.moves


def test_a_limited_run_cools_both_resources():
    large = [pod(f'large{i}', 0, 3) for i in range(4)]
    planned = Planned(node('hot', 98, 81), node('cool', 10), *large, *sized(4.1, 4.2, 5, 6, memory=0))
    assert max(planned.nodes[0].after) < 80


@pytest.mark.parametrize('status', [{'conditions': []}, {'startTime': '2026-01-01T01:58:30Z'}])
def test_a_settled_pod_goes_before_a_smaller_one_that_is_starting(status):
    starting = pod('starting', 21)
    starting['status'] |= status
    assert list(relieve(starting, pod('settled', 30)).moves) == ['settled']


def test_a_replicated_pod_goes_before_a_sole_one_even_where_both_may():
    replicas = pod('web-a', 30, owner=('ReplicaSet', 'web')), pod('web-b', 1, on='cool', owner=('ReplicaSet', 'web'))
    assert list(relieve(pod('sole', 21), *replicas, evict_last_replicas=True).moves) == ['web-a']


def test_only_the_selected_pool_is_relieved_or_tainted():
    nodes = node('gpu', 85, labels={'pool': 'gpu'}), node('other', 95), node('cool', 10)
    pods = pod('a', 20, on='gpu'), pod('b', 30, on='other', requests={'cpu': '50'})
    planned = Planned(*nodes, *pods, node_selector=(Requirement('pool', 'In', ('gpu',)),))
    assert [hot.name for hot in planned.nodes] == ['gpu']
    assert planned.evictions['a'].nodes_to_taint == {'gpu'}


def test_the_load_of_a_migrating_virtual_machine_is_already_leaving():
    migrating = {'annotations': {'descheduler.alpha.kubernetes.io/eviction-in-progress': ''}}
    planned = relieve(pod('vm', 25, metadata=migrating), pod('p', 21))
    assert planned.stays == {'vm': 'already migrating', 'p': 'not needed to reach the target'}
