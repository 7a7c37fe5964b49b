import random

import pytest
from datadog_checks.kueue.model.nodes import HOSTNAME
from datadog_checks.kueue.model.queues import Preemption, PreemptionPolicy

from ..clusters import NOW, RACK, RACKS, cohort, judge, model_of, node, pods, queue, request, running


def demand(model, name, *pod_sets):
    return model.demand(request(model, name, *pod_sets))


def test_a_release_makes_room_in_that_state_alone():
    job = running('job', 'a', 8, on='n1')
    model = model_of(*RACKS, queue('a', 99), node('n1', 'r1'), job)
    wanted, before = demand(model, 'a', pods(8)), model.state('a')
    after = before.copy()
    after.release(after.grant_of(job))
    assert after.fits(wanted)
    assert not before.fits(wanted)
    assert judge(model, 'a', pods(8)).outcome == 'later'
    assert model.judge(request(model, 'a', pods(8)), state=after).outcome == 'now'


def test_a_job_admitted_in_the_state_can_be_a_victim():
    model = model_of(queue('a', 8, preemption=Preemption(PreemptionPolicy.LOWER_PRIORITY)))
    wanted, state = demand(model, 'a', pods(8)), model.state('a')
    grant = state.admit(wanted, 0, NOW)
    assert state.victims(wanted, 1, NOW) == [grant]
    assert state.victims(wanted, 0, NOW) == []


def test_borrowing_depends_on_what_was_admitted():
    model = model_of(queue('a', 4, 'sea'), queue('b', 8, 'sea'))
    wanted, state = demand(model, 'a', pods(4)), model.state('a')
    assert not state.would_borrow(wanted)
    state.admit(wanted, 0, NOW)
    assert state.would_borrow(wanted)


@pytest.mark.parametrize(('reclaim', 'kept_out'), [(PreemptionPolicy.NEVER, True), (PreemptionPolicy.ANY, False)])
def test_a_blocked_head_keeps_borrowers_from_its_unused_quota(reclaim, kept_out):
    owner = queue('a', 8, 'sea', preemption=Preemption(reclaim_within_cohort=reclaim))
    model = model_of(owner, queue('b', 0, 'sea'), running('job', 'a', 4))
    state = model.state('a')
    assert state.reserve_for_blocked_head(demand(model, 'a', pods(8)), 0, NOW) == kept_out
    assert state.fits(demand(model, 'b', pods(1))) != kept_out


@pytest.mark.parametrize('seed', range(5))
def test_releasing_everything_in_any_order_restores_the_start(seed):
    rng = random.Random(seed)
    model = model_of(
        *RACKS,
        cohort('org', 6),
        cohort('lab', 2, 'org', lend=3),
        queue('a', 12, 'lab', lend=5),
        queue('b', 12, 'org', borrow=4),
        *(node(f'n{number}', f'r{number % 2}') for number in range(4)),
    )
    shapes = [pods(n, gpus, level) for n in (1, 3) for gpus in (1, 2) for level in (RACK, HOSTNAME, None)]
    demands = [demand(model, name, shape) for name in 'ab' for shape in shapes]
    state, grants = model.state('a'), []
    for _ in range(200):
        if grants and rng.random() < 0.4:
            state.release(grants.pop(rng.randrange(len(grants))))
        elif grant := state.admit(rng.choice(demands), 0, NOW):
            grants.append(grant)
        assert all(used.get('nvidia.com/gpu', 0) <= 8000 for used in state.holdings.nodes.used.values())
    assert grants
    for grant in grants:
        state.release(grant)
    assert not any(state.holdings.quota.used.values())
    assert all(map(state.fits, demands))
