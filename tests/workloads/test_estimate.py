import itertools
import random

import pytest
from datadog_checks.kueue.workloads.estimate import QUIET, Forecast
from datadog_checks.kueue.workloads.history import KEPT, History
from datadog_checks.kueue.workloads.queues import ClusterQueue, Quota
from datadog_checks.kueue.workloads.record import Workload

NOW, HOUR, GPU = 1_800_000_000, 3600, 'nvidia.com/gpu'
_numbers = itertools.count()


def job(gpus=1, flavor='', **fields):
    uid = f'{next(_numbers):09}'
    fields = {'created': NOW - 60, 'amounts': ((GPU, flavor, gpus * 1000),)} | fields
    return Workload(uid, 'team', uid, 'main', **fields)


def waiting(count=1, cause='waiting_for_quota', **fields):
    return [job(cause=cause, **fields) for _ in range(count)]


def running(*ages, flavor='a', **fields):
    return [job(flavor=flavor, reserved=NOW - age, admitted=NOW - age, **fields) for age in ages]


def finished(count=40, every=HOUR // 4, run=HOUR, flavor='a', **fields):
    ends = [NOW - every * index - 1 for index in range(count)]
    return [job(flavor=flavor, reserved=end - run, finished=end, **fields) for end in ends]


def seeded(jobs):
    forecast = Forecast()
    for workload in jobs:
        forecast.seed(workload, 'q')
    return forecast


def queue(nominal=4, reserved=4, strict=False, inactive=''):
    quotas = {(GPU, 'a'): Quota(nominal * 1000, reserved * 1000, None, None)}
    return ClusterQueue('q', '', strict, inactive, (('a',),), quotas)


FOUR = running(0, 900, 1800, 2700)  # of an hour each: one ends every 15 minutes


def estimates(line, history=None, holding=FOUR, queue=None):
    found = seeded(finished() if history is None else history).estimates('q', line, holding, queue, NOW)
    return [found.get(workload.uid) for workload in line]


def middle(estimate):
    return (estimate.low + estimate.high) / 2


def minutes(*args, **kwargs):
    return [estimate and round(middle(estimate) / 60) for estimate in estimates(*args, **kwargs)]


def test_jobs_start_as_the_running_ones_end():
    assert minutes(waiting(6)) == [15, 30, 45, 60, 75, 90]


def test_jobs_that_began_together_end_together():
    assert minutes(waiting(5), holding=running(600, 600, 600, 600)) == [50, 50, 50, 50, 110]


def test_an_estimate_is_a_range_with_its_sample_size():
    [estimate] = estimates(waiting())
    assert 0 < estimate.low < 900 < estimate.high
    assert estimate.samples == 40


def test_a_large_job_waits_for_several_releases():
    assert minutes(waiting(gpus=3)) == [45]


def test_free_quota_counts_towards_a_large_job():
    assert minutes(waiting(gpus=3), queue=queue(nominal=6)) == [15]


def test_quota_that_is_free_only_on_paper_does_not_count():
    assert minutes(waiting(2), queue=queue(nominal=100)) == [15, 30]


def test_a_new_job_that_fits_the_free_quota_is_not_given_a_wait():
    assert estimates(waiting(cause='not_evaluated'), queue=queue(nominal=100)) == [None]


@pytest.mark.parametrize('count', [0, 4])
def test_no_estimate_without_history(count):
    assert estimates(waiting(), finished(count)) == [None]
    assert seeded(finished(count)).last('q', waiting(), FOUR, None, NOW) is None


@pytest.mark.parametrize(
    'cause', ['exceeds_max_quota', 'no_matching_flavor', 'queue_missing', 'backoff', 'held', 'admission_check']
)
def test_a_job_that_no_release_would_start_has_no_estimate_and_delays_nobody(cause):
    assert minutes(waiting(cause=cause, gpus=2) + waiting()) == [None, 15]


def test_a_job_that_never_fits_blocks_those_behind_it_in_strict_fifo():
    line = waiting() + waiting(cause='exceeds_max_quota') + waiting()
    assert minutes(line, queue=queue(strict=True)) == [15, None, None]
    assert seeded(finished()).last('q', line, FOUR, queue(strict=True), NOW) is None


def test_no_estimate_in_a_stopped_queue_or_where_nothing_runs():
    assert estimates(waiting(), queue=queue(inactive='stopped')) == [None]
    assert estimates(waiting(), holding=[]) == [None]


def test_a_preemptor_is_not_told_to_wait_for_jobs_to_finish():
    assert estimates(waiting(cause='waiting_for_preemption')) == [None]


def test_higher_priority_goes_first():
    assert minutes(waiting() + waiting(priority=5)) == [30, 15]


def test_expected_arrivals_of_a_higher_priority_lengthen_the_wait():
    history = finished(20, every=1800) + finished(20, every=1800, priority=5)
    assert minutes(waiting(4), history)[-1] > 100


def test_no_estimate_while_higher_priorities_take_everything():
    assert estimates(waiting(), finished(priority=5)) == [None]


def test_quota_held_for_good_is_not_expected_back():
    holding = FOUR + running(*[30 * 86400] * 20)
    assert minutes(waiting(4), holding=holding) == [15, 30, 45, 60]
    assert estimates(waiting(gpus=8), holding=holding) == [None]


@pytest.mark.parametrize('kept', [slice(6), slice(None, None, 10)], ids=['by age', 'most at once'])
def test_retention_does_not_change_the_rate(kept):
    assert minutes(waiting(8), finished(100)[kept])[-1] == 120


def test_a_busy_flavor_is_not_judged_by_another_that_the_job_cannot_use():
    message = (
        "couldn't assign flavors to pod set main: flavor {} doesn't match node affinity, "
        'insufficient unused quota for nvidia.com/gpu in flavor {}, 1 more needed'
    )
    line = waiting(30, pending_message=message.format('a', 'b')) + waiting(pending_message=message.format('b', 'a'))
    history = finished() + finished(100, every=60, run=HOUR, flavor='b')
    assert minutes(line, history, FOUR + running(*range(0, HOUR, 60), flavor='b'))[-2:] == [30, 15]


def test_a_job_waits_for_the_resource_that_has_run_out():
    def asks(cpu, flavor=''):
        return ('cpu', flavor, cpu * 1000), (GPU, flavor, 1000)

    ample_cpu = queue()._replace(quotas=queue().quotas | {('cpu', 'a'): Quota(1000_000, 4000, None, None)})
    holding = running(0, 900, 1800, 2700, amounts=asks(1, 'a'))
    assert minutes(waiting(2, amounts=asks(50)), finished(amounts=asks(1, 'a')), holding, ample_cpu) == [15, 30]


def test_a_job_that_asks_for_nothing_has_no_estimate():
    assert estimates(waiting(amounts=())) == [None]


@pytest.mark.parametrize(
    ('after', 'counts'),
    [
        (lambda job: job._replace(finished=NOW), True),
        (lambda job: job._replace(finished=NOW, reserved=0, admitted=0, past_run=HOUR), True),
        (lambda job: None, True),
        (lambda job: job._replace(reserved=0, admitted=0), True),
        (lambda job: job._replace(reserved=0, admitted=0, cause='not_evaluated'), False),
        (lambda job: job._replace(ready=NOW), False),
        (lambda job: job._replace(finished=NOW, finish_reason='WorkloadSliceReplaced'), False),
        (lambda job: job._replace(finished=NOW, parent='uid'), False),
    ],
    ids=['finished', 'finished on v0.15.0', 'deleted', 'deactivated', 'evicted', 'ready', 'grown', 'variant'],
)
def test_only_a_run_that_ends_for_good_is_history(after, counts):
    forecast = Forecast()
    for before in running(*[HOUR] * 5):
        forecast.observe(before, after(before), 'q', NOW)
    last = forecast.last('q', waiting(), FOUR, None, NOW)
    assert (last and last.samples) == (5 if counts else None)


def test_deleting_a_finished_workload_is_not_a_second_run():
    forecast = seeded(history := finished())
    for workload in history:
        forecast.observe(workload, None, 'q', NOW)
    assert forecast.last('q', waiting(), FOUR, None, NOW).samples == 40


def test_a_quiet_queue_is_forgotten():
    forecast = seeded(finished())
    assert forecast.last('q', waiting(), running(-QUIET), None, NOW + QUIET) is None
    forecast.observe(None, job(), 'another', NOW + QUIET)
    assert forecast.last('q', waiting(), FOUR, None, NOW) is None


def test_history_keeps_the_latest_runs_whatever_their_order():
    rng = random.Random(1)
    runs = [(end, rng.randint(1, 5000 - end), rng.randint(0, 300), ()) for end in range(5 * KEPT)]
    shuffled, latest = History(), History()
    for run in rng.sample(runs, len(runs)):
        shuffled.add(*run)
    for run in runs[-KEPT:]:
        latest.add(*run)
    assert sorted(shuffled.runs) == sorted(latest.runs)
    assert (shuffled.kinds, shuffled.longest, shuffled.latest) == (latest.kinds, latest.longest, latest.latest)


@pytest.mark.parametrize('seed', range(30))
def test_last_is_the_latest_of_the_estimates(seed):
    rng = random.Random(seed)

    def draw():
        return {'gpus': rng.choice((1, 2, 4)), 'priority': rng.choice((0, 0, 0, 5))}

    history = [one for _ in range(10) for one in finished(3, 4 * HOUR, rng.randint(1, HOUR), **draw())]
    holding = [one for _ in range(12) for one in running(rng.randrange(600), **draw())]
    line = [one for _ in range(15) for one in waiting(**draw())]
    kind = queue(strict=seed % 2)
    each = estimates(line, history, holding, kind)
    assert all(0 <= estimate.low < estimate.high for estimate in each)
    assert seeded(history).last('q', line, holding, kind, NOW) == max(each, key=middle)
