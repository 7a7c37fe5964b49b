"""Proof of how far a watch has got.

An open watch that is silent may be up to date, or minutes behind: nothing on it says which. So on each run the API
server is asked for its present resourceVersion. Once the watch has reached that version, by an event or by a
bookmark, it has delivered every write from before the question.

The server has two such versions. That of etcd moves with every write to the cluster, and where etcd sends no progress
notices a watch on a quiet collection never reaches it. That of the watch cache can always be reached, but proves
nothing while the cache itself is behind. The cache's version is therefore trusted until a write arrives that etcd had
long before the cache did, and again once writes arrive on time.
"""

from collections import deque
from typing import NamedTuple

from .client import Client
from .listing import version_of

LATE_SECONDS = 5  # A write that takes longer than this to arrive is late.
_SAMPLES_KEPT = 240  # This is an hour of runs at the default interval.
# Version 0 is answered from the cache, which ignores the limit. No object has this name, so the reply is empty.
_FROM_CACHE = {'resourceVersion': '0', 'fieldSelector': 'metadata.name=-', 'limit': 1}
_FROM_ETCD = {'limit': 1}


class VersionSample(NamedTuple):
    """The server's versions just after `taken_at`."""

    taken_at: float
    cached: int
    stored: int

    def precedes(self, version: str) -> bool:
        """Whether etcd is behind a version that was seen before this sample, as it is after a restore."""
        return self.stored < version_number(version)


def sample_versions(client: Client, path: str) -> VersionSample:
    taken_at = client.now()
    cached = version_of(client.get(path, _FROM_CACHE))
    stored = version_of(client.get(path, _FROM_ETCD))
    return VersionSample(taken_at, version_number(cached), version_number(stored))


class Freshness:
    """The time up to which one reflector has had every write. The reflector's lock guards it."""

    def __init__(self, version: str) -> None:
        self.current_until: float | None = None
        self._version = version_number(version)
        self._samples: deque[VersionSample] = deque(maxlen=_SAMPLES_KEPT)  # Those that etcd was ahead in.
        self._cache_is_behind = False
        self._missed_until = 0  # Writes up to this version were made while no watch was open.

    def has_reached(self, time: float) -> bool:
        return self.current_until is not None and self.current_until >= time

    def listed(self, version: str, at: float | None) -> None:
        """Starts over from a list. `at` is None for a list of the past, which proves nothing about the present."""
        self.current_until, self._version = at, version_number(version)
        self._samples.clear()
        self._cache_is_behind, self._missed_until = False, 0

    def resumed(self, sample: VersionSample) -> None:
        """Takes a sample from just before a watch that follows a gap."""
        self._missed_until = sample.stored
        self.sampled(sample)

    def sampled(self, sample: VersionSample) -> None:
        self._samples.append(sample)
        self._prove()

    def is_on_time(self, version: str, now: float) -> bool:
        """Judges a write that has just arrived. Call `reached` next."""
        number = version_number(version)
        made_before = next((sample for sample in self._samples if sample.stored >= number), None)
        if made_before is None or now - made_before.taken_at <= LATE_SECONDS:
            self._cache_is_behind = False
            return number > self._missed_until
        if made_before.cached < number:
            self._cache_is_behind = True
            if self.has_reached(made_before.taken_at):  # That proof rested on the cache.
                self.current_until = made_before.taken_at
        return False

    def reached(self, version: str) -> None:
        self._version = version_number(version)
        self._prove()

    def _prove(self) -> None:
        for sample in self._samples:
            needed = sample.stored if self._cache_is_behind else min(sample.cached, sample.stored)
            if self._version >= needed and not self.has_reached(sample.taken_at):
                self.current_until = sample.taken_at
        while self._samples and self._samples[0].stored <= self._version:
            self._samples.popleft()


def version_number(version: str) -> int:
    """Versions are decimal numbers. A server that wrote them otherwise would have its open watches believed."""
    return int(version) if version.isdecimal() else 0
