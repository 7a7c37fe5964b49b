"""Where the replacement is expected. tests/rebalance/test_scheduler.py holds the same against a real scheduler."""

import pytest

from ..objects import HOSTNAME, Planned, node, pod, relieve

PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution'
WEB = {'app': 'web'}
PUT_BACK = 'the scheduler may put it back on this node'


def filler(on, cores, **traits):
    """A pod that uses nothing, and makes its node less attractive by what it requests."""
    return pod(f'filler-{on}', 0, 0, on=on, requests={'cpu': str(cores)}, priority=2_000_000_000, **traits)


def prefers_node(name):
    term = {'matchExpressions': [{'key': HOSTNAME, 'operator': 'In', 'values': [name]}]}
    return {'affinity': {'nodeAffinity': {PREFERRED: [{'weight': 1, 'preference': term}]}}}


def peers(kind):
    term = {'labelSelector': {'matchLabels': WEB}, 'topologyKey': HOSTNAME}
    return {'affinity': {kind: {PREFERRED: [{'weight': 1, 'podAffinityTerm': term}]}}}


@pytest.mark.parametrize(('on_hot', 'on_cool', 'goes'), [(10, 50, False), (30, 30, False), (50, 10, True)])
def test_without_a_taint_a_pod_goes_only_if_a_cool_node_wins_outright(on_hot, on_cool, goes):
    planned = relieve(pod('p', 25), filler('hot', on_hot), filler('cool', on_cool), may_taint=False)
    assert planned.stays.get('p') == (None if goes else f'{PUT_BACK}, and the role may not taint nodes')


def test_the_pods_own_requests_do_not_keep_it_off_its_node():
    assert PUT_BACK in relieve(pod('p', 25, requests={'cpu': '40'}), filler('cool', 10), may_taint=False).stays['p']


def test_every_node_that_could_not_take_the_load_is_tainted():
    unmeasured = node('unmeasured', 0)
    unmeasured.load = None
    planned = relieve(node('warm', 70), node('hotter', 99), unmeasured, pod('p', 25), filler('cool', 50))
    assert planned.moves == {'p': 'cool'}
    assert planned.evictions['p'].nodes_to_taint == {'hot', 'hotter', 'warm', 'unmeasured'}


def test_a_favoured_node_that_the_pod_would_make_hot_is_named():
    planned = relieve(node('warm', 70), pod('p', 25), filler('hot', 50), filler('cool', 50), may_taint=False)
    assert 'may put it on warm, which its load would take to the threshold' in planned.stays['p']


@pytest.mark.parametrize(
    ('traits', 'policy', 'reason'),
    [
        ({'tolerations': [{'operator': 'Exists'}]}, {}, 'it tolerates the taint'),
        ({'owner': ('StatefulSet', 'db'), 'terminationGracePeriodSeconds': 600}, {}, 'longer than --wait'),
        ({}, {'taint': False}, '--no-taint'),
        ({'schedulerName': 'volcano'}, {'taint': False}, 'scheduler volcano cannot be predicted'),
    ],
)
def test_a_pod_that_cannot_be_steered_stays_unless_prediction_is_off(traits, policy, reason):
    objects = pod('p', 25, **traits), filler('cool', 50)
    assert reason in relieve(*objects, **policy).stays['p']
    assert relieve(*objects, **policy, predict=False).moves == {'p': 'cool'}


def test_a_taint_does_not_help_against_a_node_that_has_one_of_its_own():
    spot = node('spot', 10, taints=[{'key': 'spot', 'effect': 'PreferNoSchedule'}])
    assert Planned(node('hot', 90), spot, pod('p', 25), filler('spot', 50)).stays['p'] == PUT_BACK


@pytest.mark.parametrize(
    ('own', 'neighbour', 'destination'),
    [
        ({}, {}, 'empty'),
        (prefers_node('busy'), {}, 'busy'),
        (peers('podAffinity'), {'on': 'busy', 'labels': WEB}, 'busy'),
        (peers('podAntiAffinity'), {'labels': WEB}, 'busy'),
        ({'labels': WEB}, peers('podAntiAffinity'), 'busy'),
        ({}, {'owner': ('ReplicaSet', 'p')}, 'busy'),
    ],
    ids=['requests', 'node affinity', 'pod affinity', 'anti-affinity', "another's anti-affinity", 'default spread'],
)
def test_preferences_outweigh_requests(own, neighbour, destination):
    nodes = node('hot', 90), node('empty', 30), node('busy', 10)
    pods = pod('p', 25, **own), pod('neighbour', 0, **{'on': 'empty'} | neighbour), filler('busy', 20)
    assert Planned(*nodes, *pods).moves == {'p': destination}


def test_a_large_image_draws_the_pod_back_to_the_node_that_holds_it():
    hot = node('hot', 90)
    objects = hot, node('cool', 10), pod('p', 25), filler('hot', 20)
    assert Planned(*objects, may_taint=False).moves == {'p': 'cool'}
    hot['status']['images'] = [{'names': ['registry.example.com/app:latest'], 'sizeBytes': 5 << 30}]
    assert PUT_BACK in Planned(*objects, may_taint=False).stays['p']


def test_another_pod_goes_in_the_place_of_one_that_would_come_back():
    objects = pod('homesick', 21, **prefers_node('hot')), pod('other', 30), filler('hot', 20)
    assert relieve(*objects, may_taint=False).moves == {'other': 'cool'}


def test_each_prediction_counts_the_evictions_before_it():
    pods = [pod(name, 11, requests={'cpu': '10'}) for name in 'ab']
    planned = relieve(*pods, may_taint=False)
    assert len(planned.moves) == 1
    assert PUT_BACK in next(iter(planned.stays.values()))


@pytest.mark.parametrize(('empty_nodes', 'goes'), [(1, False), (10, True)])
def test_in_a_large_cluster_the_schedulers_sample_may_miss_the_one_good_node(empty_nodes, goes):
    names = [f'cool-{i}' for i in range(300)]
    fillers = [filler(name, 50) for name in names[empty_nodes:]]
    objects = node('hot', 90), *(node(name, 10) for name in names), *fillers, filler('hot', 20), pod('p', 25)
    assert bool(Planned(*objects, may_taint=False).moves) == goes
    assert Planned(*objects).evictions['p'].nodes_to_taint == {'hot'}
