import re

import pytest
from datadog_checks.kueue.problem import Problem

from ...builders import GPU
from .samples import KUEUE, TRAIN, job, job_metadata, manifest, pod, pod_template, prefixed, read


def counts(each):
    return [pod_set.count for pod_set in each.pod_sets]


@pytest.mark.parametrize(
    ('spec', 'pods'),
    [
        ({}, 1),
        ({'completions': 9}, 1),
        ({'parallelism': 4}, 4),
        ({'parallelism': 4, 'completions': 3}, 3),
        ({'parallelism': 0}, 0),
    ],
)
def test_a_job_runs_as_many_pods_at_once_as_kubernetes_lets_it(spec, pods):
    assert counts(read(job(spec=spec)).jobs[0]) == [pods]


def test_a_job_set_has_a_pod_set_for_each_replicated_job():
    replicated = [
        {'name': 'driver', 'template': {'spec': {'template': pod_template()}}},
        {'name': 'workers', 'replicas': 3, 'template': {'spec': {'parallelism': 4, 'template': pod_template()}}},
    ]
    job_set = manifest('jobset.x-k8s.io/v1alpha2', 'JobSet', 'a', job_metadata(), spec={'replicatedJobs': replicated})
    assert counts(read(job_set).jobs[0]) == [1, 12]


def member(name, gpus, size):
    group = {'labels': {'pod-group-name': 'crew'}, 'annotations': {'pod-group-total-count': str(size)}}
    return pod(name, pod_template(gpus), **group)


def test_the_pods_of_a_group_are_one_job():
    group, single = read(member('a', 1, 3), pod('alone'), member('b', 8, 3), member('c', 8, 3)).jobs
    assert group.name == 'crew'
    assert counts(group) == [1, 2]
    assert single.name == 'alone'


def test_one_pod_stands_for_its_whole_group():
    [group] = read(member('a', 1, 16)).jobs
    assert counts(group) == [16]
    assert 'taken to be alike' in group.warnings[0]


@pytest.mark.parametrize(
    ('version', 'priority_fields'),
    [
        ('v1beta1', {'priorityClassName': 'high', 'priorityClassSource': f'{KUEUE}/workloadpriorityclass'}),
        ('v1beta2', {'priorityClassRef': {'group': KUEUE, 'kind': 'WorkloadPriorityClass', 'name': 'high'}}),
    ],
)
def test_a_workload_is_read_in_either_version(version, priority_fields):
    spec = {'queueName': 'gpu', 'podSets': [{'count': 4, 'template': pod_template()}], **priority_fields}
    [workload] = read(manifest(f'{KUEUE}/{version}', 'Workload', 'a', spec=spec)).jobs
    assert workload.workload_priority_class == 'high'
    assert counts(workload) == [4]


def test_the_environment_is_not_kept():
    assert 'hunter2' not in repr(read(TRAIN).jobs)


def test_what_kueue_would_ignore_in_its_place_is_pointed_out():
    template = pod_template()
    template['metadata']['labels'] = prefixed({'queue-name': 'gpu'})
    label, annotation = (
        read(job('a', template, queue=None, annotations={'podset-required-topology': 'rack'})).jobs[0].warnings
    )
    assert "queue-name is on the pod template. It belongs on the job's own" in label
    assert 'podset-required-topology has no effect on the job itself' in annotation


@pytest.mark.parametrize(
    ('document', 'said'),
    [
        (TRAIN.replace('parallelism: 2', 'parallelism: "2"'), 'Job train: spec.parallelism must be a whole number'),
        (TRAIN.replace('parallelism: 2', 'parallelism: -1'), 'spec.parallelism must be a whole number'),
        (TRAIN.replace('parallelism', 'paralelism'), 'Did you mean parallelism?'),
        (TRAIN.replace('resources:', 'resource:'), 'Did you mean resources?'),
        (TRAIN.replace('limits:', 'limit:'), 'containers[0].resources.limit is not a field'),
        (TRAIN.replace(': 4', ': 4 GPUs'), 'is "4 GPUs", which is not a quantity'),
        (TRAIN.replace(': 4', ': -4'), 'not a quantity'),
        (TRAIN.replace(': 4', ':'), 'is empty, which is not a quantity'),
        (TRAIN.replace(': 4', ': 0.5'), 'whole numbers only'),
        (TRAIN.replace(': gpu', ': 7'), 'queue-name must be a string'),
        (TRAIN + '          nodeSelector: {a: b}\n', 'containers[0].nodeSelector does not belong there'),
        (job(template=pod_template(containers=[])), 'containers is missing'),
        (job(template={'spec': {'containers': [{'name': 'a'}], 'resources': {'limits': {GPU: 1}}}}), 'cannot hold'),
        (job('My Job'), 'metadata.name is not valid'),
        (job(namespace='Team A'), "not a namespace's name"),
        (job(spec={'parallelism': 2}, annotations={'job-min-parallelism': '2'}), 'must be below the 2 pod(s)'),
        (job(template=pod_template(1, {'podset-slice-size': '2'})), 'slice-required-topology is missing'),
        (job(template=pod_template(1, {'podset-required-topology': 'a', 'podset-preferred-topology': 'b'})), 'both'),
        (job(template=pod_template(1, {'podset-slice-required-topology-constraints': '['})), 'is not JSON'),
    ],
)
def test_a_mistake_that_kubernetes_would_refuse_is_named(document, said):
    with pytest.raises(Problem, match=re.escape(said)):
        read(document)
