"""Hands the core's series and events to the Agent, with their tags."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

from datadog_checks.base import AgentCheck
from datadog_checks.base.agent import aggregator

from .. import tagging
from ..text import tag
from ..workloads.series import Rows, Series
from ..workloads.tracker import Cluster
from ..workloads.wording import Event
from .settings import Settings

_Where = tuple[str, str, str, str]  # namespace, LocalQueue, ClusterQueue, flavor
_RUNS_PER_EPOCH = 240  # so that the tags of queues that are gone do not pile up


class Submitter:
    """A series' name and tags are worked out once, and again when the tagger or a LocalQueue's route changes."""

    def __init__(self, check: AgentCheck, cluster: Cluster, settings: Settings) -> None:
        self._check, self._cluster = check, cluster
        self._suffixes, self._instance_tags = settings.suffixes, settings.tags
        self._where_tags: dict[_Where, tuple[str, ...]] = {}
        self._entities: dict[str, list[str]] = {}
        self._routes: dict[tuple[str, str], str] = {}
        self._name = lru_cache(maxsize=1024)(self._full_name)
        self._epoch, self._runs = 1, 0

    def begin_run(self) -> None:
        route = self._cluster.route
        self._runs += 1
        if (
            self._runs % _RUNS_PER_EPOCH == 0
            or any(tagging.entity_tags(entity) != tags for entity, tags in self._entities.items())
            or any(route(*queue) != known for queue, known in self._routes.items())
        ):
            self._epoch, self._where_tags, self._entities, self._routes = self._epoch + 1, {}, {}, {}

    def gauges(self, batches: list[Rows]) -> None:
        self._send(aggregator.GAUGE, self._check.gauge, batches)

    def counts(self, batches: list[Rows]) -> None:
        self._send(aggregator.COUNT, self._check.count, batches)

    def event(self, event: Event) -> None:
        added = tagging.entity_tags(tagging.workload_entity(event.namespace, event.name))
        added = [*added, *self._tagger_tags((event.namespace, event.queue, event.cluster_queue, ''))]
        self._check.event(
            {
                'timestamp': event.time,
                'event_type': f'kueue.workload.{event.kind}',
                'alert_type': event.alert_type,
                'aggregation_key': event.uid,
                'msg_title': event.title,
                'msg_text': event.text,
                'tags': [*_merged(event.tags, added), *self._instance_tags],
            }
        )

    def _send(self, kind: int, through_base: Any, batches: list[Rows]) -> None:
        check, submit, current = self._check, aggregator.submit_metric, self._epoch
        check_id, limited = check.check_id, check.metric_limiter
        for series, value in chain.from_iterable(batches):
            if series.sent_epoch != current:
                self._prepare(series)
            if not series.sent_name:
                continue
            if limited:  # only the base class counts toward max_returned_metrics
                through_base(series.sent_name, value, tags=series.sent_tags, raw=True)
            else:
                submit(check, check_id, kind, series.sent_name, value, series.sent_tags, '', False)

    def _prepare(self, series: Series) -> None:
        namespace, queue, cluster_queue = series.namespace, series.queue, series.cluster_queue
        if queue and not cluster_queue:
            cluster_queue = self._routes[namespace, queue] = self._cluster.route(namespace, queue)
        where = namespace, queue, cluster_queue, series.flavor
        tags = (self._where_tags.get(where) or self._locate(where)) + series.tags
        if series.resource:
            tags += (tag('resource', series.resource),)
        series.sent_epoch, series.sent_tags = self._epoch, tags
        series.sent_name = self._name(series.metric, series.resource)

    def _full_name(self, metric: str, resource: str) -> str:
        """Empty if metric_patterns leaves it out."""
        name = f'kueue.{metric}.{self._suffixes(resource)}' if resource else f'kueue.{metric}'
        return name if self._check.should_send_metric(name) else ''

    def _locate(self, where: _Where) -> tuple[str, ...]:
        keys = ('kube_namespace', 'kueue_local_queue', 'kueue_cluster_queue', 'kueue_resource_flavor')
        tags = _merged(
            [tag(key, name) for key, name in zip(keys, where, strict=True) if name], self._tagger_tags(where)
        )
        tags += self._instance_tags
        if self._check.disable_generic_tags:
            tags = [self._check.degeneralise_tag(t) for t in tags]
        return self._where_tags.setdefault(where, tuple(tags))

    def _tagger_tags(self, where: _Where) -> list[str]:
        namespace, queue, cluster_queue, flavor = where
        tags = []
        for entity in (
            queue and tagging.local_queue_entity(namespace, queue),
            cluster_queue and tagging.cluster_queue_entity(cluster_queue),
            flavor and tagging.flavor_entity(flavor),
        ):
            if entity:
                if entity not in self._entities:
                    self._entities[entity] = tagging.entity_tags(entity)
                tags += self._entities[entity]
        return tags


def _merged(own: Iterable[str], added: list[str]) -> list[str]:
    """The tagger goes by name, so it may be describing a later object of that name: ours win."""
    tags = list(own)
    if added:
        taken = {t.partition(':')[0] for t in tags}
        tags += [t for t in dict.fromkeys(added) if t.partition(':')[0] not in taken]
    return tags
