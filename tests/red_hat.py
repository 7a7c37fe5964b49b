"""Objects as Red Hat's operator writes them, and ways to put them in a real control plane."""

import contextlib

from datadog_checks.kueue.kube.discovery import served_versions

from .servers.process import wait_until

OPERATOR = 'kueue.openshift.io'


def condition(kind, status, reason, message=''):
    return {'type': kind, 'status': str(status), 'reason': reason, 'message': message}


def kueue(ready=2, *conditions, **metadata):
    """With `ready` replicas of two, or None for a status with only the given conditions."""
    status = {}
    if ready == 2:
        status['Available'] = condition('Available', True, 'AllReplicasReady', 'All 2 replicas are ready')
        status['Degraded'] = condition('Degraded', False, 'AsExpected')
    elif ready is not None:
        status['Available'] = condition('Available', False, 'NotEnoughReplicas', f'{ready}/2 replicas are ready')
        status['Degraded'] = condition('Degraded', True, 'UnavailableReplicas', f'{2 - ready} replicas unavailable')
    status |= {each['type']: each for each in conditions}
    return {
        'apiVersion': f'{OPERATOR}/v1',
        'kind': 'Kueue',
        'metadata': {'name': 'cluster', **metadata},
        'status': {'conditions': list(status.values())} | ({'readyReplicas': ready} if ready else {}),
    }


def manifest(version, kind, name, namespace=None, labels=None, **fields):
    metadata = {'name': name, 'namespace': namespace, 'labels': labels}
    return {'apiVersion': version, 'kind': kind, 'metadata': {k: v for k, v in metadata.items() if v}, **fields}


def namespace(name, managed=None):
    return manifest('v1', 'Namespace', name, labels=managed and {f'{OPERATOR}/managed': managed})


def queue(namespace, name):
    return manifest('kueue.x-k8s.io/v1beta2', 'LocalQueue', name, namespace, spec={'clusterQueue': 'research'})


def install_crd(cluster, group, kind, scope='Cluster'):
    """A schemaless one, in v1."""
    schema = {'openAPIV3Schema': {'type': 'object', 'x-kubernetes-preserve-unknown-fields': True}}
    version = {'name': 'v1', 'served': True, 'storage': True, 'subresources': {'status': {}}, 'schema': schema}
    plural = f'{kind.lower()}s'
    spec = {'group': group, 'scope': scope, 'names': {'kind': kind, 'plural': plural}, 'versions': [version]}
    crd = manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', f'{plural}.{group}', spec=spec)
    cluster.apply(crd)

    def has_it():
        listed = served_versions(cluster.client, group) and cluster._try(f'/apis/{group}/v1').get('resources', ())
        return any(resource['name'] == plural for resource in listed)

    wait_until(has_it, f'the CRD of {kind}')
    return crd


@contextlib.contextmanager
def planted(cluster, *manifests, restore=()):
    """Afterwards the manifests are deleted, or replaced by `restore` if it is given."""
    cluster.apply(*manifests)
    try:
        yield
    finally:
        cluster.apply(*restore) if restore else cluster.delete(*manifests)


def run_twice(agent):
    """What a background read brings in one run is reported by the next."""
    for _ in range(2):
        agent.run(settle=False)
        agent.check.operator.health.wait(10)
        agent.check.operator.labels.wait(10)
    return agent
