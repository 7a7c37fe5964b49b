from types import SimpleNamespace

import pytest
from datadog_checks.kueue.kube.errors import ApiError, refused
from datadog_checks.kueue.rebalance.evict import Answer, evict

from .objects import pod, snapshot

KUBEVIRT = 'admission webhook "virt-launcher-eviction-interceptor.kubevirt.io" denied the request: '


def evict_with_reply(code, message):
    replies = [refused('POST', code, {'message': message})]

    def request(*_, **__):
        raise replies.pop()  # A second request would fail the test here.

    return evict(SimpleNamespace(request=request), *snapshot(pod('denied-disruptionbudget', 1)).pods)


@pytest.mark.parametrize(
    ('code', 'message', 'answer', 'reason'),
    [
        (500, 'This pod has more than one PodDisruptionBudget', Answer.REFUSED, 'PodDisruptionBudget refused'),
        (403, 'forbidden: pdb disruption budget is negative', Answer.REFUSED, 'PodDisruptionBudget refused'),
        (400, 'admission webhook "guard" denied the request: not today', Answer.REFUSED, 'not today'),
        (429, 'admission webhook "drain" denied the request: migrating', Answer.UNCONFIRMED, 'migrating'),
        (429, KUBEVIRT + 'Eviction triggered evacuation of VMI "team/vm"', Answer.MIGRATING, ''),
        (403, 'forbidden: namespace team because it is being terminated', Answer.NAMESPACE_REFUSED, 'being deleted'),
        (404, 'pods "denied-disruptionbudget" not found', Answer.GONE, 'went away'),
    ],
)
def test_a_refusal_that_is_about_the_pod_is_a_reason(code, message, answer, reason):
    reply = evict_with_reply(code, message)
    assert reply.answer is answer
    assert reason in reply.reason
    assert reply.error is None


@pytest.mark.parametrize(
    ('code', 'message', 'answer'),
    [
        (403, 'pods "denied-disruptionbudget" is forbidden', Answer.REFUSED),
        (403, 'User "u" cannot create resource "pods/eviction" in the namespace "team"', Answer.NAMESPACE_REFUSED),
        (500, 'Internal error occurred: failed calling webhook "guard"', Answer.REFUSED),
        (500, 'etcd is down', Answer.UNCONFIRMED),
    ],
)
def test_a_fault_that_may_concern_this_pod_alone_is_kept_as_an_error(code, message, answer):
    reply = evict_with_reply(code, message)
    assert reply.answer is answer
    assert reply.error.code == code


@pytest.mark.parametrize(('code', 'message'), [(401, 'Unauthorized'), (429, 'Too many requests'), (504, 'Timeout')])
def test_a_failure_of_the_api_server_stops_the_run(code, message):
    with pytest.raises(ApiError, match=str(code)):
        evict_with_reply(code, message)
