"""Decides whose pods `jobs` reads, so that its requests stay few however many jobs there are."""

from collections.abc import Iterable
from http import HTTPStatus

from ..analysis.pod_health import PodHealth, has_pods_to_read
from ..kube.client import Client
from ..kube.errors import ApiError
from ..model.workload import JobState, Workload
from ..sources.job_pods import JobPodReader

MOST_NAMESPACES = 20  # Of any others, only the Pending pods are read, in one list.
REFRESH_SECONDS = 15


class SuspectPods:
    """The pods of jobs that hold quota and are not known to be ready. Under --watch they are reread at intervals."""

    def __init__(self, client: Client) -> None:
        self.notes: list[str] = []
        self._client = client
        self._health: dict[str, PodHealth] = {}
        self._due_at: float | None = None

    def of(self, jobs: Iterable[Workload]) -> dict[str, PodHealth]:
        """Return the pods by namespace. A failure to read them becomes one of `notes`."""
        if self._due_at is None or self._client.monotonic() >= self._due_at:
            suspects = sorted(filter(has_pods_to_read, jobs), key=_most_suspect_first)
            self._read(list(dict.fromkeys(job.namespace for job in suspects)))
            self._due_at = self._client.monotonic() + REFRESH_SECONDS if suspects else None
        return self._health

    def _read(self, namespaces: list[str]) -> None:
        reader = JobPodReader(self._client)
        self._health, self.notes = {}, []
        for namespace in namespaces[:MOST_NAMESPACES]:
            try:
                self._health[namespace] = PodHealth(reader.namespace(namespace))
            except ApiError as error:
                self._note(error)
                if error.code != HTTPStatus.FORBIDDEN:
                    return
        if rest := set(namespaces[MOST_NAMESPACES:]):
            try:
                self._health |= {name: PodHealth(pods) for name, pods in reader.pending().items() if name in rest}
            except ApiError as error:
                self._note(error)
            else:
                self.notes.append(f'In {len(rest):,} of the namespaces only Pending pods were read. Use -n for all.')

    def _note(self, error: ApiError) -> None:
        self.notes = self.notes or [f'Some pods could not be read, so a stuck job may not show as such. {error.cause}']


def _most_suspect_first(job: Workload) -> tuple[bool, int]:
    return job.state is JobState.ADMITTED, job.state_since or 0
