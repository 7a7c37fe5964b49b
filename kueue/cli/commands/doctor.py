"""`kueue-check doctor`: tests each link from the Agent to Kueue, and prints the fix for those that are broken."""

import argparse
import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ...check import KueueCheck
from ...doctor.access import Account
from ...doctor.diagnose import ApiWalk
from ...doctor.endpoint import check_endpoint
from ...doctor.findings import Finding, attempt, from_problem
from ...doctor.installation import check_service, check_visibility
from ...kube.client import Client
from ...problem import Problem
from ...testing.submissions import stand_in_for_agent
from .. import values
from ..cluster import cluster_credentials
from ..config import add_config_arguments, load_checks, misspellings
from ..render.output import Terminal, print_json

TIMEOUT = 10
_NO_ENDPOINT = Finding(
    'connect',
    'skip',
    'No endpoint was given, so TLS, the token and the metrics were not tested.',
    'Give --config conf.yaml. Or forward port 8443 of a Kueue pod, and give --endpoint '
    'https://127.0.0.1:8443/metrics --insecure --token-file FILE.',
)
_OWN_ACCESS = Finding(
    'access',
    'skip',
    "Access was tested with this command's credentials, which may not be the Agent's.",
    "To test the Agent's, give --service-account NAMESPACE/NAME.",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser, required=False)
    parser.add_argument(
        '--service-account', metavar='NAMESPACE/NAME', type=_account, help="test this account's permissions, not yours"
    )


def main(args: argparse.Namespace) -> int:
    stand_in_for_agent()
    checks = load_checks(args) if args.config or args.endpoint else []
    if not checks and (args.token_file or args.ca_cert or args.insecure):
        raise Problem('--token-file, --ca-cert and --insecure need an endpoint', 'Add --endpoint or --config.')
    page, rows = Terminal(), []
    with contextlib.ExitStack() as stack:
        for check in checks:
            stack.callback(check.cancel)
        walks = [_instance(check, args) for check in checks] or [_cluster_alone(args)]
        for number, walk in enumerate(walks, 1):
            if len(walks) > 1 and not args.json:
                page.heading(f'Instance {number}')
            last_fix = ''
            for finding in walk:
                rows.append({'instance': number, **finding._asdict()})
                if not args.json:
                    _show(page, finding._replace(fix='The same.') if finding.fix == last_fix != '' else finding)
                last_fix = finding.fix
    totals = Counter(row['result'] for row in rows)
    if args.json:
        print_json({'ok': not totals['fail'], 'findings': rows})
    else:
        page.line()
        page.heading('{fail} failed, {warn} to look at, {pass} passed, {skip} not tested.'.format_map(totals))
    return 1 if totals['fail'] else 0


def _instance(check: KueueCheck, args: argparse.Namespace) -> Iterator[Finding]:
    yield from (from_problem('options', 'warn', problem) for problem in misspellings(check))
    findings = list(check_endpoint(check.scraper, check.config))
    yield from findings
    if not (check.reporter and check.client):
        yield Finding('api', 'skip', 'Workload events and metrics are off, so the Kubernetes API is not used.')
        return
    as_configured = check.instance.get('kube_config_dict') and not (args.kubeconfig or args.context)
    reached = any(finding.link == 'page' and finding.result == 'pass' for finding in findings)
    yield from _cluster(check.client, check.settings.namespaces, args.service_account, reached, bool(as_configured))


def _cluster_alone(args: argparse.Namespace) -> Iterator[Finding]:
    yield _NO_ENDPOINT
    with contextlib.closing(Client(cluster_credentials(args))) as client:
        yield from _cluster(client, (), args.service_account, reached=False, as_configured=False)


def _cluster(
    client: Client, namespaces: Sequence[str], account: Account | None, reached: bool, as_configured: bool
) -> Iterator[Finding]:
    client.timeout = min(client.timeout, TIMEOUT)
    walk = ApiWalk(client, namespaces, account)
    yield from walk.findings()
    if walk.kueue:
        yield from attempt('service', partial(check_service, client, bool(walk.red_hat), reached))
        yield from attempt('visibility', partial(check_visibility, client, walk.kueue))
        if not (account or as_configured):
            yield _OWN_ACCESS


def _show(page: Terminal, finding: Finding) -> None:
    result = finding.result.upper() if finding.result in ('warn', 'fail') else finding.result
    page.line(finding.detail, f'{result}  {finding.link:<12}')
    if finding.fix:
        page.line(finding.fix, f'{"" if finding.result == "skip" else "fix: ":>18}')


def _account(value: str) -> Account:
    return Account(*values.namespaced(value))
