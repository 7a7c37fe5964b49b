"""The values that flags take. Each refusal says what was expected."""

import argparse
import re


def _matching(pattern: str, value: str, expected: str) -> re.Match[str]:
    if not (match := re.fullmatch(pattern, value, re.ASCII)):
        raise argparse.ArgumentTypeError(f'{value!r} is not {expected}')
    return match


def percent(value: str) -> float:
    return float(_matching(r'(100(?:\.0*)?|\d?\d(?:\.\d*)?)%?', value, 'a percentage from 0 to 100')[1])


def count(value: str) -> int:
    return int(_matching(r'\d{1,9}', value, 'a whole number, 0 or more')[0])


def seconds(value: str) -> float:
    number, unit = _matching(r'(\d{1,6}(?:\.\d+)?)([smh]?)', value, 'a time such as 90s, 10m or 2h').groups()
    return float(number) * {'m': 60, 'h': 3600}.get(unit, 1)


def pause(value: str) -> float:
    if not (length := seconds(value)):
        raise argparse.ArgumentTypeError('must be above 0; leave it out to run once')
    return length


def namespace(value: str) -> str:
    return _matching(r'[a-z0-9][-a-z0-9]*', value, "a namespace's name")[0]


def namespaces(value: str) -> list[str]:
    """Strict, since a name that matches nothing would protect nothing."""
    return [namespace(name.strip()) for name in value.split(',')]


def namespaced(value: str) -> tuple[str, str]:
    match = _matching(r'([a-z0-9][-a-z0-9]*)/([^/\ud800-\udfff]+)', value, 'NAMESPACE/NAME, as in team-a/train')
    return match[1], match[2]


def text(value: str) -> str:
    return _matching(r'[^\ud800-\udfff]+', value, 'a label value')[0]
