"""Reads what Red Hat's operator says of Kueue, and which namespaces have opted in to it."""

import re
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from http import HTTPStatus
from typing import NamedTuple

from ..kube.client import Client, Json, path_of
from ..kube.discovery import served_versions
from ..kube.errors import ApiError
from ..kube.listing import read_list
from ..problem import Problem
from ..text import duration, printable, shorten
from .queues import decode_namespace

GROUP = 'kueue.openshift.io'
OPT_IN_LABEL = f'{GROUP}/managed'
RESOURCE_NAME = 'cluster'
STUCK_SECONDS = 300
# This keeps the URL under the 8 KiB that proxies commonly allow.
NAMES_PER_REQUEST = 100

_READY = re.compile(r'(?:All )?(\d+)(?:/\d+)? replicas are ready')
_LOG = 'the log of the Deployment openshift-kueue-operator'
_PODS = 'Look at the pods of the Deployment kueue-controller-manager with oc describe and oc logs.'
_REMEDIES = {
    'MissingDependency': 'Install the cert-manager Operator.',
    'MissingDependencies': 'Install what is missing, or take it out of spec.config in the Kueue resource.',
    'UnsupportedTLSProfile': 'Give the cluster a TLS security profile with at least TLS 1.2.',
}


class HealthStatus(StrEnum):
    """The statuses of a Datadog service check, under the names that the base class gives them."""

    OK = 'OK'
    WARNING = 'WARNING'
    CRITICAL = 'CRITICAL'
    UNKNOWN = 'UNKNOWN'


class OperatorHealth(NamedTuple):
    """The operator's verdict on Kueue. `problem` is None only when the status is OK.

    `deployed` is False without a Kueue resource. The CRD outlives an uninstall, and another Kueue may run by then.
    """

    status: HealthStatus
    problem: Problem | None = None
    ready_replicas: int | None = None
    deployed: bool = True


def served_version(client: Client) -> str | None:
    """Returns the apiVersion of the Kueue resource, or None where Red Hat's operator is not installed."""
    return next(iter(served_versions(client, GROUP)), None)


def read_health(client: Client, version: str) -> OperatorHealth:
    try:
        raw = client.get(path_of(version, 'kueues', None, RESOURCE_NAME))
    except ApiError as error:
        if error.code != HTTPStatus.NOT_FOUND:
            raise
        cause = f"Red Hat's operator has no Kueue resource named {RESOURCE_NAME}, so it deploys nothing"
        remedy = f'Create that resource, or delete the CRD kueues.{GROUP} if the operator is gone.'
        return OperatorHealth(HealthStatus.WARNING, Problem(cause, remedy), deployed=False)
    return decode_health(raw, client.now())


def decode_health(raw: Json, now: float) -> OperatorHealth:
    # Once a deletion has begun, the operator no longer updates the status.
    if deleted := raw['metadata'].get('deletionTimestamp'):
        age = now - datetime.fromisoformat(deleted).timestamp()
        return _health_during_deletion(age, raw['metadata'].get('finalizers') or [])
    status = raw.get('status') or {}
    conditions = {condition['type']: condition for condition in status.get('conditions') or ()}
    available, degraded = conditions.get('Available'), conditions.get('Degraded', {})
    if available is None:
        problem = Problem("Red Hat's operator has not reported on Kueue yet", f'Check {_LOG}.')
        return OperatorHealth(HealthStatus.WARNING, problem)

    # Release 1.0.0 leaves readyReplicas unset, but has the number in this message.
    in_message = _READY.fullmatch(available.get('message') or '')
    ready = int(in_message[1]) if in_message else status.get('readyReplicas')
    is_available = available['status'] == 'True'
    faults = [] if is_available else [available]
    if degraded.get('status') == 'True':
        faults.append(degraded)
    if not faults:
        return OperatorHealth(HealthStatus.OK, None, ready)

    # Available is False with one replica of two, while Kueue still works.
    is_down = not is_available and not ready
    messages = dict.fromkeys(_quoted(fault.get('message') or fault.get('reason')) for fault in faults)
    remedies = dict.fromkeys(_REMEDIES.get(fault.get('reason'), _PODS) for fault in faults)
    problem = Problem(f'Kueue is {"unavailable" if is_down else "degraded"}: {"; ".join(messages)}', ' '.join(remedies))
    return OperatorHealth(HealthStatus.CRITICAL if is_down else HealthStatus.WARNING, problem, ready)


def opted_in(client: Client, names: Collection[str]) -> dict[str, bool]:
    """Returns, for each of these namespaces that exists, whether it has the label. No others are listed."""
    ordered, found = sorted(names), {}
    for start in range(0, len(ordered), NAMES_PER_REQUEST):
        selector = f'kubernetes.io/metadata.name in ({",".join(ordered[start : start + NAMES_PER_REQUEST])})'
        listing = read_list(client, path_of('v1', 'namespaces'), decode_namespace, {'labelSelector': selector})
        for namespace in listing.items:
            found[namespace.name] = namespace.labels.get(OPT_IN_LABEL) == 'true'
    return found


def _health_during_deletion(age: float, finalizers: list[str]) -> OperatorHealth:
    if age < STUCK_SECONDS:
        problem = Problem('The Kueue resource is being deleted', 'If that is not meant, create it anew.')
        return OperatorHealth(HealthStatus.WARNING, problem)
    cause = f'The deletion of the Kueue resource has been stuck for {duration(age)} on {_quoted(", ".join(finalizers))}'
    remedy = f'The operator must be running to finish it: reinstall the operator if it is gone, else check {_LOG}.'
    return OperatorHealth(HealthStatus.CRITICAL, Problem(cause, remedy))


def _quoted(value: object) -> str:
    return shorten(printable(str(value)), 300).rstrip('.')
