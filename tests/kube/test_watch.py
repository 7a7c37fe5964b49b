import itertools
import random

import pytest
from datadog_checks.kueue.kube import watch
from datadog_checks.kueue.kube.errors import ApiError
from datadog_checks.kueue.kube.watch import split_lines


@pytest.mark.parametrize('seed', range(20))
def test_lines_do_not_depend_on_where_the_chunks_end(seed):
    rng = random.Random(seed)
    body = bytes(rng.choices(b'ab{} \r\n\n', k=rng.randrange(2000))) + b'\n'
    cuts = sorted(rng.choices(range(len(body)), k=rng.randrange(200)))
    chunks = [body[start:end] for start, end in itertools.pairwise([0, *cuts, len(body)])]
    assert list(split_lines(chunks)) == [line for line in body.split(b'\n') if line.strip()]


def test_a_body_that_ends_within_a_line_is_an_error():
    lines = split_lines([b'one\ntw', b'o'])
    assert next(lines) == b'one'
    with pytest.raises(ValueError, match='cut short'):
        next(lines)


def test_an_endless_line_is_refused_as_soon_as_it_passes_the_limit():
    chunk, sent = b'x' * (64 << 10), itertools.count(1)
    with pytest.raises(ApiError, match='larger than 16 MiB'):
        list(split_lines(chunk for _ in sent))
    assert next(sent) == watch.MAX_LINE_BYTES // len(chunk) + 2
