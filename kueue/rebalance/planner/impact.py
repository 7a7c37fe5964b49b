"""What evicting one pod does to its owner and to its Kueue Workload."""

from collections.abc import Iterable
from typing import NamedTuple

from ...kube.discovery import KUEUE
from ...model.amounts import MILLI
from ...model.detailed_pods import DetailedPod
from ...model.disruption import BatchJob, FailureAction
from ...model.nodes import HOSTNAME
from ...model.selectors import Labels
from ...model.workload import Workload
from ...resources import Suffixes
from .snapshot import Snapshot

_KUEUE_PREFIX = f'{KUEUE}/'
_WORKLOAD_NAME = f'{KUEUE}/workload'
_POD_GROUP_NAME = f'{KUEUE}/pod-group-name'
_WORKLOAD_NAME_KEYS = (_WORKLOAD_NAME, f'{KUEUE}/prebuilt-workload-name', _POD_GROUP_NAME)
_OTHER_GANG_KEYS = (
    'scheduling.k8s.io/group-name',
    'scheduling.x-k8s.io/pod-group',
    'jobset.sigs.k8s.io/jobset-name',
    'leaderworkerset.sigs.k8s.io/name',
)
_VIRTUAL_MACHINE = 'VirtualMachineInstance'
# The Job controller waits this long before it replaces a failed pod, and twice as long after each further failure.
_JOB_BACKOFF_SECONDS, _LONGEST_JOB_BACKOFF_SECONDS = 10, 600
_SCHEDULING_SECONDS = 10  # A healthy control plane makes and places a pod well within this time.
_suffix_of = Suffixes()


class EvictionImpact(NamedTuple):
    """The consequences of evicting one pod. Each text completes a sentence, and is None where it does not apply."""

    job: BatchJob | None
    workload: Workload | None
    gpu_seconds: float  # The work that is lost if there is no checkpoint.
    is_replica: bool  # It serves until it is replaced, unlike the pod of a Job or of a virtual machine that migrates.
    is_pinned: bool  # Topology-aware scheduling would put the replacement on the same node.
    requeues: bool  # Its Workload ends with it, and the replacement needs to be admitted anew.
    gang: str | None
    failure: str | None  # How it could fail its job, apart from the backoffLimit that a Job's pods share.
    time_limit: str | None  # The setting that limits how long its job may run.
    replacement_seconds: float  # The time within which the replacement should be on a node.


