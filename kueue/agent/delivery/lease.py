"""The Lease as the API server stores it, and the claims that it holds.

Instances that report the same thing compete for one claim. Shards report different things, so each shard has a claim
of its own in the same Lease. A claim is a JSON annotation. The claim of an instance that reports everything keeps its
holder in the Lease's `spec`, where `kubectl get lease` shows it.
"""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from ...kube.client import Client, Json, path_of
from ...kube.listing import MALFORMED
from .position import Position

DEFAULT_NAME = 'kueue-check'
MAIN_CLAIM = 'all'
# Datadog discards older events, so an older position is not resumed from, and an older claim is removed.
MAX_AGE_SECONDS = 18 * 3600
_ANNOTATION_PREFIX = 'kueue-check/'


class LeaseName(NamedTuple):
    """Where the Lease is."""

    namespace: str
    name: str

    @classmethod
    def of(cls, option: str | None, client: Client) -> 'LeaseName | None':
        """Applies the `lease` option. There is no Lease if it is '', or if it is unset and no namespace is ours."""
        if option:
            return cls(*option.split('/'))
        return cls(client.namespace, DEFAULT_NAME) if option is None and client.namespace else None

    @property
    def path(self) -> str:
        return path_of('coordination.k8s.io/v1', 'leases', self.namespace, self.name)

    def __str__(self) -> str:
        return f'{self.namespace}/{self.name}'


class Claim(NamedTuple):
    """Who reports one set of Workloads, until when, and how far that has got."""

    holder: str | None = None
    renewed_at: float | None = None
    duration: int = 0
    position: Position | None = None


def claim_key(namespaces: Sequence[str], events: bool, metrics: bool) -> str:
    """Names what an instance reports. Its address, its tags and its name play no part."""
    if events and metrics and not namespaces:
        return MAIN_CLAIM
    return hashlib.sha256(orjson.dumps([sorted(namespaces), events, metrics])).hexdigest()[:16]


class Lease:
    """One version of the Lease. It is never changed."""

    def __init__(self, raw: Json) -> None:
        self.raw = raw
        self._annotations: dict[str, str] = raw['metadata'].get('annotations') or {}
        self._spec: Json = raw.get('spec') or {}

    @property
    def holder(self) -> str | None:
        """The holder of the claim that was renewed last."""
        return self._latest_claim().holder

    @property
    def renewed_at(self) -> float | None:
        return self._latest_claim().renewed_at

    def claim(self, key: str) -> Claim:
        """Whatever cannot be understood counts as absent, so that the next holder replaces it."""
        stored = _parsed(self._annotations.get(_ANNOTATION_PREFIX + key))
        try:
            position = Position.from_json(stored)
        except MALFORMED:
            position = None
        terms = self._spec if key == MAIN_CLAIM else stored
        try:
            renewed_at = datetime.fromisoformat(terms['renewTime']).timestamp()
            return Claim(terms.get('holderIdentity') or None, renewed_at, int(terms['leaseDurationSeconds']), position)
        except MALFORMED:
            return Claim(position=position)

    def with_claim(self, key: str, claim: Claim, now: float) -> Json:
        """Returns the body of an update that renews one claim, and that fails if the Lease has changed meanwhile."""
        renewed = datetime.fromtimestamp(now, UTC).strftime('%Y-%m-%dT%H:%M:%S.%fZ')
        terms = {'holderIdentity': claim.holder or '', 'renewTime': renewed, 'leaseDurationSeconds': claim.duration}
        stored, spec = claim.position.to_json() if claim.position else {}, self._spec
        if key == MAIN_CLAIM:
            if claim.holder and claim.holder != spec.get('holderIdentity'):
                spec = spec | {'acquireTime': renewed, 'leaseTransitions': spec.get('leaseTransitions', -1) + 1}
            spec = spec | terms
        else:
            stored |= terms
        abandoned = [other for other in self._keys() if now - (self.claim(other).renewed_at or 0) > MAX_AGE_SECONDS]
        annotations = dict(self._annotations)
        for other in abandoned:
            annotations.pop(_ANNOTATION_PREFIX + other, None)
        annotations[_ANNOTATION_PREFIX + key] = orjson.dumps(stored, default=tuple).decode()
        return self.raw | {'metadata': self.raw['metadata'] | {'annotations': annotations}, 'spec': spec}

    def _keys(self) -> set[str]:
        ours = (name for name in self._annotations if name.startswith(_ANNOTATION_PREFIX))
        return {MAIN_CLAIM, *(name.removeprefix(_ANNOTATION_PREFIX) for name in ours)}

    def _latest_claim(self) -> Claim:
        return max(map(self.claim, self._keys()), key=lambda claim: claim.renewed_at or 0)


def read_lease(client: Client, name: LeaseName) -> Lease:
    """Reads the Lease, and neither takes nor changes it."""
    return Lease(client.get(name.path))


def _parsed(annotation: str | None) -> Any:
    try:
        return orjson.loads(annotation or '{}')
    except orjson.JSONDecodeError:
        return {}
