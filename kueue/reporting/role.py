"""Whether this instance is the one that reports on Workloads."""

REMEMBER_SECONDS = 300


class Role:
    def __init__(self, always: bool) -> None:
        self._always = always
        self._leader: bool | None = None
        self._seen = 0.0

    def reports(self, page_is_leaders: bool | None, now: float) -> bool | None:
        """None, in and out, is unknown."""
        if page_is_leaders is not None:
            self._leader, self._seen = page_is_leaders, now
        elif now - self._seen > REMEMBER_SECONDS:
            self._leader = None
        return self._always or self._leader
