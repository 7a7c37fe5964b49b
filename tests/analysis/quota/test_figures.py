import random

import pytest
from datadog_checks.kueue.model.queues import Cohort, StopPolicy

from ..clusters import H100, cohort, model_of, queue, running

CAMPUS = (
    cohort('org', 4),
    cohort('lab', 2, 'org', borrow=3, lend=6),
    cohort('prod', 0, 'org'),
    queue('a', 10, 'lab', used=2, lend=4),
    queue('b', 6, 'lab', used=9, borrow=5),
    queue('c', 8, 'prod', used=11),
)


def figures(model, name):
    return model.quota.of_queue(name)[H100]


@pytest.mark.parametrize(('name', 'available', 'most', 'free'), [('a', 8, 21, 8), ('b', 2, 11, 0), ('c', 4, 18, 0)])
def test_limits_apply_at_every_level(name, available, most, free):
    found = figures(model_of(*CAMPUS), name)
    assert found.available == available * 1000
    assert found.most == most * 1000
    assert found.free == free * 1000


def test_idle_quota_is_not_the_sum_of_what_each_queue_could_get():
    quota = model_of(*CAMPUS).quota
    assert quota.idle(quota.tree_of('a')) == {H100: 8000}


def test_a_cohort_reports_the_totals_beneath_it():
    quota = model_of(*CAMPUS).quota
    lab = quota.report(quota.tree_of('a')).children[0]
    assert [child.name for child in lab.children] == ['a', 'b']
    assert lab.figures[H100].nominal == 2000
    assert lab.figures[H100].total_nominal == 18000
    assert lab.figures[H100].used == 11000


def test_own_quota_that_others_hold_is_lent():
    found = figures(model_of(queue('a', 8, 'sea'), queue('b', 0, 'sea', used=6)), 'a')
    assert found.lent == 6000
    assert found.free == 2000


def test_nothing_is_available_after_a_quota_cut():
    model = model_of(queue('a', 2, used=6))
    assert figures(model, 'a').available == 0
    assert model.quota.idle(model.quota.tree_of('a')) == {H100: 0}


def test_a_stopped_queue_can_get_nothing_but_has_lent_nothing():
    found = figures(model_of(queue('a', 8, stop_policy=StopPolicy.HOLD)), 'a')
    assert found.available == 0
    assert found.lent == 0


def test_a_cycle_is_named_and_stops_everything_under_it():
    model = model_of(cohort('y', 4, 'x'), cohort('x', 4, 'y'), cohort('z', 0, 'y'), queue('a', 8, 'z'), queue('b', 8))
    assert model.quota.tree_of('a').cycle == ('x', 'y')
    assert figures(model, 'a').available == 0
    assert figures(model, 'b').available == 8000


def test_a_queue_and_a_cohort_may_share_a_name():
    assert figures(model_of(cohort('a', 4), queue('a', 8, 'a')), 'a').available == 12000


def test_the_status_counts_the_jobs_that_are_out_of_sight():
    model = model_of(queue('a', 8, used=6), running('seen', 'a', 2), sees_all=False)
    assert figures(model, 'a').used == 6000


def test_a_job_admitted_since_the_status_was_read_counts():
    assert figures(model_of(queue('a', 8, used=1), running('new', 'a', 5)), 'a').used == 5000


def test_a_job_that_ended_since_the_status_was_read_does_not_count(monkeypatch):
    model = model_of(queue('a', 8, used=6), running('left', 'a', 2))
    monkeypatch.setattr(model.view, 'has_released', lambda name: True)
    assert figures(model, 'a').used == 2000


class TestWithoutCohorts:
    def test_a_queue_in_no_cohort_has_every_figure(self):
        model = model_of(queue('a', 8, used=2), unread=['cohorts'])
        assert None not in figures(model, 'a')[3:]
        assert model.quota.idle(model.quota.tree_of('a')) == {H100: 6000}

    def test_what_may_be_borrowed_is_withheld(self):
        model = model_of(queue('a', 8, 'sea', used=2), queue('b', 8, 'sea'), unread=['cohorts'])
        assert figures(model, 'a').available is None
        assert figures(model, 'a').free == 6000
        assert model.quota.idle(model.quota.tree_of('a')) == {}

    def test_free_quota_is_withheld_if_another_cohort_may_hold_it(self):
        model = model_of(queue('a', 8, 'sea'), queue('b', 0, 'land', used=3), unread=['cohorts'])
        assert figures(model, 'a').free is None

    def test_a_borrowing_limit_can_settle_the_figure(self):
        model = model_of(queue('a', 8, 'sea', borrow=2), queue('b', 8, 'sea'), unread=['cohorts'])
        assert figures(model, 'a').available == 10000

    @pytest.mark.parametrize('seed', range(5))
    def test_every_figure_that_is_given_is_right(self, seed):
        rng, given = random.Random(seed), 0
        for _ in range(100):
            cohorts = []
            for name in 'wxyz':
                parent = rng.choice([None, *(each.name for each in cohorts)])
                limits = [rng.choice([None, 0, 3]) if parent else None for _ in range(2)]
                cohorts.append(
                    cohort(name, rng.choice([0, 4]), parent, *limits) if rng.random() < 0.8 else Cohort(name)
                )
            queues = [
                queue(name, 6, rng.choice('wxyz'), rng.choice([0, 3, 6, 9]), *rng.choices([None, None, 0, 2], k=2))
                for name in 'abcd'
            ]
            known, guessed = model_of(*cohorts, *queues), model_of(*queues, unread=['cohorts'])
            for name in 'abcd':
                for right, value in zip(figures(known, name), figures(guessed, name), strict=True):
                    assert value in (right, None)
                given += figures(guessed, name).available is not None
        assert given > 40
