"""Small objects and clients for the tests of the transport."""

from contextlib import closing

from datadog_checks.kueue.kube import credentials
from datadog_checks.kueue.kube.client import Client

WORKLOADS = '/apis/kueue.x-k8s.io/v1beta2/workloads'


def thing(name, size=1):
    metadata = {'namespace': 'team', 'name': name, 'uid': f'uid-{name}'}
    return {'apiVersion': 'kueue.x-k8s.io/v1beta2', 'kind': 'Workload', 'metadata': metadata, 'spec': {'size': size}}


def decode(raw):
    return raw['metadata']['name'], int(raw['spec']['size'])


def client_of(api, **options):
    return closing(Client(credentials.from_dict(api.kubeconfig()), **options))
