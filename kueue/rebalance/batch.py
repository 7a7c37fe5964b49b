"""What evicting one pod does to its Job and to its Kueue Workload."""

import math
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from ..kube.client import Json
from ..kube.discovery import KUEUE
from ..resources import Suffixes
from ..sources.quantity import milli
from .records import Owner, Pod, owner_of

HOSTNAME = 'kubernetes.io/hostname'
_KILLED = frozenset((137, 143))  # the exit codes of SIGKILL and SIGTERM
_WORKLOAD_NAMES = tuple(f'{KUEUE}/{key}' for key in ('workload', 'prebuilt-workload-name', 'pod-group-name'))
_TOPOLOGY_MARKS = tuple(
    f'{KUEUE}/{key}'
    for key in ('tas', *(f'podset-{how}-topology' for how in ('required', 'preferred', 'unconstrained')))
)
_OTHER_GANG_MARKS = (
    'scheduling.k8s.io/group-name',
    'scheduling.x-k8s.io/pod-group',
    'jobset.sigs.k8s.io/jobset-name',
    'leaderworkerset.sigs.k8s.io/name',
)
_suffix = Suffixes()


class Job(NamedTuple):
    uid: str
    name: str
    parent: Owner | None
    queued: bool
    parallelism: int
    on_eviction: str  # an action of podFailurePolicy
    retries: int
    retries_per_index: float
    replaces_pods: bool
    deadline: float


def _on_eviction(rules: Iterable[Json]) -> str:
    """The first rule that matches decides. A rule on exit codes only may match, so it never reassures."""
    action = None
    for rule in rules:
        conditions = {(c['type'], c.get('status', 'True')) for c in rule.get('onPodConditions') or ()}
        if codes := rule.get('onExitCodes'):
            listed = set(codes['values'])
            if _KILLED & listed if codes['operator'] == 'In' else _KILLED - listed:
                if rule['action'].startswith('Fail'):
                    return 'FailJob'
                action = 'Count' if rule['action'] == 'Count' else action
        elif conditions & {('DisruptionTarget', 'True'), ('Ready', 'False'), ('ContainersReady', 'False')}:
            return 'FailJob' if rule['action'].startswith('Fail') else action or rule['action']
    return 'Count'


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def job_record(raw: Json) -> Job:
    metadata, spec, status = raw['metadata'], raw['spec'], raw.get('status') or {}
    uncounted = (status.get('uncountedTerminatedPods') or {}).get('failed') or ()
    return Job(
        metadata['uid'],
        metadata['name'],
        owner_of(metadata),
        f'{KUEUE}/queue-name' in (metadata.get('labels') or {}),
        min(spec.get('parallelism', 1), spec.get('completions', math.inf)),
        _on_eviction((spec.get('podFailurePolicy') or {}).get('rules') or ()),
        spec.get('backoffLimit', 6) - status.get('failed', 0) - len(uncounted),
        spec.get('backoffLimitPerIndex', math.inf),
        'completions' in spec or not status.get('succeeded'),
        _seconds(status['startTime']) + spec.get('activeDeadlineSeconds', math.inf)
        if 'startTime' in status
        else math.inf,
    )


class Workload(NamedTuple):
    namespace: str
    name: str
    owners: tuple[str, ...]
    priority: int | None
    pods: int
    gpus: float
    topology_levels: frozenset[str]


def _gpus(amounts: Iterable[tuple[str, int]]) -> float:
    return sum(amount for resource, amount in amounts if _suffix(resource) == 'gpu') / 1000


def workload_record(raw: Json) -> Workload | None:
    """None for one that has finished."""
    metadata, spec, status = raw['metadata'], raw.get('spec') or {}, raw.get('status') or {}
    if any(c['type'] == 'Finished' and c['status'] == 'True' for c in status.get('conditions') or ()):
        return None
    assigned = (status.get('admission') or {}).get('podSetAssignments') or ()
    job_uid = (metadata.get('labels') or {}).get(f'{KUEUE}/job-uid')
    return Workload(
        metadata['namespace'],
        metadata['name'],
        tuple(filter(None, (job_uid, *(owner['uid'] for owner in metadata.get('ownerReferences') or ())))),
        spec.get('priority'),
        max(sum(pod_set.get('count', 1) for pod_set in pod_sets) for pod_sets in (spec.get('podSets') or (), assigned)),
        _gpus((name, milli(amount)) for a in assigned for name, amount in (a.get('resourceUsage') or {}).items()),
        frozenset(level for a in assigned for level in (a.get('topologyAssignment') or {}).get('levels') or ()),
    )


