"""Raw Workloads of each API version, as records."""

import copy
import json
import random

import orjson
import pytest
from datadog_checks.kueue.kube.listing import try_decode
from datadog_checks.kueue.model.workload import JobState, Phase
from datadog_checks.kueue.sources.workloads import decode_workload

from ..builders import GPU, Life


def test_both_api_versions_give_the_same_record():
    old, new = Life('a', 1), Life('a', 1)
    old.spec['priorityClassName'], new.spec['priorityClassRef'] = 'high', {'name': 'high'}
    old.status['accumulatedPastExexcutionTimeSeconds'] = new.status['accumulatedPastExecutionTimeSeconds'] = 60
    record = decode_workload(new.admit(2))
    assert decode_workload(old.admit(2)) == record
    assert record.priority_class == 'high'
    assert record.past_run_seconds == 60


def test_kueues_own_figures_win_over_the_template():
    job = Life('a', 1, gpus=2, pods=3)
    assert decode_workload(job.created).amounts == ((GPU, None, 6000),)
    job.status['resourceRequests'] = [{'name': 'main', 'resources': {'example.com/credits': '1k'}}]
    assert decode_workload(job.wait(1)).amounts == (('example.com/credits', None, 1_000_000),)


def test_a_scaled_down_job_holds_less():
    job = Life('a', 1, gpus=2, pods=4)
    job.admit(1)
    job.spec['podSets'][0]['count'] = 1
    assert decode_workload(job.write(2)).amounts == ((GPU, 'h100', 2000),)


@pytest.mark.parametrize(
    ('owners', 'annotations', 'owner'),
    [
        ([{'kind': 'Pod', 'name': 'p-0'}], {'is-group-workload': 'true'}, ('PodGroup', 'job-a')),
        (
            [{'kind': 'Pod', 'name': 'p'}],
            {'job-owner-gvk': 'apps/v1, Kind=StatefulSet', 'job-owner-name': 'db'},
            ('StatefulSet', 'db'),
        ),
        ([{'kind': 'Pod', 'name': 'p'}, {'kind': 'JobSet', 'name': 's', 'controller': True}], {}, ('JobSet', 's')),
        ([], {}, None),
    ],
)
def test_owner(owners, annotations, owner):
    annotations = {f'kueue.x-k8s.io/{key}': value for key, value in annotations.items()}
    record = decode_workload(Life('a', 1, ownerReferences=owners, annotations=annotations).created)
    assert (record.owner and record.owner[:2]) == owner


def test_a_pod_group_knows_its_pods():
    pods = [{'kind': 'Pod', 'name': name, 'uid': f'uid-{name}'} for name in 'pq']
    job = Life('a', 1, ownerReferences=pods, annotations={'kueue.x-k8s.io/is-group-workload': 'true'})
    assert decode_workload(job.created).group_pod_uids == ('uid-p', 'uid-q')


def test_time_spent_deactivated_is_no_wait():
    job = Life('a', 1)
    job.admit(1)
    job.evict(2, 'Deactivated')
    job.release(2)
    job.spec['active'] = True
    assert decode_workload(job.set(500, 'Requeued', True, 'Reactivated')).waiting_since == 500


def test_labels_come_from_the_workload_and_else_from_its_pod_template():
    job = Life('a', 1, labels={'user': 'ann', 'secret': 'x'})
    job.spec['podSets'][0]['template']['metadata'] = {'labels': {'user': 'bob', 'team': 'vision'}}
    assert decode_workload(job.write(1), {'user', 'team'}).labels == (('team', 'vision'), ('user', 'ann'))
    assert decode_workload(job.raw).labels == ()


def test_a_lost_pod_dates_the_state_from_its_loss():
    job = Life('a', 1)
    job.admit(10)
    job.ready(20)
    record = decode_workload(job.set(9000, 'PodsReady', False, 'WaitForRecovery'))
    assert record.state is JobState.STARTING
    assert record.state_since == 9000


def test_a_multikueue_job_waits_until_a_worker_takes_it():
    job = Life('a', 1)
    job.status |= {'admissionChecks': [{'name': 'fanout', 'state': 'Pending'}], 'nominatedClusterNames': ['north']}
    queueing = decode_workload(job.reserve(2))
    assert queueing.state is JobState.WAITING
    assert queueing.phase is None
    job.status['admissionChecks'][0]['message'] = 'The workload got reservation on "north"'
    taken = decode_workload(job.write(3))
    assert taken.worker.cluster == 'north'
    assert taken.state is JobState.ADMITTED
    assert taken.phase is Phase.ADMITTED


def paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from paths(value[key], (*path, key))


@pytest.mark.parametrize('seed', range(10))
def test_any_odd_value_gives_a_record_that_can_be_stored_or_is_malformed(seed):
    rng, job = random.Random(seed), Life('a', 1, labels={'user': 'ann'}, annotations={'a': 'b'})
    job.status['admissionChecks'] = [{'name': 'check', 'state': 'Pending', 'message': 'wait'}]
    job.spec['maximumExecutionTimeSeconds'] = 60
    samples = [job.wait(1), job.admit(2), job.preempt(3), job.release(4), job.admit(5), job.finish(6)]
    odd_values = [None, '', 'text', -1, 2**70, 1e300, [], {}, [1], {'a': 1}, True, '9999-12-31T23:59:59Z', '1e400']
    decoded = 0
    for _ in range(300):
        raw = copy.deepcopy(rng.choice(samples))
        *parents, key = rng.choice(list(paths(raw))[1:])
        holder = raw
        for parent in parents:
            holder = holder[parent]
        holder[key] = rng.choice(odd_values)
        as_read = orjson.loads(json.dumps(raw))
        if record := try_decode(lambda each: decode_workload(each, None), as_read):
            decoded += 1
            assert record.state in JobState
            assert record in {record}
            assert b'hunter2' not in orjson.dumps(record, default=tuple)
    assert decoded > 50
