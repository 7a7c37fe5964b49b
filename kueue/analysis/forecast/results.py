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
    QUOTA_UNKNOWN = 'quota_unknown'
    TOO_FEW_RUNS = 'too_few_runs'
    UNEXPLAINED = 'unexplained'
    STARVED = 'starved'

    @property
    def sentence(self) -> str:
        """The reason in words, for a user."""
        return _SENTENCES[self]


_SENTENCES = {
    NoEstimate.NOT_QUEUED: 'The job waits for something other than quota or room on the nodes.',
    NoEstimate.CANNOT_FIT: 'The job would not fit even if every other job ended.',
    NoEstimate.BLOCKED: 'The queue is StrictFIFO, and a job ahead of this one can never start.',
    NoEstimate.QUOTA_UNKNOWN: 'The quota of its ClusterQueue could not be read.',
    NoEstimate.TOO_FEW_RUNS: f'Fewer than {FEWEST_RUNS} finished runs are known in its ClusterQueue and cohort.',
    NoEstimate.UNEXPLAINED: 'The job fits the quota that is free, so the end of another job will not start it.',
    NoEstimate.STARVED: 'Other jobs are expected to keep taking the quota that it needs.',
}
