"""From a write to the API to what a person reads in Datadog."""

import pytest
from datadog_checks.kueue.testing.submissions import tag

from ..builders import BUSY, GPU, Life, cluster_queue, local_queue
from ..runner import START as T

pytestmark = pytest.mark.usefixtures('clock')


@pytest.fixture
def agent(agents):
    return agents().run()


def last(agent, kind):
    return [event for event in agent.run().events if tag(event, 'kueue_transition') == kind][-1]


def test_a_life_within_one_interval_is_told_whole(api, agent, clock):
    job = Life('train', T + 1, gpus=4, pods=2)
    job.spec['priorityClassRef'] = {'name': 'high'}
    api.add(job.write(T + 1), job.wait(T + 1), job.admit(T + 6), job.ready(T + 8), job.finish(T + 12))
    api.delete(job.raw)
    clock.tick()
    events = agent.run().events
    assert [(tag(e, 'kueue_transition'), e['timestamp'] - T, e['alert_type']) for e in events] == [
        ('created', 1, 'info'),
        ('pending', 1, 'warning'),
        ('quota_reserved', 6, 'info'),
        ('admitted', 6, 'info'),
        ('running', 8, 'info'),
        ('finished', 12, 'success'),
    ]
    assert [tag(e, 'kueue_workload_event_index') for e in events] == list('012345')
    assert events[3] == {
        'timestamp': T + 6,
        'event_type': 'kueue.workload.admitted',
        'alert_type': 'info',
        'aggregation_key': job.uid,
        'source_type_name': 'kueue',
        'msg_title': 'Kueue workload team/job-train admitted',
        'msg_text': 'Workload team/job-train (Job train) admitted.\nWaited 5s.\n'
        'Holds 8 nvidia.com/gpu (h100) in ClusterQueue research.',
        'tags': [
            'kube_namespace:team',
            'kueue_workload:job-train',
            f'kueue_workload_uid:{job.uid}',
            'kueue_transition:admitted',
            'kueue_workload_event_index:3',
            'kueue_local_queue:gpu',
            'kueue_cluster_queue:research',
            'kueue_workload_priority:0',
            'kueue_workload_priority_class:high',
            'kueue_owner_kind:Job',
            'kueue_owner_name:train',
            'job_scheduler:kueue',
            'job_scheduler_workload:job-train',
            'job_scheduler_queue:research',
        ],
    }
    assert 'Short of 4 nvidia.com/gpu in flavor h100.' in events[1]['msg_text']
    assert (tag(events[1], 'kueue_wait_cause'), tag(events[1], 'kueue_pending_reason')) == (
        'waiting_for_quota',
        'Pending',
    )


def test_history_is_not_announced(api, agents):
    api.add(Life('waits', T - 60).wait(T - 60), Life('runs', T - 60).admit(T - 50), Life('done', T - 60).finish(T - 1))
    assert agents().run().run().events == []


@pytest.mark.parametrize(
    ('reason', 'message', 'outcome', 'alert'),
    [
        ('Succeeded', 'Pods succeeded: 3/3.', 'succeeded', 'success'),
        ('Succeeded', 'Pods succeeded: 0/3.', 'failed', 'error'),
        ('Failed', '', 'failed', 'error'),
        ('FailedToStart', '', 'failed', 'error'),
        ('OwnerNotFound', '', 'cancelled', 'info'),
        ('WorkloadSliceReplaced', '', 'resized', 'info'),
        ('SomethingNew', '', 'unknown', 'info'),
    ],
)
def test_outcome(api, agent, reason, message, outcome, alert):
    api.add(Life('a', T).finish(T, reason, message))
    event = last(agent, 'finished')
    assert (tag(event, 'kueue_outcome'), event['alert_type']) == (outcome, alert)
    assert agent.count('workload.transitions', kueue_transition='finished', kueue_outcome=outcome) == 1


