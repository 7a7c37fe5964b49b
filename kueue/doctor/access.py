"""Tests each right that the check uses to read, and says what is lost without it."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import NamedTuple

from ..kube.client import Client, path_of
from ..kube.errors import ApiError
from ..model.queues import QueueKind
from ..sources import operator
from ..sources.access import Action, can_read, is_allowed
from ..text import some
from .findings import Finding, Link, Result
from .scope import AccessScope, ServiceAccount

_APPLY_FULL = (
    'Run kubectl apply -k assets/deploy, and apply rbac-node-agents.yaml too if the node Agents run the check. '
    "If the Agent's service account has another name, put that in rbac-full.yaml."
)
_APPLY_NAMESPACED = 'Apply assets/deploy/rbac-namespaced.yaml in each of those namespaces.'
_APPLY_TOPOLOGY = "Apply assets/deploy/rbac-topology.yaml, with the Agent's service account as its subject."
_APPLY_RESEARCHER = 'For a person who only uses the commands, see assets/deploy/rbac-researcher.yaml.'

_LOST_WITHOUT = {
    QueueKind.LOCAL_QUEUES: 'waiting Workloads may lack their ClusterQueue tag',
    QueueKind.CLUSTER_QUEUES: 'free quota is unknown',
    QueueKind.COHORTS: 'figures that depend on a cohort tree are withheld',
    QueueKind.FLAVORS: 'the check cannot tell which flavors a job may use',
    QueueKind.TOPOLOGIES: 'racks and other topology domains are unknown',
    QueueKind.ADMISSION_CHECKS: 'the check cannot tell which jobs are placed only after an admission check',
    QueueKind.NAMESPACES: "namespace selectors and OpenShift's opt-in label are not looked at",
}
_NAMESPACED = ('workloads', QueueKind.LOCAL_QUEUES)


class NeededRight(NamedTuple):
    """A right that the check uses. `loss` completes the sentence "May not do this, so ..."."""

    action: Action
    loss: str
    result_if_denied: Result = Result.WARN
    fix: str = _APPLY_FULL


def check_access(
    client: Client, scope: AccessScope, kueue_version: str, operator_version: str | None
) -> Iterator[Finding]:
    """Gives one finding for each right. It raises any failure of the API other than a refusal."""
    for need in _needs(scope, kueue_version, operator_version):
        yield _check_need(client, scope, need)
    if scope.account:
        yield from _check_account(client, scope.account)


def _needs(scope: AccessScope, kueue_version: str, operator_version: str | None) -> Iterator[NeededRight]:
    yield NeededRight(
        Action('list', kueue_version, 'workloads'), 'there are no Workload events or metrics', Result.FAIL
    )
    yield NeededRight(Action('watch', kueue_version, 'workloads'), 'steps between two lists can be missed')
    for kind, loss in _LOST_WITHOUT.items():
        yield NeededRight(Action('list', 'v1' if kind is QueueKind.NAMESPACES else kueue_version, kind), loss)
    if operator_version:
        action = Action('get', operator_version, 'kueues', name=operator.RESOURCE_NAME)
        yield NeededRight(action, "the operator's health and opt-in are not reported")
    if scope.collects_topology:
        for plural in ('nodes', 'pods'):
            yield NeededRight(Action('list', 'v1', plural), 'there are no kueue.topology metrics', fix=_APPLY_TOPOLOGY)


def _check_need(client: Client, scope: AccessScope, need: NeededRight) -> Finding:
    def is_granted(action: Action) -> bool:
        return is_allowed(client, action, scope.account) if scope.account else can_read(client, action)

    what, fix = f'{need.action.verb} {need.action.plural}', need.fix
    if scope.namespaces and need.action.plural in _NAMESPACED:
        denied = [name for name in scope.namespaces if not is_granted(need.action._replace(namespace=name))]
        what, fix, has_it = f'{what} in {some(denied or scope.namespaces)}', _APPLY_NAMESPACED, not denied
    else:
        has_it = is_granted(need.action)
    if has_it:
        return Finding(Link.ACCESS, Result.PASS, f'May {what}.')
    if not scope.is_about_agent:
        fix = f'{fix} {_APPLY_RESEARCHER}'
        if need.action.plural in _NAMESPACED and not scope.namespaces:
            fix += ' To test only your own namespace, give -n NAMESPACE.'
    return Finding(Link.ACCESS, need.result_if_denied, f'May not {what}, so {need.loss}.', fix)


def _check_account(client: Client, account: ServiceAccount) -> Iterator[Finding]:
    """A review answers for any name, so this also makes sure that a pod could have that account."""
    try:
        client.get(path_of('v1', 'serviceaccounts', account.namespace, account.name))
    except ApiError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            fix = (
                'Read serviceAccountName in the pod of the Agent that runs the check, and use it here and as the '
                "role's subject. Datadog's chart names the accounts after the release, and its Operator after the "
                'DatadogAgent.'
            )
            yield Finding(Link.ACCESS, Result.FAIL, f'The service account {"/".join(account)} does not exist.', fix)
        elif error.code != HTTPStatus.FORBIDDEN:
            raise
    if is_allowed(client, '/metrics', account):
        yield Finding(Link.ACCESS, Result.PASS, 'May get /metrics.')
    else:
        detail = "May not get /metrics, so Kueue refuses this account's own token."
        yield Finding(Link.ACCESS, Result.WARN, detail, f'{_APPLY_FULL} With metrics-token.yaml this is not needed.')
