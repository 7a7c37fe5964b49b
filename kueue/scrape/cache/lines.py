"""Reads a line of the page into a sample that is ready to submit."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from prometheus_client import Metric

from ..corrections import Correction
from ..pipeline import TagScope
from .label_sets import IrregularLine, LabelSet, LabelSets
from .resend import EVERY_RUN
from .rules import NOT_SENT, Rule, RuleMaker

_LONGEST_NUMBER = 64
_SAMPLE_SUFFIXES = {'summary': ('', '_sum', '_count'), 'histogram': ('_sum', '_count')}
_HEADER = re.compile(
    r'(?:# HELP (?P<described>\w+) (?P<help>.*)\n)?'
    r'# TYPE (?P<name>[a-zA-Z_]\w*) (?P<type>gauge|counter|histogram|summary)\n',
    re.ASCII,
)


@dataclass(slots=True, eq=False)
class CachedSample:
    """One line of the page, as it is submitted. It is never changed: a line with a new value gets a new sample."""

    rule: Rule
    label_set: LabelSet
    value: float
    turn: int = EVERY_RUN  # When it is sent if it has not changed.


@lru_cache(maxsize=1024)  # Most values are small counts, which then share one object each.
def _number(text: bytes) -> float:
    try:
        if len(text) <= _LONGEST_NUMBER and b'_' not in text:  # Python allows 1_000, and Prometheus does not.
            return float(text)
    except ValueError:
        pass
    raise IrregularLine


def read_header(header: bytes, prefix: str) -> Metric | None:
    """Returns the empty family that the library's parser would make of a header, or None for an irregular one."""
    match = _HEADER.fullmatch(header.decode(errors='replace'))
    if match is None or match['described'] not in (None, match['name']):
        return None
    name = match['name'].removesuffix('_total') if match['type'] == 'counter' else match['name']
    name = name.removeprefix(prefix)
    return Metric(name, match['help'] or '', match['type']) if name else None


class LineReader:
    """Reads the lines of one family. `metric` is the parsed header, and `name` the family's name as it is written."""

    def __init__(
        self, metric: Metric, name: str, correction: Correction, label_sets: LabelSets, rule_maker: RuleMaker
    ) -> None:
        self._metric, self._scope, self._correction = metric, TagScope.of(metric), correction
        self._label_sets, self._known_label_sets = label_sets, label_sets.known(self._scope)
        self._rule_maker = rule_maker
        self._sample_names = {(name + suffix).encode() for suffix in _SAMPLE_SUFFIXES.get(metric.type, ('',))}
        self._bucket_name = f'{name}_bucket'.encode() if metric.type == 'histogram' else None
        self._bucket_rules: dict[bytes, Rule] = {}
        self._other_rules: dict[tuple[bytes, str, bool], Rule] = {}

    def read(self, line: bytes) -> CachedSample:
        """Raises IrregularLine unless the line is `name{labels} value` or `name value`, and of this family."""
        series, _, number = line.rpartition(b' ')
        name, brace, labels = series.partition(b'{')
        # With a comma before every label, the bound can be cut out wherever it stands.
        labels = b',' + labels if brace else b'}'
        bound = None
        if name == self._bucket_name:
            before, _, rest = labels.rpartition(b',le="')
            bound, _, after = rest.partition(b'"')
            labels = before + after
        elif name not in self._sample_names:
            raise IrregularLine

        label_set = self._known_label_sets.get(labels) or self._label_sets.add(self._scope, labels)
        value = self._correction.true_value(_number(number), label_set.quota)
        is_flag = value == math.inf
        if bound is None:
            key = name, label_set.quota.resource, is_flag
            rule = self._other_rules.get(key) or self._other_rules.setdefault(key, self._new_rule(*key))
        else:
            rule = self._bucket_rules.get(bound) or self._bucket_rules.setdefault(bound, self._new_bucket_rule(bound))
        if value is None or label_set.excluded:
            return CachedSample(NOT_SENT, label_set, 0)
        return CachedSample(rule, label_set, 1.0 if is_flag else value, EVERY_RUN if bound is None else label_set.turn)

    def _new_rule(self, name: bytes, resource: str, is_flag: bool) -> Rule:
        flag = self._correction.flag
        return self._rule_maker.for_sample(flag if flag and is_flag else self._metric, name.decode(), resource)

    def _new_bucket_rule(self, bound: bytes) -> Rule:
        return self._rule_maker.for_bucket(self._metric, _number(bound))
