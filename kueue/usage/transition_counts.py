"""What a transition adds to the counts: itself, and the resource-seconds of a run that it ends."""

from ..catalog.derived import ENDED_TIME, INTERRUPTED_TIME, TRANSITIONS
from ..state.transitions import Transition
from ..text import tag
from .series import Rows, Series


def transition_counts(transition: Transition, cluster_queue: str | None, job_tags: tuple[str, ...]) -> Rows:
    workload, interruption, summary = transition.workload, transition.interruption, transition.summary
    where = workload.namespace, workload.local_queue, cluster_queue
    outcome = (tag('kueue_outcome', summary.outcome),) if summary and summary.outcome else ()
    tags = (tag('kueue_transition', transition.kind), *outcome, *job_tags)
    rows = Rows([Series(TRANSITIONS, *where, tags)], [1.0], recurring=False)
    if workload.origin:  # A MultiKueue job's time is counted on the manager.
        return rows
    if interruption:
        tags = (tag('kueue_eviction_reason', interruption.eviction.reason or 'Unknown'), *job_tags)
        for resource, flavor, seconds in interruption.used:
            rows.add(Series(INTERRUPTED_TIME, *where, tags, resource, flavor), seconds)
    for resource, flavor, seconds in summary.last_run if summary else ():
        rows.add(Series(ENDED_TIME, *where, (*outcome, *job_tags), resource, flavor), seconds)
    return rows
