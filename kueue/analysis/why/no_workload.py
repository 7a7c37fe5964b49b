"""Why Kueue has made no Workload for a job."""

from ...model.job_objects import JobWithoutWorkload
from ...problem import Problem

_QUEUE_LABEL = 'kueue.x-k8s.io/queue-name'


def explain_missing_workload(job: JobWithoutWorkload, kueue_is_down: bool, namespace_has_workloads: bool) -> Problem:
    """Give the first thing that must be put right, and how."""
    reason, remedy = _reason(job, kueue_is_down, namespace_has_workloads)
    return Problem(f'{job.kind} {job.namespace}/{job.name} has no Workload{reason}', remedy)


def _reason(job: JobWithoutWorkload, kueue_is_down: bool, namespace_has_workloads: bool) -> tuple[str, str]:
    if job.finished:
        return ', and has finished', 'Its history is in Datadog, if Kueue managed it.'
    if not job.local_queue and job.misplaced_label:
        return (
            f', because {_QUEUE_LABEL} is {job.misplaced_label}',
            f"Move it to the {job.kind}'s own metadata.labels, and submit it again.",
        )
    if not job.local_queue and job.owner and job.owner.kind != 'CronJob':
        return f', because it is part of {job.owner.kind} {job.owner.name}', 'Ask about that one instead.'
    if not job.local_queue:
        return f', because it lacks the label {_QUEUE_LABEL}', 'Submit it again with that label, naming a LocalQueue.'
    if job.namespace_is_managed is False:
        return (
            f', because Kueue does not manage namespace {job.namespace}',
            "Label the namespace so that Kueue's managedJobsNamespaceSelector matches it "
            '(on OpenShift, with kueue.openshift.io/managed=true), and submit the job again.',
        )
    if (priority := job.priority_class) and job.priority_class_exists is False:
        return (
            f', because its priority class does not exist: there is no {priority.kind} named {priority.name}',
            'Correct the name, or create that class.',
        )
    if job.has_no_replicas:
        return ', because it is scaled to zero', 'Kueue queues it once it has replicas.'
    if kueue_is_down:
        return ', because Kueue is down', "Look at the pods of Kueue's controller."
    if job.warning:
        return f'. Its latest warning is: {job.warning}', 'Correct what that event names.'
    if priority and job.priority_class_exists is None:
        return (
            ', and you may not read its priority class',
            f'Ask an administrator whether the {priority.kind} {priority.name} exists. Kueue makes none without it.',
        )
    if job.namespace_is_managed is None and not namespace_has_workloads:
        return (
            f', nor has any other job in namespace {job.namespace}',
            "Ask an administrator whether Kueue's managedJobsNamespaceSelector matches the namespace.",
        )
    return (
        ', although it has a queue label',
        f"Check that {job.kind} is among the integrations in Kueue's configuration, and read the {job.kind}'s events.",
    )