def test_a_release_that_clears_the_admission_at_the_finish(api, agents, clock):
    job = Life('a', T - 600)
    api.add(job.admit(T - 600))
    agent = agents().run()
    del job.status['admission']
    job.status['accumulatedPastExexcutionTimeSeconds'] = 600
    job.set(T, 'Admitted', False, 'Finished')
    job.set(T, 'QuotaReserved', False, 'Finished')
    api.add(job.finish(T))
    event = last(agent, 'finished')
    assert agent.story == [('a', 'finished')]
    assert tag(event, 'kueue_cluster_queue') == 'research'
    assert 'Ran for 10m 0s.' in event['msg_text']


@pytest.mark.parametrize(
    ('reason', 'needs_a_person'),
    [('PodsReadyTimeout', False), ('DeactivatedDueToMaximumExecutionTimeExceeded', True), ('NeverSeenBefore', False)],
)
def test_an_eviction_is_not_called_a_preemption(api, agent, reason, needs_a_person):
    job = Life('a', T)
    api.add(job.admit(T), job.evict(T, reason, 'because'))
    event = last(agent, 'evicted')
    assert (tag(event, 'kueue_eviction_reason'), tag(event, 'kueue_preemption_reason')) == (reason, '')
    assert ('needs a person' in event['msg_text']) == needs_a_person


def test_a_preemption_names_the_preemptor_even_if_it_has_finished(api, agents, clock):
    victim, preemptor = Life('victim', T - 1800, gpus=8), Life('urgent', T, namespace='prod', queue='fast')
    api.add(victim.admit(T - 1800))
    agent = agents().run()
    api.add(preemptor.created, victim.preempt(T, by=preemptor.uid), victim.release(T))
    api.add(preemptor.admit(T, cluster_queue='production'), preemptor.finish(T + 1))
    clock.tick()
    event = last(agent, 'evicted')
    assert 'Preempted by prod/job-urgent of LocalQueue fast in ClusterQueue production.' in event['msg_text']
    assert '4.00 GPU-hours' in event['msg_text']
    assert (tag(event, 'kueue_preempted_by'), tag(event, 'kueue_preemption_reason')) == (
        preemptor.uid,
        'InCohortReclamation',
    )
    assert agent.count('workload.interrupted_time.gpu', kueue_eviction_reason='Preempted') == 8 * 1800


def test_the_wait_after_a_preemption_leaves_out_the_run(api, agents, clock):
    job = Life('a', T - 900)
    api.add(job.admit(T - 900))
    agent = agents().run()
    api.add(job.preempt(T), job.release(T + 2), job.admit(T + 9))
    clock.tick()
    assert 'Waited 7s.' in last(agent, 'admitted')['msg_text']


def test_a_running_job_that_is_deleted_is_cancelled(api, agent):
    api.add(raw := Life('a', T).admit(T))
    api.delete(raw)
    event = last(agent, 'deleted')
    assert tag(event, 'kueue_outcome') == 'cancelled'
    assert tag(event, 'kueue_cluster_queue') == 'research'
    assert 'deleted before it had finished' in event['msg_text']


def test_only_a_new_cause_is_news(api, agent):
    job = Life('a', T)
    api.add(job.wait(T, "LocalQueue gpu doesn't exist"), job.wait(T), job.wait(T, BUSY.replace('4 more', '3 more')))
    api.add(job.admit(T), job.preempt(T), job.release(T), job.wait(T))
    causes = [tag(e, 'kueue_wait_cause') for e in agent.run().events if tag(e, 'kueue_transition') == 'pending']
    assert causes == ['queue_missing', 'waiting_for_quota', 'waiting_for_quota']


@pytest.mark.parametrize('may_read_queues', [True, False])
def test_a_flavor_that_kueue_skipped_is_not_ruled_out(api, agents, may_read_queues):
    too_big = "couldn't assign flavors to pod set main: " + ', '.join(
        f'insufficient quota for {GPU} in flavor {flavor}, request > maximum capacity (8 > 2)' for flavor in 'ab'
    )
    only_b = too_big.replace('flavor a', 'flavor b')
    if may_read_queues:
        api.add(cluster_queue(quotas={'a': 8, 'b': 2}), plural='clusterqueues')
        api.add(local_queue(), plural='localqueues')
    agent, job = agents().run(), Life('a', T)
    if not may_read_queues:
        api.add(job.wait(T, BUSY.replace('h100', 'a')))
    api.add(job.wait(T, only_b))
    assert agent.run().gauge('workload.waiting', kueue_wait_cause='waiting_for_quota') == 1
    api.add(job.wait(T, too_big))
    assert agent.run().gauge('workload.waiting', kueue_wait_cause='exceeds_max_quota') == 1
    assert [kind for _, kind in agent.story].count('pending') == 2


