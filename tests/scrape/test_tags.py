"""The tags of scraped series: from labels, from the instance and from the tagger."""

import pytest

from .mock import PLAIN_PATH, Agent, tags
from .pages import admitted, build, family, histogram, pending

USAGE = family('kueue_local_queue_resource_usage', 'gauge', '{flavor="f",name="q",namespace="team",resource="cpu"} 1')
CLUSTER_QUEUE = 'kubernetes_kueue_queue://clusterqueue//a'


def test_a_local_queue_has_its_own_namespace_and_never_the_controllers(endpoint, tagger):
    tagger.set_tags(
        {
            'kubernetes_kueue_queue://localqueue/team/q': ['kueue_cluster_queue:a', 'kube_namespace:team'],
            'kueue_resource_flavor://f': ['gpu_type:a100', 'kube_namespace:kueue-system'],
        }
    )
    Agent(endpoint, tags=['kube_namespace:kueue-system', 'site:x']).scrape(USAGE + pending(1))
    assert tags('local_queue.resource_usage.cpu') == {
        *('kube_namespace:team', 'namespace:team', 'kueue_local_queue:q', 'kueue_cluster_queue:a'),
        *('kueue_resource_flavor:f', 'gpu_type:a100', 'resource:cpu', 'site:x'),
    }
    assert 'kube_namespace:kueue-system' in tags('pending_workloads')


def test_a_local_queue_in_the_controllers_namespace_keeps_it(endpoint):
    Agent(endpoint, tags=['kube_namespace:team']).scrape(USAGE)
    assert 'kube_namespace:team' in tags('local_queue.resource_usage.cpu')


def test_name_is_a_local_queue_only_on_its_own_families(agent):
    agent.scrape(USAGE + histogram('kueue_pod_scheduling_gate_removal_seconds', 'name="gate"', {'+Inf': 1}, 1))
    assert tags('pod_scheduling_gate_removal.seconds.sum') == {'name:gate'}


def test_a_label_does_not_take_a_reserved_tag(agent):
    agent.scrape(
        family('go_info', 'gauge', '{version="go1"} 1')
        + family('multikueue_workloads_admitted_total', 'counter', '{cluster="east",host="h"} 1')
    )
    assert tags('go.info') == {'go_version:go1'}
    assert tags('multikueue.workloads_admitted.count') == {'kueue_cluster:east', 'kueue_host:h'}


def test_the_users_renames_go_over_the_built_in_ones(endpoint):
    Agent(endpoint, rename_labels={'name': 'queue', 'custom_team': 'team'}).scrape(
        USAGE + pending(1, ',custom_team="x"')
    )
    assert tags('pending_workloads') == {'kueue_cluster_queue:a', 'team:x'}
    assert 'queue:q' in tags('local_queue.resource_usage.cpu')


@pytest.mark.parametrize('options', [{}, PLAIN_PATH])
def test_late_tagger_tags_are_picked_up_without_a_spike(endpoint, tagger, options):
    agent = Agent(endpoint, **options)
    agent.scrape(admitted(5000))
    tagger.set_tags({CLUSTER_QUEUE: ['team:x']})
    agent.scrape(admitted(5000) + family('kueue_evicted_workloads_total', 'counter', '{cluster_queue="b"} 1'))
    assert 'team:x' in tags('admitted.workloads.count')
    agent.scrape(admitted(5002))
    assert agent.counted == {'kueue.admitted.workloads.count': 2, 'kueue.evicted_workloads.count': 1}


def test_new_dynamic_tags_are_picked_up_without_a_spike(agent):
    agent.scrape(admitted(5000))
    agent.check.set_dynamic_tags('zone:b')
    agent.scrape()
    assert 'zone:b' in tags('admitted.workloads.count')
    assert not agent.counted


@pytest.mark.parametrize('path', [{}, PLAIN_PATH], ids=['fast', 'plain'])
@pytest.mark.parametrize('control', ['\x1b', '\0', '\r', r'\n', '\x7f', '\x9b', '\u202e', '\u2028'], ids=ascii)
def test_a_control_character_reaches_no_tag_hostname_or_version(endpoint, aggregator, path, control):
    agent = Agent(endpoint, hostname_label='name', **path)
    agent.scrape(build(f'v1{control}') + USAGE.replace('"q"', f'"q{control}r"').replace('"team"', f'"t{control}m"'))
    [metric] = aggregator.metrics('kueue.local_queue.resource_usage.cpu')
    assert {'kueue_local_queue:q r', 'namespace:t m', 'kube_namespace:t m'} < set(metric.tags)
    assert metric.hostname == 'q r'
    assert agent.scraper.page.version.isprintable()
