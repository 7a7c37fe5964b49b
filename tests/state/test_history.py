import random

import pytest
from datadog_checks.kueue.model.causes import Cause, Wait
from datadog_checks.kueue.model.pod_sets import PodSet
from datadog_checks.kueue.model.workload import Finish, Outcome, Workload
from datadog_checks.kueue.state.history import (
    MOST_RUNS_KEPT,
    QUIET_SECONDS,
    RUNS_KEPT_IN_ALL,
    Run,
    RunHistory,
    ended_run,
)

NOW, HOUR = 1_800_000_000, 3600
RUNNING = Workload('uid', 'team', 'job', 'main', NOW - 2 * HOUR, reserved_at=NOW - HOUR, admitted_at=NOW - HOUR)
RELEASED = RUNNING._replace(reserved_at=None, admitted_at=None)
DONE = Finish(NOW, Outcome.SUCCEEDED)


@pytest.mark.parametrize(
    'after',
    [RUNNING._replace(finish=DONE), RELEASED._replace(finish=DONE, past_run_seconds=HOUR), None, RELEASED],
    ids=['finished', 'finished on v0.15.0', 'deleted', 'deactivated'],
)
def test_a_run_that_ends_for_good_is_history(after):
    run = ended_run(RUNNING, after, NOW)
    assert run.started_at == NOW - HOUR
    assert run.ended_at == NOW


@pytest.mark.parametrize(
    'after',
    [
        RELEASED._replace(wait=Wait(Cause.NOT_EVALUATED)),
        RUNNING._replace(ready_at=NOW),
        RUNNING._replace(finish=Finish(NOW, Outcome.RESIZED)),
        RUNNING._replace(finish=DONE, parent_uid='parent'),
    ],
    ids=['evicted', 'ready', 'grown', 'variant'],
)
def test_other_changes_are_not(after):
    assert ended_run(RUNNING, after, NOW) is None


def test_a_run_has_the_size_with_which_it_began():
    run = ended_run(RUNNING._replace(pod_sets=(PodSet(count=4, reclaimed=3),)), None, NOW)
    assert run.pod_sets == (PodSet(count=4),)


def test_the_latest_runs_are_kept_whatever_their_order():
    runs = [Run(number // 3, 0, uid_hash=number) for number in range(3 * MOST_RUNS_KEPT)]
    history = RunHistory()
    for run in random.Random(1).sample(runs, len(runs)):
        history.add('q', run)
    assert history.runs('q') == runs[-MOST_RUNS_KEPT:]


def test_many_queues_share_the_room():
    history = RunHistory()
    for name in map(str, range(100)):
        for end in range(300):
            history.add(name, Run(end, 0))
    assert {len(runs) for runs in history.export().values()} == {RUNS_KEPT_IN_ALL // 100}


def test_a_quiet_queue_is_forgotten():
    history = RunHistory()
    history.add('quiet', Run(NOW, NOW - HOUR))
    history.add('busy', Run(NOW + HOUR, NOW))
    history.drop_quiet_queues(NOW + QUIET_SECONDS)
    assert list(history.export()) == ['busy']
