"""Where the API server is and who we are to it, from a kubeconfig or from the pod's service account."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import urllib3

from ..problem import Problem
from .identity import identity_of, impersonation_headers
from .kubeconfig import Context, Entry, KubeconfigError, as_document, choose_context, read_documents, read_file
from .transport import is_loopback, pool_for, server_of

SERVICE_ACCOUNT = Path('/var/run/secrets/kubernetes.io/serviceaccount')


class Session:
    """One login: the server's address, a pool of connections to it, and the headers that identify us.

    Threads may share it. `namespace` is the context's or the pod's, if there is one.
    """

    def __init__(self, context: Context) -> None:
        self.server = server_of(context.cluster)
        self.namespace = context.namespace
        self._impersonation = impersonation_headers(context.user)
        self._compresses = not context.cluster.flag('disable-compression')
        # kubectl sends no credentials over plain HTTP. They still go to this machine, where no network carries them.
        is_private = self.server.startswith('https:') or (
            is_loopback(self.server) and not context.cluster.text('proxy-url')
        )
        self._identity = identity_of(context.user if is_private else Entry({}, Path()), context.cluster)
        self.pool = pool_for(context.cluster, self._identity.certificate_and_key)

    @property
    def expired(self) -> bool:
        """Whether a plugin's credential has run out, so that the next request needs a new login."""
        return self._identity.expires_at is not None and time.time() >= self._identity.expires_at

    def headers(self, base: Mapping[str, str]) -> urllib3.HTTPHeaderDict:
        """Returns `base` with the current token and any impersonation added."""
        headers = urllib3.HTTPHeaderDict(base)
        headers.extend(self._impersonation)
        if authorization := self._identity.authorization():
            headers['Authorization'] = authorization
        if not self._compresses:
            headers.discard('Accept-Encoding')
        return headers


class Credentials(NamedTuple):
    """A way to log in. Nothing is read before `login()`, and each login reads its files anew."""

    read_context: Callable[[], Context]
    source: str
    remedy: str

    def login(self) -> Session:
        try:
            return Session(self.read_context())
        except KubeconfigError as error:
            raise Problem(f'Cannot load {self.source}: {error}', self.remedy) from None


def in_cluster() -> Credentials:
    return Credentials(
        _pod_context,
        "the pod's service account",
        'Outside a cluster set kube_config_dict, or set collect_workload_events: false.',
    )


def from_dict(kubeconfig: Mapping[str, Any]) -> Credentials:
    return Credentials(
        lambda: choose_context([as_document(kubeconfig, Path())], None),
        'kube_config_dict',
        'It needs clusters, users, contexts and current-context, as in a kubeconfig file.',
    )


def from_file(path: str, context: str | None = None) -> Credentials:
    """`path` may list several files, as KUBECONFIG does."""
    return Credentials(
        lambda: choose_context(read_documents(path), context),
        f'the kubeconfig {path}',
        'Choose a file with --kubeconfig or KUBECONFIG, and a context in it with --context.',
    )


def _pod_context() -> Context:
    host, port = os.environ.get('KUBERNETES_SERVICE_HOST'), os.environ.get('KUBERNETES_SERVICE_PORT')
    if not (host and port):
        raise KubeconfigError('this is not a pod, since KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set')
    server = f'https://[{host}]:{port}' if ':' in host else f'https://{host}:{port}'
    namespace_file = SERVICE_ACCOUNT / 'namespace'
    return Context(
        Entry({'server': server, 'certificate-authority': 'ca.crt'}, SERVICE_ACCOUNT),
        Entry({'tokenFile': 'token'}, SERVICE_ACCOUNT),
        read_file(namespace_file).decode().strip() if namespace_file.exists() else None,
    )
