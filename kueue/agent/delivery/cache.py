"""The Agent's persistent cache, with its failures made visible."""

import uuid

from datadog_checks.base import AgentCheck

from ...problem import Problem
from ...text import printable, shorten

_MAX_DETAIL_LENGTH = 200


class CacheError(Problem):
    """The cache cannot be read or written."""

    def __init__(self, verb: str, detail: object) -> None:
        reason = shorten(printable(str(detail)), _MAX_DETAIL_LENGTH)
        super().__init__(
            f"Cannot {verb} the checkpoint in the Agent's cache ({reason})",
            "Check that the Agent's run_path is a writable directory with free space. "
            'Until then, only the Lease can carry reporting across a restart.',
        )


class Cache:
    """The keys under one prefix. Every failure is raised as a CacheError.

    The Agent raises RuntimeError when a read fails, and says nothing when a write does. So each write is read back.
    """

    def __init__(self, check: AgentCheck, prefix: str) -> None:
        self._check, self._prefix = check, prefix

    def read(self, key: str) -> str:
        try:
            return str(self._check.read_persistent_cache(self._prefix + key))
        except (RuntimeError, OSError, UnicodeError) as error:
            raise CacheError('read', error) from None

    def write(self, key: str, value: str) -> None:
        try:
            self._check.write_persistent_cache(self._prefix + key, value)
        except (RuntimeError, OSError) as error:
            raise CacheError('write', error) from None
        if self.read(key) != value:
            raise CacheError('write', 'what was written does not read back')

    def is_writable(self) -> bool:
        try:
            self.write('probe', uuid.uuid4().hex)
        except CacheError:
            return False
        return True
