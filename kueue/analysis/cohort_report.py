"""Cohort trees and quota as `kueue-check queues` reports them.

Field names are the keys of its JSON. Amounts are in whole units, and None where they cannot be known.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from ..model.queues import QuotaKey
from .admission.model import AdmissionModel
from .quota.figures import QuotaFigures, QuotaNode
from .quota.tree import CohortTree
from .reported import ReportedAmount, reported_amounts, whole_units

# A tree with more queues than this is drawn only around those that were asked for.
MOST_QUEUES_IN_A_WHOLE_TREE = 30


@dataclass(frozen=True)
class QuotaRow:
    """One resource in one flavor, at a ClusterQueue or a cohort.

    `nominal` is its own quota, and `total_nominal` and `used` include all beneath a cohort. `available` is what a job
    could get now without preempting, `free` is the part of that which is its own, and `most` is what a job could get
    if nothing ran. A limit is None if there is none.
    """

    resource: str
    flavor: str
    nominal: float | None = None
    total_nominal: float | None = None
    used: float | None = None
    borrowed: float | None = None
    lent: float | None = None
    free: float | None = None
    available: float | None = None
    most: float | None = None
    borrowing_limit: float | None = None
    lending_limit: float | None = None


class NodeKind(StrEnum):
    """What a member of a cohort tree is."""

    COHORT = 'Cohort'
    CLUSTER_QUEUE = 'ClusterQueue'


@dataclass(frozen=True)
class TreeNodeReport:
    """A member of a cohort tree. `waiting` counts the jobs that wait for quota in it or beneath it.

    `share` is its weighted share under fair sharing. It is infinite, which is null in JSON, for a borrower of weight 0.
    """

    name: str
    kind: NodeKind
    parent: str | None
    weight: float
    share: float | None
    waiting: int
    quota: list[QuotaRow]


@dataclass(frozen=True)
class CohortTreeReport:
    """A root cohort and its members, each before its children. `idle` is the quota in it that nobody holds."""

    root: str
    cycle: list[str]
    idle: list[ReportedAmount]
    nodes: list[TreeNodeReport]


def quota_rows(figures: Mapping[QuotaKey, QuotaFigures]) -> list[QuotaRow]:
    """Convert a member's figures to whole units."""
    return [
        QuotaRow(resource, flavor, **dict(zip(QuotaFigures._fields, map(whole_units, each), strict=True)))
        for (resource, flavor), each in figures.items()
    ]


def cohort_tree_reports(model: AdmissionModel, cluster_queues: Collection[str]) -> list[CohortTreeReport]:
    """Report on each cohort tree that has one of these ClusterQueues."""
    return [
        _tree(model, tree, cluster_queues)
        for tree in model.quota.trees
        if tree.root.is_cohort and any(name in cluster_queues for name in tree.cluster_queues)
    ]


def _tree(model: AdmissionModel, tree: CohortTree, chosen: Collection[str]) -> CohortTreeReport:
    view = model.view
    queued = view.queued_counts()
    if not view.sees_all_workloads:  # A queue's status also counts the jobs that are out of sight.
        for name in tree.cluster_queues:
            queued[name] = max(queued.get(name, 0), view.queues.cluster_queues[name].pending_workloads or 0)
    is_small = len(tree.cluster_queues) <= MOST_QUEUES_IN_A_WHOLE_TREE

    def members(node: QuotaNode, parent: str | None) -> list[TreeNodeReport]:
        beneath = list(_cluster_queues_beneath(node))
        kind = NodeKind.COHORT if node.is_cohort else NodeKind.CLUSTER_QUEUE
        waiting = sum(queued.get(name, 0) for name in beneath)
        reports = [TreeNodeReport(node.name, kind, parent, node.weight, node.share, waiting, quota_rows(node.figures))]
        if is_small or any(name in chosen for name in beneath):
            reports += [report for child in node.children for report in members(child, node.name)]
        return reports

    idle = reported_amounts((*key, milli) for key, milli in model.quota.idle(tree).items())
    return CohortTreeReport(tree.root.name, list(tree.cycle), idle, members(model.quota.report(tree), None))


def _cluster_queues_beneath(node: QuotaNode) -> Iterator[str]:
    if not node.is_cohort:
        yield node.name
    for child in node.children:
        yield from _cluster_queues_beneath(child)
