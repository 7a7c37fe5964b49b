"""Downloads the metrics page, within limits of time and size."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from . import errors
from .errors import ScrapeProblem

MAX_BYTES = 512 << 20
MAX_LINES = 5_000_000  # A page of short lines would fit MAX_BYTES, and still take many times that to read.
SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token'

_CHUNK_BYTES = 1 << 18
_ERROR_BODY_BYTES = 512


class Reply(NamedTuple):
    """A whole reply with status 200, decompressed."""

    body: bytes
    content_type: str


class Fetcher:
    """Downloads from one endpoint, through the base class's HTTP wrapper.

    Socket timeouts apply to each read, so they never end a reply that arrives a byte at a time. Each download therefore
    runs on a thread of its own, which the check's thread can give up on. At most one is under way.
    """

    def __init__(self, http: Any, options: Mapping[str, Any]) -> None:
        self._http, self._url = http, options['openmetrics_endpoint']
        url = urlsplit(self._url)
        # Messages name the endpoint by this form of it, which has no credentials.
        self.where = url._replace(netloc=url.netloc.rpartition('@')[2], query='').geturl()
        sends_token = options.get('bearer_token_auth') and 'auth_token' not in options
        self._token_path = options.get('bearer_token_path', SERVICE_ACCOUNT_TOKEN) if sends_token else None
        self._worker: threading.Thread | None = None
        self._abandoned = False
        self._reading: Any = None
        self._connection: Any = None
        # Each page is written over the last. Getting fresh memory for a large one costs as much as decompressing it.
        self._buffer = BytesIO()

    @property
    def time_limit(self) -> float:
        """The seconds that a scrape may take: the connect timeout plus the read timeout."""
        return float(sum(self._http.options['timeout']))

    def fetch(self, seconds: float) -> Reply:
        """Returns the page within this time, or raises a ScrapeProblem."""
        if self._worker and self._worker.is_alive():
            raise errors.timed_out(self.where)
        outcome: list[Reply | ScrapeProblem] = []
        self._abandoned = False
        self._worker = threading.Thread(target=self._work, args=(outcome,), name='kueue-scrape', daemon=True)
        self._worker.start()
        self._worker.join(seconds)
        if not outcome:
            self.hang_up()
            raise errors.timed_out(self.where)
        if isinstance(outcome[0], ScrapeProblem):
            raise outcome[0].without_traceback()
        return outcome[0]

    def hang_up(self) -> None:
        """Ends any download, and makes the next one use a new connection. Any thread may call it."""
        self._abandoned = True
        if reading := self._reading:
            with suppress(OSError, RuntimeError, ValueError):  # The download may have just ended by itself.
                reading.shutdown()
        elif self._connection:
            self._connection.close()

    def free_buffer(self) -> None:
        """Lets go of the last page, or of the part of it that arrived. Any thread may call it."""
        buffer, self._buffer = self._buffer, BytesIO()
        buffer.close()  # This frees the memory even if a traceback still refers to the buffer.

    def _work(self, outcome: list[Reply | ScrapeProblem]) -> None:
        try:
            outcome.append(self._download())
        except ScrapeProblem as problem:
            outcome.append(problem.without_traceback())
        except Exception as error:  # It is not chained to the problem, because its text may quote a header.
            outcome.append(errors.failed(self.where, error))
        finally:
            self._reading = None
            if self._abandoned:
                self.hang_up()

    def _download(self) -> Reply:
        headers = self._authorization()
        response = self._get(headers)
        # The token may have been rotated since it was read. Kueue answers a stale one with 500.
        if response.status_code in (401, 500) and (renewed := self._authorization()) != headers:
            response.close()
            response = self._get(renewed)
        with response:
            if response.status_code != 200:
                start = next(response.iter_content(_ERROR_BODY_BYTES), b'')
                raise errors.refused(self.where, response.status_code, start)
            return Reply(self._read_body(response), response.headers.get('Content-Type', ''))

    def _read_body(self, response: Any) -> bytes:
        body, lines = self._buffer, 0
        body.seek(0)
        for chunk in response.iter_content(_CHUNK_BYTES):
            body.write(chunk)
            lines += chunk.count(b'\n')
            if body.tell() > MAX_BYTES:
                raise errors.too_large(self.where, f'{MAX_BYTES >> 20} MiB')
            if lines > MAX_LINES:
                raise errors.too_large(self.where, f'{MAX_LINES:,} lines')
        body.truncate()
        return body.getvalue()  # This shares the buffer. A later write copies it only if the page is still in use.

    def _get(self, headers: dict[str, str]) -> Any:
        # Any extra_headers, even empty, would keep a renewed auth_token out of the base class's retry.
        response = self._http.get(self._url, stream=True, extra_headers=headers or None)
        self._reading, self._connection = response.raw, getattr(response.raw, 'connection', None)
        if self._abandoned:
            response.close()
            raise errors.timed_out(self.where)
        return response

    def _authorization(self) -> dict[str, str]:
        if self._token_path is None:
            return {}
        return {'Authorization': f'Bearer {Path(self._token_path).read_text("latin-1").strip()}'}
