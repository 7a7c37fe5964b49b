"""Prints the findings of `doctor`.

Both functions take one sequence of findings for each instance, and return whether none failed.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...doctor.findings import Finding, Link, Result
from .output import Terminal, print_json

_LINK_WIDTH = max(map(len, Link)) + 1
_DETAIL_COLUMN = len('pass  ') + _LINK_WIDTH


@dataclass(frozen=True)
class InstanceFinding:
    """A finding with the number of its instance, counted from 1."""

    instance: int
    link: Link
    result: Result
    detail: str
    fix: str


@dataclass(frozen=True)
class DoctorReport:
    """What `doctor --json` prints."""

    ok: bool
    findings: list[InstanceFinding]


def print_findings_as_json(instances: Sequence[Iterable[Finding]]) -> bool:
    findings = [
        InstanceFinding(number, finding.link, finding.result, finding.detail, finding.fix)
        for number, of_instance in enumerate(instances, 1)
        for finding in of_instance
    ]
    report = DoctorReport(all(finding.result is not Result.FAIL for finding in findings), findings)
    print_json(report)
    return report.ok


def print_findings(instances: Sequence[Iterable[Finding]]) -> bool:
    """Prints each finding as soon as it is made, since a broken link can take a whole timeout."""
    page = Terminal({'red': '^FAIL', 'yellow': '^WARN'})
    totals: Counter[Result] = Counter()
    for number, findings in enumerate(instances, 1):
        if len(instances) > 1:
            page.heading(f'Instance {number}')
        previous_fix = None
        for finding in findings:
            totals[finding.result] += 1
            _print_finding(page, finding, 'The same.' if finding.fix == previous_fix else finding.fix)
            previous_fix = finding.fix
    page.line()
    page.heading(
        f'{totals[Result.FAIL]} failed, {totals[Result.WARN]} to look at, {totals[Result.PASS]} passed, '
        f'{totals[Result.SKIP]} not tested.'
    )
    return not totals[Result.FAIL]


def _print_finding(page: Terminal, finding: Finding, fix: str) -> None:
    needs_attention = finding.result in (Result.WARN, Result.FAIL)
    result = finding.result.upper() if needs_attention else finding.result
    page.line(finding.detail, f'{result}  {finding.link:<{_LINK_WIDTH}}')
    if finding.fix:
        page.line(fix, ('fix: ' if needs_attention else '').rjust(_DETAIL_COLUMN))
