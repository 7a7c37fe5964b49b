"""Splits the body of a watch into lines, in time and memory that grow only in step with its length."""

from collections.abc import Iterable, Iterator

from .errors import ApiError

# etcd stores objects of up to 1.5 MiB by default, so no real event comes near this.
MAX_LINE_BYTES = 16 << 20


def split_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yields each complete line that is not blank. Raises ValueError if the body ends in the middle of one."""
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
