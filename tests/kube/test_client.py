import gc
import logging
import threading
import tracemalloc

import pytest
import urllib3
from datadog_checks.kueue.kube import client as client_module
from datadog_checks.kueue.kube.errors import ApiError
from datadog_checks.kueue.kube.listing import read_list
from datadog_checks.kueue.kube.poller import Poller

from ..runner import eventually
from .objects import WORKLOADS, client_of, decode

AT_ONCE = {'Retry-After': '0'}


def test_a_throttled_read_is_tried_again(api):
    api.fail_with(429, lambda *_: len(api.requests) <= 3, AT_ONCE)
    with client_of(api, retry_throttled=True) as client:
        assert client.get(WORKLOADS)['items'] == []
    assert len(api.requests) == 4


@pytest.mark.parametrize(('retry', 'method', 'requests'), [(True, 'GET', 11), (False, 'GET', 1), (True, 'PUT', 1)])
def test_the_retries_of_a_429_are_bounded_optional_and_for_reads_only(api, retry, method, requests):
    api.fail_with(429, headers=AT_ONCE)
    with client_of(api, retry_throttled=retry) as client, pytest.raises(ApiError, match='429'):
        client.request(method, WORKLOADS)
    assert len(api.requests) == requests


def test_closing_ends_the_wait_for_a_throttled_read(api):
    api.fail_with(429, headers={'Retry-After': '60'})
    with client_of(api, retry_throttled=True) as client:
        poller = Poller(lambda: client.get(WORKLOADS), 0, client.monotonic)
        poller.kick()
        eventually(lambda: api.requests)
    eventually(lambda: poller.problem)
    assert len(api.requests) == 1


@pytest.mark.parametrize('fault', ['too large', 'not JSON', 'not a list', 'refused'])
def test_a_bad_reply_is_not_kept_in_memory(api, monkeypatch, fault):
    size = 8 << 20
    body = b'{"padding":"' + b'x' * size + (b'' if fault == 'not JSON' else b'"}')
    api.fault = lambda handler, *_: not handler.reply(500 if fault == 'refused' else 200, body)
    monkeypatch.setattr(client_module, 'MAX_REPLY_BYTES', size // 2 if fault == 'too large' else 2 * size)
    with client_of(api) as client:
        assert client.server == api.url
        poller = Poller(lambda: read_list(client, WORKLOADS, decode), 0, client.monotonic)
        gc.disable()
        tracemalloc.start()
        try:
            poller.kick()
            poller.wait(30)
            kept, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
            gc.enable()
    assert isinstance(poller.problem, ApiError)
    assert kept < size / 8


def test_the_shared_logger_keeps_its_level(api, caplog):
    caplog.set_level(logging.DEBUG, 'urllib3')
    with client_of(api) as client:
        client.get(WORKLOADS)
    assert logging.getLogger('urllib3').level == logging.DEBUG


def test_a_watch_can_be_aborted_from_another_thread(api):
    with client_of(api) as client, client.watch(WORKLOADS, '1', 600) as watch:
        threading.Timer(0.01, watch.abort).start()
        with pytest.raises(urllib3.exceptions.ProtocolError):
            list(watch)


@pytest.mark.parametrize('line', [b'[]', b'{"type":"ADDED"}', b'{"object":{}}', b'<html>'])
def test_a_line_that_is_no_event_breaks_the_watch(api, line):
    def answer(handler, *_):
        handler.start_stream()
        handler.send_chunk(line + b'\n')
        handler.send_chunk(b'')
        return True

    api.fault = answer
    with client_of(api) as client, pytest.raises(ApiError, match='not JSON'), client.watch(WORKLOADS, '1', 1) as watch:
        list(watch)
