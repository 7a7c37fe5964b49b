import pytest

from ..objects import HOSTNAME, STARTED, Planned, job, node, owned_by, pod, relieve, workload

KUEUE = 'kueue.x-k8s.io/'
ON_DISRUPTION = {'onPodConditions': [{'type': 'DisruptionTarget'}]}
IGNORE = {'action': 'Ignore', **ON_DISRUPTION}
QUEUED = {'labels': {KUEUE + 'queue-name': 'team'}}


def worker(name='p', cpu=25, annotations=None, **traits):
    return pod(name, cpu, owner=('Job', 'train'), metadata={'annotations': annotations or {}}, **traits)


def on_exit(action, operator, *values):
    return {'action': action, 'onExitCodes': {'operator': operator, 'values': values}}


def rules(*listed):
    return {'podFailurePolicy': {'rules': listed}}


@pytest.mark.parametrize(
    'spec',
    [
        {'backoffLimit': 0},
        {'backoffLimit': 2, 'status': {'failed': 2}},
        {'backoffLimit': 2, 'status': {'failed': 1, 'uncountedTerminatedPods': {'failed': ['uid']}}},
        {'backoffLimitPerIndex': 1},
        rules({'action': 'FailJob', **ON_DISRUPTION}),
        rules({'action': 'FailIndex', **ON_DISRUPTION}),
        *(rules(on_exit('FailJob', 'In', code), IGNORE) for code in (1, 42, 130, 137, 143, 255)),
        rules(on_exit('FailJob', 'NotIn', 137, 143), IGNORE),
        rules(on_exit('FailJob', 'In', 1)),
        rules(on_exit('FailJob', 'NotIn', 0, 143), IGNORE),
        {'backoffLimit': 0} | rules(on_exit('Count', 'In', 1), IGNORE),
        {'backoffLimit': 0} | rules(on_exit('Ignore', 'In', 143)),
    ],
)
def test_an_eviction_that_would_fail_the_job_needs_its_switch(spec):
    objects = job('train', **spec), worker(annotations={'batch.kubernetes.io/job-index-failure-count': '1'})
    assert 'fail Job train' in relieve(*objects).stays['p']
    assert relieve(*objects, evict_last_attempts=True).moves == {'p': 'cool'}


@pytest.mark.parametrize(
    'spec',
    [
        {},
        {'backoffLimit': 2, 'status': {'failed': 1}},
        {'backoffLimitPerIndex': 1},
        {'backoffLimit': 0} | rules(IGNORE),
        {'backoffLimit': 0} | rules(on_exit('Ignore', 'In', 42), IGNORE),
        {'backoffLimit': 0} | rules(IGNORE, on_exit('FailJob', 'NotIn', 0)),
        {'parallelism': 4},
        {'metadata': {'ownerReferences': owned_by('CronJob', 'nightly')}},
    ],
)
def test_a_job_that_survives_can_lose_a_pod(spec):
    assert relieve(job('train', **spec), worker()).moves == {'p': 'cool'}


def test_victims_on_different_nodes_share_the_retries_of_their_job():
    objects = job('train', backoffLimit=1, parallelism=2), node('warm', 85), worker('a'), worker('b', on='warm')
    planned = relieve(*objects)
    assert planned.moves == {'a': 'cool'}
    assert 'would fail Job' in planned.stays['b']


def test_a_terminating_pod_has_used_a_retry():
    dying = pod('dying', 0, on='cool', owner=('Job', 'train'), metadata={'deletionTimestamp': STARTED})
    assert 'would fail Job' in relieve(job('train', backoffLimit=1), dying, worker()).stays['p']


def test_a_job_that_cannot_be_seen_is_not_risked():
    assert 'Job train was not found' in relieve(worker()).stays['p']


def test_a_pod_group_that_is_not_retriable_is_spared():
    member = pod('p', 25, metadata={'annotations': {KUEUE + 'retriable-in-group': 'false'}})
    assert 'not retriable' in relieve(member).stays['p']


@pytest.mark.parametrize(
    'objects',
    [
        (job('train'), workload('w', 'train', pods=4), worker()),
        (job('train'), workload('w', 'other', pods=4), worker(annotations={KUEUE + 'workload': 'w'})),
        (job('train'), workload('w', 'other', pods=4), worker(labels={KUEUE + 'prebuilt-workload-name': 'w'})),
        (job('train', metadata={'ownerReferences': owned_by('JobSet', 's')}), workload('w', 's', pods=2), worker()),
        (job('train', metadata={'ownerReferences': owned_by('JobSet', 's')}), worker()),
        (job('train', parallelism=2, metadata=QUEUED), worker()),
        (pod('p', 25, labels={KUEUE + 'pod-group-name': 'g'}),),
        (pod('p', 25, metadata={'annotations': {KUEUE + 'pod-group-name': 'g'}}),),
        (pod('p', 25, labels={'scheduling.x-k8s.io/pod-group': 'g'}),),
    ],
)
def test_a_gang_is_found_by_any_of_its_marks(objects):
    assert 'would break a gang' in relieve(*objects).stays['p']
    assert relieve(*objects, evict_gang_pods=True).moves == {'p': 'cool'}


def test_a_finished_workload_is_no_gang():
    finished = workload('old', 'train', pods=4, conditions=[{'type': 'Finished', 'status': 'True'}])
    assert relieve(job('train', metadata=QUEUED), workload('new', 'train'), finished, worker()).moves == {'p': 'cool'}


