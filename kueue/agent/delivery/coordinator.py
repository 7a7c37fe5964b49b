"""Drives the election from a run, which must never wait long for the API server."""

from ...kube.client import Client
from ...kube.poller import Poller
from ...problem import Problem
from ..options import Settings
from .election import Election, ElectionState, Standing
from .lease import LeaseName, claim_key
from .position import Position
from .schedule import is_agent_check

_NO_LEASE = ElectionState(Standing.READ_ONLY)


class LeaseCoordinator:
    """Makes one call to the election at a time, on a short-lived thread. The thread that runs the check drives it.

    A position that has been offered is sent again on each run until the server has answered for it.
    """

    def __init__(self, client: Client, settings: Settings) -> None:
        self._client, self._settings = client, settings
        self._election: Election | None = None
        self._poller = Poller(self._call, 0, client.monotonic)
        self._is_candidate = False
        self._offered: Position | None = None

    @property
    def state(self) -> ElectionState:
        return self._election.state if self._election else _NO_LEASE

    @property
    def is_recording(self) -> bool:
        """Whether the position that was last offered has yet to be accepted or refused. Read it before `state`."""
        return self._offered is not None

    @property
    def failure(self) -> Problem | None:
        """Why nothing can be reported for now."""
        failure = self._poller.problem
        if not (failure and self._election) or self.state.standing is Standing.READ_ONLY:
            return None
        cause = f'Workload events and counts are on hold, because the Lease {self._election.name} cannot be reached'
        return Problem(f'{cause}. {failure.cause}', failure.remedy)

    @property
    def refusal(self) -> Problem | None:
        """Why a Lease that is meant to be used is not. An install may well lack the default one."""
        state = self.state
        if not (self._election and state.refusal and (self._settings.lease or state.may_read)):
            return None
        return Problem(
            f'The Lease {self._election.name} is not used, so a rollout or a failover can lose or repeat Workload '
            f'events. {state.refusal.cause}',
            "Create it and grant get and update on it with the manifests in assets/deploy, or set lease: ''.",
        )

    def open(self) -> None:
        """Reads the Lease for the first time, and blocks. It needs credentials, so it is not called in a run."""
        settings = self._settings
        name = LeaseName.of(settings.lease, self._client)
        if self._election is None and name and not is_agent_check():
            key = claim_key(settings.namespaces, settings.events, settings.metrics)
            election = Election(self._client, name, key, settings.interval)
            election.observe()
            self._election = election

    def kick(self, is_candidate: bool) -> None:
        """Begins a run. A holder that stays a candidate has nothing to ask, since recording renews its claim."""
        self._is_candidate = is_candidate
        is_settled = is_candidate and self.state.standing is Standing.HOLDER and not self.is_recording
        if self._election and not is_settled:
            self._poller.kick()

    def record(self, position: Position) -> None:
        self._offered = position
        self._poller.kick()

    def wait(self, seconds: float) -> None:
        self._poller.wait(seconds)

    def close(self) -> None:
        """Gives up the claim, and blocks."""
        if self._election:
            self._election.close()

    def _call(self) -> None:
        assert self._election
        if position := self._offered:
            self._election.commit(position)
            self._offered = None
        elif self._is_candidate:
            self._election.campaign()
        else:
            self._election.observe()
