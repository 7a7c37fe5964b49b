"""Manifests that a real API server accepts, and plans made straight from them.

A node has 100 cores and 100 GiB, so a pod's cores and GiB are also its percent of the node.
"""

from datetime import UTC, datetime

from datadog_checks.kueue.model.load import Load
from datadog_checks.kueue.model.queues import Queues
from datadog_checks.kueue.rebalance.planner.plan import plan
from datadog_checks.kueue.rebalance.planner.policy import Policy
from datadog_checks.kueue.rebalance.planner.snapshot import Snapshot
from datadog_checks.kueue.sources.detailed_pods import decode_detailed_pod, decode_node_images
from datadog_checks.kueue.sources.disruption import decode_budget, decode_job, decode_volume
from datadog_checks.kueue.sources.nodes import decode_node
from datadog_checks.kueue.sources.queues import decode_cluster_queue, decode_flavor, decode_local_queue
from datadog_checks.kueue.sources.workloads import decode_workload
from datadog_checks.kueue.state.view import ClusterView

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


def workload(name, owner, pods=1, gpus=0, levels=(), conditions=(), owner_kind='Job', **spec):
    """An admitted Workload of the ClusterQueue `main`."""
    usage = {'flavors': {'nvidia.com/gpu': 'a100'}, 'resourceUsage': {'nvidia.com/gpu': gpus}}
    assigned = {'name': 'main', 'count': pods, **usage, 'topologyAssignment': {'levels': levels} if levels else None}
    container = {'name': 'main', 'resources': {'requests': {'nvidia.com/gpu': gpus // pods}}}
    pod_set = {'name': 'main', 'count': pods, 'template': {'spec': {'containers': [container]}}}
    admitted = [{'type': kind, 'status': 'True'} for kind in ('QuotaReserved', 'Admitted')]
    return _object(
        'kueue.x-k8s.io/v1beta2',
        'Workload',
        name,
        {'ownerReferences': owned_by(owner_kind, owner)},
        spec={'priority': 0, 'queueName': 'main', 'podSets': [pod_set], **spec},
        status={
            'admission': {'clusterQueue': 'main', 'podSetAssignments': [assigned]},
            'conditions': [{'lastTransitionTime': STARTED, **condition} for condition in (*admitted, *conditions)],
        },
    )


def snapshot(*manifests, history=(), may_taint=True):
    def stored(manifest):
        assigned = {'uid': f'uid-{manifest["metadata"]["name"]}', 'creationTimestamp': STARTED}
        return {**manifest, 'metadata': assigned | manifest['metadata']}

    def read(kind, decode):
        return [decode(stored(manifest)) for manifest in manifests if manifest['kind'] == kind]

    nodes = [manifest for manifest in manifests if manifest['kind'] == 'Node']
    queues = (
        *read('ClusterQueue', decode_cluster_queue),
        *read('LocalQueue', decode_local_queue),
        *read('ResourceFlavor', decode_flavor),
    )
    return Snapshot(
        now=NOW,
        nodes={record.name: record for record in read('Node', decode_node)},
        node_loads={m['metadata']['name']: m.load for m in nodes if m.load},
        pods=read('Pod', decode_detailed_pod),
        pod_loads={
            (m['metadata']['namespace'], m['metadata']['name']): m.load for m in manifests if m['kind'] == 'Pod'
        },
        budgets=read('PodDisruptionBudget', decode_budget),
        volumes=read('PersistentVolume', decode_volume),
        jobs=read('Job', decode_job),
        kueue=ClusterView.of(read('Workload', decode_workload), Queues.of(queues), NOW),
        history=history,
        node_images={m['metadata']['name']: decode_node_images(m) for m in nodes},
        may_taint=may_taint,
    )


class Planned:
    """A plan by pod name. So that a test needs no second replica and no opt-in, those two protections start lifted."""

    def __init__(self, *manifests, history=(), may_taint=True, **policy):
        policy = Policy(**{'evict_last_replicas': True, 'assume_nonzero_exit': True} | policy)
        self.nodes = plan(snapshot(*manifests, history=history, may_taint=may_taint), policy)
        self.evictions = {eviction.pod.name: eviction for hot in self.nodes for eviction in hot.evictions}
        self.moves = {name: eviction.destination for name, eviction in self.evictions.items()}
        self.stays = {skip.pod.name: skip.reason for hot in self.nodes for skip in hot.skipped}


def relieve(*manifests, **options):
    """The plan for a node 20 points above its CPU target, with an idle one beside it."""
    return Planned(node('hot', 90), node('cool', 10), *manifests, **options)
