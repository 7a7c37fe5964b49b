"""The options that bear on Workloads, with the defaults that depend on other options worked out."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from datadog_checks.base import ConfigurationError, is_affirmative
from datadog_checks.base.agent import datadog_agent

from ..resources import Suffixes
from ..tagging import without_pod_tags
from .workload_reports import ReportOptions

DEFAULT_EVENTS_PER_RUN = 1000
DEFAULT_INTERVAL = 15
DEFAULT_TIMEOUT = 10


class ReportWhen(StrEnum):
    """The values of `report_workloads`."""

    AUTO = 'auto'
    ALWAYS = 'always'
    LEADER = 'leader'


class Settings(NamedTuple):
    """One instance's options."""

    events: bool
    events_per_run: int
    reports: ReportOptions
    namespaces: list[str]  # Empty means all.
    report_when: ReportWhen
    lease: str | None  # None means the default, and '' no Lease.
    cluster_check: bool
    name: str
    interval: float
    timeout: float
    instance_tags: list[str]  # for the instance's own health
    workload_tags: list[str]  # the same without those of Kueue's pod, so that a series outlasts a failover

    @property
    def metrics(self) -> bool:
        return self.reports.metrics


def read_settings(config: Any, instance: Mapping[str, Any]) -> Settings:
    """`config` is the validated model of `instance`."""
    events = config.collect_workload_events is not False
    metrics = _collects_workload_metrics(config)
    if not (config.openmetrics_endpoint or events or metrics):
        raise ConfigurationError(
            'openmetrics_endpoint is not set and Workloads are not read, so there is nothing to collect. '
            'Set the endpoint, or collect_workload_metrics: true.'
        )
    ignored = [re.compile(pattern) for pattern in config.ignore_tags or ()]
    tags = [tag for tag in config.tags or () if not any(pattern.search(tag) for pattern in ignored)]
    # An instance with no endpoint belongs to no replica.
    report_when = config.report_workloads if config.openmetrics_endpoint else ReportWhen.ALWAYS
    return Settings(
        events=events,
        events_per_run=config.max_events_per_run or DEFAULT_EVENTS_PER_RUN,
        reports=ReportOptions(
            event_types=config.workload_event_types if events else (),
            metrics=metrics,
            suffixes=Suffixes(config.resource_name_map),
            label_tags=config.workload_labels_as_tags or {},
            topology=bool(config.collect_topology_metrics),
        ),
        namespaces=sorted(set(config.workload_events_namespaces or ())),
        report_when=ReportWhen(report_when or ReportWhen.AUTO),
        lease=instance.get('lease'),
        cluster_check=bool(config.empty_default_hostname),
        name=str(instance.get('name') or ''),
        interval=config.min_collection_interval or DEFAULT_INTERVAL,
        timeout=config.timeout or DEFAULT_TIMEOUT,
        instance_tags=tags,
        workload_tags=[tag for tag in without_pod_tags(config.tags or ()) if tag in tags],
    )


def _collects_workload_metrics(config: Any) -> bool:
    """Unless it is set, it follows the events. But Datadog's own Kueue events turn those off, and send no metrics."""
    if config.collect_workload_metrics is not None:
        return bool(config.collect_workload_metrics)
    has_datadogs_feature = is_affirmative(datadog_agent.get_config('cluster_agent.kueue.enabled'))
    return config.collect_workload_events is not False or has_datadogs_feature
