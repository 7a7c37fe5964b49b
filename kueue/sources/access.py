"""Asks the API server whether someone may do something. A review is only a question: the server stores nothing."""

from http import HTTPStatus
from typing import NamedTuple

from ..kube.client import Client, Json, path_of
from ..kube.errors import ApiError

_AUTHORIZATION = 'authorization.k8s.io/v1'


class Action(NamedTuple):
    """One verb on one kind of resource. `api_version` is as in a manifest."""

    verb: str
    api_version: str
    plural: str
    namespace: str | None = None
    name: str | None = None


def is_allowed(client: Client, action: Action | str, account: tuple[str, str] | None) -> bool:
    """Reviews an action, or a GET of a URL such as /metrics, for a service account or else for the client itself."""
    spec: Json
    if isinstance(action, str):
        spec = {'nonResourceAttributes': {'verb': 'get', 'path': action}}
    else:
        group = action.api_version.rpartition('/')[0]
        attributes = {'verb': action.verb, 'group': group, 'resource': action.plural}
        spec = {'resourceAttributes': attributes | {'namespace': action.namespace, 'name': action.name}}
    if account:
        namespace, name = account
        spec['user'] = f'system:serviceaccount:{namespace}:{name}'
        spec['groups'] = ['system:authenticated', 'system:serviceaccounts', f'system:serviceaccounts:{namespace}']
    path = path_of(_AUTHORIZATION, 'subjectaccessreviews' if account else 'selfsubjectaccessreviews')
    try:
        return bool(client.request('POST', path, body={'spec': spec})['status']['allowed'])
    except ApiError as error:
        if account and error.code == HTTPStatus.FORBIDDEN:
            raise ApiError(error.cause, 'Use --service-account as a cluster administrator, or leave it out.') from None
        raise


def can_read(client: Client, action: Action) -> bool:
    """Finds out by trying a get, list or watch, so that a proxy that refuses it is noticed too."""
    path = path_of(action.api_version, action.plural, action.namespace, *filter(None, [action.name]))
    try:
        reply = client.get(path, None if action.name else {'limit': 1})
        if action.verb == 'watch':
            with client.watch(path, reply['metadata']['resourceVersion'], 1):
                pass
    except ApiError as error:
        if error.code == HTTPStatus.FORBIDDEN:
            return False
        # The server decides on access first, so only someone who may read learns that there is nothing to read.
        if error.code != HTTPStatus.NOT_FOUND:
            raise
    return True
