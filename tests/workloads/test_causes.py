import pytest
from datadog_checks.kueue.workloads.causes import CAUSES, cause_of, read_flavors
from datadog_checks.kueue.workloads.decode import decode

from ..builders import Life

SET = "couldn't assign flavors to pod set main: "
BUSY = 'insufficient unused quota for nvidia.com/gpu in flavor {}, 4 more needed'.format
OLD_BIG = 'insufficient quota for cpu in flavor {}, request > maximum capacity (6 > 5)'.format
BIG = (
    'insufficient quota for cpu in flavor {}, previously considered podsets requests (0) + current podset request (6)'
    ' > maximum capacity (5)'
).format
TAINT = 'untolerated taint {{spot true NoSchedule <nil>}} in flavor {}'.format
NO_ROOM = 'topology "rack" allows to fit only 2 out of 4 pod(s). Total nodes: 4; excluded: resource "cpu": 1'

MESSAGES = [
    (SET + BUSY('a'), 'waiting_for_quota'),
    (SET + OLD_BIG('a'), 'exceeds_max_quota'),
    (SET + BIG('a'), 'exceeds_max_quota'),
    (f'{SET}{BIG("a")}, {BUSY("b")}', 'waiting_for_quota'),
    (f'{SET}{BIG("a")}, {BUSY("a")}', 'exceeds_max_quota'),
    (f'{SET}{BIG("a")}, {TAINT("b")}', 'exceeds_max_quota'),
    (f'{SET}{BUSY("a")}, {TAINT("b")}', 'waiting_for_quota'),
    (f'{SET}{BUSY("a")}; {SET.replace("main", "workers")}{BIG("a")}', 'exceeds_max_quota'),
    (f'{SET}{BUSY("a")}. Pending the preemption of 2 workload(s)', 'waiting_for_preemption'),
    (SET + TAINT('a'), 'no_matching_flavor'),
    (SET + "flavor a doesn't match node affinity, flavor b not found", 'no_matching_flavor'),
    (SET + 'resource google.com/tpu unavailable in ClusterQueue', 'no_matching_flavor'),
    (SET + NO_ROOM, 'topology'),
    (f'{SET}{BIG("a")}, {NO_ROOM}', 'topology'),
    (SET + 'Flavor "a" does not support TopologyAwareScheduling', 'topology'),
    ("LocalQueue gpuu doesn't exist", 'queue_missing'),
    ('ClusterQueue a not found', 'queue_missing'),
    ('ClusterQueue a is inactive', 'queue_inactive'),
    ("workload namespace doesn't match ClusterQueue selector", 'invalid_request'),
    ("resources didn't satisfy LimitRange constraints: too big", 'invalid_request'),
    ('Workload no longer fits after processing another workload', 'waiting_for_quota'),
    ('Workload has overlapping preemption targets with another workload', 'waiting_for_preemption'),
    ('The workload has failed admission checks', 'admission_check'),
    ('waiting for all admitted workloads to be in PodsReady condition', 'held'),
    ('Admission is gated by: example.com/budget', 'held'),
    ('Preempted to accommodate a workload (UID: u, JobUID: j) due to Fair Sharing within the cohort', 'not_evaluated'),
    ('Workload no longer on hold; waiting for quota reservation', 'not_evaluated'),
    ('A sentence from the future', 'other'),
]


@pytest.mark.parametrize(('message', 'cause'), MESSAGES)
def test_from_the_message(message, cause):
    assert cause_of('Pending', message) == cause
    assert cause in CAUSES


@pytest.mark.parametrize(
    ('reason', 'message', 'cause'),
    [
        ('ExceedsMaxQuota', 'reworded', 'exceeds_max_quota'),
        ('ExceedsMaxQuota', f'{SET}{BIG("a")}, {BUSY("b")}', 'waiting_for_quota'),
        ('TopologyPlacementFailed', 'reworded', 'topology'),
        ('Misconfigured', "LocalQueue gpuu doesn't exist", 'queue_missing'),
        ('Misconfigured', 'reworded', 'invalid_request'),
        ('Suspended', 'ClusterQueue a is inactive', 'queue_inactive'),
        ('PendingEvaluation', 'reworded', 'not_evaluated'),
    ],
)
def test_from_a_detailed_reason(reason, message, cause):
    assert cause_of(reason, message) == cause


@pytest.mark.parametrize(
    ('eviction', 'requeue_at', 'cause'),
    [
        ('PodsReadyTimeout', '2027-01-01T00:00:00Z', 'backoff'),
        ('PodsReadyTimeout', None, 'not_evaluated'),
        ('ClusterQueueStopped', None, 'queue_inactive'),
        ('AdmissionCheck', '2027-01-01T00:00:00Z', 'admission_check'),
        ('Deactivated', None, ''),
    ],
)
def test_after_an_eviction(eviction, requeue_at, cause):
    job = Life('a', 1)
    job.admit(1), job.evict(2, eviction), job.release(2)
    job.status['requeueState'] = {'count': 1, 'requeueAt': requeue_at}
    assert decode(job.set(2, 'Requeued', False, eviction)).cause == cause


def test_no_conditions_at_all():
    assert decode(Life('a', 1).created).cause == 'not_evaluated'


def test_shortfalls_leave_out_flavors_that_are_ruled_out():
    assert read_flavors(f'{SET}{BIG("a")}, {BUSY("a")}, {BUSY("b.2")}').shortfalls == (('nvidia.com/gpu', 'b.2', '4'),)
