"""Each failure is red, and names its cause and its remedy."""

import gc
import gzip
import logging
import threading
import tracemalloc
from pathlib import Path

import pytest
from datadog_checks.base.constants import ServiceCheck
from datadog_checks.kueue.scrape import fetch
from datadog_checks.kueue.scrape.errors import ScrapeProblem

from ..servers.process import free_port
from .mock import PLAIN_PATH, Agent, health, values
from .pages import RELEASES, captured, family, pending, process

PAGE = pending(4) + process(leader=True)


def assert_fails(agent, link, *words):
    message = agent.run()
    assert health() == [(ServiceCheck.CRITICAL, message)]
    assert agent.scraper.page is None
    assert [word for word in words if word not in message] == [], message
    with pytest.raises(ScrapeProblem) as failure:
        agent.scraper.scrape()
    assert failure.value.link == link


@pytest.fixture
def token(tmp_path):
    path = tmp_path / 'token'
    path.write_text('secret-1\n')
    return path


def guard(endpoint, valid):
    """Answers as Kueue does."""

    def answer(request):
        sent = request.headers.get('Authorization')
        if sent == f'Bearer {valid}':
            request.reply(PAGE)
        else:
            request.reply(*(('Authentication failed\n', 500) if sent else ('Unauthorized\n', 401)))

    endpoint.answer = answer


def test_an_unverifiable_certificate_gives_both_choices_and_no_token(tls_endpoint, token):
    agent = Agent(tls_endpoint, bearer_token_auth=True, bearer_token_path=str(token))
    assert_fails(agent, 'tls', 'cannot be verified', 'cert-manager', 'tls_ca_cert', 'tls_verify: false')
    assert tls_endpoint.requests == []


def test_a_certificate_for_another_name_works_with_a_host_header(tls_endpoint):
    tls_endpoint.serve(PAGE)
    options = {
        'openmetrics_endpoint': tls_endpoint.url.replace('127.0.0.1', 'localhost'),
        'tls_ca_cert': tls_endpoint.ca,
    }
    assert_fails(Agent(tls_endpoint, **options), 'tls', 'cannot be verified', 'tls_use_host_header')
    wrong = Agent(tls_endpoint, **options, tls_use_host_header=True, extra_headers={'Host': 'other.test'})
    assert_fails(wrong, 'tls', 'cannot be verified')
    Agent(tls_endpoint, **options, tls_use_host_header=True, extra_headers={'Host': '127.0.0.1'}).scrape()


@pytest.mark.parametrize('no', [False, 'false'])
def test_verification_can_be_turned_off(tls_endpoint, no):
    Agent(tls_endpoint, tls_verify=no).scrape(PAGE)
    assert health() == [(ServiceCheck.OK, '')]


def test_http_to_gos_https_port(endpoint, agent):
    endpoint.serve('Client sent an HTTP request to an HTTPS server.\n', code=400)
    assert_fails(agent, 'tls', 'https://')


def test_http_to_an_https_port_that_hangs_up(tls_endpoint):
    assert_fails(
        Agent(tls_endpoint, openmetrics_endpoint=tls_endpoint.url.replace('https', 'http')), 'connect', 'https://'
    )


def test_https_to_a_plain_port(endpoint):
    agent = Agent(endpoint, openmetrics_endpoint=endpoint.url.replace('http', 'https'), timeout=1)
    endpoint.finish_request = lambda connection, _: (
        connection.recv(4096) and connection.sendall(b'HTTP/1.1 400 \r\n\r\n')
    )
    assert_fails(agent, 'tls', 'plain HTTP')


@pytest.mark.parametrize('option', [{}, {'bearer_token_auth': 'false'}])
def test_no_token_is_sent_unless_asked_for(endpoint, token, option):
    guard(endpoint, 'secret-1')
    assert_fails(Agent(endpoint, bearer_token_path=str(token), **option), 'token', '401', 'bearer_token_auth')


