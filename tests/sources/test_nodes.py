from datadog_checks.kueue.sources.nodes import NodeReader, decode_node
from datadog_checks.kueue.sources.selectors import decode_node_rules

from ..builders import GPU
from .loopback import client_of

NODE = {
    'metadata': {'name': 'n1', 'labels': {'cores': '64'}},
    'spec': {'taints': [{'key': 'gpu', 'effect': 'NoSchedule'}, {'key': 'old', 'effect': 'PreferNoSchedule'}]},
    'status': {'allocatable': {GPU: '8'}, 'conditions': [{'type': 'Ready', 'status': 'True'}]},
}


def pod(name, resource=GPU, node='n1', phase='Running', **metadata):
    spec = {'nodeName': node, 'containers': [{'resources': {'requests': {resource: '1'}}}]}
    return {'metadata': {'namespace': 'team', 'name': name, **metadata}, 'spec': spec, 'status': {'phase': phase}}


def test_only_running_pods_that_kueue_did_not_place_are_added_up(api):
    api.add(NODE, plural='nodes')
    api.add(
        pod('notebook'),
        pod('daemon', 'cpu'),
        pod('placed', annotations={'kueue.x-k8s.io/podset-required-topology': 'rack'}),
        pod('done', phase='Succeeded'),
        pod('unbound', node=''),
        pod('elsewhere', node='gone'),
        {'metadata': {'name': 'malformed'}, 'spec': {'nodeName': 'n1', 'containers': 1}},
        plural='pods',
    )
    with client_of(api) as client:
        nodes = NodeReader(client, name_device_holders=True).read()
    assert nodes.other_use == {'n1': {GPU: 1000, 'cpu': 1000, 'pods': 2000}}
    assert [holder.name for holder in nodes.device_holders['n1']] == ['notebook']


def test_node_affinity_matches_labels_and_the_name_and_soft_taints_keep_nobody_away():
    def allows(term, tolerations=({'key': 'gpu', 'operator': 'Exists'},)):
        affinity = {'nodeAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': {'nodeSelectorTerms': [term]}}}
        return decode_node_rules({'affinity': affinity, 'tolerations': tolerations}).allow(node.labels, node.taints)

    node = decode_node(NODE)
    big = {'matchExpressions': [{'key': 'cores', 'operator': 'Gt', 'values': ['32']}]}
    assert allows(big)
    assert not allows(big, tolerations=None)
    assert allows({'matchFields': [{'key': 'metadata.name', 'operator': 'In', 'values': ['n1']}]})
    assert not allows({})
