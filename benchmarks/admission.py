"""Times the admission model and its readers on a large cluster. Run with `python -m benchmarks.admission`.

The API server is a process of its own that serves prepared pages, so its CPU time and memory are not counted.
"""

import contextlib
import multiprocessing
import random
import resource
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import orjson
from datadog_checks.base.stubs import aggregator
from datadog_checks.kueue import KueueCheck
from datadog_checks.kueue.analysis.admission.model import AdmissionModel
from datadog_checks.kueue.analysis.topology.capacity import flavor_capacities
from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import PAGE_SIZE, Client
from datadog_checks.kueue.kube.listing import read_list
from datadog_checks.kueue.sources.nodes import NodeReader
from datadog_checks.kueue.sources.pod_sets import decode_pod_sets
from datadog_checks.kueue.sources.queue_reader import QueueReader
from datadog_checks.kueue.sources.workloads import decode_workload
from datadog_checks.kueue.state.view import ClusterView

from tests.builders import GPU, Life, cluster_queue, local_queue

NODES, PODS, WORKLOADS, QUEUES = 5_000, 150_000, 20_000, 500
RUNNING_PER_NODE = 2
SECONDS_BETWEEN_RUNS = 5
VERSION = 'kueue.x-k8s.io/v1beta2'
LEVELS = BLOCK, RACK, HOSTNAME = 'example.com/block', 'example.com/rack', 'kubernetes.io/hostname'
STAMP = '2026-01-01T00:00:00Z'


def node(number):
    name, size = f'node-{number}', {'cpu': '192', 'memory': '2000Gi', 'pods': '110', GPU: '8'}
    labels = {'pool': 'gpu', BLOCK: f'block-{number // 200}', RACK: f'rack-{number // 20}', HOSTNAME: name}
    labels |= {f'example.com/feature-{feature}': 'true' for feature in range(30)}
    images = [
        {'names': [f'registry.example.com/image-{image}@sha256:{"0" * 64}'], 'sizeBytes': 1} for image in range(25)
    ]
    status = {
        'capacity': size,
        'allocatable': size,
        'conditions': [{'type': 'Ready', 'status': 'True'}],
        'images': images,
    }
    return {
        'metadata': {'name': name, 'uid': name, 'resourceVersion': '1', 'labels': labels},
        'spec': {},
        'status': status,
    }


def pod(number):
    """A service's pod with the fields that the API server fills in, about 3 KB in all."""
    name = f'service-{number}'
    container = {
        'name': 'main',
        'image': 'registry.example.com/service:1',
        'env': [{'name': f'SETTING_{setting}', 'value': 'value'} for setting in range(4)],
        'resources': {'requests': {'cpu': f'{100 + number % 7 * 50}m', 'memory': '256Mi'}},
        'volumeMounts': [{'name': 'token', 'readOnly': True, 'mountPath': '/var/run/secrets/serviceaccount'}],
    }
    kinds = ('PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled')
    conditions = [
        {'type': kind, 'status': 'True', 'lastProbeTime': None, 'lastTransitionTime': STAMP} for kind in kinds
    ]
    managed = {'manager': 'kubelet', 'operation': 'Update', 'apiVersion': 'v1', 'time': STAMP, 'fieldsType': 'FieldsV1'}
    managed['fieldsV1'] = {
        f'f:section{section}': {f'f:field{field}': {} for field in range(10)} for section in range(4)
    }
    toleration = {'operator': 'Exists', 'effect': 'NoExecute', 'tolerationSeconds': 300}
    return {
        'metadata': {
            'name': name,
            'namespace': f'team-{number % QUEUES}',
            'uid': f'{number:036}',
            'resourceVersion': '1',
            'creationTimestamp': STAMP,
            'labels': {'app': f'service-{number % 5000}', 'pod-template-hash': '5d4f8c7b9'},
            'ownerReferences': [{'apiVersion': 'apps/v1', 'kind': 'ReplicaSet', 'name': name, 'uid': '0' * 36}],
            'managedFields': [managed],
        },
        'spec': {
            'volumes': [{'name': 'token', 'projected': {'sources': [{'serviceAccountToken': {'path': 'token'}}]}}],
            'containers': [container],
            'nodeName': f'node-{number % NODES}',
            'tolerations': [{'key': f'node.kubernetes.io/{key}', **toleration} for key in ('not-ready', 'unreachable')],
        },
        'status': {
            'phase': 'Running',
            'conditions': conditions,
            'containerStatuses': [{'name': 'main', 'state': {'running': {'startedAt': STAMP}}, 'imageID': '0' * 100}],
        },
    }


