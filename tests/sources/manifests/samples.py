"""Manifests as users write them."""

import io

import yaml
from datadog_checks.kueue.sources.manifests import ManifestSet
from datadog_checks.kueue.sources.manifests.documents import read_manifests

from ...builders import GPU

KUEUE = 'kueue.x-k8s.io'
TRAIN = f"""\
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels:
    {KUEUE}/queue-name: gpu
spec:
  parallelism: 2
  template:
    spec:
      containers:
        - name: main
          env:
            - {{name: KEY, value: hunter2}}
          resources:
            limits:
              {GPU}: 4
"""


def read(*documents):
    """Each document is bytes, text or an object."""
    parts = [part if isinstance(part, str | bytes) else yaml.safe_dump(part) for part in documents]
    data = b'---\n'.join(part if isinstance(part, bytes) else part.encode() for part in parts)
    return ManifestSet.of(read_manifests(io.BytesIO(data), 'jobs.yaml'))


def manifest(version, kind, name, metadata=None, **fields):
    return {'apiVersion': version, 'kind': kind, 'metadata': {'name': name, **(metadata or {})}, **fields}


def pod_template(gpus=1, annotations=None, resources=None, **spec):
    containers = [{'name': 'main', 'resources': {'limits': {GPU: gpus}} if resources is None else resources}]
    return {'metadata': {'annotations': prefixed(annotations)}, 'spec': {'containers': containers, **spec}}


def prefixed(names):
    return {f'{KUEUE}/{name}': value for name, value in (names or {}).items()}


def job_metadata(queue='gpu', labels=None, annotations=None, **metadata):
    labels = prefixed({**({'queue-name': queue} if queue else {}), **(labels or {})})
    return {'labels': labels, 'annotations': prefixed(annotations), **metadata}


def job(name='train', template=None, spec=None, **metadata):
    spec = {'template': template or pod_template(), **(spec or {})}
    return manifest('batch/v1', 'Job', name, job_metadata(**metadata), spec=spec)


def pod(name='shell', template=None, **metadata):
    return manifest('v1', 'Pod', name, job_metadata(**metadata), spec=(template or pod_template())['spec'])


def queue_manifest(name='research', gpus=8, version='v1beta2', limits=None, kind='ClusterQueue', **spec):
    flavors = [{'name': 'h100', 'resources': [{'name': GPU, 'nominalQuota': gpus, **(limits or {})}]}]
    groups = [{'coveredResources': [GPU], 'flavors': flavors}]
    selector = {'namespaceSelector': {}} if kind == 'ClusterQueue' else {}
    return manifest(f'{KUEUE}/{version}', kind, name, spec={**selector, 'resourceGroups': groups, **spec})
