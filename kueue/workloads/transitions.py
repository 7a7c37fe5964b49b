"""What happened between two records of one Workload."""

from typing import NamedTuple

from .causes import read_flavors
from .record import Amounts, Workload

_MOST_INFERRED_EVICTIONS = 10_000


class Job(NamedTuple):
    """A Workload, and what Kueue forgets about it. The checkpoint stores these fields by position."""

    workload: Workload
    cluster_queue: str = ''  # of its last admission
    announced_cause: str = ''
    has_run: bool = False  # since its last admission
    events: int = 0
    open_flavors: tuple[str, ...] = ()  # flavors that were only busy during this wait
    superseded: bool = False  # a larger elastic slice has taken over its quota


class Eviction(NamedTuple):
    reason: str
    preemption_reason: str = ''
    message: str = ''
    ran: int = 0  # seconds since the admission that it ended
    amounts: Amounts = ()
    inferred: bool = False  # from counters, across a gap: its time is approximate


class Transition(NamedTuple):
    kind: str
    time: int
    number: int  # counts the job's transitions, so it orders those of one second
    workload: Workload
    cluster_queue: str
    eviction: Eviction | None = None


def first_sight(workload: Workload) -> Job:
    """A job whose history is not to be announced."""
    has_run = bool(workload.ready and workload.admitted)
    return Job(workload, workload.cluster_queue, workload.cause, has_run, 0, _open_flavors(workload, ()))


def advance(job: Job | None, now: Workload, when: int, gap: bool) -> tuple[Job, list[Transition]]:
    """`when` dates what no condition does. With no gap only a flip counts; across one, a new timestamp proves one."""
    steps: list[tuple[str, int, Eviction | None]] = []
    if job is None:
        job = Job(Workload(now.uid, now.namespace, now.name, now.queue, now.created))
        steps.append(('created', now.created, None))
        gap = True
    was, has_run, announced = job.workload, job.has_run, job.announced_cause

    def flipped(before: int, after: int) -> bool:
        return bool(after) and (not before or (gap and before != after))

    evicted = flipped(was.evicted, now.evicted)
    if gap:
        missed = _missed_evictions(was, now, evicted)
        steps += [('evicted', released_at(was, now), eviction) for eviction in missed]
        announced = '' if missed else announced
    if flipped(was.reserved, now.reserved):
        steps.append(('quota_reserved', now.reserved, None))
        announced = ''
    if flipped(was.admitted, now.admitted):
        steps.append(('admitted', now.admitted, None))
        has_run = False
    if now.ready and now.admitted and not has_run:
        steps.append(('running', max(now.ready, now.admitted), None))
        has_run = True
    if evicted:
        steps.append(('evicted', now.evicted, _eviction(was, now)))
        announced = ''
    if now.cause not in ('', 'not_evaluated', announced):
        steps.append(('pending', when, None))
        announced = now.cause
    if now.finished:
        steps.append(('finished', now.finished, None))

    cluster_queue, open_flavors = now.cluster_queue or job.cluster_queue, _open_flavors(now, job.open_flavors)
    return (
        Job(now, cluster_queue, announced, has_run, job.events + len(steps), open_flavors, job.superseded),
        [
            Transition(kind, time, number, now, cluster_queue, eviction)
            for number, (kind, time, eviction) in enumerate(steps, job.events)
        ],
    )


def released_at(was: Workload, now: Workload) -> int:
    """When a reservation that ended during a gap ended, as nearly as the newer record still shows."""
    latest = now.reserved or now.waiting_since or now.finished or now.created
    if was.admitted and now.past_run > was.past_run:
        return min(was.admitted + now.past_run - was.past_run, latest)
    return latest


def _open_flavors(workload: Workload, before: tuple[str, ...]) -> tuple[str, ...]:
    if workload.cause not in ('waiting_for_quota', 'waiting_for_preemption', 'not_evaluated'):
        return ()
    return tuple(flavor for _, flavor, _ in read_flavors(workload.pending_message).shortfalls) or before


def _eviction(was: Workload, now: Workload) -> Eviction:
    if now.admitted:
        ran, amounts = now.evicted - now.admitted, now.amounts
    elif was.admitted and not was.evicted:
        ran, amounts = now.evicted - was.admitted, was.amounts
        ran = min(ran, now.past_run - was.past_run) if now.past_run > was.past_run else ran
    else:  # the whole run, if there was one, fell into a gap
        ran, amounts = 0 if was.admitted else now.past_run - was.past_run, now.amounts
    return Eviction(now.eviction_reason, now.preemption_reason, now.eviction_message, max(ran, 0), amounts)


def _missed_evictions(was: Workload, now: Workload, one_is_visible: bool) -> list[Eviction]:
    """Those that the Evicted condition no longer shows."""
    if now.evictions == was.evictions and now.recovered in (0, was.recovered):
        return []
    before = _by_reason(was)
    reasons = [
        reason
        for reason, count in _by_reason(now).items()
        for _ in range(min(count - before.get(reason, 0), _MOST_INFERRED_EVICTIONS))
    ]
    preempted = now.eviction_message.startswith('Preempted')
    if one_is_visible and reasons:
        reasons.remove(now.eviction_reason if now.eviction_reason in reasons else reasons[-1])
    elif not reasons and now.recovered not in (0, was.recovered) and not was.evicted:  # no counters before v0.12
        reasons = ['Preempted' if preempted else 'Unknown']
    reasons.sort(key=lambda reason: (reason == 'Preempted') == preempted)  # the one that the message fits goes last
    missed = [Eviction(reason, inferred=True) for reason in reasons]
    if missed and not one_is_visible:
        missed[-1] = missed[-1]._replace(message=now.eviction_message)
    if missed and (now.admitted or not one_is_visible):
        # Kueue keeps only the sum of the runs, which goes to the first. A run already seen to be evicted is not in it.
        ran = now.past_run - was.past_run if not (was.evicted and was.admitted) else 0
        missed[0] = missed[0]._replace(ran=max(ran, 0), amounts=was.amounts if was.admitted else now.amounts)
    return missed


def _by_reason(workload: Workload) -> dict[str, int]:
    counts: dict[str, int] = {}
    for reason, count in workload.evictions:
        counts[reason] = counts.get(reason, 0) + count
    return counts
