"""A page, cut into families without parsing their samples, and what it says about the replica that served it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from . import errors
from .fetch import Reply

QUEUE_PREFIXES = ('kueue_', 'multikueue_')
LOCAL_QUEUE_PREFIX = 'kueue_local_queue_'

_COMMENTS = re.compile(rb'(?:#.*\n)+')
_TYPE = re.compile(rb'\n# TYPE (\S+) (\w+)')
_VERSION = re.compile(rb'[{,]git_version="([^"]*)"')
_FOLLOWER = re.compile(rb'(?<=[{,]replica_role=")follower(?=")')
_EOF = b'# EOF\n'


@dataclass(frozen=True, slots=True)
class PageFacts:
    leader: bool  # true of a sole replica too
    version: str  # empty before v0.13
    has_queues: bool
    has_resource_metrics: bool
    started: float | None


class Family(NamedTuple):
    name: str
    type: str
    header: bytes
    start: int  # of its samples in the page
    end: int


def is_about_queues(name: str) -> bool:
    """As opposed to being about the process, which a follower has a right to speak of."""
    return name.startswith(QUEUE_PREFIXES) and name != 'kueue_build_info'


def series_of(line: bytes) -> bytes:
    return line[: line.rfind(b'}')]


class Page:
    def __init__(self, reply: Reply, where: str, prefix: str = '') -> None:
        """Refuses a page that is not Kueue's or not whole. `prefix` is what a proxy has put before each name."""
        self._body = body = reply.body
        self.size = len(body)
        self.openmetrics = body.endswith(_EOF)
        self.families = list(self._split('' if prefix.startswith(QUEUE_PREFIXES) else prefix))
        self._by_name = {family.name: family for family in self.families if family.end > family.start}
        if len(self.families) == 1:
            web_page = 'html' in reply.content_type or body[:256].lstrip().startswith(b'<')
            raise errors.not_kueue(where, 'a web page, such as a login form' if web_page else 'other content')
        if not body.endswith(_EOF if 'openmetrics' in reply.content_type else b'\n'):
            raise errors.cut_short(where)
        if not self._is_kueue():
            raise errors.not_kueue(where, "another program's metrics")
        try:
            self.facts = self._facts()
        except (ValueError, IndexError) as error:
            raise errors.malformed(where, error) from None

    def has(self, name: str) -> bool:
        return name in self._by_name

    def lines(self, family: Family) -> list[bytes]:
        reader = BytesIO(self._body)  # shares the bytes
        reader.seek(family.start)
        return reader.readlines(family.end - family.start) if family.end > family.start else []

    def leader_lines(self, family: Family) -> list[bytes]:
        """Without what the leader recorded while it was a follower, except gauges that it has not set since."""
        lines = self.lines(family)
        if self._body.find(b'replica_role="follower"', family.start, family.end) < 0:
            return lines
        if family.type != 'gauge':
            return [line for line in lines if b'"follower"' not in line or not _FOLLOWER.search(line)]
        present = set(map(series_of, lines))
        return [
            line for line in lines if (twin := _FOLLOWER.sub(b'leader', line)) == line or series_of(twin) not in present
        ]

    def _split(self, prefix: str) -> Iterator[Family]:
        """The first family has no name: it is whatever precedes the first TYPE."""
        body = self._body
        name, kind, header, start = '', '', b'', 0
        at = body.find(b'#')
        while at >= 0:
            after = at + 1
            if (at == 0 or body[at - 1] == ord('\n')) and (comments := _COMMENTS.match(body, at)):
                after = comments.end()
                if types := _TYPE.findall(b'\n' + comments[0]):
                    yield Family(name, kind, header, start, at)
                    name, kind = types[-1][0].decode(errors='replace').removeprefix(prefix), types[-1][1].decode()
                    header, start = comments[0].removesuffix(_EOF), after
            at = body.find(b'#', after)
        yield Family(name, kind, header, start, len(body) - len(_EOF) * self.openmetrics)

    def _samples(self, name: str) -> list[bytes]:
        lines = self.lines(self._by_name[name]) if self.has(name) else []
        return [line for line in lines if name.encode() in line and not line.startswith(b'#')]

    def _values(self, name: str) -> list[float]:
        return [
            float(line.rpartition(b'}' if b'}' in line else name.encode())[2].split()[0])
            for line in self._samples(name)
        ]

    def _is_kueue(self) -> bool:
        # Before v0.13, a replica that knows no queue has no family of Kueue's own.
        return (
            any(family.name.startswith(QUEUE_PREFIXES) for family in self.families)
            or any(b'kueue' in line for line in self._samples('leader_election_master_status'))
            or b'controller="clusterqueue' in self._body
        )

    def _facts(self) -> PageFacts:
        leases = self._values('leader_election_master_status')
        version = _VERSION.search(b''.join(self._samples('kueue_build_info')))
        return PageFacts(
            leader=not leases or 1 in leases,
            version=version[1].decode(errors='replace') if version else '',
            has_queues=self.has('kueue_cluster_queue_status') or self.has('kueue_pending_workloads'),
            has_resource_metrics=self.has('kueue_cluster_queue_nominal_quota'),
            started=min(self._values('process_start_time_seconds'), default=None),
        )
