"""The two writes that concern a pod: its eviction, and the Event that explains it."""

from datetime import UTC, datetime
from enum import Enum, auto
from http import HTTPStatus
from typing import NamedTuple

from ..kube.client import Client, path_of
from ..kube.errors import ApiError
from ..model.detailed_pods import DetailedPod
from ..sources.rebalancer_events import EVENT_REASON, NODE_ANNOTATION, OWNERS_ANNOTATION
from ..text import duration, shorten
from .planner.results import PlannedEviction

_COMPONENT = 'kueue-rebalance'
_LONGEST_QUOTE = 200
# These answers are about the API server or the way to it, so the next pod would fare no better.
_ENDS_THE_RUN = (0, 401, 429, 502, 503, 504)
NO_CLEAR_ANSWER = 'its eviction got no clear answer, and may have happened'


class Answer(Enum):
    """What came of asking for one eviction."""

    EVICTED = auto()
    MIGRATING = auto()  # KubeVirt answers 429, and moves the virtual machine all the same.
    UNCONFIRMED = auto()  # The pod may leave, so the request counts against the limits and starts a cooldown.
    REFUSED = auto()
    NAMESPACE_REFUSED = auto()  # No other pod of the namespace can be evicted either.
    GONE = auto()


class EvictionReply(NamedTuple):
    """An answer, and why the pod stays if it does. `error` is set if something is at fault, such as the role."""

    answer: Answer
    reason: str = ''
    error: ApiError | None = None


def evict(client: Client, pod: DetailedPod) -> EvictionReply:
    """Asks exactly once, because after a 429 a second request could set off a second disruption.

    Raises an ApiError for a failure that is not about this pod.
    """
    body = {
        'apiVersion': 'policy/v1',
        'kind': 'Eviction',
        'metadata': {'namespace': pod.namespace, 'name': pod.name},
        'deleteOptions': {'preconditions': {'uid': pod.uid}},  # A StatefulSet gives the next pod the same name.
    }
    try:
        client.request('POST', path_of('v1', 'pods', pod.namespace, pod.name, 'eviction'), body=body)
    except ApiError as error:
        return _interpret(error)
    return EvictionReply(Answer.EVICTED)


def may_have_happened(error: ApiError) -> bool:
    """Whether the server could have carried out a request that ended in this error."""
    return not HTTPStatus.BAD_REQUEST <= error.code < HTTPStatus.INTERNAL_SERVER_ERROR


def _interpret(error: ApiError) -> EvictionReply:
    # The message may quote the pod's name, which can hold no space or capital and so none of these phrases.
    message = str(error.status.get('message') or '')
    quote = shorten(message, _LONGEST_QUOTE)
    if 'denied the request' in message or 'denied request' in message:  # A webhook or an admission policy says so.
        if error.code != HTTPStatus.TOO_MANY_REQUESTS:
            return EvictionReply(Answer.REFUSED, f'its eviction was refused: {quote}')
        if 'triggered evacuation' in message or 'evacuation in progress' in message.lower():
            return EvictionReply(Answer.MIGRATING)
        return EvictionReply(Answer.UNCONFIRMED, f'a webhook put off its eviction, and may move it by itself: {quote}')
    if 'disruption budget' in message or 'PodDisruptionBudget' in message:
        return EvictionReply(Answer.REFUSED, f'a PodDisruptionBudget refused its eviction ({error.code})')
    if 'is being terminated' in message:
        return EvictionReply(Answer.NAMESPACE_REFUSED, 'its namespace is being deleted')
    if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
        return EvictionReply(Answer.GONE, 'it went away or was replaced before its eviction')
    if error.code in _ENDS_THE_RUN:
        raise error
    if may_have_happened(error) and 'failed calling webhook' not in message:
        return EvictionReply(Answer.UNCONFIRMED, f'{NO_CLEAR_ANSWER}: {quote}', error)
    answer = Answer.NAMESPACE_REFUSED if 'cannot create resource' in message else Answer.REFUSED
    return EvictionReply(answer, f'its eviction failed ({error.code}): {quote}', error)


def record_event(client: Client, eviction: PlannedEviction) -> None:
    pod, impact = eviction.pod, eviction.impact
    now = datetime.fromtimestamp(client.now(), UTC).strftime('%Y-%m-%dT%H:%M:%SZ')
    interrupted = f' GPU time interrupted: {duration(impact.gpu_seconds)}.' if impact.gpu_seconds else ''
    owners = (pod.controller, impact.job and impact.job.controller, impact.workload)
    annotations = {OWNERS_ANNOTATION: ','.join(owner.uid for owner in owners if owner), NODE_ANNOTATION: pod.node}
    event = {
        'metadata': {'generateName': f'{_COMPONENT}-', 'annotations': annotations},
        'involvedObject': {
            'apiVersion': 'v1',
            'kind': 'Pod',
            'namespace': pod.namespace,
            'name': pod.name,
            'uid': pod.uid,
        },
        'type': 'Normal',
        'reason': EVENT_REASON,
        'message': f'Evicted from {pod.node}: {eviction.reason}.{interrupted}',
        'source': {'component': _COMPONENT},
        'reportingComponent': _COMPONENT,
        'firstTimestamp': now,
        'lastTimestamp': now,
        'count': 1,
    }
    client.request('POST', path_of('v1', 'events', pod.namespace), body=event)
