"""Generated clusters for benchmarks/commands.py, and a server that is quick enough to serve the largest."""

import random
import time
from pathlib import Path
from typing import NamedTuple

import orjson
from datadog_checks.kueue.testing.fake_cluster import FakeCluster, Handler
from datadog_checks.kueue.testing.replay import read_recording

from tests.builders import GPU, Life, cluster_queue, local_queue, stamp

RECORDING = Path(__file__).parent.parent / 'tests/fixtures/v0.19.2/recording.jsonl.gz'
HOSTNAME = 'kubernetes.io/hostname'
GPUS_PER_NODE = 8
NODES_PER_RACK = 20
RACKS_PER_BLOCK = 25
QUEUES_PER_COHORT = 10
PLACED = {'kueue.x-k8s.io/podset-required-topology': 'rack'}


class Size(NamedTuple):
    """A cluster with nodes has one topology-aware flavor, and any other has a plain one."""

    workloads: int
    queues: int
    nodes: int = 0
    pods: int = 0


class PagedHandler(Handler):
    """Pages through lists that no longer change. Every pod is running, so a list of others is empty."""

    def list(self, plural, namespace, query):
        items = self.server.lists.get((plural, namespace), [])
        if plural == 'pods' and ('labelSelector' in query or 'phase=Pending' in query.get('fieldSelector', '')):
            items = []
        start = int(query.get('continue', 0))
        end = start + int(query['limit'])
        metadata = {'resourceVersion': '1', **({'continue': str(end)} if end < len(items) else {})}
        self.reply(200, {'metadata': metadata, 'items': items[start:end]})


