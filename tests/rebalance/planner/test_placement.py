from functools import partial

import pytest

from ..objects import HOSTNAME, REQUIRED, node, pod
from ..objects import Planned as PlannedWithPrediction

# These tests are about room alone. test_prediction.py covers which node the scheduler prefers.
Planned = partial(PlannedWithPrediction, predict=False)

WEB = {'app': 'web'}
TAINT = {'key': 'gpu', 'value': 'yes', 'effect': 'NoSchedule'}
CLAIM = [{'name': 'v', 'persistentVolumeClaim': {'claimName': 'data'}}]


def zoned(name, cpu, zone):
    return node(name, cpu, labels={'zone': zone})


def node_affinity(*terms):
    return {'affinity': {'nodeAffinity': {REQUIRED: {'nodeSelectorTerms': terms}}}}


def expression(key, operator, *values, field='matchExpressions'):
    return {field: [{'key': key, 'operator': operator, 'values': values}]}


def peers(kind, topology, **term):
    return {'affinity': {kind: {REQUIRED: [{'labelSelector': {'matchLabels': WEB}, 'topologyKey': topology, **term}]}}}


def apart(topology=HOSTNAME, **term):
    return peers('podAntiAffinity', topology, **term)


def spread(**options):
    constraint = {'labelSelector': {'matchLabels': WEB}, 'topologyKey': 'zone', 'maxSkew': 1}
    return {'topologySpreadConstraints': [constraint | options]}


@pytest.mark.parametrize(
    ('other', 'traits', 'reason'),
    [
        ({'unschedulable': True}, {}, 'no other node is schedulable'),
        ({'ready': 'Unknown'}, {}, 'no other node is schedulable'),
        ({'memory': 80}, {}, 'no other node is schedulable'),
        ({}, {'nodeSelector': {'disk': 'ssd'}}, 'selector'),
        ({}, node_affinity(expression('disk', 'Exists')), 'affinity'),
        ({}, node_affinity({}), 'affinity'),
        ({'labels': {'gen': '3'}}, node_affinity(expression('gen', 'Gt', '3')), 'affinity'),
        ({'labels': {'gen': 'new'}}, node_affinity(expression('gen', 'Lt', '3')), 'affinity'),
        ({}, node_affinity(expression('metadata.name', 'In', 'hot', field='matchFields')), 'affinity'),
        ({'taints': [TAINT]}, {}, 'tolerations'),
        ({'taints': [TAINT]}, {'tolerations': [TAINT | {'value': 'no'}]}, 'tolerations'),
        ({'taints': [TAINT]}, {'tolerations': [TAINT | {'effect': 'NoExecute'}]}, 'tolerations'),
        ({'allocatable': {'cpu': '1'}}, {'requests': {'cpu': '1001m'}}, 'requests'),
        ({'allocatable': {'pods': '0'}}, {}, 'requests'),
        ({}, {'requests': {'nvidia.com/gpu': '1'}}, 'requests'),
        ({'cpu': 55}, {}, 'to the threshold'),
        ({'memory': 79}, {}, 'to the threshold'),
    ],
)
def test_a_pod_stays_when_no_node_can_take_it(other, traits, reason):
    planned = Planned(node('hot', 90), node('other', **{'cpu': 10} | other), pod('p', 25, **traits))
    assert reason in planned.stays['p']


@pytest.mark.parametrize(
    ('other', 'traits'),
    [
        ({'labels': {'disk': 'ssd'}}, {'nodeSelector': {'disk': 'ssd'}}),
        ({}, node_affinity(expression('disk', 'Exists'), expression('disk', 'NotIn', 'hdd'))),
        ({'labels': {'gen': '10'}}, node_affinity(expression('gen', 'Gt', '9'))),
        ({}, node_affinity(expression('spot', 'DoesNotExist'))),
        ({'taints': [TAINT]}, {'tolerations': [TAINT]}),
        ({'taints': [TAINT]}, {'tolerations': [{'operator': 'Exists'}]}),
        ({'taints': [TAINT | {'effect': 'PreferNoSchedule'}]}, {}),
        ({'allocatable': {'cpu': '1'}}, {'requests': {'cpu': '1000m'}}),
        ({'cpu': 54.9}, {}),
    ],
)
def test_a_pod_moves_to_a_node_that_just_suits_it(other, traits):
    planned = Planned(node('hot', 90), node('other', **{'cpu': 10} | other), pod('p', 25, **traits))
    assert planned.moves == {'p': 'other'}


