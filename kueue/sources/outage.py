"""Finds out whether Kueue itself is running.

The API server goes on serving Workloads and queues while Kueue is down, so nothing in them shows that they are stale.
"""

from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from ..kube.client import Client, Json, path_of
from ..kube.discovery import KUEUE
from ..kube.errors import ApiError
from ..kube.listing import read_list
from ..text import duration

LEADER_LEASE = 'c1f6bfd2.kueue.x-k8s.io'
_LEASES = 'coordination.k8s.io/v1'
_USUAL_NAMESPACES = ('kueue-system', 'openshift-kueue-operator')
_CONSEQUENCE = 'No job is admitted or evicted until it is back, and what is shown here may be out of date.'


class LeaderLease(NamedTuple):
    """The Lease that Kueue's leader keeps renewing. `holder` is the name of its pod."""

    namespace: str
    holder: str | None
    renewed_at: float
    expires_at: float


def find_outage(client: Client) -> str | None:
    """Say in a few sentences that Kueue is down. None means that it is up, or that there is no way to tell."""
    if leases := read_leader_leases(client):
        # An earlier install in another namespace may have left its Lease behind.
        latest, now = max(leases, key=lambda lease: lease.expires_at), client.now()
        if now <= latest.expires_at:
            return None
        return (
            f'Kueue is down: it has had no leader for {duration(now - latest.renewed_at)}. {_CONSEQUENCE} '
            f'Look at its pods: kubectl -n {latest.namespace} get pods'
        )
    if _visibility_is_unavailable(client):
        return f'Kueue seems to be down: the visibility API that its pods serve does not answer. {_CONSEQUENCE}'
    return None


def read_leader_leases(client: Client) -> list[LeaderLease]:
    """Look in all namespaces at once, and if that is refused, in those that Kueue is usually installed in."""
    by_name = {'fieldSelector': f'metadata.name={LEADER_LEASE}'}
    for namespace in (None, *_USUAL_NAMESPACES):
        try:
            leases = read_list(client, path_of(_LEASES, 'leases', namespace), _decode, by_name).items
        except ApiError as error:
            if error.code == HTTPStatus.FORBIDDEN:
                continue
            break
        if leases or not namespace:
            return leases
    return []


def _decode(raw: Json) -> LeaderLease | None:
    if raw['metadata']['name'] != LEADER_LEASE:
        return None
    spec = raw['spec']
    renewed_at = datetime.fromisoformat(spec['renewTime']).timestamp()
    holder = (spec.get('holderIdentity') or '').partition('_')[0] or None
    return LeaderLease(raw['metadata']['namespace'], holder, renewed_at, renewed_at + spec['leaseDurationSeconds'])


def _visibility_is_unavailable(client: Client) -> bool:
    """Every user may ask for an API's resources, and the API server passes this question on to Kueue's pods."""
    usual_retry, client.retry_throttled = client.retry_throttled, False  # A 429 shows that Kueue is there.
    try:
        client.get(f'/apis/visibility.{KUEUE}/v1beta1')
    except ApiError as error:
        return error.code == HTTPStatus.SERVICE_UNAVAILABLE
    finally:
        client.retry_throttled = usual_retry
    return False
