"""Jobs that Kueue represents with several Workloads: concurrent-admission variants, and elastic slices."""

from collections.abc import Sequence

from ..model.amounts import summed
from ..model.workload import Workload


def with_variants(parent: Workload, variants: Sequence[Workload]) -> Workload:
    """Kueue schedules only a job's variants, so only they say why it waits or was evicted."""
    if parent.wait and parent.reserved_at is None and all(variant.admitted_at is None for variant in variants):
        waits = [variant.wait for variant in variants if variant.wait]
        parent = parent._replace(wait=min(waits, key=lambda wait: wait.cause.rank, default=parent.wait))
    if parent.evicted_at is not None:
        for variant in variants:
            if variant.eviction and variant.evicted_at is not None and variant.reserved_at is not None:
                return parent._replace(eviction=variant.eviction._replace(at=parent.evicted_at))
    return parent


def growth_only(waiting: Workload, replaced: Workload) -> Workload:
    """A new slice asks for the job's whole new size, but it only waits for what the old slice does not hold."""
    held = [(resource, None, -milli) for resource, _, milli in replaced.amounts]
    return waiting._replace(amounts=summed([*waiting.amounts, *held]))


def dependencies_first(workload: Workload) -> tuple[bool, int, bool]:
    """A sort key that puts variants before their parents, and a slice before the one that replaces it."""
    return workload.parent_uid is None, workload.created_at, workload.replaces is not None
