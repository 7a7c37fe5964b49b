"""The admission model's front door: verdicts on jobs, and states in which to play admissions forward."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from ...model.amounts import summed
from ...model.pod_sets import PodSet
from ...model.queues import ClusterQueue, QueueKind, QuotaKey, ResourceGroup
from ...model.selectors import matches
from ...model.workload import Workload
from ...state.view import ClusterView
from ..order import effective_priority, queued_at
from ..quota.figures import ClusterQuota
from ..quota.tree import CohortTree
from ..quota.usage import QuotaUsage
from ..topology.placement import ClusterPlacement
from .assignment import Assignment, settled_assignment
from .charges import KnownCharges
from .demand import Demand
from .holdings import Holdings, RunningJobs
from .matching import admission_checks, has_topology
from .obstacles import (
    CohortCycle,
    NamespaceNotSelected,
    Obstacle,
    QueueInactive,
    QueueNotFound,
    QueueStopped,
    ResourceNotCovered,
)
from .shape import GroupRequest, JobShape
from .shortage import Shortages
from .state import AdmissionState
from .verdict import AdmissionRequest, AssignedPodSet, MissingInput, Start, Verdict, Victim
from .victims import Preemptor

_ShapeKey = tuple[tuple[ResourceGroup, ...], tuple[PodSet, ...], frozenset[str]]
_NAMESPACE_NAME = 'kubernetes.io/metadata.name'  # Every namespace has this label, so it needs no reading.


class AdmissionModel:
    """What Kueue would do in one view. It works things out when first asked, and belongs to the view's thread."""

    def __init__(self, view: ClusterView) -> None:
        self.view = view
        self.quota = ClusterQuota(view)
        self.placement = ClusterPlacement(view, self.quota)
        self._queues = view.queues
        self._holdings: dict[CohortTree, Holdings] = {}
        self._shortages: dict[CohortTree, Shortages] = {}
        self._shapes: dict[_ShapeKey, JobShape] = self._queues.memo.get(JobShape, dict)
        self._demands: dict[tuple[str, JobShape], Demand] = self._queues.memo.get(Demand, dict)
        # Unless nodes have a say, what could ever fit depends on the queues alone, and holds for later views too.
        self._could_ever_fit: dict[Demand, bool] = {} if view.nodes else self._queues.memo.get('could ever fit', dict)
        self._sees_all_holders: dict[CohortTree, bool] = {}
        self._unpriced: set[PodSet] = set()

    def request_of(self, workload: Workload, ruled_out: frozenset[str] = frozenset()) -> AdmissionRequest:
        """The request of a Workload that exists."""
        return AdmissionRequest(
            workload.namespace,
            workload.local_queue or '',
            workload.pod_sets,
            effective_priority(workload),
            self.view.cluster_queue_of(workload),
            queued_at(workload),
            ruled_out,
        )

    def new_request(
        self, namespace: str, local_queue: str, pod_sets: tuple[PodSet, ...], priority: int = 0
    ) -> AdmissionRequest:
        """The request of a job that Kueue has not seen. The first call looks through all Workloads for its charges."""
        priced = tuple(self._known_charges.applied_to(namespace, pod_set) for pod_set in pod_sets)
        self._unpriced.update(filter(self._known_charges.are_unknown_for, priced))
        return AdmissionRequest(namespace, local_queue, priced, priority)

    def judge(self, request: AdmissionRequest, preempt: bool = True, state: AdmissionState | None = None) -> Verdict:
        """Say what Kueue would do with the job at the head of its queue, in the view or in a `state` of its tree.

        Without `preempt` it looks for no victims, which is much cheaper.
        """
        name = self._cluster_queue_of(request)
        demand = self._demand(request)
        if demand is None:
            if (QueueKind.CLUSTER_QUEUES if name else QueueKind.LOCAL_QUEUES) in self._queues.unread:
                return Verdict(Start.LATER, name, missing=(MissingInput.QUEUES,))
            return Verdict(Start.NEVER, name, QueueNotFound(request.namespace, request.local_queue, name))

        missing = tuple(self._missing_inputs(request, demand))
        if obstacle := self._lasting_obstacle(request, demand):
            if isinstance(obstacle, ResourceNotCovered) and MissingInput.CHARGES in missing:
                return Verdict(Start.LATER, name, missing=missing)  # Kueue may charge something that is covered.
            return Verdict(Start.NEVER, name, obstacle)

        holdings = state.holdings if state else self._holdings_of(demand.tree)
        since = self.view.now if request.queued_at is None else request.queued_at
        preemptor = Preemptor(demand, request.priority, since) if preempt and demand.may_preempt else None
        pause = self._pause(request, demand.queue)
        assignment = None if pause else settled_assignment(holdings, demand, preemptor)
        if assignment is None and not self._fits_if_empty(demand):
            obstacle = self._shortages_of(demand.tree).obstacle(demand, even_if_empty=True)
            return Verdict(Start.NEVER, name, obstacle, missing=missing)
        if pause:
            return Verdict(Start.LATER, name, pause)

        seeks_victims = preemptor is not None and (assignment is None or bool(assignment.targets))
        if self._depends_on_cohorts(demand, assignment, seeks_victims):
            missing += (MissingInput.COHORTS,)
        if self._depends_on_unseen_jobs(demand, seeks_victims):
            missing += (MissingInput.OTHER_WORKLOADS,)
        if assignment is None:
            shortages = Shortages(demand.tree, self.quota, holdings) if state else self._shortages_of(demand.tree)
            return Verdict(
                Start.LATER, name, shortages.obstacle(demand, even_if_empty=False, preemptor=preemptor), missing=missing
            )
        return _admitted(demand, assignment, holdings, missing)

    def plainly_waits_for_quota(self, request: AdmissionRequest) -> bool:
        """Whether `judge` without preemption would surely say LATER because quota is in use. False means "ask it".

        That is the lot of most waiting jobs, and this finds it out at a fraction of the cost.
        """
        name = self._cluster_queue_of(request) or ''
        if (tree := self.quota.tree_of(name)) is None or tree.cycle:
            return False
        queue = self._queues.cluster_queues[name]
        shape = self._shape(request, queue)
        if shape.obstacle or shape.is_placed or len(shape.pod_set_groups) > 1 or self._pause(request, queue):
            return False
        if queue.namespace_selector and self._selects_namespace(queue, request.namespace) is False:
            return False
        available, most = self.quota.reach(tree, name)
        asked = shape.requested_at(shape.smallest)
        return not _all_within(asked, available) and _all_within(asked, most)

    def demand(self, request: AdmissionRequest) -> Demand | None:
        """The job's demand, for an `AdmissionState`. It is None unless the job only waits for others to end."""
        demand = self._demand(request)
        if demand is None or self._lasting_obstacle(request, demand) or self._pause(request, demand.queue):
            return None
        return demand if self._fits_if_empty(demand) else None

    def state(self, cluster_queue: str) -> AdmissionState:
        """A new state of the tree that the ClusterQueue is in. Raises KeyError for an unknown queue."""
        tree = self.quota.tree_of(cluster_queue)
        if tree is None:
            raise KeyError(cluster_queue)
        return AdmissionState(tree, self._holdings_of(tree).copy())

    def _cluster_queue_of(self, request: AdmissionRequest) -> str | None:
        return request.cluster_queue or self.view.route(request.namespace, request.local_queue)

    def _shape(self, request: AdmissionRequest, queue: ClusterQueue) -> JobShape:
        key = queue.resource_groups, request.pod_sets, request.ruled_out
        return self._shapes.get(key) or self._shapes.setdefault(key, JobShape(self._queues, *key))

    def _demand(self, request: AdmissionRequest) -> Demand | None:
        name = self._cluster_queue_of(request) or ''
        if (tree := self.quota.tree_of(name)) is None:
            return None
        key = name, self._shape(request, self._queues.cluster_queues[name])
        return self._demands.get(key) or self._demands.setdefault(key, Demand(self._queues, tree, *key))

    def _lasting_obstacle(self, request: AdmissionRequest, demand: Demand) -> Obstacle | None:
        """What keeps the job out whatever is free, until someone changes the job or the queues."""
        queue, flavors = demand.queue, self._queues.flavors
        if demand.tree.cycle:
            return CohortCycle(demand.tree.cycle)
        if queue.inactive and QueueKind.FLAVORS not in self._queues.unread and not flavors.keys() >= set(queue.flavors):
            return QueueInactive(queue.name, queue.inactive)
        if self._selects_namespace(queue, request.namespace) is False:
            return NamespaceNotSelected(request.namespace, queue.name)
        return demand.shape.obstacle

    def _pause(self, request: AdmissionRequest, queue: ClusterQueue) -> Obstacle | None:
        """What keeps the job's queues from admitting anything for the time being."""
        local_queue = self._queues.local_queues.get((request.namespace, request.local_queue))
        if local_queue and local_queue.stop_policy:
            return QueueStopped(local_queue.name, True, local_queue.stop_policy)
        if queue.stop_policy:
            return QueueStopped(queue.name, False, queue.stop_policy)
        return QueueInactive(queue.name, queue.inactive) if queue.inactive else None

    def _selects_namespace(self, queue: ClusterQueue, name: str) -> bool | None:
        """Return None if that depends on labels that were not read."""
        if namespace := self._queues.namespaces.get(name):
            return matches(queue.namespace_selector, {_NAMESPACE_NAME: name, **namespace.labels})
        on_name = tuple(term for term in queue.namespace_selector if term.key == _NAMESPACE_NAME)
        if not matches(on_name, {_NAMESPACE_NAME: name}):
            return False
        return True if on_name == queue.namespace_selector else None

    def _fits_if_empty(self, demand: Demand) -> bool:
        if demand not in self._could_ever_fit:
            empty = self._holdings_of(demand.tree).emptied(self.quota.bounds(demand.tree).best_empty)
            self._could_ever_fit[demand] = AdmissionState(demand.tree, empty).fits(demand)
        return self._could_ever_fit[demand]

    def _missing_inputs(self, request: AdmissionRequest, demand: Demand) -> Iterator[MissingInput]:
        queues = self._queues
        if not demand.flavors <= queues.flavors.keys():
            yield MissingInput.FLAVORS
        if placing := [queues.flavors[flavor] for flavor in demand.flavors if has_topology(flavor, queues)]:
            if any(flavor.topology not in queues.topologies for flavor in placing):
                yield MissingInput.TOPOLOGIES
            elif self.view.nodes is None:
                yield MissingInput.NODES
            elif any(rule.name not in queues.admission_checks for rule in demand.queue.admission_checks):
                yield MissingInput.ADMISSION_CHECKS
        if self._selects_namespace(demand.queue, request.namespace) is None:
            yield MissingInput.NAMESPACE_LABELS
        if any(p.charged is None and (p.claims or p in self._unpriced) for p in request.pod_sets):
            yield MissingInput.CHARGES
        if demand.queue.unknown_settings:
            yield MissingInput.QUEUE_SETTING

    def _depends_on_cohorts(self, demand: Demand, assignment: Assignment | None, seeks_victims: bool) -> bool:
        """Whether Cohorts were not read, and the answer is not the same for everything that they could say."""
        if self.quota.is_exact(demand.tree):
            return False
        if seeks_victims:
            return True
        worst, best, _ = self.quota.bounds(demand.tree)
        if assignment:
            return assignment.counts != demand.full or not worst.fits(assignment.charges)
        return self._fits_with(demand, best)

    def _fits_with(self, demand: Demand, usage: QuotaUsage) -> bool:
        holdings = Holdings(usage, self.placement, self._holdings_of(demand.tree).running)
        return AdmissionState(demand.tree, holdings).fits(demand)

    def _depends_on_unseen_jobs(self, demand: Demand, seeks_victims: bool) -> bool:
        if self.view.sees_all_workloads:
            return False
        if demand.is_placed and self.view.nodes and not self.placement.is_complete:
            return True
        if seeks_victims and demand.tree not in self._sees_all_holders:
            self._sees_all_holders[demand.tree] = all(map(self.quota.sees_all_holders, demand.tree.cluster_queues))
        return seeks_victims and not self._sees_all_holders[demand.tree]

    def _holdings_of(self, tree: CohortTree) -> Holdings:
        if tree not in self._holdings:
            self._holdings[tree] = Holdings(self.quota.usage(tree), self.placement, RunningJobs(tree, self.placement))
        return self._holdings[tree]

    def _shortages_of(self, tree: CohortTree) -> Shortages:
        if tree not in self._shortages:
            self._shortages[tree] = Shortages(tree, self.quota, self._holdings_of(tree))
        return self._shortages[tree]

    @cached_property
    def _known_charges(self) -> KnownCharges:
        return KnownCharges(self.view.workloads())


