"""Obstacles and missing inputs. The verdicts themselves are held against a real Kueue in test_recorded_verdicts."""

from dataclasses import replace

import pytest
from datadog_checks.kueue.analysis.admission import obstacles
from datadog_checks.kueue.analysis.admission.model import AdmissionModel
from datadog_checks.kueue.analysis.admission.obstacles import BorrowingLimit, Mismatch, TopologyFault
from datadog_checks.kueue.analysis.admission.verdict import MissingInput
from datadog_checks.kueue.model.amounts import summed
from datadog_checks.kueue.model.nodes import HOSTNAME
from datadog_checks.kueue.model.pod_sets import PodSet, PodSetAssignment, SliceConstraint, TopologyMode, TopologyRequest
from datadog_checks.kueue.model.queues import (
    AdmissionCheck,
    AdmissionCheckRule,
    Fungibility,
    LocalQueue,
    Namespace,
    Preemption,
    PreemptionPolicy,
    ResourceFlavor,
    StopPolicy,
)
from datadog_checks.kueue.model.selectors import NOTHING, NodeRules, Requirement, Taint
from datadog_checks.kueue.model.workload import Eviction
from datadog_checks.kueue.state.view import ClusterView

from ..clusters import GPU, RACK, RACKS, cohort, judge, model_of, node, pods, queue, request, running

RECLAIMS = Preemption(reclaim_within_cohort=PreemptionPolicy.ANY)
PREEMPTS = Preemption(within_cluster_queue=PreemptionPolicy.LOWER_PRIORITY)


class TestQuota:
    def test_a_borrowing_limit_is_named_with_what_is_idle(self):
        model = model_of(queue('a', 8, 'sea', used=24, borrow=16), queue('b', 56, 'sea'))
        obstacle = judge(model, 'a', pods(1)).obstacle
        assert obstacle.borrowing_limit == BorrowingLimit('a', False, 16_000, 16_000)
        assert obstacle.idle == 40_000

    def test_a_cohorts_borrowing_limit_is_named(self):
        model = model_of(cohort('org', 50), cohort('lab', 0, 'org', borrow=4), queue('a', 0, 'lab', used=3))
        assert judge(model, 'a', pods(2)).obstacle.borrowing_limit == BorrowingLimit('lab', True, 4000, 3000)

    def test_lent_quota_is_named_with_its_borrowers(self):
        model = model_of(queue('a', 8, 'sea'), queue('speech', 0, 'sea', used=52), queue('b', 45, 'sea', used=1))
        obstacle = judge(model, 'a', pods(4)).obstacle
        assert obstacle.lent == 8000
        assert obstacle.borrowers == (('speech', 52_000),)
        assert obstacle.borrowing_limit is None

    def test_a_lending_limit_that_keeps_idle_quota_is_named(self):
        model = model_of(queue('a', 4, 'sea', used=4), queue('b', 8, 'sea', lend=0))
        assert judge(model, 'a', pods(1)).obstacle.keepers == (('b', 8000),)

    def test_the_flavor_that_comes_closest_is_named(self):
        model = model_of(queue('a', 8, flavors=('h100', 'l40')), running('x', 'a', 8), running('y', 'a', 5, 'l40'))
        obstacle = judge(model, 'a', pods(4)).obstacle
        assert obstacle.flavor == 'l40'
        assert obstacle.available == 3000

    def test_too_big_is_judged_at_the_fewest_pods(self):
        model = model_of(queue('a', 8, used=7))
        assert judge(model, 'a', pods(20, min_count=4)).outcome == 'later'
        verdict = judge(model, 'a', pods(20, min_count=9))
        assert verdict.outcome == 'never'
        assert verdict.obstacle == obstacles.ExceedsQuota(GPU, 'h100', 9000, 8000, 8000, None, None)

    def test_the_verdict_says_what_is_borrowed(self):
        verdict = judge(model_of(queue('a', 4, 'sea', used=3), queue('b', 8, 'sea')), 'a', pods(3))
        assert verdict.borrowed == ((GPU, 'h100', 2000),)

    @pytest.mark.parametrize(('number', 'plainly'), [(2, False), (3, True), (9, False)])
    def test_a_job_plainly_waits_for_quota_unless_it_fits_or_is_too_big(self, number, plainly):
        model = model_of(queue('a', 8, used=6))
        assert model.plainly_waits_for_quota(request(model, 'a', pods(number))) == plainly

    def test_reclaimed_pods_need_no_quota(self):
        assert judge(model_of(queue('a', 4)), 'a', pods(10, reclaimed=6)).outcome == 'now'


