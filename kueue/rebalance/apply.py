"""Carries out a plan, one eviction at a time.

Each replacement is awaited before the next pod is evicted. That keeps the cluster in the state that the next prediction
assumed, and it means that a wrong prediction costs one eviction and not a whole run of them.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..kube.client import Client
from ..kube.errors import ApiError
from ..model.disruption import DisruptionBudget
from ..problem import Problem
from .evict import NO_CLEAR_ANSWER, Answer, EvictionReply, evict, may_have_happened, record_event
from .history import EvictionHistory
from .planner.plan import plan
from .planner.policy import Policy
from .planner.results import PlannedEviction, RunProgress
from .planner.snapshot import PastEviction, Snapshot
from .recheck import recheck
from .record import RunRecord
from .replacements import Replacement, ReplacementState, await_replacement, read_siblings
from .taints import SteeringTaints

_MOST_REFUSALS_PER_NODE = 5
_MOST_REFUSALS_PER_RUN = 30  # Each refusal costs a new plan, which takes a second on the largest clusters.


class _Awaited(NamedTuple):
    """An eviction whose replacement is still to be found, with the UIDs of its owner's pods from before it."""

    eviction: PlannedEviction
    known: set[str]
    deadline: float


class Applier:
    """Applies one run's plan, and plans again whenever the cluster answers otherwise than the plan assumed.

    The caller removes the taints afterwards, whatever happens here.
    """

    def __init__(
        self,
        client: Client,
        snapshot: Snapshot,
        policy: Policy,
        history: EvictionHistory,
        taints: SteeringTaints,
        read_budgets: Callable[[], Sequence[DisruptionBudget]],
        outcome: RunRecord,
    ) -> None:
        self._client, self._snapshot, self._policy, self._outcome = client, snapshot, policy, outcome
        self._history, self._taints, self._read_budgets = history, taints, read_budgets
        self._progress = RunProgress()
        self._requested_at: dict[str, float] = {}
        self._refusals: Counter[str] = Counter()
        self._first_error: ApiError | None = None
        self._awaited: list[_Awaited] = []
        self._waits_for_each = True
        self._deadline = client.monotonic() + policy.wait

    def apply(self) -> None:
        try:
            while not self._follow_plan():
                pass
            self._find_replacements()
        except Problem:
            self._progress.stop_reason = 'the run stopped early'
            self._outcome.hot_nodes = plan(self._snapshot, self._policy, self._progress)
            raise
        if self._first_error and not self._progress.evicted:
            raise self._first_error

    def _follow_plan(self) -> bool:
        """Makes a plan and follows it. Returns False if a new one is needed."""
        self._outcome.hot_nodes = plan(self._snapshot, self._policy, self._progress)
        done = {eviction.pod.uid for eviction in self._progress.evicted}
        planned = [eviction for node in self._outcome.hot_nodes for eviction in node.evictions]
        return all(self._carry_out(eviction) for eviction in planned if eviction.pod.uid not in done)

    def _carry_out(self, eviction: PlannedEviction) -> bool:
        """Returns whether everything went as planned."""
        pod, client, progress = eviction.pod, self._client, self._progress
        seconds = eviction.impact.replacement_seconds
        is_worth_awaiting = seconds <= self._policy.wait
        if eviction.nodes_to_taint != self._taints.tainted:
            self._find_replacements()  # Those that are still to come count on the taints as they are.
        if progress.evicted and is_worth_awaiting and client.monotonic() + seconds > self._deadline:
            progress.stop_reason = 'the time for this run, which --wait sets, is used up'
        if progress.stop_reason or not self._steer(eviction):
            return False

        siblings = read_siblings(client, pod)
        reply = recheck(client, eviction, siblings, self._policy) or self._request(eviction)
        if reply.answer not in (Answer.EVICTED, Answer.MIGRATING):
            self._note_refusal(eviction, reply)
            return False
        try:
            record_event(client, eviction)
        except ApiError as error:
            self._outcome.warn(f'The eviction of {pod.namespace}/{pod.name} has no Event. {error.cause}')
        if reply.answer is Answer.MIGRATING:
            self._outcome.replacements[pod.uid] = Replacement(ReplacementState.MIGRATING)
            return True
        deadline = client.monotonic() + (seconds if is_worth_awaiting else 0)
        self._awaited.append(_Awaited(eviction, {pod.uid, *(other.uid for other in siblings)}, deadline))
        if self._waits_for_each:
            self._find_replacements()
        return not progress.stop_reason and progress.destination_of(eviction) == eviction.destination

    def _steer(self, eviction: PlannedEviction) -> bool:
        """Sets the taints that the eviction counts on. If that is refused, the rest of the run does without any."""
        try:
            self._taints.keep_on(eviction.nodes_to_taint)
        except ApiError as error:
            if not error.code or self._taints.remove_all():
                raise
            self._outcome.warn(f'The run went on without taints. {error.cause}')
            self._snapshot = replace(self._snapshot, may_taint=False)
            return False
        return True

    def _request(self, eviction: PlannedEviction) -> EvictionReply:
        """Asks for the eviction. It is written to the history first, so that a crash cannot cost the cooldown."""
        progress, uid = self._progress, eviction.pod.uid
        self._requested_at[uid] = self._client.now()
        self._remember(eviction)
        try:
            reply = evict(self._client, eviction.pod)
        except ApiError as error:
            if may_have_happened(error):
                progress.refused_pods[uid] = NO_CLEAR_ANSWER
            else:
                with contextlib.suppress(Problem):  # The eviction's own failure is the one to report.
                    self._remember()
            raise
        if reply.answer in (Answer.EVICTED, Answer.MIGRATING):
            progress.evicted.append(eviction)
        elif reply.answer is Answer.UNCONFIRMED:
            progress.unconfirmed.append(eviction)
        else:
            self._remember()
        return reply

    def _note_refusal(self, eviction: PlannedEviction, reply: EvictionReply) -> None:
        pod, progress = eviction.pod, self._progress
        progress.refused_pods[pod.uid] = reply.reason
        self._first_error = self._first_error or reply.error
        if reply.answer is Answer.NAMESPACE_REFUSED:
            progress.refused_namespaces[pod.namespace] = reply.reason
        elif reply.answer is Answer.GONE:  # Its load has left the node, so no other pod needs to go in its place.
            pods = [
                other._replace(terminating=True) if other.uid == pod.uid else other for other in self._snapshot.pods
            ]
            self._snapshot = replace(self._snapshot, pods=pods)
        elif reply.answer is Answer.REFUSED:
            self._snapshot = replace(self._snapshot, budgets=self._read_budgets())
        self._refusals[pod.node] += 1
        if self._refusals[pod.node] >= _MOST_REFUSALS_PER_NODE:
            progress.abandoned_nodes[pod.node] = f'{_MOST_REFUSALS_PER_NODE} evictions from this node were refused'
        if self._refusals.total() >= _MOST_REFUSALS_PER_RUN:
            progress.stop_reason = f'{_MOST_REFUSALS_PER_RUN} evictions of this run were refused'

    def _find_replacements(self) -> None:
        """Waits for the outstanding replacements, and stops the run if one has fared worse than predicted."""
        progress, loads = self._progress, self._snapshot.node_loads
        while self._awaited:
            eviction, known, deadline = self._awaited.pop(0)
            pod, was_awaited = eviction.pod, eviction.impact.replacement_seconds <= self._policy.wait
            found = await_replacement(self._client, pod, known, deadline)
            mishap: str | None = None
            if found.node:
                load = loads.get(found.node)
                found = found._replace(on_hot_node=self._policy.is_hot(load) if load else None)
                mishap = f'landed on the hot node {found.node}' if found.on_hot_node else None
            elif was_awaited and found.state is ReplacementState.PENDING:
                mishap = 'has no node yet'
            elif was_awaited:  # Its owner is slow or needs no new pod. The others' waits overlap from now on.
                self._waits_for_each = False
            self._outcome.replacements[pod.uid] = found
            if mishap:
                self._outcome.warn(f'The replacement of {pod.namespace}/{pod.name} {mishap}.')
                if self._policy.predict:
                    progress.stop_reason = f'the run stopped, because an earlier replacement {mishap}'
            if found.node and found.node in self._snapshot.nodes and found.node != eviction.destination:
                progress.landed_on[pod.uid] = found.node
                self._remember()

    def _remember(self, *pending: PlannedEviction) -> None:
        """Writes the history: earlier runs' evictions that still matter, this run's, and those about to be made."""
        snapshot, progress = self._snapshot, self._progress
        kept_for = max(self._policy.cooldown, self._policy.settle)
        entries = [past for past in snapshot.history if snapshot.now - past.at < kept_for]
        for eviction in (*progress.counted, *pending):
            pod = eviction.pod
            source, destination = snapshot.nodes[pod.node], snapshot.nodes[progress.destination_of(eviction)]
            at = self._requested_at[pod.uid]
            entries.append(PastEviction(at, pod.owner_key, source.uid, destination.uid, *eviction.usage))
        self._history.write(entries)
