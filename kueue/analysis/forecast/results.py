"""What a forecast says about a waiting job: a range for its start, or the one reason why there is none."""

from dataclasses import dataclass
from enum import StrEnum

# An estimate rests on at least this many finished runs.
FEWEST_RUNS = 5


@dataclass(frozen=True, slots=True)
class Estimate:
    """The time until Kueue reserves quota for a job, in seconds from the view's `now`.

    `low_seconds <= likely_seconds <= high_seconds`, and the range is meant to hold four starts in five. `samples` is
    the number of finished runs that it rests on.
    """

    low_seconds: int
    likely_seconds: int
    high_seconds: int
    samples: int


class NoEstimate(StrEnum):
    """The reason why a job has no estimate."""

    NOT_QUEUED = 'not_queued'
    CANNOT_FIT = 'cannot_fit'
    BLOCKED = 'blocked'
    UNSEEN_JOBS = 'unseen_jobs'
    QUEUE_UNKNOWN = 'queue_unknown'
    TOO_FEW_RUNS = 'too_few_runs'
    HELD_OUT_OF_SIGHT = 'held_out_of_sight'

    @property
    def sentence(self) -> str:
        """The reason in words, for a user."""
        return _SENTENCES[self]


_SENTENCES = {
    NoEstimate.NOT_QUEUED: 'The job waits for something other than quota or room on the nodes.',
    NoEstimate.CANNOT_FIT: 'The job would not fit even if every other job ended.',
    NoEstimate.BLOCKED: 'The queue is StrictFIFO, and a job ahead of this one can never start.',
    NoEstimate.UNSEEN_JOBS: 'Jobs that you may not see could be ahead of it.',
    NoEstimate.QUEUE_UNKNOWN: 'The ClusterQueue that it waits in is not known.',
    NoEstimate.TOO_FEW_RUNS: f'Fewer than {FEWEST_RUNS} finished runs are known in its ClusterQueue and cohort.',
    NoEstimate.HELD_OUT_OF_SIGHT: 'Even the end of every job in sight would not free enough for it.',
}
