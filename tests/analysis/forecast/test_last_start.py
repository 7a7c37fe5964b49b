import pytest
from datadog_checks.kueue.analysis.forecast import Forecast, last_start
from datadog_checks.kueue.analysis.forecast.last_start import MOST_SAVED_STEPS, STEPS_PER_CALL, LastStartEstimator
from datadog_checks.kueue.model.causes import Cause

from .clusters import HOUR, NOW, analysis, finished, four_running, queue, results, running, waiting


def refreshed(line, *objects, history=None):
    history = finished() if history is None else history
    return LastStartEstimator().refresh(analysis(line + history + four_running(), *objects))


def test_it_is_the_commands_estimate_of_the_last_job_that_can_fit():
    line = waiting(6) + waiting(cause=Cause.EXCEEDS_MAX_QUOTA, gpus=5)
    assert refreshed(line) == {'team': results(line)[5]}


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
    """Sixty queues with a backlog, and the forecasts that were made of them."""

    def __init__(self, monkeypatch):
        self.names, self.forecasts = [f'team-{number:02}' for number in range(60)], []
        self.jobs = [
            job
            for team in self.names
            for job in waiting(8, team=team) + finished(9, team=team) + four_running(team=team)
        ]
        self.queues, self.estimator, self.now = [queue(name=name) for name in self.names], LastStartEstimator(), NOW
        monkeypatch.setattr(last_start, 'Forecast', self._forecast)

    def _forecast(self, *args, **options):
        self.forecasts.append(Forecast(*args, **options))
        return self.forecasts[-1]

    def refresh(self):
        self.now += 15
        return self.estimator.refresh(analysis(self.jobs, *self.queues, now=self.now))


def test_calls_share_the_work_and_come_round_to_every_queue(monkeypatch):
    cluster = ManyQueues(monkeypatch)
    first, *_, last = [cluster.refresh() for _ in range(12)]
    assert 0 < len(first) < len(last) == 60
    steps, one_queue = [forecast.steps for forecast in cluster.forecasts], 600
    assert steps[0] < MOST_SAVED_STEPS + one_queue
    assert max(steps[1:]) < STEPS_PER_CALL + one_queue


def test_a_backlog_that_has_doubled_does_not_wait_for_its_turn(monkeypatch):
    cluster = ManyQueues(monkeypatch)
    before = [cluster.refresh() for _ in range(12)][-1]
    cluster.jobs += waiting(8, team='team-59')
    assert cluster.refresh()['team-59'].likely_seconds > 1.9 * before['team-59'].likely_seconds
