"""A stand-in for the kubelets of a test cluster."""

import threading
from collections import Counter

from datadog_checks.kueue.kube.client import path_of
from datadog_checks.kueue.kube.errors import ApiError

_RUNNING = {'phase': 'Running', 'conditions': [{'type': 'Ready', 'status': 'True'}]}


class Kubelets:
    """Starts each pod of one namespace that has a node, and stops each one that is deleted. Use it as a context.

    `outages` has the owners that at some moment went from having a ready pod to having none. The watch shows every
    write in order, so none is missed.
    """

    def __init__(self, cluster, namespace):
        self._client, self._path = cluster.client, path_of('v1', 'pods', namespace)
        self._stopped = threading.Event()
        self._ready_pods = {}
        self.outages = []

    def __enter__(self):
        version = self._client.get(self._path)['metadata']['resourceVersion']
        self._thread = threading.Thread(target=self._run, args=(version,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._thread.join()

    def _run(self, version):
        while not self._stopped.is_set():
            with self._client.watch(self._path, version, 1) as events:
                for event in events:
                    version = event['object']['metadata']['resourceVersion']
                    if event['type'] != 'BOOKMARK':
                        self._observe(event['object'], event['type'] == 'DELETED')

    def _observe(self, pod, is_deleted):
        metadata = pod['metadata']
        owner = metadata['labels']['app']
        is_running, is_stopping = pod['status']['phase'] == 'Running', 'deletionTimestamp' in metadata
        if is_running and not is_stopping and not is_deleted:
            self._ready_pods[metadata['uid']] = owner
        elif self._ready_pods.pop(metadata['uid'], None) and not Counter(self._ready_pods.values())[owner]:
            self.outages.append(owner)
        path = f'{self._path}/{metadata["name"]}'
        try:
            if is_stopping and not is_deleted:
                self._client.request('DELETE', path, {'gracePeriodSeconds': 0})
            elif pod['spec'].get('nodeName') and not is_running and not is_deleted:
                patch = {'status': _RUNNING}
                self._client.request('PATCH', f'{path}/status', None, patch, 'application/merge-patch+json')
        except ApiError as error:
            if error.code != 404:
                raise
