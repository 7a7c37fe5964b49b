"""Follows one collection on a thread of its own. It lists once and then watches, or lists on each run if it must."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable
from http import HTTPStatus
from typing import Generic, TypeVar

from ..problem import Problem
from .client import Client, Json
from .errors import ApiError, oldest_watchable_version, problem_to_keep
from .freshness import Freshness, VersionSample, sample_versions
from .listing import Decoder, name_of, read_list, try_decode, uid_of, version_of
from .probe import VersionProbe
from .updates import Bookmark, Changed, Listed, Mode
from .watch import Watch

T = TypeVar('T')

MAX_UNREAD = 200_000  # Beyond this many updates, the watch is left unread until the reader has caught up.
# A watch is short, because the server sends a bookmark as it ends, and a quiet collection has no other sign of life.
WATCH_SECONDS = (10, 14)
RETRY_WATCH_SECONDS = 120
REDISCOVER_SECONDS = 300
DOUBT_SECONDS = 300  # A watch that proves no progress for this long is replaced by a new list.
BACKOFF_SECONDS = (0.5, 30)  # The wait doubles from the first to the second, and is then stretched by up to two.
_LONGEST_RETRY_AFTER_SECONDS = 300
_CATCH_UP_SECONDS = 0.25  # A run waits this long for the watch to reach the version that the server has named.
_RECHECK_SECONDS = 1
_BREAKS_BEFORE_LISTING = 3
_WATCH_REFUSALS = (HTTPStatus.FORBIDDEN, HTTPStatus.METHOD_NOT_ALLOWED)
# The server has compacted that version away, does not support the request, or has yet to reach that version.
_NO_SUCH_VERSION = (HTTPStatus.GONE, HTTPStatus.BAD_REQUEST, HTTPStatus.GATEWAY_TIMEOUT)


class Reflector(Generic[T]):
    """A stream of updates to one collection, with no write left out unless a new list says so.

    `locate` returns the collection's path. `seed` is called with the first list, on the reflector's thread, and every
    later update is drained by one reader. With `version` there is no first list, and the watch resumes from there.
    With `list_at` the first list shows that past version, if the server still has it.
    """

    def __init__(
        self,
        client: Client,
        locate: Callable[[], str],
        decode: Decoder[T],
        seed: Callable[[Listed[T]], None],
        version: str = '',
        *,
        list_at: str | None = None,
        probe: VersionProbe | None = None,
    ) -> None:
        self.version = version  # That of the last update, or empty while a new list is needed.
        self.mode = Mode.STARTING
        self.watch_failure: Problem | None = None  # Why lists last took the place of the watch.
        self._client, self._locate, self._decode = client, locate, decode
        self._seed = None if version else seed
        self._list_at = list_at
        self._probe = probe or VersionProbe(client)
        self._probe.watchers.append(self)
        self._thread = threading.Thread(target=self._run, name='kueue-reflector', daemon=True)
        self._unread: deque[Listed[T] | Changed[T] | Bookmark] = deque()

        # Only the reflector's thread writes these.
        self._path, self._path_expires = '', 0.0
        self._fingerprints: dict[int, str] = {}  # Those of the last list, while no watch has followed it.
        self._after_gap = bool(version)
        self._watch_after = 0.0
        self._failures = self._breaks = 0
        self._has_just_expired = False

        # The condition guards these, and `mode`.
        self._signal = threading.Condition()
        self._problem: Problem | None = None
        self._freshness = Freshness(version)
        self._open_watch: Watch | None = None
        self._list_is_due = self._busy = True
        self._stopped = self._in_doubt = False
        self._progress: tuple[float | None, float] = (None, time.monotonic())  # The last proof, and since when.
        self._awaited = (0.0, 0.0)  # The time of the last sample, and until when a run waits for the watch to reach it.

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Ends the thread without waiting for it. Closing the client also ends a list in progress."""
        with self._signal:
            self._stopped, self._busy = True, False
            self._interrupt()

    def kick(self) -> None:
        """Says that a run begins, so it is time to list, or to ask how far behind the watch is."""
        with self._signal:
            watching = self.mode is Mode.WATCH and not self._in_doubt
            self._list_is_due, self._busy = True, not (watching or self._stopped)
            self._signal.notify_all()
            proven, since = self._progress
            if not watching or proven != self.current_until:
                self._progress = self.current_until, time.monotonic()
            elif time.monotonic() - since > DOUBT_SECONDS:
                self.relist()
        if watching:
            self._probe.kick()

    def wait(self, seconds: float) -> None:
        """Waits at most so long for what `kick` began: a list or a failure, or a watch that has caught up."""
        deadline = time.perf_counter() + seconds
        self._probe.wait(seconds)
        with self._signal:
            self._signal.wait_for(lambda: not self._busy, deadline - time.perf_counter())
            sampled_at, until = self._awaited
            patience = min(until, deadline) - time.perf_counter()
            self._signal.wait_for(lambda: self._freshness.has_reached(sampled_at), patience)

    def relist(self) -> None:
        """Gives up the watch for a new list, because what it has delivered is in doubt."""
        with self._signal:
            self._in_doubt, self._busy = True, not self._stopped
            self._interrupt()

    def state(self) -> tuple[Mode, Problem | None]:
        with self._signal:
            return self.mode, self._problem

    @property
    def current_until(self) -> float | None:
        """The cluster's time up to which every write is proven to have been delivered. Read it before `drain`."""
        return self._freshness.current_until

    def drain(self) -> list[Listed[T] | Changed[T] | Bookmark]:
        return [self._unread.popleft() for _ in range(len(self._unread))]

    @property
    def watched_path(self) -> str | None:
        return self._path if self.mode is Mode.WATCH and not self._stopped else None

    def compare(self, sample: VersionSample, version_before: str) -> None:
        """Holds the watch against the server's versions. `version_before` is ours from before the sample."""
        with self._signal:
            if sample.precedes(version_before):
                self.relist()  # etcd was restored, and a watch from a version that it has yet to reach stays silent.
            elif not self._in_doubt:
                self._freshness.sampled(sample)
                self._awaited = sample.taken_at, time.perf_counter() + _CATCH_UP_SECONDS

    def _run(self) -> None:
        while not self._stopped:
            try:
                if self._in_doubt:
                    self._forget_version()
                elif self.version and time.monotonic() >= self._watch_after:
                    self._watch()
                elif self._list_is_due or not self.version:
                    self._list()
                else:
                    self._enter(Mode.LIST)
                    self._rest(lambda: self._list_is_due or self._in_doubt)
            except Exception as error:
                self._fail(problem_to_keep(error))

    def _collection(self) -> str:
        if time.monotonic() >= self._path_expires:
            self._path, self._path_expires = self._locate(), time.monotonic() + REDISCOVER_SECONDS
        return self._path

    def _forget_version(self) -> None:
        with self._signal:
            self.version, self._in_doubt = '', False
            if self.mode is Mode.WATCH:
                self._enter(Mode.STARTING)

    def _list(self) -> None:
        self._list_is_due = False
        path, list_at = self._collection(), self._list_at
        try:
            listing = read_list(self._client, path, self._decode, version=list_at, known=self._fingerprints)
        except ApiError as error:
            if not (list_at and error.code in _NO_SUCH_VERSION):
                raise
            self._list_at = None
            return
        if not listing.version:
            raise ApiError(f'The list of {path} has no resourceVersion', 'Check any proxy on the way.')
        exact = listing.version == list_at
        uids = set(listing.fingerprints.values())
        listed = Listed(listing.version, listing.listed_at, uids, listing.items, listing.malformed, exact)
        (self._seed or self._unread.append)(listed)
        self._seed = self._list_at = None
        self._fingerprints, self._after_gap, self._failures = listing.fingerprints, exact, 0
        with self._signal:
            self.version = listing.version
            self._freshness.listed(listing.version, None if exact else listing.listed_at)
            self._list_is_due |= exact
            self._enter(Mode.STARTING if time.monotonic() >= self._watch_after else Mode.LIST)

    def _watch(self) -> None:
        path = self._collection()
        if self._after_gap:
            sample = sample_versions(self._client, path)
            if sample.precedes(self.version):
                self._forget_version()
                return
            with self._signal:
                self._freshness.resumed(sample)
                self._awaited = sample.taken_at, time.perf_counter() + _CATCH_UP_SECONDS
        opened_at, self._after_gap = None, True
        try:
            with self._client.watch(path, self.version, random.randint(*WATCH_SECONDS)) as watch:
                opened_at, self._fingerprints = time.monotonic(), {}
                self._follow(watch)
        except ApiError as error:
            if not (self._stopped or self._in_doubt):
                self._watch_failed(path, error, was_open=opened_at is not None)
            return
        if self._stopped or self._in_doubt:
            return
        if time.monotonic() - opened_at < WATCH_SECONDS[0] / 2:
            self._broke(ApiError(f'The watch on {path} keeps ending early', 'Check any proxy on the way.'))
        else:
            self._after_gap = False
            self._note_success()

    def _follow(self, watch: Watch) -> None:
        with self._signal:
            if self._stopped or self._in_doubt:
                return
            self._open_watch = watch
            self._enter(Mode.WATCH)
        try:
            for event in watch:
                self._receive(event)
                self._note_success()
                if len(self._unread) >= MAX_UNREAD:
                    self._rest(lambda: len(self._unread) < MAX_UNREAD, _RECHECK_SECONDS)
        finally:
            with self._signal:
                self._open_watch = None

    def _receive(self, event: Json) -> None:
        raw, kind = event['object'], event['type']
        uid, version = uid_of(raw), version_of(raw) or self.version
        is_write = bool(uid) and kind in ('ADDED', 'MODIFIED', 'DELETED')
        item, now = try_decode(self._decode, raw) if is_write else None, self._client.now()
        with self._signal:
            if self._in_doubt:
                return
            if is_write:
                at = now if self._freshness.is_on_time(version, now) else None
                self._unread.append(Changed(version, at, uid, item, name_of(raw), kind == 'DELETED', kind == 'ADDED'))
            elif kind == 'BOOKMARK':
                self._unread.append(Bookmark(version))
            self._freshness.reached(version)
            self.version = version
            self._signal.notify_all()

    def _note_success(self) -> None:
        self._failures, self._breaks, self._has_just_expired = 0, 0, False

    def _watch_failed(self, path: str, error: ApiError, was_open: bool) -> None:
        """Decides between a new list, another watch, listing for a while, and a failure that is reported."""
        if not was_open and error.code in _WATCH_REFUSALS:
            self._list_for_a_while(error)
            return
        if error.code == HTTPStatus.GONE:
            self._forget_version()
            if not self._has_just_expired:  # Expired history is routine, unless the new list's version expires too.
                # A list of the oldest past that can be watched keeps the gap short. After a restart of the API
                # server, nothing at all was written in it.
                self._list_at = oldest_watchable_version(error)
                self._has_just_expired, self._breaks = True, 1
                return
        elif error.code == HTTPStatus.TOO_MANY_REQUESTS:
            raise error
        elif not was_open or error.code:
            if self._failures < _BREAKS_BEFORE_LISTING:
                raise error
            sample_versions(self._client, path)  # This raises too, unless it is only watches that fail.
        self._broke(error)

    def _broke(self, error: ApiError) -> None:
        """One broken watch is routine, and the next one resumes. After several with no event, lists take over."""
        self._breaks += 1
        if self._breaks >= _BREAKS_BEFORE_LISTING:
            self._list_for_a_while(error)
            raise error
        self._back_off(self._breaks - 1)

    def _list_for_a_while(self, error: ApiError) -> None:
        self.watch_failure = Problem(error.cause, error.remedy)
        self._breaks, self._watch_after = 0, time.monotonic() + RETRY_WATCH_SECONDS

    def _fail(self, problem: Problem) -> None:
        self._failures += 1
        self._path_expires = 0  # The CRD may have moved on to another version.
        with self._signal:
            self.mode, self._problem, self._list_is_due = Mode.DOWN, problem, True
        self._back_off(self._failures - 1, problem.retry_after if isinstance(problem, ApiError) else 0)

    def _back_off(self, failures: int, at_least: float = 0) -> None:
        shortest, longest = BACKOFF_SECONDS
        doubled = min(shortest * 2 ** min(failures, 10), longest)
        seconds = max(doubled * random.uniform(1, 2), min(at_least, _LONGEST_RETRY_AFTER_SECONDS))
        until = time.monotonic() + seconds
        self._rest(lambda: time.monotonic() >= until, min(seconds, _RECHECK_SECONDS))

    def _enter(self, mode: Mode) -> None:
        with self._signal:
            self.mode, self._problem = mode, None
            self._busy = mode is not Mode.WATCH and not self._stopped
            self._signal.notify_all()

    def _rest(self, until: Callable[[], bool], recheck_seconds: float | None = None) -> None:
        """Waits, and meanwhile tells a run that there is nothing to wait for."""
        with self._signal:
            while not self._stopped and not until():
                self._busy = False
                self._signal.notify_all()
                self._signal.wait(recheck_seconds)

    def _interrupt(self) -> None:
        if self._open_watch:
            self._open_watch.abort()
        self._signal.notify_all()
