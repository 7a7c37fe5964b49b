"""One run of the rebalancer: take a snapshot, plan, and apply the plan if asked to."""

from dataclasses import dataclass, replace
from http import HTTPStatus

from ..kube.client import Client
from ..kube.errors import ApiError
from ..problem import Problem
from ..text import some
from .apply import Applier
from .history import DEFAULT_CONFIGMAP, EvictionHistory
from .planner.plan import plan
from .planner.policy import Policy
from .planner.snapshot import STEERING_TAINT, Snapshot
from .read import LoadSource, SnapshotReader
from .record import RunRecord
from .taints import SteeringTaints, may_taint


@dataclass(frozen=True)
class Rebalancer:
    """Runs as often as it is asked to. All that it remembers between runs is in the ConfigMap."""

    client: Client
    source: LoadSource
    policy: Policy
    configmap: str = DEFAULT_CONFIGMAP

    def run(self, apply: bool) -> RunRecord:
        """A failure is returned in the outcome, together with whatever was done before it."""
        outcome = RunRecord(apply)
        reader = SnapshotReader(self.client, self.source, self.policy, outcome)
        try:
            snapshot = reader.read_nodes()
            taints = SteeringTaints(self.client, snapshot.nodes.values())
            # This comes before the load is read, so that a crash's taints go even while that fails.
            self._remove_taints(taints, outcome)
            try:
                self._relieve(reader.add_node_loads(snapshot), reader, taints, outcome)
            finally:
                self._remove_taints(taints, outcome)
        except Problem as problem:
            is_forbidden = isinstance(problem, ApiError) and problem.code == HTTPStatus.FORBIDDEN
            remedy = 'Grant the roles in assets/rebalance/rbac.yaml.' if is_forbidden else problem.remedy
            outcome.problem = Problem(problem.cause, remedy)
        return outcome

    def _relieve(self, snapshot: Snapshot, reader: SnapshotReader, taints: SteeringTaints, outcome: RunRecord) -> None:
        client, policy = self.client, self.policy
        if not snapshot.hot_nodes(policy):
            return
        history = EvictionHistory(client, self.configmap)
        steers = policy.taint and policy.predict and may_taint(client)
        snapshot = replace(reader.add_pods(snapshot), history=history.evictions, may_taint=steers)
        if outcome.applied:
            Applier(client, snapshot, policy, history, taints, reader.read_budgets, outcome).apply()
        else:
            outcome.hot_nodes = plan(snapshot, policy)

    @staticmethod
    def _remove_taints(taints: SteeringTaints, outcome: RunRecord) -> None:
        """Removes the steering taints. A dry run only points them out."""
        failure = taints.remove_all() if outcome.applied else None
        if taints.tainted:
            outcome.warn(
                f'The taint {STEERING_TAINT.key} is still on {some(taints.tainted)}. '
                + (f'{failure.cause} ' if failure else '')
                + f'A run with --apply removes it, and so does `kubectl taint nodes NAME {STEERING_TAINT.key}-`.'
            )