class TestQueues:
    def test_a_missing_local_queue(self):
        assert judge(model_of(queue('a', 8)), 'typo', pods(1)).obstacle == obstacles.QueueNotFound('team', 'typo')

    def test_a_missing_cluster_queue(self):
        verdict = judge(model_of(LocalQueue('team', 'a', 'gone')), 'a', pods(1))
        assert verdict.obstacle == obstacles.QueueNotFound('team', 'a', 'gone')

    @pytest.mark.parametrize(
        'objects',
        [[queue('a', 8, stop_policy=StopPolicy.HOLD)], [queue('a', 8), LocalQueue('team', 'a', 'a', StopPolicy.HOLD)]],
    )
    def test_a_stopped_queue_is_a_wait_unless_the_job_is_too_big(self, objects):
        model = model_of(*objects)
        assert isinstance(judge(model, 'a', pods(1)).obstacle, obstacles.QueueStopped)
        assert judge(model, 'a', pods(1)).outcome == 'later'
        assert judge(model, 'a', pods(9)).outcome == 'never'

    def test_a_cycle(self):
        verdict = judge(model_of(cohort('x', parent='x'), queue('a', 8, 'x')), 'a', pods(1))
        assert verdict.obstacle == obstacles.CohortCycle(('x',))

    @pytest.mark.parametrize(
        ('selector', 'labels', 'outcome', 'missing'),
        [
            ((Requirement('tier', 'In', ('gold',)),), {'tier': 'gold'}, 'now', ()),
            ((Requirement('tier', 'In', ('gold',)),), {}, 'never', ()),
            ((Requirement('tier', 'In', ('gold',)),), None, 'now', (MissingInput.NAMESPACE_LABELS,)),
            ((Requirement('kubernetes.io/metadata.name', 'In', ('team',)),), None, 'now', ()),
            ((Requirement('kubernetes.io/metadata.name', 'In', ('other',)),), None, 'never', ()),
            (NOTHING, {}, 'never', ()),
        ],
    )
    def test_the_namespace_selector(self, selector, labels, outcome, missing):
        namespaces = [] if labels is None else [Namespace('team', labels)]
        verdict = judge(model_of(queue('a', 8, namespace_selector=selector), *namespaces), 'a', pods(1))
        assert verdict.outcome == outcome
        assert verdict.missing == missing

    def test_a_resource_without_quota(self):
        verdict = judge(model_of(queue('a', 8)), 'a', PodSet(requests=summed([('cpu', None, 1000)])))
        assert verdict.obstacle == obstacles.ResourceNotCovered('main', 'cpu')

    def test_a_request_above_its_limit(self):
        verdict = judge(model_of(queue('a', 8)), 'a', pods(1, over_limit=(GPU,)))
        assert verdict.obstacle == obstacles.RequestAboveLimit('main', (GPU,))

    def test_each_flavor_has_its_reason_for_not_matching(self):
        model = model_of(
            queue('a', 8, flavors=('labelled', 'tainted', 'said', 'h100')),
            ResourceFlavor('labelled', {'zone': 'b'}),
            ResourceFlavor('tainted', taints=(Taint('spot'),)),
            *RACKS,
        )
        in_zone_a = NodeRules((((Requirement('zone', 'In', ('a',)),),),))
        asked = request(model, 'a', pods(1, node_rules=in_zone_a))._replace(ruled_out=frozenset(['said']))
        reasons = [mismatch.reason for mismatch in model.judge(asked).obstacle.mismatches]
        assert reasons == [Mismatch.NODE_LABEL, Mismatch.TAINT, Mismatch.RULED_OUT, Mismatch.TOPOLOGY_ONLY]

    @pytest.mark.parametrize(('stored_in_v1beta1', 'flavor'), [(False, 'plain'), (True, 'labelled')])
    def test_only_old_releases_rule_out_a_flavor_that_lacks_a_selected_label(self, stored_in_v1beta1, flavor):
        model = model_of(queue('a', 8, flavors=('plain', 'labelled')), ResourceFlavor('labelled', {'zone': 'a'}))
        queues = replace(model.view.queues, stored_in_v1beta1=stored_in_v1beta1)
        in_zone_a = NodeRules((((Requirement('zone', 'In', ('a',)),),),))
        [assigned] = judge(AdmissionModel(ClusterView.of([], queues, 0)), 'a', pods(1, node_rules=in_zone_a)).pod_sets
        assert assigned.amounts == ((GPU, flavor, 1000),)


