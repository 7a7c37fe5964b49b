"""Works out whether one Kueue process answers at the endpoint, or any of several."""

import ipaddress
from collections import deque
from enum import Enum, auto
from typing import Any
from urllib.parse import urlsplit

from .page import PageFacts

_PROCESSES_REMEMBERED = 16


class Address(Enum):
    """What the configuration says of an endpoint."""

    POD = auto()  # Autodiscovery made the instance for one pod.
    SERVICE = auto()  # It is a host name, or the instance is a cluster check.
    UNKNOWN = auto()  # It is a bare IP address, which a pod and a Service both have.


def address_of(config: Any) -> Address:
    """`config` is the validated instance."""
    if any(tag.startswith('kube_endpoint_ip:') for tag in config.tags or ()):
        return Address.POD
    try:
        ipaddress.ip_address(urlsplit(config.openmetrics_endpoint or '').hostname or '')
    except ValueError:
        return Address.SERVICE
    return Address.SERVICE if config.empty_default_hostname else Address.UNKNOWN


def same_start(one: float | None, other: float | None) -> bool:
    """Whether two start times can be those of one process.

    A start time is hundredths of a second added to the node's boot time, which moves by a second as the node's clock is
    adjusted.
    """
    if one is None or other is None:
        return one is other
    return round(abs(one - other) * 100) in (0, 100)


class Replicas:
    """The processes that have answered at one endpoint.

    At an unknown address the pages can prove that there is a Service. One pod never goes back to an earlier process,
    and a process never goes from leader to follower, because it exits when it loses the election.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._processes: deque[PageFacts] = deque(maxlen=_PROCESSES_REMEMBERED)  # The latest to answer is last.
        self._untagged: str | None = None

    @property
    def behind_service(self) -> bool:
        return self._address is Address.SERVICE

    def note(self, page: PageFacts) -> bool:
        """Takes in a page, and returns whether it raises a doubt that further connections could settle.

        A first page from a follower does, and so does any change of process or role, at an address that is unknown.
        """
        if self._address is not Address.UNKNOWN or page.started is None:
            return False
        if not self._processes:
            self._processes.append(page)
            return not page.leader
        latest = self._processes[-1]
        if same_start(latest.started, page.started):
            if latest.leader and not page.leader:
                self._address = Address.SERVICE
            self._processes[-1] = page
            return latest.leader != page.leader
        if any(same_start(earlier.started, page.started) for earlier in self._processes):
            self._address = Address.SERVICE
        self._processes.append(page)
        return True

    def keeps_connection(self, page: PageFacts) -> bool:
        """A kept connection stays with its replica, so it is not kept where another could reach the leader."""
        return page.leader or self._address is Address.POD

    def process_tags(self, page: PageFacts) -> tuple[str, ...]:
        """Returns the tags for a page that is about to be submitted.

        Behind a Service, the Agent would take the difference between two processes' counters for growth. So each
        process after the first gets series of its own.
        """
        process = f'{page.started:.2f}' if page.started else 'leader' if page.leader else 'follower'
        if self._untagged is None or not self.behind_service:
            self._untagged = process
        return () if process == self._untagged else (f'kueue_process:{process}',)
