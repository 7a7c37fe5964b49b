"""Requests to the API server. Bodies are read raw, because the `kubernetes` package's model classes are too slow."""

import contextlib
import io
import threading
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

import orjson
import urllib3

from ..__about__ import __version__
from .connections import Connections
from .credentials import Credentials, Session
from .errors import ApiError, refused, retry_after_seconds, unreachable
from .page import ListPage
from .watch import Watch

Json = dict[str, Any]

CONNECT_TIMEOUT = 5
PAGE_SIZE = 500
MAX_REPLY_BYTES = 512 << 20
THROTTLED_RETRIES = 10  # This is as many as kubectl makes.
_THROTTLED_WAIT_SECONDS = 1  # This applies when the server does not say how long to wait.
_LONGEST_THROTTLED_WAIT_SECONDS = 60
_MAX_STATUS_BYTES = 1 << 20
_REPLY_CHUNK_BYTES = 1 << 20
_SKEW_TOLERANCE_SECONDS = 2  # A smaller difference comes from latency and from the Date header's whole seconds.
_TRANSPORT_ERRORS = (urllib3.exceptions.HTTPError, OSError, ValueError)


def path_of(group_version: str, plural: str, namespace: str | None = None, *rest: str) -> str:
    """Builds an API path. `group_version` is as in apiVersion. Names are escaped, so none can reach another path."""
    root = '/apis' if '/' in group_version else '/api'
    parts = ('namespaces', namespace, plural, *rest) if namespace else (plural, *rest)
    return '/'.join((root, group_version, *(quote(part, safe='') for part in parts)))


