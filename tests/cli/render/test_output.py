import enum
import io
import json
import sys
from dataclasses import dataclass
from typing import NamedTuple

import pytest
from datadog_checks.kueue.cli.render.output import Terminal, print_json, show_progress

HOSTILE = 'a\x1b[2Jb\x07\x7f\x9b31m\u202e\r\nc'


@pytest.fixture
def terminal(capsys, monkeypatch):
    """Makes the captured output a terminal of 40 columns when it is called."""

    def attach():
        monkeypatch.setenv('COLUMNS', '40')
        monkeypatch.setenv('TERM', 'xterm')
        monkeypatch.delenv('NO_COLOR', raising=False)
        monkeypatch.setattr(sys.stdout, 'isatty', lambda: True)

    return attach


class Colour(enum.StrEnum):
    RED = 'red'


class Point(NamedTuple):
    x: int


@dataclass
class Report:
    name: str
    colour: Colour = Colour.RED
    points: tuple = (Point(1),)
    counts: dict | None = None


def test_json_has_objects_for_dataclasses_and_named_tuples(capsys):
    print_json(Report('a', counts={Colour.RED: 2}))
    expected = {'name': 'a', 'colour': 'red', 'points': [{'x': 1}], 'counts': {'red': 2}}
    assert json.loads(capsys.readouterr().out) == expected


@pytest.mark.parametrize('name', [HOSTILE, '\x7f', 'Zoë 🚀'])
def test_json_escapes_what_a_terminal_would_act_on_and_loses_nothing(capsys, name):
    print_json(Report(name))
    out = capsys.readouterr().out
    assert out.replace('\n', '').isprintable()
    assert json.loads(out)['name'] == name


def test_no_part_of_a_line_can_control_the_terminal(capsys):
    page = Terminal()
    page.line(HOSTILE, HOSTILE)
    page.field(HOSTILE, HOSTILE)
    page.columns(('A', 'B'), [(HOSTILE, HOSTILE)])
    lines = capsys.readouterr().out.split('\n')
    assert len(lines) == 5
    assert all(line.isprintable() for line in lines)


def test_piped_lines_stay_whole_and_plain(capsys):
    Terminal({'red': 'word'}).heading('word ' * 50)
    assert capsys.readouterr().out == ' '.join(['word'] * 50) + '\n'


def test_a_terminal_wraps_below_the_label_and_never_inside_a_name(capsys, terminal):
    terminal()
    Terminal().field('Why', 'It waits for team-a/a-job-with-a-very-long-name-indeed to end.')
    assert capsys.readouterr().out.splitlines() == [
        'Why         It waits for',
        '            team-a/a-job-with-a-very-long-name-indeed',
        '            to end.',
    ]


def test_a_terminal_gets_colours_unless_the_user_has_turned_them_off(capsys, terminal, monkeypatch):
    terminal()
    Terminal({'green': '^(OK)', 'red': 'failed$'}).line('OK but failed')
    assert capsys.readouterr().out == '\x1b[32mOK\x1b[0m but \x1b[31mfailed\x1b[0m\n'
    monkeypatch.setenv('NO_COLOR', '1')
    Terminal({'red': 'failed$'}).line('failed')
    assert capsys.readouterr().out == 'failed\n'


def test_columns_are_aligned(capsys):
    Terminal().columns(('Name', '>GPUs', 'Note'), [('a', '16', ''), ('longer', '8', 'x')])
    assert capsys.readouterr().out.splitlines() == ['  Name    GPUs  Note', '  a         16', '  longer     8  x']


def test_a_character_that_the_encoding_lacks_is_no_failure(monkeypatch):
    monkeypatch.setattr(sys, 'stdout', out := io.TextIOWrapper(io.BytesIO(), 'ascii', write_through=True))
    Terminal().line('Zoë')
    assert out.buffer.getvalue() == b'Zo?\n'


def test_progress_is_not_written_to_a_pipe(capsys):
    show_progress('Reading')
    assert capsys.readouterr().err == ''