@pytest.mark.parametrize(
    'objects',
    [
        (workload('w', 'train', levels=['rack', HOSTNAME]), worker()),
        (worker(annotations={KUEUE + 'podset-required-topology': 'rack'}),),
        (worker(annotations={KUEUE + 'workload': 'w'}, nodeSelector={HOSTNAME: 'hot'}),),
    ],
)
def test_a_pod_pinned_by_topology_aware_scheduling_stays(objects):
    assert 'topology-aware' in relieve(job('train'), *objects, evict_gang_pods=True).stays['p']


def test_a_pod_assigned_to_a_rack_moves_within_it():
    in_rack = worker(annotations={KUEUE + 'podset-required-topology': 'rack'}, nodeSelector={'rack': 'a'})
    objects = job('train'), workload('w', 'train', levels=['rack']), in_rack, node('near', 30, labels={'rack': 'a'})
    assert relieve(*objects).moves == {'p': 'near'}


@pytest.mark.parametrize(('pods', 'gpu_hours'), [(1, 4), (4, 16)])
def test_gpu_time_is_the_pods_own_or_its_whole_gangs(pods, gpu_hours):
    planned = Planned(
        node('hot', 90),
        node('cool', 10, allocatable={'amd.com/gpu': '8'}),
        job('train'),
        workload('w', 'train', pods=pods, gpus=2 * pods),
        worker(requests={'amd.com/gpu': '2'}),
        evict_gang_pods=True,
    )
    assert planned.evictions['p'].impact.gpu_seconds == gpu_hours * 3600


def test_the_workloads_priority_ranks_pods_of_equal_priority():
    objects = pod('urgent', 21), workload('u', 'urgent', priority=100), pod('idle', 30), workload('i', 'idle')
    assert list(relieve(*objects).moves) == ['idle']


def test_a_job_that_would_not_replace_the_pod_is_spared():
    draining = {'parallelism': 3, 'status': {'succeeded': 1}}
    assert 'makes no new pod' in relieve(job('train', **draining), worker()).stays['p']
    assert relieve(job('train', completions=3, **draining), worker()).moves == {'p': 'cool'}


def test_a_job_with_no_time_to_do_the_work_again_is_spared():
    def with_deadline(hours):  # the pod has run for two
        limited = job('train', activeDeadlineSeconds=hours * 3600, status={'startTime': STARTED})
        return relieve(limited, worker(), evict_time_limited_pods=True)

    assert 'activeDeadlineSeconds' in with_deadline(3).stays['p']
    assert with_deadline(5).moves == {'p': 'cool'}


@pytest.mark.parametrize('spec', [{}, rules(IGNORE), {'podReplacementPolicy': 'Failed'}])
def test_a_job_that_would_take_exit_code_0_for_success_needs_someone_to_vouch_for_it(spec):
    assert 'exits with 0 on SIGTERM' in relieve(job('train', **spec), worker(), assume_nonzero_exit=False).stays['p']
    vouched = worker(annotations={'descheduler.alpha.kubernetes.io/evict': 'true'})
    assert relieve(job('train', **spec), vouched, assume_nonzero_exit=False).moves == {'p': 'cool'}
    assert relieve(job('train', **spec), worker(), assume_nonzero_exit=True).moves == {'p': 'cool'}


@pytest.mark.parametrize(('limit_hours', 'past_hours', 'goes'), [(3, 0, False), (5, 0, True), (7, 2, False)])
def test_a_workload_with_no_execution_time_to_do_the_work_again_is_spared(limit_hours, past_hours, goes):
    limited = workload('w', 'train', maximumExecutionTimeSeconds=limit_hours * 3600)  # It has run for two hours.
    limited['status']['accumulatedPastExecutionTimeSeconds'] = past_hours * 3600
    planned = relieve(job('train'), limited, worker(), evict_time_limited_pods=True)
    assert bool(planned.moves) == goes
    assert goes or 'max-exec-time-seconds' in planned.stays['p']
    assert relieve(job('train'), limited, worker(), evict_last_attempts=True).moves == {'p': 'cool'}


@pytest.mark.parametrize(
    ('objects', 'limit'),
    [
        ((job('train', activeDeadlineSeconds=5 * 3600, status={'startTime': STARTED}),), 'activeDeadlineSeconds'),
        ((job('train'), workload('w', 'train', maximumExecutionTimeSeconds=5 * 3600)), 'max-exec-time-seconds'),
    ],
)
def test_a_time_limit_protects_a_job_before_halfway_too(objects, limit):
    """The job has run for two of its five hours. If it needs four, it cannot start over and finish."""
    vouched = worker(annotations={'descheduler.alpha.kubernetes.io/evict': 'true'})
    assert limit in relieve(*objects, vouched).stays['p']
    assert relieve(*objects, vouched, evict_time_limited_pods=True).moves == {'p': 'cool'}


def test_a_job_whose_workload_cannot_be_seen_is_not_risked():
    assert 'Workload w was not found' in relieve(job('train'), worker(annotations={KUEUE + 'workload': 'w'})).stays['p']


@pytest.mark.parametrize(
    ('objects', 'seconds'),
    [
        ((pod('p', 25),), 10),
        ((pod('p', 25, owner=('StatefulSet', 'db'), terminationGracePeriodSeconds=120),), 130),
        ((job('train'), worker()), 20),
        ((job('train', status={'failed': 2}), worker()), 50),
        ((job('train', **rules(IGNORE)), worker()), 50),
    ],
)
def test_the_time_until_a_replacement_follows_its_owners_ways(objects, seconds):
    assert relieve(*objects).evictions['p'].impact.replacement_seconds == seconds
