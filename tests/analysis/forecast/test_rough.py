import pytest
from datadog_checks.kueue.analysis.forecast.rough import rough_last_start
from datadog_checks.kueue.model.causes import Cause

from .clusters import HOUR, analysis, finished, four_running, queue, waiting

TOO_LARGE = waiting(cause=Cause.EXCEEDS_MAX_QUOTA, gpus=9)


def rough(workloads, *objects):
    return rough_last_start(analysis(workloads, *objects).model.view, 'team')


def test_it_is_the_work_that_can_fit_over_what_is_held():
    estimate = rough(waiting(4, gpus=2) + TOO_LARGE + four_running() + finished())
    assert estimate.likely_seconds == 2 * HOUR
    assert estimate.samples == 40


def test_irregular_runs_widen_it():
    regular, irregular = (rough(waiting(8) + four_running() + finished(run=runs)) for runs in (HOUR, [600, 6600] * 20))
    assert irregular.low_seconds < regular.low_seconds
    assert irregular.high_seconds > regular.high_seconds


@pytest.mark.parametrize(
    ('workloads', 'options'),
    [
        (waiting() + four_running() + finished(4), {}),
        (waiting() + finished(), {}),
        (TOO_LARGE + four_running() + finished(), {}),
        (TOO_LARGE + waiting() + four_running() + finished(), {'strict': True}),
        (waiting() + four_running() + finished(), {'stopPolicy': 'Hold'}),
    ],
    ids=['too few runs', 'nothing runs', 'nothing can fit', 'blocked', 'stopped'],
)
def test_there_is_none(workloads, options):
    assert rough(workloads, queue(**options)) is None
