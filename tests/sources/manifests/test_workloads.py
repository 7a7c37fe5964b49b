from contextlib import closing

import pytest
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client
from datadog_checks.kueue.model.pod_sets import SliceConstraint, TopologyMode, TopologyRequest
from datadog_checks.kueue.model.queues import LocalQueue, Queues
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.sources.manifests import Defaults, propose

from ...builders import GPU
from .samples import KUEUE, job, manifest, pod, pod_template, read


@pytest.fixture
def proposed(api):
    """Gives the first job of some documents, as submitted to the namespace `team`."""
    api.serve('scheduling.k8s.io/v1', 'priorityclasses')
    api.serve('node.k8s.io/v1', 'runtimeclasses')
    api.serve('v1', 'limitranges')
    with closing(Client(credentials.from_dict(api.kubeconfig()))) as client:

        def first_job(*documents, local_queues=()):
            manifests = read(*documents)
            defaults = Defaults(client, f'{KUEUE}/v1beta2', manifests.defaults, 'team')
            return propose(manifests.jobs[0], 'team', defaults, Queues.of(local_queues), 1000)

        yield first_job


def requests(each):
    return {resource: milli for resource, _, milli in each.workload.pod_sets[0].requests}


def limit_range(**limits):
    metadata = {'namespace': 'team'}
    return manifest('v1', 'LimitRange', 'limits', metadata, spec={'limits': [{'type': 'Container', **limits}]})


def test_a_job_becomes_a_waiting_workload(proposed):
    labels, annotations = {'max-exec-time-seconds': '600'}, {'job-min-parallelism': '2'}
    workload = proposed(job(spec={'parallelism': 4}, labels=labels, annotations=annotations)).workload
    assert (workload.namespace, workload.local_queue) == ('team', 'gpu')
    assert workload.amounts == ((GPU, None, 4000),)
    assert workload.pod_sets[0].min_count == 2
    assert workload.max_run_seconds == 600
    assert workload.state == 'waiting'


def test_topology_annotations_become_a_request(proposed):
    annotations = {
        'podset-required-topology': 'zone',
        'podset-slice-required-topology': 'rack',
        'podset-slice-size': '2',
    }
    [pod_set] = proposed(job('a', pod_template(1, annotations), {'parallelism': 4})).workload.pod_sets
    assert pod_set.topology == TopologyRequest(TopologyMode.REQUIRED, 'zone', (SliceConstraint('rack', 2),))


def test_a_job_without_a_queue_takes_the_default_one_if_there_is_one(proposed):
    assert 'has no label kueue.x-k8s.io/queue-name' in proposed(job(queue=None)).refusal
    defaulted = proposed(job(queue=None), local_queues=[LocalQueue('team', 'default', 'research')])
    assert defaulted.workload.local_queue == 'default'
    assert defaulted.refusal is None


@pytest.mark.parametrize(
    ('labels', 'pod_class', 'priority'), [({'priority-class': 'high'}, 'high', 900), ({}, 'high', 50), ({}, None, -5)]
)
def test_kueues_priority_class_comes_before_the_pods_and_that_before_the_default(
    api, proposed, labels, pod_class, priority
):
    api.add({'metadata': {'name': 'high'}, 'value': 900}, plural='workloadpriorityclasses')
    api.add({'metadata': {'name': 'high'}, 'value': 50}, plural='priorityclasses')
    api.add({'metadata': {'name': 'usual'}, 'value': -5, 'globalDefault': True}, plural='priorityclasses')
    assert proposed(job('a', pod_template(priorityClassName=pod_class), labels=labels)).workload.priority == priority


def test_a_priority_class_that_does_not_exist_is_a_refusal(proposed):
    assert 'There is no WorkloadPriorityClass urgnt' in proposed(job(labels={'priority-class': 'urgnt'})).refusal


def test_a_priority_that_may_not_be_read_is_not_guessed_and_the_file_can_give_it(api, proposed):
    api.fail_with(403)
    urgent = job(labels={'priority-class': 'urgent'})
    with pytest.raises(Problem, match='right to list workloadpriorityclasses'):
        proposed(urgent)
    assert (
        proposed(urgent, manifest(f'{KUEUE}/v1beta2', 'WorkloadPriorityClass', 'urgent', value=7)).workload.priority
        == 7
    )


def test_a_limit_range_fills_in_a_template_as_kueue_does_and_a_pod_as_the_api_server_does(api, proposed):
    api.add(limit_range(defaultRequest={'cpu': '500m'}, default={'memory': '1'}), plural='limitranges')
    template = pod_template(resources={'limits': {'cpu': 4}})
    assert requests(proposed(job('a', template))) == {'cpu': 500, 'memory': 1000}
    assert requests(proposed(pod('a', template))) == {'cpu': 4000, 'memory': 1000}


def test_a_job_beyond_a_limit_range_is_refused(proposed):
    refusal = proposed(job('a', pod_template(8)), limit_range(max={GPU: 4})).refusal
    assert refusal == f'A LimitRange of namespace team allows at most 4 {GPU} for each container.'


def test_a_runtime_class_adds_its_overhead(api, proposed):
    api.add({'metadata': {'name': 'kata'}, 'overhead': {'podFixed': {'cpu': '250m'}}}, plural='runtimeclasses')
    assert requests(proposed(job('a', pod_template(runtimeClassName='kata')))) == {'cpu': 250, GPU: 1000}
