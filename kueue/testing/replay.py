"""Plays a recording of a real Kueue into a loopback server, one collection interval at a time."""

import gzip
import time
from collections.abc import Iterator
from pathlib import Path

import orjson

from ..check import KueueCheck
from ..kube import credentials
from ..kube.client import Client, Json
from ..kube.updates import Mode
from .fake_cluster import FakeCluster, Handler

_QUEUE_PLURALS = ('clusterqueues', 'localqueues', 'cohorts', 'resourceflavors', 'topologies', 'workloadpriorityclasses')
PLURALS = ('workloads', *_QUEUE_PLURALS, 'nodes', 'pods', 'namespaces')
_POLL_SECONDS = 0.002


def read_recording(path: Path) -> list[Json]:
    """Returns the records in time order. Their kinds are `tick`, `metrics`, `get` (a list) and `watch` (a write)."""
    return [orjson.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


class Replay:
    """A recording that is being played into a FakeCluster. `now` is the time that it has reached."""

    def __init__(self, records: list[Json], server: FakeCluster) -> None:
        self._records, self._server = records, server
        self.now: float = records[0]['t']
        server.versions = [next(r['path'] for r in records if r.get('path', '').endswith('/workloads')).split('/')[3]]

    def ticks(self) -> Iterator[int]:
        """Each time that this yields, the server is as the cluster was at `now`. Replica N is at /N/metrics."""
        for tick, now in enumerate(r['t'] for r in self._records if r['kind'] == 'tick'):
            before, self.now = self.now, now
            self._server.pages.clear()
            for record in self._records:
                plural = record.get('path', '').rpartition('/')[2]
                if record['kind'] == 'metrics' and record['t'] == now:
                    self._server.pages[str(record['replica'])] = record['body']
                elif record['kind'] == 'get' and not tick and record['t'] == now and plural in PLURALS:
                    for raw in record['body']['items']:
                        self._server.write(plural, raw)
                elif record['kind'] == 'watch' and (before < record['t'] or not tick) and record['t'] <= now:
                    event = record['event']
                    if event['type'] in ('ADDED', 'MODIFIED', 'DELETED'):
                        self._server.write(plural, event['object'], deleted=event['type'] == 'DELETED')
            yield tick

    def serve_recorded_time(self) -> None:
        """Dates the replies on new connections with `now`. A client that follows the cluster's clock then shows it."""
        replay = self

        class DatedHandler(Handler):
            def date_time_string(self, timestamp: float | None = None) -> str:
                return super().date_time_string(replay.now)

        self._server.RequestHandlerClass = DatedHandler

    def client(self) -> Client:
        """Returns a client whose clocks show the recording's time."""
        replay = self

        class ReplayClient(Client):
            def now(self) -> float:
                return replay.now

            monotonic = now

        return ReplayClient(credentials.from_dict(self._server.kubeconfig()))


def catch_up(check: KueueCheck, server: FakeCluster, seconds: float = 10) -> None:
    """Waits until the check's open watches have had all that the server has for them."""
    deadline = time.perf_counter() + seconds
    for subscription in check.reporter.subscriptions if check.reporter else ():
        reflector = subscription.reflector
        while reflector.mode in (Mode.STARTING, Mode.WATCH) and int(reflector.version or 0) < server.watched_version:
            if time.perf_counter() > deadline:
                return
            time.sleep(_POLL_SECONDS)
