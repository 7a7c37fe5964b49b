"""ClusterQueues, Cohorts and the like in a file. They are checked as Kueue would, and then given to the decoders."""

from collections.abc import Callable

from ...kube.client import Json
from ...kube.discovery import KUEUE
from ...kube.listing import MALFORMED
from ...model.queues import PreemptionPolicy, QueueObject
from .. import queues as decoders
from ..quantity import milli
from .documents import Manifest
from .fields import Field
from .jobs import namespace_of

_DECODERS: dict[tuple[str, str], Callable[[Json], QueueObject]] = {
    (KUEUE, 'ClusterQueue'): decoders.decode_cluster_queue,
    (KUEUE, 'Cohort'): decoders.decode_cohort,
    (KUEUE, 'LocalQueue'): decoders.decode_local_queue,
    (KUEUE, 'ResourceFlavor'): decoders.decode_flavor,
    (KUEUE, 'Topology'): decoders.decode_topology,
    (KUEUE, 'AdmissionCheck'): decoders.decode_admission_check,
    ('', 'Namespace'): decoders.decode_namespace,
}
# The field that names the cohort above, and the API version in which it has its older, shorter name.
_PARENT_FIELDS = {'ClusterQueue': ('cohortName', 'v1beta1'), 'Cohort': ('parentName', 'v1alpha1')}
_LIMITS = ('borrowingLimit', 'lendingLimit')
_NAMESPACE_NAME_LABEL = 'kubernetes.io/metadata.name'


def is_queue_object(manifest: Manifest) -> bool:
    """Say whether `decode_queue_object` knows this kind."""
    return (manifest.group, manifest.kind) in _DECODERS


def decode_queue_object(manifest: Manifest, default_namespace: str) -> QueueObject:
    """Decode an object as it would be once applied. A status in the file is ignored, as the API server ignores it."""
    spec, labels = manifest.root['spec'], manifest.root['metadata']['labels'].texts()
    if manifest.kind in _PARENT_FIELDS:
        _check_quotas(manifest)
    if manifest.kind == 'ClusterQueue':
        _check_policies(spec.required())
        _check_admission_checks(spec)
    if manifest.kind == 'LocalQueue':
        spec['clusterQueue'].required().text()
    if manifest.kind == 'ResourceFlavor':
        spec['nodeLabels'].texts()
        spec['topologyName'].text()
    if manifest.kind == 'Namespace':
        labels[_NAMESPACE_NAME_LABEL] = manifest.name
    metadata = {'name': manifest.name, 'namespace': namespace_of(manifest) or default_namespace, 'labels': labels}
    try:
        return _DECODERS[manifest.group, manifest.kind]({'metadata': metadata, 'spec': spec.mapping()})
    except MALFORMED:
        spec.refuse(f'is not that of a {manifest.kind}', 'To see why, run kubectl apply --dry-run=server on the file.')


def _parent(manifest: Manifest) -> str | None:
    spec = manifest.root['spec']
    current, old_version = _PARENT_FIELDS[manifest.kind]
    old = current.removesuffix('Name')
    version = manifest.root['apiVersion'].text()
    right, wrong = (old, current) if version == f'{KUEUE}/{old_version}' else (current, old)
    if version and spec[wrong]:
        spec[wrong].refuse(f'is not a field in {version}', f'Call it {right}.')
    spec.refuse_strays({old, current, 'resourceGroups', 'namespaceSelector', 'preemption'}, {'flavors', *_LIMITS})
    return spec[right].text() or spec[wrong].text()


def _check_quotas(manifest: Manifest) -> None:
    has_parent = bool(_parent(manifest))
    for group in manifest.root['spec']['resourceGroups'].each():
        covered = [resource.required().text() for resource in group['coveredResources'].required().each()]
        for flavor in group['flavors'].required().each():
            flavor.refuse_strays({'name', 'resources'}, {'nominalQuota', *_LIMITS})['name'].required().text()
            quotas = list(flavor['resources'].required().each())
            if {quota['name'].required().text() for quota in quotas} != set(covered):
                flavor['resources'].refuse('must name the same resources as coveredResources')
            for quota in quotas:
                _check_quota(quota, has_parent, is_cohort=manifest.kind == 'Cohort')


def _check_quota(quota: Field, has_parent: bool, is_cohort: bool) -> None:
    quota.refuse_strays({'name', 'nominalQuota', *_LIMITS})
    nominal = milli(quota['nominalQuota'].required().quantity())
    for limit in filter(None, (quota[name] for name in _LIMITS)):
        limit.quantity()
        if not has_parent:
            limit.refuse('needs a cohort above this object', 'Name one, or take the limit out.')
    # A cohort also lends its members' quota, so its limit may be above its own.
    if not is_cohort and quota['lendingLimit'] and milli(quota['lendingLimit'].quantity()) > nominal:
        quota['lendingLimit'].refuse('must not be above the nominalQuota')


def _check_policies(spec: Field) -> None:
    preemption = spec['preemption'].refuse_strays({'withinClusterQueue', 'reclaimWithinCohort', 'borrowWithinCohort'})
    policies = [policy.value for policy in PreemptionPolicy]
    choices = (
        (preemption['withinClusterQueue'], policies),
        (preemption['reclaimWithinCohort'], policies),
        (preemption['borrowWithinCohort']['policy'], policies),
        (spec['queueingStrategy'], ['BestEffortFIFO', 'StrictFIFO']),
        (spec['stopPolicy'], ['None', 'Hold', 'HoldAndDrain']),
    )
    for field, allowed in choices:
        if field.text() not in (None, *allowed):
            field.refuse(f'is {field.quoted()}, and must be one of {", ".join(allowed)}')
    preemption['borrowWithinCohort']['maxPriorityThreshold'].number(least=-(2**31))


def _check_admission_checks(spec: Field) -> None:
    names = list(spec['admissionChecks'].each())
    for rule in spec['admissionChecksStrategy']['admissionChecks'].each():
        names += [rule['name'], *rule['onFlavors'].each()]
    for name in names:
        name.required().text()
