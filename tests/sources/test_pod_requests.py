import pytest
from datadog_checks.kueue.sources.pod_requests import pod_requests


def cpu(amount, **more):
    return {'resources': {'requests': {'cpu': amount}}, **more}


@pytest.mark.parametrize(
    ('spec', 'expected'),
    [
        ({'containers': [cpu('1'), cpu('500m'), {}]}, 1500),
        ({'containers': [{'resources': {'limits': {'cpu': 2}}}]}, 2000),
        ({'containers': [{'resources': {'limits': {'cpu': 2}, 'requests': {'cpu': 1}}}]}, 1000),
        ({'containers': [cpu(1)], 'initContainers': [cpu(3)]}, 3000),
        ({'containers': [cpu(1)], 'initContainers': [cpu(3, restartPolicy='Always')]}, 4000),
        ({'containers': [cpu(1)], 'initContainers': [cpu(1, restartPolicy='Always'), cpu(3)]}, 4000),
        ({'containers': [cpu(1)], 'initContainers': [cpu(3), cpu(1, restartPolicy='Always')]}, 3000),
        ({'containers': [cpu(1)], 'overhead': {'cpu': '250m'}}, 1250),
        ({'containers': [cpu(1)], **cpu(4)}, 4000),
    ],
)
def test_as_the_scheduler_counts(spec, expected):
    assert pod_requests(spec) == {'cpu': expected}


def test_a_pod_level_limit_stands_in_for_a_missing_request():
    assert pod_requests({'containers': [cpu(1)], 'resources': {'limits': {'cpu': 4}}}) == {'cpu': 4000}


def test_only_some_resources_count_at_the_pod_level():
    spec = {'containers': [cpu(1)], 'resources': {'requests': {'nvidia.com/gpu': 1, 'hugepages-2Mi': '2'}}}
    assert pod_requests(spec) == {'cpu': 1000, 'hugepages-2Mi': 2000}
