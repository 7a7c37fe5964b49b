"""The report of `jobs`: every unfinished job, with the stuck ones first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..model.causes import NEVER_CLEARS, QUEUED, Cause
from ..model.selectors import Selector, matches
from ..model.workload import JobState, Workload
from ..state.view import ClusterView
from ..text import some
from .job_reports import JobIdentity, identity_of, seconds_since
from .pod_health import PodHealth, PodsReport, has_pods_to_read
from .waits import WaitAnalysis, WaitingJob

# A job that holds quota without using it is stuck after this long, even if its pods name no fault.
STUCK_AFTER_SECONDS = 600
# A job that is not running is in a loop after this many evictions that were not preemptions.
LOOP_EVICTIONS = 3

_NEEDS_A_PERSON = NEVER_CLEARS | {Cause.QUEUE_MISSING, Cause.QUEUE_INACTIVE}
_STATE_ORDER = {
    state: rank
    for rank, state in enumerate(
        (JobState.STARTING, JobState.EVICTING, JobState.WAITING, JobState.RUNNING, JobState.ADMITTED)
    )
}


@dataclass(frozen=True)
class JobFilter:
    """Which jobs to list. An empty field lets all pass, and `queue` is a ClusterQueue's name or a LocalQueue's."""

    namespace: str | None = None
    queue: str | None = None
    states: frozenset[JobState] = frozenset()
    labels: Selector = ()
    only_stuck: bool = False

    def select(self, view: ClusterView) -> Iterator[Workload]:
        """Yield the jobs that pass. Whether one is stuck is only known later, from its pods."""
        for job in view.workloads():
            if (
                self.namespace in (None, job.namespace)
                and (self.queue is None or self.queue in (view.cluster_queue_of(job), job.local_queue))
                and (not self.states or job.state in self.states)
                and (not self.labels or matches(self.labels, dict(job.labels)))
            ):
                yield job


@dataclass(frozen=True)
class JobReport(JobIdentity):
    """One unfinished job. `detail` says in a few words what it waits for, or what is wrong with it."""

    cluster_queue: str | None
    state: JobState
    state_seconds: int | None
    stuck: bool
    holds_quota: bool
    cause: Cause | None
    detail: str | None
    worker: str | None
    pods: PodsReport | None


@dataclass(frozen=True)
class JobsReport:
    """All that `jobs` says."""

    jobs: list[JobReport]
    kueue_down: str | None
    notes: list[str]


def list_jobs(waits: WaitAnalysis, wanted: JobFilter, pods: Mapping[str, PodHealth]) -> list[JobReport]:
    """Report on the wanted jobs. `pods` has the namespaces whose pods were read."""
    view = waits.model.view
    jobs = list(wanted.select(view))
    waiting: dict[str, WaitingJob] = {}
    blocked_by: dict[str, WaitingJob] = {}
    for name in {view.cluster_queue_of(job) for job in jobs if job.wait}:
        queue = waits.of(name)
        waiting |= {job.workload.uid: job for job in queue.jobs}
        if queue.blocker:
            behind = queue.line[queue.line.index(queue.blocker) + 1 :]
            blocked_by |= {job.workload.uid: queue.blocker for job in behind if job.cause in QUEUED}
    reports = [
        _report(job, view, waiting.get(job.uid), blocked_by.get(job.uid), pods.get(job.namespace)) for job in jobs
    ]
    return sorted((job for job in reports if job.stuck or not wanted.only_stuck), key=_most_urgent_first)


def _report(
    job: Workload, view: ClusterView, waiting: WaitingJob | None, blocker: WaitingJob | None, health: PodHealth | None
) -> JobReport:
    seconds = seconds_since(job.state_since, view.now)
    pods = health.report(job, view.now) if health and has_pods_to_read(job) else None
    trouble = _waiting_trouble(waiting, blocker, view.now) if waiting else _trouble(job, pods, seconds or 0)
    trouble = trouble or _loop(job)
    return JobReport(
        **vars(identity_of(job, waiting.amounts if waiting else None)),
        cluster_queue=view.cluster_queue_of(job),
        state=job.state,
        state_seconds=seconds,
        stuck=trouble is not None,
        holds_quota=job.holds_quota,
        cause=waiting.cause if waiting else None,
        detail=trouble or _detail(job, waiting, pods),
        worker=job.worker.cluster if job.worker else None,
        pods=pods,
    )


def _waiting_trouble(job: WaitingJob, blocker: WaitingJob | None, now: float) -> str | None:
    """Say why a waiting job is stuck. One that only waits for its turn is not, however long that takes."""
    workload = job.workload
    if job.cause in _NEEDS_A_PERSON:
        return job.cause.value
    if blocker:
        return f'behind {identity_of(blocker.workload).short_name}, which can never start'
    # A MultiKueue manager's reservation only means that the job queues on the workers.
    if workload.phase and workload.reserved_at is not None and now - workload.reserved_at > STUCK_AFTER_SECONDS:
        return f'{job.cause}: {job.message}'.rstrip(': ')
    return None


def _trouble(job: Workload, pods: PodsReport | None, seconds: int) -> str | None:
    """Say why a job that is not waiting is stuck."""
    if job.holds_quota and job.unhealthy_nodes:
        return f'failed node {some(job.unhealthy_nodes)}'
    if job.state is JobState.DEACTIVATED:  # A person's own deactivation has a reason without a cause.
        return job.eviction.message if job.eviction and 'DueTo' in (job.eviction.reason or '') else None
    is_evicting = job.state is JobState.EVICTING
    if pods and pods.fault and not is_evicting:
        return _pods_say(pods)
    if seconds <= STUCK_AFTER_SECONDS:
        return None
    if is_evicting or job.state is JobState.STARTING:
        return _pods_say(pods) or ('its pods have not stopped' if is_evicting else 'its pods are not ready')
    # Without waitForPodsReady only the pods can tell.
    overdue = pods and any((finding.seconds or 0) > STUCK_AFTER_SECONDS for finding in pods.findings)
    return _pods_say(pods) if overdue else None


def _loop(job: Workload) -> str | None:
    if not job.eviction_counts or job.state not in (JobState.WAITING, JobState.STARTING, JobState.EVICTING):
        return None
    counts = [(count, reason) for reason, count in job.eviction_counts if reason != 'Preempted']
    if (total := sum(count for count, _ in counts)) < LOOP_EVICTIONS:
        return None
    return f'evicted {total:,} times, mostly by {max(counts)[1]}'


def _detail(job: Workload, waiting: WaitingJob | None, pods: PodsReport | None) -> str | None:
    if job.worker:
        return f'on worker {job.worker.cluster}'
    if job.nominated_clusters:
        return f'queues on workers {some(job.nominated_clusters)}'
    if waiting:
        return waiting.cause.value
    if job.state is JobState.EVICTING and job.eviction:
        return job.eviction.reason
    return _pods_say(pods)


def _pods_say(pods: PodsReport | None) -> str | None:
    if not pods or not pods.findings:
        return None
    worst = pods.findings[0]
    return worst.summary + (f': {worst.message}' if worst.message else '')


def _most_urgent_first(job: JobReport) -> tuple[bool, bool, int, int, str, str]:
    """A stuck job that holds quota also keeps others waiting, so it comes before all else."""
    rank = _STATE_ORDER.get(job.state, len(_STATE_ORDER))
    wastes_quota = job.stuck and job.holds_quota
    return not wastes_quota, not job.stuck, rank, -(job.state_seconds or 0), job.namespace, job.workload
