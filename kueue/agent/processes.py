"""Counts Kueue's restarts and changes of leader. A process is known by the start time on its page."""

import re
from contextlib import suppress

from ..scrape.page import PageFacts
from ..scrape.replicas import same_start
from .delivery.cache import Cache, CacheError

READY_WITHIN_SECONDS = 120  # Autodiscovery has made an instance for a process this long after its start.
REMEMBERED = 64


class Processes:
    """The Kueue processes that this instance has seen. It belongs to the thread that runs the check.

    `agent_started` is for an instance per replica. Autodiscovery drops such an instance while its pod is not ready, so
    the successor counts the start that it was made for, unless an earlier Agent may have.
    """

    def __init__(self, now: float, agent_started: float | None = None) -> None:
        self._since = min(max(agent_started, now - READY_WITHIN_SECONDS), now) if agent_started else now
        self._has_led: dict[float, bool] = {}

    def see(self, page: PageFacts) -> dict[str, int]:
        """Returns what this page adds to each count."""
        if page.started is None:
            return {}
        started = next((known for known in self._has_led if same_start(known, page.started)), page.started)
        led = self._has_led.pop(started, None)
        # Behind a Service, an old process that answers for the first time is no news.
        new = led is None and started > self._since
        took_over = page.leader and not led and (new or led is False or any(self._has_led.values()))
        self._has_led[started] = bool(led) or page.leader
        if len(self._has_led) > REMEMBERED:
            del self._has_led[next(iter(self._has_led))]
        return {'process.restarts': int(new), 'leader_election.changes': int(took_over)}


def is_first_to_count(cache: Cache, name: str, started: float, may_record: bool) -> bool:
    """Whether no instance of this Agent has counted a process yet. Shards share the cache, and so do edits."""
    key = name.replace('.', '-')
    with suppress(CacheError):  # A count that may repeat is better than none.
        counted = re.findall(r'\d+\.\d\d', cache.read(key))
        if any(same_start(float(known), started) for known in counted):
            return False
        if may_record:
            cache.write(key, ' '.join([*counted, f'{started:.2f}'][-REMEMBERED:]))
    return True