def _all_within(asked: tuple[GroupRequest, ...], limits: Mapping[QuotaKey, int]) -> bool:
    """Whether each request has a flavor in which all of its amounts are within the limits."""
    return all(
        any(all(n <= limits.get((resource, flavor), 0) for resource, n in amounts.items()) for flavor in flavors)
        for _, amounts, flavors, _ in asked
    )


def _admitted(demand: Demand, assignment: Assignment, holdings: Holdings, missing: tuple[MissingInput, ...]) -> Verdict:
    if assignment.targets:
        holdings = holdings.copy()
        for target in assignment.targets:
            holdings.release(target.grant)
    used = holdings.quota.used
    return Verdict(
        Start.AFTER_PREEMPTION if assignment.targets else Start.NOW,
        demand.cluster_queue,
        pod_sets=tuple(_assigned_pod_sets(demand, assignment, holdings)),
        borrowed=summed((*a.key, min(amount, used[a] + amount - a.pool)) for a, amount in assignment.charges),
        victims=tuple(Victim(g.workload, g.cluster_queue, reason) for g, reason in assignment.targets if g.workload),
        admission_checks=admission_checks(demand.queue, {option.flavor for option in assignment.options}),
        missing=missing,
    )


def _assigned_pod_sets(demand: Demand, assignment: Assignment, holdings: Holdings) -> Iterator[AssignedPodSet]:
    flavors = {
        (position, resource): option.flavor
        for need, option in zip(demand.needs(assignment.counts), assignment.options, strict=True)
        for position in need.pod_sets
        for resource in need.resources
    }
    placements = zip(assignment.placement_needs, holdings.place(assignment.placement_needs), strict=False)
    domains = {position: placement.domain for need, placement in placements if placement for position in need.pod_sets}
    for position, (pod_set, pods) in enumerate(zip(demand.shape.pod_sets, assignment.counts, strict=True)):
        amounts = summed(
            (r, flavors[position, r], amount) for r, amount in demand.shape.charged(position, pods).items()
        )
        yield AssignedPodSet(pod_set.name, pods, pod_set.needed, amounts, domains.get(position))
