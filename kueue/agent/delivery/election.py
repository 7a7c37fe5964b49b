"""Takes, renews and gives up a claim on the Lease.

The holder records a run's position in the Lease before it sends that run's events and counts, and the API server
accepts the update only if nobody else has written since. So two instances can never both send the same thing, whatever
their clocks say. A holder that is killed between the update and the sending loses that one run.
"""

import math
import socket
import threading
import uuid
from collections.abc import Callable
from enum import Enum, auto
from http import HTTPStatus
from typing import NamedTuple

from ...kube.client import Client
from ...kube.discovery import KUEUE, served_versions
from ...kube.errors import ApiError, problem_to_keep
from ...problem import Problem
from .lease import Claim, Lease, LeaseName, read_lease
from .position import Position

DURATION_INTERVALS = 2.5  # A holder may miss one run. Another's next run then comes within four intervals.
RETRY_REFUSED_SECONDS = 60
DOUBT_REFUSAL_SECONDS = 40  # A Lease that has worked is given up only when refusals have lasted this long.
_CONFLICT_RETRIES = 8  # Shards update the same Lease, each once in a run.
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.METHOD_NOT_ALLOWED,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class Standing(Enum):
    """What the Lease makes of this instance."""

    HOLDER = auto()
    STANDBY = auto()  # Another instance holds the claim, or nobody has taken it yet.
    READ_ONLY = auto()  # The Lease is missing or may not be updated, so Kueue's own leadership decides who reports.


class ElectionState(NamedTuple):
    """The outcome of the latest call to the API server."""

    standing: Standing
    position: Position | None = None  # as last seen in the Lease
    refusal: Problem | None = None  # why the standing is READ_ONLY
    may_read: bool = True
    held_until: float = -math.inf  # by the monotonic clock


class Election:
    """One instance's part in the election. Its calls block, so they are made off the Agent's worker.

    A call that fails for any reason but a refusal raises, and leaves `state` as it was. Any thread may read `state`.
    """

    def __init__(self, client: Client, name: LeaseName, key: str, interval: float) -> None:
        self.name = name
        self.state = ElectionState(Standing.STANDBY)
        self._client, self._key = client, key
        self._duration = math.ceil(DURATION_INTERVALS * interval)
        self._identity = f'{socket.gethostname()}_{uuid.uuid4().hex[:8]}'
        self._lock = threading.Lock()
        self._lease: Lease | None = None
        self._renewal_seen: tuple[float | None, float] = (None, 0.0)  # The claim's last renewal, and when we saw it.
        self._refused_until = -math.inf
        self._has_worked = False
        self._first_refused: float | None = None
        self._closed = False

    def observe(self) -> None:
        """Reads the Lease, and gives up the claim if it is ours."""
        self._transact(lambda claim: claim._replace(holder=None) if claim.holder == self._identity else None)

    def campaign(self) -> None:
        """Reads the Lease, and takes the claim if it is free."""

        def take(claim: Claim) -> Claim | None:
            if claim.holder != self._identity and self._is_held(claim):
                return None
            return claim._replace(holder=self._identity, duration=self._duration)

        self._transact(take)

    def commit(self, position: Position) -> None:
        """Records a position and renews the claim, if the claim is still ours."""

        def renew(claim: Claim) -> Claim | None:
            return claim._replace(position=position) if claim.holder == self._identity else None

        self._transact(renew, from_memory=True)

    def close(self) -> None:
        """Gives up the claim, so that the next instance need not wait for it to expire, and never takes it again."""
        self._closed = True
        with self._lock:  # This waits for a call in progress, which may be taking the claim.
            is_holder = self.state.standing is Standing.HOLDER
        if is_holder:
            self.observe()

    def _is_held(self, claim: Claim) -> bool:
        if claim.holder is None or claim.renewed_at is None:
            return False
        # The second age covers a renewal that is dated in the future.
        _, first_seen = self._renewal_seen
        return max(self._client.now() - claim.renewed_at, self._client.monotonic() - first_seen) < claim.duration

    def _transact(self, change: Callable[[Claim], Claim | None], from_memory: bool = False) -> None:
        """Applies `change` to the claim, where None is no change. A conflict starts over from a new read."""
        with self._lock:
            if not self.state.may_read and self._client.monotonic() < self._refused_until:
                return
            for attempts_left in reversed(range(_CONFLICT_RETRIES)):
                if not from_memory:
                    self._lease = None
                try:
                    self._attempt(change)
                except ApiError as error:
                    if error.code not in _REFUSALS:
                        if error.code != HTTPStatus.CONFLICT or not attempts_left:
                            raise
                    elif self._is_believed(error):
                        self._refused(error)
                        return
                    from_memory = False
                else:
                    if self.state.standing is not Standing.READ_ONLY:
                        self._has_worked |= self.state.standing is Standing.HOLDER or self._is_held(self._claim())
                        self._first_refused = None
                    return

    def _is_believed(self, refusal: ApiError) -> bool:
        """Whether a refusal is final. Otherwise this returns False for another attempt, or raises for a later one.

        An API server that is starting refuses everything until it has loaded the roles. Working read-only for that
        moment would let two instances report.
        """
        now, is_first = self._client.monotonic(), self._first_refused is None
        if self._first_refused is None:
            self._first_refused = now
        if self._has_worked and now - self._first_refused < DOUBT_REFUSAL_SECONDS:
            raise Problem(refusal.cause, refusal.remedy)
        if is_first and refusal.code == HTTPStatus.FORBIDDEN:
            try:
                served_versions(self._client, KUEUE)  # Everyone may read this, once the roles are loaded.
            except ApiError as error:
                self._first_refused = None
                raise Problem(error.cause, error.remedy) from None
            return False
        return True

    def _claim(self) -> Claim:
        return self._lease.claim(self._key) if self._lease else Claim()

    def _attempt(self, change: Callable[[Claim], Claim | None]) -> None:
        started = self._client.monotonic()
        lease = self._lease = self._lease or read_lease(self._client, self.name)
        claim = lease.claim(self._key)
        if claim.renewed_at != self._renewal_seen[0]:
            self._renewal_seen = claim.renewed_at, started
        wanted = change(claim)
        if wanted is None or (self._closed and wanted.holder):
            # A Lease that we may not update is no reason to stand by, unless another instance is reporting through it.
            if self.state.refusal is None or not self.state.may_read or self._is_held(claim):
                self.state = ElectionState(Standing.STANDBY, claim.position)
        elif started >= self._refused_until:
            body = lease.with_claim(self._key, wanted, self._client.now())
            self._lease = Lease(self._client.request('PUT', self.name.path, body=body))
            standing = Standing.HOLDER if wanted.holder else Standing.STANDBY
            self.state = ElectionState(standing, wanted.position, held_until=started + self._duration)

    def _refused(self, error: ApiError) -> None:
        # A missing Lease is looked for on every run, so that instances agree as soon as it is created.
        if error.code != HTTPStatus.NOT_FOUND:
            self._refused_until = self._client.monotonic() + RETRY_REFUSED_SECONDS
        may_read = self._lease is not None and error.code != HTTPStatus.NOT_FOUND
        self.state = ElectionState(Standing.READ_ONLY, self.state.position, problem_to_keep(error), may_read)
