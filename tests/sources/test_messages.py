import random

import pytest
from datadog_checks.kueue.model.causes import Cause, Shortfall
from datadog_checks.kueue.sources.messages import read_wait
from datadog_checks.kueue.sources.workloads import decode_workload

from ..builders import Life
from .kueue_messages import GPU, MISMATCHES, NO_ROOM, busy, no_flavor, tainted, too_big, too_big_before_v0_14

NO_NODE = 'topology "hall" doesn\'t allow to fit any of 1 pod(s). Total nodes: 6; excluded: '
MESSAGES = {
    'waiting_for_quota': [
        no_flavor(busy('a')),
        no_flavor(too_big('a'), busy('b')),
        no_flavor(busy('a'), tainted('b')),
        no_flavor('skipping flavor a as it is not found in the nomination mapping for resource cpu'),
        'Workload no longer fits after processing another workload',
    ],
    'exceeds_max_quota': [
        no_flavor(too_big_before_v0_14('a')),
        no_flavor(too_big('a')),
        no_flavor(too_big('a'), busy('a')),
        no_flavor(too_big('a'), tainted('b')),
        f'{no_flavor(busy("a"))}; {no_flavor(too_big("a"), pod_set="workers")}',
    ],
    'waiting_for_preemption': [
        f'{no_flavor(busy("a"))}. Pending the preemption of 2 workload(s)',
        f'{no_flavor(NO_ROOM)}. Preempting 1 workload(s) failed, will retry.',
        'Workload has overlapping preemption targets with another workload',
    ],
    'no_matching_flavor': [
        *(no_flavor(mismatch('a')) for mismatch in MISMATCHES),
        no_flavor('resource google.com/tpu unavailable in ClusterQueue'),
        no_flavor('no requested topology level for slices: row'),
        'failed to assign flavors to pod set main: workload requires Topology, but there is no TAS cache information',
        'failed to assign flavors to pod set main: more than one TAS flavor assigned: a, b',
        'Target flavor is below LastAcceptableFlavorName',
    ],
    'topology': [
        no_flavor(NO_ROOM),
        no_flavor(too_big('a'), NO_ROOM),
        no_flavor(f'{NO_NODE}nodeSelector: 4, resource "cpu": 2'),
        no_flavor('topology "hall" doesn\'t allow to fit; 1/2 slice(s) fit on level rack'),
        no_flavor('TAS Balanced Placement: Not enough slices to meet the threshold'),
    ],
    'exceeds_topology': [
        no_flavor(f'{NO_NODE}nodeSelector: 6'),
        no_flavor(f'{NO_NODE}affinity: 1, nodeSelector: 2, taint "gpu=true:NoSchedule": 3'),
        no_flavor('no topology domains at level: rack'),
    ],
    'queue_missing': ["LocalQueue gpuu doesn't exist", "LocalQueue  doesn't exist", 'ClusterQueue a not found'],
    'queue_inactive': [
        'ClusterQueue a is inactive',
        'LocalQueue a is stopped',
        'LocalQueue a is terminating or missing',
    ],
    'invalid_request': [
        "workload namespace doesn't match ClusterQueue selector",
        'workload namespace "reef" does not exist: not found',
        "resources didn't satisfy LimitRange constraints: too big",
        'resources validation failed: requests must not exceed its limits',
        'KueueDRAIntegration feature does not support use of resource claims',
        'spec.podSets[0].template.spec.resourceClaims[0]: Internal error: insufficient matching devices',
        'failed to assign flavors to pod set main: required topology is not supported with ElasticJobs',
        no_flavor('podset slice topology block is above the podset topology rack'),
        no_flavor('slice topology requested, but slice size not provided'),
        no_flavor('additional slice layer size 3 must evenly divide parent layer size 8'),
        no_flavor('invalid node selectors: map[a:b c], reason: bad value'),
    ],
    'admission_check': ['The workload has failed admission checks'],
    'held': [
        'waiting for all admitted workloads to be in PodsReady condition',
        'Admission is gated by: example.com/budget',
        "Workload requires preemption, but it's gated",
        'A more favorable variant is already admitted',
    ],
    'not_evaluated': [
        'Preempted to accommodate a workload (UID: u, JobUID: j) due to Fair Sharing within the cohort',
        'Evicted due to AdmissionCheck in Retry state: "dra" (no DeviceClass is ready)',
        f'Evicted due to AdmissionCheck in Retry state: "remote" ({no_flavor(too_big("a"))})',
        'Workload was evicted as there was no replacement for unhealthy node(s): n7',
        'Workload no longer on hold; waiting for quota reservation',
        'Failed to admit workload: conflict',
        'Could not obtain workload namespace: timeout',
        'spec.podSets[0]: Internal error: failed to list ResourceSlices: timeout',
    ],
    'other': ['A sentence from the future', no_flavor('a reason from the future')],
}


