"""Answers `agent diagnose` with the tests that the Agent's own rights allow."""

from collections.abc import Iterable
from typing import Any

from ..kube.client import Client
from ..scrape.scraper import KueueScraper
from ..text import printable
from .api import ApiDiagnosis
from .endpoint import check_endpoint
from .findings import Finding, Result
from .scope import AccessScope


def diagnose_instance(diagnosis: Any, config: Any, scraper: KueueScraper | None, client: Client | None) -> None:
    """Tests one validated instance, and hands the findings to `diagnosis`, which is the base class's collector.

    `scraper` is None for an instance without an endpoint, and `client` for one that does not read Workloads.
    """
    if scraper:
        _tell_agent(diagnosis, check_endpoint(scraper, config))
    if client:
        _tell_agent(diagnosis, ApiDiagnosis(client, AccessScope.of_instance(config)).findings())


def _tell_agent(diagnosis: Any, findings: Iterable[Finding]) -> None:
    # The Agent has no result for a link that was not tested.
    report = {Result.PASS: diagnosis.success, Result.WARN: diagnosis.warning, Result.FAIL: diagnosis.fail}
    for finding in findings:
        if finding.result in report:
            remediation = printable(finding.fix) or None
            report[finding.result](
                finding.link.value, printable(finding.detail), category='kueue', remediation=remediation
            )
