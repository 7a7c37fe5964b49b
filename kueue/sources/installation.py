"""Reads the objects around Kueue's pods that lie on the way to its metrics. Only `doctor` has a use for them."""

from collections.abc import Mapping
from typing import NamedTuple

from ..kube.client import Client, Json, path_of
from ..kube.discovery import served_versions
from ..kube.listing import read_list

METRICS_PORT = 8443
NAME_LABEL = 'app.kubernetes.io/name'
_SERVICE_MONITORS = 'monitoring.coreos.com/v1'
_OPENSHIFT_MONITORING = (
    {'openshift.io/cluster-monitoring': 'true'},
    {'kubernetes.io/metadata.name': 'openshift-monitoring'},
    {'kubernetes.io/metadata.name': 'openshift-user-workload-monitoring'},
)


class Service(NamedTuple):
    """A Service in front of Kueue's metrics."""

    namespace: str
    name: str
    labels: Mapping[str, str]
    port_names: frozenset[str]


class ServiceMonitor(NamedTuple):
    """What the Prometheus Operator is told to scrape."""

    name: str
    selected_labels: Mapping[str, str]
    port_names: frozenset[str]


class NetworkPolicy(NamedTuple):
    """A NetworkPolicy, and whether it opens the metrics port to other namespaces than OpenShift's monitoring."""

    name: str
    opens_metrics_port: bool


def read_metrics_services(client: Client) -> list[Service]:
    services = read_list(client, path_of('v1', 'services'), _decode_service, {'labelSelector': f'{NAME_LABEL}=kueue'})
    return [service for service in services.items if service.name.endswith('metrics-service')]


def count_ready_pods(client: Client, service: Service) -> int:
    path = path_of('discovery.k8s.io/v1', 'endpointslices', service.namespace)
    slices = read_list(client, path, _ready_pods, {'labelSelector': f'kubernetes.io/service-name={service.name}'})
    # A dual-stack Service lists each pod in two slices.
    return len({pod for pods in slices.items for pod in pods})


def read_service_monitors(client: Client, namespace: str) -> list[ServiceMonitor]:
    """Returns those that select Kueue, and none where the Prometheus Operator is not installed."""
    if _SERVICE_MONITORS not in served_versions(client, _SERVICE_MONITORS.partition('/')[0]):
        return []
    monitors = read_list(client, path_of(_SERVICE_MONITORS, 'servicemonitors', namespace), _decode_service_monitor)
    return [monitor for monitor in monitors.items if monitor.selected_labels.get(NAME_LABEL) == 'kueue']


def read_network_policies(client: Client, namespace: str) -> list[NetworkPolicy]:
    return read_list(client, path_of('networking.k8s.io/v1', 'networkpolicies', namespace), _decode_policy).items


def _decode_service(raw: Json) -> Service:
    metadata = raw['metadata']
    port_names = frozenset(port.get('name', '') for port in raw['spec']['ports'])
    return Service(metadata['namespace'], metadata['name'], metadata['labels'], port_names)


def _ready_pods(raw: Json) -> list[str]:
    return [
        endpoint.get('targetRef', {}).get('name') or endpoint['addresses'][0]
        for endpoint in raw.get('endpoints') or ()
        if endpoint.get('conditions', {}).get('ready') is not False
    ]


def _decode_service_monitor(raw: Json) -> ServiceMonitor:
    spec = raw['spec']
    port_names = frozenset(endpoint['port'] for endpoint in spec['endpoints'] if 'port' in endpoint)
    return ServiceMonitor(raw['metadata']['name'], spec['selector'].get('matchLabels', {}), port_names)


def _decode_policy(raw: Json) -> NetworkPolicy:
    return NetworkPolicy(raw['metadata']['name'], any(map(_opens_metrics_port, raw['spec'].get('ingress') or ())))


def _opens_metrics_port(rule: Json) -> bool:
    # A rule without ports covers them all, and one without peers admits everybody.
    ports, peers = rule.get('ports') or [{}], rule.get('from') or [{}]
    covers_port = any(port.get('port', METRICS_PORT) in (METRICS_PORT, 'metrics') for port in ports)
    return covers_port and any(map(_is_other_namespace, peers))


def _is_other_namespace(peer: Json) -> bool:
    is_own_namespace = set(peer) == {'podSelector'}
    return not is_own_namespace and peer.get('namespaceSelector', {}).get('matchLabels') not in _OPENSHIFT_MONITORING