def workload(number, rng):
    """Two jobs of 3 GPUs run on each node, and the others wait."""
    queue, runs = number % QUEUES, number < NODES * RUNNING_PER_NODE
    size = {'gpus': 3} if runs else {'gpus': rng.choice([4, 8]), 'pods': rng.choice([1, 2, 4])}
    life = Life(str(number), number, namespace=f'team-{queue}', priority=rng.choice([0, 100]), **size)
    raw = life.admit(number, cluster_queue=f'queue-{queue}') if runs else life.wait(number)
    if runs:
        placed = {
            'domainCount': 1,
            'valuesPerLevel': [{'universal': f'node-{number % NODES}'}],
            'podCounts': {'universal': 1},
        }
        raw['status']['admission']['podSetAssignments'][0]['topologyAssignment'] = {
            'levels': [HOSTNAME],
            'slices': [placed],
        }
    return {'apiVersion': VERSION, 'kind': 'Workload', **raw}


def queue(number):
    raw = cluster_queue(f'queue-{number}', {'h100': 40 + number % 2 * 80}, {'h100': 60}, cohort=f'group-{number % 20}')
    raw['spec'] |= {
        'namespaceSelector': {},
        'preemption': {'withinClusterQueue': 'LowerPriority', 'reclaimWithinCohort': 'Any'},
    }
    return raw


