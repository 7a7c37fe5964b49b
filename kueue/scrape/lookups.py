"""What a series needs from outside the page: the tagger's tags, and whether a limit is set.

An answer lives as long as a series uses it, and is asked for again once a run.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from .. import tagging
from .page import LOCAL_QUEUE_PREFIX, is_about_queues

LimitKind = Literal['borrowing', 'lending']
LimitIsSet = Callable[[LimitKind, str, str, str], bool | None]
Question = tuple[Any, ...]  # a function and its arguments

LIMITS: dict[str, LimitKind] = {
    'kueue_cluster_queue_borrowing_limit': 'borrowing',
    'kueue_cluster_queue_lending_limit': 'lending',
}


class Answer:
    __slots__ = ('__weakref__', 'value')

    def __init__(self, value: Any) -> None:
        self.value = value


class Subject(NamedTuple):
    """The queues and flavor that a series is about."""

    tags: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()


_NOTHING = Subject()


def _sorted_tags(entity: str) -> list[str]:
    return sorted(tagging.entity_tags(entity))  # a new order is no change


class Lookups:
    def __init__(self, limit_is_set: LimitIsSet) -> None:
        self._limit_is_set = limit_is_set
        self._answers: WeakValueDictionary[Question, Answer] = WeakValueDictionary()
        self._subjects: dict[tuple[str | None, ...], Subject] = {}
        self._limits: dict[Question, Answer] = {}
        self.changed: set[Answer] = set()

    def refresh(self) -> None:
        self.changed = set()
        for (function, *arguments), answer in list(self._answers.items()):
            if (value := function(*arguments)) != answer.value:
                answer.value = value
                self.changed.add(answer)
        self._subjects, self._limits = {}, {}

    def subjects(self, family: str) -> Callable[[Mapping[str, str]], Subject]:
        """The function from a sample's labels to its subject."""
        if not is_about_queues(family):
            return lambda labels: _NOTHING
        local, known = family.startswith(LOCAL_QUEUE_PREFIX), self._subjects

        def subject(labels: Mapping[str, str]) -> Subject:
            get = labels.get
            key = (
                get('cluster_queue'),
                get('flavor'),
                get('namespace') if local else None,
                get('name') if local else None,
            )
            return known.get(key) or known.setdefault(key, self._subject(*key))

        return subject

    def limit_is_set(self, family: str, labels: Mapping[str, str]) -> bool | None:
        question = self._limit_question(family, labels)
        answer = self._limits[question] = self._answer(question)
        is_set: bool | None = answer.value
        return is_set

    def limit_answers(self, family: str, labels: Mapping[str, str]) -> tuple[Answer, ...]:
        """What `limit_is_set` has said about this series in this run, if it was asked."""
        answer = self._limits.get(self._limit_question(family, labels))
        return (answer,) if answer else ()

    def _limit_question(self, family: str, labels: Mapping[str, str]) -> Question:
        return (
            self._limit_is_set,
            LIMITS[family],
            *(labels.get(key, '') for key in ('cluster_queue', 'flavor', 'resource')),
        )

    def _subject(
        self, cluster_queue: str | None, flavor: str | None, namespace: str | None, name: str | None
    ) -> Subject:
        entities = (
            cluster_queue and tagging.cluster_queue_entity(cluster_queue),
            flavor and tagging.flavor_entity(flavor),
            namespace and name and tagging.local_queue_entity(namespace, name),
        )
        answers = tuple(self._answer((_sorted_tags, entity)) for entity in entities if entity)
        tags = [tag for answer in answers for tag in answer.value]
        if namespace:
            tags = [*(tag for tag in tags if not tag.startswith('kube_namespace:')), f'kube_namespace:{namespace}']
        return Subject(tuple(dict.fromkeys(tags)), answers)

    def _answer(self, question: Question) -> Answer:
        return self._answers.get(question) or self._answers.setdefault(question, Answer(question[0](*question[1:])))
