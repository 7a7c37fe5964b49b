"""The gauges of ClusterQueues, cohort trees and topologies. They only present what the analyses return."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from ..analysis.admission.model import AdmissionModel
from ..analysis.forecast.results import Estimate
from ..analysis.quota.tree import CohortTree
from ..analysis.topology.capacity import flavor_capacities
from ..catalog import derived
from ..catalog.metric import Metric
from ..model.amounts import MILLI
from ..model.queues import QueueKind
from ..problem import Problem
from ..text import tag
from ..usage.series import Rows, Series
from .queue_review import QueueReview

_Labels = tuple[str | None, tuple[str, ...], str | None, str | None]  # ClusterQueue, tags, resource, flavor
_Value = tuple[Metric, _Labels, float]


class _Group:
    """Gauges that are worked out together. A series that stays is kept, so that its tags need not be made again."""

    __slots__ = ('_series', 'rows')

    def __init__(self) -> None:
        self.rows = Rows()
        self._series: dict[tuple[str, _Labels], Series] = {}

    def replace(self, values: Iterable[_Value]) -> None:
        known, kept, rows = self._series, {}, Rows()
        for metric, labels, value in values:
            key = metric.name, labels
            series = kept[key] = known.get(key) or Series(metric, None, None, *labels)
            rows.add(series, value)
        self._series, self.rows = kept, rows


class ClusterQueueGauges:
    """Holds each gauge from the review of its queue until the next. It belongs to the thread that runs the check."""

    def __init__(self, review: QueueReview) -> None:
        self._review = review
        self._queues: dict[str, _Group] = {}
        self._trees: dict[tuple[str, bool], _Group] = {}  # by the root's name, and whether that is a cohort
        self._fitting, self._estimates, self._topology = _Group(), _Group(), _Group()
        self._quota = Rows()  # those of all queues and trees together
        self.problem: Problem | None = None

    def update_quota(
        self, model: AdmissionModel, reviewed: Iterable[str | None], spoken_for: Collection[str | None]
    ) -> None:
        """Work out the quota of the queues just reviewed and of their trees, and drop what is no longer spoken for."""
        quota = model.quota
        trees = {name: tree for name in spoken_for if name and (tree := quota.tree_of(name))}
        roots = {(tree.root.name, tree.root.is_cohort): tree for tree in trees.values()}
        self._queues = {name: self._queues.get(name) or _Group() for name in trees}
        self._trees = {root: self._trees.get(root) or _Group() for root in roots}
        names = [name for name in reviewed if name and name in trees]
        for name in names:
            self._queues[name].replace(_queue_values(model, name, trees[name]))
        for tree in {trees[name] for name in names}:
            self._trees[tree.root.name, tree.root.is_cohort].replace(_tree_values(model, tree))
        self._quota = Rows()
        for group in (*self._queues.values(), *self._trees.values()):
            self._quota.series += group.rows.series
            self._quota.values += group.rows.values
        # The counts can fall between two reviews, so `rows` fills them in.
        self._fitting.replace(
            (derived.FITTING_WORKLOADS, (name, (), None, None), 0)
            for name in trees
            if self._review.fitting(name) is not None
        )
        withheld = not all(map(quota.is_exact, roots.values()))
        self.problem = _cohorts_problem(model.view.queues.unread[QueueKind.COHORTS]) if withheld else None

    def update_topology(self, model: AdmissionModel) -> None:
        self._topology.replace(_topology_values(model))

    def update_estimates(self, estimates: Mapping[str, Estimate]) -> None:
        self._estimates.replace(
            (derived.ESTIMATED_WAIT, (name, (bound,), None, None), seconds)
            for name, estimate in estimates.items()
            for bound, seconds in (('bound:low', estimate.low_seconds), ('bound:high', estimate.high_seconds))
        )

    def rows(self, queues_are_current: bool) -> list[Rows]:
        """Quota that was last read some time ago gives no gauges, since a gap in a graph is true."""
        if not queues_are_current:
            return [self._estimates.rows]
        self._fitting.rows.values = [
            float(self._review.fitting(each.cluster_queue) or 0) for each in self._fitting.rows.series
        ]
        return [self._quota, self._fitting.rows, self._estimates.rows, self._topology.rows]


def _queue_values(model: AdmissionModel, name: str, tree: CohortTree) -> Iterator[_Value]:
    for (resource, flavor), figures in model.quota.of_queue(name).items():
        for metric, milli in ((derived.AVAILABLE_QUOTA, figures.available), (derived.FREE_QUOTA, figures.free)):
            if milli is not None:
                yield metric, (name, (), resource, flavor), milli / MILLI
    if tree.cycle:
        yield derived.COHORT_CYCLE, (name, (), None, None), 1


def _tree_values(model: AdmissionModel, tree: CohortTree) -> Iterator[_Value]:
    root, nominal = tree.root, model.quota.nominal(tree)
    cluster_queue, tags = (None, (tag('cohort', root.name),)) if root.is_cohort else (root.name, ())
    for key, idle in model.quota.idle(tree).items():
        yield derived.IDLE_QUOTA, (cluster_queue, tags, *key), idle / MILLI
        yield derived.NOMINAL_QUOTA, (cluster_queue, tags, *key), nominal[key] / MILLI


def _topology_values(model: AdmissionModel) -> Iterator[_Value]:
    for capacity in flavor_capacities(model.placement):
        for resource in capacity.resources if capacity.complete else ():
            flavor = capacity.flavor
            yield derived.TOPOLOGY_FREE, (None, (), resource, flavor), capacity.root.free[resource] / MILLI
            for level in capacity.levels:
                labels = None, (tag('kueue_topology_level', level),), resource, flavor
                yield derived.TOPOLOGY_LARGEST_FREE, labels, capacity.largest_free(level, resource) / MILLI


def _cohorts_problem(refusal: str) -> Problem:
    return Problem(
        f'Quota figures that depend on Cohorts are withheld, because Cohorts cannot be read. {refusal}',
        'Grant list on cohorts.kueue.x-k8s.io, as the roles in assets/deploy do.',
    )
