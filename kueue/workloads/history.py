"""The latest runs that ended in one ClusterQueue."""

import heapq

from .record import Amounts

KEPT = 200

Run = tuple[int, int, tuple[int, Amounts]]  # end, start, (priority, amounts)


class History:
    """Runs may be added in any order, as a list yields them."""

    __slots__ = ('kinds', 'latest', 'longest', 'runs')

    def __init__(self) -> None:
        self.runs: list[Run] = []  # a heap: the first ended earliest
        self.kinds: dict[tuple[int, Amounts], list[int]] = {}  # the runs' count, seconds and squared seconds
        self.longest = self.latest = 0

    def add(self, end: int, length: int, priority: int, amounts: Amounts) -> None:
        run = end, end - length, (priority, amounts)
        if len(self.runs) < KEPT:
            heapq.heappush(self.runs, run)
        elif run > self.runs[0]:
            if self._count(heapq.heapreplace(self.runs, run), -1) == self.longest > length:
                self.longest = max(end - start for end, start, _ in self.runs)
        else:
            return
        self._count(run, 1)
        self.longest, self.latest = max(self.longest, length), max(self.latest, end)

    def _count(self, run: Run, sign: int) -> int:
        end, start, kind = run
        sums, length = self.kinds.setdefault(kind, [0, 0, 0]), end - start
        sums[0] += sign
        sums[1] += sign * length
        sums[2] += sign * length * length
        if not sums[0]:
            del self.kinds[kind]
        return length
