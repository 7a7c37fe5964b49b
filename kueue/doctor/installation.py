"""Tests the objects around Kueue's pods. The Agent has no right to read them, so only `doctor` runs these tests."""

from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus

from ..kube.client import Client, path_of
from ..kube.errors import ApiError
from ..kube.listing import read_list
from ..sources import installation
from ..sources.installation import NAME_LABEL, Service, ServiceMonitor
from ..sources.outage import read_leader_leases
from ..sources.queues import decode_cluster_queue, decode_local_queue
from ..sources.visibility import Visibility
from ..text import duration, some
from .endpoint import NO_LEADER_REMEDY
from .findings import Finding, Link, Result, attempt
from .openshift import check_network_policies


def check_services(client: Client, is_red_hat: bool, needs_service: bool) -> Iterator[Finding]:
    """Without `needs_service`, as when the metrics were read anyway, a fault of the Service is only a warning."""
    if_broken = Result.FAIL if needs_service else Result.WARN
    services = installation.read_metrics_services(client)
    if not services:
        fix = "Apply Kueue's release manifests or Helm chart again."
        if is_red_hat:
            fix = "Red Hat's operator creates it only once the ServiceMonitor CRD exists: install that."
        yield Finding(Link.SERVICE, if_broken, f'No Service *-metrics-service has the label {NAME_LABEL}=kueue.', fix)
    for service in services:
        yield from attempt(Link.SERVICE, partial(_check_pods, client, service, if_broken))
        yield from attempt(Link.SERVICE_MONITOR, partial(_check_service_monitors, client, service))
        if is_red_hat:
            yield from attempt(Link.NETWORK, partial(check_network_policies, client, service.namespace))
        yield from attempt(Link.LEADER_LEASE, partial(_check_leader, client, service.namespace))


def check_visibility(client: Client, kueue_version: str, namespaces: Sequence[str]) -> Iterator[Finding]:
    """Asks for the order of one queue: a LocalQueue's where rights are per namespace, and else a ClusterQueue's."""
    visibility = Visibility(client)
    if namespaces:
        path = path_of(kueue_version, 'localqueues', namespaces[0])
        local_queues = read_list(client, path, decode_local_queue).items
        questions = [partial(visibility.local_queue, queue.namespace, queue.name) for queue in local_queues]
    else:
        cluster_queues = read_list(client, path_of(kueue_version, 'clusterqueues'), decode_cluster_queue).items
        questions = [partial(visibility.cluster_queue, queue.name) for queue in cluster_queues]
    try:
        version = visibility.version()
        if questions:
            questions[0](1)
    except ApiError as error:
        # A refusal is no fault, since the commands can work out the order themselves.
        result = Result.SKIP if error.code == HTTPStatus.FORBIDDEN else Result.WARN
        yield Finding(Link.VISIBILITY, result, f'{error.cause} Only the commands use it.', error.remedy)
    else:
        yield Finding(Link.VISIBILITY, Result.PASS, f'{version} {"answers" if questions else "is served"}.')


def _check_pods(client: Client, service: Service, if_broken: Result) -> Iterator[Finding]:
    where = f'{service.name} in {service.namespace}'
    if ready := installation.count_ready_pods(client, service):
        yield Finding(Link.SERVICE, Result.PASS, f'Ready pods behind {where}: {ready}.')
    else:
        command = f'kubectl -n {service.namespace} get pods --show-labels'
        fix = f"Check Kueue's pods, and that the Service selects them: {command}"
        yield Finding(Link.SERVICE, if_broken, f'The Service {where} has no ready pod.', fix)


def _check_service_monitors(client: Client, service: Service) -> Iterator[Finding]:
    """A ServiceMonitor that misses the Service fails in silence, and looks like a fault of the endpoint."""
    for monitor in installation.read_service_monitors(client, service.namespace):
        yield _compare(monitor, service)


def _compare(monitor: ServiceMonitor, service: Service) -> Finding:
    lacking = {f'{key}={value}' for key, value in monitor.selected_labels.items() - service.labels.items()}
    if unknown_ports := monitor.port_names - service.port_names:
        fault = f"asks for the port {some(unknown_ports)}, but the Service's is named {some(service.port_names)}"
        fix = f"Set its port to {min(service.port_names)}. With Red Hat's build 1.1, upgrade the operator."
    elif lacking:
        fault = f'selects {some(lacking)}, which the Service lacks'
        fix = "Make its selector match the Service's labels."
    else:
        return Finding(Link.SERVICE_MONITOR, Result.PASS, f'The ServiceMonitor {monitor.name} matches the Service.')
    detail = f'The ServiceMonitor {monitor.name} {fault}. Prometheus gets nothing; this check does not depend on it.'
    return Finding(Link.SERVICE_MONITOR, Result.WARN, detail, fix)


def _check_leader(client: Client, namespace: str) -> Iterator[Finding]:
    """Gives no finding where the Lease may not be read, or where leader election is off and there is none."""
    for lease in (lease for lease in read_leader_leases(client) if lease.namespace == namespace):
        now = client.now()
        if lease.holder and now <= lease.expires_at:
            yield Finding(Link.LEADER_LEASE, Result.PASS, f'The leader is {lease.holder}.')
        else:
            age = duration(now - lease.renewed_at)
            detail = f'No replica leads: the Lease was last renewed {age} ago. Nothing is being admitted.'
            yield Finding(Link.LEADER_LEASE, Result.FAIL, detail, NO_LEADER_REMEDY)
