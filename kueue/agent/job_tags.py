"""The tags that tell one job from others of its queue: chosen labels, and its MultiKueue origin or worker."""

from collections.abc import Collection, Mapping

from ..model.workload import LabelPairs, Workload
from ..problem import Problem
from ..text import some, tag

MAX_VALUES = 500  # for each tag. Datadog bills by series, and a job's submitter chooses the values.
FORGET_AFTER_SECONDS = 86400  # A value that no job has had for this long makes room for another.
OTHER = 'other'


class JobTags:
    """Turns labels into tags as `workload_labels_as_tags` says, with a bounded number of values for each tag."""

    def __init__(self, names_by_label: Mapping[str, str]) -> None:
        self._names_by_label = dict(names_by_label)
        self._last_used: dict[str, dict[str, float]] = {name: {} for name in names_by_label.values()}  # by name and tag
        self._known: dict[LabelPairs, tuple[str, ...]] = {(): ()}  # a cache for `of`
        self._overflowing: set[str] = set()  # the tag names that have run out of values
        self._now = 0.0  # the time of the last `tidy`, which dates each use. The first one dates those before it.

    @property
    def keys(self) -> frozenset[str]:
        """The labels that the decoder has to keep."""
        return frozenset(self._names_by_label)

    @property
    def problem(self) -> Problem | None:
        if not self._overflowing:
            return None
        return Problem(
            f'The tag {some(self._overflowing)} has reached {MAX_VALUES} values, so further ones are sent as {OTHER}',
            'In workload_labels_as_tags, choose labels that many jobs share, such as a user, a team or a project.',
        )

    def of(self, workload: Workload) -> tuple[str, ...]:
        """The tags of one job."""
        tags = self._known.get(workload.labels)
        if tags is None:
            tags = self._known[workload.labels] = self._from_labels(dict(workload.labels))
        if workload.origin:
            tags += (tag('kueue_origin', workload.origin),)
        if workload.worker:
            tags += (tag('kueue_cluster', workload.worker.cluster),)
        return tags

    def tidy(self, in_use: Collection[str], now: float) -> None:
        """Forget the values that have long been out of use. `in_use` has the tags of all unfinished jobs."""
        self._now, self._known = now, {(): ()}
        for name, values in self._last_used.items():
            for value, used_at in list(values.items()):
                if value in in_use or not used_at:
                    values[value] = now
                elif now - used_at > FORGET_AFTER_SECONDS:
                    del values[value]
                    self._overflowing.discard(name)

    def export(self) -> dict[str, list[str]]:
        """The values that have a tag of their own, so that a restart does not choose others."""
        return {name: list(values) for name, values in self._last_used.items()}

    def restore(self, exported: Mapping[str, Collection[str]]) -> None:
        for name, values in self._last_used.items():
            for value in exported.get(name, ()):
                if len(values) < MAX_VALUES:
                    values[value] = self._now

    def _from_labels(self, labels: Mapping[str, str]) -> tuple[str, ...]:
        """Where several labels lead to one tag, the first that the job has applies."""
        tags: dict[str, str] = {}
        for key, name in self._names_by_label.items():
            if labels.get(key) and name not in tags:
                # Datadog folds case, and would keep only one of two gauges that differ in nothing else.
                tags[name] = self._bounded(name, tag(name, labels[key].lower()))
        return tuple(tags.values())

    def _bounded(self, name: str, wanted: str) -> str:
        values = self._last_used[name]
        if wanted not in values and len(values) >= MAX_VALUES:
            self._overflowing.add(name)
            return tag(name, OTHER)
        values[wanted] = self._now
        return wanted
