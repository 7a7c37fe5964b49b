"""The names that `why` takes, and what it says about a job that has no Workload."""

import pytest

from .job_scene import KUEUE, READY, add_job, add_pod, add_starting, add_warning, owned_by
from .queue_scene import scene_fixture  # noqa: F401

QUEUED = {f'{KUEUE}/queue-name': 'gpu'}


@pytest.mark.parametrize(
    'arguments',
    [
        ['team/mine'],
        ['team/job-mine'],
        ['team/mine-x7k2p'],
        ['-n', 'team', 'mine'],
        ['mine', '--namespace', 'team'],
        ['-n', 'team', 'team/mine'],
        ['-n', 'team', 'job.batch/mine'],
        ['-n', 'team', 'pod/mine-x7k2p'],
        ['-n', 'team', 'workload.kueue.x-k8s.io/job-mine'],
    ],
)
def test_a_job_goes_by_many_names(scene, arguments):
    scene.waiting('unrelated')
    add_pod(scene, 'mine-x7k2p', READY, of=add_starting(scene, 'mine'))
    assert scene.json('why', *arguments)['workload'] == 'job-mine'


def test_a_deployment_is_explained_by_its_waiting_pod(scene):
    add_starting(scene, 'up', ownerReferences=owned_by('Pod', 'llm-5d8f7c6b9-x7k2p', 'uid-1'))
    scene.waiting('gated', ownerReferences=owned_by('Pod', 'llm-5d8f7c6b9-b2c4d', 'uid-2'))
    scene.waiting('another', 60, ownerReferences=owned_by('Pod', 'llm-router-5d8f7c6b9-b2c4d', 'uid-3'))
    answer = scene.json('why', 'team/llm')
    assert answer['workload'] == 'job-gated'
    assert answer['other_workloads'] == ['job-up']


def test_a_deployment_whose_name_was_cut_is_found_by_its_pods(scene):
    name = 'llm-' + 'x' * 56
    scene.waiting('gated', ownerReferences=owned_by('Pod', f'{name[:58]}b2c4d', 'pod-cut'))
    owner = owned_by('ReplicaSet', f'{name}-5d8f7c6b9', 'uid-rs', 'apps/v1')
    add_pod(scene, 'cut', {'phase': 'Pending'}, ownerReferences=owner, labels={'pod-template-hash': '5d8f7c6b9'})
    assert scene.json('why', f'team/{name}')['workload'] == 'job-gated'


@pytest.mark.parametrize('name', ['mine', '/mine', 'team/', 'team/job/mine'])
def test_a_name_needs_its_namespace(scene, capsys, name):
    with pytest.raises(SystemExit):
        scene.run('why', name)
    assert 'as in team-a/train' in capsys.readouterr().err


def test_two_different_namespaces_are_refused(scene, capsys):
    with pytest.raises(SystemExit):
        scene.run('why', '-n', 'team', 'other/mine')
    assert "'other' is neither the namespace team nor a kind of job" in capsys.readouterr().err


def test_what_is_not_found_is_an_error_with_a_hint(scene):
    scene.waiting('training')
    scene.api.add({'metadata': {'uid': 'x', 'namespace': 'team', 'name': 'odd'}})
    assert 'Did you mean training?' in scene.error('why', 'team/trainig')
    assert 'Namespace taem has no Workloads' in scene.error('why', 'taem/training')
    assert 'team/odd cannot be read' in scene.error('why', 'team/odd')
    scene.tenant()
    assert 'ask for a Role there' in scene.error('why', 'other/training')


@pytest.mark.parametrize(
    ('job', 'words'),
    [
        ({}, 'lacks the label kueue.x-k8s.io/queue-name'),
        ({'spec': {'template': {'metadata': {'labels': QUEUED}}}}, 'is on its pod template'),
        ({'annotations': QUEUED}, 'is among its annotations'),
        ({'ownerReferences': owned_by('JobSet', 'set', 'uid-set')}, 'is part of JobSet set'),
        ({'labels': {**QUEUED, f'{KUEUE}/priority-class': 'urgnt'}}, 'no WorkloadPriorityClass named urgnt'),
        ({'labels': QUEUED, 'spec': {'template': {'spec': {'priorityClassName': 'hi'}}}}, 'no PriorityClass named hi'),
        ({'labels': QUEUED, 'status': {'conditions': [{'type': 'Complete', 'status': 'True'}]}}, 'has finished'),
        ({'labels': QUEUED}, 'is among the integrations'),
    ],
)
def test_a_job_without_a_workload_gets_the_reason(scene, job, words):
    scene.waiting('unrelated')
    add_job(scene, 'mine', **job)
    error = scene.error('why', 'team/mine')
    assert 'Job team/mine has no Workload' in error
    assert words in error


def test_a_tenant_learns_of_a_missing_priority_class_from_the_event(scene):
    add_job(scene, 'mine', {**QUEUED, f'{KUEUE}/priority-class': 'urgnt'})
    add_warning(scene, 'uid-mine', 'WorkloadPriorityClass "urgnt" not found')
    scene.tenant()
    assert 'WorkloadPriorityClass "urgnt" not found' in scene.error('why', 'team/mine')


def test_a_tenant_without_events_is_pointed_at_the_priority_class(scene):
    scene.waiting('unrelated')
    add_job(scene, 'mine', {**QUEUED, f'{KUEUE}/priority-class': 'urgnt'})
    scene.tenant()
    assert 'WorkloadPriorityClass urgnt exists' in scene.error('why', 'team/mine')


@pytest.mark.parametrize(('labels', 'is_named'), [({}, True), ({'batch': 'yes'}, False)])
def test_kueues_configuration_says_which_namespaces_it_manages(scene, labels, is_named):
    add_job(scene, 'mine', QUEUED)
    scene.api.serve('v1', 'configmaps')
    config = {'controller_manager_config.yaml': 'managedJobsNamespaceSelector:\n  matchLabels:\n    batch: "yes"\n'}
    metadata = {'namespace': 'kueue-system', 'name': 'kueue-manager-config'}
    scene.api.write('configmaps', {'metadata': metadata, 'data': config})
    scene.api.write('namespaces', {'metadata': {'name': 'team', 'labels': labels}})
    assert ('Kueue does not manage namespace team' in scene.error('why', 'team/mine')) == is_named


def test_on_openshift_another_namespaces_label_gives_the_selector_away(scene):
    add_job(scene, 'mine', QUEUED)
    scene.api.write('namespaces', {'metadata': {'name': 'team'}})
    scene.api.write('namespaces', {'metadata': {'name': 'other', 'labels': {'kueue.openshift.io/managed': 'true'}}})
    assert 'Kueue does not manage namespace team' in scene.error('why', 'team/mine')
