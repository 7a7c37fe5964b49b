"""Decoders for PodDisruptionBudgets, PersistentVolumes and Jobs."""

from collections.abc import Iterable

from ..kube.client import Json
from ..kube.discovery import KUEUE
from ..model.disruption import BatchJob, DisruptionBudget, FailureAction, Volume
from .detailed_pods import decode_controller
from .fields import optional_seconds
from .selectors import decode_node_alternatives, decode_selector

_DEFAULT_BACKOFF_LIMIT = 6
_CONDITIONS_AFTER_EVICTION = frozenset((('DisruptionTarget', 'True'), ('Ready', 'False'), ('ContainersReady', 'False')))


def decode_budget(raw: Json) -> DisruptionBudget:
    metadata, status = raw['metadata'], raw.get('status') or {}
    is_current = status.get('observedGeneration', 0) >= metadata.get('generation', 0)
    selector = decode_selector((raw.get('spec') or {}).get('selector'))
    allowed = status.get('disruptionsAllowed', 0) if is_current else 0
    return DisruptionBudget(metadata['namespace'], metadata['name'], selector, allowed)


def decode_volume(raw: Json) -> Volume:
    spec = raw['spec']
    claim, required = spec.get('claimRef') or {}, (spec.get('nodeAffinity') or {}).get('required')
    return Volume(
        (claim.get('namespace', ''), claim.get('name', '')),
        decode_node_alternatives(required) if required else ((),),
        not {'ReadWriteMany', 'ReadOnlyMany'}.intersection(spec.get('accessModes') or ()),
    )


def decode_job(raw: Json) -> BatchJob:
    metadata, spec, status = raw['metadata'], raw['spec'], raw.get('status') or {}
    failed = status.get('failed', 0) + len((status.get('uncountedTerminatedPods') or {}).get('failed') or ())
    parallelism, policy = spec.get('parallelism', 1), spec.get('podFailurePolicy')
    started_at, time_limit = optional_seconds(status.get('startTime')), spec.get('activeDeadlineSeconds')
    return BatchJob(
        uid=metadata['uid'],
        name=metadata['name'],
        controller=decode_controller(metadata),
        has_queue=f'{KUEUE}/queue-name' in (metadata.get('labels') or {}),
        parallelism=min(parallelism, spec.get('completions', parallelism)),
        on_eviction=_worst_action((policy or {}).get('rules') or ()),
        waits_for_exit=policy is not None or spec.get('podReplacementPolicy') == 'Failed',
        failed_pods=failed,
        retries_left=spec.get('backoffLimit', _DEFAULT_BACKOFF_LIMIT) - failed,
        retries_per_index=spec.get('backoffLimitPerIndex'),
        replaces_pods='completions' in spec or not status.get('succeeded'),
        deadline=None if started_at is None or time_limit is None else started_at + time_limit,
    )


def _worst_action(rules: Iterable[Json]) -> FailureAction:
    """The first rule that matches decides. A stopped process may give any exit code, so any rule on those may match."""
    may_count = False
    for rule in rules:
        conditions = {(c['type'], c.get('status', 'True')) for c in rule.get('onPodConditions') or ()}
        is_certain = bool(conditions & _CONDITIONS_AFTER_EVICTION)
        if not is_certain and not rule.get('onExitCodes'):
            continue
        if rule['action'].startswith('Fail'):
            return FailureAction.FAIL
        may_count |= rule['action'] != 'Ignore'
        if is_certain:
            return FailureAction.COUNT if may_count else FailureAction.IGNORE
    return FailureAction.COUNT