def test_403_names_the_role_to_bind(endpoint, agent):
    endpoint.serve('Authorization denied for user x\n', code=403)
    assert_fails(agent, 'token', '403', 'kueue-metrics-reader')


@pytest.mark.parametrize('style', ['bearer_token_auth', 'auth_token'])
def test_a_rotated_token_is_picked_up_and_a_stale_one_is_not_an_outage(endpoint, token, style, caplog):
    caplog.set_level(logging.DEBUG)
    header = {'type': 'header', 'name': 'Authorization', 'value': 'Bearer <TOKEN>'}
    options = {
        'bearer_token_auth': True,
        'auth_token': {'reader': {'type': 'file', 'path': str(token)}, 'writer': header},
    }
    agent = Agent(endpoint, bearer_token_path=str(token), **{style: options[style]})
    guard(endpoint, 'secret-1')
    agent.scrape()
    guard(endpoint, 'secret-2')
    assert_fails(agent, 'token', '500', 'Kueue is up', 'stale')
    assert 'secret-' not in agent.report + caplog.text
    token.write_text('secret-2')
    agent.scrape()


def test_a_token_rotated_during_the_request_is_tried_at_once(endpoint, token):
    def rotate(request):
        token.write_text('secret-2')
        guard(endpoint, 'secret-2')
        endpoint.answer(request)

    endpoint.answer = rotate
    Agent(endpoint, bearer_token_auth=True, bearer_token_path=str(token)).scrape()
    assert [headers['Authorization'] for headers in endpoint.requests] == ['Bearer secret-1', 'Bearer secret-2']


def test_a_bad_token_file_is_named_but_not_quoted(endpoint, token):
    agent = Agent(endpoint, bearer_token_auth=True, bearer_token_path=str(token))
    token.write_text('secret-1\nsecret-2')
    assert_fails(agent, 'token', 'one line')
    assert 'secret-' not in agent.report
    token.unlink()
    assert_fails(agent, 'token', str(token), 'mounted')


@pytest.mark.parametrize(('content', 'words'), [(None, 'No such file'), ('', 'holds no certificate')])
def test_a_ca_file_that_is_not_there_yet_is_named(tls_endpoint, tmp_path, content, words):
    tls_endpoint.serve(PAGE)
    ca = tmp_path / 'mounted.crt'
    if content is not None:
        ca.write_text(content)
    agent = Agent(tls_endpoint, tls_ca_cert=str(ca))
    assert_fails(agent, 'tls', str(ca), words, 'kueue-check-ca')
    ca.write_text(Path(tls_endpoint.ca).read_text())
    agent.scrape()


@pytest.mark.parametrize('start', ['', 'me:hunter2@'])
def test_an_endpoint_without_a_scheme(endpoint, start):
    agent = Agent(endpoint, openmetrics_endpoint=endpoint.url.replace('http://', start))
    assert_fails(agent, 'connect', 'https://')
    assert 'hunter2' not in agent.report


def test_a_refused_connection(endpoint):
    agent = Agent(endpoint, openmetrics_endpoint=f'http://me:hunter2@127.0.0.1:{free_port()}/metrics')
    assert_fails(agent, 'connect', 'refused', 'pod is ready')
    assert 'hunter2' not in agent.report


def test_a_password_in_the_endpoint_is_sent_but_reaches_no_tag(endpoint, aggregator):
    agent = Agent(endpoint, openmetrics_endpoint=endpoint.url.replace('//', '//me:hunter2@'), tag_by_endpoint=True)
    agent.scrape(pending(1))
    assert endpoint.requests[0]['Authorization'].startswith('Basic ')
    sent = (*aggregator.metrics('kueue.pending_workloads'), *aggregator.service_checks('kueue.openmetrics.health'))
    assert {tag for each in sent for tag in each.tags if tag.startswith('endpoint:')} == {f'endpoint:{endpoint.url}'}


def test_ignore_connection_errors_spares_the_run_but_not_the_health_check(endpoint):
    url = f'http://127.0.0.1:{free_port()}/metrics'
    Agent(endpoint, openmetrics_endpoint=url, ignore_connection_errors=True).scrape()
    assert [status for status, _ in health()] == [ServiceCheck.CRITICAL]


