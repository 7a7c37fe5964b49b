"""The pods that stay where they are, however hot their node is."""

import re

from ...model.detailed_pods import REPLACING_KINDS, DetailedPod
from ...text import duration
from .impact import EvictionImpact
from .policy import Policy

_CRITICAL_PRIORITY = 2_000_000_000
_SYSTEM_NAMESPACES = ('openshift', 'kueue-system')
_SYSTEM_PREFIXES = ('kube-', 'openshift-')

_EVICT = 'descheduler.alpha.kubernetes.io/evict'
_EVICTION_IN_PROGRESS = 'descheduler.alpha.kubernetes.io/eviction-in-progress'
_PREFER_NO_EVICTION = 'descheduler.alpha.kubernetes.io/prefer-no-eviction'
_SAFE_TO_EVICT = 'cluster-autoscaler.kubernetes.io/safe-to-evict'
_SAFE_LOCAL_VOLUMES = 'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes'
_DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt'

# Karpenter reads Go's durations, such as 1h30m.
_UNIT_SECONDS = {'h': 3600, 'ms': 1e-3, 'm': 60, 's': 1, 'us': 1e-6, '\N{MICRO SIGN}s': 1e-6, 'ns': 1e-9}
_DURATION_PART = re.compile(rf'([0-9]{{1,12}}(?:\.[0-9]*)?|\.[0-9]+)({"|".join(_UNIT_SECONDS)})')
_LONGEST_DURATION_TEXT = 64


def is_leaving(pod: DetailedPod) -> bool:
    """Whether the pod is shutting down, or its virtual machine is already migrating."""
    return pod.terminating or _EVICTION_IN_PROGRESS in pod.annotations


def protection(pod: DetailedPod, impact: EvictionImpact, policy: Policy, now: float) -> str | None:
    """Why the pod stays, or None. Reasons that no flag lifts come first, so that no flag is tried in vain."""
    return _lasting_protection(pod, impact, policy) or _liftable_protection(pod, impact, policy, now)


def _lasting_protection(pod: DetailedPod, impact: EvictionImpact, policy: Policy) -> str | None:
    kind, annotations = pod.controller.kind if pod.controller else None, pod.annotations
    if is_leaving(pod):
        return 'already terminating' if pod.terminating else 'already migrating'
    source = annotations.get('kubernetes.io/config.source', 'api')
    if kind == 'Node' or source != 'api' or 'kubernetes.io/config.mirror' in annotations:
        return 'static pod'
    if kind == 'DaemonSet':
        return 'DaemonSet pod'
    if pod.priority >= _CRITICAL_PRIORITY or (pod.priority_class or '').startswith('system-'):
        return 'critical priority'
    if pod.namespace in _SYSTEM_NAMESPACES or pod.namespace.startswith(_SYSTEM_PREFIXES):
        return 'system component'
    if pod.namespace in policy.excluded_namespaces:
        return 'excluded namespace'
    if opt_out := _opt_out(pod):
        return f'opted out with {opt_out}'
    if kind is None:
        return 'no owner would recreate it' + (f', and it is part of a gang: {impact.gang}' if impact.gang else '')
    if impact.is_pinned:
        return 'topology-aware scheduling would put it back on this node'
    if pod.claims_devices:
        return 'has a ResourceClaim, which another node may not satisfy'
    return None


def _liftable_protection(pod: DetailedPod, impact: EvictionImpact, policy: Policy, now: float) -> str | None:
    if not policy.ignore_do_not_disrupt_durations and (seconds := _do_not_disrupt_seconds(pod)):
        left = pod.started_at + seconds - now
        if left > 0:
            return f'opted out with {_DO_NOT_DISRUPT} for another {duration(left)}'
    if impact.gang and not policy.evict_gang_pods:
        return f'it would break a gang: {impact.gang}'
    if not policy.evict_last_attempts:
        if impact.failure:
            return impact.failure
        if impact.time_limit and not policy.evict_time_limited_pods:
            return f'its job may need all the time that {impact.time_limit} leaves it'
        # Even a Job that counts a terminating pod as failed takes exit code 0 for success if that comes quickly.
        if impact.job and not (policy.assume_nonzero_exit or _has_opted_in(pod)):
            return f'if it exits with 0 on SIGTERM, Job {impact.job.name} may count its unfinished work as complete'
    kind = pod.controller.kind if pod.controller else None
    if kind not in REPLACING_KINDS and kind not in policy.owner_kinds:
        return f'its owner, of kind {kind}, may not survive an eviction'
    if pod.local_volumes and not (policy.evict_local_storage_pods or _gives_up_local_storage(pod)):
        return 'has local storage'
    if pod.volume_claims and not policy.evict_pvc_pods:
        return 'has a PVC'
    return None


def _opt_out(pod: DetailedPod) -> str | None:
    """The annotation with which the pod opts out for good."""
    if _PREFER_NO_EVICTION in pod.annotations:
        return _PREFER_NO_EVICTION
    if pod.annotations.get(_SAFE_TO_EVICT, '').lower() == 'false':
        return _SAFE_TO_EVICT
    # Besides "true", this covers a duration that cannot be read, such as "2d": its owner meant to protect the pod.
    if pod.annotations.get(_DO_NOT_DISRUPT, 'false').lower() != 'false' and _do_not_disrupt_seconds(pod) is None:
        return _DO_NOT_DISRUPT
    return None


def _do_not_disrupt_seconds(pod: DetailedPod) -> float | None:
    """For how long after its start the pod is to be left alone, if its annotation holds a duration."""
    text = pod.annotations.get(_DO_NOT_DISRUPT)
    if not text or len(text) > _LONGEST_DURATION_TEXT or _DURATION_PART.sub('', text):
        return None
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _DURATION_PART.findall(text))


def _has_opted_in(pod: DetailedPod) -> bool:
    """The descheduler takes any value of its annotation for consent, but nobody means that by "false"."""
    annotations = pod.annotations
    return annotations.get(_EVICT, 'false').lower() != 'false' or annotations.get(_SAFE_TO_EVICT, '').lower() == 'true'


def _gives_up_local_storage(pod: DetailedPod) -> bool:
    named = {name.strip() for name in pod.annotations.get(_SAFE_LOCAL_VOLUMES, '').split(',')}
    return _has_opted_in(pod) or named.issuperset(pod.local_volumes)
