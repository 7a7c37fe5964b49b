"""What is left to chance in one play."""

from random import Random
from typing import NamedTuple

from .jobs import STOPPING_SECONDS
from .newcomers import Repetition

# One of Kueue's scheduling cycles takes between these, by the size of the cluster and the speed of its API server.
CYCLE_SECONDS = 0.02, 2.0


class Delays(NamedTuple):
    """How long a scheduling cycle takes in one play, and how long preempted jobs take to stop."""

    cycle: float
    stopping: float

    @classmethod
    def spread(cls, rng: Random, plays: int) -> list['Delays']:
        """Return one for each play. In half of them, pods stop as soon as they are told to."""
        fastest, slowest = CYCLE_SECONDS
        cycles = [fastest * (slowest / fastest) ** share for share in even_shares(rng, plays)]
        return list(map(cls, cycles, [STOPPING_SECONDS * max(2 * share - 1, 0) for share in even_shares(rng, plays)]))


class Draw(NamedTuple):
    """One ClusterQueue's run times and newcomers in one play, and its starts. The lists go by the jobs' indexes."""

    seconds: list[float]
    replay: Repetition
    rebalancing: float  # how far turnover moves the queue towards its fair part of the cohort, from 0 to 1
    starts: list[float]  # The play fills these in.


def even_shares(rng: Random, plays: int) -> list[float]:
    """Return a number from 0 to 1 for each play, in random order. They are evenly spaced, so few plays are enough."""
    shares = [(play + 0.5) / plays for play in range(plays)]
    rng.shuffle(shares)
    return shares
