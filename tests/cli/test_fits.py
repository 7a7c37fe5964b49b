import io
import sys

import orjson
import pytest
import yaml
from datadog_checks.kueue.sources.outage import LEADER_LEASE

from ..builders import GPU, stamp
from ..sources.manifests.samples import KUEUE, job, manifest, queue_manifest
from .queue_scene import TOO_BIG
from .site import new_job, rows, site_fixture  # noqa: F401

OWN = {'withinClusterQueue': 'LowerPriority'}
IN_ONE_RACK = {'podset-required-topology': 'example.com/rack'}


def names(jobs):
    return [each['owner']['name'] for each in jobs]


@pytest.fixture
def half_full(site):
    site.queue('nlp', 8, preemption=OWN)
    site.running('nlp', 'old', 4)
    return site


def test_each_job_is_judged_alone_in_the_files_order(half_full):
    jobs = [new_job('nlp', 4), new_job('nlp', 4), new_job('nlp', 8, urgent=True), new_job('nlp', 8), new_job('nlp', 9)]
    report = half_full.json('fits', '-f', half_full.file(*jobs))
    assert [each['verdict'] for each in report['jobs']] == ['now', 'now', 'after_preemption', 'later', 'never']
    assert [each['cause'] for each in report['jobs']] == [None, None, None, 'waiting_for_quota', 'exceeds_max_quota']
    [victim] = report['jobs'][2]['victims']
    assert (victim['namespace'], victim['workload']) == ('nlp', 'job-old')


def test_the_text_gives_the_verdict_and_names_the_victims(half_full):
    text = half_full.text('fits', '-f', half_full.file(new_job('nlp', 8, urgent=True)))
    assert text.startswith('Job nlp/new would start after preempting 1 job.\n')
    assert rows(text)[-1][-1] == 'nlp/old'


def test_partial_admission_says_how_many_pods_start(half_full):
    elastic = new_job('nlp', 1, pods=16, annotations={'job-min-parallelism': '2'})
    assert 'would start now, with 4 of its 16 pods.' in half_full.text('fits', '-f', half_full.file(elastic))


def test_the_namespace_comes_from_the_flag_or_else_the_context(half_full, monkeypatch):
    monkeypatch.setattr(sys, 'stdin', io.TextIOWrapper(io.BytesIO(yaml.safe_dump(job()).encode())))
    assert half_full.json('fits', '-f', '-', '-n', 'nlp')['jobs'][0]['verdict'] == 'now'
    assert half_full.verdict(job())['reason'] == 'Namespace default has no LocalQueue named gpu.'
    config = half_full.api.kubeconfig()
    config['contexts'][0]['context']['namespace'] = 'nlp'
    half_full.kubeconfig.write_bytes(orjson.dumps(config))
    assert half_full.verdict(job())['verdict'] == 'now'
    assert 'Leave out one' in half_full.error('fits', '-f', half_full.file(new_job('nlp', 1)), '-n', 'other')


def test_a_broken_file_is_refused_before_the_cluster_is_asked(site):
    assert 'cannot judge the kind RayJob' in site.error('fits', '-f', site.file(manifest('ray.io/v1', 'RayJob', 'a')))
    assert site.api.requests == []


def test_a_job_passes_one_that_does_not_fit_under_best_effort(half_full):
    half_full.waiting('nlp', 'large', 8)
    assert half_full.verdict(new_job('nlp', 4))['verdict'] == 'now'


@pytest.mark.parametrize('so_far', ['unevaluated', 'waiting'])
def test_a_waiting_job_that_fits_goes_first_unless_the_new_one_is_more_urgent(half_full, so_far):
    getattr(half_full, so_far)('nlp', 'first', 4)
    behind = half_full.verdict(new_job('nlp', 4))
    assert behind['verdict'] == 'later'
    assert behind['notes'] == ['This counts the waiting jobs that would start before it: nlp/first.']
    assert half_full.verdict(new_job('nlp', 4, urgent=True))['verdict'] == 'now'


