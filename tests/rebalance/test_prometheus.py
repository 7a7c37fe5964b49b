import json

import pytest
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.rebalance.prometheus import Prometheus

from ..servers.process import HOST, free_port

RESULT = json.dumps({'status': 'success', 'data': {'result': [{'metric': {}, 'value': [0, '7']}]}})


def test_a_managed_service_is_verified_and_gets_the_current_token(tmp_path, tls_endpoint):
    token, seen, url = tmp_path / 'token', [], f'https://{HOST}:{tls_endpoint.server_port}'

    def answer(request):
        seen.append((request.path, request.headers['Authorization']))
        request.reply(RESULT)

    tls_endpoint.answer = answer
    managed = Prometheus(f'{url}/tenant/', token, tls_endpoint.ca)
    for value in ('first', 'rotated'):
        token.write_text(f'{value}\n')
        assert managed.query('up') == [({}, 7)]
    with pytest.raises(Problem, match='--prometheus-ca-file'):
        Prometheus(url, token).query('up')
    assert seen == [('/tenant/api/v1/query?query=up', f'Bearer {value}') for value in ('first', 'rotated')]


@pytest.mark.parametrize(
    ('status', 'body', 'message'),
    [
        (403, '', '--prometheus-token-file'),
        (200, '<html>', 'no query result'),
        (200, '[]', 'no query result'),
        (302, '', 'answered 302'),
        (422, '{"status": "error", "error": "too many samples"}', 'too many samples'),
    ],
)
def test_a_bad_reply_names_its_cause(endpoint, status, body, message):
    endpoint.serve(body, code=status, Location='/login')
    with pytest.raises(Problem, match=message):
        Prometheus(endpoint.url).query('up')


@pytest.mark.parametrize(
    ('token', 'message'),
    [('secret', 'unreachable'), ('secret\nsecret', 'does not hold a token'), (None, 'Cannot read')],
)
def test_no_secret_reaches_a_message(tmp_path, token, message):
    if token:
        (tmp_path / 'token').write_text(token)
    with pytest.raises(Problem, match=message) as caught:
        Prometheus(f'http://me:secret@{HOST}:{free_port()}?key=secret', tmp_path / 'token').query('up')
    assert 'secret' not in str(caught.value).replace(str(tmp_path), '')


@pytest.mark.parametrize('url', ['', 'prometheus:9090', 'file:///etc', 'http://', 'http://[', 'http://host:port'])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(Problem, match='not an http or https URL'):
        Prometheus(url)


def test_a_host_that_cannot_be_a_name_is_refused():
    with pytest.raises(Problem, match='Check --prometheus-url'):
        Prometheus('http://127.0..1:9').query('up')
