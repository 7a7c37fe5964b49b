"""Asks the API server for its present version on behalf of reflectors. `freshness.py` says why."""

from typing import Protocol

from .client import Client
from .freshness import VersionSample, sample_versions
from .poller import Poller


class Watcher(Protocol):
    """What a probe needs of a reflector."""

    version: str

    @property
    def watched_path(self) -> str | None: ...

    def compare(self, sample: VersionSample, version_before: str) -> None: ...


class VersionProbe:
    """Takes one sample on each run, on a short-lived thread, and gives it to each of its watchers.

    A version belongs to a kind of object and not to a namespace, so the reflectors of one kind can share a probe.
    """

    def __init__(self, client: Client) -> None:
        self.watchers: list[Watcher] = []
        self._client = client
        self._poller = Poller(self._sample, 0, client.monotonic)

    def kick(self) -> None:
        self._poller.kick()

    def wait(self, seconds: float) -> None:
        self._poller.wait(seconds)

    def _sample(self) -> int:
        """Returns how many watchers were given a sample."""
        watching = [(watcher, watcher.version, path) for watcher in self.watchers if (path := watcher.watched_path)]
        if watching:
            _, _, path = watching[0]
            sample = sample_versions(self._client, path)
            for watcher, version_before, _ in watching:
                watcher.compare(sample, version_before)
        return len(watching)
