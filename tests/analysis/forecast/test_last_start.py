import pytest
from datadog_checks.kueue.analysis.forecast.last_start import (
    MOST_PLAYED_BACKLOGS,
    MOST_SAVED_STEPS,
    STEPS_PER_CALL,
    LastStartEstimator,
)
from datadog_checks.kueue.model.causes import Cause

from .clusters import HOUR, NOW, analysis, finished, four_running, queue, results, running, waiting


def refreshed(line, *objects, history=None):
    history = finished() if history is None else history
    return LastStartEstimator().refresh(analysis(line + history + four_running(), *objects))


def test_it_is_the_commands_estimate_of_the_last_job_that_can_fit():
    line = waiting(6) + waiting(cause=Cause.EXCEEDS_MAX_QUOTA, gpus=5)
    assert refreshed(line)['team'].likely_seconds == pytest.approx(results(line)[5].likely_seconds, abs=5)


def test_there_is_none_without_history():
    assert refreshed(waiting(), history=finished(4)) == {}


def test_there_is_none_while_a_job_that_can_fit_is_blocked():
    line = waiting() + waiting(cause=Cause.EXCEEDS_MAX_QUOTA, gpus=5) + waiting()
    assert refreshed(line, queue(strict=True)) == {}


def test_it_goes_as_soon_as_nothing_waits():
    estimator = LastStartEstimator()
    assert estimator.refresh(analysis(waiting() + finished() + four_running()))
    assert estimator.refresh(analysis(finished() + four_running())) == {}


@pytest.mark.parametrize(('gpus', 'jobs', 'hours'), [(4, 2000, 500), (600, 3000, 5), (600, 150, 0.25)])
def test_a_sample_stands_for_a_large_queue(gpus, jobs, hours):
    holding = running(*range(0, HOUR, HOUR // gpus))
    [estimate] = LastStartEstimator().refresh(analysis(waiting(jobs) + finished() + holding, queue(gpus))).values()
    assert estimate.likely_seconds == pytest.approx(hours * HOUR, rel=0.05)


class ManyQueues:
    """Queues with a backlog of two hours each, and an estimator that is called every 15 seconds."""

    def __init__(self, count):
        names = [f'team-{number:03}' for number in range(count)]
        self.jobs = [job for name in names for job in waiting(8, team=name) + four_running(team=name)]
        self.jobs += [job for name in names for job in finished(6 + 3600 // count, team=name)]
        self.queues, self.estimator = [queue(name=name) for name in names], LastStartEstimator()
        self.waits, self.last_name = analysis(self.jobs, *self.queues), names[-1]

    def refresh(self):
        self.waits.model.view.now += 15
        return self.estimator.refresh(self.waits)


@pytest.mark.parametrize('count', [MOST_PLAYED_BACKLOGS, 400], ids=['played', 'rough'])
def test_calls_share_the_work_and_come_round_to_every_queue(count):
    cluster = ManyQueues(count)
    first, second, *_, last = [cluster.refresh() for _ in range(12)]
    assert len(first) < len(last) == count
    assert len(second) - len(first) <= 1 + len(first) * STEPS_PER_CALL / MOST_SAVED_STEPS
    assert all(each.low_seconds < 2 * HOUR < each.high_seconds for each in last.values())


@pytest.mark.parametrize('count', [MOST_PLAYED_BACKLOGS, 400], ids=['played', 'rough'])
def test_a_backlog_that_has_doubled_does_not_wait_for_its_turn(count):
    cluster = ManyQueues(count)
    before = [cluster.refresh() for _ in range(12)][-1][cluster.last_name]
    cluster.waits = analysis(cluster.jobs + waiting(8, team=cluster.last_name), *cluster.queues, now=NOW + 120)
    assert cluster.refresh()[cluster.last_name].likely_seconds > 1.9 * before.likely_seconds