class TestTopology:
    NODES = (node('n1', 'r1'), node('n2', 'r1'), node('n3', 'r2'), node('n4', 'r2'), node('n5', 'r2', cordoned=True))

    def model(self, *more, **options):
        return model_of(*RACKS, queue('a', 99), *self.NODES, *more, **options)

    def test_the_emptiest_rack_is_named(self):
        verdict = judge(
            self.model(running('x', 'a', 6, on='n1'), running('y', 'a', 4, on='n3')), 'a', pods(16, within=RACK)
        )
        assert verdict.outcome == 'later'
        assert verdict.obstacle == obstacles.NoRoom('main', 'h100', RACK, 16, 12, ('r2',), GPU, 1000, 12_000, 4)

    @pytest.mark.parametrize(('number', 'fits_on_all_nodes'), [(17, True), (25, False)])
    def test_too_big_for_any_rack(self, number, fits_on_all_nodes):
        verdict = judge(self.model(), 'a', pods(number, within=RACK))
        assert verdict.outcome == 'never'
        assert verdict.obstacle.even_if_empty
        assert verdict.obstacle.fits_on_all_nodes == fits_on_all_nodes

    def test_the_tightest_domain_is_taken(self):
        [assigned] = judge(self.model(running('x', 'a', 6, on='n3')), 'a', pods(10, within=RACK)).pod_sets
        assert assigned.domain == ('r2',)

    def test_the_obstacle_is_in_the_flavor_that_kueue_picks_to_avoid_borrowing(self):
        avoids = Fungibility(stop_when_borrowing=False)
        mine = queue('a', 4, 'sea', used=4, flavors=('h100', 'l40'), fungibility=avoids)
        without_nodes = ResourceFlavor('l40', {'pool': 'empty'}, topology='fabric')
        verdict = judge(self.model(mine, queue('b', 8, 'sea'), without_nodes), 'a', pods(1))
        assert verdict.outcome == 'later'
        assert verdict.obstacle.flavor == 'l40'

    def test_a_slice_above_its_level(self):
        topology = TopologyRequest(TopologyMode.REQUIRED, HOSTNAME, (SliceConstraint(RACK, 2),))
        verdict = judge(self.model(), 'a', pods(2, topology=topology))
        assert verdict.obstacle == obstacles.InvalidTopologyRequest('main', TopologyFault.SLICE_ABOVE_LEVEL)

    def test_a_level_that_the_topology_lacks(self):
        [mismatch] = judge(self.model(), 'a', pods(2, within='example.com/row')).obstacle.mismatches
        assert mismatch.level == 'example.com/row'

    def test_a_provisioning_request_puts_placement_off(self):
        check = AdmissionCheck('scale-up', 'kueue.x-k8s.io/provisioning-request')
        model = self.model(queue('a', 99, admission_checks=(AdmissionCheckRule('scale-up'),)), check)
        verdict = judge(model, 'a', pods(64, within=RACK))
        assert verdict.outcome == 'now'
        assert verdict.admission_checks == ('scale-up',)


class TestVictims:
    def test_a_job_that_is_already_being_evicted_goes_first(self):
        leaving = running('leaving', 'a', 4, priority=5, eviction=Eviction(at=1))
        verdict = judge(
            model_of(queue('a', 8, preemption=PREEMPTS), leaving, running('low', 'a', 4)), 'a', pods(4), priority=9
        )
        assert [victim.workload.name for victim in verdict.victims] == ['leaving']

    def test_admission_fair_sharing_takes_from_the_heavier_local_queue(self):
        heavy = LocalQueue('team', 'heavy', 'a', consumed=summed([(GPU, None, 9000)]))
        jobs = running('x', 'a', 4, priority=5)._replace(local_queue='heavy'), running('y', 'a', 4)
        model = model_of(queue('a', 8, preemption=PREEMPTS, orders_by_usage=True), heavy, *jobs)
        assert [victim.workload.name for victim in judge(model, 'a', pods(4), priority=9).victims] == ['x']

    def test_a_stopped_queue_keeps_what_it_borrowed(self):
        borrower = queue('b', 0, 'sea', stop_policy=StopPolicy.HOLD)
        model = model_of(queue('a', 8, 'sea', preemption=RECLAIMS), borrower, running('x', 'b', 8))
        assert judge(model, 'a', pods(4)).outcome == 'later'