class Client:
    """A connection to one API server. It is safe to share between threads.

    Every call has a timeout, and every failure is raised as a Problem. With `retry_throttled`, a read that the server
    answers with 429 is tried again after the wait that it asks for. A write never is, because a 429 to an eviction is
    a refusal. The check leaves the option off, since its readers have a back-off of their own.
    """

    def __init__(self, credentials: Credentials, timeout: float = 30, retry_throttled: bool = False) -> None:
        self.timeout = timeout
        self._credentials = credentials
        self.retry_throttled = retry_throttled
        self._connections = Connections()
        self._session: Session | None = None
        self._login_lock = threading.Lock()
        self._skew = 0.0

    @property
    def server(self) -> str:
        return self._log_in().server

    @property
    def namespace(self) -> str | None:
        """The namespace of the pod, or of the kubeconfig's context."""
        return self._log_in().namespace

    def now(self) -> float:
        """Returns the time by the cluster's clock, which is the one that dates its objects."""
        return time.time() + self._skew

    def monotonic(self) -> float:
        """Returns the time by which reads fall due. A replay overrides both clocks."""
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
            reply = orjson.loads(self._read_body(response, MAX_REPLY_BYTES))
            if not isinstance(reply, dict):
                raise ValueError('the reply is not an object')
        return reply

    def pages(self, path: str, query: Mapping[str, object] | None = None) -> Iterator[ListPage]:
        """Yields the pages of one consistent list. `listing.read_list` is the way to read them."""
        query = {'limit': PAGE_SIZE, **(query or {})}
        while True:
            with self._exchange('GET', path, query, None, {'Accept-Encoding': 'gzip'}, self.timeout) as response:
                page = ListPage(self._read_body(response, MAX_REPLY_BYTES))
            yield page
            token = page.metadata.get('continue')
            if not token:
                return
            # The token names the version, and the server refuses a request that names it twice.
            query = {key: value for key, value in query.items() if not key.startswith('resourceVersion')}
            query['continue'] = token

    @contextlib.contextmanager
    def watch(self, path: str, version: str, seconds: int) -> Iterator[Watch]:
        """Opens a watch on the writes after `version`, which the server ends after `seconds`."""
        query = {'watch': 'true', 'resourceVersion': version, 'allowWatchBookmarks': 'true', 'timeoutSeconds': seconds}
        with self._exchange('GET', path, query, None, {}, seconds + CONNECT_TIMEOUT) as response:
            yield Watch(response, path)

    def close(self) -> None:
        """Ends the calls in progress on other threads, and refuses new ones. It does not block."""
        self._connections.close()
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
        """Gives a successful response. A failure of the transport, also in the caller's block, becomes an ApiError."""
        server, what = self.server, f'{method} {path}'
        url = server + path + (f'?{urlencode(query)}' if query else '')
        response = None
        try:
            response = self._send(method, url, body, headers, timeout)
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                status = self._read_status(response)
                raise refused(what, response.status, status, response.headers.get('Retry-After', ''))
            yield response
        except _TRANSPORT_ERRORS as error:
            raise unreachable(server, what, error) from None
        finally:
            if response is not None:
                _release(response)

    def _send(
        self, method: str, url: str, body: Json | None, headers: dict[str, str], timeout: float
    ) -> urllib3.BaseHTTPResponse:
        """Sends a request, and repeats it for a rotated token and, if asked to, for a server that sheds load."""
        headers = {'Accept': 'application/json', 'User-Agent': f'kueue-check/{__version__}', **headers}
        retries_left = THROTTLED_RETRIES if self.retry_throttled and method == 'GET' else 0
        token_is_fresh = False
        while True:
            session = self._log_in()
            response = session.pool.urlopen(
                method,
                url,
                body=None if body is None else orjson.dumps(body),
                headers=session.headers(headers),
                timeout=urllib3.Timeout(connect=min(CONNECT_TIMEOUT, timeout), read=timeout),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            self._read_clock(response)
            if response.status == HTTPStatus.UNAUTHORIZED and not token_is_fresh:
                _release(response)
                self._session, token_is_fresh = None, True
            elif response.status == HTTPStatus.TOO_MANY_REQUESTS and retries_left:
                _release(response)
                retries_left -= 1
                asked = retry_after_seconds(response.headers.get('Retry-After', ''))
                wait = _THROTTLED_WAIT_SECONDS if asked is None else asked
                self._connections.closed.wait(min(wait, _LONGEST_THROTTLED_WAIT_SECONDS))
            else:
                return response

    def _read_body(self, response: urllib3.BaseHTTPResponse, max_bytes: int) -> bytes:
        deadline = time.perf_counter() + self.timeout
        # Closing the buffer frees it at once, although an exception's traceback may keep this frame for long.
        with io.BytesIO() as body:
            while chunk := response.read1(_REPLY_CHUNK_BYTES):
                if body.tell() + len(chunk) > max_bytes:
                    raise ApiError(
                        f'A reply of the Kubernetes API is larger than {max_bytes >> 20} MiB',
                        'Check that no proxy on the way drops the limit parameter.',
                    )
                if time.perf_counter() > deadline:
                    raise TimeoutError
                body.write(chunk)
            return body.getvalue()

    def _read_status(self, response: urllib3.BaseHTTPResponse) -> Json:
        """Returns the Status object of a refusal, or nothing if the body is something else, such as a proxy's page."""
        try:
            status = orjson.loads(self._read_body(response, _MAX_STATUS_BYTES))
        except (orjson.JSONDecodeError, ApiError):
            return {}
        return status if isinstance(status, dict) else {}

    def _read_clock(self, response: urllib3.BaseHTTPResponse) -> None:
        with contextlib.suppress(ValueError, OverflowError):
            # The header is rounded down to a second, so the server's time is half a second later on average.
            skew = parsedate_to_datetime(response.headers.get('Date', '')).timestamp() + 0.5 - time.time()
            if abs(skew - self._skew) > _SKEW_TOLERANCE_SECONDS:
                self._skew = skew if abs(skew) > _SKEW_TOLERANCE_SECONDS else 0

    def _log_in(self) -> Session:
        with self._login_lock:
            session = self._session
            if session is None or session.expired:
                session = self._credentials.login()
                self._connections.track(session.pool)
                self._session = session
            return session


def _release(response: urllib3.BaseHTTPResponse) -> None:
    """Closes an unfinished response's connection. One that was read to its end has gone back to the pool already."""
    response.close()
    response.release_conn()
