"""Reads the message in which Kueue's scheduler says, pod set by pod set, why no flavor takes a job.

The reasons of a pod set are sorted and joined by commas, and contain commas themselves. So the message is searched for
each known reason, and is never split.
"""

import re
from typing import NamedTuple

from ..model.causes import Cause, Shortfall
from .quantity import milli

_POD_SET = "couldn't assign flavors to pod set "
_NAME = r'[^\s,;]{0,252}[^\s,;.]'
_BUSY = re.compile(rf'insufficient unused quota (?:in cohort )?for (\S+) in flavor ({_NAME}), (\S+) more needed')
# The older wording gives "(request > capacity)". The newer adds up what earlier pod sets and this one ask for.
_TOO_BIG = re.compile(rf'insufficient quota for \S+ in flavor ({_NAME}), ([^,;]{{0,200}}maximum capacity[^,;]{{0,80}})')
_QUANTITY = re.compile(r'(?<=[( ])\d[\w.]*(?=[) ])')
_MISMATCH = re.compile(
    rf"flavor ({_NAME}) (?:not found|doesn't match node affinity|does not provide|due to )"
    rf'|untolerated taint .{{0,500}}? in flavor ({_NAME})'
    rf'|could not assign ({_NAME}) flavor since'
    r'|Flavor "([^"]{1,253})" (?:does not support|supports only|does not contain|information missing)'
)
_NO_RESOURCE = re.compile(r'resource \S+ unavailable in ClusterQueue')
_NO_LEVEL = re.compile(r'no requested topology level')
_INVALID_PLACEMENT = re.compile(
    r'podset slice topology \S+ is above|slice size not provided|additional slice layer (?:topology|size)'
    r'|topology level not specified|invalid (?:podSetUpdate|node selectors|affinity node selectors|preferred node)'
)
_NO_ROOM = re.compile(
    r'topology "[^"]{0,253}" (?:allows|doesn\'t allow) to fit|TAS Balanced Placement|[Cc]annot (?:find )?replace'
    r'|unable to calculate domain capacities'
)
_NO_NODES = re.compile(r'no topology domains')
_TOTAL_NODES = re.compile(r'Total nodes: (\d{1,9}); excluded: ')
# The end of other jobs makes none of these nodes eligible, unlike those that lack a resource.
_EXCLUDED_FOR_GOOD = re.compile(r'(?:nodeSelector|affinity|taint "[^"]{0,500}"): (\d{1,9})')
_SKIPPED_THIS_CYCLE = re.compile(r'not found in the nomination mapping')
_PREEMPTING = re.compile(r'\. (?:Pending the (?:preemption|migration) of|Preempting \d+ workload)')


class FlavorMessage(NamedTuple):
    """What such a message says. The fields mean what they do in `Wait`."""

    cause: Cause
    ruled_out: frozenset[str] = frozenset()
    shortfalls: tuple[Shortfall, ...] = ()
    too_small: frozenset[str] = frozenset()
    fitting_share: float | None = None
    lacks_room: bool = False  # One flavor had the quota, and its nodes had no room.


def read_flavors(message: str) -> FlavorMessage | None:
    """Return None if the message is of another kind."""
    if not message.startswith(_POD_SET):
        return None
    pod_sets = [_read_pod_set(text) for text in message.split(_POD_SET)[1:]]
    worst = max(pod_sets, key=lambda pod_set: pod_set.cause.rank)  # Every pod set must fit.
    return worst._replace(
        cause=Cause.WAITING_FOR_PREEMPTION if _PREEMPTING.search(message) else worst.cause,
        shortfalls=tuple(shortfall for pod_set in pod_sets for shortfall in pod_set.shortfalls),
    )


def _read_pod_set(text: str) -> FlavorMessage:
    if _NO_RESOURCE.search(text):
        return FlavorMessage(Cause.NO_MATCHING_FLAVOR)
    shares: dict[str, float] = {}
    for flavor, comparison in _TOO_BIG.findall(text):
        shares[flavor] = min(_fitting_share(comparison), shares.get(flavor, 1))
    mismatched = {''.join(names) for names in _MISMATCH.findall(text)}
    ruled_out = frozenset(mismatched | shares.keys())
    shortfalls = tuple(Shortfall(*found) for found in _BUSY.findall(text) if found[1] not in ruled_out)
    placement = _placement_cause(text)
    # One flavor is enough, so the pod set is as close to starting as its best flavor.
    if shortfalls or _SKIPPED_THIS_CYCLE.search(text):
        cause = Cause.WAITING_FOR_QUOTA
    elif placement:
        cause = placement
    elif shares:
        cause = Cause.EXCEEDS_MAX_QUOTA
    else:
        cause = Cause.NO_MATCHING_FLAVOR if mismatched else Cause.OTHER
    too_small = frozenset(shares.keys() - mismatched)
    return FlavorMessage(cause, ruled_out, shortfalls, too_small, max(shares.values(), default=None), bool(placement))


def _fitting_share(comparison: str) -> float:
    """Divide the capacity, which is the last quantity, by the sum of the others. Without them, assume that all fits."""
    try:
        *requests, capacity = map(milli, _QUANTITY.findall(comparison))
        return min(capacity / sum(requests), 1)
    except (ValueError, ArithmeticError):
        return 1


def _placement_cause(text: str) -> Cause | None:
    if _INVALID_PLACEMENT.search(text):
        return Cause.INVALID_REQUEST
    if _NO_LEVEL.search(text):
        return Cause.NO_MATCHING_FLAVOR
    if _NO_NODES.search(text):
        return Cause.EXCEEDS_TOPOLOGY
    if not _NO_ROOM.search(text):
        return None
    total = _TOTAL_NODES.search(text)
    if total and sum(map(int, _EXCLUDED_FOR_GOOD.findall(text, total.end()))) >= int(total[1]):
        return Cause.EXCEEDS_TOPOLOGY
    return Cause.TOPOLOGY
