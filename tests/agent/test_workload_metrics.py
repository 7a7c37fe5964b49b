"""Who holds and who waits, and for how long."""

import pytest

from ..builders import GPU, Life, cluster_queue, local_queue, stamp
from ..runner import START as T

pytestmark = pytest.mark.usefixtures('clock')


def test_gpu_hours_by_flavor_are_counted_once_across_a_restart(api, agents, clock):
    agent, job = agents(min_collection_interval=300).run(), Life('a', T, gpus=4, pods=2)
    api.add(job.admit(T))
    for _ in range(6):
        clock.tick(300)
        agent.run()
        assert agent.count('workload.held_time.gpu') == 8 * (clock.now - T)  # accrues while it runs
    agent.kill()
    job.preempt(clock.now + 5)
    api.add(job.raw, job.release(clock.now + 5), job.admit(clock.now + 5, flavor='a100', pods=1))
    agent.start()
    for _ in range(12):
        clock.tick(300)
        agent.run()
    api.add(job.finish(clock.now + 5))
    clock.tick(300)
    agent.run().run()
    assert agent.count('workload.held_time.gpu', kueue_resource_flavor='h100') == 8 * 1805
    assert agent.count('workload.held_time.gpu', kueue_resource_flavor='a100') == 4 * 3600


@pytest.mark.parametrize('list_only', [False, True])
def test_time_follows_timestamps_and_not_runs(api, agents, clock, list_only):
    api.list_only = list_only
    agent, job = agents().run(), Life('a', T + 1, gpus=2)
    api.add(job.created, job.reserve(T + 3), job.ready(T + 3, False), job.admit(T + 6), job.ready(T + 10))
    api.add(job.finish(T + 14))
    clock.tick()
    agent.run()
    held = {
        phase: agent.count('workload.held_time.gpu', kueue_phase=phase) for phase in ('reserved', 'starting', 'running')
    }
    assert held == {'reserved': 6, 'starting': 8, 'running': 8}
    assert agent.count('workload.waiting_time.gpu') == 10  # until admitted


def test_time_before_the_first_run_is_not_counted(api, agents, clock):
    api.add(Life('a', T - 9999).admit(T - 9999))
    agent = agents().run()
    clock.tick()
    assert agent.run().count('workload.held_time.gpu') == 15


def test_news_that_comes_late_is_paid_off_and_never_negative(api, agents, clock):
    first, second = Life('a', T), Life('b', T)
    api.add(first.admit(T), second.admit(T))
    agent = agents().run()
    clock.tick(60)
    agent.run()
    api.add(first.finish(T + 20))
    for _ in range(4):
        clock.tick()
        agent.run()
    assert agent.count('workload.held_time.gpu') == 20 + 120
    assert all(m['value'] >= 0 for run in agent.runs for m in run.metrics)


def test_phases(api, agents):
    checked, starting, unknown = (Life(name, T - 3600, gpus=n) for name, n in (('a', 1), ('b', 2), ('c', 4)))
    checked.status['admissionChecks'] = [{'name': 'capacity', 'state': 'Pending'}]
    starting.admit(T)
    api.add(checked.reserve(T - 3600), starting.ready(T, False), unknown.admit(T))
    agent = agents().run()
    phases = [agent.gauge('workload.held_resources.gpu', kueue_phase=p) for p in ('reserved', 'starting', 'admitted')]
    assert phases == [1, 2, 4]
    assert agent.gauge('workload.waiting', kueue_wait_cause='admission_check') == 1
    assert agent.overwritten() == []


def test_oldest_wait(api, agents, clock):
    old, preempted, off = (Life(n, T - age, queue=n) for n, age in (('old', 10800), ('again', 172800), ('off', 999)))
    for when in (T - 9000, T - 300):
        preempted.admit(when - 100), preempted.preempt(when), preempted.release(when)
    preempted.set(T - 9000, 'Requeued', True, 'Preempted')
    api.add(old.wait(T - 10000), preempted.raw, off.evict(T - 900, 'Deactivated'))
    api.add(local_queue(name='unused'), plural='localqueues')
    agent = agents().run()

    def waits():
        return [
            agent.gauge('workload.oldest_wait.seconds', kueue_local_queue=q) for q in ('old', 'again', 'off', 'unused')
        ]

    assert waits() == [10800, 300, 0, 0]
    api.add(old.admit(T))
    for _ in range(2):
        clock.tick()
        agent.run()
    assert waits() == [0, 330, 0, 0]


def test_a_gauge_that_empties_says_zero_once(api, agents):
    api.add((job := Life('a', T)).wait(T))
    agent = agents().run()
    api.add(job.admit(T))
    assert [agent.run().gauge('workload.waiting') for _ in range(2)] == [0, None]


