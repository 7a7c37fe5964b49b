"""Picks the families and lines of a page that count, before any is parsed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from .page import LOCAL_QUEUE_PREFIX, Family, MetricsPage, is_about_queues

_FOLLOWER_LABEL = b'replica_role="follower"'
_FOLLOWER_VALUE = re.compile(rb'(?<=[{,]replica_role=")follower(?=")')


@dataclass(frozen=True)
class Selection:
    """The options that leave out whole parts of a page."""

    followers: bool
    local_queues: bool
    buckets: bool

    def families(self, page: MetricsPage) -> list[Family]:
        """A follower speaks only for its own process. Its view of the queues would double the leader's."""
        wants_queues = page.facts.leader or self.followers
        return [
            family
            for family in page.families
            if (wants_queues or not is_about_queues(family.name))
            and (self.local_queues or not family.name.startswith(LOCAL_QUEUE_PREFIX))
        ]

    def blocks(self, page: MetricsPage, family: Family) -> Iterable[list[bytes]]:
        """Returns the lines of a family that count, a block at a time."""
        blocks: Iterable[list[bytes]] = page.blocks(family)
        if not self.followers and is_about_queues(family.name) and page.contains(family, _FOLLOWER_LABEL):
            blocks = [_without_follower_history(list(page.lines(family)), family.type)]
        # The OpenMetrics parser refuses a histogram that has no buckets.
        if family.type == 'histogram' and not (self.buckets or page.openmetrics):
            bucket = f'{family.written_name}_bucket{{'.encode()
            blocks = ([line for line in block if not line.startswith(bucket)] for block in blocks)
        return blocks

    def lines(self, page: MetricsPage, family: Family) -> Iterable[bytes]:
        return chain.from_iterable(self.blocks(page, family))


def _without_follower_history(lines: list[bytes], family_type: str) -> list[bytes]:
    """Drops what the leader recorded while it was a follower, except the gauges that it has not set since."""
    as_leader = {line: _FOLLOWER_VALUE.sub(b'leader', line) for line in lines if _FOLLOWER_LABEL in line}
    stale = {line for line, twin in as_leader.items() if twin != line}
    if family_type == 'gauge':
        present = set(map(_without_value, lines))
        stale = {line for line in stale if _without_value(as_leader[line]) in present}
    return [line for line in lines if line not in stale]


def _without_value(line: bytes) -> bytes:
    return line.rpartition(b'}')[0]
