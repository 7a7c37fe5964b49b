"""Hands series and events to the Agent, with the tags of their queues, the tagger's and the instance's."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from datadog_checks.base import AgentCheck
from datadog_checks.base.agent import aggregator

from .. import tagging
from ..analysis.quota.tree import cohort_forest
from ..model.queues import QueueKind, Queues
from ..resources import Suffixes
from ..state.index import LocalQueueKey
from ..state.view import ClusterView
from ..text import tag
from ..usage.series import Rows, Series
from .events import Event

_Place = tuple[str | None, str | None, str | None, str | None]  # namespace, LocalQueue, ClusterQueue, flavor
_PLACE_TAGS = ('kube_namespace', 'kueue_local_queue', 'kueue_cluster_queue', 'kueue_resource_flavor')
_RUNS_BETWEEN_RESETS = 240  # so that the tags of queues that are gone do not pile up
_SPARE_SERIES = 1000  # how many series that are no longer sent may be remembered


class Submitter:
    """Works out a series' name and tags once, and again when the tagger, a route or a cohort tree changes.

    It belongs to the thread that runs the check. `begin_run` comes before anything is sent.
    """

    def __init__(self, check: AgentCheck, suffixes: Suffixes, instance_tags: Sequence[str]) -> None:
        self._check, self._suffixes, self._instance_tags = check, suffixes, list(instance_tags)
        self._view = ClusterView.of((), Queues(), 0)
        self._full_name = lru_cache(maxsize=1024)(self._name_if_wanted)
        self._runs = self._sent = 0
        # All that the tags in `_prepared` were made from.
        self._prepared: dict[Series, tuple[str | None, tuple[str, ...]]] = {}
        self._place_tags: dict[_Place, tuple[tuple[str, ...], list[str]]] = {}  # the check's, and the tagger's
        self._entities: dict[str, list[str]] = {}
        self._routes: dict[LocalQueueKey, str | None] = {}
        self._roots: dict[str, str | None] = {}

    def begin_run(self, view: ClusterView) -> None:
        queues_changed, self._view = view.queues is not self._view.queues, view
        self._runs += 1
        if (
            self._runs % _RUNS_BETWEEN_RESETS == 0
            or any(tagging.entity_tags(entity) != tags for entity, tags in self._entities.items())
            or any(view.route(*local_queue) != known for local_queue, known in self._routes.items())
            or (queues_changed and any(self._root(name) != known for name, known in self._roots.items()))
        ):
            self._prepared, self._place_tags, self._entities, self._routes, self._roots = {}, {}, {}, {}, {}
        elif len(self._prepared) > 2 * self._sent + _SPARE_SERIES:
            self._prepared = {}
        self._sent = 0

    def gauges(self, batches: Iterable[Rows]) -> None:
        self._send(aggregator.GAUGE, self._check.gauge, batches)

    def counts(self, batches: Iterable[Rows]) -> None:
        self._send(aggregator.COUNT, self._check.count, batches)

    def event(self, event: Event) -> None:
        added = tagging.entity_tags(tagging.workload_entity(event.namespace, event.name))
        added = [*added, *self._tagger_tags((event.namespace, event.local_queue, event.cluster_queue, None))]
        self._check.event(
            {
                'timestamp': event.at,
                'event_type': f'kueue.workload.{event.kind}',
                'alert_type': event.alert_type,
                'aggregation_key': event.uid,
                'msg_title': event.title,
                'msg_text': event.text,
                'tags': [*_merged(event.tags, added), *self._instance_tags],
            }
        )

    def _send(self, kind: int, through_base: Callable[..., None], batches: Iterable[Rows]) -> None:
        """The base class would clean each tag again on each run, so it is only used where it has a limit to apply."""
        check, submit, prepared = self._check, aggregator.submit_metric, self._prepared
        check_id, limited = check.check_id, check.metric_limiter
        for rows in batches:
            self._sent += len(rows.series)
            for series, value in rows:
                try:
                    name, tags = prepared[series]
                except KeyError:
                    name, tags = self._prepare(series)
                    if rows.recurring:
                        prepared[series] = name, tags
                if name is None:
                    continue
                if limited:
                    through_base(name, value, tags=tags, raw=True)
                else:
                    submit(check, check_id, kind, name, value, tags, '', False)

    def _prepare(self, series: Series) -> tuple[str | None, tuple[str, ...]]:
        namespace, local_queue, cluster_queue = series.namespace, series.local_queue, series.cluster_queue
        if namespace and local_queue and not cluster_queue:
            cluster_queue = self._routes[namespace, local_queue] = self._view.route(namespace, local_queue)
        place = namespace, local_queue, cluster_queue, series.flavor
        tags = self._locate(place, series.tags)
        if cluster_queue and 'cohort' in series.metric.tags:
            if cluster_queue not in self._roots:
                self._roots[cluster_queue] = self._root(cluster_queue)
            if root := self._roots[cluster_queue]:
                tags += (tag('cohort', root),)
        if series.resource:
            tags += (tag('resource', series.resource),)
        return self._full_name(series.metric.name, series.resource), tags

    def _root(self, cluster_queue: str) -> str | None:
        """The root of the queue's cohort tree, or its own name if it has no cohort. None if that is not known."""
        queues = self._view.queues
        tree = cohort_forest(queues).tree_of(cluster_queue)
        return None if tree is None or (tree.root.is_cohort and QueueKind.COHORTS in queues.unread) else tree.root.name

    def _name_if_wanted(self, metric: str, resource: str | None) -> str | None:
        """None if `metric_patterns` leaves the metric out."""
        name = f'kueue.{metric}.{self._suffixes(resource)}' if resource else f'kueue.{metric}'
        return name if self._check.should_send_metric(name) else None

    def _locate(self, place: _Place, own: tuple[str, ...]) -> tuple[str, ...]:
        """The tags of a place, and with them a series' own. Those win over the tagger's of the same name."""
        if place not in self._place_tags:
            named = [tag(key, name) for key, name in zip(_PLACE_TAGS, place, strict=True) if name]
            self._place_tags[place] = tuple(named), self._tagger_tags(place)
        named_tags, added = self._place_tags[place]
        tags = (*_merged(named_tags + own, added), *self._instance_tags)
        return tuple(map(self._check.degeneralise_tag, tags)) if self._check.disable_generic_tags else tags

    def _tagger_tags(self, place: _Place) -> list[str]:
        namespace, local_queue, cluster_queue, flavor = place
        tags = []
        for entity in (
            namespace and local_queue and tagging.local_queue_entity(namespace, local_queue),
            cluster_queue and tagging.cluster_queue_entity(cluster_queue),
            flavor and tagging.flavor_entity(flavor),
        ):
            if entity:
                if entity not in self._entities:
                    self._entities[entity] = tagging.entity_tags(entity)
                tags += self._entities[entity]
        return tags


def _merged(own: Iterable[str], added: list[str]) -> list[str]:
    """The tagger goes by name, so it may be describing a later object of that name. The check's own tags win."""
    tags = list(own)
    if added:
        taken = {each.partition(':')[0] for each in tags}
        tags += [each for each in dict.fromkeys(added) if each.partition(':')[0] not in taken]
    return tags
