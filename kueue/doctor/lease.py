"""Tests the Lease through which instances of the check hand over to each other. It is read, and never taken."""

from collections.abc import Iterator
from http import HTTPStatus

from ..agent.delivery.lease import DEFAULT_NAME, LeaseName, read_lease
from ..kube.client import Client
from ..kube.errors import ApiError
from ..sources.access import Action, is_allowed
from ..text import duration
from .findings import Finding, Link, Result
from .scope import AccessScope

_LEASES = 'coordination.k8s.io/v1'
_LOSS = 'so a rollout or a move can lose events, and two instances can both report'
_FIX = (
    "Apply assets/deploy/lease.yaml, with the Agent's namespace and service account in it. Node Agents need "
    "rbac-node-agents.yaml too. To do without the Lease, set lease: ''."
)


def check_lease(client: Client, scope: AccessScope) -> Iterator[Finding]:
    option = scope.lease_option
    if option is None and scope.account:
        option = f'{scope.account.namespace}/{DEFAULT_NAME}'
    name = LeaseName.of(option, client)
    if option == '':
        yield Finding(Link.CHECK_LEASE, Result.SKIP, 'The option lease turns it off.')
    elif name is None:
        detail = "The Lease is looked for in the Agent's namespace, which is not known here."
        yield Finding(Link.CHECK_LEASE, Result.SKIP, detail, 'Outside a pod, set lease: NAMESPACE/NAME.')
    else:
        yield _examine(client, scope, name)


def _examine(client: Client, scope: AccessScope, name: LeaseName) -> Finding:
    try:
        lease = read_lease(client, name)
    except ApiError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return _unusable(scope, f'The Lease {name} does not exist')
        # With an account to test, the refusal is about the person who asks, and says nothing of the Agent.
        if error.code == HTTPStatus.FORBIDDEN and not scope.account:
            return _unusable(scope, f'May not get the Lease {name}')
        raise
    for verb in ('get', 'update'):
        if not is_allowed(client, Action(verb, _LEASES, 'leases', name.namespace, name.name), scope.account):
            return _unusable(scope, f'May not {verb} the Lease {name}')
    use = 'No instance holds it.'
    if lease.holder and lease.renewed_at:
        use = f'{lease.holder} renewed it {duration(client.now() - lease.renewed_at)} ago.'
    return Finding(Link.CHECK_LEASE, Result.PASS, f'May get and update the Lease {name}. {use}')


def _unusable(scope: AccessScope, fault: str) -> Finding:
    if scope.is_about_agent:
        return Finding(Link.CHECK_LEASE, Result.WARN, f'{fault}, {_LOSS}.', _FIX)
    return Finding(Link.CHECK_LEASE, Result.SKIP, f'{fault}. Only the Agent needs it.')
