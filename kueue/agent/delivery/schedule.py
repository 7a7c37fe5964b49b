"""Tells the Agent's scheduled runs from those of `agent check`.

`agent check` runs the check in a process of its own, with the live instance's configuration and cache, and forwards
nothing. If it wrote the checkpoint or the Lease, it would record events as sent that nobody has received. The Agent
does not tell a check which of the two it is in.
"""

from pathlib import Path

from datadog_checks.base.agent import AGENT_RUNNING

_COMMAND_LINE = Path('/proc/self/cmdline')
_SHORTEST_PAUSE_INTERVALS = 0.8
_LONGEST_DOUBT_INTERVALS = 2


def is_agent_check() -> bool:
    """Whether the process is known to be `agent check`. Only Linux shows its arguments to embedded Python."""
    try:
        arguments = _COMMAND_LINE.read_bytes().split(b'\0')[1:]
    except OSError:
        return False
    return AGENT_RUNNING and b'check' in arguments


class Schedule:
    """Watches when runs begin. They count as scheduled from the first that comes about an interval after the last.

    Runs that come faster count too once they have gone on for two intervals, and the checkpoint has a guard of its
    own for that case. The schedule belongs to the thread that runs the check.
    """

    def __init__(self, interval: float) -> None:
        self.is_scheduled = False
        self._interval = interval
        self._is_agent_check = is_agent_check()
        self._first: float | None = None
        self._last: float | None = None
        self._runs = 0

    @property
    def may_send(self) -> bool:
        """Whether events and counts may go out. In an Agent, what cannot yet be recorded as sent is held."""
        return self.is_scheduled or (self._runs > 1 and not AGENT_RUNNING)

    def note_run(self, now: float) -> None:
        if self._first is None or self._last is None:
            self._first = now
        elif not self._is_agent_check:
            self.is_scheduled |= now - self._last >= _SHORTEST_PAUSE_INTERVALS * self._interval
            self.is_scheduled |= now - self._first >= _LONGEST_DOUBT_INTERVALS * self._interval
        self._last = now
        self._runs += 1