class ImpactAssessor:
    """Finds each pod's Job and Workload, and works out what its eviction would do to them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._now = snapshot.now
        self._jobs = {job.uid: job for job in snapshot.jobs}
        workloads = list(snapshot.kueue.workloads()) if snapshot.kueue else []
        self._by_name = {(workload.namespace, workload.name): workload for workload in workloads}
        # An elastic job has a second Workload while it waits to grow. The one that holds quota comes last, and wins.
        self._by_owner = {
            (workload.namespace, uid): workload
            for workload in sorted(workloads, key=lambda workload: workload.holds_quota)
            for uid in (workload.owner and workload.owner.uid, *workload.group_pod_uids)
            if uid
        }

    def assess(self, pod: DetailedPod) -> EvictionImpact:
        # Kueue has moved several of its keys from labels to annotations.
        marks = {**pod.labels, **pod.annotations} if pod.annotations else pod.labels
        kind = pod.controller.kind if pod.controller else None
        job = self._jobs.get(pod.controller.uid) if pod.controller else None
        workload = self._workload_of(pod, marks, job) if self._by_name else None
        is_queued = bool(workload or (job and job.has_queue) or any(key.startswith(_KUEUE_PREFIX) for key in marks))
        requeues = _has_own_workload(pod, marks, workload)
        gang = _gang(marks, job, workload, is_queued)
        gpus = _gpus(pod.requests.items())
        if gang and workload:  # The rest of a gang waits for the missing pod, or starts over with it.
            gpus = max(gpus, _gpus((amount.resource, amount.milli) for amount in workload.amounts))
        age = max(self._now - pod.started_at, 0)
        replacement_seconds = _replacement_seconds(pod, job, requeues)
        lasting_workload = None if requeues else workload  # A new Workload starts with all of its time.
        return EvictionImpact(
            job=job,
            workload=workload,
            gpu_seconds=gpus * age,
            is_replica=kind not in ('Job', _VIRTUAL_MACHINE),
            is_pinned=_is_pinned(pod, workload, is_queued),
            requeues=requeues,
            gang=gang,
            failure=self._failure(pod, marks, job, lasting_workload, age, replacement_seconds),
            time_limit=_time_limit(job, lasting_workload),
            replacement_seconds=replacement_seconds,
        )

    def _workload_of(self, pod: DetailedPod, marks: Labels, job: BatchJob | None) -> Workload | None:
        uids = (pod.uid, *(owner.uid for owner in (pod.controller, job and job.controller) if owner))
        found = (
            *(self._by_name.get((pod.namespace, marks.get(key, ''))) for key in _WORKLOAD_NAME_KEYS),
            *(self._by_owner.get((pod.namespace, uid)) for uid in uids),
        )
        return next(filter(None, found), None)

    def _failure(
        self, pod: DetailedPod, marks: Labels, job: BatchJob | None, workload: Workload | None, age: float, delay: float
    ) -> str | None:
        """`delay` is the time until the replacement starts. A job needs at least as long as it has run unfinished."""
        if marks.get(f'{KUEUE}/retriable-in-group') == 'false':
            return 'it would fail its pod group, which is not retriable'
        if workload and workload.max_run_seconds:
            # Kueue's clock goes on running, because the Workload stays admitted while its pod is replaced.
            used = workload.run_seconds(self._now)
            if used + delay + max(age, used) >= workload.max_run_seconds:
                return f'it would end Workload {workload.name}: max-exec-time-seconds leaves no time to start over'
        if job is None:
            if pod.controller and pod.controller.kind == 'Job':
                return f'its Job {pod.controller.name} was not found'
            return None
        if workload is None and _WORKLOAD_NAME in marks:
            return f'its Workload {marks[_WORKLOAD_NAME]} was not found'
        if job.on_eviction is FailureAction.FAIL:
            return f'it could fail Job {job.name} through its podFailurePolicy'
        if not job.replaces_pods:
            return f'Job {job.name} has no completions, so it makes no new pod now that one has succeeded'
        if job.deadline is not None and self._now + delay + age >= job.deadline:
            return f'it would fail Job {job.name}: activeDeadlineSeconds leaves no time to start over'
        if job.on_eviction is FailureAction.COUNT and job.retries_per_index is not None:
            failures = marks.get('batch.kubernetes.io/job-index-failure-count', '')
            if (int(failures) if failures.isdecimal() else 0) >= job.retries_per_index:
                return f'it would fail Job {job.name}: its index has no retry left'
        return None


def _time_limit(job: BatchJob | None, workload: Workload | None) -> str | None:
    if workload and workload.max_run_seconds:
        return 'max-exec-time-seconds'
    return 'activeDeadlineSeconds' if job and job.deadline is not None else None


def _gpus(amounts: Iterable[tuple[str, int]]) -> float:
    return sum(amount for resource, amount in amounts if _suffix_of(resource) == 'gpu') / MILLI


def _has_own_workload(pod: DetailedPod, marks: Labels, workload: Workload | None) -> bool:
    """Whether Kueue manages the pod by itself, as it does those of a Deployment."""
    if _POD_GROUP_NAME in marks:
        return False
    if workload and workload.owner:
        return workload.owner.uid == pod.uid
    return marks.get(f'{KUEUE}/managed') == 'true'


def _replacement_seconds(pod: DetailedPod, job: BatchJob | None, requeues: bool) -> float:
    seconds: float = _SCHEDULING_SECONDS
    if job:
        # The exponent is capped only to keep the number small.
        seconds += min(_JOB_BACKOFF_SECONDS * 2 ** min(job.failed_pods, 10), _LONGEST_JOB_BACKOFF_SECONDS)
    kind = pod.controller.kind if pod.controller else None
    replaces_at_once = not job.waits_for_exit if job else kind in ('ReplicaSet', 'ReplicationController')
    # A pod that requeues may need the quota that the evicted one holds until it has stopped.
    return seconds if replaces_at_once and not requeues else seconds + pod.grace_seconds


def _is_pinned(pod: DetailedPod, workload: Workload | None, is_queued: bool) -> bool:
    if workload and (levels := {level for assignment in workload.assignments for level in assignment.levels}):
        return HOSTNAME in levels
    if pod.topology_aware or not is_queued:
        return pod.topology_aware
    requirements = (r for alternatives in pod.rules.nodes.required for selector in alternatives for r in selector)
    return any((r.key, r.operator, len(r.values)) == (HOSTNAME, 'In', 1) for r in requirements)


def _gang(marks: Labels, job: BatchJob | None, workload: Workload | None, is_queued: bool) -> str | None:
    """Describes the group of pods that need one another, if the pod is in one."""
    if workload:
        asked = sum(pod_set.count for pod_set in workload.pod_sets)
        if (pods := max(asked, sum(assignment.count or 0 for assignment in workload.assignments))) > 1:
            return f'Workload {workload.name} has {pods} pods'
    if _POD_GROUP_NAME in marks and marks.get(f'{KUEUE}/pod-group-total-count') != '1':
        return f'pod group {marks[_POD_GROUP_NAME]}'
    if job and is_queued and job.parallelism > 1:
        return f'Job {job.name} runs {job.parallelism} pods'
    if workload:
        return None
    if job and job.controller and job.controller.kind != 'CronJob':
        return f'{job.controller.kind} {job.controller.name}'
    return next((marks[key] for key in _OTHER_GANG_KEYS if key in marks), None)
