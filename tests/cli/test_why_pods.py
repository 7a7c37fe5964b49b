"""`why` on jobs that hold quota without using it."""

import pytest
from datadog_checks.kueue.sources.rebalancer_events import OWNERS_ANNOTATION

from ..builders import stamp
from .job_scene import (
    KUEUE,
    NO_NODE,
    READY,
    UNSCHEDULABLE,
    add_pod,
    add_starting,
    add_warning,
    owned_by,
    waiting_container,
)
from .queue_scene import scene_fixture  # noqa: F401

OUT_OF_MEMORY = {'terminated': {'exitCode': 137, 'reason': 'OOMKilled', 'message': 'token=hunter2'}}
CUT_OFF = {
    'phase': 'Running',
    'conditions': [{'type': 'Ready', 'status': 'False'}, {'type': 'ContainersReady', 'status': 'True'}],
}


def findings(scene):
    return scene.json('why', 'team/mine')['pods']['findings']


@pytest.mark.parametrize(
    ('status', 'problem', 'words'),
    [
        (UNSCHEDULABLE, 'unschedulable', NO_NODE),
        (waiting_container('ImagePullBackOff', 'Back-off pulling "trian:1"'), 'image_not_pulled', 'trian:1'),
        (waiting_container('CreateContainerConfigError', 'secret "hf" not found'), 'cannot_start', 'secret "hf"'),
        (
            waiting_container('CrashLoopBackOff', phase='Running', lastState=OUT_OF_MEMORY),
            'crashing',
            '137 (OOMKilled)',
        ),
        (waiting_container('ContainerCreating'), 'starting', '1 pod is starting for 2m'),
        ({'phase': 'Failed', 'reason': 'NodeLost', 'message': 'It is unresponsive'}, 'node_failed', 'unresponsive'),
    ],
)
def test_the_pods_say_why_a_job_is_not_ready(scene, status, problem, words):
    add_pod(scene, 'mine-0', status, of=add_starting(scene, 'mine'))
    add_pod(scene, 'theirs-0', waiting_container('ErrImagePull'), of=add_starting(scene, 'theirs'))
    assert [finding['problem'] for finding in findings(scene)] == [problem]
    text = scene.text('why', 'team/mine')
    assert words in text
    assert 'hunter2' not in text + scene.text('why', 'team/mine', '--json')


def test_a_failed_node_is_named(scene):
    add_pod(scene, 'mine-0', CUT_OFF, of=add_starting(scene, 'mine'), node='n7')
    down = {'type': 'Ready', 'status': 'Unknown', 'message': 'Kubelet stopped posting node status.'}
    scene.api.write('nodes', {'metadata': {'name': 'n7'}, 'status': {'conditions': [down]}})
    assert findings(scene)[0]['message'] == 'Node n7 is not ready: Kubelet stopped posting node status.'
    scene.tenant()
    assert findings(scene)[0]['message'] == 'Node n7 has stopped reporting.'


def test_a_volume_that_does_not_mount_is_told_by_its_event(scene):
    add_pod(scene, 'mine-0', waiting_container('ContainerCreating'), of=add_starting(scene, 'mine'))
    add_warning(scene, 'pod-mine-0', 'MountVolume.SetUp failed for volume "data"')
    assert 'volume "data"' in findings(scene)[0]['message']


def test_pods_that_were_refused_are_told_by_the_jobs_event(scene):
    life = add_starting(scene, 'mine', pods=2)
    add_warning(scene, f'job-{life.uid}', 'Error creating: exceeded quota: compute')
    assert '2 pods are not created for 5m' in scene.text('why', 'team/mine')
    assert findings(scene)[0]['message'] == 'Error creating: exceeded quota: compute'


def test_a_failed_pod_that_has_been_replaced_is_no_finding(scene):
    life = add_starting(scene, 'mine')
    add_pod(scene, 'mine-0', {'phase': 'Failed'}, of=life)
    add_pod(scene, 'mine-1', READY, of=life)
    assert findings(scene) == []


def test_pods_are_found_through_the_jobs_inside_a_jobset(scene):
    jobset = owned_by('JobSet', 'mine', 'uid-set', 'jobset.x-k8s.io/v1alpha2')
    add_starting(scene, 'set', ownerReferences=jobset)
    scene.api.serve('batch/v1', 'jobs')
    scene.api.write('jobs', {'metadata': {'namespace': 'team', 'name': 'mine-w-0', 'ownerReferences': jobset}})
    add_pod(scene, 'mine-w-0-x', UNSCHEDULABLE, ownerReferences=owned_by('Job', 'mine-w-0', 'uid-inner'))
    assert findings(scene)[0]['pods'] == ['mine-w-0-x']
    assert scene.json('why', 'team/mine-w-0')['workload'] == 'job-set'


