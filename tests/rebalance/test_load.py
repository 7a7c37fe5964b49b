import math

import pytest
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.rebalance.load import LoadSource

from .monitoring import raw_cgroup, raw_node, recorded_node, recorded_pod
from .objects import GIB, node, snapshot

pytestmark = pytest.mark.servers


def node_loads(monitoring, cluster_id, *names, **addresses):
    nodes = (*(node(name, 0) for name in names), *(node(name, 0, addresses=[a]) for name, a in addresses.items()))
    return LoadSource(monitoring.prometheus, cluster_id).nodes(snapshot(*nodes).nodes.values())


def test_an_instance_is_a_name_or_an_address_with_or_without_a_port(monitoring):
    instances = ('a', 'b:9100', '192.0.2.1:9100', '[2001:db8::1]:9100', '2001:db8::2', '192.0.2.11:9100')
    monitoring.publish('instances', *(recorded_node(instance, i, 50) for i, instance in enumerate(instances)))
    addresses = {'c': '192.0.2.1', 'd': '2001:db8::1', 'e': '2001:db8::2', 'twin1': '192.0.2.11', 'twin2': '192.0.2.11'}
    loads = node_loads(monitoring, 'instances', 'a', 'b', **addresses)
    assert [loads[name] for name in 'abcde'] == [(i, 50) for i in range(5)]
    assert 'missing' in loads['twin1']


def test_raw_series_stand_in_for_rules_and_are_right_from_their_second_sample(monitoring):
    monitoring.publish('raw', raw_node('raw', 12, 34), raw_node('both', 1, 2), recorded_node('both', 56, 78))
    assert node_loads(monitoring, 'raw', 'raw', 'both') == {'raw': pytest.approx((12, 34), abs=0.1), 'both': (56, 78)}


def test_load_that_cannot_be_trusted_says_why(monitoring):
    monitoring.publish(
        'bad',
        recorded_node('old', 90, 90, age=240),
        raw_node('old-raw', 90, 90, age=240),
        recorded_node('dead-exporter', 90, 90) + raw_node('dead-exporter', 90, 90, age=240),
        recorded_node('half', 90, 90)[:1],
        recorded_node('nan', math.nan, 90),
        recorded_node('infinite', 90, math.inf),
        recorded_node('too-high', 250, 90),
        recorded_node('jitter', -0.2, 10),
    )
    expected = {
        **dict.fromkeys(('absent', 'old', 'old-raw', 'dead-exporter'), 'CPU load is missing or stale'),
        'half': 'memory load is missing',
        'nan': 'CPU load is NaN',
        'infinite': 'memory load is out of range',
        'too-high': 'CPU load is out of range',
    }
    loads = node_loads(monitoring, 'bad', 'jitter', *expected)
    assert {name: reason for name, reason in expected.items() if reason in loads[name]} == expected
    assert loads['jitter'] == (0, 10)


def test_a_pod_is_counted_once_whichever_series_exist(monitoring):
    def containers(name):
        return [s for c in 'ab' for s in raw_cgroup(name, 1, GIB, container=c, image='app')]

    monitoring.publish(
        'pods',
        *(recorded_pod('recorded', 2, 2 * GIB, job=job) for job in ('kubelet', 'cadvisor')),
        raw_cgroup('whole', 2, 2 * GIB) + containers('whole') + raw_cgroup('whole', 0, 1, image='pause'),
        containers('parts') + raw_cgroup('parts', 1, GIB, container='POD'),
        recorded_pod('nan', math.nan, GIB),
    )
    source = LoadSource(monitoring.prometheus, 'pods')
    loads = source.pods([('team', name) for name in ('recorded', 'whole', 'parts', 'nan')])
    assert loads.pop(('team', 'nan')) == 'its CPU load is NaN'
    assert list(loads.values()) == [pytest.approx((2, 2 * GIB), rel=0.01)] * 3


def test_clusters_in_one_store_are_never_mixed_and_their_ids_stay_text(monitoring):
    odd = 'a"} or vector(1) #\\\n.*'
    monitoring.publish(odd, recorded_node('shared', 11, 11))
    monitoring.publish('plain', recorded_node('shared', 99, 99))
    assert node_loads(monitoring, odd, 'shared') == {'shared': (11, 11)}
    assert 'missing' in node_loads(monitoring, 'pla.*', 'shared')['shared']
    with pytest.raises(Problem, match='Choose one with --cluster-id'):
        node_loads(monitoring, None, 'shared')
