"""Reads the pods of jobs, to tell why a job that holds quota is not ready and which job a pod belongs to."""

import re
from collections import defaultdict

from ..kube.client import Client, Json, path_of
from ..kube.discovery import KUEUE
from ..kube.errors import ApiError
from ..kube.listing import read_list, try_decode
from ..model.job_objects import JobPod, NamespacePods, ObjectRef, PodProblem
from .fields import optional_seconds

MOST_LOOKUPS = 100  # Owners and nodes are read one by one, and this bounds the requests of one reader.
_DEEPEST_OWNER = 4
_API_VERSION = re.compile(r'(?:[a-z0-9][-a-z0-9.]*/)?v\w+', re.ASCII)
_WORKLOAD_KEYS = tuple(f'{KUEUE}/{key}' for key in ('workload', 'prebuilt-workload-name', 'pod-group-name'))
_IMAGE_REASONS = ('ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull', 'ImageInspectError')
_NORMAL_START_REASONS = ('ContainerCreating', 'PodInitializing')
_NODE_REASONS = ('NodeLost', 'NodeShutdown', 'Terminated', 'DeletionByTaintManager', 'DeletionByPodGC')


class JobPodReader:
    """Reads pods for one answer of a command. A list that fails raises an ApiError; the look-ups after it never do."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._objects: dict[str, Json | ApiError] = {}

    def namespace(self, namespace: str) -> NamespacePods:
        """Read a namespace's pods that have not succeeded, and its Warning events."""
        query = {'fieldSelector': 'status.phase!=Succeeded'}
        pods = read_list(self._client, path_of('v1', 'pods', namespace), self._decode, query).items
        return NamespacePods(tuple(pods), read_warnings(self._client, namespace))

    def pending(self) -> dict[str, NamespacePods]:
        """Read the Pending pods of every namespace, which are few even on a large cluster."""
        by_namespace, query = defaultdict(list), {'fieldSelector': 'status.phase=Pending'}
        for pod in read_list(self._client, path_of('v1', 'pods'), self._decode, query).items:
            by_namespace[pod.namespace].append(pod)
        return {name: NamespacePods(tuple(pods), {}, complete=False) for name, pods in by_namespace.items()}

    def named(self, namespace: str, name: str) -> JobPod | None:
        """Read one pod, whatever its phase."""
        raw = self._get(path_of('v1', 'pods', namespace, name))
        return None if isinstance(raw, ApiError) else try_decode(self._decode, raw)

    def _decode(self, raw: Json) -> JobPod:
        metadata, status = raw['metadata'], raw.get('status') or {}
        marks = {**(metadata.get('labels') or {}), **(metadata.get('annotations') or {})}
        workload = next((marks[key] for key in _WORKLOAD_KEYS if key in marks), None)
        conditions = {condition['type']: condition for condition in status.get('conditions') or ()}
        node = (raw.get('spec') or {}).get('nodeName')
        problem, message = _problem(raw, conditions)
        if node and problem in (PodProblem.NOT_READY, PodProblem.STARTING, PodProblem.TERMINATING):
            failure = self._node_failure(node, raw, conditions)
            problem, message = (PodProblem.NODE_FAILED, failure) if failure else (problem, message)
        stamp = conditions.get('Ready', {}).get('lastTransitionTime') or metadata.get('creationTimestamp')
        return JobPod(
            namespace=metadata['namespace'],
            name=metadata['name'],
            lineage=self._lineage(metadata, look_up=workload is None),
            workload=workload,
            node=node,
            problem=problem,
            message=message,
            since=optional_seconds(stamp),
            has_started=_has_started(status),
            has_ended=status.get('phase') in ('Succeeded', 'Failed'),
        )

    def _lineage(self, metadata: Json, look_up: bool) -> tuple[ObjectRef, ...]:
        """Follow a pod's controllers upwards. Beyond the first, each step costs a request."""
        lineage = [ObjectRef('Pod', metadata['name'], metadata['uid'])]
        namespace, template_hash = metadata['namespace'], (metadata.get('labels') or {}).get('pod-template-hash')
        while len(lineage) <= _DEEPEST_OWNER and (owner := controller_of(metadata)):
            lineage.append(ObjectRef(owner['kind'], owner['name'], owner['uid']))
            if owner['kind'] == 'ReplicaSet' and template_hash:
                return (*lineage, ObjectRef('Deployment', owner['name'].removesuffix(f'-{template_hash}')))
            if not look_up or owner['kind'] == 'DaemonSet' or not _API_VERSION.fullmatch(owner.get('apiVersion', '')):
                break
            found = self._get(path_of(owner['apiVersion'], f'{owner["kind"].lower()}s', namespace, owner['name']))
            metadata = {} if isinstance(found, ApiError) else found['metadata']
        return tuple(lineage)

    def _node_failure(self, name: str, pod: Json, conditions: dict[str, Json]) -> str | None:
        node = self._get(path_of('v1', 'nodes', '', name))
        if not isinstance(node, ApiError):
            ready: Json = next((c for c in node['status'].get('conditions') or () if c['type'] == 'Ready'), {})
            if ready.get('status', 'True') == 'True':
                return None
            return f'Node {name} is not ready' + (f': {ready["message"]}' if ready.get('message') else '.')
        if node.code == 404:
            return f'Node {name} no longer exists.'
        # Without the right to read nodes, the pod still shows it: only the node controller marks a pod unready
        # while its containers are ready and it has no readiness gate.
        containers_ready = conditions.get('ContainersReady', {}).get('status') == 'True'
        if containers_ready and not pod['spec'].get('readinessGates') and not pod['metadata'].get('deletionTimestamp'):
            return f'Node {name} has stopped reporting.'
        return None

    def _get(self, path: str) -> Json | ApiError:
        if path not in self._objects:
            if len(self._objects) >= MOST_LOOKUPS:
                return ApiError(f'{path} was not read', 'Ask about fewer jobs.')
            try:
                self._objects[path] = self._client.get(path)
            except ApiError as error:
                self._objects[path] = error
        return self._objects[path]