def test_quota_that_a_preemption_frees_goes_to_the_preemptor(site):
    site.queue('nlp', 8, preemption=OWN)
    site.running('nlp', 'old', 4)
    pending = f"couldn't assign flavors to pod set main: insufficient unused quota for {GPU} in flavor h100, "
    site.waiting(
        'nlp', 'boss', 8, message=pending + '4 more needed. Pending the preemption of 1 workload(s)', priority=500
    )
    assert site.verdict(new_job('nlp', 4))['verdict'] == 'later'


@pytest.mark.parametrize(('gpus', 'message', 'fate'), [(8, None, 'has to wait'), (64, TOO_BIG, 'can never start')])
def test_no_job_passes_the_head_of_a_strict_queue_except_by_priority(site, gpus, message, fate):
    site.queue('nlp', 8, queueingStrategy='StrictFIFO')
    site.running('nlp', 'old', 4)
    site.waiting('nlp', 'head', gpus, message=message)
    behind = site.verdict(new_job('nlp', 1))
    assert (behind['verdict'], behind['cause']) == ('later', 'blocked_by_head')
    assert f'nlp/head is ahead of it and {fate}' in behind['reason']
    assert site.verdict(new_job('nlp', 1, urgent=True))['verdict'] == 'now'


@pytest.mark.parametrize(('reclaim', 'verdict'), [('Never', 'later'), ('Any', 'now')])
def test_a_strict_head_keeps_its_quota_from_borrowers_unless_it_can_reclaim_it(site, reclaim, verdict):
    site.queue('nlp', 8, cohortName='lab', queueingStrategy='StrictFIFO', preemption={'reclaimWithinCohort': reclaim})
    site.queue('guest', 0, cohortName='lab')
    site.running('nlp', 'old', 4)
    site.waiting('nlp', 'head', 8)
    assert site.verdict(new_job('guest', 2))['verdict'] == verdict


def test_a_job_that_is_already_waiting_is_not_ahead_of_itself(site):
    site.queue('nlp', 8, queueingStrategy='StrictFIFO')
    site.waiting('nlp', 'new', 64, message=TOO_BIG)
    site.unevaluated('nlp', 'second', 8, age=100)
    corrected = site.verdict(new_job('nlp', 8))
    assert corrected['verdict'] == 'now'
    assert 'judged in its place' in corrected['notes'][0]


def test_a_job_needs_room_in_one_rack(site):
    site.racks(2, 2)
    site.queue('nlp', 32)
    site.running('nlp', 'old', 4, node='r0-n0')
    assert site.verdict(new_job('nlp', 8, 2, placement=IN_ONE_RACK))['pod_sets'][0]['domain'] == ['r1']
    assert site.verdict(new_job('nlp', 8, 3, placement=IN_ONE_RACK))['cause'] == 'exceeds_topology'
    site.running('nlp', 'other', 4, node='r1-n0')
    assert site.verdict(new_job('nlp', 8, 2, placement=IN_ONE_RACK))['cause'] == 'topology'


def test_without_nodes_the_verdict_says_what_it_lacks(site):
    site.racks(1, 1)
    site.queue('nlp', 32)
    site.api.fail_with(403, lambda path, query: path.endswith('/nodes'))
    assert site.verdict(new_job('nlp', 8, 2, placement=IN_ONE_RACK))['missing'] == ['nodes']


def test_a_queue_that_may_not_be_read_is_an_error_and_no_guess(half_full):
    half_full.api.fail_with(403, lambda path, query: path.endswith('/clusterqueues'))
    assert 'right to list clusterqueues' in half_full.error('fits', '-f', half_full.file(new_job('nlp', 1)))


def test_an_outage_of_kueue_is_said(half_full):
    half_full.api.add_lease('kueue-system', LEADER_LEASE, renewTime=stamp(half_full.now - 600), leaseDurationSeconds=15)
    assert 'Kueue is down' in half_full.text('fits', '-f', half_full.file(new_job('nlp', 1)))


