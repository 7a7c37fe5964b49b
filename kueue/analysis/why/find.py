"""Finds the Workloads that a name stands for."""

import re
from collections.abc import Iterable, Mapping

from ...model.job_objects import JobPod
from ...model.workload import JobState, Workload
from ..pod_health import belongs_to

# Kubernetes builds the hash of a ReplicaSet and the suffix of its pods from these characters alone.
_DEPLOYMENT_POD_SUFFIX = re.compile(r'-[bcdfghjklmnpqrstvwxz2456789]{5,10}-[bcdfghjklmnpqrstvwxz2456789]{5}')
_NEEDS_EXPLAINING_FIRST = (JobState.WAITING, JobState.STARTING, JobState.EVICTING)


def find_by_name(workloads: Mapping[str, Workload], name: str, kind: str | None = None) -> list[Workload]:
    """Match a Workload's own name, else its job's, else a Deployment's. `workloads` are one namespace's, by UID."""
    found = [job for job in workloads.values() if job.name == name and kind in (None, 'Workload')]
    found = found or [
        job for job in workloads.values() if job.owner and job.owner.name == name and kind in (None, job.owner.kind)
    ]
    if not found and kind in (None, 'Deployment'):
        found = [job for job in workloads.values() if _is_of_deployment(job, name)]
    return _best_first(workloads, found)


def find_by_pods(
    workloads: Mapping[str, Workload], pods: Iterable[JobPod], name: str, kind: str | None = None
) -> list[Workload]:
    """Match the name of a pod, or of anything that owns pods, such as the Jobs inside a JobSet."""
    named = [pod for pod in pods if any(each.name == name and kind in (None, each.kind) for each in pod.lineage)]
    return _best_first(workloads, [job for job in workloads.values() if any(belongs_to(pod, job) for pod in named)])


def _is_of_deployment(job: Workload, name: str) -> bool:
    """Each pod of a Deployment has a Workload of its own, and its name tells the Deployment without any right to it."""
    owner = job.owner
    if owner is None or owner.kind != 'Pod' or not owner.name.startswith(name):
        return False
    return bool(_DEPLOYMENT_POD_SUFFIX.fullmatch(owner.name, len(name)))


def _best_first(workloads: Mapping[str, Workload], found: list[Workload]) -> list[Workload]:
    """A job may have several Workloads, and may have been run before under the same name."""
    parents = (workloads.get(job.parent_uid or '', job) for job in found)
    return sorted(
        {job.uid: job for job in parents}.values(),
        key=lambda job: (
            job.finish is not None,
            job.wait is None,
            job.state not in _NEEDS_EXPLAINING_FIRST,
            -job.created_at,
            job.name,
        ),
    )
