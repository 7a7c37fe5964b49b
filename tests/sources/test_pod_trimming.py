import itertools

import orjson
import pytest
from datadog_checks.kueue.kube.client import path_of
from datadog_checks.kueue.kube.listing import read_list
from datadog_checks.kueue.kube.page import ListPage
from datadog_checks.kueue.sources.nodes import decode_pod
from datadog_checks.kueue.sources.pod_trimming import trim_pod

DECOY = ',"managedFields":[{}}]},"spec":{},"status":{"phase":"Failed"'
METADATA = {
    'annotations': {'kueue.x-k8s.io/podset-required-topology': 'rack', 'note': DECOY},
    'ownerReferences': [{'name': 'train', 'controller': True}],
    'finalizers': ['example.com/keep'],
    'managedFields': [{'fieldsV1': {'f:spec': {}}}, {'fieldsV1': {'f:status': {}}, 'subresource': 'status'}],
}
SPEC = {'containers': [{'args': [DECOY], 'resources': {'limits': {'cpu': '2'}}}], 'nodeName': 'n0'}
CONDITIONS = [{'type': 'Ready', 'status': 'True'}]
STATUSES = [
    {'phase': 'Succeeded', 'conditions': CONDITIONS},
    {'observedGeneration': 3, 'phase': 'Succeeded', 'conditions': CONDITIONS},
    {'conditions': CONDITIONS, 'phase': 'Succeeded'},
    {'phase': 'Running'},
    {},
]


def pod(metadata=METADATA, **parts):
    return {'metadata': {'name': 'p', 'namespace': 'lab', **metadata}, **parts}


def decoded_from_a_page(raw):
    page = ListPage(orjson.dumps({'metadata': {}, 'items': [raw] * 3}))
    return [decode_pod(item) for _, item in page.items(trim=trim_pod)]


def test_a_pod_as_the_api_server_writes_it_is_trimmed():
    trimmed = orjson.loads(trim_pod(orjson.dumps(pod(spec=SPEC, status=STATUSES[0]))))
    assert 'managedFields' not in trimmed['metadata']
    assert trimmed['spec'] == SPEC
    assert trimmed['status'] == {'phase': 'Succeeded'}


@pytest.mark.parametrize('status', STATUSES)
def test_the_record_is_the_same_in_whatever_order_the_fields_are(status):
    nested_status = SPEC | {'volumes': [{'name': 'v', 'status': {'phase': 'Failed'}}]}
    bodies = [
        {'spec': SPEC, 'status': status},
        {'status': status, 'spec': SPEC},
        {'spec': nested_status, 'status': status},
    ]
    for keys, parts in itertools.product(itertools.permutations(METADATA), bodies):
        raw = pod({key: METADATA[key] for key in keys}, **parts)
        assert decoded_from_a_page(raw) == [decode_pod(raw)] * 3


def test_a_real_api_server_writes_pods_in_the_form_that_is_trimmed(cluster):
    cluster.apply({'apiVersion': 'v1', 'kind': 'Namespace', 'metadata': {'name': 'trimming'}})
    cluster.apply(
        {'apiVersion': 'v1', 'kind': 'ServiceAccount', 'metadata': {'name': 'default', 'namespace': 'trimming'}}
    )
    spec = {'containers': [{'name': 'main', 'image': 'train'}]}
    for name in 'abc':
        cluster.apply(
            {'apiVersion': 'v1', 'kind': 'Pod', 'metadata': {'name': name, 'namespace': 'trimming'}, 'spec': spec}
        )
    middle = read_list(cluster.client, path_of('v1', 'pods', 'trimming'), dict, trim=trim_pod).items[1]
    assert 'managedFields' not in middle['metadata']
    assert middle['status'] == {'phase': 'Pending'}
