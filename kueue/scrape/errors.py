"""The ways in which a scrape fails, each with its remedy. No message quotes a header or an error page."""

from enum import StrEnum
from ssl import SSLError

from requests import exceptions
from urllib3.exceptions import ReadTimeoutError

from ..problem import Problem
from ..text import printable, shorten

_LONGEST_DETAIL = 200
ENDPOINT_REMEDY = (
    'Point openmetrics_endpoint at /metrics on port 8443 of the Service kueue-controller-manager-metrics-service '
    'or of one of its pods.'
)
_USE_HTTPS = 'Every supported Kueue serves only HTTPS: start openmetrics_endpoint with https://.'
_READER = "Bind the ClusterRole kueue-metrics-reader to the Agent's service account."


class ScrapeStep(StrEnum):
    """One step on the way to the metrics, under the name that `doctor` shows."""

    CONNECT = 'connect'
    TLS = 'tls'
    TOKEN = 'token'
    PAGE = 'page'


class ScrapeProblem(Problem):
    """A failed scrape. `link` is the first step that failed."""

    def __init__(self, link: ScrapeStep, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.link = link

    def without_traceback(self) -> 'ScrapeProblem':
        """Returns a copy that is safe to keep: the frames of a traceback would keep the whole page in memory."""
        return ScrapeProblem(self.link, self.cause, self.remedy)


def timed_out(where: str) -> ScrapeProblem:
    return ScrapeProblem(
        ScrapeStep.CONNECT,
        f'The request to {where} timed out',
        "Check that no NetworkPolicy keeps the Agent from Kueue's metrics port; Red Hat's operator installs one. "
        'For a very large page, raise timeout.',
    )


def cut_short(where: str) -> ScrapeProblem:
    return ScrapeProblem(
        ScrapeStep.PAGE,
        f'The page from {where} was cut short',
        "If this lasts, check whether Kueue's pod is restarting, and the limits of any proxy on the way.",
    )


def not_kueue(where: str, what: str) -> ScrapeProblem:
    return ScrapeProblem(ScrapeStep.PAGE, f"{where} answered with {what}, not with Kueue's metrics", ENDPOINT_REMEDY)


def too_large(where: str, limit: str) -> ScrapeProblem:
    return ScrapeProblem(
        ScrapeStep.PAGE,
        f'The page from {where} is larger than {limit}',
        "Check that openmetrics_endpoint is Kueue's. If it is, narrow metrics.localQueueMetrics in its configuration.",
    )


def malformed(where: str, detail: str) -> ScrapeProblem:
    return ScrapeProblem(
        ScrapeStep.PAGE,
        f'The page from {where} is not valid Prometheus text ({printable(shorten(detail, _LONGEST_DETAIL))})',
        'Check that no proxy on the way rewrites it.',
    )


def refused(where: str, code: int, body: bytes) -> ScrapeProblem:
    """Explains an HTTP status other than 200, from the start of the reply's body."""
    cause = f'{where} answered {code}'
    if code == 401:
        remedy = f'Set bearer_token_auth: true, or check the token that is sent. {_READER}'
        return ScrapeProblem(ScrapeStep.TOKEN, f'{cause}: it wants a token', remedy)
    if code == 403:
        return ScrapeProblem(ScrapeStep.TOKEN, f'{cause}: the token may not get /metrics', _READER)
    if code == 500 and body.startswith((b'Authentication failed', b'Authorization for')):
        return ScrapeProblem(
            ScrapeStep.TOKEN,
            f'{cause}: Kueue is up, but the token is stale or wrong, or Kueue could not have it reviewed',
            "Send a current service account token of this cluster. If it is one, check Kueue's access to the "
            'API server.',
        )
    if code == 400 and b'HTTPS' in body:
        return ScrapeProblem(ScrapeStep.TLS, f'{cause}: plain HTTP was sent to an HTTPS port', _USE_HTTPS)
    return ScrapeProblem(
        ScrapeStep.PAGE, cause, "Check Kueue's log and any proxy on the way." if code >= 500 else ENDPOINT_REMEDY
    )


def failed(where: str, error: Exception) -> ScrapeProblem:
    """Explains an exception from sending the request or reading the reply."""
    chain: list[BaseException] = [error]
    while earlier := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(earlier)
    root = chain[-1]
    detail = shorten(printable(getattr(root, 'strerror', None) or type(root).__name__), _LONGEST_DETAIL)

    if any(isinstance(each, exceptions.Timeout | ReadTimeoutError) for each in chain):
        return timed_out(where)
    if isinstance(error, exceptions.SSLError | SSLError):
        return _tls_failed(where, root, detail)
    if isinstance(error, exceptions.ChunkedEncodingError | exceptions.ContentDecodingError):
        return cut_short(where)
    if isinstance(error, exceptions.ProxyError):
        remedy = "Set skip_proxy: true, or add Kueue to the Agent's no_proxy list."
        return ScrapeProblem(ScrapeStep.CONNECT, f'Cannot reach {where} through the proxy: {detail}', remedy)
    if isinstance(error, exceptions.ConnectionError):
        hung_up_on_http = where.startswith('http:') and isinstance(root, ConnectionResetError)
        remedy = _USE_HTTPS if hung_up_on_http else f"Check that Kueue's pod is ready. {ENDPOINT_REMEDY}"
        return ScrapeProblem(ScrapeStep.CONNECT, f'Cannot connect to {where}: {detail}', remedy)
    if isinstance(error, exceptions.MissingSchema | exceptions.InvalidSchema):
        return ScrapeProblem(ScrapeStep.CONNECT, 'openmetrics_endpoint is not an http or https URL', _USE_HTTPS)
    if isinstance(error, exceptions.InvalidHeader):
        remedy = 'Check that the token and each of the headers is one line of text.'
        return ScrapeProblem(ScrapeStep.TOKEN, f'A header for {where} is not valid', remedy)
    if isinstance(error, OSError) and error.filename:
        remedy = 'Check that the file is mounted and that the Agent may read it.'
        return ScrapeProblem(ScrapeStep.TOKEN, f'Cannot read the token in {error.filename}: {detail}', remedy)
    return ScrapeProblem(ScrapeStep.CONNECT, f'The request to {where} failed: {detail}', ENDPOINT_REMEDY)


def _tls_failed(where: str, root: BaseException, detail: str) -> ScrapeProblem:
    # urllib3 matches host names itself when tls_use_host_header is on, and raises a class of its own.
    if type(root).__name__ in ('SSLCertVerificationError', 'CertificateError'):
        return ScrapeProblem(
            ScrapeStep.TLS,
            f'The certificate of {where} cannot be verified: {getattr(root, "verify_message", "wrong host name")}',
            'By default Kueue makes a certificate that no CA can verify. Either give it one from cert-manager and set '
            "tls_ca_cert (for a pod's IP, also tls_use_host_header and a Host header with the Service's name), or "
            'opt out with tls_verify: false, which sends the token to an unverified peer.',
        )
    remedy = 'If that port speaks plain HTTP, start openmetrics_endpoint with http://. Else check the tls_ options.'
    return ScrapeProblem(ScrapeStep.TLS, f'TLS with {where} failed: {detail}', remedy)
