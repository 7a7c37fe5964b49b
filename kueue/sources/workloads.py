"""Decodes Workloads. API versions and Kueue's quirks end here, and a pod's environment goes no further."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from sys import intern
from typing import Any

from ..kube.client import Client, Json, path_of
from ..kube.discovery import kueue_version
from ..model.workload import CheckState, Finish, LabelPairs, Outcome, Owner, Worker, Workload
from .evictions import count_start_timeouts, decode_eviction, decode_eviction_counts
from .fields import int32, kept, optional_seconds, unix_seconds
from .messages import decode_wait
from .pod_sets import decode_assignments, decode_pod_sets
from .workload_amounts import amounts_before_reclaim, held_amounts, stated_requests, template_requests

_PREFIX = 'kueue.x-k8s.io/'
_OUTCOMES = {
    'Succeeded': Outcome.SUCCEEDED,
    'Failed': Outcome.FAILED,
    'FailedToStart': Outcome.FAILED,
    'OwnerNotFound': Outcome.CANCELLED,
    'WorkloadSliceReplaced': Outcome.RESIZED,
}
_POD_GROUP_RESULT = re.compile(r'Pods succeeded: (\d+)/(\d+)')
_ON_WORKER = re.compile(r'The workload (?:got reservation|was admitted) on "([^"]+)"')
_BOOST = re.compile(r'[-+]?[0-9]{1,10}')
_EMPTY: Json = {}

_Fields = dict[str, Any]  # arguments for Workload


def workloads_path(client: Client, namespace: str | None = None) -> str:
    """The path of one namespace's Workloads, or of all, at the API version that the cluster stores."""
    return path_of(kueue_version(client), 'workloads', namespace or '')


def decode_workload(raw: Json, label_keys: Collection[str] | None = ()) -> Workload:
    """Decode a Workload of either API version, and keep the labels in `label_keys`, or all of them for None.

    A malformed object raises. `intern` and `str.__str__` refuse what is not a string, so that it goes no further.
    """
    metadata, spec, status = raw['metadata'], raw['spec'], raw.get('status') or _EMPTY
    created_at = unix_seconds(metadata['creationTimestamp'])
    conditions, true_since, status_written_at = {}, {}, 0
    for condition in status.get('conditions') or ():
        conditions[condition['type']] = condition
        flipped_at = optional_seconds(condition.get('lastTransitionTime')) or created_at
        if flipped_at > status_written_at:
            status_written_at = flipped_at
        if condition['status'] == 'True':
            true_since[condition['type']] = flipped_at
    write_times = [entry.get('time') or '' for entry in metadata.get('managedFields') or ()]
    written_at = optional_seconds(max(write_times)) if write_times else None
    priority = spec.get('priority')
    priority_class = spec.get('priorityClassName') or (spec.get('priorityClassRef') or _EMPTY).get('name')

    fields = _relatives(metadata)
    _add_resources(fields, spec, status, finished='Finished' in true_since)
    _add_attempt(fields, spec, status, conditions, true_since)
    _add_wait(fields, status, conditions, true_since, created_at)
    if label_keys is None or label_keys:
        fields['labels'] = _labels(metadata, spec, label_keys)
    # The first ten fields are given by position, which is faster, and this runs for every Workload.
    return Workload(
        str.__str__(metadata['uid']),
        intern(metadata['namespace']),
        str.__str__(metadata['name']),
        intern(spec.get('queueName') or '') or None,
        created_at,
        written_at and max(written_at, status_written_at),
        status_written_at or None,
        optional_seconds(metadata.get('deletionTimestamp')),
        None if priority is None else int32(priority),
        intern(priority_class) if priority_class else None,
        **fields,
    )


