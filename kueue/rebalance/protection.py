"""Pods that stay where they are, however hot the node."""

from .batch import Stakes
from .policy import Policy
from .records import REPLACING_KINDS, Pod

CRITICAL_PRIORITY = 2_000_000_000
_SYSTEM_NAMESPACES = ('openshift', 'kueue-system')
_SYSTEM_PREFIXES = ('kube-', 'openshift-')
_OPT_OUTS = {  # annotation: the value that opts out, or None for any
    'descheduler.alpha.kubernetes.io/prefer-no-eviction': None,
    'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
    'karpenter.sh/do-not-disrupt': 'true',
}


def protection(pod: Pod, stakes: Stakes, policy: Policy) -> str:
    """Why the pod stays, or nothing. Reasons that no option lifts come first."""
    kind, annotations = pod.owner.kind if pod.owner else '', pod.annotations
    if pod.terminating:
        return 'already terminating'
    source = annotations.get('kubernetes.io/config.source', 'api')
    if kind == 'Node' or source != 'api' or 'kubernetes.io/config.mirror' in annotations:
        return 'static pod'
    if kind == 'DaemonSet':
        return 'DaemonSet pod'
    if pod.priority >= CRITICAL_PRIORITY or pod.priority_class.startswith('system-'):
        return 'critical priority'
    if pod.namespace in _SYSTEM_NAMESPACES or pod.namespace.startswith(_SYSTEM_PREFIXES):
        return 'system component'
    if pod.namespace in policy.excluded_namespaces:
        return 'excluded namespace'
    for key, value in _OPT_OUTS.items():
        if key in annotations and value in (None, annotations[key]):
            return f'opted out with {key}'
    if not kind:
        return 'no owner would recreate it' + (f', and it is part of a gang: {stakes.gang}' if stakes.gang else '')
    if stakes.pinned:
        return stakes.pinned
    if pod.claims_devices:
        return 'has a ResourceClaim, which another node may not satisfy'
    if stakes.gang and not policy.evict_gang_pods:
        return f'it would break a gang: {stakes.gang}'
    if stakes.fatal and not policy.evict_last_attempts:
        return stakes.fatal
    if kind not in REPLACING_KINDS and kind not in policy.owner_kinds:
        return f'its owner, of kind {kind}, may not survive an eviction'
    if pod.local_storage and not policy.evict_local_storage_pods:
        return 'has local storage'
    if pod.claims and not policy.evict_pvc_pods:
        return 'has a PVC'
    return ''
