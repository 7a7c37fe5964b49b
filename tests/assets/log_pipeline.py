"""Runs the log pipeline on one line, by Datadog's documented rules for the processors that it uses."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from .files import LOGS

_TOKEN = re.compile(r'%\{(\w+)(?:\("([^"]*)"\))?(?::([\w.]*))?(?::(\w+))?\}')
_MATCHERS = {'data': '.*?', 'notSpace': r'\S+', 'integer': r'[+-]?\d+'}
_PAIR = re.compile(r'(?<!\S)([\w.@-]+)=(?:"([^"]*)"|([\w.@-]+))')
_STATUSES = {'c': 'critical', 'err': 'error', 'w': 'warn', 'd': 'debug'}  # by prefix; any other is info


class Log(NamedTuple):
    attributes: dict
    status: str
    date: str
    message: str

    def __call__(self, path):
        return _get(self.attributes, path)


def process(line):
    attributes, official = json.loads(line) if line.startswith('{') else {'message': line}, {}
    if 'msg' in attributes:  # Datadog's own preprocessing of JSON
        attributes['message'] = attributes.pop('msg')
    _run(LOGS['pipeline']['processors'], attributes, official)
    status = next((name for start, name in _STATUSES.items() if official.get('status', '').startswith(start)), 'info')
    return Log(attributes, status, official.get('date'), official.get('message', attributes.get('message')))


def grok(rules, text):
    """The attributes that the first rule to match all of the text extracts, or None."""
    helpers = dict(line.split(' ', 1) for line in rules['supportRules'].splitlines())
    for rule in rules['matchRules'].splitlines():
        captures = []
        if found := re.fullmatch(_expand(rule.split(' ', 1)[1], helpers, captures), text, re.DOTALL):
            extracted = {}
            for (matcher, path, filter), value in zip(captures, found.groups(), strict=True):
                if value and filter:
                    extracted |= {'keyvalue': _pairs}[filter](value)
                elif value and path:
                    extracted[path] = int(value) if matcher == 'integer' else value
            return extracted
    return None


def _pairs(text):
    return {key: quoted or bare for key, quoted, bare in _PAIR.findall(text)}


def _expand(rule, helpers, captures):
    def replace(token):
        matcher, argument, path, filter = token.groups()
        if matcher in helpers:
            return _expand(helpers[matcher], helpers, captures)
        captures.append((matcher, path, filter))
        if matcher == 'regex':
            return '(' + argument.replace('\\\\', '\\') + ')'
        return (
            '(' + (re.sub('[MdHmsS]', r'\\d', re.escape(argument)) if matcher == 'date' else _MATCHERS[matcher]) + ')'
        )

    return _TOKEN.sub(replace, rule)


def _run(processors, log, official):
    for step in filter(lambda step: step['enabled'], processors):
        present = [path for path in step.get('sources', ()) if _get(log, path) is not None]
        match step['type']:
            case 'pipeline':
                if _matches(step['filter']['query'], log):
                    _run(step['processors'], log, official)
            case 'grok-parser':
                if isinstance(text := _get(log, step['source']), str):
                    for path, value in (grok(step['grok'], text) or {}).items():
                        _set(log, path, value)
            case 'attribute-remapper':
                if present:
                    value = _get(log, present[0])
                    if not step['preserveSource']:
                        del log[present[0]]
                    if step['overrideOnConflict'] or _get(log, step['target']) is None:
                        _set(log, step['target'], value)
            case 'category-processor':
                if names := [c['name'] for c in step['categories'] if _matches(c['filter']['query'], log)]:
                    _set(log, step['target'], names[0])
            case 'arithmetic-processor':
                path, factor = step['expression'].split(' * ')
                with suppress(TypeError, ValueError):  # missing, or not a number
                    _set(log, step['target'], float(_get(log, path)) * int(factor))
            case 'status-remapper' | 'date-remapper' | 'message-remapper':
                if present:
                    official.setdefault(step['type'].removesuffix('-remapper'), _get(log, present[0]))
            case unknown:
                raise NotImplementedError(unknown)


def _matches(query, log):
    for term in re.split(r' OR (?=@)', query):
        path, values = re.fullmatch(r'@([\w.]+):\(?([\w *]+)\)?', term).groups()
        if (value := _get(log, path)) is not None and (values == '*' or value in values.split(' OR ')):
            return True
    return False


def _get(log, path):
    for key in path.split('.'):
        log = log.get(key) if isinstance(log, dict) else None
    return log


def _set(log, path, value):
    *parents, last = path.split('.')
    for key in parents:
        log = log.setdefault(key, {})
    log[last] = value
