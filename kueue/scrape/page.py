"""Cuts a metrics page into families without parsing their samples, and reads which replica served it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from typing import NamedTuple

from ..text import printable
from . import errors
from .fetch import Reply

QUEUE_PREFIXES = ('kueue_', 'multikueue_')
LOCAL_QUEUE_PREFIX = 'kueue_local_queue_'
START_FAMILY = 'process_start_time_seconds'

MAX_FAMILIES = 10_000  # Kueue has about 200.
MAX_LINE_BYTES = 1 << 16  # The library's parser takes quadratic time over a line.

_LEADER_FAMILY = 'leader_election_master_status'
_LAST_TIMESTAMP = 1e11  # This is in the year 5138. A time in milliseconds is beyond it.
_COMMENTS = re.compile(rb'(?:#.*\n){1,%d}' % MAX_LINE_BYTES)  # Each repetition takes memory, so they are bounded.
_TYPE = re.compile(rb'\n# TYPE (\S+) (\w+)')
_VERSION = re.compile(rb'[{,]git_version="([^"]{1,100})"')
_EOF = b'# EOF\n'
_BLOCK_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class PageFacts:
    """What a page says about the process that served it. The user's filters have no bearing on these."""

    leader: bool  # A sole replica counts as the leader.
    version: str | None  # Kueue gives its version from v0.13.
    has_queues: bool
    has_resource_metrics: bool
    started: float | None  # The start of the process, in Unix seconds.


class Family(NamedTuple):
    """One metric family: its HELP and TYPE lines, and the offsets in the page between which its samples lie."""

    name: str
    written_name: str  # This has any prefix that a proxy has added.
    type: str
    header: bytes
    start: int
    end: int


def is_about_queues(family: str) -> bool:
    """Whether a family describes the cluster, as opposed to the process that serves it."""
    return family.startswith(QUEUE_PREFIXES) and family != 'kueue_build_info'


def is_timestamp(value: float) -> bool:
    """Whether a value can be a time in Unix seconds. Go writes 0 for something that has not happened yet."""
    return 0 < value < _LAST_TIMESTAMP


class MetricsPage:
    """A whole page of Kueue's metrics. The constructor raises a ScrapeProblem for any other reply.

    The first of `families` has no name and no header: it is whatever precedes the first TYPE line.
    """

    def __init__(self, reply: Reply, where: str, prefix: str = '') -> None:
        """`where` names the endpoint in messages. `prefix` is what a proxy has put before each family's name."""
        self._body = body = reply.body
        self._where = where
        self.size = len(body)
        self.openmetrics = body.endswith(_EOF)
        self.families = self._split('' if prefix.startswith(QUEUE_PREFIXES) else prefix)
        self._by_name = {family.name: family for family in self.families if family.end > family.start}
        if len(self.families) == 1:
            web_page = 'html' in reply.content_type or body[:256].lstrip().startswith(b'<')
            raise errors.not_kueue(where, 'a web page, such as a login form' if web_page else 'other content')
        if not body.endswith(_EOF if 'openmetrics' in reply.content_type else b'\n'):
            raise errors.cut_short(where)
        if not self._is_kueue():
            raise errors.not_kueue(where, "another program's metrics")
        self.facts = self._facts()

    def has(self, name: str) -> bool:
        return name in self._by_name

    def blocks(self, family: Family) -> Iterator[list[bytes]]:
        """Yields the lines after the family's header, each with its newline, less any blank ones at the end.

        They come a block at a time, since all the lines of a large family would take much memory.
        """
        end = family.end
        while self._body.endswith(b'\n\n', family.start, end):
            end -= 1
        reader = BytesIO(self._body)  # This shares the bytes, and does not copy them.
        reader.seek(family.start)
        while (left := end - reader.tell()) > 0:
            yield reader.readlines(min(left, _BLOCK_BYTES))

    def lines(self, family: Family) -> Iterator[bytes]:
        return chain.from_iterable(self.blocks(family))

    def contains(self, family: Family, text: bytes) -> bool:
        return self._body.find(text, family.start, family.end) >= 0

    def _split(self, prefix: str) -> list[Family]:
        families = []
        name, kind, header, start = '', '', b'', 0
        for comments in self._comment_blocks():
            if comments.end() - comments.start() > MAX_LINE_BYTES:
                raise errors.malformed(self._where, f'it has {MAX_LINE_BYTES >> 10} KiB of comments in a row')
            if types := _TYPE.findall(b'\n' + comments[0]):
                families.append(Family(name.removeprefix(prefix), name, kind, header, start, comments.start()))
                name, kind = types[-1][0].decode(errors='replace'), types[-1][1].decode()
                header, start = comments[0].removesuffix(_EOF), comments.end()
                if len(families) > MAX_FAMILIES:
                    raise errors.too_large(self._where, f'{MAX_FAMILIES:,} metric families')
        end = self.size - len(_EOF) if self.openmetrics else self.size
        return [*families, Family(name.removeprefix(prefix), name, kind, header, start, end)]

    def _comment_blocks(self) -> Iterator[re.Match[bytes]]:
        """Yields each run of comment lines. A search for one byte is many times faster than one for a pattern."""
        body, position = self._body, 0
        while (position := body.find(b'#', position)) >= 0:
            starts_line = position == 0 or body[position - 1] == ord('\n')
            if starts_line and (comments := _COMMENTS.match(body, position)):
                yield comments
                position = comments.end()
            elif (position := body.find(b'\n', position)) < 0:
                return

    def _samples(self, name: str) -> list[bytes]:
        lines = self.lines(self._by_name[name]) if self.has(name) else []
        return [line for line in lines if name.encode() in line and not line.startswith(b'#')]

    def _values(self, name: str) -> list[float]:
        rests = [line.rpartition(b'}' if b'}' in line else name.encode())[2] for line in self._samples(name)]
        try:
            return [float(rest.split()[0]) for rest in rests]
        except (ValueError, IndexError):
            raise errors.malformed(self._where, f'the value of {name} is not a number') from None

    def _is_kueue(self) -> bool:
        # Before v0.13, a replica that knows no queue has no family of Kueue's own.
        return (
            any(family.name.startswith(QUEUE_PREFIXES) for family in self.families)
            or any(b'kueue' in line for line in self._samples(_LEADER_FAMILY))
            or b'controller="clusterqueue' in self._body
        )

    def _facts(self) -> PageFacts:
        elections = self._values(_LEADER_FAMILY)
        version = next(filter(None, map(_VERSION.search, self._samples('kueue_build_info'))), None)
        return PageFacts(
            leader=not elections or 1 in elections,
            version=printable(version[1].decode(errors='replace')) if version else None,
            has_queues=self.has('kueue_cluster_queue_status') or self.has('kueue_pending_workloads'),
            has_resource_metrics=self.has('kueue_cluster_queue_nominal_quota'),
            started=min(filter(is_timestamp, self._values(START_FAMILY)), default=None),
        )
