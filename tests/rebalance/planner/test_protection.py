import pytest

from ..objects import owned_by, pod, relieve

SCRATCH = {'name': 'v', 'emptyDir': {}}
CLAIM = {'name': 'v', 'persistentVolumeClaim': {'claimName': 'data'}}
EVERY_SWITCH = dict.fromkeys(
    (
        'evict_local_storage_pods',
        'evict_pvc_pods',
        'evict_gang_pods',
        'evict_last_attempts',
        'ignore_do_not_disrupt_durations',
    ),
    True,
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
        (annotated('karpenter.sh/do-not-disrupt', '2d'), 'opted out'),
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
        annotated('karpenter.sh/do-not-disrupt', 'false'),
        {'volumes': [{'name': 'token', 'projected': {}}]},
        annotated('cluster-autoscaler.kubernetes.io/safe-to-evict', 'true'),
    ],
)
def test_ordinary_pods_move(traits):
    assert relieve(pod('p', 25, **traits), owner_kinds={'CloneSet'}).moves == {'p': 'cool'}


@pytest.mark.parametrize(
    ('text', 'left'), [('4h', '2h 0m'), ('2h30m', '30m 0s'), ('2.5h', '30m 0s'), ('7201s', '1s'), ('2h', None)]
)
def test_a_do_not_disrupt_duration_protects_until_it_has_run_out(text, left):
    two_hours_old = pod('p', 25, **annotated('karpenter.sh/do-not-disrupt', text))
    expected = {'p': f'opted out with karpenter.sh/do-not-disrupt for another {left}'} if left else {}
    assert relieve(two_hours_old).stays == expected
    assert relieve(two_hours_old, ignore_do_not_disrupt_durations=True).moves == {'p': 'cool'}


@pytest.mark.parametrize(
    ('key', 'value', 'goes'),
    [
        ('descheduler.alpha.kubernetes.io/evict', '', True),
        ('descheduler.alpha.kubernetes.io/evict', 'false', False),
        ('cluster-autoscaler.kubernetes.io/safe-to-evict', 'true', True),
        ('cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes', 'v, envoy', True),
        ('cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes', 'envoy', False),
    ],
)
def test_a_pod_may_give_up_its_own_local_storage(key, value, goes):
    meshed = pod('p', 25, volumes=[SCRATCH, {'name': 'envoy', 'emptyDir': {}}], **annotated(key, value))
    assert relieve(meshed).stays == ({} if goes else {'p': 'has local storage'})


@pytest.mark.parametrize(
    ('traits', 'reason'), [({'volumes': [CLAIM]}, 'has a PVC'), ({'owner': ('DaemonSet', 'agent')}, 'DaemonSet pod')]
)
def test_opting_in_lifts_no_other_protection(traits, reason):
    opted_in = pod('p', 25, **traits, **annotated('descheduler.alpha.kubernetes.io/evict', 'true'))
    assert relieve(opted_in).stays == {'p': reason}
