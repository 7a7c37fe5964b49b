import json

import pytest
from datadog_checks.kueue.problem import Problem
from datadog_checks.kueue.sources.prometheus import Prometheus

from ..scrape import conftest as scrape_fixtures
from ..servers.process import HOST, free_port

endpoint, tls_endpoint = scrape_fixtures.endpoint, scrape_fixtures.tls_endpoint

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
        (401, 'no org id\n', 'answered 401: no org id.*--prometheus-header'),
        (502, 'upstream \x1b[31mis down', r'upstream  \[31mis down'),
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


@pytest.mark.parametrize(
    'content',
    [
        b'X-Api-Key: se:cr=et\nAuthorization: Basic abc==\n',
        b'\xef\xbb\xbf# Mimir\r\n\r\n X-Api-Key=se:cr=et \r\nAuthorization:Basic abc==',
    ],
)
def test_headers_come_from_flags_and_files(tmp_path, endpoint, content):
    (tmp_path / 'headers').write_bytes(content)
    endpoint.serve(RESULT)
    Prometheus(endpoint.url, headers=['X-Scope-OrgID: a|b'], header_files=[tmp_path / 'headers']).query('up')
    [sent] = endpoint.requests
    assert sent['X-Scope-OrgID'] == 'a|b'
    assert sent['X-Api-Key'] == 'se:cr=et'
    assert sent['Authorization'] == 'Basic abc=='


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        (b'X-Key: hunter2', r'answered 401: bad key \[hidden\]'),
        (b'X-Key: a\nhunter2', 'Line 2 of .* is not a header'),
        (b'\n', 'holds no header'),
        ('X-Key: hunter2'.encode('utf-16'), 'not UTF-8'),
        (b'X-Key: hunter2\n' * 5000, 'larger than 64 KiB'),
    ],
    ids=['echoed', 'bad line', 'empty', 'utf-16', 'huge'],
)
def test_a_header_files_values_reach_no_message(tmp_path, endpoint, content, message):
    (tmp_path / 'headers').write_bytes(content)
    endpoint.serve('bad key hunter2', code=401)
    with pytest.raises(Problem, match=message) as caught:
        Prometheus(endpoint.url, header_files=[tmp_path / 'headers']).query('up')
    assert 'hunter2' not in str(caught.value)


@pytest.mark.parametrize('value', ['session=hunter2; theme=dark', 'hunter2, spare', 'Bearer hunter2'])
def test_no_part_of_a_secret_header_is_quoted_back(tmp_path, endpoint, value):
    (tmp_path / 'headers').write_text(f'X-Key: {value}')
    endpoint.serve('bad key hunter2', code=401)
    with pytest.raises(Problem, match=r'bad key \[hidden\]'):
        Prometheus(endpoint.url, header_files=[tmp_path / 'headers']).query('up')


def test_an_authorization_from_the_command_line_is_not_quoted_back(endpoint):
    endpoint.serve('bad key hunter2', code=401)
    with pytest.raises(Problem, match=r'bad key \[hidden\]'):
        Prometheus(endpoint.url, headers=['Authorization: Bearer hunter2']).query('up')
