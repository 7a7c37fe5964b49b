"""Tests the objects around Kueue's pods. The check itself reads none of them, so only `doctor` comes here."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from ..kube.client import Client, Json, path_of
from ..kube.discovery import served_versions
from ..kube.errors import ApiError
from ..sources.visibility import Visibility
from ..text import duration, some
from .endpoint import NO_LEADER_REMEDY
from .findings import Finding, Result, attempt, from_problem

PORT = 8443
LEASE = 'c1f6bfd2.kueue.x-k8s.io'
_NAME = 'app.kubernetes.io/name'
_MONITORING = (
    {'openshift.io/cluster-monitoring': 'true'},
    {'kubernetes.io/metadata.name': 'openshift-monitoring'},
    {'kubernetes.io/metadata.name': 'openshift-user-workload-monitoring'},
)


def check_service(client: Client, red_hat: bool, reached: bool) -> Iterator[Finding]:
    """`reached`: the metrics were read, so whatever is wrong with the Service is not in the check's way."""
    broken: Result = 'warn' if reached else 'fail'
    listed = client.items(path_of('v1', 'services'), {'labelSelector': f'{_NAME}=kueue'})
    services = [raw for raw in listed if raw['metadata']['name'].endswith('metrics-service')]
    if not services:
        fix = "Apply Kueue's release manifests or Helm chart again."
        if red_hat:
            fix = "Red Hat's operator creates it only once the ServiceMonitor CRD exists: install that."
        yield Finding('service', broken, f'No Service *-metrics-service has the label {_NAME}=kueue.', fix)
    for service in services:
        namespace = service['metadata']['namespace']
        yield from attempt('service', partial(_endpoints, client, service, broken))
        yield from attempt('monitor', partial(_monitors, client, service))
        if red_hat:
            yield from attempt('network', partial(_policies, client, namespace))
        yield from attempt('lease', partial(_lease, client, namespace))


def check_visibility(client: Client, kueue: str) -> Iterator[Finding]:
    visibility = Visibility(client)
    queues = client.get(path_of(kueue, 'clusterqueues'), {'limit': 1})['items']
    try:
        version = visibility.version()
        if queues:
            visibility.cluster_queue(queues[0]['metadata']['name'], 1)
    except ApiError as error:
        finding = from_problem('visibility', 'warn', error)
        yield finding._replace(detail=f'{finding.detail} Only the commands queues and why use it.')
    else:
        yield Finding('visibility', 'pass', f'{version} {"answers" if queues else "is served"}.')


def _endpoints(client: Client, service: Json, broken: Result) -> Iterator[Finding]:
    namespace, name = service['metadata']['namespace'], service['metadata']['name']
    path = path_of('discovery.k8s.io/v1', 'endpointslices', namespace)
    ready = {
        endpoint.get('targetRef', {}).get('name') or endpoint['addresses'][0]  # dual stack lists a pod twice
        for part in client.items(path, {'labelSelector': f'kubernetes.io/service-name={name}'})
        for endpoint in part.get('endpoints') or ()
        if endpoint.get('conditions', {}).get('ready') is not False
    }
    if ready:
        yield Finding('service', 'pass', f'Ready pods behind {name} in {namespace}: {len(ready)}.')
    else:
        fix = f"Check Kueue's pods, and that the Service selects them: kubectl -n {namespace} get pods --show-labels"
        yield Finding('service', broken, f'The Service {name} in {namespace} has no ready pod.', fix)


def _monitors(client: Client, service: Json) -> Iterator[Finding]:
    """A ServiceMonitor that misses the Service fails in silence, and looks like a fault of the endpoint."""
    versions = [v for v in served_versions(client, 'monitoring.coreos.com') if v.endswith('/v1')]
    ports = {port.get('name', '') for port in service['spec']['ports']}
    for monitor in (
        client.items(path_of(versions[0], 'servicemonitors', service['metadata']['namespace'])) if versions else ()
    ):
        name, selector = monitor['metadata']['name'], monitor['spec']['selector'].get('matchLabels', {})
        if selector.get(_NAME) != 'kueue':
            continue
        labels = {f'{key}={value}' for key, value in selector.items() - service['metadata']['labels'].items()}
        asked = {endpoint['port'] for endpoint in monitor['spec']['endpoints'] if 'port' in endpoint} - ports
        if asked:
            fault = f"asks for the port {some(asked)}, but the Service's is named {some(ports)}"
            fix = f"Set its port to {min(ports)}. With Red Hat's build 1.1, upgrade the operator."
        elif labels:
            fault = f'selects {some(labels)}, which the Service lacks'
            fix = "Make its selector match the Service's labels."
        else:
            yield Finding('monitor', 'pass', f'The ServiceMonitor {name} matches the Service.')
            continue
        detail = f'The ServiceMonitor {name} {fault}. Prometheus gets nothing; this check does not depend on it.'
        yield Finding('monitor', 'warn', detail, fix)


def _policies(client: Client, namespace: str) -> Iterator[Finding]:
    listed = client.items(path_of('networking.k8s.io/v1', 'networkpolicies', namespace))
    policies = {raw['metadata']['name']: raw['spec'].get('ingress') or () for raw in listed}
    opening = [name for name, rules in policies.items() if any(map(_admits_others, rules))]
    if 'kueue-deny-all' not in policies:
        yield Finding('network', 'pass', f'The operator does not close port {PORT}.')
    elif opening:
        yield Finding('network', 'pass', f'Port {PORT} is opened by the NetworkPolicy {some(opening)}.')
    else:
        detail = f"NetworkPolicies open port {PORT} only to OpenShift's monitoring, so an Agent's requests time out."
        yield Finding('network', 'warn', detail, 'Apply assets/deploy/openshift/network-policy.yaml.')


def _admits_others(rule: Json) -> bool:
    """Whether it opens the metrics port to more than the operator's own policy does."""
    ports, peers = rule.get('ports') or [{}], rule.get('from') or [{}]
    return any(port.get('port', PORT) in (PORT, 'metrics') for port in ports) and any(
        peer.get('namespaceSelector', {}).get('matchLabels') not in _MONITORING and set(peer) != {'podSelector'}
        for peer in peers
    )


def _lease(client: Client, namespace: str) -> Iterator[Finding]:
    path = path_of('coordination.k8s.io/v1', 'leases', namespace)
    for lease in client.items(path, {'fieldSelector': f'metadata.name={LEASE}'}):  # none without leader election
        spec = lease['spec']
        age = client.now() - datetime.fromisoformat(spec['renewTime']).timestamp()
        if spec.get('holderIdentity') and age <= spec['leaseDurationSeconds']:
            yield Finding('lease', 'pass', f'The leader is {spec["holderIdentity"].partition("_")[0]}.')
        else:
            detail = f'No replica leads: the Lease was last renewed {duration(age)} ago. Nothing is being admitted.'
            yield Finding('lease', 'fail', detail, NO_LEADER_REMEDY)
