import pytest
from datadog_checks.kueue.model.causes import Cause
from datadog_checks.kueue.model.stated_cause import ruled_out_flavors, stated_cause

from ..analysis.waiting_jobs import job, queue
from ..sources.kueue_messages import NO_ROOM, no_flavor, tainted, too_big

SIXTEEN_IN_EIGHT = no_flavor(too_big('h100', 16, 8), tainted('spot'))


@pytest.mark.parametrize(
    ('fewest', 'cause', 'ruled_out'),
    [
        (8, Cause.WAITING_FOR_QUOTA, {'spot'}),
        (9, Cause.EXCEEDS_MAX_QUOTA, {'spot', 'h100'}),
        (None, Cause.EXCEEDS_MAX_QUOTA, {'spot', 'h100'}),
    ],
)
def test_the_message_alone_tells_whether_fewer_pods_could_fit(fewest, cause, ruled_out):
    workload = job('a', says=SIXTEEN_IN_EIGHT, pods=16, pod_set={'minCount': fewest})
    assert stated_cause(workload, None) is cause
    assert ruled_out_flavors(workload) == ruled_out


def test_a_placement_that_fails_at_full_size_may_succeed_with_fewer_pods():
    workload = job('a', says=no_flavor(NO_ROOM), reason='TopologyPlacementFailed', pods=4, pod_set={'minCount': 2})
    assert stated_cause(workload, None) is Cause.TOPOLOGY


def test_a_flavor_that_the_message_leaves_out_may_only_be_busy():
    workload = job('a', says=no_flavor(tainted('h100')))
    assert stated_cause(workload, queue()) is Cause.NO_MATCHING_FLAVOR
    assert stated_cause(workload, queue(quotas={'h100': 8, 'a100': 8})) is Cause.WAITING_FOR_QUOTA
    assert stated_cause(workload._replace(busy_flavors=('a100',)), None) is Cause.WAITING_FOR_QUOTA