def _relatives(metadata: Json) -> _Fields:
    """The owner, and the ties to other Workloads."""
    fields: _Fields = {}
    annotations, labels = metadata.get('annotations') or _EMPTY, metadata.get('labels') or _EMPTY
    references = metadata.get('ownerReferences') or ()
    referenced = None
    if references:
        raw = next((reference for reference in references if reference.get('controller')), references[0])
        uid = str.__str__(raw.get('uid') or '') or None
        referenced = fields['owner'] = Owner(intern(raw['kind']), str.__str__(raw['name']), uid)
        if referenced.kind == 'Workload':
            fields['parent_uid'] = uid
    if origin := labels.get(f'{_PREFIX}multikueue-origin'):
        fields['origin'] = intern(origin)
    if not annotations:
        return fields
    owner = _annotated_owner(metadata['name'], annotations, labels, referenced)
    if owner:
        fields['owner'] = owner
    if len(references) > 1 or (owner and referenced and owner.uid != referenced.uid):
        fields['group_pod_uids'] = tuple(str(each.get('uid')) for each in references if each['kind'] == 'Pod')
    if replaced := annotations.get(f'{_PREFIX}workload-slice-replacement-for'):
        fields['replaces'] = replaced.rpartition('/')[2]
    if _BOOST.fullmatch(boost := annotations.get(f'{_PREFIX}priority-boost', '')):
        fields['priority_boost'] = int32(boost)
    return fields


def _annotated_owner(name: str, annotations: Json, labels: Json, referenced: Owner | None) -> Owner | None:
    """The job of a Workload whose owner references are pods, none of which is the job."""
    if owner_name := annotations.get(f'{_PREFIX}job-owner-name'):  # a StatefulSet or a LeaderWorkerSet
        kind = annotations.get(f'{_PREFIX}job-owner-gvk', '').rpartition('Kind=')[2]
        return Owner(intern(kind), intern(owner_name), str(labels.get(f'{_PREFIX}job-uid', '')) or None)
    if annotations.get(f'{_PREFIX}is-group-workload') == 'true' and (referenced is None or referenced.kind == 'Pod'):
        return Owner('PodGroup', name)
    return None


def _add_resources(fields: _Fields, spec: Json, status: Json, finished: bool) -> None:
    fields['pod_sets'] = decode_pod_sets(spec, status)
    if admission := status.get('admission'):
        assignments = decode_assignments(admission)
        fields['amounts'] = held_amounts(fields['pod_sets'], assignments)
        if status.get('reclaimablePods'):
            fields['amounts_before_reclaim'] = amounts_before_reclaim(fields['pod_sets'], assignments)
        fields['cluster_queue'] = intern(admission.get('clusterQueue') or '') or None
        if not finished:
            fields['assignments'] = assignments
    elif status.get('resourceRequests'):
        fields['amounts'] = stated_requests(status)
    else:
        fields['amounts'] = template_requests(fields['pod_sets'])
        fields['amounts_from_template'] = True


def _add_attempt(
    fields: _Fields, spec: Json, status: Json, conditions: Mapping[str, Json], true_since: Mapping[str, int]
) -> None:
    """Add how far the current attempt has got, and what earlier ones have left behind."""
    fields['active'] = bool(spec.get('active', True))
    fields['reserved_at'] = reserved_at = true_since.get('QuotaReserved')
    fields['admitted_at'] = true_since.get('Admitted')
    if 'PodsReady' in true_since:
        fields['ready_at'] = true_since['PodsReady']
    elif unready := conditions.get('PodsReady'):
        fields['unready_at'] = optional_seconds(unready.get('lastTransitionTime')) or reserved_at
        fields['recovering'] = unready.get('reason') == 'WaitForRecovery'
    if limit := spec.get('maximumExecutionTimeSeconds'):
        fields['max_run_seconds'] = int32(limit)
    # v1beta1 misspells this field.
    if past := status.get('accumulatedPastExecutionTimeSeconds') or status.get('accumulatedPastExexcutionTimeSeconds'):
        fields['past_run_seconds'] = max(int32(past), 0)
    if nodes := status.get('unhealthyNodes'):
        fields['unhealthy_nodes'] = tuple(intern(node['name']) for node in nodes)
    if 'Evicted' in conditions:
        fields['eviction'] = decode_eviction(conditions, true_since)
    if stats := status.get('schedulingStats'):
        fields['eviction_counts'] = decode_eviction_counts(stats)
        fields['start_timeouts'] = count_start_timeouts(stats)
    if 'Finished' in true_since:
        fields['finish'] = _finish(conditions['Finished'], true_since['Finished'])
    if checks := status.get('admissionChecks'):
        fields['checks'] = tuple(map(_admission_check, checks))
        fields['nominated_clusters'] = tuple(map(intern, status.get('nominatedClusterNames') or ()))
    if reserved_at is not None and (checks or 'clusterName' in status):
        fields['worker'] = _worker(status, fields.get('checks', ()), fields['admitted_at'] or reserved_at)