class TestMissingInputs:
    def test_an_unread_queue_is_not_called_missing(self):
        verdict = judge(model_of(LocalQueue('team', 'a', 'a'), unread=['clusterqueues']), 'a', pods(1))
        assert verdict.obstacle is None
        assert verdict.missing == (MissingInput.QUEUES,)

    @pytest.mark.parametrize(
        ('borrow', 'number', 'outcome', 'missing'),
        [
            (None, 4, 'now', ()),
            (None, 6, 'later', (MissingInput.COHORTS,)),
            (None, 500, 'later', (MissingInput.COHORTS,)),
            (1, 6, 'later', ()),
            (1, 10, 'never', ()),
        ],
    )
    def test_cohorts_are_missed_only_where_they_could_matter(self, borrow, number, outcome, missing):
        verdict = judge(model_of(queue('a', 8, 'sea', used=4, borrow=borrow), unread=['cohorts']), 'a', pods(number))
        assert verdict.outcome == outcome
        assert verdict.missing == missing

    def test_flavors(self):
        verdict = judge(model_of(queue('a', 8), unread=['resourceflavors']), 'a', pods(1, within=RACK))
        assert verdict.outcome == 'now'
        assert verdict.missing == (MissingInput.FLAVORS,)

    def test_nodes(self):
        assert judge(model_of(*RACKS, queue('a', 8)), 'a', pods(1)).missing == (MissingInput.NODES,)

    def test_possible_victims_that_are_out_of_sight(self):
        model = model_of(queue('a', 8, used=8, preemption=PREEMPTS), sees_all=False)
        assert judge(model, 'a', pods(1), priority=9).missing == (MissingInput.OTHER_WORKLOADS,)

    def test_a_setting_that_is_not_modelled(self):
        model = model_of(queue('a', 8, unknown_settings=('concurrentAdmissionPolicy',)))
        assert judge(model, 'a', pods(1)).missing == (MissingInput.QUEUE_SETTING,)


class TestCharges:
    @staticmethod
    def charged(template, gpus):
        """A running job with this pod set, for which Kueue counts only GPUs."""
        held = summed([(GPU, 'h100', gpus * 1000)])
        return running('seen', 'a', gpus, pod_sets=(template,), assignments=(PodSetAssignment('main', 1, held),))

    def test_a_resource_that_kueue_excludes_is_no_obstacle(self):
        def with_rdma(gpus):
            return PodSet(requests=summed([(GPU, None, gpus * 1000), ('example.com/rdma', None, 1000)]))

        assert judge(model_of(queue('a', 8), self.charged(with_rdma(1), 1)), 'a', with_rdma(4)).outcome == 'now'

    def test_a_claim_costs_what_it_costs_an_equal_job(self):
        claim = PodSet(claims=('two-gpus',))
        verdict = judge(model_of(queue('a', 8), self.charged(claim, 2)), 'a', claim._replace(count=4))
        assert verdict.obstacle.needed == 8000
        assert verdict.missing == ()

    def test_a_claim_that_no_job_shows_is_a_missing_input(self):
        assert judge(model_of(queue('a', 8)), 'a', PodSet(claims=('new',))).missing == (MissingInput.CHARGES,)

    def test_a_transformed_resource_of_unknown_price_is_not_called_uncovered(self):
        def slices(number):
            return PodSet(requests=summed([('nvidia.com/mig-1g.5gb', None, number * 1000)]))

        verdict = judge(model_of(queue('a', 8), self.charged(slices(1), 1)), 'a', slices(2))
        assert verdict.outcome != 'never'
        assert verdict.missing == (MissingInput.CHARGES,)
