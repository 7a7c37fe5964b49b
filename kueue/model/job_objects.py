"""The objects around a Workload that explain a stuck job: its pods, and a job that has no Workload at all."""

from enum import StrEnum
from typing import NamedTuple


class ObjectRef(NamedTuple):
    """A pod, or one of the objects that own it."""

    kind: str
    name: str
    uid: str | None = None


class PodProblem(StrEnum):
    """Why a pod is not ready. The members are in order of severity, the worst first."""

    NODE_FAILED = 'node_failed'
    IMAGE = 'image_not_pulled'
    UNSCHEDULABLE = 'unschedulable'
    CANNOT_START = 'cannot_start'
    CRASHING = 'crashing'
    FAILED = 'failed'
    NOT_CREATED = 'not_created'
    TERMINATING = 'terminating'
    GATED = 'gated'
    STARTING = 'starting'
    NOT_READY = 'not_ready'

    @property
    def is_fault(self) -> bool:
        """Whether a job that starts or stops normally never shows it."""
        return self not in (PodProblem.TERMINATING, PodProblem.GATED, PodProblem.STARTING, PodProblem.NOT_READY)


class JobPod(NamedTuple):
    """A pod, with what it says about itself. Nothing of its spec but the node is kept."""

    namespace: str
    name: str
    lineage: tuple[ObjectRef, ...]  # The pod itself, then its owners as far up as they were followed.
    workload: str | None = None  # The name of its Workload, where Kueue has written that on the pod.
    node: str | None = None
    problem: PodProblem | None = None  # None if it is ready.
    message: str | None = None
    since: int | None = None  # When it was last ready, or else created.
    has_started: bool = False  # Whether one of its main containers has ever run.
    has_ended: bool = False


class NamespacePods(NamedTuple):
    """The pods of one namespace. Unless `complete`, only those that are Pending were read."""

    pods: tuple[JobPod, ...]
    warnings: dict[str, str]  # The message of each object's newest Warning event, by the object's UID.
    complete: bool = True


class JobWithoutWorkload(NamedTuple):
    """What is known about a job for which Kueue has made no Workload. None is for what could not be read."""

    kind: str
    namespace: str
    name: str
    local_queue: str | None = None
    misplaced_label: str | None = None  # Where the queue label was put instead, in words.
    priority_class: ObjectRef | None = None
    priority_class_exists: bool | None = None
    namespace_is_managed: bool | None = None
    owner: ObjectRef | None = None
    finished: bool = False
    has_no_replicas: bool = False
    warning: str | None = None  # The message of its newest Warning event.
