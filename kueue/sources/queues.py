"""Decoders for Kueue's configuration objects, in every API version from v1alpha1 to v1beta2."""

from sys import intern

from ..kube.client import Json
from ..model.amounts import MILLI, summed
from ..model.queues import (
    AdmissionCheck,
    AdmissionCheckRule,
    ClusterQueue,
    Cohort,
    Fungibility,
    LocalQueue,
    Namespace,
    Preemption,
    PreemptionPolicy,
    Quota,
    QuotaKey,
    ResourceFlavor,
    ResourceGroup,
    StopPolicy,
    Topology,
)
from .quantity import decode_resource_list, milli
from .selectors import decode_selector, decode_taints, decode_tolerations

_MODELLED_SETTINGS = frozenset(
    (
        'admissionChecks',
        'admissionChecksStrategy',
        'admissionScope',
        'cohort',
        'cohortName',
        'fairSharing',
        'flavorFungibility',
        'namespaceSelector',
        'preemption',
        'queueingStrategy',
        'resourceGroups',
        'stopPolicy',
    )
)
_POLICIES = {policy.value: policy for policy in PreemptionPolicy}


def decode_cluster_queue(raw: Json) -> ClusterQueue:
    spec, status = raw['spec'], raw.get('status') or {}
    preemption, unknown_policies = _preemption(spec.get('preemption') or {})
    return ClusterQueue(
        name=intern(raw['metadata']['name']),
        cohort=spec.get('cohortName') or spec.get('cohort') or None,
        resource_groups=tuple(map(_resource_group, spec.get('resourceGroups') or ())),
        quotas=_quotas(spec),
        reserved={
            (intern(resource['name']), intern(flavor['name'])): milli(resource.get('total', 0))
            for flavor in status.get('flavorsReservation') or ()
            for resource in flavor['resources']
        },
        strict_fifo=spec.get('queueingStrategy') == 'StrictFIFO',
        inactive=_inactive_message(status),
        stop_policy=_stop_policy(spec),
        namespace_selector=decode_selector(spec.get('namespaceSelector')),
        preemption=preemption,
        fungibility=_fungibility(spec.get('flavorFungibility') or {}),
        admission_checks=_admission_checks(spec),
        weight=_weight(spec),
        weighted_share=int(status['fairSharing'].get('weightedShare', 0)) if status.get('fairSharing') else None,
        orders_by_usage=(spec.get('admissionScope') or {}).get('admissionMode') == 'UsageBasedAdmissionFairSharing',
        pending_workloads=status.get('pendingWorkloads'),
        reserving_workloads=status.get('reservingWorkloads'),
        unknown_settings=(*sorted(spec.keys() - _MODELLED_SETTINGS), *unknown_policies),
    )


def decode_cohort(raw: Json) -> Cohort:
    spec = raw.get('spec') or {}
    parent = spec.get('parentName') or spec.get('parent') or None
    return Cohort(intern(raw['metadata']['name']), parent, _quotas(spec), _weight(spec))


def decode_local_queue(raw: Json) -> LocalQueue:
    metadata, spec = raw['metadata'], raw['spec']
    sharing = ((raw.get('status') or {}).get('fairSharing') or {}).get('admissionFairSharingStatus') or {}
    consumed = decode_resource_list(sharing.get('consumedResources'))
    return LocalQueue(
        namespace=intern(metadata['namespace']),
        name=intern(metadata['name']),
        cluster_queue=intern(spec['clusterQueue']),
        stop_policy=_stop_policy(spec),
        weight=_weight(spec),
        consumed=summed((resource, None, amount) for resource, amount in consumed.items()),
    )


def decode_flavor(raw: Json) -> ResourceFlavor:
    spec = raw.get('spec') or {}
    return ResourceFlavor(
        name=intern(raw['metadata']['name']),
        node_labels=dict(spec.get('nodeLabels') or {}),
        taints=decode_taints(spec.get('nodeTaints')),
        tolerations=decode_tolerations(spec.get('tolerations')),
        topology=spec.get('topologyName') or None,
    )