def test_load_is_converted_through_each_nodes_own_capacity():
    small = node('small', 10)
    small['status']['capacity'] = {'cpu': '30', 'memory': '100Gi'}
    assert 'to the threshold' in Planned(node('hot', 90), small, pod('p', 25)).stays['p']


@pytest.mark.parametrize(
    ('load', 'traits'),
    [
        (60, {}),
        (10, {'requests': {'cpu': '60'}}),
        (10, {'ports': [8080]}),
        (10, {'labels': WEB, **apart()}),
    ],
)
@pytest.mark.parametrize('second_on', ['hot', 'warm'])
def test_earlier_victims_use_up_the_room(load, traits, second_on):
    nodes = node('hot', 90), node('warm', 85), node('cool', load)
    planned = Planned(*nodes, pod('a', 12, **traits), pod('b', 11, on=second_on, **traits))
    assert planned.moves == {'a': 'cool'}
    assert 'other node' in planned.stays['b']


@pytest.mark.parametrize(
    ('traits', 'neighbour', 'destination'),
    [
        ({}, {}, 'b1'),
        (apart(), {'on': 'b1'}, 'b2'),
        (apart('zone'), {}, 'c1'),
        (apart('zone'), {'metadata': {'namespace': 'other'}}, 'b1'),
        (apart('zone', namespaces=['other']), {'metadata': {'namespace': 'other'}}, 'c1'),
        (apart('zone', namespaceSelector={'matchLabels': {'a': 'b'}}), {'metadata': {'namespace': 'other'}}, 'c1'),
        ({}, apart('zone'), 'c1'),
        (peers('podAffinity', HOSTNAME), {}, 'b2'),
        (peers('podAffinity', 'zone'), {'on': 'c1'}, 'c1'),
        (peers('podAffinity', 'zone'), {'labels': {}}, 'b1'),
        (spread(), {}, 'c1'),
        (spread(maxSkew=2), {}, 'b1'),
        (spread(whenUnsatisfiable='ScheduleAnyway'), {}, 'b1'),
        (spread(matchLabelKeys=['revision']), {}, 'b1'),
        (spread() | {'nodeSelector': {'zone': 'b'}}, {}, 'b1'),
        (spread(minDomains=2) | {'nodeSelector': {'zone': 'b'}}, {}, None),
        (spread(nodeAffinityPolicy='Ignore') | {'nodeSelector': {'zone': 'b'}}, {}, None),
    ],
)
def test_neighbours_decide_where_a_pod_may_go(traits, neighbour, destination):
    planned = Planned(
        *(zoned('hot', 90, 'a'), zoned('b1', 10, 'b'), zoned('b2', 20, 'b'), zoned('c1', 30, 'c')),
        pod('p', 25, labels=WEB | {'revision': '2'}, **traits),
        pod('neighbour', 1, **{'on': 'b2', 'labels': WEB} | neighbour),
    )
    assert planned.moves.get('p') == destination


def test_a_pod_does_not_repel_itself():
    planned = Planned(zoned('hot', 90, 'a'), zoned('cool', 10, 'a'), pod('p', 25, labels=WEB, **apart('zone')))
    assert planned.moves == {'p': 'cool'}


def test_a_volume_keeps_its_pod_in_its_zone_and_beside_its_other_user():
    spec = {
        'claimRef': {'namespace': 'team', 'name': 'data'},
        'accessModes': ['ReadWriteOnce'],
        'nodeAffinity': {'required': {'nodeSelectorTerms': [expression('zone', 'In', 'a')]}},
    }
    volume = {'kind': 'PersistentVolume', 'metadata': {'name': 'disk'}, 'spec': spec}
    objects = zoned('hot', 90, 'a'), zoned('far', 10, 'b'), zoned('near', 30, 'a'), volume, pod('p', 25, volumes=CLAIM)
    assert Planned(*objects, evict_pvc_pods=True).moves == {'p': 'near'}
    assert 'shares' in Planned(*objects, pod('q', 1, volumes=CLAIM), evict_pvc_pods=True).stays['p']
