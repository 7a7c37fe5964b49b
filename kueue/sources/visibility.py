"""Kueue's own order of waiting Workloads. Kueue's pod answers these calls, and OpenShift throttles them."""

from ..kube.client import Client, path_of
from ..kube.discovery import KNOWN_VERSIONS, KUEUE, served_versions
from ..kube.errors import ApiError

GROUP = f'visibility.{KUEUE}'
PAGE_SIZE = 1000  # always sent, and small: a huge or negative limit can crash Kueue before v0.19
MOST = 5000  # of one queue. Kueue sorts the whole queue anew for each page

_REMEDIES = {
    403: 'Bind the role kueue-pending-workloads-cq-viewer-role, or in a namespace its lq twin.',
    503: 'Check the Service kueue-visibility-server and its APIService.',
}

# (namespace, name) to its place in the ClusterQueue, from 0.
Places = dict[tuple[str, str], int]


class Visibility:
    """Makes one call at a time and never retries. Each method raises an ApiError; 404 is for an unknown queue too."""

    def __init__(self, client: Client) -> None:
        self._client, self._version = client, ''

    def version(self) -> str:
        if not self._version:
            served = served_versions(self._client, GROUP)
            self._version = next((version for name in KNOWN_VERSIONS if (version := f'{GROUP}/{name}') in served), '')
        if not self._version:
            raise ApiError(
                f'The cluster does not serve {GROUP}',
                "Turn on Kueue's VisibilityOnDemand feature gate, or do without: order then follows priority and age.",
                404,
            )
        return self._version

    def cluster_queue(self, name: str, limit: int = MOST) -> Places:
        return self._read(path_of(self.version(), 'clusterqueues', '', name, 'pendingworkloads'), limit)

    def local_queue(self, namespace: str, name: str, limit: int = MOST) -> Places:
        return self._read(path_of(self.version(), 'localqueues', namespace, name, 'pendingworkloads'), limit)

    def _read(self, path: str, limit: int) -> Places:
        places: Places = {}
        limit = min(max(limit, 1), MOST)
        for offset in range(0, limit, PAGE_SIZE):
            wanted = min(PAGE_SIZE, limit - offset)
            try:
                items = self._client.get(path, {'offset': offset, 'limit': wanted}).get('items') or ()
                for item in items:  # pages are no snapshot: one may repeat a Workload, or skip it
                    key = item['metadata']['namespace'], item['metadata']['name']
                    places[key] = int(item.get('positionInClusterQueue', 0))
            except ApiError as error:
                remedy = _REMEDIES.get(error.code, error.remedy)
                raise ApiError(error.cause, remedy, error.code, error.status, error.retry_after) from None
            except (LookupError, TypeError, ValueError):
                raise ApiError(f'The reply to GET {path} is no list of pending Workloads', _REMEDIES[503]) from None
            if len(items) < wanted:
                break
        return places
