"""What a waiting job waits for: one resource, in the flavors that it can use."""

from collections.abc import Collection
from math import inf
from typing import NamedTuple

from .causes import read_flavors
from .queues import ClusterQueue
from .record import Amounts, Workload


class Pool(NamedTuple):
    resource: str
    ruled_out: frozenset[str]  # flavors


class Sizes(dict[Amounts, int]):
    """How much of a pool each shape of job takes."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def __missing__(self, amounts: Amounts) -> int:
        resource, ruled_out = self._pool
        size = 0
        for name, flavor, amount in amounts:
            if name == resource and flavor not in ruled_out:
                size += amount
        self[amounts] = size
        return size


def totals(jobs: Collection[Workload]) -> dict[str, int]:
    """By resource, whatever the flavor."""
    result: dict[str, int] = {}
    for job in jobs:
        for resource, _, amount in job.amounts:
            result[resource] = result.get(resource, 0) + amount
    return result


def unused(queue: ClusterQueue | None, resource: str, ruled_out: Collection[str] = ()) -> int:
    amount = 0
    for (name, flavor), quota in queue.quotas.items() if queue else ():
        if name == resource and flavor not in ruled_out and quota.nominal > quota.reserved:
            amount += quota.nominal - quota.reserved
    return amount


def pools(jobs: list[Workload], holding: Collection[Workload], queue: ClusterQueue | None) -> list[Pool]:
    """For each job. Of the resources that it asks for, it waits for the one with the deepest backlog."""
    held, depth = totals(holding), {}
    for resource, asked in totals(jobs).items():
        short = asked - unused(queue, resource)
        depth[resource] = short / held[resource] if resource in held else inf if short > 0 else -inf
    known: dict[tuple[Amounts, str], Pool] = {}
    result = []
    for job in jobs:
        if not (pool := known.get(key := (job.amounts, job.pending_message))):
            scarcest = max([(depth[part[0]], part[0]) for part in job.amounts], default=(0, ''))[1]
            pool = known[key] = Pool(scarcest, read_flavors(job.pending_message).ruled_out)
        result.append(pool)
    return result


def flavors_of(pool: Pool, holding: Collection[Workload]) -> set[str]:
    """Those in use."""
    return {flavor for job in holding for name, flavor, _ in job.amounts if name == pool.resource} - pool.ruled_out
