"""Builds waiting jobs, and judges them as the check would."""

from datadog_checks.kueue.analysis.admission.model import AdmissionModel
from datadog_checks.kueue.analysis.waits import WaitAnalysis
from datadog_checks.kueue.model.queues import Cohort, LocalQueue, Queues, ResourceFlavor
from datadog_checks.kueue.sources.queues import decode_cluster_queue
from datadog_checks.kueue.sources.workloads import decode_workload
from datadog_checks.kueue.state.view import ClusterView

from ..builders import GPU, Life

NOW = 1_800_000_000


def queue(name='research', quotas=None, strict=False, limits=None, **spec):
    """`quotas` are GPUs by flavor."""
    flavors = [
        {'name': flavor, 'resources': [{'name': GPU, 'nominalQuota': str(quota), **(limits or {})}]}
        for flavor, quota in (quotas or {'h100': 8}).items()
    ]
    spec = {
        'namespaceSelector': {},
        'queueingStrategy': 'StrictFIFO' if strict else 'BestEffortFIFO',
        'resourceGroups': [{'coveredResources': [GPU], 'flavors': flavors}],
        **spec,
    }
    return decode_cluster_queue({'metadata': {'name': name}, 'spec': spec})


def job(name, age=600, says=None, reason='Pending', charged=None, pod_set=None, pod=None, **options):
    """A waiting Workload, which Kueue has not evaluated unless it `says` something."""
    life = Life(name, NOW - age, **options)
    life.spec['podSets'][0] |= pod_set or {}
    life.spec['podSets'][0]['template']['spec'] |= pod or {}
    if charged:
        life.status['resourceRequests'] = [{'name': 'main', 'resources': charged}]
    return decode_workload(life.wait(NOW - age, says, reason) if says else life.write(NOW - age))


def running(name, gpus, cluster_queue='research', flavor='h100', **options):
    life = Life(name, NOW - 3600, gpus=gpus, **options)
    return decode_workload(life.admit(NOW - 3600, cluster_queue=cluster_queue, flavor=flavor))


def analysis(workloads, *objects, nodes=None, unread=None):
    """`objects` add to, or replace, a ClusterQueue of 8 GPUs that namespace `team` uses."""
    usual = queue(), LocalQueue('team', 'gpu', 'research'), ResourceFlavor('h100'), ResourceFlavor('a100')
    queues = Queues.of([*usual, Cohort('unused'), *objects], unread)
    return WaitAnalysis(AdmissionModel(ClusterView.of(workloads, queues, NOW, nodes)))


def causes(waits):
    return {each.workload.owner.name: each.cause for each in waits.jobs}
