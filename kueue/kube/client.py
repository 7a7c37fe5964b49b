"""Requests to the API server. Bodies are read raw: the `kubernetes` package's model classes are too slow."""

import contextlib
import http.client
import io
import socket
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, urlencode

import orjson
import urllib3

from ..__about__ import __version__
from .credentials import Credentials
from .errors import ApiError, refused, unreachable
from .page import ListPage, without_field_sets

Json = dict[str, Any]

CONNECT_TIMEOUT = 5
PAGE_SIZE = 500
MAX_REPLY_BYTES = 512 << 20
_GATHER_SECONDS = 0.05  # writes come in bursts, and one that is read in one go saves a wake-up for each
_FAILURES = (urllib3.exceptions.HTTPError, OSError, ValueError)


def path_of(group_version: str, plural: str, namespace: str = '', *rest: str) -> str:
    """`group_version` is as in an object's apiVersion. Names are escaped, so none can reach another path."""
    root = '/apis' if '/' in group_version else '/api'
    parts = ('namespaces', namespace, plural, *rest) if namespace else (plural, *rest)
    return '/'.join((root, group_version, *(quote(part, safe='') for part in parts)))


class Client:
    """Safe to share between threads. Every call has a timeout and raises a Problem, mostly an ApiError."""

    def __init__(self, credentials: Credentials, timeout: float = 30) -> None:
        self._credentials, self.timeout = credentials, timeout
        self._session: tuple[Any, urllib3.PoolManager] | None = None
        self._connections: weakref.WeakSet[Any] = weakref.WeakSet()
        self._lock, self._login_lock = threading.Lock(), threading.Lock()
        self._closed = False
        self._skew = 0.0

    @property
    def server(self) -> str:
        return str(self._login()[0].host).rstrip('/')

    def now(self) -> float:
        """The time by the cluster's clock, which is the one that dates its objects."""
        return time.time() + self._skew

    def monotonic(self) -> float:
        """For deciding what is due. A replay overrides both clocks."""
        return time.monotonic()

    def get(self, path: str, query: Mapping[str, object] | None = None) -> Json:
        return self.request('GET', path, query)

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: Json | None = None,
        content_type: str = 'application/json',
    ) -> Json:
        headers = {'Accept-Encoding': 'gzip', 'Content-Type': content_type}
        with self._exchange(method, path, query, body, headers, self.timeout) as response:
            reply = orjson.loads(self._body(response))
        if not isinstance(reply, dict):
            raise unreachable(self.server, f'{method} {path}', ValueError())
        return reply

    def pages(self, path: str, query: Mapping[str, object] | None = None) -> Iterator[ListPage]:
        """The pages of one consistent list. A 410 in the middle means that it must be started over."""
        query = {'limit': PAGE_SIZE, **(query or {})}
        while True:
            with self._exchange('GET', path, query, None, {'Accept-Encoding': 'gzip'}, self.timeout) as response:
                page = ListPage(self._body(response))
            yield page
            query['continue'] = page.metadata.get('continue')
            if not query['continue']:
                return

    def items(self, path: str, query: Mapping[str, object] | None = None) -> Iterator[Json]:
        for page in self.pages(path, query):
            yield from page

    @contextlib.contextmanager
    def watch(self, path: str, version: str, seconds: int) -> Iterator[Iterator[Json]]:
        """Entered once the server has accepted the watch. Its events end after `seconds`; an ERROR event is raised."""
        query = {'watch': 'true', 'resourceVersion': version, 'allowWatchBookmarks': 'true', 'timeoutSeconds': seconds}
        with self._exchange('GET', path, query, None, {}, seconds + CONNECT_TIMEOUT) as response:
            yield _events(response, path)

    def close(self) -> None:
        """Ends the calls in progress on other threads, and refuses new ones. Does not block."""
        with self._lock:
            self._closed = True
            connections = list(self._connections)
        for connection in connections:
            with contextlib.suppress(OSError, TypeError):  # already closed
                # Not the TLS socket's own method, which drops its state under the thread that is reading.
                socket.socket.shutdown(connection.sock, socket.SHUT_RDWR)
        self._session = None

    @contextlib.contextmanager
    def _exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None,
        body: Json | None,
        headers: dict[str, str],
        timeout: float,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        server, what = self.server, f'{method} {path}'
        url = server + path + (f'?{urlencode(query)}' if query else '')
        headers = {'Accept': 'application/json', 'User-Agent': f'kueue-check/{__version__}', **headers}
        response = None
        try:
            for last_try in (False, True):
                configuration, pool = self._login()
                response = pool.urlopen(
                    method,
                    url,
                    body=None if body is None else orjson.dumps(body),
                    headers=headers | _authorization(configuration),
                    timeout=urllib3.Timeout(connect=min(CONNECT_TIMEOUT, timeout), read=timeout),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
                if response.status != 401 or last_try:
                    break
                response.close()
                self._session = None  # the token may have been rotated
            assert response is not None
            self._read_clock(response)
            if response.status >= 300:
                raise refused(what, response.status, self._status(response), response.headers.get('Retry-After', ''))
            yield response
        except _FAILURES as error:
            raise unreachable(server, what, error) from None
        finally:
            if response is not None:
                response.close()  # one that was read to its end has already gone back to the pool
                response.release_conn()

    def _body(self, response: urllib3.BaseHTTPResponse) -> bytes:
        chunks, size, deadline = [], 0, time.perf_counter() + self.timeout
        while chunk := response.read1(1 << 20):
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                raise ApiError(
                    f'A reply of the Kubernetes API is larger than {MAX_REPLY_BYTES >> 20} MiB',
                    'Check that no proxy on the way drops the limit parameter.',
                )
            if time.perf_counter() > deadline:
                raise TimeoutError
        return b''.join(chunks)

    def _status(self, response: urllib3.BaseHTTPResponse) -> Json:
        try:
            status = orjson.loads(self._body(response))
        except orjson.JSONDecodeError:  # a proxy's page
            return {}
        return status if isinstance(status, dict) else {}

    def _read_clock(self, response: urllib3.BaseHTTPResponse) -> None:
        with contextlib.suppress(ValueError):
            skew = parsedate_to_datetime(response.headers.get('Date', '')).timestamp() + 0.5 - time.time()
            if abs(skew - self._skew) > 2:  # less is the header's rounding, and latency
                self._skew = skew if abs(skew) > 2 else 0

    def _login(self) -> tuple[Any, urllib3.PoolManager]:
        with self._login_lock:
            session = self._session
            if session is None:
                from kubernetes.client.rest import RESTClientObject

                configuration = self._credentials()
                pool = RESTClientObject(configuration).pool_manager
                pool.pool_classes_by_scheme = {s: self._tracking(c) for s, c in pool.pool_classes_by_scheme.items()}
                session = self._session = configuration, pool
            return session

    def _tracking(self, pool_class: Any) -> type:
        """A pool whose connections close() can reach, also while they wait for a reply's first byte."""
        connections, lock, client = self._connections, self._lock, weakref.proxy(self)

        class Connection(pool_class.ConnectionCls):
            response_class = _Response

            def connect(self) -> None:
                if not client._closed:
                    super().connect()
                with lock:
                    connections.add(self)
                    if client._closed:
                        raise ConnectionAbortedError

        return type(pool_class.__name__, (pool_class,), {'ConnectionCls': Connection})


class _Response(http.client.HTTPResponse):
    """With the default buffer, a burst on a watch costs two system calls for every other event."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(self.fp.detach(), 1 << 18)


def _authorization(configuration: Any) -> dict[str, str]:
    return {auth['key']: auth['value'].strip() for auth in configuration.auth_settings().values() if auth['value']}


def _events(response: urllib3.BaseHTTPResponse, path: str) -> Iterator[Json]:
    rest, last_read = b'', 0.0
    while chunk := response.read1(1 << 16, decode_content=False):
        if time.perf_counter() - last_read > 2 * _GATHER_SECONDS:
            time.sleep(_GATHER_SECONDS)
        last_read = time.perf_counter()
        *lines, rest = (rest + chunk).split(b'\n')
        for line in filter(None, lines):
            event = orjson.loads(without_field_sets(line))
            if event['type'] == 'ERROR':
                raise refused(f'a watch on {path}', event['object'].get('code', 500), event['object'])
            yield event
