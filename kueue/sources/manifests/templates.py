"""Pod templates of a manifest, reduced to what decides their admission. A pod's environment is not copied."""

import json
from dataclasses import dataclass
from typing import Any

from ...kube.client import Json
from ..quantity import milli
from .fields import Field

PREFIX = 'kueue.x-k8s.io/'
TOPOLOGY_ANNOTATION_PREFIX = f'{PREFIX}podset-'
POD_FIELDS = frozenset(
    {'containers', 'initContainers', 'nodeSelector', 'affinity', 'tolerations', 'priorityClassName', 'runtimeClassName'}
)
_PLACEMENTS = ('required', 'preferred', 'unconstrained')
_TRUE_OR_FALSE = {'1': True, 't': True, 'true': True, '0': False, 'f': False, 'false': False}
_MOST_SLICE_LAYERS = 3
_CLAIM_FIELDS = ('resourceClaimName', 'resourceClaimTemplateName')
_NODE_OPERATORS = ('In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt')
_REQUIRED_AFFINITY = 'requiredDuringSchedulingIgnoredDuringExecution'


@dataclass(frozen=True)
class PodSetTemplate:
    """Identical pods of a job, before the cluster's defaults are applied. It becomes one pod set of the Workload.

    `spec` and `topology_request` have the shape that they have in a Workload.
    """

    name: str
    count: int
    spec: Json
    topology_request: Json | None = None
    min_count: int | None = None


def pod_spec(spec: Field) -> Json:
    """Check a pod's spec, and copy the parts that Kueue looks at."""
    spec.required().refuse_strays({*POD_FIELDS, 'resources', 'overhead'}, {'requests', 'limits', 'parallelism'})
    pod_level = _resources(spec['resources'])
    for resource in {*pod_level['requests'], *pod_level['limits']}:
        if resource not in ('cpu', 'memory') and not resource.startswith('hugepages-'):
            spec['resources'].refuse(f'cannot hold {resource}', 'Indent it so that it belongs to a container.')
    return {
        'containers': [_container(container) for container in spec['containers'].required().each()],
        'initContainers': [_container(container) for container in spec['initContainers'].each()],
        'resources': pod_level if spec['resources'] else None,
        'overhead': spec['overhead'].quantities(),
        'nodeSelector': spec['nodeSelector'].texts(),
        'affinity': _node_affinity(spec['affinity']['nodeAffinity'][_REQUIRED_AFFINITY]),
        'tolerations': tolerations(spec['tolerations']),
        'priorityClassName': spec['priorityClassName'].text(),
        'runtimeClassName': spec['runtimeClassName'].text(),
        'resourceClaims': [
            {key: claim[key].text() for key in _CLAIM_FIELDS} for claim in spec['resourceClaims'].each()
        ],
    }


def tolerations(field: Field) -> list[Json]:
    """Check and copy a list of tolerations."""
    keys = ('key', 'operator', 'value', 'effect')
    return [{key: text for key in keys if (text := toleration[key].text())} for toleration in field.each()]


def _container(container: Field) -> Json:
    container.required().refuse_strays({'resources'}, {*POD_FIELDS, 'requests', 'limits'})
    return {'resources': _resources(container['resources']), 'restartPolicy': container['restartPolicy'].text()}


def _resources(resources: Field) -> Json:
    for key in resources.mapping().keys() - {'requests', 'limits', 'claims'}:
        resources[key].refuse('is not a field', 'Resources go under `requests` or `limits`.')
    requests, limits = resources['requests'].quantities(), resources['limits'].quantities()
    for resource, amount in (limits | requests).items():
        if '/' in resource and milli(amount) % 1000:
            resources.refuse(f'asks for {amount} {resource}', 'Devices come in whole numbers only.')
    return {'requests': requests, 'limits': limits}


def _node_affinity(required: Field) -> Json | None:
    if not required:
        return None
    terms = [
        {kind: [_node_requirement(each) for each in term[kind].each()] for kind in ('matchExpressions', 'matchFields')}
        for term in required['nodeSelectorTerms'].required().each()
    ]
    return {'nodeAffinity': {_REQUIRED_AFFINITY: {'nodeSelectorTerms': terms}}}


def _node_requirement(requirement: Field) -> Json:
    if (operator := requirement['operator'].text()) not in _NODE_OPERATORS:
        requirement['operator'].refuse(f'must be one of {", ".join(_NODE_OPERATORS)}')
    values = [value.text() or '' for value in requirement['values'].each()]
    return {'key': requirement['key'].required().text(), 'operator': operator, 'values': values}


def annotated_topology_request(annotations: Field) -> Json | None:
    """Turn a pod template's topology annotations into the request that Kueue would put in the Workload."""

    def annotation(name: str) -> Field:
        return annotations[TOPOLOGY_ANNOTATION_PREFIX + name]

    placements = {placement: field for placement in _PLACEMENTS if (field := annotation(f'{placement}-topology'))}
    if len(placements) > 1:
        annotations.refuse(f'asks for both a {" and a ".join(placements)} topology', 'Keep one of them.')
    request: Json = {placement: field.required().text() for placement, field in placements.items()}
    if 'unconstrained' in request:
        request['unconstrained'] = _TRUE_OR_FALSE.get(request['unconstrained'].lower())
        if request['unconstrained'] is None:
            placements['unconstrained'].refuse('must be "true" or "false"')
    slice_level, slice_size = annotation('slice-required-topology'), annotation('slice-size')
    if slice_level or slice_size:
        request['podSetSliceRequiredTopology'] = slice_level.required().text()
        request['podSetSliceSize'] = slice_size.required().number_in_text()
    if layers := annotation('slice-required-topology-constraints'):
        request['podsetSliceRequiredTopologyConstraints'] = _slice_layers(_parsed(layers))
    if group := annotation('group-name').text():
        request['podSetGroupName'] = group
    return request or None


def written_topology_request(request: Field) -> Json | None:
    """Check and copy the topology request of a pod set in a Workload's own manifest."""
    texts = ('required', 'preferred', 'podSetSliceRequiredTopology', 'podSetGroupName')
    fields: dict[str, Any] = {name: request[name].text() for name in texts}
    fields['unconstrained'] = request['unconstrained'].flag(False) if request['unconstrained'] else None
    fields['podSetSliceSize'] = request['podSetSliceSize'].number(least=1)
    if layers := request['podsetSliceRequiredTopologyConstraints']:
        fields['podsetSliceRequiredTopologyConstraints'] = _slice_layers(layers)
    return {name: value for name, value in fields.items() if value is not None} or None


def _parsed(annotation: Field) -> Field:
    try:
        return Field(json.loads(annotation.text() or ''), annotation.where, annotation.path)
    except (ValueError, RecursionError):
        annotation.refuse('is not JSON', 'Write it as in [{"topology": "rack", "size": 8}].')


def _slice_layers(field: Field) -> list[Json]:
    layers = [
        {'topology': layer['topology'].required().text(), 'size': layer['size'].required().number(least=1)}
        for layer in field.each()
    ]
    if not 1 <= len(layers) <= _MOST_SLICE_LAYERS:
        field.refuse(f'must have 1 to {_MOST_SLICE_LAYERS} entries')
    return layers
