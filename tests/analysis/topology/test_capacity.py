from datadog_checks.kueue.analysis.topology.capacity import flavor_capacities
from datadog_checks.kueue.model.nodes import HOSTNAME
from datadog_checks.kueue.model.queues import ResourceFlavor
from datadog_checks.kueue.model.selectors import Taint, Toleration

from ..clusters import GPU, RACK, RACKS, model_of, node, queue, running


def capacity(*objects, **options):
    return flavor_capacities(model_of(*RACKS, queue('a', 99), *objects, **options).placement)[0]


def test_every_gpu_is_free_held_outside_kueue_or_unusable():
    found = capacity(
        node('n1', 'r1'),
        node('n2', 'r1', cordoned=True),
        node('n3', 'r2', ready=False),
        node('n4', 'r2', taints=(Taint('repair'),)),
        node('n5', None),
        running('one', 'a', 3, on='n1'),
        running('two', 'a', 2, on='n2'),
        other_use={'n1': {GPU: 1000}},
    )
    assert found.root.total == {GPU: 40_000}
    assert found.root.free == {GPU: 4000}
    assert found.root.held == {GPU: 5000}
    assert found.root.outside_kueue == {GPU: 1000}
    assert found.root.unusable == {GPU: 30_000}
    assert found.root.unusable_nodes == {'n2': 'cordoned', 'n3': 'not_ready', 'n4': 'tainted', 'n5': 'missing_label'}
    assert [workload.name for workload in found.root.children[0].children[0].workloads] == ['one']


def test_the_largest_free_domain_of_each_level():
    found = capacity(node('n1', 'r1', 4), node('n2', 'r1', 6), node('n3', 'r2', 8))
    assert found.largest_free(RACK, GPU) == 10_000
    assert found.largest_free(HOSTNAME, GPU) == 8000


def test_the_flavors_tolerations_make_a_tainted_node_usable():
    tolerant = RACKS[1]._replace(tolerations=(Toleration('gpu', 'Exists'),))
    assert capacity(tolerant, node('n1', 'r1', taints=(Taint('gpu'),))).root.free == {GPU: 8000}


def test_a_node_that_takes_no_more_pods_has_nothing_free():
    assert capacity(node('n1', 'r1'), other_use={'n1': {'pods': 110_000}}).root.free == {GPU: 0}


def test_flavors_that_share_nodes_share_what_is_placed_on_them():
    other = ResourceFlavor('spot', {'pool': 'gpu'}, topology='fabric')
    job = running('job', 'b', 6, flavor='spot', on='n1')
    assert capacity(other, queue('b', 8, flavors=('spot',)), node('n1', 'r1'), job).root.free == {GPU: 2000}


def test_it_is_incomplete_while_a_job_that_holds_quota_is_out_of_sight():
    assert not capacity(queue('a', 99, used=4), node('n1', 'r1'), sees_all=False).complete
    assert capacity(queue('a', 99, used=4), node('n1', 'r1'), running('job', 'a', 4, on='n1'), sees_all=False).complete


def test_there_is_no_capacity_without_nodes():
    assert flavor_capacities(model_of(*RACKS, queue('a', 8)).placement) == []
