"""Kueue's own order of waiting Workloads. Kueue's pod answers these calls, and OpenShift throttles them."""

from ..kube.client import Client, path_of
from ..kube.discovery import KNOWN_VERSIONS, KUEUE, served_versions
from ..kube.errors import ApiError

GROUP = f'visibility.{KUEUE}'
PAGE_SIZE = 1000  # It is always sent, and small, since a huge or negative limit can crash Kueue before v0.19.
MOST = 5000  # At most this many are read of one queue, since Kueue sorts the whole queue anew for each page.

_REMEDIES = {
    403: 'Bind the role kueue-pending-workloads-cq-viewer-role, or in a namespace its lq twin.',
    503: 'Check the Service kueue-visibility-server and its APIService.',
}

# The place of each (namespace, name) in its ClusterQueue, counted from 0.
Places = dict[tuple[str, str], int]


class Visibility:
    """A client of Kueue's visibility API, for one thread.

    Each method raises an ApiError when it fails. The code 404 stands for an absent API and for an unknown queue alike.
    """

    def __init__(self, client: Client) -> None:
        self._client, self._version = client, ''

    def version(self) -> str:
        """Return the newest known version that the cluster serves, as in apiVersion."""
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
        """Read the first `limit` places of a ClusterQueue."""
        return self._read(path_of(self.version(), 'clusterqueues', '', name, 'pendingworkloads'), limit)

    def local_queue(self, namespace: str, name: str, limit: int = MOST) -> Places:
        """Read the first `limit` jobs of a LocalQueue, with their places in the whole ClusterQueue."""
        return self._read(path_of(self.version(), 'localqueues', namespace, name, 'pendingworkloads'), limit)

    def _read(self, path: str, limit: int) -> Places:
        places: Places = {}
        limit = min(max(limit, 1), MOST)
        for offset in range(0, limit, PAGE_SIZE):
            wanted = min(PAGE_SIZE, limit - offset)
            try:
                items = self._client.get(path, {'offset': offset, 'limit': wanted}).get('items') or ()
                for item in items:  # Pages are no snapshot, so one may repeat a Workload or skip it.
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
