import pytest
from datadog_checks.kueue.kube.errors import ApiError
from datadog_checks.kueue.sources.queue_reader import QueueReader
from datadog_checks.kueue.sources.queues import decode_cluster_queue

from ..builders import GPU, cluster_queue, local_queue
from .loopback import client_of


@pytest.fixture
def reader(api):
    api.add(cluster_queue(cohort='sea', reserved={'h100': 3}), plural='clusterqueues')
    api.add(local_queue(), plural='localqueues')
    api.add({'metadata': {'name': 'sea'}, 'spec': {'parent': 'ocean'}}, plural='cohorts')
    with client_of(api) as client:
        yield QueueReader(client)


def test_the_same_queues_come_back_until_something_changes(api, reader):
    first = reader.read()
    assert reader.read() is first
    api.add(local_queue(name='more'), plural='localqueues')
    second = reader.read()
    assert second.routes == {('team', 'gpu'): 'research', ('team', 'more'): 'research'}
    assert second.cluster_queues['research'] is first.cluster_queues['research']


def test_a_refused_kind_is_named_and_the_rest_is_read(api, reader):
    api.fail_with(403, lambda path, query: path.endswith('cohorts'))
    queues = reader.read()
    assert list(queues.unread) == ['cohorts']
    assert queues.cluster_queues['research'].reserved == {(GPU, 'h100'): 3000}


def test_cohorts_are_found_in_the_alpha_version(api, reader):
    api.versions.append('v1alpha1')
    api.fail_with(404, lambda path, query: path.endswith('v1beta2/cohorts'))
    assert reader.read().cohorts['sea'].parent == 'ocean'


def test_a_cluster_without_the_cohort_kind_has_no_cohorts(api, reader):
    api.fail_with(404, lambda path, query: path.endswith('cohorts'))
    assert reader.read().unread == {}


def test_kinds_that_nothing_depends_on_are_not_asked_for(api, reader):
    reader.read()
    assert api.count('topologies') == 0


@pytest.mark.parametrize(('code', 'ending'), [(403, 'queues'), (500, 'cohorts')])
def test_a_failure_or_a_refusal_of_every_queue_is_raised(api, reader, code, ending):
    api.fail_with(code, lambda path, query: path.endswith(ending))
    with pytest.raises(ApiError):
        reader.read()


def test_changed_queues_keep_what_their_jobs_hold(reader):
    changed = reader.read().with_changes([decode_cluster_queue(cluster_queue(quotas={'h100': 16}))])
    assert changed.cluster_queues['research'].quotas[GPU, 'h100'].nominal == 16_000
    assert changed.cluster_queues['research'].reserved == {(GPU, 'h100'): 3000}


def test_settings_that_are_not_modelled_are_noted():
    raw = cluster_queue()
    raw['spec'] |= {'concurrentAdmissionPolicy': {}, 'preemption': {'withinClusterQueue': 'Oldest'}}
    assert decode_cluster_queue(raw).unknown_settings == ('concurrentAdmissionPolicy', 'preemption policy Oldest')
