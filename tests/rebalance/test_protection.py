import pytest

from .objects import owned_by, pod, relieve

SCRATCH = {'name': 'v', 'emptyDir': {}}
CLAIM = {'name': 'v', 'persistentVolumeClaim': {'claimName': 'data'}}
EVERY_SWITCH = dict.fromkeys(
    ('evict_local_storage_pods', 'evict_pvc_pods', 'evict_gang_pods', 'evict_last_attempts'), True
)


def annotated(key, value):
    return {'metadata': {'annotations': {key: value}}}


@pytest.mark.parametrize(
    ('traits', 'reason'),
    [
        ({'priority': 2_000_000_000}, 'critical priority'),
        ({'priorityClassName': 'system-node-critical'}, 'critical priority'),
        ({'metadata': {'ownerReferences': []}}, 'no owner'),
        ({'owner': ('ConfigMap', 'settings', False)}, 'no owner'),
        ({'owner': ('DaemonSet', 'agent')}, 'DaemonSet'),
        ({'metadata': {'ownerReferences': owned_by('ReplicaSet', 'a') + owned_by('DaemonSet', 'b', False)}}, 'Daemon'),
        ({'owner': ('Node', 'hot')}, 'static'),
        (annotated('kubernetes.io/config.mirror', 'hash'), 'static'),
        (annotated('kubernetes.io/config.source', 'file'), 'static'),
        ({'metadata': {'namespace': 'kube-system'}}, 'system component'),
        ({'metadata': {'namespace': 'openshift-dns'}}, 'system component'),
        ({'metadata': {'namespace': 'kueue-system'}}, 'system component'),
        ({'metadata': {'namespace': 'payments'}}, 'excluded namespace'),
        (annotated('descheduler.alpha.kubernetes.io/prefer-no-eviction', ''), 'opted out'),
        (annotated('cluster-autoscaler.kubernetes.io/safe-to-evict', 'false'), 'opted out'),
        (annotated('karpenter.sh/do-not-disrupt', 'true'), 'opted out'),
        ({'resourceClaims': [{'name': 'gpu'}]}, 'ResourceClaim'),
        ({'owner': ('Workflow', 'etl')}, 'of kind Workflow'),
        ({'metadata': {'deletionTimestamp': '2026-01-01T01:00:00Z'}}, 'terminating'),
    ],
)
def test_no_switch_lifts_these_protections(traits, reason):
    planned = relieve(pod('p', 25, **traits), excluded_namespaces={'payments'}, **EVERY_SWITCH)
    assert not planned.moves
    assert reason in planned.stays['p']


@pytest.mark.parametrize(
    ('volume', 'reason', 'switches'),
    [
        (SCRATCH, 'local storage', {'evict_local_storage_pods'}),
        ({'name': 'v', 'hostPath': {'path': '/data'}}, 'local storage', {'evict_local_storage_pods'}),
        (CLAIM, 'PVC', {'evict_pvc_pods'}),
        ({'name': 'v', 'ephemeral': {}}, 'local storage', {'evict_local_storage_pods', 'evict_pvc_pods'}),
    ],
)
def test_storage_protects_until_its_own_switch_is_on(volume, reason, switches):
    stateful = pod('p', 25, volumes=[volume])
    assert reason in relieve(stateful).stays['p']
    for switch in switches:
        assert not relieve(stateful, **EVERY_SWITCH | {switch: False}).moves
    assert relieve(stateful, **dict.fromkeys(switches, True)).moves == {'p': 'cool'}


@pytest.mark.parametrize(
    'traits',
    [
        {'priority': 1_999_999_999},
        {'owner': ('StatefulSet', 'db')},
        {'owner': ('ReplicaSet', 'web', False)},
        {'owner': ('CloneSet', 'web')},
        {'volumes': [{'name': 'token', 'projected': {}}]},
        annotated('cluster-autoscaler.kubernetes.io/safe-to-evict', 'true'),
    ],
)
def test_ordinary_pods_move(traits):
    assert relieve(pod('p', 25, **traits), owner_kinds={'CloneSet'}).moves == {'p': 'cool'}
