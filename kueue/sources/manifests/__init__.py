"""Manifests as users write them, turned into the records that the cluster's own objects become.

`ManifestSet` reads and checks files without a cluster. `propose` then applies the cluster's `Defaults` to a job.
"""

from .defaults import Defaults
from .manifest_set import ManifestSet
from .workloads import propose

__all__ = ['Defaults', 'ManifestSet', 'propose']
