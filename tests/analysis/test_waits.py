import random

import pytest
from datadog_checks.kueue.model.amounts import Amount
from datadog_checks.kueue.model.causes import Cause
from datadog_checks.kueue.model.nodes import HOSTNAME, Node, Nodes
from datadog_checks.kueue.model.queues import Cohort, LocalQueue, QueueKind, ResourceFlavor, Topology

from ..sources.kueue_messages import GPU, NO_ROOM, busy, no_flavor, other_labels, tainted, too_big
from .waiting_jobs import analysis, causes, job, queue, running

BUSY = no_flavor(busy('h100'))
INVALID = "resources didn't satisfy LimitRange constraints: too big"
IN_ONE_RACK = {'topologyRequest': {'required': 'rack'}}
RACKS = ResourceFlavor('h100', {'gpu': 'h100'}, topology='hall'), Topology('hall', ('rack', HOSTNAME))


def judge(workloads, *objects, **options):
    return analysis(workloads, *objects, **options).of('research')


def two_racks_of_four():
    nodes = (Node(n, {'gpu': 'h100', 'rack': n, HOSTNAME: n}, {GPU: 4000, 'pods': 110_000}) for n in ('r0', 'r1'))
    return Nodes({node.name: node for node in nodes})


def test_a_parked_twin_takes_the_cause_and_the_amounts_of_the_evaluated_one():
    first = job('first', 700, no_flavor(tainted('h100')), charged={'example.com/credits': '5'})
    waits = judge([first, job('twin')])
    twin = waits.line[1]
    assert twin.cause is Cause.NO_MATCHING_FLAVOR
    assert twin.amounts == (Amount('example.com/credits', None, 5000),)
    assert twin.spoken_for is first
    assert waits.fitting == 0


def test_a_twin_has_a_cause_even_if_no_queue_can_be_read():
    unread = dict.fromkeys((QueueKind.CLUSTER_QUEUES, QueueKind.LOCAL_QUEUES), 'forbidden')
    waits = analysis([job('first', 700, BUSY, queue='unseen'), job('twin', queue='unseen')], unread=unread).of(None)
    assert causes(waits) == {'first': 'waiting_for_quota', 'twin': 'waiting_for_quota'}


def test_a_twin_does_not_share_a_preemption():
    waits = judge(
        [running('busy', 8), job('first', 700, f'{BUSY}. Pending the preemption of 1 workload(s)'), job('twin')]
    )
    assert causes(waits) == {'first': 'waiting_for_preemption', 'twin': 'waiting_for_quota'}


def test_the_model_judges_what_kueue_has_not():
    jobs = [job('fits', gpus=2), job('later', gpus=4), job('huge', gpus=9), job('tpu', resource='google.com/tpu')]
    waits = judge([running('busy', 6), *jobs])
    assert causes(waits) == {
        'fits': 'not_evaluated',
        'later': 'waiting_for_quota',
        'huge': 'exceeds_max_quota',
        'tpu': 'no_matching_flavor',
    }
    assert waits.fitting == 1


def test_of_the_jobs_that_fit_alone_only_those_that_get_the_quota_stay_unevaluated():
    rival = queue('rival', {'h100': 0}, cohortName='all'), LocalQueue('other', 'gpu', 'rival')
    jobs = [running('busy', 5), job('first', 700), job('second', 650), job('theirs', namespace='other', gpus=2)]
    waits = judge(jobs, queue(cohortName='all'), *rival)
    assert causes(waits) == {'first': 'not_evaluated', 'second': 'waiting_for_quota'}
    assert waits.fitting == 2


def test_a_job_that_waited_while_others_were_admitted_has_waited_for_quota():
    waits = judge([job('parked', 4000), running('admitted-an-hour-ago', 4), job('new', 5, gpus=2)])
    assert causes(waits) == {'parked': 'waiting_for_quota', 'new': 'not_evaluated'}


def test_a_resource_that_kueue_excludes_is_not_held_against_a_job():
    def asking(name, gpus, **options):
        limits = {GPU: str(gpus), 'example.com/rdma': '1'}
        return job(name, pod={'containers': [{'resources': {'limits': limits}}]}, **options)

    waits = judge([running('busy', 8), asking('seen', 1, says=BUSY, charged={GPU: '1'}), asking('unseen', 2)])
    unseen = next(each for each in waits.line if each.workload.name == 'job-unseen')
    assert unseen.cause is Cause.WAITING_FOR_QUOTA
    assert unseen.amounts == (Amount(GPU, None, 2000),)


def test_kueues_word_wins_over_the_model():
    waits = judge([job('small', says=no_flavor(too_big('h100'))), job('large', says=BUSY, gpus=9)])
    assert causes(waits) == {'small': 'exceeds_max_quota', 'large': 'waiting_for_quota'}


