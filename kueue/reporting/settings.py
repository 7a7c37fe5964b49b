"""The options that bear on Workloads, with the defaults that depend on other options worked out."""

import ipaddress
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..resources import Suffixes
from ..tagging import without_pod_tags


class Settings(NamedTuple):
    events: bool
    event_types: Collection[str] | None  # None is all
    events_per_run: int
    metrics: bool
    namespaces: list[str]
    one_replica: bool  # as opposed to a Service, behind which any replica may answer
    always_reports: bool
    cluster_check: bool
    name: str
    interval: float
    timeout: float
    suffixes: Suffixes
    tags: list[str]  # the user's own


def read_settings(config: Any, instance: Mapping[str, Any]) -> Settings:
    """`config` is the validated model of `instance`."""
    events, metrics, tags = config.collect_workload_events, config.collect_workload_metrics, config.tags or ()
    one_replica = any(tag.startswith('kube_endpoint_ip:') for tag in tags) or (
        _is_address(config.openmetrics_endpoint) and not config.empty_default_hostname
    )
    ignored = [re.compile(pattern) for pattern in config.ignore_tags or ()]
    return Settings(
        events=events is not False,
        event_types=() if events is False else config.workload_event_types,
        events_per_run=config.max_events_per_run or 1000,
        metrics=(events if metrics is None else metrics) is not False,
        namespaces=sorted(set(config.workload_events_namespaces or ())),
        one_replica=one_replica,
        always_reports=config.report_workloads == 'always' or (config.report_workloads != 'leader' and not one_replica),
        cluster_check=bool(config.empty_default_hostname),
        name=str(instance.get('name') or ''),
        interval=config.min_collection_interval or 15,
        timeout=config.timeout or 10,
        suffixes=Suffixes(config.resource_name_map),
        tags=[tag for tag in without_pod_tags(tags) if not any(pattern.search(tag) for pattern in ignored)],
    )


def _is_address(endpoint: str) -> bool:
    try:
        ipaddress.ip_address(urlsplit(endpoint).hostname or '')
    except ValueError:
        return False
    return True
