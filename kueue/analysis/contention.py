"""Tells which unevaluated jobs wait for quota, although each of them fits when taken alone.

On a busy cluster quota is free only for moments, and in each such moment many parked jobs fit it.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from ..model.workload import Workload
from .admission.demand import Demand
from .admission.model import AdmissionModel
from .admission.obstacles import Obstacle
from .admission.verdict import AdmissionRequest
from .quota.tree import CohortTree

# More jobs than this fit side by side only when Kueue is far behind, and then they do just wait to be evaluated.
_MOST_ADMISSIONS = 200
# Kueue takes a job from every queue in each of its cycles, so a job that fits has its turn well within this time.
_LONGEST_TURN_SECONDS = 10


class Candidate(NamedTuple):
    """A waiting job that fits now."""

    uid: str
    request: AdmissionRequest


class Contention:
    """What happens to the fitting jobs of one cohort tree. `lines` has those of each of its queues, in order."""

    def __init__(self, model: AdmissionModel, tree: CohortTree, lines: Sequence[Sequence[Candidate]]) -> None:
        self.outrun = _outrun_jobs(model, tree, lines)  # By UID, what a job runs into once those before it are in.
        holding = (job for name in tree.cluster_queues for job in model.view.holding(name))
        self._last_reservation = max((job.reserved_at or 0 for job in holding), default=0)

    def was_passed_over(self, job: Workload) -> bool:
        """Tell whether Kueue went on admitting others while this job waited, which shows that it did not fit then."""
        return self._last_reservation - (job.state_since or job.created_at) > _LONGEST_TURN_SECONDS


def _outrun_jobs(model: AdmissionModel, tree: CohortTree, lines: Sequence[Sequence[Candidate]]) -> dict[str, Obstacle]:
    """Admit the jobs in turn, and return the obstacle of each one for which too little is left.

    As in Kueue, each cycle takes one job from every queue. No job is preempted, so free quota only shrinks, and a
    demand that has failed once fails for good.
    """
    state, admitted = model.state(tree.cluster_queues[0]), 0
    failed: dict[Demand, Obstacle | None] = {}
    outrun = {}
    for cycle in zip_longest(*lines):
        for uid, request in sorted(filter(None, cycle), key=lambda each: -each.request.priority):
            if (demand := model.demand(request)) is None:
                continue
            if demand not in failed and admitted < _MOST_ADMISSIONS:
                if state.admit(demand, request.priority, model.view.now):
                    admitted += 1
                else:
                    failed[demand] = model.judge(request, preempt=False, state=state).obstacle
            if obstacle := failed.get(demand):
                outrun[uid] = obstacle
    return outrun
