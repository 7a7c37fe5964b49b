"""Which jobs a run time is drawn from, as the start of the one job behind it shows."""

import random

import pytest
from datadog_checks.kueue.analysis.forecast import NoEstimate
from datadog_checks.kueue.model.workload import Owner

from .clusters import HOUR, NOW, finished, minutes, queue, results, running, waiting

ONE_GPU = queue(1, strict=True)


@pytest.mark.parametrize(
    ('short', 'long', 'again'),
    [
        ({'owner': Owner('Job', 'eval-17')}, {'owner': Owner('Job', 'train-3')}, {'owner': Owner('Job', 'eval-204')}),
        (
            {'owner': Owner('Job', 'eval-x7kqz')},
            {'owner': Owner('Job', 'train-b2m9w')},
            {'owner': Owner('Job', 'eval-wq4tn')},
        ),
        ({'labels': (('user', 'a'),)}, {'labels': (('user', 'b'),)}, {'labels': (('user', 'a'),)}),
        ({'namespace': 'a'}, {'namespace': 'b'}, {'namespace': 'a'}),
        ({'max_run_seconds': 9 * HOUR}, {}, {'max_run_seconds': 9 * HOUR}),
    ],
    ids=['numbered names', 'generated names', 'labels', 'namespace', 'time limit'],
)
def test_a_job_runs_for_as_long_as_those_of_its_kind(short, long, again):
    history = [job._replace(**short) for job in finished(10, run=600)]
    history += [job._replace(**long) for job in finished(60, run=5 * HOUR)]
    [estimate] = results(waiting(), ONE_GPU, history=history, holding=[running(0)[0]._replace(**again)])
    assert estimate.likely_seconds == 600
    assert estimate.high_seconds < 700


def test_a_job_that_has_outlasted_the_short_runs_is_one_of_the_long_ones():
    history = finished(run=[60, 60, 60, 10 * HOUR] * 20)
    assert minutes(waiting(), ONE_GPU, history=history, holding=running(0)) == [1]
    assert minutes(waiting(), ONE_GPU, history=history, holding=running(HOUR)) == [540]


def test_a_running_job_ends_by_its_time_limit_less_its_earlier_runs():
    holding = running(600, max_run_seconds=1500, past_run_seconds=300)
    assert minutes(waiting(), ONE_GPU, holding=holding) == [10]


def test_a_waiting_job_will_end_by_its_time_limit():
    assert minutes(waiting(2, max_run_seconds=300), ONE_GPU, holding=running(3000)) == [10, 15]


def test_time_limits_give_an_estimate_where_no_job_has_finished():
    first, second = results(waiting(2), ONE_GPU, history=[], holding=running(600, max_run_seconds=HOUR))
    assert first.low_seconds < 1000
    assert 3000 <= first.high_seconds < 3010
    assert first.samples == 0
    assert second is NoEstimate.TOO_FEW_RUNS


def width(runs):
    estimate = results(waiting(40), history=finished(run=runs))[-1]
    return estimate.high_seconds / estimate.low_seconds


def test_ranges_are_narrow_for_regular_runs_and_widest_where_whole_stretches_differ():
    rng = random.Random(1)
    stretches = [seconds for _ in range(5) for seconds in [HOUR // 2] * 20 + [2 * HOUR] * 20]
    assert width([HOUR + rng.randrange(100) for _ in range(200)]) < 1.3
    assert width(stretches) > 1.3 * width(rng.sample(stretches, len(stretches)))


def test_jobs_that_were_submitted_together_do_not_look_like_drift():
    rng = random.Random(1)
    runs = [(burst * 3 * HOUR, rng.randint(HOUR // 2, 2 * HOUR)) for burst in range(1, 6) for _ in range(40)]
    history = [job for age, seconds in runs for job in finished(1, run=seconds, ago=age - seconds)]
    estimate = results(waiting(40), history=history)[-1]
    assert estimate.high_seconds < 2 * estimate.low_seconds


def test_a_flood_of_jobs_is_taken_to_be_shorter_only_where_run_times_drift():
    def last_wait(runs):
        history = finished(run=runs, every=24 * HOUR)
        return results(waiting(200, created_at=NOW), history=history)[-1].likely_seconds

    assert last_wait([HOUR] * 40) == 50 * HOUR
    assert last_wait([HOUR] * 20 + [4 * HOUR] * 20) < 25 * HOUR