def decode_topology(raw: Json) -> Topology:
    levels = tuple(intern(level['nodeLabel']) for level in raw['spec']['levels'])
    if not levels:
        raise ValueError('A Topology needs at least one level')
    return Topology(raw['metadata']['name'], levels)


def decode_admission_check(raw: Json) -> AdmissionCheck:
    return AdmissionCheck(raw['metadata']['name'], raw['spec']['controllerName'])


def decode_namespace(raw: Json) -> Namespace:
    labels = raw['metadata'].get('labels') or {}
    return Namespace(intern(raw['metadata']['name']), {intern(key): intern(value) for key, value in labels.items()})


def _resource_group(raw: Json) -> ResourceGroup:
    flavors = raw['flavors']
    covered = raw.get('coveredResources') or [
        resource['name'] for flavor in flavors for resource in flavor['resources']
    ]
    return ResourceGroup(
        tuple(dict.fromkeys(map(intern, covered))), tuple(intern(flavor['name']) for flavor in flavors)
    )


def _quotas(spec: Json) -> dict[QuotaKey, Quota]:
    return {
        (intern(resource['name']), intern(flavor['name'])): Quota(
            milli(resource['nominalQuota']),
            _limit(resource.get('borrowingLimit')),
            _limit(resource.get('lendingLimit')),
        )
        for group in spec.get('resourceGroups') or ()
        for flavor in group['flavors']
        for resource in flavor['resources']
    }


def _limit(quantity: str | float | None) -> int | None:
    return None if quantity is None else milli(quantity)


def _weight(spec: Json) -> float:
    return milli((spec.get('fairSharing') or {}).get('weight', 1)) / MILLI


def _stop_policy(spec: Json) -> StopPolicy | None:
    policy = spec.get('stopPolicy') or 'None'
    if policy == 'None':
        return None
    return StopPolicy.HOLD_AND_DRAIN if policy == StopPolicy.HOLD_AND_DRAIN else StopPolicy.HOLD


def _inactive_message(status: Json) -> str | None:
    for condition in status.get('conditions') or ():
        if condition['type'] == 'Active' and condition['status'] != 'True':
            return str(condition.get('message') or 'inactive')
    return None


def _preemption(raw: Json) -> tuple[Preemption, list[str]]:
    """Return the settings, and the policies among them that are unknown here. Those are read as Never."""
    borrowing = raw.get('borrowWithinCohort') or {}
    names = [raw.get('withinClusterQueue'), raw.get('reclaimWithinCohort'), borrowing.get('policy')]
    within, reclaim, borrow = (_POLICIES.get(name or '', PreemptionPolicy.NEVER) for name in names)
    unknown = [f'preemption policy {name}' for name in names if name and name not in _POLICIES]
    return Preemption(within, reclaim, borrow, borrowing.get('maxPriorityThreshold')), unknown


def _fungibility(raw: Json) -> Fungibility:
    """v1beta1 says Borrow and Preempt where v1beta2 says MayStopSearch, so only TryNextFlavor is compared."""
    return Fungibility(
        stop_when_borrowing=raw.get('whenCanBorrow') != 'TryNextFlavor',
        stop_when_preempting=raw.get('whenCanPreempt', 'TryNextFlavor') != 'TryNextFlavor',
        prefer_preemption=raw.get('preference') == 'PreemptionOverBorrowing',
    )


def _admission_checks(spec: Json) -> tuple[AdmissionCheckRule, ...]:
    rules = (spec.get('admissionChecksStrategy') or {}).get('admissionChecks') or ()
    return (
        *(AdmissionCheckRule(name) for name in spec.get('admissionChecks') or ()),
        *(AdmissionCheckRule(rule['name'], tuple(rule.get('onFlavors') or ())) for rule in rules),
    )
