"""Finds the jobs that fit when taken alone, but for which nothing is left once Kueue has tried the jobs before them."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from .admission.demand import Demand
from .admission.model import AdmissionModel
from .admission.obstacles import Obstacle
from .admission.verdict import AdmissionRequest

# More jobs than this fit side by side only when Kueue is far behind, and then they do just wait to be evaluated.
_MOST_ADMISSIONS = 200


class Candidate(NamedTuple):
    """A waiting job that fits now."""

    uid: str
    request: AdmissionRequest


def outrun_jobs(model: AdmissionModel, cluster_queue: str, lines: Sequence[Sequence[Candidate]]) -> dict[str, Obstacle]:
    """Return what each loser runs into, by UID. `lines` are those of all queues in the tree of `cluster_queue`.

    As in Kueue, each cycle takes one job from every queue. No job is preempted, so free quota only shrinks, and a
    demand that has failed once fails for good.
    """
    state, admitted = model.state(cluster_queue), 0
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
