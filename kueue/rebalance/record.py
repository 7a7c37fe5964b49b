"""What one run found and did."""

from dataclasses import dataclass, field

from ..problem import Problem
from .planner.results import NodePlan
from .replacements import Replacement


@dataclass
class RunRecord:
    """It is filled in as the run goes, so that a run that fails midway still reports what it did.

    After an applied run, the evictions in `hot_nodes` are those that happened.
    """

    applied: bool
    measured_nodes: int = 0
    ignored_nodes: dict[str, str] = field(default_factory=dict)  # Why each has no load, by name.
    hot_nodes: list[NodePlan] = field(default_factory=list)
    replacements: dict[str, Replacement] = field(default_factory=dict)  # By the evicted pod's UID.
    warnings: list[str] = field(default_factory=list)
    problem: Problem | None = None

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