def test_bytes_and_slices_are_never_added_to_gpus(api, agents):
    asked = {
        'nvidia.com/mig-1g.5gb': 7,
        'amd.com/gpu': 2,
        GPU: 1,
        'gpu.memory': '20096Mi',
        'example.com/credits': '500m',
    }
    job = Life('a', T, gpus=99)
    job.status['resourceRequests'] = [{'name': 'main', 'resources': asked | {'google.com/tpu': 4}}]
    api.add(job.wait(T))
    agent = agents(resource_name_map={'google.com/tpu': 'tpu'}).run()
    assert (agent.gauge('workload.waiting_resources.gpu'), agent.gauge('workload.waiting_resources.tpu')) == (3, 4)
    other = [agent.gauge('workload.waiting_resources.other', resource=r) for r in ('gpu.memory', 'example.com/credits')]
    assert other == [20096 << 20, 0.5]
    assert agent.overwritten() == []


def test_partial_admission_and_reclaimed_pods(api, agents, clock):
    job = Life('a', T, gpus=2, pods=8)
    api.add(job.admit(T, pods=5))
    agent = agents().run()
    held = [agent.gauge('workload.held_resources.gpu')]
    for returned in (2, 6):
        job.status['reclaimablePods'] = [{'name': 'main', 'count': returned}]
        api.add(job.write(clock.now + 5))
        clock.tick()
        held.append(agent.run().gauge('workload.held_resources.gpu'))
    assert held == [10, 10, 4]
    assert agent.count('workload.held_time.gpu') == 10 * 20 + 4 * 10


@pytest.mark.parametrize('seen_from_the_start', [True, False])
def test_elastic_slices_are_one_job(api, agents, seen_from_the_start):
    old = Life('old', T, pods=2)
    new = Life('new', T, pods=5, annotations={'kueue.x-k8s.io/workload-slice-replacement-for': 'team/job-old'})
    api.add(old.admit(T))
    agent = agents().run() if seen_from_the_start else None
    api.add(new.wait(T))
    assert (agent or agents()).run().gauge('workload.waiting_resources.gpu') == 3
    api.add(new.admit(T), old.ready(T))
    assert (agent or agents()).run().gauge('workload.held_resources.gpu') == 5


def test_a_parent_and_its_variants_are_one_job(api, agents, clock):
    agent, parent = agents().run(), Life('a', T, gpus=4)
    owner = [{'kind': 'Workload', 'name': 'job-a', 'uid': parent.uid, 'controller': True}]
    spot, reserved = (Life(name, T, gpus=4, ownerReferences=owner) for name in ('spot', 'reserved'))
    api.add(parent.created, spot.created, reserved.created, spot.wait(T))
    api.add(reserved.wait(T, f"couldn't assign flavors to pod set main: resource {GPU} unavailable in ClusterQueue"))
    assert (
        agent.run().gauge('workload.waiting')
        == agent.gauge('workload.waiting', kueue_wait_cause='waiting_for_quota')
        == 1
    )
    api.add(spot.admit(T), parent.admit(T), spot.preempt(T + 10), parent.evict(T + 10, 'VariantEvicted', counted=False))
    api.add(parent.finish(T + 10), spot.finish(T + 10), reserved.finish(T + 10))
    clock.tick()
    kinds = ['created', 'pending', 'quota_reserved', 'admitted', 'evicted', 'finished']
    assert agent.run().story == [('a', kind) for kind in kinds]
    assert 'kueue_eviction_reason:Preempted' in agent.events[4]['tags']
    assert agent.count('workload.held_time.gpu') == 40


def test_a_multikueue_worker_does_not_bill(api, agents, clock):
    copy = Life('a', T, labels={'kueue.x-k8s.io/multikueue-origin': 'manager'})
    api.add(copy.admit(T))
    agent = agents().run()
    api.add(copy.preempt(clock.tick()))
    assert agent.run().gauge('workload.held_resources.gpu') == 1
    assert agent.count('workload.held_time.gpu') == agent.count('workload.interrupted_time.gpu') == 0


def test_an_orphan_holds_quota_until_it_is_really_gone(api, agents, clock):
    job = Life('a', T)
    job.metadata['deletionTimestamp'] = stamp(T)
    api.add(job.admit(T))
    agent = agents().run()
    for _ in range(4):
        clock.tick()
        agent.run()
    clock.tick()
    api.delete(job.raw)
    assert agent.run().events[-1]['timestamp'] == T + 75
    assert agent.count('workload.held_time.gpu') == 75


def test_idle_quota_and_a_job_that_fits_need_no_resource_metrics(api, agents):
    api.add(cluster_queue(quotas={'h100': 100}, reserved={'h100': 20}), plural='clusterqueues')
    api.add(local_queue(), plural='localqueues')
    api.add(*(Life(f'j{gpus}', T, gpus=gpus).wait(T) for gpus in (90, 40, 10)))
    agent = agents().run()
    assert agent.gauge('workload.waiting_resources.gpu', kueue_cluster_queue='research') == 140
    assert (agent.gauge('cluster_queue.free_quota.gpu'), agent.gauge('cluster_queue.fitting_workloads')) == (80, 2)