def test_more_quota_starts_the_waiting_jobs_in_order_and_the_files_job_comes_after_them(half_full):
    half_full.waiting('nlp', 'huge', 64, age=900, message=TOO_BIG)
    half_full.waiting('nlp', 'newer', 8, age=100)
    half_full.waiting('nlp', 'older', 8, age=200)
    half_full.waiting('nlp', 'small', 6, age=50)
    report = half_full.json('fits', '-f', half_full.file(queue_manifest('nlp', 18), new_job('nlp', 4)))
    assert report['changes'] == [{'kind': 'ClusterQueue', 'name': 'nlp', 'effect': 'changed'}]
    assert names(report['would_start']) == ['older', 'small']
    assert report['jobs'][0]['verdict'] == 'later'


def test_a_job_that_was_too_big_starts_when_a_cohort_gets_quota(site):
    site.queue('nlp', 2, cohortName='lab')
    site.waiting('nlp', 'huge', 64, message=TOO_BIG)
    text = site.text('fits', '-f', site.file(queue_manifest('lab', 62, kind='Cohort')))
    assert 'Cohort lab would be created.' in text
    assert rows(text)[-1][:4] == ['nlp/huge', 'nlp', '64', 'gpu']


def test_an_owner_gets_new_quota_before_a_borrower_that_has_waited_longer(site):
    site.queue('nlp', 0, cohortName='lab')
    site.queue('guest', 0, cohortName='lab')
    site.waiting('guest', 'borrower', 8, age=900)
    site.waiting('nlp', 'owner', 8)
    report = site.json('fits', '-f', site.file(queue_manifest('nlp', 8, cohortName='lab')))
    assert names(report['would_start']) == ['owner']


def test_turning_reclaim_on_names_who_would_be_evicted(site):
    site.queue('nlp', 8, cohortName='lab')
    site.queue('guest', 0, cohortName='lab')
    site.running('guest', 'borrower', 8)
    site.waiting('nlp', 'owner', 8)
    reclaiming = queue_manifest('nlp', 8, cohortName='lab', preemption={'reclaimWithinCohort': 'Any'})
    [starting] = site.json('fits', '-f', site.file(reclaiming))['would_start']
    assert names(starting['victims']) == ['borrower']


def test_jobs_start_when_their_missing_queue_is_created(half_full):
    half_full.waiting('nlp', 'early', 1, message="LocalQueue extra doesn't exist", queue='extra')
    extra = manifest(f'{KUEUE}/v1beta2', 'LocalQueue', 'extra', {'namespace': 'nlp'}, spec={'clusterQueue': 'nlp'})
    assert names(half_full.json('fits', '-f', half_full.file(extra))['would_start']) == ['early']


def test_a_queue_as_it_already_is_changes_nothing(half_full):
    report = half_full.json('fits', '-f', half_full.file(queue_manifest('nlp', 8, preemption=OWN)))
    assert report['changes'][0]['effect'] == 'unchanged'
    assert report['would_start'] is None


def test_a_strict_head_also_takes_the_room_that_a_preemption_would_make(site):
    site.queue('nlp', 8, cohortName='lab', queueingStrategy='StrictFIFO')
    preemption = {**OWN, 'reclaimWithinCohort': 'Any', 'borrowWithinCohort': {'policy': 'LowerPriority'}}
    site.queue('guest', 0, cohortName='lab', preemption=preemption)
    site.running('nlp', 'old', 4)
    site.running('guest', 'borrower', 4)
    site.waiting('nlp', 'head', 8, priority=500)
    held_back = site.verdict(new_job('guest', 4, urgent=True))
    assert held_back['verdict'] == 'later'
    assert 'quota that Kueue keeps for nlp/head' in held_back['reason']


def test_a_play_that_is_too_long_to_follow_says_so(site, monkeypatch):
    monkeypatch.setattr('datadog_checks.kueue.analysis.fits.lines.CANDIDATES_PER_PLAY', 0)
    site.queue('nlp', 8)
    site.running('nlp', 'old', 8)
    site.waiting('nlp', 'boss', 8, priority=500)
    report = site.json('fits', '-f', site.file(queue_manifest('nlp', 8, preemption=OWN)))
    assert report['would_start'] == []
    assert 'more of them may start' in report['notes'][-1]
