"""Every metric, declared once. The scraper's name map, metadata.csv and docs/metrics.md all come from here."""

from .derived import DERIVED
from .metric import Metric
from .queues import CLUSTER_QUEUES, COHORTS, LOCAL_QUEUES, SCHEDULER
from .runtime import RUNTIME

SCRAPED = (*CLUSTER_QUEUES, *LOCAL_QUEUES, *COHORTS, *SCHEDULER, *RUNTIME)


def submitted() -> dict[str, Metric]:
    """By full name, each gauge and count that the check can send under default options."""
    return {f'kueue.{part.name}': part for metric in (*SCRAPED, *DERIVED) for part in metric.parts()}