def test_users_text_stays_text(api, agent):
    job = Life('n' * 240, T)
    api.add(job.finish(T, 'Failed', '%%% \n@pagerduty [x](http://evil) `a` \x1b[31m\n %%%' + 'y' * 32000))
    job = Life('b', T)
    api.add(job.admit(T), job.evict(T, 'odd,team:other ' + 'r' * 300))
    event = last(agent, 'finished')
    assert not any(mark in event['msg_text'] for mark in ('@', '%%%', '](', '`', '\x1b'))
    assert len(event['msg_title']) == 100
    assert event['msg_title'].endswith('... finished')
    assert len(event['msg_text']) == 4000
    assert all(len(t) <= 200 and ',' not in t and ' ' not in t for e in agent.events for t in e['tags'])


def test_pod_templates_are_never_kept_or_sent(api, agent, caplog):
    caplog.set_level('DEBUG')
    api.add(Life('a', T).wait(T))
    agent.run().run()
    assert agent.events
    assert 'hunter2' not in repr(agent.runs) + caplog.text + repr(agent.check.reporter.subscriptions[0].store.jobs)


def test_tags_describe_the_job_and_not_the_controller(api, agents, tagger, monkeypatch):
    known = {
        'kueue_workload://team/job-a': ['kueue_workload_uid:of-a-later-job', 'gpu_type:h100'],
        'kubernetes_kueue_queue://localqueue/team/gpu': ['kube_namespace:team', 'owner:ann'],
    }
    monkeypatch.setattr(tagger, 'tag', lambda entity, _: known.get(entity, []))
    own = ['kube_namespace:kueue-system', 'kube_endpoint_ip:127.0.0.1', 'pod_name:kueue-1', 'site:lab', 'noise:1']
    agent = agents(tags=own, ignore_tags=['^noise']).run()
    api.add(Life('a', T).admit(T))
    event = last(agent, 'admitted')
    assert {'site:lab', 'gpu_type:h100', 'owner:ann', 'kube_namespace:team'} <= set(event['tags'])
    assert not {*own[:3], 'noise:1', 'kueue_workload_uid:of-a-later-job'} & set(event['tags'])
    assert agent.gauge('workload.held_resources.gpu', kube_namespace='team', site='lab', owner='ann') == 1
    known['kubernetes_kueue_queue://localqueue/team/gpu'] = ['owner:bob']
    assert agent.run().gauge('workload.held_resources.gpu', owner='bob', pod_name='') == 1


def test_filtered_transitions_are_still_counted(api, agents):
    agent = agents(workload_event_types=['finished']).run()
    job = Life('a', T)
    api.add(job.admit(T), job.finish(T))
    assert agent.run().story == [('a', 'finished')]
    assert agent.count('workload.transitions') == 4


def test_with_events_off_the_api_is_never_called(api, agents):
    agent = agents(collect_workload_events=False).run().run()
    assert agent.gauge('pending_workloads') == 4
    assert (api.requests, agent.health()) == ([], (None, ''))


def test_metrics_without_events_and_events_without_metrics(api, agents):
    quiet = agents(collect_workload_events=False, collect_workload_metrics=True).run()
    cheap = agents(collect_workload_metrics='false').run()
    api.add(Life('a', T).wait(T))
    assert (quiet.run().story, quiet.gauge('workload.waiting')) == ([], 1)
    assert (len(cheap.run().story), cheap.gauge('workload.waiting'), cheap.count('workload.transitions')) == (
        2,
        None,
        0,
    )
