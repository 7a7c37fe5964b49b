"""Tests each permission that the check uses."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..kube.client import Client, Json, path_of
from ..kube.errors import ApiError
from ..text import some
from .findings import Finding, Result

_APPLY_FULL = "Apply assets/deploy/rbac-full.yaml, with the Agent's service account as its subject."


class Need(NamedTuple):
    verb: str
    version: str
    plural: str
    loss: str  # what happens without it
    namespaced: bool = False
    name: str = ''


class Account(NamedTuple):
    namespace: str
    name: str


def needs(kueue: str, operator: str) -> list[Need]:
    """Takes the served versions, `operator` being empty without Red Hat's. Only the first need is a must."""
    wanted = [
        Need('list', kueue, 'workloads', 'there are no Workload events or metrics', True),
        Need('watch', kueue, 'workloads', 'steps between two lists can be missed', True),
        Need('list', kueue, 'localqueues', 'waiting Workloads may lack their ClusterQueue tag', True),
        Need('list', kueue, 'clusterqueues', 'free quota is unknown'),
    ]
    if operator:
        wanted += [
            Need('get', operator, 'kueues', "the operator's health and opt-in are not reported", name='cluster'),
            Need('list', 'v1', 'namespaces', 'kueue.namespace.unmanaged is not sent'),
        ]
    return wanted


def check_access(
    client: Client, wanted: Sequence[Need], namespaces: Sequence[str], account: Account | None
) -> Iterator[Finding]:
    """Of `account`, or else of the client itself. Raises any failure of the API but a refusal."""
    for need in wanted:
        scopes = namespaces if need.namespaced and namespaces else ['']
        what = f'{need.verb} {need.plural}'
        if account:
            denied = [scope for scope in scopes if not _granted(client, account, _attributes(need, scope))]
        else:
            denied = [scope for scope in scopes if not _works(client, need, scope)]
        if not denied:
            yield Finding('access', 'pass', f'May {what}' + (f' in {some(scopes)}.' if scopes[0] else '.'))
            continue
        result: Result = 'fail' if need is wanted[0] else 'warn'
        if denied[0]:
            what += f' in {some(denied)}'
            fix = 'Apply assets/deploy/rbac-namespaced.yaml in each of those namespaces.'
        else:
            fix = _APPLY_FULL
        yield Finding('access', result, f'May not {what}, so {need.loss}.', fix)


def check_account(client: Client, account: Account) -> Iterator[Finding]:
    """A review answers for any name, also one that no pod can have."""
    try:
        client.get(path_of('v1', 'serviceaccounts', *account))
    except ApiError as error:
        if error.code == 404:
            fix = (
                'Read serviceAccountName in the pod of the Agent that runs the check, and use it here and as the '
                "role's subject. Datadog's chart names the accounts after the release."
            )
            yield Finding('access', 'fail', f'The service account {"/".join(account)} does not exist.', fix)
        elif error.code != 403:
            raise
    if _granted(client, account, {'verb': 'get', 'path': '/metrics'}):
        yield Finding('access', 'pass', 'May get /metrics.')
    else:
        detail = "May not get /metrics, so Kueue refuses this account's own token."
        yield Finding('access', 'warn', detail, f'{_APPLY_FULL} With metrics-token.yaml this is not needed.')


def _works(client: Client, need: Need, namespace: str) -> bool:
    """By trying, since the check only ever reads."""
    path = path_of(need.version, need.plural, namespace, *filter(None, [need.name]))
    try:
        reply = client.get(path, None if need.name else {'limit': 1})
        if need.verb == 'watch':
            with client.watch(path, reply['metadata']['resourceVersion'], 1):
                pass
    except ApiError as error:
        if error.code == 403:
            return False
        if not (error.code == 404 and need.name):
            raise
    return True


def _attributes(need: Need, namespace: str) -> Json:
    group = need.version.rpartition('/')[0]
    return {'verb': need.verb, 'group': group, 'resource': need.plural, 'namespace': namespace, 'name': need.name}


def _granted(client: Client, account: Account, attributes: Json) -> bool:
    """A review is a question: the API server stores nothing."""
    spec = {
        'user': f'system:serviceaccount:{account.namespace}:{account.name}',
        'groups': ['system:authenticated', 'system:serviceaccounts', f'system:serviceaccounts:{account.namespace}'],
        'nonResourceAttributes' if 'path' in attributes else 'resourceAttributes': attributes,
    }
    try:
        reply = client.request('POST', path_of('authorization.k8s.io/v1', 'subjectaccessreviews'), body={'spec': spec})
    except ApiError as error:
        if error.code != 403:
            raise
        raise ApiError(error.cause, 'Use --service-account as a cluster administrator, or leave it out.') from None
    return bool(reply['status']['allowed'])