@pytest.mark.parametrize(('cause', 'message'), [(cause, text) for cause, texts in MESSAGES.items() for text in texts])
def test_the_message_gives_the_cause(cause, message):
    assert read_wait('Pending', message).cause == cause


@pytest.mark.parametrize(
    ('reason', 'message', 'cause'),
    [
        ('ExceedsMaxQuota', 'reworded', 'exceeds_max_quota'),
        ('ExceedsMaxQuota', no_flavor('reworded'), 'exceeds_max_quota'),
        ('ExceedsMaxQuota', no_flavor(too_big('a'), busy('b')), 'waiting_for_quota'),
        ('WaitingForQuota', no_flavor(NO_ROOM), 'topology'),
        ('WaitingForQuota', 'Bypassed scheduling evaluation because a twin failed', 'waiting_for_quota'),
        ('TopologyPlacementFailed', 'reworded', 'exceeds_topology'),
        ('TopologyPlacementFailed', no_flavor(NO_ROOM), 'exceeds_topology'),
        ('TopologyPlacementFailed', no_flavor(busy('a')), 'exceeds_topology'),
        ('TopologyPlacementFailed', no_flavor(busy('a'), NO_ROOM), 'waiting_for_quota'),
        ('Misconfigured', "LocalQueue gpuu doesn't exist", 'queue_missing'),
        ('Misconfigured', 'reworded', 'invalid_request'),
        ('Suspended', 'ClusterQueue a is inactive', 'queue_inactive'),
        ('PendingEvaluation', 'reworded', 'not_evaluated'),
    ],
)
def test_a_detailed_reason_is_weighed_against_the_message(reason, message, cause):
    assert read_wait(reason, message).cause == cause


@pytest.mark.parametrize(
    ('eviction', 'requeue_at', 'cause'),
    [
        ('PodsReadyTimeout', '2027-01-01T00:00:00Z', 'backoff'),
        ('PodsReadyTimeout', None, 'not_evaluated'),
        ('ClusterQueueStopped', None, 'queue_inactive'),
        ('AdmissionCheck', '2027-01-01T00:00:00Z', 'admission_check'),
        ('Deactivated', None, None),
    ],
)
def test_after_an_eviction(eviction, requeue_at, cause):
    job = Life('a', 1)
    job.admit(1)
    job.evict(2, eviction)
    job.release(2)
    job.status['requeueState'] = {'count': 1, 'requeueAt': requeue_at}
    wait = decode_workload(job.set(2, 'Requeued', False, eviction)).wait
    assert (wait and wait.cause) == cause


def test_a_job_without_conditions_is_not_evaluated():
    assert decode_workload(Life('a', 1).created).wait.cause is Cause.NOT_EVALUATED


def test_a_statefulset_scaled_to_zero_does_not_wait():
    assert read_wait('OnHold', 'StatefulSet scaled to zero; workload on hold') is None
    assert read_wait('OnHold', 'Job is on hold').cause is Cause.HELD


def test_a_pod_group_without_pods_is_held():
    job = Life('a', 1)
    job.wait(1)
    assert decode_workload(job.set(2, 'WaitingForReplacementPods', True, 'Preempted')).wait.cause is Cause.HELD


