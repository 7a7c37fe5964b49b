"""The body of a watch: a stream of JSON events, one to a line."""

import time
from collections.abc import Iterable, Iterator
from http import HTTPStatus
from typing import Any

import orjson
import urllib3

from .connections import cut
from .errors import ApiError, refused

MAX_LINE_BYTES = 16 << 20  # etcd stores objects of up to 1.5 MiB by default, so no real event comes near this.
_CHUNK_BYTES = 64 << 10
_BURST_SECONDS = 0.05


class Watch:
    """The events of one open watch. One thread iterates over them, and any thread may abort it.

    An ERROR event is raised as an ApiError, and a line that is no event as a ValueError.
    """

    def __init__(self, response: urllib3.BaseHTTPResponse, path: str) -> None:
        self._response, self._path = response, path

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for line in split_lines(self._chunks()):
            event = orjson.loads(line)
            if not (isinstance(event, dict) and 'type' in event and isinstance(event.get('object'), dict)):
                raise ValueError('the line is not a watch event')
            if event['type'] == 'ERROR':
                code = event['object'].get('code')
                known_code = code if isinstance(code, int) else HTTPStatus.INTERNAL_SERVER_ERROR.value
                raise refused(f'a watch on {self._path}', known_code, event['object'])
            yield event

    def abort(self) -> None:
        cut(self._response.connection)

    def _chunks(self) -> Iterator[bytes]:
        last_read = 0.0
        while chunk := self._response.read1(_CHUNK_BYTES, decode_content=False):
            # Writes come in bursts. A pause at the start of one lets it be read in one go, not with a wake-up each.
            if time.perf_counter() - last_read > 2 * _BURST_SECONDS:
                time.sleep(_BURST_SECONDS)
            last_read = time.perf_counter()
            yield chunk


def split_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yields each line that is not blank, in linear time. Raises ValueError if the body ends in the middle of one."""
    unfinished = bytearray()
    for chunk in chunks:
        *lines, rest = chunk.split(b'\n')
        if lines and unfinished:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
        unfinished += rest
        if max(len(unfinished), len(lines[0]) if lines else 0) > MAX_LINE_BYTES:
            raise ApiError(
                f'An event on a watch of the Kubernetes API is larger than {MAX_LINE_BYTES >> 20} MiB',
                'Check that no proxy on the way rewrites the reply.',
            )
        yield from (line for line in lines if line and not line.isspace())
    if unfinished.strip():
        raise ValueError('the last line is cut short')
