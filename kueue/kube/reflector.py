"""Follows one collection on a thread of its own: list once, then watch; or list on each run where watch is refused."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from typing import Generic, NamedTuple, TypeVar

from ..problem import Problem, as_problem
from .client import Client, Json
from .errors import ApiError

T = TypeVar('T')

MAX_OBJECTS = 1_000_000
MAX_UNREAD = 200_000  # beyond this the watch is left unread until the check has caught up
WATCH_SECONDS = (45, 60)  # short, because only its failure to end gives away a stalled stream
RETRY_WATCH_SECONDS = 120
REDISCOVER_SECONDS = 300
BACKOFF_SECONDS = (0.5, 30)  # doubling, then times 1 to 2: at worst one request per 30 s from each feed
CATCH_UP_SECONDS = 1  # for this long, what a resumed watch sends is taken to be history
_BREAKS_BEFORE_RELIST = 3


class Listed(NamedTuple, Generic[T]):
    """A complete list. Objects may have changed several times since the last message."""

    version: str
    at: float
    uids: Collection[str]
    changed: list[T]
    malformed: dict[str, str]  # UID to name


class Changed(NamedTuple, Generic[T]):
    """One write, with none left out since the last message. `at` is 0 for history, whose arrival says nothing."""

    version: str
    at: float
    uid: str
    item: T | None  # None if malformed
    name: str
    deleted: bool


class Bookmark(NamedTuple):
    version: str


class Reflector(Generic[T]):
    """`locate` returns the collection's path. `decode` returns None for an object that it cannot read.

    `seed` gets the first list on the feed's thread, unless the feed resumes from a `version`. All else is drained.
    """

    def __init__(
        self,
        client: Client,
        locate: Callable[[], str],
        decode: Callable[[Json], T | None],
        seed: Callable[[Listed[T]], None],
        version: str = '',
    ) -> None:
        self._seed = None if version else seed
        self._client, self._locate, self._decode, self.version = client, locate, decode, version
        self.mode = 'starting'  # then 'watch', 'list' or 'down'
        self._problem: Problem | None = None
        self._unread: deque[Listed[T] | Changed[T] | Bookmark] = deque()
        self._listed: dict[int, str] = {}  # the last list's UIDs, by fingerprint
        self._path, self._path_expires = '', 0.0
        self._resumed = bool(version)
        self._watch_after = 0.0
        self._live_from: float | None = None
        self._failures = self._breaks = 0
        self._signal = threading.Condition()
        self._wanted, self._busy, self._stopped = True, True, False
        self._thread = threading.Thread(target=self._run, name='kueue-feed', daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Close the client too, to end a call in progress."""
        with self._signal:
            self._stopped, self._busy = True, False
            self._signal.notify_all()

    def kick(self) -> None:
        """A run begins: where there is no watch, it is time to list."""
        with self._signal:
            self._wanted, self._busy = True, self.mode != 'watch' and not self._stopped
            self._signal.notify_all()

    def wait(self, seconds: float) -> None:
        """Until there is nothing more to wait for: the watch is open, the list is in, or it failed."""
        with self._signal:
            self._signal.wait_for(lambda: not self._busy, seconds)

    def state(self) -> tuple[str, Problem | None]:
        with self._signal:
            return self.mode, self._problem

    @property
    def live(self) -> bool:
        """Whether each write now arrives as it happens."""
        live_from = self._live_from
        return live_from is not None and time.monotonic() >= live_from

    def drain(self) -> list[Listed[T] | Changed[T] | Bookmark]:
        return [self._unread.popleft() for _ in range(len(self._unread))]

    def _run(self) -> None:
        while not self._stopped:
            try:
                if self.version and time.monotonic() >= self._watch_after:
                    self._watch()
                elif self._wanted or not self.version:
                    self._list()
                else:
                    self._enter('list')
                    self._rest(lambda: self._wanted)
            except Exception as error:
                self._fail(as_problem(error))

    def _collection(self) -> str:
        if time.monotonic() >= self._path_expires:
            self._path, self._path_expires = self._locate(), time.monotonic() + REDISCOVER_SECONDS
        return self._path

    def _list(self) -> None:
        self._wanted, self._resumed, self._live_from = False, False, None
        path, known = self._collection(), self._listed
        at, version, changed, malformed = self._client.now(), '', [], {}
        listed: dict[int, str] = {}
        for page in self._client.pages(path):
            version = page.metadata['resourceVersion']
            if len(listed) + len(page) + page.metadata.get('remainingItemCount', 0) > MAX_OBJECTS:
                raise too_many(path)
            for fingerprint, raw in page.items(known):
                if fingerprint in known:
                    listed[fingerprint] = known[fingerprint]
                elif uid := _identity(raw)[0]:
                    listed[fingerprint] = uid
                    if (item := self._decode(raw)) is None:
                        malformed[uid] = _name(raw)
                    else:
                        changed.append(item)
        (self._seed or self._unread.append)(Listed(version, at, set(listed.values()), changed, malformed))
        self._seed = None
        self.version, self._listed, self._failures = version, listed, 0
        will_watch = time.monotonic() >= self._watch_after
        self._live_from = time.monotonic() if will_watch else None
        self._enter('starting' if will_watch else 'list')

    def _watch(self) -> None:
        path, opened = self._collection(), None
        try:
            if self._resumed and self._version_is_from_elsewhere(path):
                self.version = ''
                return
            with self._client.watch(path, self.version, random.randint(*WATCH_SECONDS)) as events:
                opened, self._listed, self._resumed = time.monotonic(), {}, False
                self._live_from = self._live_from or opened + CATCH_UP_SECONDS
                self._enter('watch')
                for event in events:
                    self._receive(event)
                    self._failures = self._breaks = 0
        except ApiError as error:
            if opened is None and error.code in (403, 405):
                self._watch_after, self._live_from = time.monotonic() + RETRY_WATCH_SECONDS, None
                return
            if error.code == 410:
                self.version = ''
                self._enter('starting')
                if not self._breaks:  # routine, unless the new list's version expires too
                    self._breaks += 1
                    return
            elif error.code == 429:
                raise
            elif opened is None or error.code:
                if self._failures < _BREAKS_BEFORE_RELIST:
                    raise
                self._client.get(path, {'limit': 1})  # raises unless it is only the watch that fails
            self._broke(error)
        else:
            if time.monotonic() - opened < WATCH_SECONDS[0] / 2:
                self._broke(ApiError(f'The watch on {path} keeps ending early', 'Check any proxy on the way.'))
            else:
                self._failures = self._breaks = 0

    def _version_is_from_elsewhere(self, path: str) -> bool:
        """After a cluster is rebuilt or restored, a watch on a version that it has yet to reach would stay silent."""
        current = self._client.get(path, {'limit': 1})['metadata']['resourceVersion']
        return current.isdecimal() and self.version.isdecimal() and int(current) < int(self.version)

    def _receive(self, event: Json) -> None:
        raw = event['object']
        uid, version = _identity(raw)
        version = version or self.version
        if event['type'] == 'BOOKMARK':
            self._unread.append(Bookmark(version))
        elif uid and event['type'] in ('ADDED', 'MODIFIED', 'DELETED'):
            at, item = self._client.now() if self.live else 0, self._decode(raw)
            self._unread.append(Changed(version, at, uid, item, _name(raw), event['type'] == 'DELETED'))
        self.version = version
        if len(self._unread) >= MAX_UNREAD:
            self._rest(lambda: len(self._unread) < MAX_UNREAD, poll=1)

    def _broke(self, error: ApiError) -> None:
        """One broken stream is routine, and costs nothing: the next one resumes. Several with no event are not."""
        self._breaks += 1
        self._live_from = None
        if self._breaks >= _BREAKS_BEFORE_RELIST:
            self._breaks, self._watch_after = 0, time.monotonic() + RETRY_WATCH_SECONDS  # list meanwhile
            raise error
        self._back_off(self._breaks - 1)

    def _fail(self, problem: Problem) -> None:
        code = problem.code if isinstance(problem, ApiError) else 0
        self._live_from, self._wanted = None, True
        self._failures += 1
        if code == 410 and self._failures == 1:  # history has expired: routine
            return
        self._path_expires = 0  # the CRD may have moved on to another version
        with self._signal:
            self.mode, self._problem = 'down', problem
        self._back_off(self._failures - 1, problem.retry_after if isinstance(problem, ApiError) else 0)

    def _back_off(self, failures: int, at_least: float = 0) -> None:
        shortest, longest = BACKOFF_SECONDS
        seconds = max(min(shortest * 2 ** min(failures, 10), longest) * random.uniform(1, 2), min(at_least, 300))
        until = time.monotonic() + seconds
        self._rest(lambda: time.monotonic() >= until, poll=min(seconds, 1))

    def _enter(self, mode: str) -> None:
        with self._signal:
            self.mode, self._problem = mode, None
            self._busy = mode != 'watch'
            self._signal.notify_all()

    def _rest(self, until: Callable[[], bool], poll: float | None = None) -> None:
        with self._signal:
            while not self._stopped and not until():
                self._busy = False
                self._signal.notify_all()
                self._signal.wait(poll)


def too_many(what: str) -> Problem:
    return ApiError(
        f'{what} has more than {MAX_OBJECTS:,} objects, the most that one instance follows',
        'Have Kueue delete finished Workloads (objectRetentionPolicies), or shard with workload_events_namespaces.',
        retry_after=300,
    )


def _identity(raw: Json) -> tuple[str, str]:
    try:
        return str(raw['metadata'].get('uid') or ''), str(raw['metadata'].get('resourceVersion') or '')
    except (AttributeError, KeyError, TypeError):
        return '', ''


def _name(raw: Json) -> str:
    return f'{raw["metadata"].get("namespace")}/{raw["metadata"].get("name")}'
