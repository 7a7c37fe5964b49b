"""What Red Hat's operator says of Kueue, and which namespaces have opted in to it."""

import re
from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple

from ..kube.client import Client, Json, path_of
from ..kube.errors import ApiError
from ..problem import Problem
from ..text import duration, printable, shorten

GROUP = 'kueue.openshift.io'
OPT_IN_LABEL = f'{GROUP}/managed'
STUCK_SECONDS = 300
NAMES_PER_REQUEST = 100  # keeps the URL under the 8 KiB that proxies commonly allow

_READY = re.compile(r'(?:All )?(\d+)(?:/\d+)? replicas are ready')
_LOG = 'the log of the Deployment openshift-kueue-operator'
_PODS = 'Look at the pods of the Deployment kueue-controller-manager with oc describe and oc logs.'
_REMEDIES = {
    'MissingDependency': 'Install the cert-manager Operator.',
    'MissingDependencies': 'Install what is missing, or take it out of spec.config in the Kueue resource.',
    'UnsupportedTLSProfile': 'Give the cluster a TLS security profile with at least TLS 1.2.',
}


class Health(NamedTuple):
    status: Literal['OK', 'WARNING', 'CRITICAL', 'UNKNOWN']
    problem: Problem | None = None
    ready_replicas: int | None = None
    deployed: bool = True  # the CRD outlives an uninstall, and another Kueue may have taken its place


def read_health(client: Client, version: str) -> Health:
    """`version` is one that discovery gave for GROUP."""
    try:
        raw = client.get(path_of(version, 'kueues', '', 'cluster'))
    except ApiError as error:
        if error.code != 404:
            raise
        cause = "Red Hat's operator has no Kueue resource named cluster, so it deploys nothing"
        remedy = f'Create that resource, or delete the CRD kueues.{GROUP} if the operator is gone.'
        return Health('WARNING', Problem(cause, remedy), deployed=False)
    return assess(raw, client.now())


def assess(raw: Json, now: float) -> Health:
    if deleted := raw['metadata'].get('deletionTimestamp'):  # the status is no longer updated
        return _deleting(now - datetime.fromisoformat(deleted).timestamp(), raw['metadata'].get('finalizers') or [])
    status = raw.get('status') or {}
    conditions = {condition['type']: condition for condition in status.get('conditions') or ()}
    available, degraded = conditions.get('Available'), conditions.get('Degraded', {})
    if available is None:
        return Health('WARNING', Problem("Red Hat's operator has not reported on Kueue yet", f'Check {_LOG}.'))

    # Release 1.0.0 leaves readyReplicas unset, but has the number in this message.
    in_message = _READY.fullmatch(available.get('message') or '')
    ready = int(in_message[1]) if in_message else status.get('readyReplicas')
    faults = [available] * (available['status'] != 'True') + [degraded] * (degraded.get('status') == 'True')
    if not faults:
        return Health('OK', None, ready)
    # Available is False with one replica of two, while Kueue still works.
    down = available['status'] != 'True' and not ready
    said = '; '.join(dict.fromkeys(_quoted(fault.get('message') or fault.get('reason')) for fault in faults))
    remedies = dict.fromkeys(_REMEDIES.get(fault.get('reason'), _PODS) for fault in faults)
    problem = Problem(f'Kueue is {"unavailable" if down else "degraded"}: {said}', ' '.join(remedies))
    return Health('CRITICAL' if down else 'WARNING', problem, ready)


def opted_in(client: Client, names: Collection[str]) -> dict[str, bool]:
    """Of these namespaces, those that exist. Asking by name spares a list of all that the cluster has."""
    ordered, found = sorted(names), {}
    for start in range(0, len(ordered), NAMES_PER_REQUEST):
        selector = f'kubernetes.io/metadata.name in ({",".join(ordered[start : start + NAMES_PER_REQUEST])})'
        for raw in client.items(path_of('v1', 'namespaces'), {'labelSelector': selector}):
            found[raw['metadata']['name']] = raw['metadata']['labels'].get(OPT_IN_LABEL) == 'true'
    return found


def _deleting(age: float, finalizers: list[str]) -> Health:
    if age < STUCK_SECONDS:
        return Health(
            'WARNING', Problem('The Kueue resource is being deleted', 'If that is not meant, create it anew.')
        )
    cause = f'The deletion of the Kueue resource has been stuck for {duration(age)} on {_quoted(", ".join(finalizers))}'
    remedy = f'The operator must be running to finish it: reinstall the operator if it is gone, else check {_LOG}.'
    return Health('CRITICAL', Problem(cause, remedy))


def _quoted(value: object) -> str:
    return shorten(printable(str(value)), 300).rstrip('.')
