import math

import pytest
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.sources.prometheus_load import PrometheusLoad

from ..rebalance.objects import GIB, node, snapshot
from ..servers.prometheus import raw_cgroup, raw_node, recorded_node, recorded_pod

pytestmark = pytest.mark.servers


def node_loads(monitoring, cluster_id, *names, **addresses):
    nodes = (*(node(name, 0) for name in names), *(node(name, 0, addresses=[a]) for name, a in addresses.items()))
    return PrometheusLoad(monitoring.prometheus, 180, cluster_id).read_nodes(snapshot(*nodes).nodes.values())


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
    source = PrometheusLoad(monitoring.prometheus, 180, 'pods')
    loads = source.read_pods([('team', name) for name in ('recorded', 'whole', 'parts', 'nan')])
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


@pytest.mark.parametrize('series', [raw_node, recorded_node])
def test_a_node_label_names_the_node_where_the_instance_is_a_pods_address(monitoring, series):
    monitoring.publish(series.__name__, series('10.244.0.7:9100', 12, 34, node='labelled'))
    assert node_loads(monitoring, series.__name__, 'labelled') == {'labelled': pytest.approx((12, 34), abs=0.1)}


@pytest.mark.parametrize(
    ('label', 'ours', 'theirs'),
    [('site', raw_node, raw_node), ('tenant', recorded_node, recorded_node), ('env', raw_node, recorded_node)],
)
def test_series_that_disagree_about_a_node_are_an_error_whatever_tells_them_apart(monitoring, label, ours, theirs):
    monitoring.publish(label, ours(label, 20, 30, **{label: 'ours'}), theirs(label, 20, 93, **{label: 'theirs'}))
    with pytest.raises(Problem, match=f'disagree about the memory load of node {label}: .*{label}="theirs"'):
        node_loads(monitoring, label, label)
    source = PrometheusLoad(monitoring.prometheus, 180, 'ours', label)
    assert source.read_nodes(snapshot(node(label, 0)).nodes.values()) == {label: pytest.approx((20, 30), abs=0.1)}


def test_a_node_that_only_another_cluster_reports_is_not_taken_for_ours(monitoring):
    monitoring.publish('split', recorded_node('n1', 20, 20, cluster='ours'), recorded_node('n2', 93, 93, cluster='b'))
    with pytest.raises(Problem, match='--cluster-id and --cluster-label cluster'):
        node_loads(monitoring, None, 'n1', 'n2')


def test_two_replicas_of_prometheus_that_roughly_agree_are_no_error(monitoring):
    monitoring.publish('pair', recorded_node('n', 81, 40, replica='0'), recorded_node('n', 79, 40, replica='1'))
    assert node_loads(monitoring, 'pair', 'n') == {'n': (79, 40)}


def test_a_pod_whose_series_disagree_has_no_load(monitoring):
    monitoring.publish('namesakes', raw_cgroup('db-0', 1, GIB, site='ours'), raw_cgroup('db-0', 1, 9 * GIB, site='b'))
    loads = PrometheusLoad(monitoring.prometheus, 180, 'namesakes').read_pods([('team', 'db-0')])
    assert loads == {('team', 'db-0'): 'several series disagree about its memory load'}
