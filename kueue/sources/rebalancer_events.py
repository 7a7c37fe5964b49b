"""Reads the Events that the rebalancer leaves on the pods that it evicts."""

from collections.abc import Collection

from ..kube.client import Client, Json, path_of
from ..kube.listing import read_list
from ..model.disruption import RebalancerEviction
from .fields import kept, unix_seconds

EVENT_REASON = 'Rebalanced'
# An Event outlives its pod, so these annotations say whose the pod was and where it ran.
OWNERS_ANNOTATION = 'kueue-rebalance/owner-uids'
NODE_ANNOTATION = 'kueue-rebalance/node'


def read_rebalancer_evictions(client: Client, namespace: str, uids: Collection[str]) -> list[RebalancerEviction]:
    """The evictions of pods that belonged to a Workload or an owner with one of the UIDs, the oldest first.

    The API server keeps Events for an hour by default. Raises an ApiError if they may not be listed.
    """
    query = {'fieldSelector': f'reason={EVENT_REASON}'}
    events = read_list(client, path_of('v1', 'events', namespace), _decode_event, query).items
    return sorted((eviction for owners, eviction in events if not owners.isdisjoint(uids)), key=lambda e: e.at)


def _decode_event(raw: Json) -> tuple[set[str], RebalancerEviction] | None:
    if raw['reason'] != EVENT_REASON:
        return None
    annotations, pod = raw['metadata'].get('annotations') or {}, raw['involvedObject']
    owners = {pod.get('uid'), *annotations.get(OWNERS_ANNOTATION, '').split(',')} - {None, ''}
    at = unix_seconds(raw.get('lastTimestamp') or raw['metadata']['creationTimestamp'])
    return owners, RebalancerEviction(at, pod['name'], annotations.get(NODE_ANNOTATION), kept(raw.get('message')))
