"""The gauges of ClusterQueues, cohort trees and topologies, and how the work on them is spread over runs."""

import pytest
from datadog_checks.kueue.agent import queue_review
from datadog_checks.kueue.analysis.waits import WaitAnalysis

from ..builders import GPU, Life, cluster_queue, local_queue
from ..runner import START as T

pytestmark = pytest.mark.usefixtures('clock')

RACK = 'example.com/rack'


def cohort(name, parent=None, gpus=0):
    spec = cluster_queue(quotas={'h100': gpus})['spec']
    return {'metadata': {'name': name}, 'spec': {'parentName': parent, 'resourceGroups': spec['resourceGroups']}}


def add_tree(api):
    """`a` holds 2 of its 8, and `b` holds 12 of its 8. The root owns 4 more, so 6 are idle."""
    api.add(cohort('lab', parent='org'), cohort('org', gpus=4), plural='cohorts')
    a = cluster_queue('a', reserved={'h100': 2}, cohort='lab')
    b = cluster_queue('b', reserved={'h100': 12}, cohort='lab', borrowingLimit='5')
    api.add(a, b, cluster_queue('alone'), plural='clusterqueues')
    api.add(local_queue(cluster_queue='b'), plural='localqueues')
    api.add(Life('big', T, gpus=12).admit(T, cluster_queue='b'))


def test_quota_figures_cover_the_whole_tree(api, agents, clock):
    add_tree(api)
    agent = agents().run()
    clock.tick()
    agent.run()
    assert agent.gauge('cluster_queue.available_quota.gpu', kueue_cluster_queue='a', cohort='org') == 6
    assert agent.gauge('cluster_queue.available_quota.gpu', kueue_cluster_queue='b') == 1
    assert agent.gauge('cluster_queue.free_quota.gpu', kueue_cluster_queue='b') == 0
    assert agent.gauge('cohort.idle_quota.gpu', cohort='org') == 6
    assert agent.gauge('cohort.nominal_quota.gpu', cohort='org') == 20
    assert agent.gauge('cohort.idle_quota.gpu', cohort='alone', kueue_cluster_queue='alone') == 8
    assert agent.gauge('workload.held_resources.gpu', cohort='org') == 12
    assert agent.count('cluster_queue.borrowed_time.gpu', kueue_cluster_queue='b', cohort='org') == 4 * 15
    assert agent.overwritten() == []


def test_without_the_right_to_list_cohorts_doubtful_figures_are_withheld(api, agents):
    add_tree(api)
    api.fail_with(403, lambda path, _: path.endswith('/cohorts'))
    agent = agents().run()
    assert agent.gauge('cluster_queue.available_quota.gpu', kueue_cluster_queue='a') is None
    assert agent.gauge('cohort.idle_quota.gpu') == 8  # Only the queue without a cohort is certain.
    assert any('cohorts.kueue.x-k8s.io' in warning for warning in agent.last.warnings)


def test_a_cycle_of_cohorts_is_reported_and_leaves_nothing_available(api, agents):
    api.add(cohort('x', parent='y'), cohort('y', parent='x'), plural='cohorts')
    api.add(cluster_queue('a', cohort='x'), plural='clusterqueues')
    agent = agents().run()
    assert agent.gauge('cluster_queue.cohort_cycle', kueue_cluster_queue='a') == 1
    assert agent.gauge('cluster_queue.available_quota.gpu') == 0


def test_a_cause_that_the_check_works_out_is_in_metrics_and_makes_no_event(api, agents, clock):
    api.add(cluster_queue(), plural='clusterqueues')
    api.add(local_queue(), plural='localqueues')
    agent = agents().run()
    api.add(Life('huge', T, gpus=64).created)
    clock.tick()
    assert agent.run().gauge('workload.waiting', kueue_wait_cause='exceeds_max_quota') == 1
    assert agent.count('workload.waiting_time.gpu', kueue_wait_cause='exceeds_max_quota') == 64 * 15
    assert agent.story == [('huge', 'created')]


def test_a_cause_follows_a_change_of_quota_with_no_write_to_the_job(api, agents, clock):
    api.add(cluster_queue(quotas={'h100': 4}), plural='clusterqueues')
    api.add(local_queue(), plural='localqueues')
    api.add(Life('a', T, gpus=8).created)
    agent = agents().run()
    api.add(cluster_queue(quotas={'h100': 8}, reserved={'h100': 8}), plural='clusterqueues')
    clock.tick(60)
    assert agent.run().gauge('workload.waiting', kueue_wait_cause='waiting_for_quota') == 1
    assert agent.gauge('workload.waiting') == 1


def test_a_large_cluster_is_reviewed_in_shares_and_each_queue_has_its_turn(api, agents, clock, monkeypatch):
    monkeypatch.setattr(queue_review, 'SMALL_WORK', 1)
    api.add(*(cluster_queue(f'q{number}') for number in range(24)), plural='clusterqueues')
    agent, reviewed, judge = agents().run(), [], queue_review.QueueReview._judge
    monkeypatch.setattr(queue_review.QueueReview, '_judge', lambda *args: reviewed.append(args[2]) or judge(*args))
    for _ in range(queue_review.RUNS_BETWEEN_REVIEWS * queue_review.REVIEWS_PER_ROUND):
        clock.tick()
        assert agent.run().gauge('cluster_queue.free_quota.gpu') == 24 * 8
    assert sorted(reviewed) == sorted(f'q{number}' for number in range(24))


def test_a_bug_in_an_analysis_is_named_and_costs_no_event_and_no_time(api, agents, clock, monkeypatch):
    agent = agents().run()
    monkeypatch.setattr(WaitAnalysis, 'of', lambda *_: 1 / 0)
    api.add(Life('a', T).admit(T))
    clock.tick()
    assert len(agent.run().story) == 3
    assert agent.count('workload.held_time.gpu') == 15
    assert any('ZeroDivisionError' in warning for warning in agent.last.warnings)


def test_topology_gauges_are_sent_only_when_asked_for(api, agents):
    api.add({'metadata': {'name': 'fabric'}, 'spec': {'levels': [{'nodeLabel': RACK}]}}, plural='topologies')
    flavor = {'metadata': {'name': 'h100'}, 'spec': {'nodeLabels': {'pool': 'gpu'}, 'topologyName': 'fabric'}}
    api.add(flavor, plural='resourceflavors')
    api.add(cluster_queue(), plural='clusterqueues')
    status = {'allocatable': {GPU: '8', 'pods': '110'}, 'conditions': [{'type': 'Ready', 'status': 'True'}]}
    for name, rack in (('n1', 'a'), ('n2', 'a'), ('n3', 'b')):
        metadata = {'name': name, 'labels': {'pool': 'gpu', RACK: rack}}
        api.add({'metadata': metadata, 'spec': {}, 'status': status}, plural='nodes')
    assert agents().run().run().gauge('topology.free.gpu') is None
    assert api.count('nodes') == 0
    agent = agents(collect_topology_metrics=True).run().run()
    assert agent.gauge('topology.free.gpu', kueue_resource_flavor='h100') == 24
    assert agent.gauge('topology.largest_free.gpu', kueue_topology_level=RACK) == 16


def test_a_status_that_still_counts_a_job_that_has_just_finished_is_not_believed(api, agents):
    api.add(cluster_queue(reserved={'h100': 8}), plural='clusterqueues')
    (job := Life('a', T - 60, gpus=8)).admit(T - 60)
    api.add(job.finish(T - 1))
    assert agents().run().gauge('cluster_queue.free_quota.gpu') == 8
