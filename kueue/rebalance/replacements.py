"""Finds the pod that replaces an evicted one, and the node that the scheduler gave it."""

import time
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from ..kube.client import Client, path_of
from ..kube.listing import read_list
from ..model.detailed_pods import DetailedPod
from ..sources.detailed_pods import decode_detailed_pod

# All pods of one ReplicaSet or Job have the same value for one of these labels, which keeps the lists short.
_OWNER_LABELS = ('pod-template-hash', 'batch.kubernetes.io/controller-uid')
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 2


class ReplacementState(StrEnum):
    """How far a replacement had got when the run last looked."""

    SCHEDULED = 'scheduled'
    PENDING = 'pending'
    MIGRATING = 'migrating'  # KubeVirt moves the virtual machine in its own time, and the run does not wait for that.
    NOT_SEEN = 'not_seen'


class Replacement(NamedTuple):
    """What became of an evicted pod. `on_hot_node` goes by the load before the run, and is None if that is unknown."""

    state: ReplacementState
    pod: str | None = None
    node: str | None = None
    on_hot_node: bool | None = None


def read_siblings(client: Client, pod: DetailedPod) -> list[DetailedPod]:
    """The pods that the pod's owner has now, in any phase, and the pod itself among them."""
    labels = ','.join(f'{key}={pod.labels[key]}' for key in _OWNER_LABELS if key in pod.labels)
    query = {'labelSelector': labels} if labels else None
    pods = read_list(client, path_of('v1', 'pods', pod.namespace), decode_detailed_pod, query).items
    return [other for other in pods if other.controller == pod.controller]


def await_replacement(client: Client, pod: DetailedPod, known: Collection[str], deadline: float) -> Replacement:
    """Waits until a sibling that is not among the `known` UIDs has a node, or until the client's monotonic deadline."""
    pause = _FIRST_PAUSE_SECONDS
    while True:
        siblings = read_siblings(client, pod)
        # A StatefulSet reuses the name, which tells the replacement from a pod that was made for another reason.
        new = sorted((other for other in siblings if other.uid not in known), key=lambda other: other.name != pod.name)
        if new and new[0].node:
            return Replacement(ReplacementState.SCHEDULED, new[0].name, new[0].node)
        is_untouched = any(other.uid == pod.uid and not other.terminating for other in siblings)
        left = deadline - client.monotonic()
        if left <= 0 or (is_untouched and not new):  # Nothing replaces a pod that is not going away.
            return Replacement(ReplacementState.PENDING, new[0].name) if new else Replacement(ReplacementState.NOT_SEEN)
        time.sleep(min(pause, left))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
