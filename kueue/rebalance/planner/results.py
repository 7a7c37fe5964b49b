"""The planner's output, and the record of how much of it a run has carried out."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.detailed_pods import DetailedPod
from ...model.load import Load
from .impact import EvictionImpact


class PlannedEviction(NamedTuple):
    """One pod to evict. Its replacement is expected on `destination`, provided that `nodes_to_taint` are tainted."""

    pod: DetailedPod
    usage: Load
    impact: EvictionImpact
    destination: str
    nodes_to_taint: frozenset[str]
    reason: str


class SkippedPod(NamedTuple):
    """A pod that stays on a hot node, and why."""

    pod: DetailedPod
    reason: str


class NodePlan(NamedTuple):
    """The plan for one hot node. Each prediction counts on the evictions before it, so their order matters."""

    name: str
    before: Load
    after: Load
    target_reached: bool
    evictions: list[PlannedEviction]
    skipped: list[SkippedPod]


@dataclass
class RunProgress:
    """How far a run has got. The planner takes it into account when the run has to plan again."""

    evicted: list[PlannedEviction] = field(default_factory=list)
    # These got no clear answer and may have happened, so they count against every limit.
    unconfirmed: list[PlannedEviction] = field(default_factory=list)
    landed_on: dict[str, str] = field(default_factory=dict)  # The replacement's node, by the evicted pod's UID.
    # Why no more is to be tried, by pod UID, by namespace, by node name, and for the whole run.
    refused_pods: dict[str, str] = field(default_factory=dict)
    refused_namespaces: dict[str, str] = field(default_factory=dict)
    abandoned_nodes: dict[str, str] = field(default_factory=dict)
    stop_reason: str | None = None

    @property
    def counted(self) -> list[PlannedEviction]:
        return self.evicted + self.unconfirmed

    def destination_of(self, eviction: PlannedEviction) -> str:
        """Where the replacement went if that is known, and otherwise where it is expected."""
        return self.landed_on.get(eviction.pod.uid, eviction.destination)
