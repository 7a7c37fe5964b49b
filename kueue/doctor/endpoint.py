"""Tests the way to Kueue's metrics, with the check's own scraper."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ..problem import Problem
from ..scrape.errors import ScrapeProblem
from ..scrape.page import PageFacts
from ..scrape.scraper import KueueScraper
from .findings import Finding, Link, Result, attempt

NO_RESOURCE_METRICS = Problem(
    'Kueue does not publish quota and usage per ClusterQueue, such as kueue.cluster_queue.resource_usage.gpu',
    "To get them, set metrics.enableClusterQueueResources: true in Kueue's configuration and restart it.",
)
NO_LEADER_REMEDY = "A failover can take over two minutes. If this lasts, check Kueue's pods and their log."
_POD_SECRETS = ('/var/run/secrets/kubernetes.io/serviceaccount/', '/run/secrets/kubernetes.io/serviceaccount/')


def check_endpoint(scraper: KueueScraper, config: Any) -> Iterator[Finding]:
    """Fetches the page as a run would, and submits nothing. `config` is the validated instance."""
    try:
        page = scraper.fetch_facts()
    except ScrapeProblem as problem:
        yield Finding.of(Link(problem.link), Result.FAIL, problem)
        yield Finding(Link.LEADER, Result.SKIP, 'This and the resource metrics are read from the page.')
        return
    token = _token_file(config)
    yield Finding(Link.CONNECT, Result.PASS, 'The metrics endpoint answers.')
    yield _check_tls(config.openmetrics_endpoint.startswith('https'), bool(scraper.http.options['verify']), token)
    yield Finding(
        Link.TOKEN, Result.PASS, f'The token in {token} is accepted.' if token else 'The request is accepted.'
    )
    yield Finding(Link.PAGE, Result.PASS, f'These are the metrics of Kueue {page.version or "before v0.13"}.')
    yield _check_leader(page, scraper.behind_service)
    yield _check_resources(page)
    yield from attempt(Link.SERIES, partial(_count_series, scraper))


def _token_file(config: Any) -> str | None:
    if config.auth_token:
        return str((config.auth_token.reader or {}).get('path'))
    return str(config.bearer_token_path) if config.bearer_token_auth else None


def _check_tls(https: bool, verified: bool, token: str | None) -> Finding:
    if https and verified:
        return Finding(Link.TLS, Result.PASS, 'The certificate is verified.')
    if not https and token:
        fix = 'Use https://, or drop the token if the proxy does not need it.'
        return Finding(Link.TLS, Result.WARN, 'The token is sent over plain HTTP.', fix)
    if token and token.startswith(_POD_SECRETS):
        return Finding(
            Link.TLS,
            Result.WARN,
            "The Agent's own token, with all its rights, goes to an unverified peer.",
            'Verify the certificate, or apply assets/deploy/metrics-token.yaml and point bearer_token_path at it.',
        )
    return Finding(Link.TLS, Result.PASS, f'{"Not verified" if https else "Plain HTTP"}, as configured.')


def _check_leader(page: PageFacts, behind_service: bool) -> Finding:
    if page.leader:
        return Finding(Link.LEADER, Result.PASS, "The page is the leader's.")
    if behind_service:
        fix = f"{NO_LEADER_REMEDY} A forwarded port stays with one pod: forward to the leader's."
        return Finding(Link.LEADER, Result.FAIL, 'Only followers answered, so there are no queue metrics.', fix)
    return Finding(
        Link.LEADER, Result.SKIP, "This replica is a follower. Queue metrics come from the leader's instance."
    )


def _check_resources(page: PageFacts) -> Finding:
    if not (page.leader and page.has_queues):
        return Finding(Link.RESOURCES, Result.SKIP, "Only a leader's page with a ClusterQueue on it can tell.")
    if not page.has_resource_metrics:
        return Finding.of(Link.RESOURCES, Result.WARN, NO_RESOURCE_METRICS)
    return Finding(Link.RESOURCES, Result.PASS, 'Quota and usage per ClusterQueue are published.')


def _count_series(scraper: KueueScraper) -> Iterator[Finding]:
    """Counts the page's series only, because those about Workloads take a full list and several runs to appear."""
    count = scraper.count_series().describe()
    detail = f"Kueue's own metrics make {count} `kueue-check run` also counts the series about Workloads."
    yield Finding(Link.SERIES, Result.PASS, detail)
