"""Records of what limits an eviction (budgets, volumes and Jobs), and of evictions that the rebalancer has made."""

from enum import StrEnum
from typing import NamedTuple

from .detailed_pods import Controller
from .selectors import Alternatives, Selector


class DisruptionBudget(NamedTuple):
    """A PodDisruptionBudget. One whose status is out of date allows nothing."""

    namespace: str
    name: str
    selector: Selector
    allowed: int


class Volume(NamedTuple):
    """A PersistentVolume, known by the namespace and name of its claim."""

    claim: tuple[str, str]
    nodes: Alternatives
    one_node_at_a_time: bool


class FailureAction(StrEnum):
    """The worst that a Job's podFailurePolicy could do about an evicted pod."""

    IGNORE = 'Ignore'
    COUNT = 'Count'
    FAIL = 'Fail'  # The Job, or the pod's index.


class BatchJob(NamedTuple):
    """A Job of the batch API."""

    uid: str
    name: str
    controller: Controller | None
    has_queue: bool
    parallelism: int
    on_eviction: FailureAction
    waits_for_exit: bool  # It replaces a deleted pod only once that has stopped.
    failed_pods: int
    retries_left: int
    retries_per_index: int | None
    replaces_pods: bool
    deadline: int | None


class RebalancerEviction(NamedTuple):
    """An eviction, as the rebalancer's Event tells it. `message` is one or more whole sentences."""

    at: float
    pod: str
    node: str | None
    message: str
