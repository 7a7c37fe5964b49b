"""The walk along the API side of the set-up, for `doctor` and `agent diagnose` alike."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..kube.client import Client, path_of
from ..kube.discovery import kueue_version, served_versions
from ..problem import as_problem
from ..sources import operator
from ..text import printable, some
from .access import Account, check_access, check_account, needs
from .findings import Finding, Result, attempt, from_problem

_RESULTS: dict[str, Result] = {'WARNING': 'warn', 'CRITICAL': 'fail'}


class ApiWalk:
    """`kueue` and `red_hat` are the versions served, known once findings() has got that far."""

    def __init__(self, client: Client, namespaces: Sequence[str] = (), account: Account | None = None) -> None:
        self._client, self._namespaces, self._account = client, namespaces, account
        self.kueue = self.red_hat = ''

    def findings(self) -> Iterator[Finding]:
        """Ends at the first failure of the API itself, so that a dead server costs one timeout."""
        client = self._client
        try:
            self.red_hat = next(iter(served_versions(client, operator.GROUP)), '')
            if self.red_hat:  # first, since it may say why Kueue's own API is missing
                yield from attempt('operator', self._operator)
            self.kueue = kueue_version(client)
            yield Finding('api', 'pass', f'{client.server} serves {self.kueue}.')
            yield from check_access(client, needs(self.kueue, self.red_hat), self._namespaces, self._account)
            if self._account:
                yield from check_account(client, self._account)
        except Exception as error:
            self.kueue = ''
            yield from_problem('api', 'fail', as_problem(error))
            return
        if self.red_hat:
            yield from attempt('opt-in', self._opt_in)

    def _operator(self) -> Iterator[Finding]:
        health = operator.read_health(self._client, self.red_hat)
        if health.problem:
            yield from_problem('operator', _RESULTS[health.status], health.problem)
        else:
            yield Finding('operator', 'pass', "Red Hat's operator reports Kueue as available.")

    def _opt_in(self) -> Iterator[Finding]:
        """By LocalQueues: Workloads may be too many to list for this, and none runs without a queue."""
        queues = [
            raw['metadata']
            for namespace in self._namespaces or ['']
            for raw in self._client.items(path_of(self.kueue, 'localqueues', namespace))
        ]
        labelled = operator.opted_in(self._client, {queue['namespace'] for queue in queues})
        if missing := [name for name, has_label in labelled.items() if not has_label]:
            detail = f'Jobs can run outside quota in {some(missing)}: they have LocalQueues but have not opted in.'
            names = ' '.join(sorted(missing))
            yield Finding(
                'opt-in', 'warn', detail, f'oc label --overwrite namespace {names} {operator.OPT_IN_LABEL}=true'
            )
        else:
            defaults = some(queue['namespace'] for queue in queues if queue['name'] == 'default') or 'none'
            detail = f'Every namespace with a LocalQueue has opted in. With a default queue: {defaults}.'
            yield Finding('opt-in', 'pass', detail)


def tell_agent(diagnosis: Any, findings: Iterable[Finding]) -> None:
    """`diagnosis` is the base class's collector, which has no result for a link that was not tested."""
    say = {'pass': diagnosis.success, 'warn': diagnosis.warning, 'fail': diagnosis.fail}
    for link, result, detail, fix in findings:
        if result in say:
            say[result](link, printable(detail), category='kueue', remediation=printable(fix) or None)