@pytest.mark.parametrize(
    ('start', 'drip'),
    [
        (b'', b''),
        (b'HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n', b''),
        (b'HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n', b'\n'),
        (b'HTTP/1.1 200 OK\r\nSlow: ', b'x'),
    ],
    ids=['hung', 'stalled', 'dripping body', 'dripping header'],
)
def test_a_slow_server_times_out(endpoint, start, drip):
    def answer(request):
        request.wfile.write(start)
        while not endpoint.stopped.wait(0.01):
            request.wfile.write(drip)

    endpoint.answer = answer
    assert_fails(Agent(endpoint, timeout=0.1), 'connect', 'timed out', 'NetworkPolicy')


def test_cancel_ends_a_download(endpoint, agent):
    begun = threading.Event()

    def answer(request):
        request.reply(PAGE, Content_Length=99999)
        begun.set()
        while not endpoint.stopped.wait(0.01):
            request.wfile.write(b'\n')

    endpoint.answer = answer
    run = threading.Thread(target=agent.run)
    run.start()
    assert begun.wait(5)
    agent.check.cancel()
    assert endpoint.hung_up.wait(5)
    run.join(5)
    assert not run.is_alive()


def test_cancel_closes_a_kept_connection(tls_endpoint):
    agent = Agent(tls_endpoint, tls_verify=False)
    agent.scrape(PAGE)
    assert not tls_endpoint.hung_up.is_set()
    agent.check.cancel()
    assert tls_endpoint.hung_up.wait(5)


@pytest.mark.parametrize(
    ('body', 'headers'),
    [
        (PAGE, {'Content_Length': 99999, 'Connection': 'close'}),
        (pending(4567)[:-2], {}),
        (gzip.compress(PAGE.encode())[:-30], {'Content_Encoding': 'gzip'}),
        (PAGE, {'Content_Type': 'application/openmetrics-text'}),
    ],
    ids=['connection', 'line', 'gzip', 'no EOF'],
)
def test_nothing_of_a_truncated_page_is_sent(endpoint, agent, aggregator, body, headers):
    endpoint.serve(body, **headers)
    assert_fails(agent, 'page', 'cut short')
    assert aggregator.metric_names == []


@pytest.mark.parametrize('cut_at', ['go_gc', 'leader_election'])
def test_a_followers_page_cut_before_its_lease_is_not_a_sole_replicas(endpoint, agent, cut_at):
    page = captured(RELEASES[0], 1)[3]
    agent.scrape(page)
    endpoint.serve(page.partition(f'# HELP {cut_at}')[0])
    assert_fails(agent, 'page', 'cut short')


def test_the_size_limit_applies_after_decompression(endpoint, agent, monkeypatch):
    monkeypatch.setattr(fetch, 'MAX_BYTES', 1 << 20)
    endpoint.serve(gzip.compress(PAGE.encode()), Content_Encoding='gzip')
    agent.scrape()
    endpoint.serve(gzip.compress(PAGE.encode() + b'\n' * (2 << 20)), Content_Encoding='gzip')
    assert_fails(agent, 'page', 'larger than 1 MiB')


@pytest.mark.parametrize(
    ('body', 'code', 'words'),
    [
        ('<!doctype html>\n<form>Sign in to kueue_dashboard</form>\n', 200, 'login'),
        (family('go_goroutines', 'gauge', ' 5'), 200, "another program's"),
        (process(leader=True).replace('kueue', 'other'), 200, "another program's"),
        ('', 200, 'other content'),
        ('ok', 200, 'other content'),
        (bytes(range(256)), 200, 'other content'),
        (pending('many'), 200, 'not valid Prometheus text'),
        (process(leader=True, started='noon'), 200, 'not valid Prometheus text'),
        ('', 404, 'openmetrics_endpoint'),
        ('', 503, "Kueue's log"),
    ],
)
def test_only_kueues_metrics_are_healthy(endpoint, agent, body, code, words):
    agent.scrape(PAGE)
    endpoint.serve(body, code=code)
    assert_fails(agent, 'page', words)
    agent.scrape(PAGE)
    assert values('pending_workloads') == [4]


