import pytest
from datadog_checks.kueue.workloads.decode import decode

from ..builders import GPU, Life


def test_both_api_versions_give_the_same_record():
    old, new = Life('a', 1), Life('a', 1)
    old.spec['priorityClassName'], new.spec['priorityClassRef'] = 'high', {'name': 'high'}
    old.status['accumulatedPastExexcutionTimeSeconds'] = new.status['accumulatedPastExecutionTimeSeconds'] = 60
    assert decode(old.admit(2)) == decode(new.admit(2))
    assert (decode(new.raw).priority_class, decode(new.raw).past_run) == ('high', 60)


def test_kueues_own_figures_win_over_the_template():
    job = Life('a', 1, gpus=2, pods=3)
    assert decode(job.created).amounts == ((GPU, '', 6000),)
    job.status['resourceRequests'] = [{'name': 'main', 'resources': {'example.com/credits': '1k'}}]
    assert decode(job.wait(1)).amounts == (('example.com/credits', '', 1_000_000),)


def test_a_scaled_down_job_holds_less():
    job = Life('a', 1, gpus=2, pods=4)
    job.admit(1)
    job.spec['podSets'][0]['count'] = 1
    assert decode(job.write(2)).amounts == ((GPU, 'h100', 2000),)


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
        ([], {}, ('', '')),
    ],
)
def test_owner(owners, annotations, owner):
    annotations = {f'kueue.x-k8s.io/{key}': value for key, value in annotations.items()}
    record = decode(Life('a', 1, ownerReferences=owners, annotations=annotations).created)
    assert (record.owner_kind, record.owner_name) == owner


def test_time_spent_deactivated_is_no_wait():
    job = Life('a', 1)
    job.admit(1), job.evict(2, 'Deactivated'), job.release(2)
    job.spec['active'] = True
    assert decode(job.set(500, 'Requeued', True, 'Reactivated')).waiting_since == 500
