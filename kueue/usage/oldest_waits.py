"""The longest current wait in each LocalQueue."""

from collections import Counter
from collections.abc import Iterable

from ..catalog.derived import OLDEST_WAIT
from ..state.index import LocalQueueKey
from .series import Rows, Series

KEEP_EMPTY_SECONDS = 3600

_GroupKey = tuple[str, str | None, tuple[str, ...]]  # namespace, LocalQueue, and the tags that its jobs have


class _Group:
    """The waiting jobs behind one series."""

    __slots__ = ('oldest', 'series', 'since')

    def __init__(self, key: _GroupKey) -> None:
        self.series = Series(OLDEST_WAIT, key[0], key[1], tags=key[2])
        self.since: dict[str, int] = {}  # by UID
        self.oldest: int | None = None  # None until it is next needed


class OldestWaits:
    """A LocalQueue without waiting jobs keeps a series at 0, so that a monitor on it recovers and does not go silent.

    Jobs with tags of their own have a further series, which says 0 once when the last of them stops waiting.
    """

    def __init__(self) -> None:
        self._groups: dict[_GroupKey, _Group] = {}
        self._jobs: Counter[LocalQueueKey] = Counter()  # unfinished ones, whether they wait or not
        self._last_used: dict[LocalQueueKey, float] = {}
        self._emptied: set[_GroupKey] = set()  # groups with tags of their own that have a last 0 to send

    def add(self, uid: str, key: _GroupKey, since: int | None) -> None:
        """Count a job, which waits if `since` is set."""
        self._jobs[local_queue := key[:2]] += 1
        if local_queue not in self._last_used:
            self._keep(local_queue, 0)
        if since is not None:
            group = self._groups.get(key) or self._groups.setdefault(key, _Group(key))
            group.since[uid], group.oldest = since, None

    def remove(self, uid: str, key: _GroupKey, at: float) -> None:
        self._jobs[key[:2]] -= 1
        self._last_used[key[:2]] = at
        group = self._groups.get(key)
        if group and group.since.pop(uid, None) is not None:
            group.oldest = None
            if key[2] and not group.since:
                self._emptied.add(key)

    def local_queues(self) -> Iterable[LocalQueueKey]:
        """Those that have a series."""
        return self._last_used.keys()

    def namespaces_in_use(self) -> set[str]:
        return {namespace for (namespace, _), jobs in self._jobs.items() if jobs}

    def rows(self, now: float) -> Rows:
        rows = Rows()
        for group in self._groups.values():
            if group.oldest is None and group.since:
                group.oldest = min(group.since.values())
            rows.series.append(group.series)
            rows.values.append(0.0 if group.oldest is None else max(float(now - group.oldest), 0.0))
        self._drop_emptied()
        return rows

    def tidy(self, existing: Iterable[LocalQueueKey], now: float) -> None:
        """Keep a series for each LocalQueue that exists, and forget the others once they have long been empty."""
        for local_queue in existing:
            self._keep(local_queue, now)
        for local_queue, used_at in list(self._last_used.items()):
            if not self._jobs[local_queue] and now - used_at > KEEP_EMPTY_SECONDS:
                del self._last_used[local_queue], self._jobs[local_queue], self._groups[*local_queue, ()]
        # `rows` drops these, but nobody calls it on an instance that stands by.
        if len(self._emptied) > len(self._last_used):
            self._drop_emptied()

    def _keep(self, local_queue: LocalQueueKey, used_at: float) -> None:
        if local_queue not in self._last_used:
            self._groups[*local_queue, ()] = _Group((*local_queue, ()))
        self._last_used[local_queue] = used_at

    def _drop_emptied(self) -> None:
        for key in self._emptied:
            if not self._groups[key].since:
                del self._groups[key]
        self._emptied.clear()
