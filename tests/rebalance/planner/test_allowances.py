import pytest

from ..objects import STARTED, job, node, pod, relieve

WEB = ('ReplicaSet', 'web')
NO_COVER = 'no other replica is ready to serve in its place'


def by_default(*objects, **policy):
    return relieve(*objects, evict_last_replicas=False, **policy)


def unready(manifest):
    manifest['status']['conditions'] = [{'type': 'Ready', 'status': 'False'}]
    return manifest


@pytest.mark.parametrize(
    'others',
    [
        (),
        (unready(pod('other', 1, on='cool', owner=WEB)),),
        (pod('other', 1, on='cool', owner=WEB, metadata={'deletionTimestamp': STARTED}),),
        (pod('other', 1, on='cool', owner=('ReplicaSet', 'api')),),
    ],
)
def test_the_last_ready_replica_stays_unless_its_flag_is_on(others):
    assert by_default(pod('p', 25, owner=WEB), *others).stays == {'p': NO_COVER}
    assert relieve(pod('p', 25, owner=WEB), *others, evict_last_replicas=True).moves == {'p': 'cool'}


def test_a_sole_replica_that_is_starting_is_left_to_start():
    assert by_default(unready(pod('p', 25))).stays == {'p': NO_COVER}


def test_a_replica_that_is_not_ready_may_go_while_another_serves():
    assert by_default(unready(pod('p', 25, owner=WEB)), pod('q', 1, on='cool', owner=WEB)).moves == {'p': 'cool'}


def test_a_jobs_only_pod_is_no_replica():
    assert by_default(job('train'), pod('p', 25, owner=('Job', 'train'))).moves == {'p': 'cool'}


@pytest.mark.parametrize(('limit', 'evictions'), [(1, 1), (2, 2), (9, 3)])
def test_one_owner_loses_few_pods_in_a_run_and_never_all(limit, evictions):
    replicas = [pod(f'{on}-{i}', 5, on=on, owner=WEB) for on in ('hot', 'warm') for i in range(2)]
    assert len(by_default(node('warm', 85), *replicas, max_per_owner=limit).moves) == evictions


def test_the_two_replica_sets_of_a_rollout_count_as_one_owner():
    pods = [
        pod(
            f'{revision}-{on}',
            11,
            on=on,
            owner=('ReplicaSet', f'web-{revision}'),
            labels={'pod-template-hash': revision},
        )
        for revision in ('old', 'new')
        for on in ('hot', 'cool')
    ]
    assert list(by_default(*pods).stays.values()) == ['the limit of evictions per owner, 1, is reached']


@pytest.mark.parametrize(
    ('label', 'goes'),
    [
        ('role', False),
        ('app.kubernetes.io/component', False),
        ('statefulset.kubernetes.io/pod-name', True),
        ('controller-revision-hash', True),
        ('topology.kubernetes.io/zone', True),
    ],
)
def test_a_replica_with_another_role_is_no_cover(label, goes):
    """A Service that selects role=primary has one endpoint, however many standbys are ready."""
    primary = pod('db-0', 25, owner=('StatefulSet', 'db'), labels={label: 'primary'})
    standby = pod('db-1', 1, on='cool', owner=('StatefulSet', 'db'), labels={label: 'standby'})
    assert bool(by_default(primary, standby).moves) == goes
