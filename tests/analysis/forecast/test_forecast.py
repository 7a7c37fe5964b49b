"""What must hold both on the admission model and when the budget leaves only turnover."""

import random
from functools import partial

import pytest
from datadog_checks.kueue.analysis.forecast import Forecast, NoEstimate
from datadog_checks.kueue.analysis.forecast.forecast import Budget
from datadog_checks.kueue.model.causes import Cause, Wait
from datadog_checks.kueue.model.queues import Quota, ResourceGroup

from . import clusters
from .clusters import GPU, HOUR, analysis, finished, four_running, queue, results, running, waiting

BUDGETS = {'model': Budget(), 'model, then turnover': Budget(steps=900), 'turnover': Budget(steps=0)}


@pytest.fixture(params=BUDGETS)
def minutes(request):
    return partial(clusters.minutes, budget=BUDGETS[request.param])


def test_jobs_start_as_the_running_ones_end(minutes):
    assert minutes(waiting(60)) == list(range(15, 901, 15))


def test_jobs_that_began_together_end_together(minutes):
    assert minutes(waiting(5), holding=running(600, 600, 600, 600)) == [50, 50, 50, 50, 110]


def test_a_large_job_waits_for_several_releases(minutes):
    assert minutes(waiting(gpus=3), queue(strict=True)) == [45]


def test_free_quota_counts_towards_a_large_job(minutes):
    assert minutes(waiting(gpus=3), queue(6, strict=True)) == [15]


def test_a_new_job_that_fits_the_free_quota_starts_at_once(minutes):
    assert minutes(waiting(cause=Cause.NOT_EVALUATED), queue(100)) == [0]


def test_quota_that_is_free_only_on_paper_does_not_count(minutes):
    assert minutes(waiting(2, Cause.TOPOLOGY), queue(100)) == [15, 30]


def test_without_the_right_to_read_queues_a_queue_keeps_what_it_holds(minutes):
    assert minutes(waiting(2), readable=False) == [15, 30]


def test_without_that_right_a_job_larger_than_all_that_runs_has_no_estimate(minutes):
    assert minutes(waiting(gpus=5) + waiting(), readable=False) == [NoEstimate.HELD_OUT_OF_SIGHT, 15]


def test_higher_priority_goes_first(minutes):
    later = waiting(priority=5, created_at=clusters.NOW - 30 * HOUR)
    assert minutes(waiting() + later) == [30, 15]


def test_only_best_effort_lets_a_small_job_pass_a_large_one(minutes):
    line = waiting(gpus=4) + waiting()
    assert minutes(line)[1] == 15
    assert minutes(line, queue(strict=True)) == [60, 120]


def test_expected_arrivals_of_a_higher_priority_lengthen_the_wait(minutes):
    history = finished(20, every=1800) + finished(20, every=1800, priority=5)
    assert minutes(waiting(4), history=history)[-1] > 80


def test_a_job_that_higher_priorities_keep_passing_is_told_a_long_wait(minutes):
    assert minutes(waiting(), history=finished(80, every=450, priority=5))[0] > 120


@pytest.mark.parametrize('count', [0, 4])
def test_no_estimate_without_history(minutes, count):
    assert minutes(waiting(), history=finished(count)) == [NoEstimate.TOO_FEW_RUNS]


@pytest.mark.parametrize(
    ('cause', 'reason'),
    [
        (Cause.EXCEEDS_MAX_QUOTA, NoEstimate.CANNOT_FIT),
        (Cause.NO_MATCHING_FLAVOR, NoEstimate.CANNOT_FIT),
        (Cause.QUEUE_MISSING, NoEstimate.NOT_QUEUED),
        (Cause.BACKOFF, NoEstimate.NOT_QUEUED),
        (Cause.HELD, NoEstimate.NOT_QUEUED),
        (Cause.ADMISSION_CHECK, NoEstimate.NOT_QUEUED),
    ],
)
def test_a_job_that_no_release_would_start_has_no_estimate_and_delays_nobody(minutes, cause, reason):
    assert minutes(waiting(cause=cause, gpus=5) + waiting()) == [reason, 15]


def test_a_job_that_never_fits_blocks_those_behind_it_in_strict_fifo(minutes):
    line = waiting() + waiting(cause=Cause.EXCEEDS_MAX_QUOTA, gpus=5) + waiting()
    assert minutes(line, queue(strict=True)) == [15, NoEstimate.CANNOT_FIT, NoEstimate.BLOCKED]