def test_strict_fifo_holds_back_a_job_that_would_fit():
    waits = judge(
        [running('busy', 6), job('head', 900, BUSY, gpus=4), job('small'), job('large', gpus=3)], queue(strict=True)
    )
    assert causes(waits) == {'head': 'waiting_for_quota', 'small': 'blocked_by_head', 'large': 'waiting_for_quota'}
    assert waits.fitting == 1
    assert waits.blocker is None


def test_an_invalid_head_blocks_a_strict_queue_and_counts_in_the_line():
    waits = judge([job('head', 900, INVALID), job('next')], queue(strict=True))
    assert [each.cause for each in waits.line] == ['invalid_request', 'blocked_by_head']
    assert waits.blocker is waits.line[0]


@pytest.mark.parametrize(
    ('reason', 'message'),
    [
        ('Pending', "Workload namespace doesn't match ClusterQueue selector"),
        ('Inadmissible', 'KueueDRAIntegration feature does not support use of resource claims'),
    ],
)
def test_a_job_that_kueue_sets_aside_blocks_nothing(reason, message):
    waits = judge([job('head', 900, message, reason), job('next')], queue(strict=True))
    assert causes(waits) == {'head': 'invalid_request', 'next': 'not_evaluated'}
    assert waits.blocker is None


@pytest.mark.parametrize(('fewest', 'cause'), [(2, 'waiting_for_quota'), (12, 'exceeds_max_quota')])
def test_a_partially_admissible_job_is_judged_by_its_fewest_pods(fewest, cause):
    elastic = job('a', says=no_flavor(too_big('h100', 16, 8)), pods=16, pod_set={'minCount': fewest})
    assert causes(judge([running('busy', 8), elastic])) == {'a': cause}


@pytest.mark.parametrize(('other_quota', 'cause'), [(16, 'waiting_for_quota'), (4, 'exceeds_max_quota')])
def test_the_model_judges_a_flavor_that_the_message_leaves_out(other_quota, cause):
    jobs = [running('busy', 4, flavor='a100'), job('a', says=no_flavor(too_big('h100')), gpus=16)]
    assert causes(judge(jobs, queue(quotas={'a100': other_quota, 'h100': 8}))) == {'a': cause}


def test_a_flavor_that_kueue_has_ruled_out_does_not_make_a_job_fit():
    jobs = [running('busy', 8), job('a', says=no_flavor(other_labels('a100'), busy('h100')))]
    assert judge(jobs, queue(quotas={'a100': 40, 'h100': 8})).fitting == 0


def test_the_nodes_tell_a_job_that_can_never_be_placed_from_one_that_waits():
    wide = job('wide', says=no_flavor(NO_ROOM), pods=6, pod_set=IN_ONE_RACK)
    assert causes(judge([wide], *RACKS, nodes=two_racks_of_four())) == {'wide': 'exceeds_topology'}
    without_nodes = judge([wide], *RACKS)
    assert causes(without_nodes) == {'wide': 'topology'}
    assert without_nodes.fitting == 0


def test_a_job_that_an_omitted_flavor_has_quota_for_has_failed_on_its_nodes():
    says = no_flavor('Flavor "a100" does not support TopologyAwareScheduling')
    waits = judge([job('a', says=says, pods=6, pod_set=IN_ONE_RACK)], queue(quotas={'h100': 8, 'a100': 8}), *RACKS)
    assert causes(waits) == {'a': 'topology'}
    assert waits.fitting == 0


def test_a_cohort_cycle_stops_the_queue_whatever_kueue_last_said():
    waits = judge([job('a', says=BUSY)], queue(cohortName='x'), Cohort('x', 'y'), Cohort('y', 'x'))
    assert [each.cause for each in waits.aside] == ['queue_inactive']


def test_a_queue_that_has_not_been_read_yet_is_not_called_missing():
    assert causes(analysis([job('a', queue='new')]).of(None)) == {'a': 'not_evaluated'}


def test_without_cohorts_nothing_is_guessed():
    waits = judge([job('a', gpus=12)], queue(cohortName='x'), unread={QueueKind.COHORTS: 'forbidden'})
    assert causes(waits) == {'a': 'not_evaluated'}
    assert waits.fitting is None


@pytest.mark.parametrize('strict', [False, True])
def test_causes_do_not_depend_on_the_order_of_reading(strict):
    rng = random.Random(7)
    messages = [None, None, BUSY, INVALID, no_flavor(too_big('h100')), no_flavor(NO_ROOM)]
    jobs = [job(f'j{n}', rng.choice([600, 700]), rng.choice(messages), gpus=rng.choice([1, 4, 9])) for n in range(40)]
    jobs.append(running('busy', 6))
    expected = judge(jobs, queue(strict=strict))
    assert len(set(causes(expected).values())) > 3
    for _ in range(10):
        rng.shuffle(jobs)
        assert judge(jobs, queue(strict=strict)) == expected
