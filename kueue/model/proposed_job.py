"""A job that has not been submitted yet."""

from typing import NamedTuple

from .workload import Workload


class ProposedJob(NamedTuple):
    """A job from a manifest, with the Workload that Kueue would make for it.

    `refusal` says in a sentence why that Workload would never be made or never be considered, whatever the quota.
    `warnings` are sentences on what the manifest says to no effect, and on what had to be assumed about it.
    """

    kind: str
    name: str
    workload: Workload
    refusal: str | None = None
    warnings: tuple[str, ...] = ()