def objects():
    rng = random.Random(1)
    flavor = {'metadata': {'name': 'h100'}, 'spec': {'nodeLabels': {'pool': 'gpu'}, 'topologyName': 'fabric'}}
    return {
        'nodes': (NODES, node),
        'pods': (PODS, pod),
        'workloads': (WORKLOADS, lambda number: workload(number, rng)),
        'clusterqueues': (QUEUES, queue),
        'localqueues': (QUEUES, lambda number: local_queue(f'team-{number}', 'gpu', f'queue-{number}')),
        'cohorts': (20, lambda number: {'metadata': {'name': f'group-{number}'}, 'spec': {'parentName': 'org'}}),
        'resourceflavors': (1, lambda _: flavor),
        'topologies': (
            1,
            lambda _: {'metadata': {'name': 'fabric'}, 'spec': {'levels': [{'nodeLabel': n} for n in LEVELS]}},
        ),
    }


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        if 'watch' in query:  # Nothing ever changes.
            self.send_response(200)
            self.end_headers()
            time.sleep(int(query['timeoutSeconds']))
            return
        pages = self.server.pages.get(url.path.rpartition('/')[2])
        body = pages[int(query.get('continue', 0))] if pages else b'{}'
        self.send_response(200 if pages else 404)
        self.send_header('Content-Length', str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Requests are not logged."""


def serve(ports):
    server = ThreadingHTTPServer(('127.0.0.1', 0), Pages)
    server.pages = {'kueue.x-k8s.io': [orjson.dumps({'versions': [{'groupVersion': VERSION}]})]}
    for plural, (count, make) in objects().items():
        server.pages[plural] = pages = []
        for start in range(0, count, PAGE_SIZE):
            more = {'continue': str(len(pages) + 1)} if start + PAGE_SIZE < count else {}
            items = [make(number) for number in range(start, min(start + PAGE_SIZE, count))]
            pages.append(orjson.dumps({'kind': 'List', 'metadata': {'resourceVersion': '1', **more}, 'items': items}))
    ports.put(server.server_port)
    server.serve_forever()


@contextlib.contextmanager
def large_cluster():
    """Yield the kubeconfig of a server that has the whole cluster."""
    ports = multiprocessing.Queue()
    process = multiprocessing.Process(target=serve, args=(ports,), daemon=True)
    process.start()
    try:
        yield {
            'current-context': 'large',
            'contexts': [{'name': 'large', 'context': {'cluster': 'large', 'user': 'large'}}],
            'clusters': [{'name': 'large', 'cluster': {'server': f'http://127.0.0.1:{ports.get()}'}}],
            'users': [{'name': 'large', 'user': {'token': 'loopback-token'}}],
        }
    finally:
        process.terminate()


@contextlib.contextmanager
def timed(step):
    start = time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f'{step:58} {time.process_time() - start:11.3f} {peak:9.0f}', flush=True)


def in_one_rack(model, pods, priority):
    template = {'spec': {'containers': [{'resources': {'limits': {GPU: '8'}}}]}}
    pod_sets = decode_pod_sets(
        {'podSets': [{'count': pods, 'template': template, 'topologyRequest': {'required': RACK}}]}
    )
    return model.new_request('team-1', 'gpu', pod_sets, priority)


def time_check(kubeconfig, topology):
    """Run the check until it has sent its gauges once."""
    instance = {'kube_config_dict': kubeconfig, 'lease': '', 'collect_topology_metrics': topology}
    check = KueueCheck('kueue', {}, [instance])
    awaited = 'kueue.topology.free.gpu' if topology else 'kueue.workload.waiting'
    with timed(f'The check until its first gauges, topology metrics {"on" if topology else "off"}'):
        while awaited not in aggregator.metric_names:
            aggregator.reset()
            check.run()
            time.sleep(SECONDS_BETWEEN_RUNS)
    check.cancel()


def time_model(kubeconfig):
    with contextlib.closing(Client(credentials.from_dict(kubeconfig))) as client:
        with timed(f'Read {QUEUES} ClusterQueues and LocalQueues'):
            queues = QueueReader(client).read()
        with timed(f'Read {WORKLOADS:,} Workloads'):
            workloads = read_list(client, f'/apis/{VERSION}/workloads', decode_workload).items
        with timed(f'Read {NODES:,} nodes and {PODS:,} pods'):
            nodes = NodeReader(client).read()
    model = AdmissionModel(ClusterView.of(workloads, queues, WORKLOADS, nodes))
    with timed('Quota figures of every queue'):
        for name in queues.cluster_queues:
            model.quota.of_queue(name)
    with timed('Capacity of every domain'):
        flavor_capacities(model.placement)
    with timed('Learn what Kueue charges'):
        request = in_one_rack(model, 4, 200)
    with timed('One verdict, with a search for victims in the whole tree'):
        verdict = model.judge(request)
    assert verdict.victims
    shapes = {model.request_of(job)._replace(queued_at=None, priority=0) for job in workloads if not job.holds_quota}
    with timed(f'{len(shapes):,} verdicts without preemption'):
        for shape in shapes:
            model.judge(shape, preempt=False)

    quota_only = AdmissionModel(ClusterView.of(workloads, queues, WORKLOADS))
    demand, state = quota_only.demand(in_one_rack(quota_only, 1, 0)), quota_only.state('queue-1')
    with timed('100,000 admissions and releases, by quota alone'):
        for _ in range(100_000):
            state.release(state.admit(demand, 0, 0))


def main():
    print(f'{"step":58} CPU seconds  peak MiB', flush=True)
    with large_cluster() as kubeconfig:
        # Each has a process of its own, so that its peak of memory is its own.
        for step, *arguments in ((time_check, False), (time_check, True), (time_model,)):
            process = multiprocessing.Process(target=step, args=(kubeconfig, *arguments))
            process.start()
            process.join()
            if process.exitcode:
                raise RuntimeError(f'{step.__name__} failed')


if __name__ == '__main__':
    main()
