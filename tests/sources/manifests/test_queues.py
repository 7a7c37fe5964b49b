import pytest
from datadog_checks.kueue.problem import Problem

from ...builders import GPU
from .samples import KUEUE, manifest, queue_manifest, read


def decoded(document):
    [queue_object] = read(document).queue_objects('team')
    return queue_object


@pytest.mark.parametrize(('version', 'field'), [('v1beta1', 'cohort'), ('v1beta2', 'cohortName')])
def test_a_cluster_queue_is_read_in_either_version(version, field):
    queue = decoded(queue_manifest(version=version, limits={'borrowingLimit': '4'}, **{field: 'lab'}))
    assert queue.cohort == 'lab'
    assert queue.quotas[GPU, 'h100'].borrowing_limit == 4000


def test_a_cohort_may_lend_more_than_its_own_quota():
    cohort = decoded(queue_manifest('lab', 0, limits={'lendingLimit': 6}, kind='Cohort', parentName='org'))
    assert cohort.quotas[GPU, 'h100'].lending_limit == 6000


def test_a_local_queue_goes_to_the_default_namespace():
    assert decoded(manifest(f'{KUEUE}/v1beta2', 'LocalQueue', 'gpu', spec={'clusterQueue': 'a'})).namespace == 'team'


@pytest.mark.parametrize(
    ('document', 'said'),
    [
        (queue_manifest(gpus='lots'), 'nominalQuota is "lots", which is not a quantity'),
        (queue_manifest(cohort='lab'), 'Call it cohortName'),
        (queue_manifest(limits={'borrowingLimit': 1}), 'needs a cohort'),
        (queue_manifest(limits={'lendingLimit': 9}, cohortName='lab'), 'must not be above the nominalQuota'),
        (queue_manifest(limits={'borrowinglimit': 9}, cohortName='lab'), 'Did you mean borrowingLimit'),
        (queue_manifest(preemption={'reclaimWithinCohort': 'Always'}), 'must be one of Never'),
        (queue_manifest(admissionChecksStrategy={'admissionChecks': [{'name': ['a']}]}), 'name must be a string'),
        (queue_manifest(fairSharing=3), 'is not that of a ClusterQueue'),
    ],
)
def test_a_change_that_kueue_would_refuse_is_named(document, said):
    with pytest.raises(Problem, match=said):
        read(document)
