"""What the tests of the Kubernetes API are about: whose rights, and which of the check's features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class ServiceAccount(NamedTuple):
    """A service account whose rights are tested in place of the client's own."""

    namespace: str
    name: str


@dataclass(frozen=True)
class AccessScope:
    """The options that decide which rights the check needs, and whose rights to hold against them."""

    namespaces: Sequence[str] = ()  # empty for all
    lease_option: str | None = None
    collects_topology: bool = False
    account: ServiceAccount | None = None
    client_is_agent: bool = False

    @classmethod
    def of_instance(cls, config: Any) -> 'AccessScope':
        """Returns the scope of a validated instance, as the Agent that runs it would test it."""
        namespaces = sorted(set(config.workload_events_namespaces or ()))
        return cls(namespaces, config.lease, bool(config.collect_topology_metrics), client_is_agent=True)

    @property
    def is_about_agent(self) -> bool:
        """Whether the rights that are tested are known to be the Agent's, and not those of a person."""
        return self.client_is_agent or self.account is not None
