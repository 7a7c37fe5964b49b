"""Makes the Workload that Kueue would make for a job's manifest."""

from datetime import UTC, datetime

from ...kube.client import Json
from ...model.proposed_job import ProposedJob
from ...model.queues import QueueKind, Queues
from ...problem import Problem
from ..workloads import decode_workload
from .defaults import Defaults, UnreadableError
from .jobs import QUEUE_LABEL, JobManifest
from .templates import PodSetTemplate

_DEFAULT_LOCAL_QUEUE = 'default'


def propose(job: JobManifest, default_namespace: str, defaults: Defaults, queues: Queues, now: float) -> ProposedJob:
    """Apply the defaults of Kubernetes and Kueue to a job that is submitted at `now`."""
    namespace = job.namespace or default_namespace
    local_queue = job.local_queue or _default_local_queue(job, namespace, queues)
    priority, missing_class = _priority(job, defaults)
    limit_range = defaults.limit_range(namespace)
    is_pod = job.kind == 'Pod'
    specs = [
        limit_range.applied_to(_with_runtime_class(pod_set.spec, defaults, is_pod), is_pod) for pod_set in job.pod_sets
    ]
    raw = {
        'metadata': {
            'name': job.name,
            'namespace': namespace,
            'uid': f'proposed/{job.kind}/{namespace}/{job.name}',
            'creationTimestamp': datetime.fromtimestamp(int(now), UTC).strftime('%Y-%m-%dT%H:%M:%SZ'),
        },
        'spec': {
            'queueName': local_queue or '',
            'priority': priority,
            'maximumExecutionTimeSeconds': job.max_run_seconds,
            'podSets': list(map(_pod_set, job.pod_sets, specs)),
        },
    }
    refusal = None
    if not local_queue:
        lacks = 'spec.queueName' if job.kind == 'Workload' else f'label {QUEUE_LABEL}'
        refusal = f'It has no {lacks}, so Kueue puts it in no queue.'
    elif missing_class:
        refusal = f'There is no {missing_class}, so Kueue makes no Workload for it.'
    elif not job.is_active:
        refusal = 'Its spec.active is false, so Kueue does not queue it.'
    elif breach := next(filter(None, map(limit_range.first_breach, specs)), None):
        refusal = f'A LimitRange of namespace {namespace} allows {breach}.'
    return ProposedJob(job.kind, job.name, decode_workload(raw), refusal, tuple(job.warnings))


def _default_local_queue(job: JobManifest, namespace: str, queues: Queues) -> str | None:
    """Kueue gives a job without a queue the LocalQueue called `default`, if there is one. A Workload gets none."""
    may_exist = (namespace, _DEFAULT_LOCAL_QUEUE) in queues.local_queues or QueueKind.LOCAL_QUEUES in queues.unread
    return _DEFAULT_LOCAL_QUEUE if may_exist and job.kind != 'Workload' else None


def _priority(job: JobManifest, defaults: Defaults) -> tuple[int, str | None]:
    """Return the job's priority, and the kind and name of its class if that does not exist."""
    if job.priority is not None:
        return job.priority, None
    if job.workload_priority_class:
        kind, name = 'WorkloadPriorityClass', job.workload_priority_class
    elif job.pod_priority_class:
        kind, name = 'PriorityClass', job.pod_priority_class
    else:
        return defaults.default_priority(), None
    try:
        priority = defaults.priority(kind, name)
    except UnreadableError:
        raise Problem(
            f'The {job.kind} {job.name} has the {kind} {name}, whose value you may not read',
            f'Ask for the right to list {kind.lower()}es, or add that object to the file.',
        ) from None
    return (0, f'{kind} {name}') if priority is None else (priority, None)


def _with_runtime_class(spec: Json, defaults: Defaults, is_pod: bool) -> Json:
    """Kueue adds only the overhead to a template. The API server also gives a Pod the class's rules for nodes."""
    runtime_class = defaults.runtime_class(spec['runtimeClassName']) if spec['runtimeClassName'] else None
    if runtime_class is None:
        return spec
    spec = spec | {'overhead': spec['overhead'] or runtime_class.overhead}
    if is_pod:
        spec['nodeSelector'] = runtime_class.node_selector | spec['nodeSelector']
        spec['tolerations'] = [*spec['tolerations'], *runtime_class.tolerations]
    return spec


def _pod_set(pod_set: PodSetTemplate, spec: Json) -> Json:
    return {
        'name': pod_set.name,
        'count': pod_set.count,
        'minCount': pod_set.min_count,
        'topologyRequest': pod_set.topology_request,
        'template': {'spec': {name: value for name, value in spec.items() if value}},
    }