def test_an_old_kueue_with_no_queues_is_healthy(agent):
    agent.scrape(process(leader=True))
    assert not agent.scraper.page.has_queues


def test_http_options_reach_the_request(endpoint):
    Agent(endpoint, username='me', password='pw', extra_headers={'X-Site': 'a'}).scrape(PAGE)
    [headers] = endpoint.requests
    assert (headers['Authorization'], headers['X-Site']) == ('Basic bWU6cHc=', 'a')


def test_a_cancelled_run_reports_nothing(endpoint, agent):
    def cancel_and_break_off(request):
        agent.check.cancel()
        request.reply(PAGE, Content_Length=99999, Connection='close')

    endpoint.answer = cancel_and_break_off
    assert agent.run() is None
    assert health() == []


BULK = 8 << 20


@pytest.mark.parametrize(
    ('body', 'headers'),
    [
        (PAGE + 'x' * 3 * BULK, {}),
        (PAGE + 'x' * BULK, {}),
        (PAGE + 'x' * BULK, {'Content_Length': 2 * BULK, 'Connection': 'close'}),
        ('x' * BULK + '\n', {}),
        (PAGE + family('kueue_x', 'gauge', '{a="' + 'x' * BULK + '"} 1'), {}),
    ],
    ids=['too large', 'no last newline', 'connection lost', 'not metrics', 'malformed'],
)
def test_a_refused_page_is_let_go_without_the_garbage_collector(endpoint, agent, monkeypatch, body, headers):
    monkeypatch.setattr(fetch, 'MAX_BYTES', 2 * BULK)
    endpoint.serve(body.encode(), **headers)
    gc.disable()
    tracemalloc.start()
    try:
        with pytest.raises(ScrapeProblem) as kept:
            agent.scraper.scrape()
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept.value.link == 'page'
    assert held < BULK / 4


@pytest.mark.parametrize(
    ('filler', 'words'),
    [
        ('\n' * (fetch.MAX_LINES + 1), '5,000,000 lines'),
        ('#\n' * 40_000, '64 KiB of comments'),
        ('# TYPE a gauge\na 1\n' * 10_001, '10,000 metric families'),
        (family('kueue_x', 'gauge', '{' + 'a="1",' * 20_000 + '} 1'), 'longer than 64 KiB'),
    ],
    ids=['blank lines', 'comments', 'families', 'labels'],
)
def test_a_page_past_a_limit_is_refused(endpoint, agent, filler, words):
    endpoint.serve(PAGE + filler)
    assert_fails(agent, 'page', words)


def test_nothing_of_a_longer_page_is_left_in_the_next(agent):
    agent.scrape(pending(4) + family('kueue_admitted_active_workloads', 'gauge', ' 1'))
    agent.scrape(pending(5))
    assert values('pending_workloads') == [5]
    assert values('admitted.active_workloads') == []


def test_blank_lines_within_the_limit_are_passed_over(agent):
    agent.scrape('\n' * 1000 + pending(4).replace('gauge\n', 'gauge\n\n \n') + '\n' * 1000 + process(leader=True))
    assert values('pending_workloads') == [4]


@pytest.mark.parametrize('path', [{}, PLAIN_PATH], ids=['fast', 'plain'])
@pytest.mark.parametrize('sample', ['_sum many', '_bucket{le="soon"} 1', '_sum'])
def test_a_bad_family_is_named_and_stops_no_other(endpoint, path, sample):
    endpoint.serve(family('kueue_odd_seconds', 'histogram', sample) + PAGE)
    assert_fails(Agent(endpoint, **path), 'page', 'not valid Prometheus text', 'kueue_odd_seconds')
    assert set(values('pending_workloads')) == {4}
