"""The fast path reads labels as the library's parser does, or leaves them to it."""

import random

import pytest
from datadog_checks.kueue.scrape.cache.label_sets import IrregularLine, parse_labels
from prometheus_client.parser import text_string_to_metric_families

PIECES = [
    'a',
    'le',
    '=',
    '"',
    '\\',
    'n',
    ',',
    '{',
    '}',
    ' ',
    '#',
    '\n',
    '\t',
    '\x1b',
    'é',
    '\u2028',
    '1',
    '_',
    '="',
    '",',
]


def written(labels):
    escaped = {
        name: value.replace('\\', r'\\').replace('"', r'\"').replace('\n', r'\n') for name, value in labels.items()
    }
    return ''.join(f',{name}="{value}"' for name, value in escaped.items()) + '}'


def random_labels(rng):
    names = rng.sample(['a', 'b_1', '_c', 'le', 'Name'], rng.randint(1, 4))
    return {name: ''.join(rng.choices(PIECES, k=rng.randint(0, 6))) for name in names}


def test_any_labels_come_back_as_they_were_written():
    rng = random.Random(1)
    for _ in range(2000):
        labels = random_labels(rng)
        assert parse_labels(written(labels).encode()) == labels


def test_damaged_labels_are_refused_or_read_as_the_library_reads_them():
    rng, accepted = random.Random(2), 0
    for _ in range(4000):
        text = written(random_labels(rng))
        cut = rng.randrange(1, len(text))
        text = text[:cut] + rng.choice(['', *PIECES]).replace('\n', '') + text[cut + rng.randint(0, 2) :]
        try:
            labels = parse_labels(text.encode())
        except IrregularLine:
            continue
        accepted += 1
        [metric] = text_string_to_metric_families(f'x{{{text[1:]} 1\n')
        assert labels == metric.samples[0].labels, text
    assert accepted > 500


@pytest.mark.parametrize('text', [',a="1",a="2"}', ',__name__="x"}', ',a=1}', ',a="1"', ',a="1"} 5', r',a="\x"}'])
def test_what_go_would_not_write_is_irregular(text):
    with pytest.raises(IrregularLine):
        parse_labels(text.encode())
