"""The evictions between two records of a Workload, and how much of a run each cut short."""

from typing import NamedTuple

from ..model.workload import TIME_LIMIT_REASON, CheckState, Eviction, Workload
from .job import Job, Uses, is_stopping, use_of

_MOST_INFERRED = 10_000  # in one gap, so that a corrupt counter cannot flood the event stream
_NO_EVICTION = Eviction()


class Interruption(NamedTuple):
    """One eviction, with the run that it ended. `seconds` is None if the job had not been admitted."""

    eviction: Eviction
    seconds: int | None = None
    used: Uses = ()
    refusals: tuple[CheckState, ...] = ()  # the admission checks that asked for it
    inferred: bool = False  # It is known only from Kueue's counters, across a gap, so its time is approximate.


def visible_interruption(job: Job, after: Workload, evicted_at: int) -> Interruption:
    """Describe the eviction that the Evicted condition of `after` shows, and that of the job's record did not."""
    # The eviction's own write resets the checks to Pending, so a refusal is usually found in the record before.
    refusals = {c.name: c for c in (*job.workload.checks, *after.checks) if c.state in ('Retry', 'Rejected')}
    seconds, used = _interrupted_run(job, after, evicted_at)
    return Interruption(after.eviction or _NO_EVICTION, seconds, used, tuple(refusals.values()))


def _interrupted_run(job: Job, after: Workload, evicted_at: int) -> tuple[int | None, Uses]:
    before = job.workload
    was_running = before.started_at is not None and before.evicted_at is None
    if after.started_at is not None and not (was_running and before.started_at == after.started_at):
        seconds = max(evicted_at - after.started_at, 0)
        return seconds, use_of(after.amounts, seconds)
    ended_runs = _seconds_of_ended_runs(before, after)
    if was_running and before.started_at is not None:
        seconds = max(evicted_at - before.started_at, 0)
        if after.started_at is None and ended_runs:  # Other runs may lie between the two records.
            seconds = min(seconds, ended_runs)
        return seconds, job.run_use(before.started_at + seconds)
    # The whole run, if there was one, fell into a gap.
    seconds = 0 if before.started_at is not None else ended_runs
    return seconds or None, use_of(after.amounts, seconds)


def missed_interruptions(job: Job, after: Workload, one_is_visible: bool) -> list[Interruption]:
    """Describe the evictions during a gap that the Evicted condition no longer shows."""
    before, latest = job.workload, after.eviction or _NO_EVICTION
    recovered = latest.recovered_at not in (None, (before.eviction or _NO_EVICTION).recovered_at)
    if after.eviction_counts == before.eviction_counts and not recovered:
        return []
    counted = dict(before.eviction_counts)
    reasons = [
        reason
        for reason, count in after.eviction_counts
        for _ in range(min(count - counted.get(reason, 0), _MOST_INFERRED))
    ]
    if one_is_visible and reasons:
        reasons.remove(latest.reason if latest.reason and latest.reason in reasons else reasons[-1])
    elif not reasons and recovered and before.evicted_at is None:  # There are no counters before v0.12.
        reasons = ['Preempted' if latest.preempted else 'Unknown']
    if not reasons:
        return []
    reasons.sort(key=lambda reason: (reason == 'Preempted') == latest.preempted)  # The message belongs to the last.
    missed = [Interruption(Eviction(reason=reason), 0, inferred=True) for reason in reasons]
    if not one_is_visible:
        missed[-1] = missed[-1]._replace(eviction=latest._replace(reason=reasons[-1]))
    if after.started_at is not None or not one_is_visible:
        # Kueue keeps only the sum of the runs, which goes to the first. It would hold a run already seen to be evicted.
        seconds = 0 if is_stopping(before) else _seconds_of_ended_runs(before, after)
        used = use_of(after.amounts, seconds) if before.started_at is None else job.run_use(before.started_at + seconds)
        missed[0] = missed[0]._replace(seconds=seconds, used=used)
    return missed


def released_at(before: Workload, after: Workload) -> int:
    """When a reservation that ended during a gap ended, as nearly as the newer record still shows."""
    latest = after.reserved_at or after.waiting_since or (after.finish and after.finish.at) or after.created_at
    if before.admitted_at is not None and (seconds := _seconds_of_ended_runs(before, after)):
        return min(before.admitted_at + seconds, latest)
    return latest


def _seconds_of_ended_runs(before: Workload, after: Workload) -> int:
    """How much Kueue has added to the past run time between two records. It clears that sum at the time limit."""
    cleared = after.past_run_seconds < before.past_run_seconds or _time_limits(after) > _time_limits(before)
    return after.past_run_seconds - (0 if cleared else before.past_run_seconds)


def _time_limits(workload: Workload) -> int:
    """How often it has run into its time limit. Before v0.12 only the latest eviction is known."""
    latest = bool(workload.eviction and workload.eviction.reason == TIME_LIMIT_REASON)
    return dict(workload.eviction_counts).get(TIME_LIMIT_REASON, latest)
