"""Draws the README's pictures: each is one section of `kueue-check demo`, as a terminal shows it.

usage: python scripts/draw_pictures.py     (it rewrites docs/pictures/)
"""

import contextlib
import io
import os
import re
from html import escape
from pathlib import Path
from unittest import mock

import time_machine
from datadog_checks.kueue.cli.main import main as run_command

FOLDER = Path(__file__).resolve().parent.parent / 'docs/pictures'
# These are in the order of the demo's sections. The last one, on the check's health, is not drawn.
NAMES = ('queues', 'topology', 'why', 'fits', 'gpu-hours', 'events')

COLUMNS = 108
FONT_SIZE, CHARACTER_WIDTH, LINE_HEIGHT, MARGIN = 13, 7.83, 17, 16
FONTS = 'ui-monospace, SFMono-Regular, Menlo, Consolas, DejaVu Sans Mono, monospace'
BACKGROUND, FOREGROUND = '#161b22', '#d1d7e0'
STYLES = {  # The keys are ANSI's codes.
    '1': ' fill="#ffffff" font-weight="bold"',
    '2': ' fill="#9198a1"',
    '31': ' fill="#ff7b72"',
    '32': ' fill="#56d364"',
    '33': ' fill="#e3b341"',
}
STYLED = re.compile(r'\x1b\[(\d+)m(.*?)\x1b\[0m')
SECTION_TITLE = re.compile(r'^\x1b\[32m== .*\n', re.M)


class Screen(io.StringIO):
    """An output for which the commands wrap and colour their text."""

    def isatty(self) -> bool:
        return True


def demo_sections() -> list[str]:
    # The commands' clock runs on from the recording's end. Stopping it gives the same pictures on any machine.
    with (
        time_machine.travel(0, tick=False),
        mock.patch.dict(os.environ, COLUMNS=str(COLUMNS), TERM='xterm', NO_COLOR=''),
        contextlib.redirect_stdout(Screen()) as screen,
    ):
        status = run_command(['demo'])
    if status:
        raise SystemExit(f'The demo failed:\n{screen.getvalue()}')
    return [section.strip('\n') for section in SECTION_TITLE.split(screen.getvalue())[1:-1]]


def draw_line(line: str, row: int) -> str:
    # Viewers collapse ordinary spaces, whatever the SVG asks for.
    text = escape(line, quote=False).replace(' ', '\N{NO-BREAK SPACE}')
    spans = STYLED.sub(lambda match: f'<tspan{STYLES[match[1]]}>{match[2]}</tspan>', text)
    return f'<text x="{MARGIN}" y="{MARGIN + FONT_SIZE + row * LINE_HEIGHT}">{spans}</text>\n'


def draw(section: str) -> str:
    lines = section.split('\n')
    width, height = round(COLUMNS * CHARACTER_WIDTH) + 2 * MARGIN, len(lines) * LINE_HEIGHT + 2 * MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">\n'
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>\n'
        f'<g font-family="{FONTS}" font-size="{FONT_SIZE}" fill="{FOREGROUND}">\n'
        + ''.join(draw_line(line, row) for row, line in enumerate(lines) if line)
        + '</g>\n</svg>\n'
    )


def pictures() -> dict[Path, str]:
    return {FOLDER / f'{name}.svg': draw(section) for name, section in zip(NAMES, demo_sections(), strict=True)}


if __name__ == '__main__':
    FOLDER.mkdir(exist_ok=True)
    for path, picture in pictures().items():
        path.write_text(picture, encoding='utf-8')
