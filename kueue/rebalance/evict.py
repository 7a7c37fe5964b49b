"""The two writes that touch a pod: its eviction, and the Event that explains it."""

from datetime import UTC, datetime

from ..kube.client import Client, path_of
from ..kube.errors import ApiError
from ..text import duration, shorten
from .plan import Eviction
from .records import Pod

COMPONENT = 'kueue-rebalance'
GONE = 'it went away or was replaced before its eviction'


def evict(client: Client, pod: Pod) -> str:
    """Why this pod was refused, or nothing. A failure that is not about this pod is raised."""
    body = {
        'apiVersion': 'policy/v1',
        'kind': 'Eviction',
        'metadata': {'namespace': pod.namespace, 'name': pod.name},
        'deleteOptions': {'preconditions': {'uid': pod.uid}},  # a StatefulSet gives the next pod the same name
    }
    try:
        client.request('POST', path_of('v1', 'pods', pod.namespace, pod.name, 'eviction'), body=body)
    except ApiError as error:
        # The message may quote the pod's name, which can hold none of these phrases.
        message = str(error.status.get('message'))
        if 'disruption budget' in message or 'PodDisruptionBudget' in message:
            return f'a PodDisruptionBudget refused its eviction ({error.code})'
        if 'denied the request' in message or 'denied request' in message:  # by a webhook or an admission policy
            return f'its eviction was refused: {shorten(message, 200)}'
        if error.code in (404, 409):
            return GONE
        raise
    return ''


def announce(client: Client, eviction: Eviction) -> None:
    pod, now = eviction.pod, datetime.fromtimestamp(client.now(), UTC).strftime('%Y-%m-%dT%H:%M:%SZ')
    interrupted = f' GPU time interrupted: {duration(eviction.gpu_seconds)}.' if eviction.gpu_seconds else ''
    event = {
        'metadata': {'generateName': f'{COMPONENT}-'},
        'involvedObject': {
            'apiVersion': 'v1',
            'kind': 'Pod',
            'namespace': pod.namespace,
            'name': pod.name,
            'uid': pod.uid,
        },
        'type': 'Normal',
        'reason': 'Rebalanced',
        'message': f'Evicted from {pod.node}: {eviction.reason}.{interrupted}',
        'source': {'component': COMPONENT},
        'reportingComponent': COMPONENT,
        'firstTimestamp': now,
        'lastTimestamp': now,
        'count': 1,
    }
    client.request('POST', path_of('v1', 'events', pod.namespace), body=event)