def test_quota_that_a_borrower_holds_is_not_free(api, agents):
    lender, borrower = cluster_queue('a', cohort='c'), cluster_queue('b', reserved={'h100': 14}, cohort='c')
    api.add(lender, borrower, plural='clusterqueues')
    agent = agents().run()
    assert [agent.gauge('cluster_queue.free_quota.gpu', kueue_cluster_queue=name) for name in 'ab'] == [2, 0]


def test_the_estimate_appears_only_with_history_and_survives_a_restart(api, agents):
    api.add(*(Life(f'run{n}', T - 900).admit(T - 50 * n) for n in range(8)))
    api.add(*(Life(f'wait{n}', T - 60).wait(T - 60) for n in range(16)))
    assert agents().run().gauge('cluster_queue.estimated_wait.seconds') is None
    for n in range(60):
        job = Life(f'done{n}', T - 9000)
        job.admit(T - 600 - 75 * n)
        api.add(job.finish(T - 75 * n))
    agent = agents().run()
    low, high = (agent.gauge('cluster_queue.estimated_wait.seconds', bound=bound) for bound in ('low', 'high'))
    assert 0 < low < 16 * 75 < high
    agent.run().restart()
    assert agent.run().gauge('cluster_queue.estimated_wait.seconds', bound='high') == high


def test_standard_options_apply_to_workload_metrics(api, agents):
    api.add(Life('a', T).wait(T))
    agent = agents(metric_patterns={'exclude': ['oldest_wait']}, tags=['env:prod'], disable_generic_tags=True).run()
    assert agent.gauge('workload.oldest_wait.seconds') is None
    assert agent.gauge('workload.waiting', kueue_env='prod') == 1
    assert len(agents(max_returned_metrics=11).run().last.metrics) == 11


def test_a_job_that_moves_to_another_queue_leaves_the_first(api, agents, clock):
    api.add((job := Life('a', T, queue='typo')).wait(T))
    agent = agents().run()
    job.spec['queueName'] = 'gpu'
    api.add(job.write(clock.tick()))
    agent.run()
    assert [agent.gauge('workload.oldest_wait.seconds', kueue_local_queue=queue) for queue in ('typo', 'gpu')] == [
        0,
        15,
    ]


@pytest.mark.parametrize('step', [Life.admit, Life.reserve])
def test_quota_given_back_without_an_eviction_starts_a_new_wait(api, agents, clock, step):
    job = Life('a', T)
    api.add(step(job, T), Life('b', T).admit(T))
    agent = agents().run()
    clock.tick(36000)
    agent.run()
    del job.status['admission']
    job.set(clock.now + 1, 'Admitted', False, 'NoReservation')
    api.add(job.wait(clock.now + 1, 'Job is on hold', 'OnHold'), job.wait(clock.now + 5))
    clock.tick()
    assert agent.run().gauge('workload.oldest_wait.seconds') == 14
    assert agent.count('workload.held_time.gpu') == 36001 + 36015
    api.add(job.admit(clock.now))
    assert 'Waited 14s.' in agent.run().events[-1]['msg_text']


def test_a_job_that_never_ran_waits_from_its_reactivation(api, agents, clock):
    api.add((job := Life('a', T)).wait(T), job.evict(T, 'Deactivated'))
    agent = agents().run()
    job.spec['active'] = True
    api.add(job.write(clock.tick(86400)))
    clock.tick()
    assert agent.run().gauge('workload.oldest_wait.seconds') == 15


def test_time_counted_past_a_late_finish_is_paid_off_by_the_next_job(api, agents, clock):
    api.add((job := Life('a', T)).admit(T))
    agent = agents().run()
    clock.tick(60)
    agent.run()
    api.add(job.finish(T + 1))
    agent.run()
    api.add(Life('b', clock.now).admit(clock.now))
    clock.tick(100)
    assert agent.run().count('workload.held_time.gpu') == 101


def test_shards_add_up_to_the_whole(api, agents):
    api.add(cluster_queue('a'), cluster_queue('b'), plural='clusterqueues')
    api.add(*(local_queue(name, 'gpu', name) for name in 'ab'), plural='localqueues')
    api.add(*(Life('j', T, namespace=name).wait(T) for name in 'ab'))
    first = agents(workload_events_namespaces=['a']).run()
    second = agents(workload_events_namespaces=['b'], exclude_metrics=['.+']).run()
    for name, whole in (('workload.waiting', 2), ('cluster_queue.free_quota.gpu', 16), ('pending_workloads', 4)):
        assert first.gauge(name) + (second.gauge(name) or 0) == whole


def test_a_jobs_label_wins_over_the_taggers_tag_of_the_same_name(api, agents, tagger, monkeypatch):
    monkeypatch.setattr(tagger, 'tag', lambda entity, _: ['team:of-the-queue'] if 'localqueue' in entity else [])
    api.add(Life('a', T, labels={'team': 'vision'}).admit(T), Life('b', T, gpus=2).admit(T))
    agent = agents(workload_labels_as_tags={'team': 'team'}).run()
    assert agent.gauge('workload.held_resources.gpu', team='vision') == 1
    assert agent.gauge('workload.held_resources.gpu', team='of-the-queue') == 2
