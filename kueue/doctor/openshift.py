"""Tests what is particular to Red Hat's build of Kueue: its operator, its opt-in label and its NetworkPolicies."""

from collections.abc import Iterator, Sequence

from ..kube.client import Client, path_of
from ..kube.listing import read_list
from ..sources import operator
from ..sources.installation import METRICS_PORT, read_network_policies
from ..sources.operator import HealthStatus
from ..sources.queues import decode_local_queue
from ..text import some
from .findings import Finding, Link, Result

_DENY_ALL_POLICY = 'kueue-deny-all'


def check_operator(client: Client, version: str) -> Iterator[Finding]:
    health = operator.read_health(client, version)
    if health.problem is None:
        yield Finding(Link.OPERATOR, Result.PASS, "Red Hat's operator reports Kueue as available.")
    else:
        result = Result.FAIL if health.status is HealthStatus.CRITICAL else Result.WARN
        yield Finding.of(Link.OPERATOR, result, health.problem)


def check_opt_in(client: Client, kueue_version: str, namespaces: Sequence[str]) -> Iterator[Finding]:
    """Looks at namespaces with LocalQueues. Workloads may be too many to list for this, and each needs a queue."""
    paths = [path_of(kueue_version, 'localqueues', namespace) for namespace in namespaces or ['']]
    queues = [queue for path in paths for queue in read_list(client, path, decode_local_queue).items]
    opted_in = operator.opted_in(client, {queue.namespace for queue in queues})
    if missing := sorted(name for name, has_label in opted_in.items() if not has_label):
        detail = f'Jobs can run outside quota in {some(missing)}: they have LocalQueues but have not opted in.'
        fix = f'oc label --overwrite namespace {" ".join(missing)} {operator.OPT_IN_LABEL}=true'
        yield Finding(Link.OPT_IN, Result.WARN, detail, fix)
    else:
        defaults = some(queue.namespace for queue in queues if queue.name == 'default') or 'none'
        detail = f'Every namespace with a LocalQueue has opted in. With a default queue: {defaults}.'
        yield Finding(Link.OPT_IN, Result.PASS, detail)


def check_network_policies(client: Client, namespace: str) -> Iterator[Finding]:
    policies = read_network_policies(client, namespace)
    if not any(policy.name == _DENY_ALL_POLICY for policy in policies):
        yield Finding(Link.NETWORK, Result.PASS, f'The operator does not close port {METRICS_PORT}.')
    elif opening := [policy.name for policy in policies if policy.opens_metrics_port]:
        yield Finding(Link.NETWORK, Result.PASS, f'Port {METRICS_PORT} is opened by the NetworkPolicy {some(opening)}.')
    else:
        detail = (
            f"NetworkPolicies open port {METRICS_PORT} only to OpenShift's monitoring, so an Agent's requests time out."
        )
        yield Finding(Link.NETWORK, Result.WARN, detail, 'Apply assets/deploy/openshift/network-policy.yaml.')
