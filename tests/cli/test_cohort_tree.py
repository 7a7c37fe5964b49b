"""The cohort tree that `queues` draws."""

import pytest
from datadog_checks.kueue.analysis.cohort_report import MOST_QUEUES_IN_A_WHOLE_TREE

from ..builders import GPU
from ..sources.manifests.samples import queue_manifest
from .site import rows, site_fixture  # noqa: F401


@pytest.fixture
def org(site):
    """A real Kueue let `a`, `b` and `c` have 8, 2 and 4 more in this tree."""
    site.cohort('org', 4)
    site.cohort('lab', 2, parentName='org', limits={'lendingLimit': 6, 'borrowingLimit': 3})
    site.cohort('prod', parentName='org')
    site.queue('a', 10, cohortName='lab', limits={'lendingLimit': 4})
    site.queue('b', 6, cohortName='lab', limits={'borrowingLimit': 5})
    site.queue('c', 8, cohortName='prod')
    for name, gpus in (('a', 2), ('b', 9), ('c', 11)):
        site.running(name, 'train', gpus)
    site.waiting('b', 'next', 3)
    return site


def test_the_tree_has_quota_use_limits_and_what_each_could_get(org):
    assert org.text('queues').splitlines()[:8] == [
        f'Cohort org: {GPU} in flavor h100, 8 idle',
        '            Quota  Used  May borrow  May lend  Can get  Waiting',
        '  org/         30    22           -         -        4        1',
        '  ├─ lab/      18    11           3         6        4        1',
        '  │  ├─ a      10     2           -         4        8        0',
        '  │  └─ b       6     9           5         -        2        1',
        '  └─ prod/      8    11           -         -        4        0',
        '     └─ c       8    11           -         -        4        0',
    ]


def test_json_has_each_member_with_its_parent(org):
    [tree] = org.json('queues', '-q', 'b')['cohort_trees']
    parents = {node['name']: node['parent'] for node in tree['nodes']}
    assert parents == {'org': None, 'lab': 'org', 'a': 'lab', 'b': 'lab', 'prod': 'org', 'c': 'prod'}
    assert tree['idle'] == [{'resource': GPU, 'flavor': 'h100', 'amount': 8}]


def test_what_depends_on_unreadable_cohorts_is_withheld(org):
    org.api.fail_with(403, lambda path, query: path.endswith('/cohorts'))
    report = org.json('queues', '-q', 'c')
    assert report['cluster_queues'][0]['quota'][0]['available'] is None
    assert 'You may not list cohorts' in report['notes'][0]


def test_shares_are_shown_under_fair_sharing(org):
    assert 'Share' not in org.text('queues')
    status = {'fairSharing': {'weightedShare': 0}}
    org.api.add(queue_manifest('c', 8, cohortName='prod') | {'status': status}, plural='clusterqueues')
    assert ['└─', 'c', '8', '11', '-', '-', '4', '167', '0'] in rows(org.text('queues'))


def test_a_cycle_is_named(org):
    org.cohort('org', 4, parentName='lab')
    assert 'The cohorts lab, org form a cycle' in org.text('queues')
    assert org.json('queues', '-q', 'a')['cluster_queues'][0]['inactive'] == 'The cohorts above it form a cycle.'


def test_a_large_tree_is_drawn_only_around_the_chosen_queue(org):
    for number in range(MOST_QUEUES_IN_A_WHOLE_TREE):
        org.queue(f'more-{number}', 1, cohortName='prod')
    [tree] = org.json('queues', '-q', 'a')['cohort_trees']
    assert [node['name'] for node in tree['nodes']] == ['org', 'lab', 'a', 'b', 'prod']


def test_a_resource_without_quota_is_an_error(org):
    assert f'Choose from {GPU}' in org.error('queues', '--resource', 'gpu')