def test_a_failed_check_gives_its_own_message():
    job = Life('a', 1)
    job.status['admissionChecks'] = [{'name': 'nodes', 'state': 'Retry', 'message': 'Out of stock'}]
    wait = decode_workload(job.wait(2, 'The workload has failed admission checks')).wait
    assert wait.message == 'AdmissionCheck nodes is Retry: Out of stock'


@pytest.mark.parametrize(('state', 'cause'), [('Ready', 'topology'), ('Pending', 'admission_check')])
def test_placement_follows_the_checks(state, cause):
    job = Life('a', 1)
    job.reserve(1)
    job.status['admissionChecks'] = [{'name': 'nodes', 'state': state}]
    job.status['admission']['podSetAssignments'][0]['delayedTopologyRequest'] = 'Pending'
    assert decode_workload(job.write(2)).wait.cause == cause


def test_shortfalls_leave_out_flavors_that_are_ruled_out():
    wait = read_wait('Pending', no_flavor(too_big('a'), busy('a'), busy('b.2')))
    assert wait.shortfalls == (Shortfall(GPU, 'b.2', '4'),)


@pytest.mark.parametrize('wording', [too_big, too_big_before_v0_14])
def test_the_share_that_could_fit_is_that_of_the_largest_flavor(wording):
    assert read_wait('Pending', no_flavor(wording('a', '16Gi', '4Gi'), wording('b', 16, 8))).fitting_share == 0.5


def random_pod_set(rng, name):
    """Return a pod set's message, its cause, and its ruled-out and busy flavors, as the generator knows them."""
    flavors = {f'{rng.choice(["a", "h100.spot", "flavor", "not-found"])}-{n}' for n in range(rng.randint(1, 60))}
    kinds = rng.sample(['busy', 'big', 'mismatch'], rng.randint(1, 3))
    kind_of = {flavor: rng.choice(kinds) for flavor in sorted(flavors)}
    wordings = {'busy': [busy], 'big': [too_big, too_big_before_v0_14], 'mismatch': MISMATCHES}
    text = no_flavor(*(rng.choice(wordings[kind])(flavor) for flavor, kind in kind_of.items()), pod_set=name)
    open_flavors = {flavor for flavor, kind in kind_of.items() if kind == 'busy'}
    closed = Cause.EXCEEDS_MAX_QUOTA if 'big' in kind_of.values() else Cause.NO_MATCHING_FLAVOR
    return text, Cause.WAITING_FOR_QUOTA if open_flavors else closed, flavors - open_flavors, open_flavors


@pytest.mark.parametrize('seed', range(5))
def test_any_mix_of_reasons_is_read_back(seed):
    rng = random.Random(seed)
    for _ in range(40):
        pod_sets = [random_pod_set(rng, f'set-{number}') for number in range(rng.randint(1, 3))]
        wait = read_wait('Pending', '; '.join(text for text, *_ in pod_sets))
        _, cause, ruled_out, _ = max(pod_sets, key=lambda pod_set: pod_set[1].rank)
        assert wait.cause is cause
        assert wait.ruled_out == ruled_out
        assert {short.flavor for short in wait.shortfalls} == {name for *_, names in pod_sets for name in names}


@pytest.mark.parametrize('seed', range(5))
def test_a_damaged_message_still_gets_a_cause(seed):
    rng = random.Random(seed)
    texts = [text for texts in MESSAGES.values() for text in texts]
    for _ in range(300):
        first, second = rng.choice(texts), rng.choice(texts)
        noise = rng.choice(['', '\x00', '(1e999)', '"', '9' * 5000, '\n', '(0)', '٣'])
        text = first[: rng.randint(0, len(first))] + noise + second[rng.randint(0, len(second)) :]
        wait = read_wait(rng.choice(['Pending', 'WaitingForQuota', 'TopologyPlacementFailed', '']), text)
        assert wait.cause in set(Cause)
        assert wait.too_small <= wait.ruled_out
        assert wait.fitting_share is None or 0 <= wait.fitting_share <= 1
