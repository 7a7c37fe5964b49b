"""Jobs, JobSets, Pods and Workloads of a file, each reduced to the pod sets that Kueue would make of it."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ...kube.discovery import KUEUE
from .documents import Manifest
from .fields import LARGEST_INT32, Field
from .templates import (
    POD_FIELDS,
    PREFIX,
    TOPOLOGY_ANNOTATION_PREFIX,
    PodSetTemplate,
    annotated_topology_request,
    pod_spec,
    written_topology_request,
)

QUEUE_LABEL = f'{PREFIX}queue-name'
_PRIORITY_CLASS_LABEL = f'{PREFIX}priority-class'
_TIME_LIMIT_LABEL = f'{PREFIX}max-exec-time-seconds'
_MIN_PARALLELISM = f'{PREFIX}job-min-parallelism'
_POD_GROUP_NAME = f'{PREFIX}pod-group-name'
_POD_GROUP_SIZE = f'{PREFIX}pod-group-total-count'
_ONLY_POD_SET = 'main'
_NAME = re.compile(r'[a-z0-9][-a-z0-9.]*')
_NAMESPACE = re.compile(r'[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?')


@dataclass(frozen=True)
class JobManifest:
    """A job as its manifest states it, before anything is looked up in the cluster. None means "not stated".

    `warnings` are whole sentences on what the file says to no effect, and on what had to be assumed.
    """

    kind: str
    name: str
    namespace: str | None
    local_queue: str | None
    pod_sets: Sequence[PodSetTemplate]
    workload_priority_class: str | None = None
    pod_priority_class: str | None = None
    priority: int | None = None
    max_run_seconds: int | None = None
    is_active: bool = True
    warnings: Sequence[str] = ()


def is_job(manifest: Manifest) -> bool:
    """Say whether `decode_jobs` knows this kind."""
    return (manifest.group, manifest.kind) in _DECODERS


def decode_jobs(manifests: Iterable[Manifest]) -> list[JobManifest]:
    """Decode jobs in the file's order. The Pods of a pod group become one job, in the place of the first of them."""
    members: dict[object, list[Manifest]] = {}
    for position, manifest in enumerate(manifests):
        if not _NAME.fullmatch(manifest.name):
            manifest.root['metadata']['name'].refuse('is not valid', 'Use lower-case letters, digits, dashes and dots.')
        manifest.root.refuse_strays({'metadata', 'spec'}, {'labels', 'annotations', 'namespace', 'template'})
        manifest.root['metadata'].refuse_strays({'namespace', 'labels', 'annotations'}, {QUEUE_LABEL})
        group = _pod_group_name(manifest)
        members.setdefault((namespace_of(manifest), group) if group else position, []).append(manifest)
    return [
        _pod_group(name, [first, *rest])
        if (name := _pod_group_name(first))
        else _DECODERS[first.group, first.kind](first)
        for first, *rest in members.values()
    ]


def namespace_of(manifest: Manifest) -> str | None:
    """Return the namespace that an object names, if it names one."""
    field = manifest.root['metadata']['namespace']
    if (namespace := field.text()) and not _NAMESPACE.fullmatch(namespace):
        field.refuse(f"is {field.quoted()}, which is not a namespace's name")
    return namespace


def _labelled_job(manifest: Manifest, pod_sets: Sequence[PodSetTemplate], warnings: Sequence[str] = ()) -> JobManifest:
    labels = manifest.root['metadata']['labels']
    labels.texts()
    return JobManifest(
        kind=manifest.kind,
        name=manifest.name,
        namespace=namespace_of(manifest),
        local_queue=labels[QUEUE_LABEL].text(),
        pod_sets=pod_sets,
        workload_priority_class=labels[_PRIORITY_CLASS_LABEL].text(),
        pod_priority_class=next(filter(None, (pod_set.spec['priorityClassName'] for pod_set in pod_sets)), None),
        max_run_seconds=labels[_TIME_LIMIT_LABEL].number_in_text(),
        warnings=warnings,
    )


def _job(manifest: Manifest) -> JobManifest:
    metadata, spec = manifest.root['metadata'], manifest.root['spec']
    pod_set = _pod_set_of_job(_ONLY_POD_SET, spec)
    min_parallelism = metadata['annotations'][_MIN_PARALLELISM]
    min_count = min_parallelism.number_in_text()
    if min_count is not None and min_count >= pod_set.count:
        min_parallelism.refuse(f'must be below the {pod_set.count:,} pod(s) that the Job runs at once')
    warnings = _misplaced(metadata, spec['template']['metadata'])
    return _labelled_job(manifest, [dataclasses.replace(pod_set, min_count=min_count)], warnings)


def _pod_set_of_job(name: str, spec: Field, replicas: int = 1) -> PodSetTemplate:
    spec.required().refuse_strays({'parallelism', 'completions', 'template'}, {*POD_FIELDS, 'replicas', 'resources'})
    parallelism, completions = spec['parallelism'].number(), spec['completions'].number()
    count = 1 if parallelism is None else parallelism
    if completions is not None:
        count = min(count, completions)
    template = spec['template'].required().refuse_strays({'metadata', 'spec'}, {*POD_FIELDS, 'labels', 'annotations'})
    return _pod_set_of_pod(name, template, count * replicas)


def _pod_set_of_pod(name: str, pod: Field, count: int) -> PodSetTemplate:
    metadata = pod['metadata'].refuse_strays({'labels', 'annotations'})
    return PodSetTemplate(name, count, pod_spec(pod['spec']), annotated_topology_request(metadata['annotations']))


