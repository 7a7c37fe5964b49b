"""`kueue-check doctor` tests each link from the Agent to Kueue, and prints the fix for those that are broken."""

import argparse
import contextlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...check import KueueCheck
from ...doctor.api import ApiDiagnosis
from ...doctor.endpoint import check_endpoint
from ...doctor.findings import Finding, Link, Result, attempt
from ...doctor.installation import check_services, check_visibility
from ...doctor.scope import AccessScope, ServiceAccount
from ...kube.client import Client
from ...problem import Problem
from ...testing.submissions import stand_in_for_agent
from .. import values
from ..cluster import cluster_client, cluster_credentials
from ..config import add_config_arguments, load_checks, misspellings
from ..render.doctor import print_findings, print_findings_as_json

TIMEOUT_SECONDS = 10
_NO_ENDPOINT_GIVEN = Finding(
    Link.CONNECT,
    Result.SKIP,
    'No endpoint was given, so TLS, the token and the metrics were not tested.',
    'Give --config conf.yaml. Or forward port 8443 of a Kueue pod, and give --endpoint '
    'https://127.0.0.1:8443/metrics --insecure --token-file FILE.',
)
_INSTANCE_WITHOUT_ENDPOINT = Finding(
    Link.CONNECT, Result.SKIP, 'This instance has no openmetrics_endpoint, so it reports on Workloads only.'
)
_OWN_ACCESS = Finding(
    Link.ACCESS,
    Result.SKIP,
    "Access was tested with this command's credentials, which may not be the Agent's.",
    "To test the Agent's, give --service-account NAMESPACE/NAME.",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser, required=False)
    parser.add_argument(
        '--service-account', metavar='NAMESPACE/NAME', type=_account, help="test this account's permissions, not yours"
    )
    parser.add_argument(
        '-n',
        '--namespace',
        metavar='NAME,...',
        type=values.namespaces,
        help='test access to Workloads and LocalQueues in these namespaces only',
    )


def main(args: argparse.Namespace) -> int:
    stand_in_for_agent()
    checks = load_checks(args) if args.config or args.endpoint else []
    if not checks and (args.token_file or args.ca_cert or args.insecure):
        raise Problem('--token-file, --ca-cert and --insecure need an endpoint', 'Add --endpoint or --config.')
    with contextlib.ExitStack() as stack:
        for check in checks:
            stack.callback(check.cancel)
        instances = [_examine_instance(check, args) for check in checks] or [_examine_without_instance(args)]
        is_ok = print_findings_as_json(instances) if args.json else print_findings(instances)
    return 0 if is_ok else 1


def _examine_instance(check: KueueCheck, args: argparse.Namespace) -> Iterator[Finding]:
    for problem in misspellings(check):
        yield Finding.of(Link.OPTIONS, Result.WARN, problem)
    scraper = check.scraper
    of_endpoint = list(check_endpoint(scraper, check.config)) if scraper else [_INSTANCE_WITHOUT_ENDPOINT]
    yield from of_endpoint
    if not (check.reporter and check.client):
        yield _workloads_are_off(check)
        return
    as_configured = bool(check.instance.get('kube_config_dict')) and not (args.kubeconfig or args.context)
    scope = replace(AccessScope.of_instance(check.config), client_is_agent=as_configured)
    metrics_were_read = any(each.link is Link.PAGE and each.result is Result.PASS for each in of_endpoint)
    yield from _examine_cluster(
        check.client, _with_flags(scope, args), needs_service=bool(scraper) and not metrics_were_read
    )


def _examine_without_instance(args: argparse.Namespace) -> Iterator[Finding]:
    yield _NO_ENDPOINT_GIVEN
    with contextlib.closing(cluster_client(args)) as client:
        yield from _examine_cluster(client, _with_flags(AccessScope(), args), needs_service=True)


def _examine_cluster(client: Client, scope: AccessScope, needs_service: bool) -> Iterator[Finding]:
    client.timeout = min(client.timeout, TIMEOUT_SECONDS)
    api = ApiDiagnosis(client, scope)
    yield from api.findings()
    if api.kueue_version is None:
        return
    yield from attempt(Link.SERVICE, partial(check_services, client, bool(api.operator_version), needs_service))
    # Only the commands use the visibility API, so the Agent is not told to ask for it.
    if not scope.client_is_agent:
        yield from attempt(Link.VISIBILITY, partial(check_visibility, client, api.kueue_version, scope.namespaces))
    if not scope.is_about_agent:
        yield _OWN_ACCESS


def _with_flags(scope: AccessScope, args: argparse.Namespace) -> AccessScope:
    """In a pod, the command is taken to be in the Agent's container, and so to have the Agent's credentials."""
    return replace(
        scope,
        namespaces=args.namespace or scope.namespaces,
        account=args.service_account,
        client_is_agent=scope.client_is_agent or cluster_credentials(args).is_pod,
    )


def _workloads_are_off(check: KueueCheck) -> Finding:
    detail = 'Workload events and metrics are off, so the Kubernetes API is not used.'
    if check.config.collect_workload_metrics is None:
        fix = 'collect_workload_events: false also ends GPU time. To keep that, set collect_workload_metrics: true.'
        return Finding(Link.API, Result.SKIP, detail, fix)
    return Finding(Link.API, Result.SKIP, detail)


def _account(value: str) -> ServiceAccount:
    return ServiceAccount(*values.namespaced(value))