class Stakes(NamedTuple):
    """Each text is empty where it does not apply."""

    job: Job | None
    priority: tuple[int, int]  # the pod's, then its Workload's
    gpu_seconds: float
    pinned: str
    gang: str
    fatal: str


class Batch:
    def __init__(self, jobs: Iterable[Job], workloads: Iterable[Workload]) -> None:
        self._jobs = {job.uid: job for job in jobs}
        self._by_name = {(workload.namespace, workload.name): workload for workload in workloads}
        self._by_owner = {(w.namespace, uid): w for w in self._by_name.values() for uid in w.owners}

    def stakes(self, pod: Pod, now: float) -> Stakes:
        marks = {**pod.labels, **pod.annotations}
        job = self._jobs.get(pod.owner.uid) if pod.owner else None
        workload = self._workload(pod, marks, job)
        queued = bool(workload or (job and job.queued) or any(key.startswith(f'{KUEUE}/') for key in marks))
        gang = _gang(marks, job, workload, queued)
        # The rest of a gang waits for the missing pod, or starts over with it.
        gpus = max(_gpus(pod.requests.items()), workload.gpus if gang and workload else 0)
        age = max(now - _seconds(pod.started), 0)
        return Stakes(
            job,
            (pod.priority, pod.priority if workload is None or workload.priority is None else workload.priority),
            gpus * age,
            'topology-aware scheduling would put it back on this node' if _pinned(pod, marks, workload, queued) else '',
            gang,
            _fatal(pod, marks, job, now + age),
        )

    def _workload(self, pod: Pod, marks: Mapping[str, str], job: Job | None) -> Workload | None:
        uids = (pod.uid, *(owner.uid for owner in (pod.owner, job and job.parent) if owner))
        found = (
            *(self._by_name.get((pod.namespace, marks.get(key, ''))) for key in _WORKLOAD_NAMES),
            *(self._by_owner.get((pod.namespace, uid)) for uid in uids),
        )
        return next(filter(None, found), None)


def _pinned(pod: Pod, marks: Mapping[str, str], workload: Workload | None, queued: bool) -> bool:
    if workload and workload.topology_levels:
        return HOSTNAME in workload.topology_levels
    requirements = (r for alternatives in pod.constraints.nodes.required for selector in alternatives for r in selector)
    selects_host = any((r.key, r.operator, len(r.values)) == (HOSTNAME, 'In', 1) for r in requirements)
    return (queued and selects_host) or any(key in marks for key in _TOPOLOGY_MARKS)


def _gang(marks: Mapping[str, str], job: Job | None, workload: Workload | None, queued: bool) -> str:
    if workload and workload.pods > 1:
        return f'Workload {workload.name} has {workload.pods} pods'
    if f'{KUEUE}/pod-group-name' in marks and marks.get(f'{KUEUE}/pod-group-total-count') != '1':
        return f'pod group {marks[f"{KUEUE}/pod-group-name"]}'
    if job and queued and job.parallelism > 1:
        return f'Job {job.name} runs {job.parallelism} pods'
    if job and job.parent and job.parent.kind != 'CronJob' and not workload:
        return f'{job.parent.kind} {job.parent.name}'
    return '' if workload else next((marks[key] for key in _OTHER_GANG_MARKS if key in marks), '')


def _fatal(pod: Pod, marks: Mapping[str, str], job: Job | None, caught_up: float) -> str:
    """Whatever its Job's backoffLimit says. `caught_up` is when a new pod would have done this one's work again."""
    if marks.get(f'{KUEUE}/retriable-in-group') == 'false':
        return 'it would fail its pod group, which is not retriable'
    if job is None:
        return f'its Job {pod.owner.name} was not found' if pod.owner and pod.owner.kind == 'Job' else ''
    if job.on_eviction == 'FailJob':
        return f'it would fail Job {job.name} through its podFailurePolicy'
    if not job.replaces_pods:
        return f'Job {job.name} has no completions, so it makes no new pod now that one has succeeded'
    if caught_up >= job.deadline:
        return f'it would fail Job {job.name}: activeDeadlineSeconds leaves no time to start over'
    failures = marks.get('batch.kubernetes.io/job-index-failure-count', '')
    if job.on_eviction == 'Count' and (int(failures) if failures.isdecimal() else 0) >= job.retries_per_index:
        return f'it would fail Job {job.name}: its index has no retry left'
    return ''
