"""A Deployment's pod under Kueue. It holds one GPU of the ClusterQueue `main`, in a Workload of its own."""

import pytest

from ..objects import STARTED, pod, relieve, workload

SERVER = pod('p', 25, labels={'kueue.x-k8s.io/managed': 'true'}), workload('own', 'p', gpus=1, owner_kind='Pod')
FLAVORS = [{'kind': 'ResourceFlavor', 'metadata': {'name': name}, 'spec': {}} for name in ('a100', 'h100')]


def queue(name='main', spec=None, **gpus):
    flavors = [{'name': f, 'resources': [{'name': 'nvidia.com/gpu', 'nominalQuota': n}]} for f, n in gpus.items()]
    groups = [{'coveredResources': ['nvidia.com/gpu'], 'flavors': flavors}]
    spec = {'namespaceSelector': {}, 'cohortName': 'all', 'resourceGroups': groups, **(spec or {})}
    return (
        {'kind': 'ClusterQueue', 'metadata': {'name': name}, 'spec': spec},
        {'kind': 'LocalQueue', 'metadata': {'name': name, 'namespace': 'team'}, 'spec': {'clusterQueue': name}},
    )


def waiting(gpus=1, **spec):
    pending = {'type': 'QuotaReserved', 'status': 'False', 'reason': 'Pending', 'lastTransitionTime': STARTED}
    return workload('waiting', 'other', gpus=gpus, **spec) | {'status': {'conditions': [pending]}}


@pytest.mark.parametrize(
    'objects',
    [
        queue(a100=1),
        (*queue(a100=1), waiting(priority=-1)),
        (*queue(a100=1), waiting(gpus=2)),
        (*queue(a100=2), waiting(gpus=2)),
        (*queue(a100=1), *queue('apart', {'cohortName': 'elsewhere'}, a100=0), waiting(queueName='apart')),
        (),
    ],
    ids=['nobody waits', 'lower priority', 'too large', 'spare quota', 'another cohort', 'queues unreadable'],
)
def test_it_goes_if_its_replacement_would_be_admitted_first(objects):
    assert relieve(*SERVER, *FLAVORS, *objects).moves == {'p': 'cool'}


@pytest.mark.parametrize(
    ('objects', 'reason'),
    [
        ((*queue(a100=1), waiting()), 'would queue behind other jobs'),
        ((*queue(a100=1), *queue('sibling', a100=0), waiting(queueName='sibling')), 'would queue behind other jobs'),
        ((*queue(spec={'queueingStrategy': 'StrictFIFO'}, a100=2), waiting(gpus=2)), 'would queue behind other jobs'),
        (queue(spec={'stopPolicy': 'Hold'}, a100=2), 'would not admit'),
        (queue(a100=0), 'would not admit'),
        (queue(a100=1, h100=1), 'another flavor'),
        ((waiting(),), 'may not list ClusterQueues'),
    ],
)
def test_it_stays_if_its_replacement_may_wait_or_change_flavor(objects, reason):
    assert reason in relieve(*SERVER, *FLAVORS, *objects).stays['p']
    assert relieve(*SERVER, *FLAVORS, *objects, evict_requeued_pods=True).moves == {'p': 'cool'}


def test_it_stays_if_its_workload_cannot_be_seen():
    assert 'Workload was not found' in relieve(SERVER[0]).stays['p']
