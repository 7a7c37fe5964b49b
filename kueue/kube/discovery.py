"""Which API version to read."""

import base64
import hashlib

from .client import Client
from .errors import ApiError

KUEUE = 'kueue.x-k8s.io'
KNOWN_VERSIONS = ('v1beta2', 'v1beta1')


def served_versions(client: Client, group: str) -> list[str]:
    """The group's versions as in apiVersion, the preferred one first. Empty if the group is not installed."""
    try:
        return [version['groupVersion'] for version in client.get(f'/apis/{group}').get('versions', [])]
    except ApiError as error:
        if error.code == 404:
            return []
        raise


def kueue_version(client: Client) -> str:
    """The version that Workloads are stored in. Any other goes through a webhook in Kueue's own pod."""
    served = served_versions(client, KUEUE)
    known = [version for name in KNOWN_VERSIONS if (version := f'{KUEUE}/{name}') in served]
    if not known:
        raise ApiError(
            f'The cluster at {client.server} does not serve Workloads in {KUEUE} {" or ".join(KNOWN_VERSIONS)}',
            'Install Kueue v0.11 to v0.20 there, or point the kubeconfig at the cluster that has it.',
            404,
        )
    if len(known) > 1:
        resources = client.get(f'/apis/{known[0]}').get('resources', [])
        stored = next((r.get('storageVersionHash') for r in resources if r['name'] == 'workloads'), None)
        for version in known:
            if base64.b64encode(hashlib.sha256(f'{version}/Workload'.encode()).digest()[:8]).decode() == stored:
                return version
    return known[0]
