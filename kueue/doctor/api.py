"""Tests what the check needs from the Kubernetes API, in the order in which one depends on another."""

from collections.abc import Iterator
from functools import partial

from ..kube.client import Client
from ..kube.discovery import kueue_version
from ..problem import as_problem
from ..sources import operator
from .access import check_access
from .findings import Finding, Link, Result, attempt
from .lease import check_lease
from .openshift import check_operator, check_opt_in
from .scope import AccessScope


class ApiDiagnosis:
    """One pass over the API's links. The two versions are known once `findings()` has ended.

    `kueue_version` stays None if the API failed, and `operator_version` if Red Hat's operator is not installed.
    """

    def __init__(self, client: Client, scope: AccessScope) -> None:
        self._client, self._scope = client, scope
        self.kueue_version: str | None = None
        self.operator_version: str | None = None

    def findings(self) -> Iterator[Finding]:
        """Ends at the first failure of the API itself, so that a dead server costs only one timeout."""
        client, scope = self._client, self._scope
        try:
            self.operator_version = operator.served_version(client)
            if self.operator_version:
                # The operator comes first, since its status may say why Kueue's own API is missing.
                yield from attempt(Link.OPERATOR, partial(check_operator, client, self.operator_version))
            version = kueue_version(client)
            yield Finding(Link.API, Result.PASS, f'{client.server} serves {version}.')
            yield from check_access(client, scope, version, self.operator_version)
        except Exception as error:
            yield Finding.of(Link.API, Result.FAIL, as_problem(error))
            return
        self.kueue_version = version
        yield from attempt(Link.CHECK_LEASE, partial(check_lease, client, scope))
        if self.operator_version:
            yield from attempt(Link.OPT_IN, partial(check_opt_in, client, version, scope.namespaces))
