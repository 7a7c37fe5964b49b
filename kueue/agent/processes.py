"""Counts Kueue's restarts and changes of leader. A process is known by the start time on its page."""

import re
from contextlib import suppress

from datadog_checks.base import AgentCheck

from ..scrape.page import PageFacts

READY_WITHIN_SECONDS = 120  # from a process's start until Autodiscovery has made an instance for it
REMEMBERED = 64
START_FAMILY = 'process_start_time_seconds'


class Processes:
    def __init__(self, now: float, agent_started: float | None = None) -> None:
        """`agent_started` is for an instance per replica. Autodiscovery drops such an instance while its pod is not
        ready, so the successor counts the start that it was made for, unless an earlier Agent may have."""
        self._since = min(max(agent_started, now - READY_WITHIN_SECONDS), now) if agent_started else now
        self._has_led: dict[float, bool] = {}

    def see(self, page: PageFacts) -> dict[str, int]:
        """What this page adds to each count."""
        if page.started is None:
            return {}
        started = next((known for known in self._has_led if _same(known, page.started)), page.started)
        led = self._has_led.pop(started, None)
        # Behind a Service, an old process that answers for the first time is no news.
        new = led is None and started > self._since
        took_over = page.leader and not led and (new or led is False or any(self._has_led.values()))
        self._has_led[started] = bool(led) or page.leader
        if len(self._has_led) > REMEMBERED:
            del self._has_led[next(iter(self._has_led))]
        return {'process.restarts': int(new), 'leader_election.changes': int(took_over)}


def is_first_to_count(check: AgentCheck, name: str, started: float) -> bool:
    """The cache is shared by an Agent's instances: by shards, and by an edited instance and its successor."""
    key = name.replace('.', '-')
    counted = re.findall(r'\d+\.\d\d', check.read_persistent_cache(key))
    if any(_same(float(known), started) for known in counted):
        return False
    with suppress(OSError):  # a count that may repeat is better than none
        check.write_persistent_cache(key, ' '.join([*counted, f'{started:.2f}'][-REMEMBERED:]))
    return True


def _same(one: float, other: float) -> bool:
    """A start time is hundredths added to the node's boot time, which moves by a second as its clock is adjusted."""
    return round(abs(one - other) * 100) in (0, 100)
