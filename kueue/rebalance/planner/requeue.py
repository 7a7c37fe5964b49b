"""Whether Kueue would admit a pod's replacement without delay, where each pod is a Workload of its own.

That is how Kueue manages a Deployment. The evicted pod's Workload ends and gives up its quota, and the replacement
joins the back of the queue.
"""

from collections.abc import Hashable
from functools import cached_property

from ...analysis.admission.model import AdmissionModel
from ...model.workload import Workload
from ...state.view import ClusterView


class RequeueCheck:
    """Puts the question to the admission model. Each answer assumes that no other replacement is still waiting."""

    def __init__(self, view: ClusterView) -> None:
        self._view = view
        self._answers: dict[Hashable, str | None] = {}

    def obstacle(self, workload: Workload) -> str | None:
        """Why the replacement of the Workload's pod may have to wait or move to other nodes, or None."""
        shape = (workload.namespace, workload.local_queue, workload.priority, workload.pod_sets, workload.amounts)
        if shape not in self._answers:
            self._answers[shape] = self._obstacle(workload)
        return self._answers[shape]

    @cached_property
    def _model(self) -> AdmissionModel:
        return AdmissionModel(self._view)

    def _obstacle(self, workload: Workload) -> str | None:
        view, name = self._view, workload.cluster_queue or ''
        if not (queue := view.queues.cluster_queues.get(name)):
            # Nothing then tells which queues share quota, so a job that waits anywhere could be ahead.
            reason = 'its replacement may have to queue behind other jobs, and the role may not list ClusterQueues'
            return reason if view.queued_counts() else None
        model, priority = self._model, workload.priority or 0
        demand = model.demand(model.request_of(workload))
        state = model.state(name)
        held = state.grant_of(workload)
        if demand is None or held is None or demand.cluster_queue != name:
            return f'ClusterQueue {name} would not admit its replacement'
        if queue.admission_checks:
            return f'its replacement would wait for the admission checks of ClusterQueue {name}'

        def is_ahead(other: Workload) -> bool:
            return queue.orders_by_usage or (other.priority or 0) >= priority

        ahead = [other for other in view.queued(name) if is_ahead(other)]
        behind_others = f'its replacement would queue behind other jobs in ClusterQueue {name}'
        if ahead and queue.strict_fifo:
            return behind_others
        # The replacement is made while the evicted pod still holds its quota, and takes spare quota if there is any.
        granted = state.admit(demand, priority, view.now)
        if granted is None:
            state.release(held)
            if not state.fits(demand):
                return f'ClusterQueue {name} has no quota to admit its replacement'
            tree = model.quota.tree_of(name)
            neighbours = [other for other in (tree.cluster_queues if tree else ()) if other != name]
            for rival in (*ahead, *(queued for other in neighbours for queued in view.queued(other))):
                if rival_demand := model.demand(model.request_of(rival)):
                    state.admit(rival_demand, rival.priority or 0, view.now)
            granted = state.admit(demand, priority, view.now)
        if granted is None:
            return behind_others
        if granted.flavors != held.flavors:
            return 'Kueue would give its replacement another flavor, and so other nodes'
        return None
