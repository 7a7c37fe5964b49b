"""Downloads the page, within a time and a size."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from . import errors
from .errors import ScrapeProblem

MAX_BYTES = 512 << 20
SERVICE_ACCOUNT_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token'


class Reply(NamedTuple):
    body: bytes
    content_type: str


class Fetcher:
    def __init__(self, http: Any, options: Mapping[str, Any]) -> None:
        self._http, self._url = http, options['openmetrics_endpoint']
        url = urlsplit(self._url)
        self.where = url._replace(netloc=url.netloc.rpartition('@')[2], query='').geturl()  # without credentials
        sends_token = options.get('bearer_token_auth') and 'auth_token' not in options
        self._token_path = options.get('bearer_token_path', SERVICE_ACCOUNT_TOKEN) if sends_token else None
        self._worker: threading.Thread | None = None
        self._abandoned = False
        self._reading: Any = None
        self._connection: Any = None

    @property
    def time_limit(self) -> float:
        return float(sum(self._http.options['timeout']))

    def fetch(self, seconds: float) -> Reply:
        """Socket timeouts apply to each read, so only another thread can give up on a server that drips."""
        if self._worker and self._worker.is_alive():
            raise errors.timed_out(self.where)
        result: Future[Reply] = Future()
        self._abandoned = False
        self._worker = threading.Thread(target=self._work, args=(result,), name='kueue-scrape', daemon=True)
        self._worker.start()
        self._worker.join(seconds)
        if not result.done():
            self.hang_up()
            raise errors.timed_out(self.where)
        return result.result()

    def hang_up(self) -> None:
        """Ends any download, and makes the next one use a new connection. Any thread may call it."""
        self._abandoned = True
        if reading := self._reading:
            with suppress(OSError, RuntimeError, ValueError):  # it has just ended by itself
                reading.shutdown()
        elif self._connection:
            self._connection.close()

    def _work(self, result: Future[Reply]) -> None:
        try:
            result.set_result(self._download())
        except ScrapeProblem as problem:
            result.set_exception(problem)
        except Exception as error:  # not chained: it may quote a header
            result.set_exception(errors.failed(self.where, error))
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
                raise errors.refused(self.where, response.status_code, next(response.iter_content(512), b''))
            body = BytesIO()
            for chunk in response.iter_content(1 << 18):
                body.write(chunk)
                if body.tell() > MAX_BYTES:
                    raise ScrapeProblem(
                        'page',
                        f'The page from {self.where} is larger than {MAX_BYTES >> 20} MiB',
                        "Narrow metrics.localQueueMetrics in Kueue's configuration.",
                    )
            return Reply(body.getvalue(), response.headers.get('Content-Type', ''))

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