def _misplaced(job: Field, template: Field) -> list[str]:
    """Kueue ignores these mistakes in silence, so a user would not know why the verdict does too."""
    on_template = [
        label
        for label in (QUEUE_LABEL, _PRIORITY_CLASS_LABEL)
        if template['labels'][label] and not job['labels'][label]
    ]
    on_job = [
        key
        for key in job['annotations'].mapping()
        if key.startswith(TOPOLOGY_ANNOTATION_PREFIX) and not template['annotations'][key]
    ]
    return [
        *(f"The label {label} is on the pod template. It belongs on the job's own metadata." for label in on_template),
        *(f'The annotation {key} has no effect on the job itself. It belongs on the pod template.' for key in on_job),
    ]


def _job_set(manifest: Manifest) -> JobManifest:
    pod_sets, warnings = [], []
    for replicated in manifest.root['spec']['replicatedJobs'].required().each():
        replicated.refuse_strays({'replicas', 'template'}, {'parallelism', 'completions'})
        name, replicas = str(replicated['name'].required().text()), replicated['replicas'].number()
        spec = replicated['template']['spec']
        pod_sets.append(_pod_set_of_job(name, spec, 1 if replicas is None else replicas))
        warnings += _misplaced(manifest.root['metadata'], spec['template']['metadata'])
    return _labelled_job(manifest, pod_sets, list(dict.fromkeys(warnings)))


def _pod(manifest: Manifest) -> JobManifest:
    return _labelled_job(manifest, [_pod_set_of_pod(_ONLY_POD_SET, manifest.root, 1)])


def _pod_group_name(manifest: Manifest) -> str | None:
    if manifest.kind != 'Pod':
        return None
    metadata = manifest.root['metadata']
    return metadata['labels'][_POD_GROUP_NAME].text() or metadata['annotations'][_POD_GROUP_NAME].text()


def _pod_group(name: str, pods: Sequence[Manifest]) -> JobManifest:
    """Pods of one shape share a pod set. A file may show only some pods of a group, if they are all alike."""
    size_annotation = pods[0].root['metadata']['annotations'][_POD_GROUP_SIZE].required()
    size = size_annotation.number_in_text() or 0
    shapes: list[PodSetTemplate] = []
    counts: list[int] = []
    for pod in pods[:size]:  # Kueue deletes the pods that exceed the group's size.
        shape = _pod_set_of_pod(_ONLY_POD_SET, pod.root, 1)
        if shape not in shapes:
            shapes.append(shape)
            counts.append(0)
        counts[shapes.index(shape)] += 1
    warnings = []
    if len(pods) < size:
        if len(shapes) > 1:
            size_annotation.refuse(f'is {size:,}, but the file has {len(pods):,} of the group', 'Add the other Pods.')
        counts = [size]
        warnings.append(f"The file has {len(pods):,} of the group's {size:,} Pods. The others are taken to be alike.")
    pod_sets = [
        dataclasses.replace(shape, name=f'role-{number}', count=count)
        for number, (shape, count) in enumerate(zip(shapes, counts, strict=True), 1)
    ]
    return dataclasses.replace(_labelled_job(pods[0], pod_sets, warnings), name=name)


def _workload(manifest: Manifest) -> JobManifest:
    """Its status is left behind: the question is what Kueue would do if the Workload were created now."""
    spec = manifest.root['spec'].refuse_strays({'podSets', 'queueName', 'priority', 'priorityClassName', 'active'})
    pod_sets = [_pod_set_of_workload(pod_set) for pod_set in spec['podSets'].required().each()]
    reference = spec['priorityClassRef']
    priority_class = reference['name'].text() or spec['priorityClassName'].text()
    is_kueues = KUEUE in (reference['group'].text() or spec['priorityClassSource'].text() or '')
    return JobManifest(
        kind=manifest.kind,
        name=manifest.name,
        namespace=namespace_of(manifest),
        local_queue=spec['queueName'].text(),
        pod_sets=pod_sets,
        workload_priority_class=priority_class if is_kueues else None,
        pod_priority_class=None if is_kueues else priority_class,
        # Kueue looks up the global default class for jobs only, so a Workload that names nothing has priority 0.
        priority=spec['priority'].number(least=-LARGEST_INT32 - 1) if spec['priority'] or priority_class else 0,
        max_run_seconds=spec['maximumExecutionTimeSeconds'].number(least=1),
        is_active=spec['active'].flag(True),
    )


def _pod_set_of_workload(pod_set: Field) -> PodSetTemplate:
    pod_set.refuse_strays({'count', 'minCount', 'template', 'topologyRequest'})
    count, min_count = pod_set['count'].number(), pod_set['minCount'].number(least=1)
    count = 1 if count is None else count
    if min_count is not None and min_count > count:
        pod_set['minCount'].refuse(f'must not be above the count of {count:,}')
    return PodSetTemplate(
        name=pod_set['name'].text() or _ONLY_POD_SET,
        count=count,
        spec=pod_spec(pod_set['template']['spec']),
        topology_request=written_topology_request(pod_set['topologyRequest']),
        min_count=min_count,
    )


_DECODERS: dict[tuple[str, str], Callable[[Manifest], JobManifest]] = {
    ('batch', 'Job'): _job,
    ('jobset.x-k8s.io', 'JobSet'): _job_set,
    ('', 'Pod'): _pod,
    (KUEUE, 'Workload'): _workload,
}
