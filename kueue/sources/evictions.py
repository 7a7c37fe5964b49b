"""Decodes what a Workload's status says about its evictions."""

import re
from collections.abc import Mapping
from sys import intern

from ..kube.client import Json
from ..model.workload import Eviction
from .fields import int32, kept, optional_seconds

_PREEMPTOR = re.compile(r'Preempted to accommodate a workload \(UID: ([^,)\s]+)(?:.*preemptor path: \S*/([^/;\s]+))?')
# Once Kueue has erased the reason, the message still gives it. The first that the message holds applies.
_PREEMPTION_REASONS = {
    'reclamation within the cohort while borrowing': 'InCohortReclaimWhileBorrowing',
    'reclamation within the cohort': 'InCohortReclamation',
    'prioritization in the ClusterQueue': 'InClusterQueue',
    'Fair Sharing within the cohort': 'InCohortFairSharing',
}


def decode_eviction(conditions: Mapping[str, Json], true_since: Mapping[str, int]) -> Eviction:
    """Decode the Evicted and Preempted conditions. `true_since` has the time of each condition that is True."""
    condition = conditions['Evicted']
    message = kept(condition.get('message')).removeprefix('Previously: ')
    eviction = read_eviction_message(message)
    if 'Evicted' not in true_since:
        return eviction._replace(recovered_at=optional_seconds(condition.get('lastTransitionTime')))
    stated = conditions['Preempted'].get('reason') if 'Preempted' in true_since else None
    return eviction._replace(
        at=true_since['Evicted'],
        reason=intern(condition.get('reason') or '') or None,
        preemption_reason=intern(stated) if stated else eviction.preemption_reason,
    )


def read_eviction_message(message: str) -> Eviction:
    """Return all that an eviction's message alone tells."""
    found = _PREEMPTOR.match(message)
    if not found:
        return Eviction(message=message, preempted=message.startswith('Preempted'))
    return Eviction(
        message=message,
        preemption_reason=next((reason for words, reason in _PREEMPTION_REASONS.items() if words in message), None),
        preempted=True,
        preemptor_uid=None if found[1] == 'UNKNOWN' else found[1],
        preemptor_cluster_queue=found[2],
    )


def decode_eviction_counts(stats: Json) -> tuple[tuple[str, int], ...]:
    """Add up `schedulingStats` by the reason that the Evicted condition would give."""
    counts: dict[str, int] = {}
    for entry in stats.get('evictions') or ():
        reason, cause = entry['reason'], entry.get('underlyingCause')
        if reason == 'Deactivated' and cause:  # From v0.14 the counters split off the cause of a deactivation.
            reason = f'DeactivatedDueTo{cause}'
        counts[intern(reason)] = counts.get(reason, 0) + int32(entry['count'])
    return tuple(counts.items())


def count_start_timeouts(stats: Json) -> int:
    entries = stats.get('evictions') or ()
    return sum([int32(entry['count']) for entry in entries if entry.get('underlyingCause') == 'WaitForStart'])
