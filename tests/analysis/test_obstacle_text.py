"""The sentences are tested on obstacles that the real model finds, so that their figures are tested too."""

import pytest
from datadog_checks.kueue.analysis.obstacle_text import describe_obstacle
from datadog_checks.kueue.analysis.why.holders import holders_of
from datadog_checks.kueue.analysis.why.wait import obstacle_of
from datadog_checks.kueue.model.nodes import HOSTNAME, Node, Nodes
from datadog_checks.kueue.model.pod_sets import DomainCount
from datadog_checks.kueue.model.queues import Cohort, LocalQueue, ResourceFlavor, StopPolicy, Topology
from datadog_checks.kueue.model.selectors import Taint

from ..sources.kueue_messages import GPU, no_flavor, tainted, too_big
from .waiting_jobs import analysis, job, queue, running

RACKS = ResourceFlavor('h100', {'gpu': 'h100'}, topology='hall'), Topology('hall', ('example.com/rack', HOSTNAME))
IN_ONE_RACK = {'topologyRequest': {'required': 'example.com/rack'}}


def explained(workloads, *objects, **options):
    """Return the sentences about the one waiting job, and the names of the holders."""
    waits = analysis(workloads, *objects, **options)
    [waiting] = waits.of('research').jobs
    obstacle = obstacle_of(waiting, waits)
    holders = holders_of(obstacle, 'research', waits.model)
    return describe_obstacle(obstacle), [each.owner.name for each in holders.jobs] if holders else []


def member(name, quota, **options):
    return queue(name, {'h100': quota}, cohortName='org', **options)


def racks_of_two_nodes():
    labels = {f'r{r}n{n}': {'gpu': 'h100', 'example.com/rack': f'r{r}'} for r in range(2) for n in range(2)}
    return Nodes({n: Node(n, {**each, HOSTNAME: n}, {GPU: 8000, 'pods': 110_000}) for n, each in labels.items()})


def placed(name, gpus, node):
    workload = running(name, gpus)
    assignment = workload.assignments[0]._replace(levels=(HOSTNAME,), domains=(DomainCount((node,), 1),))
    return workload._replace(assignments=(assignment,))


def test_at_a_borrowing_limit_only_the_queues_own_jobs_matter():
    queues = member('research', 8, limits={'borrowingLimit': '16'}), member('idle', 60), member('speech', 0)
    text, holders = explained([running('ours', 24), running('theirs', 4, 'speech'), job('a')], *queues)
    assert text.endswith('The queue is at its borrowing limit of 16, with 40 idle in cohort org.')
    assert holders == ['ours']


def test_lent_quota_names_the_borrower_and_the_reclaim_policy():
    queues = member('research', 8), member('vision', 48), member('speech', 0)
    text, holders = explained([running('big', 52, 'speech'), running('own', 4, 'vision'), job('a')], *queues)
    assert text.endswith("Of the queue's own 8, it has lent 8, speech borrows 52, and reclaim is off.")
    assert holders == ['big']


def test_idle_quota_that_a_lending_limit_keeps_is_named():
    text, _ = explained(
        [job('a'), running('ours', 8)], member('research', 8), member('ads', 4, limits={'lendingLimit': '0'})
    )
    assert text.endswith('ads keeps 4 idle under its lending limit.')


def test_a_full_topology_names_the_emptiest_domain_and_who_is_in_it():
    jobs = [placed('near', 4, 'r0n0'), placed('far', 8, 'r1n0'), job('a', gpus=4, pods=4, pod_set=IN_ONE_RACK)]
    text, holders = explained(jobs, queue(quotas={'h100': 32}), *RACKS, nodes=racks_of_two_nodes())
    assert text == f'It needs 16 {GPU} (4 pods of 4) in one rack of flavor h100, and the emptiest, r0, has 12 free.'
    assert holders == ['near']


def test_room_that_is_split_between_nodes_is_not_called_enough():
    jobs = [placed(f'{r}{n}', 4, f'r{r}n{n}') for r in range(2) for n in range(2)]
    jobs.append(job('a', gpus=8, pod_set=IN_ONE_RACK))
    text, _ = explained(jobs, queue(quotas={'h100': 32}), *RACKS, nodes=racks_of_two_nodes())
    assert text.endswith('has 8 free, split so that none of its pods would fit.')


@pytest.mark.parametrize(
    ('waiting', 'objects', 'words'),
    [
        (
            job('a', says=no_flavor(too_big('h100')), gpus=9),
            [],
            f"9 {GPU} in flavor h100, and its queue's whole quota is 8",
        ),
        (job('a', gpus=13), [member('research', 8), member('b', 4)], 'can never get more than 12'),
        (job('a', gpus=11), [member('research', 8, limits={'borrowingLimit': '2'}), member('b', 4)], 'limit of 2'),
        (job('a', resource='google.com/tpu'), [], 'google.com/tpu, for which its ClusterQueue has no quota'),
        (
            job('a', says=no_flavor(tainted('h100'))),
            [ResourceFlavor('h100', taints=(Taint('spot'),))],
            'the taint spot',
        ),
        (job('a', pod={'nodeSelector': {'gpu': 'b200'}}), [ResourceFlavor('h100', {'gpu': 'h100'})], 'have gpu=b200'),
        (job('a', pod_set=IN_ONE_RACK), [], 'h100 has no topology'),
        (job('a'), [LocalQueue('team', 'gpu', 'research', StopPolicy.HOLD)], 'LocalQueue gpu is stopped'),
        (job('a'), [queue(cohortName='x'), Cohort('x', 'y'), Cohort('y', 'x')], '(x -> y -> x)'),
    ],
)
def test_what_never_clears_is_named_and_has_no_holders(waiting, objects, words):
    text, holders = explained([waiting], *objects)
    assert words in text
    assert holders == []
