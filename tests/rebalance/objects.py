"""Manifests that a real API server accepts, and plans made straight from them.

A node has 100 cores and 100 GiB, so a pod's cores and GiB are also its percent of the node.
"""

from datetime import UTC, datetime

from datadog_checks.kueue.rebalance import batch, records
from datadog_checks.kueue.rebalance.plan import Snapshot, plan
from datadog_checks.kueue.rebalance.policy import Load, Policy

GIB = 1 << 30
STARTED = '2026-01-01T00:00:00Z'
NOW = datetime(2026, 1, 1, 2, tzinfo=UTC).timestamp()
HOSTNAME = 'kubernetes.io/hostname'
REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution'


class Measured(dict):
    """A manifest with the load that Prometheus has for it."""

    def __init__(self, load, manifest):
        super().__init__(manifest)
        self.load = load


def _object(version, kind, name, metadata, **body):
    return {'apiVersion': version, 'kind': kind, 'metadata': {'name': name, 'namespace': 'team', **metadata}, **body}


def owned_by(kind, name, controller=True):
    return [{'apiVersion': 'apps/v1', 'kind': kind, 'name': name, 'uid': f'uid-{name}', 'controller': controller}]


def node(name, cpu, memory=10, labels=None, allocatable=None, ready='True', addresses=(), **spec):
    size = {'cpu': '100', 'memory': '100Gi', 'pods': '110'}
    status = {
        'capacity': size,
        'allocatable': size | (allocatable or {}),
        'conditions': [{'type': 'Ready', 'status': ready}],
        'addresses': [{'type': 'InternalIP', 'address': address} for address in addresses],
    }
    metadata = {'name': name, 'labels': {HOSTNAME: name, **(labels or {})}}
    manifest = {'apiVersion': 'v1', 'kind': 'Node', 'metadata': metadata, 'spec': spec, 'status': status}
    return Measured(Load(cpu, memory), manifest)


def pod(name, cpu, memory=1, on='hot', owner=None, labels=None, metadata=None, requests=None, ports=(), **spec):
    metadata = {'labels': labels or {}, 'ownerReferences': owned_by(*owner or ('ReplicaSet', name)), **(metadata or {})}
    container = {
        'name': 'main',
        'image': 'registry.example.com/app',
        'resources': {'requests': requests or {}, 'limits': requests or {}},
        'ports': [{'containerPort': port, 'hostPort': port} for port in ports],
    }
    status = {'phase': 'Running', 'startTime': STARTED, 'conditions': [{'type': 'Ready', 'status': 'True'}]}
    manifest = _object('v1', 'Pod', name, metadata, spec={'nodeName': on, 'containers': [container], **spec})
    return Measured(Load(cpu, memory * GIB), manifest | {'status': status})


def budget(name, labels, allowed=None, **spec):
    manifest = _object('policy/v1', 'PodDisruptionBudget', name, {}, spec={'selector': {'matchLabels': labels}, **spec})
    return manifest if allowed is None else manifest | {'status': {'disruptionsAllowed': allowed}}


def job(name, status=None, metadata=None, **spec):
    template = {'spec': {'restartPolicy': 'Never', 'containers': [{'name': 'main', 'image': 'app'}]}}
    return _object('batch/v1', 'Job', name, metadata or {}, spec={'template': template, **spec}, status=status)


def workload(name, owner, pods=1, gpus=0, levels=(), priority=0, conditions=()):
    assigned = {'count': pods, 'resourceUsage': {'nvidia.com/gpu': gpus}, 'topologyAssignment': {'levels': levels}}
    return _object(
        'kueue.x-k8s.io/v1beta2',
        'Workload',
        name,
        {'labels': {'kueue.x-k8s.io/job-uid': f'uid-{owner}'}},
        spec={'priority': priority, 'podSets': [{'count': pods}]},
        status={'admission': {'podSetAssignments': [assigned]}, 'conditions': conditions},
    )


def snapshot(*manifests, history=()):
    def read(kind, record):
        stored = ({**m, 'metadata': {'uid': f'uid-{m["metadata"]["name"]}', **m['metadata']}} for m in manifests)
        return [found for m in stored if m['kind'] == kind and (found := record(m))]

    return Snapshot(
        NOW,
        {record.name: record for record in read('Node', records.node_record)},
        {m['metadata']['name']: m.load for m in manifests if m['kind'] == 'Node' and m.load},
        read('Pod', records.pod_record),
        {(m['metadata']['namespace'], m['metadata']['name']): m.load for m in manifests if m['kind'] == 'Pod'},
        read('PodDisruptionBudget', records.budget_record),
        read('PersistentVolume', records.volume_record),
        read('Job', batch.job_record),
        read('Workload', batch.workload_record),
        history,
    )


class Planned:
    def __init__(self, *manifests, history=(), **policy):
        self.nodes = plan(snapshot(*manifests, history=history), Policy(**policy))
        self.evictions = {eviction.pod.name: eviction for hot in self.nodes for eviction in hot.evictions}
        self.moves = {name: eviction.destination for name, eviction in self.evictions.items()}
        self.stays = {skip.pod.name: skip.reason for hot in self.nodes for skip in hot.skipped}


def relieve(*manifests, **options):
    """The plan for a node 20 points above its CPU target, with an idle one beside it."""
    return Planned(node('hot', 90), node('cool', 10), *manifests, **options)
