"""The model against a real Kueue v0.19.2, which was given one more job at a time in random clusters."""

import gzip
import math
from pathlib import Path

import orjson
import pytest
from datadog_checks.kueue.analysis.admission.model import AdmissionModel
from datadog_checks.kueue.analysis.admission.obstacles import QuotaInUse
from datadog_checks.kueue.analysis.topology.capacity import flavor_capacities
from datadog_checks.kueue.model.amounts import LARGEST_AMOUNT, MILLI
from datadog_checks.kueue.sources.nodes import NodeReader
from datadog_checks.kueue.sources.pod_sets import decode_pod_sets
from datadog_checks.kueue.sources.queue_reader import QueueReader
from datadog_checks.kueue.sources.workloads import decode_workload
from datadog_checks.kueue.state.view import ClusterView

from ...fake_api import FakeApi
from ...sources.loopback import client_of
from ..clusters import GPU

FILES = sorted(Path(__file__).parents[2].glob('fixtures/verdicts/*.jsonl.gz'))
CLUSTERS = {
    f'{file.name.split(".")[0]}/{cluster["name"]}': cluster
    for file in FILES
    for cluster in map(orjson.loads, gzip.decompress(file.read_bytes()).splitlines())
}


def read(cluster):
    with FakeApi() as api, client_of(api) as client:
        for path, objects in cluster['objects'].items():
            api.add(*objects, plural=path.rpartition('/')[2])
        workloads = [decode_workload(raw) for raw in api.objects['workloads'].values()]
        queues = QueueReader(client).read()
        nodes = NodeReader(client).read() if queues.uses_topology else None
    return AdmissionModel(ClusterView.of(workloads, queues, cluster['time'], nodes))


def request_of(model, cluster, probe):
    pod_sets = probe.get('pod_sets') or [
        {
            'count': probe['pods'],
            'template': {'spec': probe['spec']},
            'topologyRequest': {'required': probe['level']},
        }
    ]
    decoded = decode_pod_sets({'podSets': pod_sets})
    return model.new_request(cluster['namespace'], probe['queue'], decoded, probe['priority'])


def nodes_of(node):
    return [node, *(below for child in node.children for below in nodes_of(child))]


def check_probe(model, request, probe):
    verdict = model.judge(request)
    # Where a probe has a `level`, Kueue's message did not tell a domain that is too small from one that is full.
    ambiguous = probe['verdict'] == 'later' and probe.get('level')
    assert verdict.outcome in (('later', 'never') if ambiguous else (probe['verdict'],))
    assert sorted(victim.workload.name for victim in verdict.victims) == probe['victims']
    assert (verdict.obstacle is not None) == (verdict.outcome in ('later', 'never'))
    assert verdict.missing == ()
    if 'reasons' in probe:
        assert {victim.workload.name: victim.reason for victim in verdict.victims} == probe['reasons']
    if 'assigned' in probe:
        assigned = [{'pods': p.pods, 'flavors': {r: flavor for r, flavor, _ in p.amounts}} for p in verdict.pod_sets]
        assert assigned == probe['assigned']

    # The quick ways to ask must agree with the full one.
    if model.plainly_waits_for_quota(request):
        assert isinstance(model.judge(request, preempt=False).obstacle, QuotaInUse)
    demand = model.demand(request)
    assert (demand is None) == (verdict.outcome == 'never')
    if demand:
        fits = model.state(demand.cluster_queue).admit(demand, request.priority, model.view.now) is not None
        assert fits == (model.judge(request, preempt=False).outcome == 'now')


def test_the_fixtures_are_there():
    assert {name.partition('/')[0] for name in CLUSTERS} == {'basic', 'classic', 'fair'}


@pytest.mark.parametrize('name', CLUSTERS)
def test_the_model_does_what_kueue_did(name):
    cluster = CLUSTERS[name]
    model = read(cluster)
    for probe in cluster['probes']:
        check_probe(model, request_of(model, cluster, probe), probe)
    for row in cluster.get('available', ()):
        figures = model.quota.of_queue(row['cluster_queue'])[GPU, row['flavor']]
        assert figures.available == row['now'] * MILLI
        assert figures.most == row['ever'] * MILLI
    for row in cluster.get('domains', ()):
        [capacity] = flavor_capacities(model.placement)
        assert capacity.largest_free(row['level'], GPU) == row['gpus'] * MILLI
    if 'shares' in cluster:
        nodes = [node for tree in model.quota.trees for node in nodes_of(model.quota.report(tree))]
        stated = {name: math.inf if share == LARGEST_AMOUNT else share for name, share in cluster['shares'].items()}
        assert {node.name: node.share for node in nodes if not node.is_cohort} == stated
