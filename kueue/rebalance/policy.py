"""What the user asks for. Every default is the cautious one."""

from dataclasses import dataclass
from typing import NamedTuple

from ..problem import Problem


class Load(NamedTuple):
    """Of a node, in percent of its capacity. Of a pod, in cores and bytes."""

    cpu: float
    memory: float


NAMES = ('CPU', 'memory')
_THRESHOLD, _TARGET = Load(80, 80), Load(70, 70)


@dataclass(frozen=True)
class Policy:
    threshold: Load = _THRESHOLD
    target: Load = _TARGET
    max_per_node: int = 5
    max_per_run: int = 20
    cooldown: float = 1800
    settle: float = 600  # a pod's shutdown, then the five minutes for which it stays in the node's average
    excluded_namespaces: frozenset[str] = frozenset()
    owner_kinds: frozenset[str] = frozenset()
    evict_local_storage_pods: bool = False
    evict_pvc_pods: bool = False
    evict_gang_pods: bool = False
    evict_last_attempts: bool = False

    def __post_init__(self) -> None:
        for name, threshold, target in zip(Load._fields, self.threshold, self.target, strict=True):
            if target > threshold:
                raise Problem(
                    f'--{name}-target ({target:g}) is above --{name}-threshold ({threshold:g})',
                    'Evictions start at the threshold and stop at the target, so make the target the lower one.',
                )

    def is_hot(self, load: Load) -> bool:
        return load.cpu >= self.threshold.cpu or load.memory >= self.threshold.memory
