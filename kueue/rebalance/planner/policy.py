"""What the user asks of the rebalancer."""

from dataclasses import dataclass

from ...model.load import Load
from ...model.selectors import Selector
from ...problem import Problem

_THRESHOLD, _TARGET = Load(80, 80), Load(70, 70)


@dataclass(frozen=True)
class Policy:
    """Thresholds in percent, limits, and the protections that are lifted. Every default is the cautious one.

    Times are in seconds. The fields have the names of their flags, where docs/rebalancing.md explains them.
    """

    threshold: Load = _THRESHOLD
    target: Load = _TARGET
    node_selector: Selector = ()
    max_per_node: int = 5
    max_per_run: int = 20
    max_per_owner: int = 1
    cooldown: float = 1800
    settle: float = 600  # This covers a pod's shutdown, and the five minutes that it stays in its node's average.
    wait: float = 300
    predict: bool = True
    taint: bool = True
    excluded_namespaces: frozenset[str] = frozenset()
    owner_kinds: frozenset[str] = frozenset()
    evict_local_storage_pods: bool = False
    evict_pvc_pods: bool = False
    evict_gang_pods: bool = False
    evict_last_attempts: bool = False
    evict_last_replicas: bool = False
    evict_requeued_pods: bool = False
    evict_time_limited_pods: bool = False
    ignore_do_not_disrupt_durations: bool = False
    assume_nonzero_exit: bool = False

    def __post_init__(self) -> None:
        for name, threshold, target in zip(Load._fields, self.threshold, self.target, strict=True):
            if target > threshold:
                raise Problem(
                    f'--{name}-target ({target:g}) is above --{name}-threshold ({threshold:g})',
                    'Evictions start at the threshold and stop at the target, so make the target the lower one.',
                )

    def is_hot(self, load: Load) -> bool:
        return load.cpu >= self.threshold.cpu or load.memory >= self.threshold.memory
