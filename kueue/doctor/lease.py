"""Tests the Lease through which instances of the check hand over to each other. It is read, and never taken."""

from collections.abc import Iterator
from http import HTTPStatus

from ..kube.client import Client, path_of
from ..kube.errors import ApiError
from ..sources.access import Action, is_allowed
from .findings import Finding, Link, Result
from .scope import Scope

_LEASES = 'coordination.k8s.io/v1'
_LOSS = 'so a rollout or a move can lose events, and two instances can both report'
_FIX = (
    "Apply assets/deploy/lease.yaml, with the Agent's namespace and service account in it. To do without, set "
    "lease: ''."
)


def check_lease(client: Client, scope: Scope) -> Iterator[Finding]:
    if scope.lease_option == '':
        yield Finding(Link.CHECK_LEASE, Result.SKIP, 'The option lease turns it off.')
        return
    own = scope.account.namespace if scope.account else client.namespace
    namespace, _, name = (scope.lease_option or f'{own or ""}/kueue-check').partition('/')
    if not namespace:
        detail = "The Agent's namespace is not known here, and the Lease is looked for in it."
        yield Finding(Link.CHECK_LEASE, Result.SKIP, detail, 'Outside a pod, set lease: NAMESPACE/NAME.')
        return
    fault = _fault(client, scope, namespace, name)
    if fault is None:
        yield Finding(Link.CHECK_LEASE, Result.PASS, f'May get and update the Lease {namespace}/{name}.')
    elif scope.is_about_agent:
        yield Finding(Link.CHECK_LEASE, Result.WARN, f'{fault}, {_LOSS}.', _FIX)
    else:
        yield Finding(Link.CHECK_LEASE, Result.SKIP, f'{fault}. Only the Agent needs it.')


def _fault(client: Client, scope: Scope, namespace: str, name: str) -> str | None:
    try:
        client.get(path_of(_LEASES, 'leases', namespace, name))
    except ApiError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return f'The Lease {namespace}/{name} does not exist'
        if error.code != HTTPStatus.FORBIDDEN or scope.account:
            raise
        return f'May not get the Lease {namespace}/{name}'
    for verb in ('get', 'update'):
        if not is_allowed(client, Action(verb, _LEASES, 'leases', namespace, name), scope.account):
            return f'May not {verb} the Lease {namespace}/{name}'
    return None
