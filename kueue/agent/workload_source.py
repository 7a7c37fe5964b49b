"""The Workloads of one subscription on their way from the API server: its reflector, and its first store."""

from collections.abc import Collection
from typing import NamedTuple

from ..kube.client import Client, Json
from ..kube.freshness import version_number
from ..kube.listing import read_list, version_of
from ..kube.probe import VersionProbe
from ..kube.reflector import Reflector
from ..kube.updates import Listed
from ..model.workload import Workload
from ..sources.workloads import decode_workload, workloads_path
from ..state.store import WorkloadStore
from ..state.write_clock import CLOCK_ERROR_SECONDS
from .delivery.checkpoint import ResumePoint
from .delivery.position import Point
from .delivery.refresh import refreshed


class Scope(NamedTuple):
    """Which Workloads are followed, and which of their labels are kept."""

    namespace: str | None  # None is the whole cluster.
    label_keys: Collection[str] = ()
    only: Collection[str] | None = None  # the namespaces to pick out of the whole cluster


class Record(NamedTuple):
    """One Workload as a list or a watch shows it."""

    workload: Workload | None  # None if it is outside the scope
    version: int


class FirstStore(NamedTuple):
    """A store that is ready to be followed from a point."""

    store: WorkloadStore
    point: Point
    listed: Collection[Workload] = ()  # what it was seeded with
    malformed: dict[str, str] | None = None  # by UID, the names of those that could not be read
    changed_since: Listed[Record] | None = None  # what the store lacks, if the point's own list had expired


class WorkloadSource:
    """Gets a store to start from, off the thread that runs the check, since a large list takes seconds.

    The store is the checkpoint's if there is one. Otherwise it is seeded from a list, which shows the Workloads as they
    were at `replay_from` if that is given. The run's thread collects it with `take_start`, and then owns it.
    """

    def __init__(
        self,
        client: Client,
        scope: Scope,
        probe: VersionProbe,
        *,
        resumed: ResumePoint | None = None,
        is_incomplete: bool = False,
        replay_from: Point | None = None,
    ) -> None:
        """`is_incomplete` says that the checkpoint's jobs lack labels or other fields, which one list then adds."""
        self._client, self._scope, self._replay_from = client, scope, replay_from
        self._incomplete = resumed if is_incomplete else None
        self._start = FirstStore(*resumed) if resumed and not is_incomplete else None
        version = str(resumed.point.version) if resumed else ''
        list_at = str(replay_from.version) if replay_from and not resumed else None
        self.reflector = Reflector(
            client, self._locate, self._decode, self._seed, version, list_at=list_at, probe=probe
        )

    def take_start(self) -> FirstStore | None:
        """Returns the store once, when it is ready. That is before the reflector has its first update."""
        start = self._start
        if start:
            self._start = None
        return start

    def _decode(self, raw: Json) -> Record:
        scope = self._scope
        wanted = scope.only is None or raw['metadata']['namespace'] in scope.only
        return Record(decode_workload(raw, scope.label_keys) if wanted else None, version_number(version_of(raw)))

    def _locate(self) -> str:
        path = workloads_path(self._client, self._scope.namespace)
        if self._incomplete:
            store = self._incomplete.store
            for workload, _ in read_list(self._client, path, self._decode).records.values():
                if workload and (job := store.jobs.get(workload.uid)):
                    store.restore(workload.uid, refreshed(job, workload))
            self._start, self._incomplete = FirstStore(*self._incomplete), None
        return path

    def _seed(self, listed: Listed[Record]) -> None:
        point, records, changed_since = self._replay_from, listed.changed, None
        if point is None:
            point = Point(version_number(listed.version), listed.at)
        elif not listed.exact:
            # The point's version is gone. What has not been written since is as it was then, and the rest is news.
            unchanged_up_to = 0 if shows_a_restore(listed, point) else point.version
            records = [record for record in listed.changed if record.version <= unchanged_up_to]
            news = [record for record in listed.changed if record.version > unchanged_up_to]
            changed_since = listed._replace(changed=news, malformed={})
        store, workloads = WorkloadStore(point.time), [workload for workload, _ in records if workload]
        store.seed(workloads)
        for uid in listed.malformed:
            store.note_unreadable(uid, since_first_list=True)
        self._start = FirstStore(store, point, workloads, listed.malformed, changed_since)


def shows_a_restore(listed: Listed[Record], point: Point) -> bool:
    """Whether a list is later than a point and yet has a lower version, so that the point's version means nothing."""
    is_later = not listed.exact and listed.at > point.time + CLOCK_ERROR_SECONDS
    return is_later and version_number(listed.version) < point.version