def test_no_estimate_in_a_stopped_queue(minutes):
    assert minutes(waiting(), queue(stopPolicy='Hold')) == [NoEstimate.NOT_QUEUED]


def test_no_estimate_for_a_job_whose_queue_is_unknown(minutes):
    assert minutes(waiting(team='nobody')) == [NoEstimate.QUEUE_UNKNOWN]


def test_quota_held_for_good_is_not_expected_back_soon(minutes):
    holding = four_running() + running(*[30 * 24 * HOUR] * 20)
    assert minutes(waiting(4), queue(24), holding=holding) == pytest.approx([15, 30, 45, 60], abs=15)
    assert minutes(waiting(gpus=12), queue(24), holding=holding)[0] > 600


@pytest.mark.parametrize('kept', [slice(6), slice(None, None, 10)], ids=['by age', 'most at once'])
def test_retention_does_not_change_the_rate(minutes, kept):
    assert minutes(waiting(8), history=finished(100)[kept])[-1] == 120


def test_a_busy_flavor_is_not_judged_by_another_that_the_job_cannot_use(minutes):
    only_b, only_a = (Wait(Cause.WAITING_FOR_QUOTA, ruled_out=frozenset(flavor)) for flavor in 'ab')
    line = waiting(30, wait=only_b) + waiting(wait=only_a)
    holding = four_running() + running(*range(0, HOUR, 60), flavor='b')
    assert minutes(line, queue({'a': 4, 'b': 60}, strict=True), holding=holding)[-2:] == [30, 30]


def test_a_job_waits_for_the_resource_that_has_run_out(minutes):
    quotas = {('cpu', 'a'): Quota(1000_000), (GPU, 'a'): Quota(4000)}
    ample_cpu = queue(strict=True)._replace(quotas=quotas, resource_groups=(ResourceGroup(('cpu', GPU), ('a',)),))
    assert minutes(waiting(2, cpus=50), ample_cpu, history=finished(cpus=1), holding=four_running(cpus=1)) == [15, 30]


def test_a_job_that_asks_for_nothing_starts_at_once(minutes):
    assert minutes(waiting(gpus=0, cause=Cause.NOT_EVALUATED)) == [0]


def test_an_estimate_is_a_range_with_its_sample_size():
    [estimate] = results(waiting())
    assert 800 < estimate.low_seconds < 900 < estimate.high_seconds < 1000
    assert estimate.samples == 40


def test_every_reason_has_a_sentence():
    assert all(reason.sentence.endswith('.') for reason in NoEstimate)


def random_cluster(rng):
    def draw():
        return {'gpus': rng.choice((1, 2, 4)), 'priority': rng.choice((0, 0, 5)), 'team': rng.choice(('team', 'other'))}

    history = [one for _ in range(10) for one in finished(3, HOUR, rng.choice((60, 600, HOUR)), **draw())]
    holding = [one for _ in range(12) for one in running(rng.choice((10, 500)), **draw())]
    line = [one for _ in range(10) for one in waiting(**draw())]
    preemption = {'withinClusterQueue': rng.choice(('Never', 'LowerPriority')), 'reclaimWithinCohort': 'Any'}
    options = {'cohortName': 'org', 'preemption': preemption}
    return (
        line,
        history + holding,
        [queue(12, name, strict=rng.random() < 0.5, **options) for name in ('team', 'other')],
    )


@pytest.mark.parametrize('seed', range(8))
def test_the_same_cluster_gives_the_same_ordered_ranges_however_it_is_read_or_asked(seed):
    rng, budget = random.Random(seed), Budget(steps=8000)
    line, others, queues = random_cluster(rng)
    first = Forecast(analysis(line + others, *queues), budget=budget)
    second = Forecast(analysis(rng.sample(line + others, len(line + others)), *reversed(queues)), budget=budget)
    estimates = [first.estimate(job) for job in line]
    assert [second.estimate(job) for job in reversed(line)] == estimates[::-1]
    assert all(0 <= each.low_seconds <= each.likely_seconds < each.high_seconds for each in estimates)


def test_work_stays_within_the_budget_however_long_the_wait():
    history = finished(400, every=10, priority=5)
    forecast = Forecast(analysis((line := waiting(3)) + history + four_running(), queue()), budget=Budget(steps=20_000))
    assert forecast.estimate(line[-1]).likely_seconds > HOUR
    assert forecast.steps < 2 * 20_000
