"""Tags that come from the Agent: the instance's own and the tagger's."""

from collections.abc import Iterable

from datadog_checks.base.utils.tagging import tagger

# What Autodiscovery adds to an endpoints check. They describe Kueue's pod, not the job that an event is about.
_POD_TAGS = (
    'container_id:',
    'container_name:',
    'display_container_name:',
    'image_id:',
    'image_name:',
    'image_tag:',
    'kube_app_',
    'kube_container_name:',
    'kube_deployment:',
    'kube_endpoint_ip:',
    'kube_namespace:',
    'kube_ownerref_',
    'kube_priority_class:',
    'kube_qos:',
    'kube_replica_set:',
    'kube_service:',
    'pod_name:',
    'pod_phase:',
    'short_image:',
)


def without_pod_tags(tags: Iterable[str]) -> list[str]:
    return [tag for tag in tags if not tag.startswith(_POD_TAGS)]


def cluster_queue_entity(name: str) -> str:
    return f'kubernetes_kueue_queue://clusterqueue//{name}'


def local_queue_entity(namespace: str, name: str) -> str:
    return f'kubernetes_kueue_queue://localqueue/{namespace}/{name}'


def flavor_entity(name: str) -> str:
    return f'kueue_resource_flavor://{name}'


def workload_entity(namespace: str, name: str) -> str:
    return f'kueue_workload://{namespace}/{name}'


def entity_tags(entity: str) -> list[str]:
    return tagger.tag(entity, tagger.ORCHESTRATOR) or []
