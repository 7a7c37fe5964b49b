from types import SimpleNamespace

import pytest
from datadog_checks.kueue.kube.errors import ApiError, refused
from datadog_checks.kueue.rebalance.evict import GONE, evict

from .objects import pod, snapshot


def evict_with_reply(code, message):
    def request(*_, **__):
        raise refused('POST', code, {'message': message})

    return evict(SimpleNamespace(request=request), *snapshot(pod('denied-disruptionbudget', 1)).pods)


@pytest.mark.parametrize(
    ('code', 'message', 'reason'),
    [
        (500, 'This pod has more than one PodDisruptionBudget', 'PodDisruptionBudget refused'),
        (403, 'forbidden: pdb disruption budget is negative', 'PodDisruptionBudget refused'),
        (429, 'admission webhook "drain" denied the request: migrating', 'migrating'),
        (404, 'pods "denied-disruptionbudget" not found', GONE),
    ],
)
def test_a_refusal_that_is_about_the_pod_is_a_reason(code, message, reason):
    assert reason in evict_with_reply(code, message)


@pytest.mark.parametrize(
    ('code', 'message'),
    [(403, 'pods "denied-disruptionbudget" is forbidden'), (429, 'Too many requests'), (500, 'etcd is down')],
)
def test_any_other_failure_stops_the_run(code, message):
    with pytest.raises(ApiError, match=str(code)):
        evict_with_reply(code, message)
