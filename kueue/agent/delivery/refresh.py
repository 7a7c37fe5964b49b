"""Completes the jobs of a checkpoint that was written with other labels, or by a release that kept less."""

from ...model.workload import Workload
from ...state.job import Job, unseen_resize


def refreshed(job: Job, listed: Workload) -> Job:
    """Add what describes a job to its stored record. How far it had got stays, so that the watch can resume there."""
    stored = job.workload
    workload = stored._replace(
        labels=listed.labels,
        owner=listed.owner,
        group_pod_uids=listed.group_pod_uids,
        priority_boost=listed.priority_boost,
        pod_sets=listed.pod_sets,
        max_run_seconds=listed.max_run_seconds,
        origin=listed.origin,
    )
    # If Kueue has written since, the watch brings that write, and with it the rest.
    if _stamps(stored) == _stamps(listed):
        workload = workload._replace(
            active=listed.active,
            amounts_before_reclaim=listed.amounts_before_reclaim,
            amounts_from_template=listed.amounts_from_template,
            assignments=listed.assignments,
            unready_at=listed.unready_at,
            recovering=listed.recovering,
            unhealthy_nodes=listed.unhealthy_nodes,
            checks=listed.checks,
            start_timeouts=listed.start_timeouts,
            requeue_at=listed.requeue_at,
            nominated_clusters=listed.nominated_clusters,
            worker=stored.worker or listed.worker,
            wait=(stored.wait or listed.wait) if listed.wait else None,  # A parent's stored wait is its variant's.
        )
    return job._replace(workload=workload, resize=job.resize or unseen_resize(workload, workload.written_at))


def _stamps(workload: Workload) -> tuple[int | None, ...]:
    return workload.written_at, workload.status_written_at, workload.reserved_at, workload.admitted_at
