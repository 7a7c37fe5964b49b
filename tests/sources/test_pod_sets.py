import pytest
from datadog_checks.kueue.model.pod_sets import TopologyRequest
from datadog_checks.kueue.sources.pod_sets import decode_assignments, decode_pod_sets


def spec(resources=None, secret='a', **fields):
    container = {'env': [{'name': 'KEY', 'value': secret}], 'resources': resources or {'requests': {'cpu': '2'}}}
    return {'podSets': [{'name': 'main', 'count': 4, 'template': {'spec': {'containers': [container]}}, **fields}]}


def test_equal_jobs_share_their_pod_sets():
    assert decode_pod_sets(spec(secret='a')) is decode_pod_sets(spec(secret='b'))


def test_kueues_totals_are_for_the_pods_that_are_still_needed():
    status = {
        'reclaimablePods': [{'name': 'main', 'count': 1}],
        'resourceRequests': [{'name': 'main', 'resources': {'credits': '30'}}],
    }
    [pod_set] = decode_pod_sets(spec(), status)
    assert pod_set.needed == 3
    assert pod_set.charged == (('credits', None, 10_000),)


def test_a_request_above_its_limit_is_noted():
    [pod_set] = decode_pod_sets(spec({'requests': {'cpu': '2'}, 'limits': {'cpu': '1'}}))
    assert pod_set.over_limit == ('cpu',)


@pytest.mark.parametrize(
    ('raw', 'expected'),
    [
        ({'podIndexLabel': 'index'}, None),
        ({'unconstrained': True}, TopologyRequest()),
        ({'preferred': 'rack'}, ('preferred', 'rack', ())),
        ({'podSetSliceRequiredTopology': 'host', 'podSetSliceSize': 2}, ('unconstrained', None, (('host', 2),))),
    ],
)
def test_topology_requests(raw, expected):
    assert decode_pod_sets(spec(topologyRequest=raw))[0].topology == expected


@pytest.mark.parametrize(
    'domains',
    [
        {'domains': [{'values': ['z1', 'rack-7.a'], 'count': 3}, {'values': ['z1', 'rack-9.a'], 'count': 1}]},
        {
            'slices': [
                {
                    'domainCount': 2,
                    'valuesPerLevel': [
                        {'universal': 'z1'},
                        {'individual': {'prefix': 'rack-', 'roots': ['7', '9'], 'suffix': '.a'}},
                    ],
                    'podCounts': {'individual': [3, 1]},
                }
            ]
        },
    ],
    ids=['v1beta1', 'v1beta2'],
)
def test_both_versions_of_a_topology_assignment(domains):
    [assignment] = decode_assignments(
        {'podSetAssignments': [{'topologyAssignment': {'levels': ['z', 'r'], **domains}}]}
    )
    assert assignment.domains == ((('z1', 'rack-7.a'), 3), (('z1', 'rack-9.a'), 1))
