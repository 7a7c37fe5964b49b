"""Parsers for the values of flags, to be given to argparse as `type`. Each refusal says what was expected."""

import argparse
import re

_SECONDS_IN_UNIT = {'': 1, 's': 1, 'm': 60, 'h': 3600}
_NAMESPACE = r'[a-z0-9][-a-z0-9]*'
# Python turns an argument's bytes that are not UTF-8 into these code points, which no request can carry.
_UNDECODABLE = r'\ud800-\udfff'


def percent(value: str) -> float:
    """Parse a percentage, with or without its sign."""
    return float(_matching(r'(100(?:\.0*)?|\d?\d(?:\.\d*)?)%?', value, 'a percentage from 0 to 100')[1])


def count(value: str) -> int:
    """Parse a whole number that is not negative."""
    return int(_matching(r'\d{1,9}', value, 'a whole number, 0 or more')[0])


def seconds(value: str) -> float:
    """Parse a length of time. A number without a unit is in seconds."""
    number, unit = _matching(r'(\d{1,6}(?:\.\d+)?)([smh]?)', value, 'a time such as 90s, 10m or 2h').groups()
    return float(number) * _SECONDS_IN_UNIT[unit]


def pause(value: str) -> float:
    """Parse the time between two runs, which may not be zero."""
    if not (length := seconds(value)):
        raise argparse.ArgumentTypeError('must be above 0; leave it out to run once')
    return length


def namespace(value: str) -> str:
    """Parse the name of a namespace."""
    return _matching(_NAMESPACE, value, "a namespace's name")[0]


def namespaces(value: str) -> list[str]:
    """Parse namespaces with commas between them. A malformed name is refused, since it would silently match nothing."""
    return [namespace(name.strip()) for name in value.split(',')]


def namespaced(value: str) -> tuple[str, str]:
    """Parse NAMESPACE/NAME into its two parts."""
    match = _matching(rf'({_NAMESPACE})/([^/{_UNDECODABLE}]+)', value, 'NAMESPACE/NAME, as in team-a/train')
    return match[1], match[2]


def name(value: str) -> str:
    """Parse the name of an object, such as a ClusterQueue or a ResourceFlavor."""
    return _matching(rf'[^/{_UNDECODABLE}]+', value, 'a name')[0]


def text(value: str) -> str:
    """Parse any text that is not empty and can be sent to a server."""
    return _matching(rf'[^{_UNDECODABLE}]+', value, 'a label value')[0]


def _matching(pattern: str, value: str, expected: str) -> re.Match[str]:
    if not (match := re.fullmatch(pattern, value, re.ASCII)):
        raise argparse.ArgumentTypeError(f'{value!r} is not {expected}')
    return match
