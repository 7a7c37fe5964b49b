"""Pods, jobs and events around the Workloads that `why` and `jobs` look at."""

from ..builders import stamp

KUEUE = 'kueue.x-k8s.io'
READY = {'phase': 'Running', 'conditions': [{'type': 'Ready', 'status': 'True'}]}
NO_NODE = '0/6 nodes are available: 6 Insufficient nvidia.com/gpu.'
UNSCHEDULABLE = {'phase': 'Pending', 'conditions': [{'type': 'PodScheduled', 'status': 'False', 'message': NO_NODE}]}


def waiting_container(reason, message=None, phase='Pending', **more):
    state = {'waiting': {'reason': reason, 'message': message}}
    return {'phase': phase, 'containerStatuses': [{'name': 'main', 'state': state, **more}]}


def owned_by(kind, name, uid, api_version='batch/v1'):
    return [{'apiVersion': api_version, 'kind': kind, 'name': name, 'uid': uid, 'controller': True}]


def add_pod(scene, name, status, of=None, age=120, node=None, **metadata):
    """Add a pod of the Job behind the `Life` in `of`."""
    if of:
        owner = of.metadata['ownerReferences'][0]
        metadata |= {'namespace': of.metadata['namespace'], 'ownerReferences': [owner]}
    metadata = {'namespace': 'team', 'name': name, 'uid': f'pod-{name}', **metadata}
    spec = {'nodeName': node, 'containers': [{'name': 'main', 'env': [{'name': 'KEY', 'value': 'hunter2'}]}]}
    metadata['creationTimestamp'] = stamp(scene.now - age)
    scene.api.write('pods', {'metadata': metadata, 'spec': spec, 'status': status})


def add_starting(scene, name, age=300, **options):
    """Add a job that holds quota, and whose pods have never been ready."""
    life = scene.life(name, age, **options)
    life.admit(scene.now - age)
    scene.api.add(life.ready(scene.now - age, False))
    return life


def add_warning(scene, uid, message):
    scene.api.serve('v1', 'events')
    event = {'type': 'Warning', 'involvedObject': {'uid': uid}, 'message': message, 'lastTimestamp': stamp(scene.now)}
    scene.api.write('events', {'metadata': {'namespace': 'team', 'name': f'event-{uid}'}, **event})


def add_job(scene, name, labels=None, spec=None, status=None, **metadata):
    """Add a Job that has no Workload."""
    scene.api.serve('batch/v1', 'jobs')
    metadata = {'namespace': 'team', 'name': name, 'uid': f'uid-{name}', 'labels': labels, **metadata}
    scene.api.write('jobs', {'metadata': metadata, 'spec': spec or {'suspend': True}, 'status': status})
