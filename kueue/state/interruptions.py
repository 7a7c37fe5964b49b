"""The evictions between two records of a Workload, and how much of a run each cut short."""

from typing import NamedTuple

from ..model.workload import TIME_LIMIT_REASON, CheckState, Eviction, Workload
from .job import Job, Uses, is_in_a_run, is_same_run, is_stopping, use_of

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
    if after.started_at is not None and not is_same_run(before, after):  # The run began since the last record.
        seconds = max(evicted_at - after.started_at, 0)
        return seconds, use_of(after.initial_amounts, seconds)
    ended_runs = seconds_of_ended_runs(before, after)
    if is_in_a_run(before):
        seconds = job.run_seconds(evicted_at)
        if after.started_at is None and ended_runs:  # Waits and other runs may lie between the two records.
            seconds = min(seconds, ended_runs)
        return seconds, job.run_use(seconds)
    # The whole run, if there was one, fell into a gap.
    seconds = 0 if is_stopping(before) else ended_runs
    return seconds or None, use_of(after.initial_amounts, seconds)


def missed_interruptions(job: Job, after: Workload, one_is_visible: bool) -> list[Interruption]:
    """Describe the evictions during a gap that the Evicted condition no longer shows.

    Kueue keeps only the sum of the runs that they ended, so all of that goes to the first of them.
    """
    before = job.workload
    reasons = _missed_reasons(before, after, one_is_visible)
    if not reasons:
        return []
    missed = [Interruption(Eviction(reason=reason), 0, inferred=True) for reason in reasons]
    if not one_is_visible:  # The message of the last one outlives its condition.
        missed[-1] = missed[-1]._replace(eviction=(after.eviction or _NO_EVICTION)._replace(reason=reasons[-1]))
    if one_is_visible and after.started_at is None:
        return missed  # The sum includes the visible eviction's run, so it goes to that one.
    # If the job was stopping, the sum includes a run that has been counted already.
    seconds = 0 if is_stopping(before) else seconds_of_ended_runs(before, after)
    used = job.run_use(seconds) if is_in_a_run(before) else use_of(after.initial_amounts, seconds)
    missed[0] = missed[0]._replace(seconds=seconds, used=used)
    return missed


def _missed_reasons(before: Workload, after: Workload, one_is_visible: bool) -> list[str]:
    """One reason for each missed eviction. The last is the one that fits the message which Kueue still shows."""
    latest = after.eviction or _NO_EVICTION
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
    return sorted(reasons, key=lambda reason: (reason == 'Preempted') == latest.preempted)


def released_at(before: Workload | None, after: Workload) -> int:
    """When a reservation that ended between two records ended, as nearly as the newer one still shows."""
    latest = after.reserved_at or after.waiting_since or (after.finish and after.finish.at) or after.created_at
    if before and before.admitted_at is not None and (seconds := seconds_of_ended_runs(before, after)):
        return min(before.admitted_at + seconds, latest)
    return latest


def seconds_of_ended_runs(before: Workload | None, after: Workload) -> int:
    """How much Kueue has added to the past run time between two records. It clears that sum at the time limit."""
    if before is None or after.past_run_seconds == 0:
        return after.past_run_seconds
    cleared = after.past_run_seconds < before.past_run_seconds or _time_limits(after) > _time_limits(before)
    return after.past_run_seconds - (0 if cleared else before.past_run_seconds)


def _time_limits(workload: Workload) -> int:
    """How often it has run into its time limit. Before v0.12 only the latest eviction is known."""
    latest = bool(workload.eviction and workload.eviction.reason == TIME_LIMIT_REASON)
    return dict(workload.eviction_counts).get(TIME_LIMIT_REASON, latest)