class GeneratedCluster(FakeCluster):
    """A third each of the jobs have finished, run and wait. The last to wait is `0/last`.

    The queues form one cohort tree, own what their running jobs hold, and may preempt. Jobs come in 20 shapes, and
    have the bulk of a recorded Workload.
    """

    def __init__(self, size):
        super().__init__(handler=PagedHandler)
        self.lists = {}
        self._size, self._rng, self._now = size, random.Random(1), int(time.time())
        self._recorded = next(
            raw
            for record in read_recording(RECORDING)
            if record['kind'] == 'get' and record['path'].endswith('/workloads')
            for raw in record['body']['items']
        )
        self._free_gpus = [GPUS_PER_NODE] * size.nodes
        self._held = [0] * size.queues
        self._placed_pods = []
        for number in range(size.workloads - 1):
            self._add_workload(str(number), number % size.queues, state=number // size.queues % 3)
        self._add_workload('last', 0, state=0)
        self._add_queues()
        for node in range(size.nodes):
            self._add('nodes', self._node(node))
        for number in range(size.pods):
            self._add('pods', self._pod(number))

    def _add(self, plural, raw):
        metadata = raw['metadata']
        metadata.setdefault('uid', f'{plural}-{metadata["name"]}')
        metadata['resourceVersion'] = '1'
        for namespace in {None, metadata.get('namespace')}:
            self.lists.setdefault((plural, namespace), []).append(raw)

    def _add_workload(self, name, queue, state):
        rng, now = self._rng, self._now
        gpus, pods = rng.choice((1, 1, 2, 4, 8)), rng.choice((1, 1, 1, 1, 2, 2, 3, 4, 8)) if state == 0 else 1
        created = now if name == 'last' else now - 7200 - rng.randrange(3600)
        life = Life(name, created, gpus, pods, str(queue), priority=0 if name == 'last' else rng.choice((0, 0, 0, 100)))
        if state == 0:
            life.wait(created)
        else:
            start = now - rng.randrange(3600) - 3600 * (state - 1)
            life.admit(start, cluster_queue=str(queue))
            if state == 2:
                life.finish(start + rng.randint(1800, 3600))
            else:
                self._held[queue] += gpus
                self._place(life.raw['status']['admission']['podSetAssignments'][0], gpus)
        template = self._recorded['spec']['podSets'][0]['template']
        container = template['spec']['containers'][0] | {'resources': {'limits': {GPU: str(gpus)}}}
        pod_set = life.raw['spec']['podSets'][0]
        pod_set['template'] = template | {'spec': {'containers': [container], 'restartPolicy': 'Never'}}
        if self._size.nodes:
            pod_set['topologyRequest'] = {'required': 'rack'}
        life.raw['metadata']['managedFields'] = self._recorded['metadata']['managedFields']
        self._add('workloads', {'apiVersion': self._recorded['apiVersion'], 'kind': 'Workload'} | life.raw)

    def _place(self, assignment, gpus):
        nodes = len(self._free_gpus)
        if not nodes:
            return
        first = self._rng.randrange(nodes)
        node = next(at % nodes for at in range(first, first + nodes) if self._free_gpus[at % nodes] >= gpus)
        self._free_gpus[node] -= gpus
        self._placed_pods.append((node, gpus))
        part = {'domainCount': 1, 'valuesPerLevel': [{'universal': f'node-{node}'}], 'podCounts': {'universal': 1}}
        assignment['topologyAssignment'] = {'levels': [HOSTNAME], 'slices': [part]}

    def _add_queues(self):
        self._add('resourceflavors', {'metadata': {'name': 'h100'}, 'spec': self._flavor()})
        levels = [{'nodeLabel': label} for label in ('block', 'rack', HOSTNAME)]
        self._add('topologies', {'metadata': {'name': 'racks'}, 'spec': {'levels': levels}})
        self._add('workloadpriorityclasses', {'metadata': {'name': 'high'}, 'value': 1000})
        for queue, held in enumerate(self._held):
            cohort = f'cohort-{queue // QUEUES_PER_COHORT}'
            if queue % QUEUES_PER_COHORT == 0:
                self._add('cohorts', {'metadata': {'name': cohort}, 'spec': {'parentName': 'all'}})
            raw = cluster_queue(str(queue), {'h100': held}, {'h100': held}, cohort)
            preemption = {'withinClusterQueue': 'LowerPriority', 'reclaimWithinCohort': 'Any'}
            raw['spec'] |= {'namespaceSelector': {}, 'preemption': preemption}
            self._add('clusterqueues', raw)
            self._add('localqueues', local_queue(str(queue), 'gpu', str(queue)))

    def _flavor(self):
        return {'nodeLabels': {'accelerator': 'h100'}, **({'topologyName': 'racks'} if self._size.nodes else {})}

    def _node(self, node):
        rack = node // NODES_PER_RACK
        labels = {f'feature.node.kubernetes.io/feature-{number}': 'true' for number in range(40)}
        labels |= {'accelerator': 'h100', 'block': f'block-{rack // RACKS_PER_BLOCK}', 'rack': f'rack-{rack}'}
        size = {'cpu': '192', 'memory': '2Ti', 'pods': '110', GPU: str(GPUS_PER_NODE)}
        images = [{'names': [f'registry.example.com/image-{n}@sha256:{n:064}'], 'sizeBytes': 10**9} for n in range(30)]
        return {
            'metadata': {'name': f'node-{node}', 'labels': labels | {HOSTNAME: f'node-{node}'}},
            'spec': {'unschedulable': node % 97 == 96},
            'status': {'allocatable': size, 'capacity': size, 'conditions': _conditions('Ready'), 'images': images},
        }

    def _pod(self, number):
        """The pods of the running jobs come first. One in a thousand of the others holds a GPU."""
        is_placed = number < len(self._placed_pods)
        node, gpus = self._placed_pods[number] if is_placed else (number % self._size.nodes, int(number % 1001 == 0))
        requests = {'cpu': f'{100 + number % 40}m', 'memory': '256Mi', **({GPU: str(gpus)} if gpus else {})}
        # The fields are in the order in which the API server writes them.
        metadata = {'name': f'pod-{number}', 'namespace': 'apps', 'uid': f'{number:036}', 'resourceVersion': '1'}
        metadata['annotations'] = PLACED if is_placed else {}
        container = _POD['spec']['containers'][0] | {'resources': {'requests': requests}}
        spec = _POD['spec'] | {'nodeName': f'node-{node}', 'containers': [container]}
        return _POD | {'metadata': metadata | _POD['metadata'], 'spec': spec}


def _conditions(*types):
    return [{'type': kind, 'status': 'True', 'lastProbeTime': None, 'lastTransitionTime': stamp(0)} for kind in types]


def _managed_fields(manager, fields):
    field_set = {f'f:{key}': {f'f:{name}': {} for name in value} for key, value in fields.items()}
    return {
        'manager': manager,
        'operation': 'Update',
        'time': stamp(0),
        'fieldsType': 'FieldsV1',
        'fieldsV1': field_set,
    }


def _typical_pod():
    """A running pod of about 4 kB."""
    mount = {'name': 'kube-api-access', 'readOnly': True, 'mountPath': '/var/run/secrets/kubernetes.io/serviceaccount'}
    container = {
        'name': 'main',
        'image': 'registry.example.com/app:1',
        'env': [{'name': f'SETTING_{number}', 'value': 'a-typical-value'} for number in range(10)],
        'volumeMounts': [mount],
        'terminationMessagePath': '/dev/termination-log',
        'terminationMessagePolicy': 'File',
        'imagePullPolicy': 'IfNotPresent',
    }
    tolerations = [
        {'key': f'node.kubernetes.io/{key}', 'operator': 'Exists', 'effect': 'NoExecute', 'tolerationSeconds': 300}
        for key in ('not-ready', 'unreachable')
    ]
    spec = {
        'volumes': [
            {'name': 'kube-api-access', 'projected': {'sources': [{'serviceAccountToken': {'path': 'token'}}]}}
        ],
        'containers': [container],
        'restartPolicy': 'Always',
        'dnsPolicy': 'ClusterFirst',
        'serviceAccountName': 'default',
        'schedulerName': 'default-scheduler',
        'tolerations': tolerations,
        'priority': 0,
    }
    running = {
        'name': 'main',
        'state': {'running': {'startedAt': stamp(0)}},
        'ready': True,
        'restartCount': 0,
        'imageID': f'registry.example.com/app@sha256:{0:064}',
        'containerID': f'containerd://{0:064}',
        'volumeMounts': [mount],
    }
    status = {
        'phase': 'Running',
        'conditions': _conditions(
            'PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'
        ),
        'startTime': stamp(0),
        'containerStatuses': [running],
        'qosClass': 'Burstable',
    }
    conditions = {f'condition-{each["type"]}': each for each in status['conditions']}
    metadata = {
        'creationTimestamp': stamp(0),
        'labels': {'app.kubernetes.io/name': 'app', 'pod-template-hash': '5d4f8b7c9d'},
        'ownerReferences': [{'apiVersion': 'apps/v1', 'kind': 'ReplicaSet', 'name': 'app', 'uid': f'{0:036}'}],
        'managedFields': [
            _managed_fields('kube-controller-manager', {'spec': spec, 'container': container}),
            _managed_fields('kubelet', {'status': status, 'containerStatus': running, **conditions}),
        ],
    }
    return {'metadata': metadata, 'spec': spec, 'status': status}


_POD = _typical_pod()


def job_file(size):
    """An urgent job that has to preempt, since no quota is free."""
    labels = {'kueue.x-k8s.io/queue-name': 'gpu', 'kueue.x-k8s.io/priority-class': 'high'}
    template = {
        'metadata': {'annotations': PLACED if size.nodes else {}},
        'spec': {'containers': [{'name': 'main', 'resources': {'limits': {GPU: 4}}}]},
    }
    metadata = {'name': 'urgent', 'namespace': '0', 'labels': labels}
    spec = {'parallelism': 1 if size.workloads < 100 else 4, 'template': template}
    return orjson.dumps({'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': metadata, 'spec': spec})


def changed_queue_file():
    """The first queue with far more quota."""
    raw = cluster_queue('0', {'h100': 5000}, cohort='cohort-0')
    raw['spec']['namespaceSelector'] = {}
    raw['spec']['resourceGroups'][0]['coveredResources'] = [GPU]
    return orjson.dumps({'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': 'ClusterQueue'} | raw)
