"""A short run of benchmarks/backtest.py, on seeds of its own and with a small budget."""

import pytest
from datadog_checks.kueue.analysis.forecast.forecast import Budget

from benchmarks.backtest import SHAPES, backtest


def scores(shape, *sources):
    return backtest(SHAPES[shape], range(500, 502), 700, 0.04, sources, Budget(steps=4000)).values()


@pytest.mark.parametrize('shape', ['bursty', 'priorities', 'preemption', 'sweeps of equal jobs', 'cohort with a limit'])
def test_ranges_hold_and_the_likely_time_halves_the_error(shape):
    for score in scores(shape, 'watch'):
        assert score.answered > 0.8
        assert score.held >= 0.8
        assert score.error <= score.baseline_error / 2


@pytest.mark.parametrize('shape', ['heavy-tailed', 'mixed sizes'])
def test_ranges_hold_where_starts_are_hard_to_tell(shape):
    for score in scores(shape, 'list'):
        assert score.held >= 0.8
        assert score.error < score.baseline_error


def test_ranges_are_narrow_where_run_times_are_regular():
    for score in scores('regular runs', 'watch', 'least'):
        assert score.held >= 0.8
        assert score.width < 0.4
