"""Looks for a job that has no Workload, and reads what may have kept Kueue from making one."""

import yaml

from ..kube.client import Client, Json, path_of
from ..kube.discovery import KUEUE, kueue_version
from ..kube.errors import ApiError
from ..model.job_objects import JobWithoutWorkload, ObjectRef
from .job_pods import controller_of, read_warnings

QUEUE_LABEL = f'{KUEUE}/queue-name'
_PRIORITY_LABEL = f'{KUEUE}/priority-class'
# The kinds that Kueue integrates with and that people name, the most common first.
JOB_KINDS = {
    'Job': 'batch/v1',
    'Pod': 'v1',
    'Deployment': 'apps/v1',
    'StatefulSet': 'apps/v1',
    'JobSet': 'jobset.x-k8s.io/v1alpha2',
    'RayJob': 'ray.io/v1',
    'RayCluster': 'ray.io/v1',
    'RayService': 'ray.io/v1',
    'PyTorchJob': 'kubeflow.org/v1',
    'TFJob': 'kubeflow.org/v1',
    'MPIJob': 'kubeflow.org/v2beta1',
    'TrainJob': 'trainer.kubeflow.org/v1alpha1',
    'LeaderWorkerSet': 'leaderworkerset.x-k8s.io/v1',
    'AppWrapper': 'workload.codeflare.dev/v1beta2',
}
_CONFIGMAP, _CONFIG_KEY = 'kueue-manager-config', 'controller_manager_config.yaml'
_KUEUE_NAMESPACES = ('kueue-system', 'openshift-kueue-operator')
_OPENSHIFT_LABEL = 'kueue.openshift.io/managed'
_OPERATORS = {
    'In': '{key} in ({values})',
    'NotIn': '{key} notin ({values})',
    'Exists': '{key}',
    'DoesNotExist': '!{key}',
}


def find_job(client: Client, namespace: str, name: str, kind: str | None = None) -> JobWithoutWorkload | None:
    """Return the job of that name, or None if there is none that the user may read."""
    for candidate in [kind] if kind in JOB_KINDS else JOB_KINDS:
        if raw := _get(client, path_of(JOB_KINDS[candidate], f'{candidate.lower()}s', namespace, name)):
            return _examine(client, candidate, raw)
    return None


def _examine(client: Client, kind: str, raw: Json) -> JobWithoutWorkload:
    metadata, spec, status = raw['metadata'], raw.get('spec') or {}, raw.get('status') or {}
    namespace, labels, template = metadata['namespace'], metadata.get('labels') or {}, spec.get('template') or {}
    owner = controller_of(metadata)
    priority_class, misplaced = _priority_class(labels, template.get('spec') or spec), None
    if QUEUE_LABEL in ((template.get('metadata') or {}).get('labels') or {}):
        misplaced = 'on its pod template'
    elif QUEUE_LABEL in (metadata.get('annotations') or {}):
        misplaced = 'among its annotations'
    ended = any(
        c['type'] in ('Complete', 'Completed', 'Failed') and c['status'] == 'True'
        for c in status.get('conditions') or ()
    )
    return JobWithoutWorkload(
        kind=kind,
        namespace=namespace,
        name=metadata['name'],
        local_queue=labels.get(QUEUE_LABEL) or None,
        misplaced_label=misplaced,
        priority_class=priority_class,
        priority_class_exists=_class_exists(client, priority_class) if priority_class else None,
        namespace_is_managed=_is_managed(client, namespace),
        owner=ObjectRef(owner['kind'], owner['name'], owner['uid']) if owner else None,
        finished=ended or status.get('phase') in ('Succeeded', 'Failed'),
        has_no_replicas=spec.get('replicas') == 0,
        warning=read_warnings(client, namespace).get(metadata['uid']),
    )


def _priority_class(labels: Json, pod_spec: Json) -> ObjectRef | None:
    if name := labels.get(_PRIORITY_LABEL):
        return ObjectRef('WorkloadPriorityClass', name)
    return ObjectRef('PriorityClass', name) if (name := pod_spec.get('priorityClassName')) else None


def _class_exists(client: Client, priority_class: ObjectRef) -> bool | None:
    version = 'scheduling.k8s.io/v1' if priority_class.kind == 'PriorityClass' else kueue_version(client)
    try:
        client.get(path_of(version, f'{priority_class.kind.lower()}es', '', priority_class.name))
    except ApiError as error:
        return False if error.code == 404 else None
    return True


def _is_managed(client: Client, namespace: str) -> bool | None:
    """Ask the API server whether Kueue's managedJobsNamespaceSelector matches the namespace."""
    if (selector := _namespace_selector(client)) is None:
        return None
    query = {'labelSelector': selector, 'fieldSelector': f'metadata.name={namespace}'}
    matching = _get(client, path_of('v1', 'namespaces'), query)
    return None if matching is None else bool(matching.get('items'))


def _namespace_selector(client: Client) -> str | None:
    for namespace in _KUEUE_NAMESPACES:
        if configmap := _get(client, path_of('v1', 'configmaps', namespace, _CONFIGMAP)):
            try:
                selector = yaml.safe_load(configmap['data'][_CONFIG_KEY]).get('managedJobsNamespaceSelector')
                if selector is None:
                    return f'kubernetes.io/metadata.name notin (kube-system,{namespace})'  # Kueue's default.
                return _as_query(selector)
            except (yaml.YAMLError, AttributeError, LookupError, TypeError):
                return None
    # Red Hat's build always selects by this label, so any namespace that has it gives the selector away.
    selector = f'{_OPENSHIFT_LABEL}=true'
    labelled = _get(client, path_of('v1', 'namespaces'), {'labelSelector': selector, 'limit': 1})
    return selector if labelled and labelled.get('items') else None


def _as_query(selector: Json) -> str:
    terms = [f'{key}={value}' for key, value in (selector.get('matchLabels') or {}).items()]
    for term in selector.get('matchExpressions') or ():
        terms.append(_OPERATORS[term['operator']].format(key=term['key'], values=','.join(term.get('values') or ())))
    return ','.join(terms)


def _get(client: Client, path: str, query: Json | None = None) -> Json | None:
    """Return None for what is absent or forbidden."""
    try:
        return client.get(path, query)
    except ApiError as error:
        if error.code in (403, 404):
            return None
        raise
