"""What the pods of a job that holds quota say about it."""

from collections import defaultdict
from dataclasses import dataclass

from ..model.job_objects import JobPod, NamespacePods, PodProblem
from ..model.workload import JobState, Workload
from .job_reports import seconds_since

_PODS_NAMED = 3
_CREATION_GRACE_SECONDS = 60  # A job's controller may need this long to create its pods.
_DIRECT_OWNERS = ('Job', 'Pod', 'PodGroup', 'StatefulSet')  # Their pods are found without any look-up.
_SEVERITY = {problem: rank for rank, problem in enumerate(PodProblem)}
_PHRASES = {
    PodProblem.NODE_FAILED: 'on a failed node',
    PodProblem.IMAGE: 'unable to pull an image',
    PodProblem.UNSCHEDULABLE: 'unschedulable',
    PodProblem.CANNOT_START: 'unable to start',
    PodProblem.CRASHING: 'crashing',
    PodProblem.FAILED: 'in phase Failed',
    PodProblem.NOT_CREATED: 'not created',
    PodProblem.TERMINATING: 'terminating',
    PodProblem.GATED: 'held by a scheduling gate',
    PodProblem.STARTING: 'starting',
    PodProblem.NOT_READY: 'running but not ready',
}


@dataclass(frozen=True)
class PodFinding:
    """Some pods with one problem. `message` and `seconds` are those of the pod that has had it longest."""

    problem: PodProblem
    count: int
    pods: list[str]  # The first few.
    message: str | None
    seconds: int | None

    @property
    def summary(self) -> str:
        """Such as "2 pods are unschedulable"."""
        return f'{self.count:,} {"pod is" if self.count == 1 else "pods are"} {_PHRASES[self.problem]}'


@dataclass(frozen=True)
class PodsReport:
    """The pods of a job's present attempt. `findings` has the worst first, and None stands for what was not read."""

    expected: int
    ready: int | None
    any_started: bool | None
    findings: list[PodFinding]

    @property
    def fault(self) -> PodFinding | None:
        """The worst finding, if a healthy job would never show it."""
        return self.findings[0] if self.findings and self.findings[0].problem.is_fault else None


def has_pods_to_read(workload: Workload) -> bool:
    """Tell whether a job's pods could explain its state. Those of a MultiKueue job are on another cluster."""
    if workload.worker or workload.nominated_clusters:
        return False
    return workload.state in (JobState.STARTING, JobState.ADMITTED, JobState.EVICTING) or bool(
        workload.holds_quota and workload.unhealthy_nodes
    )


def belongs_to(pod: JobPod, workload: Workload) -> bool:
    """Tell whether a pod is one of a Workload's. An elastic job's pods keep the name of the slice that made them."""
    if pod.workload and not workload.replaces:
        return pod.workload == workload.name
    owners = {*workload.group_pod_uids, workload.owner and workload.owner.uid} - {None}
    return pod.workload == workload.name or any(each.uid in owners for each in pod.lineage)


class PodHealth:
    """The pods of one namespace, indexed so that each of thousands of jobs finds its own quickly."""

    def __init__(self, read: NamespacePods) -> None:
        self._read = read
        self._by_key: dict[str | None, list[JobPod]] = defaultdict(list)  # By a Workload's name, and by any UID.
        for pod in read.pods:
            for key in {pod.workload, *(each.uid for each in pod.lineage)} - {None}:
                self._by_key[key].append(pod)

    def report(self, workload: Workload, now: float) -> PodsReport:
        keys = (workload.name, workload.owner.uid if workload.owner else None, *workload.group_pod_uids)
        pods = {pod for key in keys for pod in self._by_key.get(key, ()) if belongs_to(pod, workload)}
        live, expected = [pod for pod in pods if not pod.has_ended], _expected_pods(workload)
        # A pod that has failed matters only until it is replaced, and not at all if it was of an earlier attempt.
        ended = [pod for pod in pods if pod.has_ended and (pod.since or now) >= (workload.started_at or 0)]
        by_problem: dict[PodProblem, list[JobPod]] = defaultdict(list)
        for pod in live + ended if len(live) < expected else live:
            if pod.problem:
                by_problem[pod.problem].append(pod)
        findings = [self._finding(problem, group, now) for problem, group in by_problem.items()]
        if not ended and (absent := self._not_created(workload, expected - len(live), bool(live), now)):
            findings.append(absent)
        findings.sort(key=lambda finding: _SEVERITY[finding.problem])
        if not self._read.complete:
            return PodsReport(expected, None, None, findings)
        any_started = any(pod.has_started for pod in live + ended) if live or ended else None
        return PodsReport(expected, sum(pod.problem is None for pod in live), any_started, findings)

    def _finding(self, problem: PodProblem, pods: list[JobPod], now: float) -> PodFinding:
        pods.sort(key=lambda pod: (pod.since or now, pod.name))
        first = pods[0]
        # A volume that does not mount and a probe that fails show only in events.
        told_by_events = problem in (PodProblem.STARTING, PodProblem.NOT_READY)
        warning = self._read.warnings.get(first.lineage[0].uid or '') if told_by_events else None
        names = [pod.name for pod in pods[:_PODS_NAMED]]
        return PodFinding(problem, len(pods), names, first.message or warning, seconds_since(first.since, now))

    def _not_created(self, workload: Workload, count: int, has_some: bool, now: float) -> PodFinding | None:
        owner, seconds = workload.owner, seconds_since(workload.state_since, now) or 0
        if count <= 0 or not owner or not self._read.complete or workload.state is JobState.EVICTING:
            return None
        warning = self._read.warnings.get(owner.uid or '')
        overdue = not has_some and owner.kind in _DIRECT_OWNERS and seconds > _CREATION_GRACE_SECONDS
        return PodFinding(PodProblem.NOT_CREATED, count, [], warning, seconds) if warning or overdue else None


def _expected_pods(workload: Workload) -> int:
    granted = {part.name: part.count for part in workload.assignments}
    return sum(min(granted.get(part.name) or part.needed, part.needed) for part in workload.pod_sets)
