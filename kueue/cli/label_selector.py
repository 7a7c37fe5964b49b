"""Parses a label selector as kubectl's -l takes it."""

import argparse
import re

from ..model.selectors import Requirement, Selector

_KEY, _VALUE = r'\w[-\w./]*', r'[-\w.]*'
_TERM = re.compile(
    rf'\s*(?:!\s*(?P<absent>{_KEY})'
    rf'|(?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_VALUE})'
    r'|\s+(?P<word>in|notin)\s*\((?P<values>[-\w.,\s]*)\))?)\s*',
    re.ASCII,
)
_COMMA_BETWEEN_TERMS = re.compile(r',(?![^()]*\))')


def label_selector(text: str) -> Selector:
    """Parse terms such as `a=b`, `a!=b`, `a`, `!a` and `a in (b,c)`, with commas between them."""
    return tuple(_requirement(term) for term in _COMMA_BETWEEN_TERMS.split(text))


def _requirement(text: str) -> Requirement:
    term = _TERM.fullmatch(text)
    if term is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a label selector, as in user=ana or 'team in (a,b)'")
    if term['absent']:
        return Requirement(term['absent'], 'DoesNotExist')
    if term['sign']:
        return Requirement(term['key'], 'NotIn' if term['sign'] == '!=' else 'In', (term['value'],))
    if term['word']:
        values = tuple(value.strip() for value in term['values'].split(','))
        return Requirement(term['key'], 'In' if term['word'] == 'in' else 'NotIn', values)
    return Requirement(term['key'], 'Exists')