def _add_wait(
    fields: _Fields, status: Json, conditions: Mapping[str, Json], true_since: Mapping[str, int], created_at: int
) -> None:
    """Add why it waits, and since when. This reads the fields that `_add_attempt` has added."""
    reserved = 'QuotaReserved' in true_since
    has_started = 'Admitted' in true_since or fields.get('worker')
    is_being_evicted = reserved and 'Evicted' in true_since
    if fields['active'] and not (has_started or is_being_evicted or 'Finished' in true_since):
        fields['wait'] = decode_wait(conditions, status, reserved)
        if requeue := status.get('requeueState'):
            fields['requeue_at'] = optional_seconds(requeue.get('requeueAt'))
    if 'past_run_seconds' not in fields and 'Evicted' not in conditions:  # This is its first attempt.
        fields['waiting_since'] = created_at
    elif not reserved:
        # Requeued's time stays at the first of several preemptions, so it only serves to leave out a deactivation.
        released_at = optional_seconds(conditions.get('QuotaReserved', _EMPTY).get('lastTransitionTime'))
        requeued = conditions.get('Requeued', _EMPTY)
        reactivated = requeued.get('lastTransitionTime') if requeued.get('reason') == 'Reactivated' else None
        fields['waiting_since'] = max(created_at, released_at or 0, optional_seconds(reactivated) or 0)


def _finish(condition: Json, at: int) -> Finish:
    reason, message = intern(condition.get('reason') or ''), kept(condition.get('message'))
    outcome = _OUTCOMES.get(reason, Outcome.UNKNOWN)
    # Kueue marks a pod group Succeeded even when its pods failed.
    if (pods := _POD_GROUP_RESULT.match(message)) and int(pods[1]) < int(pods[2]):
        outcome = Outcome.FAILED
    return Finish(at, outcome, reason, message)


def _admission_check(raw: Json) -> CheckState:
    changed_at = optional_seconds(raw.get('lastTransitionTime'))
    return CheckState(intern(raw['name']), intern(raw.get('state') or ''), kept(raw.get('message')), changed_at)


def _worker(status: Json, checks: tuple[CheckState, ...], since: int) -> Worker | None:
    """Before v0.13 only the admission check's message names the worker."""
    if name := status.get('clusterName'):
        return Worker(intern(name), since)
    for check in checks:
        if check.state in ('Pending', 'Ready') and (found := _ON_WORKER.match(check.message)):
            return Worker(intern(found[1]), since)
    return None


def _labels(metadata: Json, spec: Json, keys: Collection[str] | None) -> LabelPairs:
    """The Workload's own labels win over its pod templates', and an earlier template's over a later one's."""
    labels: dict[str, str] = {}
    for pod_set in reversed(spec['podSets']):
        labels |= (pod_set['template'].get('metadata') or _EMPTY).get('labels') or _EMPTY
    labels |= metadata.get('labels') or _EMPTY
    return _shared(tuple(sorted((key, value) for key, value in labels.items() if keys is None or key in keys)))


@lru_cache(maxsize=4096)  # Jobs with equal labels then share their memory.
def _shared(labels: LabelPairs) -> LabelPairs:
    return tuple((intern(key), intern(value)) for key, value in labels)