def controller_of(metadata: Json) -> Json | None:
    """Return the owner reference of an object's controller."""
    return next((owner for owner in metadata.get('ownerReferences') or () if owner.get('controller')), None)


def read_warnings(client: Client, namespace: str) -> dict[str, str]:
    """Return the message of each object's newest Warning event, by UID. Without the right to list them it is empty."""
    try:
        dated = read_list(client, path_of('v1', 'events', namespace), _warning, {'fieldSelector': 'type=Warning'}).items
    except ApiError:
        return {}
    return {uid: message for _, uid, message in sorted(dated)}


def _warning(event: Json) -> tuple[str, str, str] | None:
    if event['type'] != 'Warning':
        return None
    return event.get('lastTimestamp') or event.get('eventTime') or '', event['involvedObject']['uid'], event['message']


def _problem(raw: Json, conditions: dict[str, Json]) -> tuple[PodProblem | None, str | None]:
    status, spec = raw.get('status') or {}, raw.get('spec') or {}
    containers = [*(status.get('initContainerStatuses') or ()), *(status.get('containerStatuses') or ())]
    disruption = conditions.get('DisruptionTarget', {})
    for source in (status, disruption if disruption.get('status') == 'True' else {}):
        if source.get('reason') in _NODE_REASONS:
            return PodProblem.NODE_FAILED, f'Node {spec.get("nodeName")}: {source.get("message") or source["reason"]}'
    if status.get('phase') == 'Succeeded':
        return None, None
    if status.get('phase') == 'Failed':
        return PodProblem.FAILED, status.get('message') or next(filter(None, map(_last_exit, containers)), None)
    if raw['metadata'].get('deletionTimestamp'):
        return PodProblem.TERMINATING, None
    if conditions.get('Ready', {}).get('status') == 'True':
        return None, None
    if gates := spec.get('schedulingGates'):
        return PodProblem.GATED, ', '.join(gate['name'] for gate in gates)
    if (scheduled := conditions.get('PodScheduled', {})).get('status') == 'False':
        return PodProblem.UNSCHEDULABLE, scheduled.get('message')
    if problem := next(filter(None, map(_container_problem, containers)), None):
        return problem
    return (PodProblem.NOT_READY if status.get('phase') == 'Running' else PodProblem.STARTING), None


def _container_problem(container: Json) -> tuple[PodProblem, str | None] | None:
    state = container.get('state') or {}
    waiting = state.get('waiting') or {}
    reason = waiting.get('reason')
    if reason in _IMAGE_REASONS:
        return PodProblem.IMAGE, waiting.get('message') or container.get('image')
    if reason == 'CrashLoopBackOff' or (state.get('terminated') or {}).get('exitCode'):
        return PodProblem.CRASHING, _last_exit(container)
    if reason and reason not in _NORMAL_START_REASONS:
        return PodProblem.CANNOT_START, waiting.get('message') or reason
    return None


def _last_exit(container: Json) -> str | None:
    """Describe a container's last failure. Its own termination message stays out, since that may quote its logs."""
    for key in ('state', 'lastState'):
        if (ended := (container.get(key) or {}).get('terminated') or {}).get('exitCode'):
            reason = f' ({ended["reason"]})' if ended.get('reason') else ''
            return f'Container {container["name"]} exited with code {ended["exitCode"]}{reason}.'
    return None


def _has_started(status: Json) -> bool:
    return status.get('phase') in ('Running', 'Succeeded') or any(
        container.get('restartCount') or (container.get('state') or {}).keys() & {'running', 'terminated'}
        for container in status.get('containerStatuses') or ()
    )