def test_the_groups_of_one_owner_keep_their_own_pods(scene):
    owner = owned_by('LeaderWorkerSet', 'serve', 'uid-lws')
    for name, status in (('a', READY), ('b', UNSCHEDULABLE)):
        add_starting(scene, name, ownerReferences=owner)
        add_pod(scene, name, status, ownerReferences=owner, labels={f'{KUEUE}/prebuilt-workload-name': f'job-{name}'})
    assert scene.json('why', 'team/job-a')['pods']['findings'] == []
    assert scene.json('why', 'team/job-b')['pods']['ready'] == 0


def test_without_the_right_to_list_pods_the_answer_says_so(scene):
    add_starting(scene, 'mine')
    scene.api.fail_with(403, lambda path, query: path.endswith('/pods'))
    answer = scene.json('why', 'team/mine')
    assert answer['pods'] is None
    assert 'Its pods could not be read' in answer['notes'][-1]


def test_a_job_whose_pods_never_started_has_not_run(scene):
    life = scene.life('mine', 2000)
    life.admit(scene.now - 2000)
    life.evict(scene.now - 200)
    life.status['schedulingStats']['evictions'][0]['underlyingCause'] = 'WaitForStart'
    life.release(scene.now - 200)
    scene.api.add(life.admit(scene.now - 100))
    add_pod(scene, 'mine-0', UNSCHEDULABLE, of=life)
    assert scene.json('why', 'team/mine')['run_seconds'] == 0


def test_a_recovery_is_timed_from_the_loss_of_the_pod(scene):
    life = scene.life('mine', 3 * 86400)
    life.admit(scene.now - 3 * 86400)
    life.status['unhealthyNodes'] = [{'name': 'n7'}]
    scene.api.add(life.set(scene.now - 60, 'PodsReady', False, 'WaitForRecovery'))
    answer = scene.json('why', 'team/mine')
    assert answer['state_seconds'] // 60 == 1
    assert answer['run_seconds'] // 86400 == 3
    assert 'Failed node n7.' in scene.text('why', 'team/mine')


def test_a_multikueue_job_names_its_workers(scene):
    life = scene.life('mine')
    life.status['admissionChecks'] = [{'name': 'dispatch', 'state': 'Pending'}]
    life.status['nominatedClusterNames'] = ['west', 'east']
    scene.api.add(life.reserve(scene.now - 300))
    assert 'queues on the MultiKueue workers east, west' in scene.text('why', 'team/mine')

    life.status['nominatedClusterNames'] = []
    reserved = {'message': 'The workload got reservation on "east"', 'lastTransitionTime': stamp(scene.now - 120)}
    life.status['admissionChecks'][0] |= reserved
    scene.api.add(life.write(scene.now))
    assert 'is dispatched to worker east' in scene.text('why', 'team/mine')
    assert scene.json('why', 'team/mine')['pods'] is None


def test_a_rejected_check_is_quoted_from_the_workloads_event(scene):
    life = scene.life('mine')
    life.reserve(scene.now - 300)
    life.evict(scene.now - 200, 'DeactivatedDueToAdmissionCheck', 'Admission check(s): nodes, were rejected')
    scene.api.add(life.release(scene.now - 200))
    add_warning(scene, life.uid, 'AdmissionCheck for nodes was Rejected: Out of stock')
    assert 'Out of stock' in scene.text('why', 'team/mine')


def test_the_rebalancers_evictions_of_this_job_are_listed(scene):
    life = add_starting(scene, 'mine')
    scene.api.serve('v1', 'events')
    for pod, owner in (('mine-0', life.uid), ('theirs-0', 'another')):
        metadata = {'namespace': 'team', 'name': pod, 'annotations': {OWNERS_ANNOTATION: owner}}
        event = {'reason': 'Rebalanced', 'message': 'Evicted from n7.', 'lastTimestamp': stamp(scene.now - 90)}
        scene.api.write('events', {'metadata': metadata, 'involvedObject': {'name': pod}, **event})
    assert [each['pod'] for each in scene.json('why', 'team/mine')['rebalanced_pods']] == ['mine-0']
    assert 'Rebalanced  mine-0, 1m' in scene.text('why', 'team/mine')
