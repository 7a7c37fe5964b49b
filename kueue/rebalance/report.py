"""The report of a run, as `--json` prints it. The names of the fields are the JSON keys."""

from dataclasses import dataclass

from ..model.load import Load
from .planner.results import PlannedEviction
from .record import RunRecord
from .replacements import Replacement


@dataclass(frozen=True)
class HotNodeReport:
    """A node at a threshold, with its load in percent before the evictions and as expected after them."""

    node: str
    before: Load
    after: Load
    target_reached: bool


@dataclass(frozen=True)
class IgnoredNodeReport:
    """A node that has no load that can be trusted."""

    node: str
    reason: str


@dataclass(frozen=True)
class PodReport:
    """A pod on a hot node, and why it stays or goes."""

    namespace: str
    pod: str
    node: str
    reason: str


@dataclass(frozen=True)
class EvictionReport(PodReport):
    """A pod that goes. `fits_on` is the node predicted for its replacement. A dry run has no `replacement`."""

    fits_on: str
    cpu_cores: float
    memory_bytes: int
    gpu_seconds: int
    replacement: Replacement | None


@dataclass(frozen=True)
class RebalanceReport:
    """One run. `tainted_nodes` are those that were, or would be, tainted for a time to steer the replacements."""

    applied: bool
    error: str | None
    hot_nodes: list[HotNodeReport]
    ignored_nodes: list[IgnoredNodeReport]
    evictions: list[EvictionReport]
    skipped: list[PodReport]
    measured_nodes: int
    tainted_nodes: list[str]
    warnings: list[str]


def build_report(outcome: RunRecord) -> RebalanceReport:
    nodes = outcome.hot_nodes
    evictions = [eviction for node in nodes for eviction in node.evictions]
    return RebalanceReport(
        applied=outcome.applied,
        error=str(outcome.problem) if outcome.problem else None,
        hot_nodes=[HotNodeReport(n.name, _rounded(n.before), _rounded(n.after), n.target_reached) for n in nodes],
        ignored_nodes=[IgnoredNodeReport(name, reason) for name, reason in outcome.ignored_nodes.items()],
        evictions=[_report_eviction(each, outcome.replacements.get(each.pod.uid)) for each in evictions],
        skipped=[PodReport(pod.namespace, pod.name, pod.node, reason) for n in nodes for pod, reason in n.skipped],
        measured_nodes=outcome.measured_nodes,
        tainted_nodes=sorted({name for eviction in evictions for name in eviction.nodes_to_taint}),
        warnings=outcome.warnings,
    )


def _report_eviction(eviction: PlannedEviction, replacement: Replacement | None) -> EvictionReport:
    return EvictionReport(
        namespace=eviction.pod.namespace,
        pod=eviction.pod.name,
        node=eviction.pod.node,
        reason=eviction.reason,
        fits_on=eviction.destination,
        cpu_cores=round(eviction.usage.cpu, 3),
        memory_bytes=round(eviction.usage.memory),
        gpu_seconds=round(eviction.impact.gpu_seconds),
        replacement=replacement,
    )


def _rounded(load: Load) -> Load:
    return Load(round(load.cpu, 2), round(load.memory, 2))
