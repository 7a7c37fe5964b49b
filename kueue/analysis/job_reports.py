"""How a job appears in the reports of `why`, `jobs` and `queues`. Field names are the keys of their JSON."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..model.amounts import Amounts, without_flavors
from ..model.causes import Cause
from ..model.workload import Workload
from .forecast import Estimate, NoEstimate
from .reported import ReportedAmount, reported_amounts


@dataclass(frozen=True)
class OwnerReport:
    """The job that a Workload stands for."""

    kind: str
    name: str


@dataclass(frozen=True)
class JobIdentity:
    """What every report says about a job. `resources` are those that it holds, or else those that it asks for."""

    namespace: str
    workload: str
    owner: OwnerReport | None
    local_queue: str | None
    priority: int | None
    resources: list[ReportedAmount]

    @property
    def short_name(self) -> str:
        """A name that `why` takes."""
        return f'{self.namespace}/{self.owner.name if self.owner else self.workload}'


@dataclass(frozen=True)
class WaitingJobReport(JobIdentity):
    """A waiting job in its queue. It has either an `estimate` or a `no_estimate_reason`."""

    position: int | None
    cause: Cause
    waited_seconds: int
    estimate: Estimate | None
    no_estimate_reason: NoEstimate | None


def identity_of(workload: Workload, amounts: Amounts | None = None) -> JobIdentity:
    """Identify a job. `amounts` replaces its own, which a parked twin lacks."""
    owner = workload.owner
    return JobIdentity(
        workload.namespace,
        workload.name,
        OwnerReport(owner.kind, owner.name) if owner else None,
        workload.local_queue,
        workload.priority,
        reported_amounts(workload.amounts if amounts is None else amounts),
    )


def total_of(amounts: Iterable[Amounts]) -> list[ReportedAmount]:
    """Add up what several jobs ask for or hold, whatever the flavor."""
    return reported_amounts(without_flavors(amount for each in amounts for amount in each))


def seconds_since(time: float | None, now: float) -> int | None:
    """Return a duration for a report. Clocks differ a little, so it is never negative."""
    return None if time is None else max(round(now - time), 0)
