"""Where the API server is and who we are to it, from a kubeconfig or from the pod's service account.

The `kubernetes` package does the loading and the TLS. It is imported at the first login, since it takes about 60 MiB
that an instance without Workload reporting never needs.
"""

import contextlib
import re
import time
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import urllib3

from ..problem import Problem
from ..text import printable

if TYPE_CHECKING:
    from .kubeconfig import Context

SERVICE_ACCOUNT = Path('/var/run/secrets/kubernetes.io/serviceaccount')


class Credentials(NamedTuple):
    """A way to log in. Nothing is read before `login()`, and each login reads its files anew."""

    load: Callable[[], 'Context']
    source: str
    remedy: str
    is_pod: bool = False

    def login(self) -> 'Session':
        with self.explaining_failure():
            return Session(self.load(), self)

    @contextlib.contextmanager
    def explaining_failure(self) -> Iterator[None]:
        """Turns any error into a Problem. Most errors' own text is left out, since it may quote a token."""
        from kubernetes.config import ConfigException

        try:
            yield
        except Problem:
            raise
        except Exception as error:
            if isinstance(error, ConfigException) and str(error).startswith('Invalid kube-config'):
                # The package goes on to name the place by quoting the whole entry, token included.
                expected = re.search(r'Expected key [\w-]+', str(error))
                detail = 'it is not a valid kubeconfig' + (f' ({expected[0].lower()})' if expected else '')
            elif isinstance(error, ConfigException | OSError):
                detail = printable(str(error)).strip()
            elif isinstance(error, urllib3.exceptions.ProxySchemeUnknown):
                detail = 'a SOCKS proxy needs a newer version of the Python package kubernetes'
            elif isinstance(error, UnicodeDecodeError):
                detail = 'it is not saved as UTF-8'
            elif mark := getattr(error, 'problem_mark', None):
                detail = f'it is not valid YAML at line {mark.line + 1}'
            else:
                detail = 'it is not a valid kubeconfig'
            raise Problem(f'Cannot load {self.source}: {detail}', self.remedy) from None


class Session:
    """One login: the server's address, a pool of connections to it, and the headers that identify us.

    Threads may share it. `namespace` is the context's or the pod's, if there is one.
    """

    def __init__(self, context: 'Context', credentials: Credentials) -> None:
        from kubernetes.client.rest import RESTClientObject

        self._context, self._credentials = context, credentials
        self._file_token: str | None = None
        self.server = str(context.configuration.host).rstrip('/')
        self.namespace = context.namespace
        self.pool: urllib3.PoolManager = RESTClientObject(context.configuration).pool_manager
        self._authorization()  # A token that cannot be sent is reported with the login.

    @property
    def expired(self) -> bool:
        """Whether a plugin's credential has run out, so that the next request needs a new login."""
        return self._context.expires_at is not None and time.time() >= self._context.expires_at

    def headers(self, base: Mapping[str, str]) -> urllib3.HTTPHeaderDict:
        """Returns `base` with the current token and any impersonation added."""
        headers = urllib3.HTTPHeaderDict(base)
        headers.extend(self._context.impersonation)
        if authorization := self._authorization():
            headers['Authorization'] = authorization
        if not self._context.compresses:
            headers.discard('Accept-Encoding')
        return headers

    def _authorization(self) -> str | None:
        if token_file := self._context.token_file:
            # The file rotates, and the package reads it only once. While it is being replaced, the last token serves.
            with contextlib.suppress(OSError, UnicodeDecodeError):
                self._file_token = token_file.read_text('utf-8-sig').strip() or self._file_token
        if self._file_token:
            value = f'Bearer {self._file_token}'
        else:
            with self._credentials.explaining_failure():  # The package may refresh the token here.
                settings = self._context.configuration.auth_settings().values()
            value = next((setting['value'].strip() for setting in settings if setting['value']), '')
        if not (value.isascii() and value.isprintable()):
            raise Problem(f'The token of {self._credentials.source} is not one line of ASCII text', 'Copy it again.')
        return value or None


def in_cluster() -> Credentials:
    def load() -> 'Context':
        from .kubeconfig import load_service_account

        return load_service_account(SERVICE_ACCOUNT)

    remedy = 'Outside a cluster set kube_config_dict, or set collect_workload_events: false.'
    return Credentials(load, "the pod's service account", remedy, is_pod=True)


def from_dict(kubeconfig: Mapping[str, object]) -> Credentials:
    def load() -> 'Context':
        from .kubeconfig import load_dict

        return load_dict(deepcopy(kubeconfig))

    remedy = 'It needs clusters, users, contexts and current-context, as in a kubeconfig file.'
    return Credentials(load, 'kube_config_dict', remedy)


def from_file(path: str, context: str | None = None) -> Credentials:
    """`path` may list several files, as KUBECONFIG does."""

    def load() -> 'Context':
        from .kubeconfig import load_files

        return load_files(path, context)

    remedy = 'Choose a file with --kubeconfig or KUBECONFIG, and a context in it with --context.'
    return Credentials(load, f'the kubeconfig {path}', remedy)
