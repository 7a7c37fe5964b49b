"""The objects of one or more files, sorted by the part that they play in a verdict."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...model.queues import QueueObject
from ...problem import Problem
from .defaults import gives_defaults
from .documents import MAX_OBJECTS, Manifest, read_manifests
from .jobs import JobManifest, decode_jobs, is_job
from .queues import decode_queue_object, is_queue_object

STANDARD_INPUT = '-'
# These often share a file with a job, make no pods, and have no bearing on admission.
_COMPANION_KINDS = frozenset(
    {
        ('', 'ConfigMap'),
        ('', 'PersistentVolume'),
        ('', 'PersistentVolumeClaim'),
        ('', 'Secret'),
        ('', 'Service'),
        ('', 'ServiceAccount'),
        ('networking.k8s.io', 'NetworkPolicy'),
        ('rbac.authorization.k8s.io', 'ClusterRole'),
        ('rbac.authorization.k8s.io', 'ClusterRoleBinding'),
        ('rbac.authorization.k8s.io', 'Role'),
        ('rbac.authorization.k8s.io', 'RoleBinding'),
        ('resource.k8s.io', 'ResourceClaimTemplate'),
    }
)
_KNOWN_KINDS = (
    'Give a Job (batch/v1), a JobSet (jobset.x-k8s.io), a Pod (v1), '
    'or a Workload, ClusterQueue or Cohort (kueue.x-k8s.io).'
)


@dataclass(frozen=True)
class ManifestSet:
    """The jobs of some files in their order, the changes to queues, the sources of defaults, and what was skipped."""

    jobs: Sequence[JobManifest]
    changes: Sequence[Manifest]
    defaults: Sequence[Manifest]
    skipped: Sequence[Manifest]

    @classmethod
    def read(cls, paths: Iterable[str]) -> 'ManifestSet':
        """Read files, of which `-` is standard input. Raises a Problem that names the first mistake in them."""
        return cls.of([manifest for path in paths for manifest in _read_file(path)])

    @classmethod
    def of(cls, manifests: Sequence[Manifest]) -> 'ManifestSet':
        """Sort objects by their kinds. Raises a Problem for an unknown kind, or if there is nothing to judge."""
        if len(manifests) > MAX_OBJECTS:
            raise Problem(f'There are {len(manifests):,} objects to judge', f'Give at most {MAX_OBJECTS:,} at a time.')
        skipped = [m for m in manifests if not (is_job(m) or is_queue_object(m) or gives_defaults(m))]
        for manifest in skipped:
            if (manifest.group, manifest.kind) not in _COMPANION_KINDS:
                group = f'the API group {manifest.group}' if manifest.group else 'the core API group'
                raise Problem(f'{manifest.root.where}: cannot judge the kind {manifest.kind} of {group}', _KNOWN_KINDS)
        jobs, changes = decode_jobs(filter(is_job, manifests)), list(filter(is_queue_object, manifests))
        if not (jobs or changes):
            found = f', only the kind {manifests[0].kind}' if manifests else ''
            raise Problem(f'The input has no job and no queue{found}', _KNOWN_KINDS)
        manifest_set = cls(jobs, changes, list(filter(gives_defaults, manifests)), skipped)
        manifest_set.queue_objects('default')  # A mistake in these is reported before the cluster is read.
        return manifest_set

    def queue_objects(self, default_namespace: str) -> list[QueueObject]:
        """Decode the changes to queues, flavors and namespaces."""
        return [decode_queue_object(manifest, default_namespace) for manifest in self.changes]


def _read_file(path: str) -> list[Manifest]:
    if path == STANDARD_INPUT:
        return read_manifests(sys.stdin.buffer, 'Standard input')
    try:
        with open(path, 'rb') as stream:
            return read_manifests(stream, path)
    except OSError as error:
        raise Problem(f'Cannot read {path}: {error.strerror}', 'Name a file, or - for standard input.') from None
