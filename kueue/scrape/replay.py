"""Submits a page from the tables of the last one."""

from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial

from .buckets import BOUND_LABEL, plan_by_copying
from .corrections import keeps_values
from .lookups import Answer
from .page import Family
from .pipeline import Pipeline
from .recorder import Plan
from .table import DecumulatedTable, Table


class NoTable(Enum):
    UNWANTED = 'no line of the family is read'
    PARSED = 'every line is parsed on each run'


class Replay:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._tables: dict[bytes, Table | NoTable] = {}
        self._premises: tuple[object, ...] = ()

    def forget(self, changed: set[Answer]) -> None:
        for table in self._tables.values():
            if isinstance(table, Table):
                table.forget(changed)

    def submit(self, families: Iterable[Family], lines_of: Callable[[Family], list[bytes]], flush: bool) -> None:
        pipeline = self._pipeline
        premises = pipeline.version, pipeline.tags, pipeline.process_tags
        # Tables that this page does not claim are dropped, and all of them if it fails.
        known, self._tables = self._tables if premises == self._premises else {}, {}
        self._premises = premises
        tables: dict[bytes, Table | NoTable] = {}
        for family in families:
            table = tables[family.header] = known.pop(family.header) if family.header in known else self._table(family)
            if table is NoTable.UNWANTED:
                continue
            lines = lines_of(family)
            if isinstance(table, Table):
                if table.update(self._filtered(lines)):
                    table.submit(pipeline.check, flush, pipeline.lookups.changed)
                    continue
                del tables[family.header]
            pipeline.submit([b''.join((family.header, *lines))], flush)
        self._tables = tables

    def _filtered(self, lines: list[bytes]) -> list[bytes]:
        if unwanted := self._pipeline.raw_line_filter:
            return [line for line in lines if not unwanted.search(line[:-1].decode(errors='replace'))]
        return lines

    def _table(self, family: Family) -> Table | NoTable:
        pipeline, transformers = self._pipeline, self._pipeline.metric_transformer
        if not family.header:
            return NoTable.PARSED
        metrics = list(pipeline.parse([family.header]))
        if not any(transformers.get(metric) for metric in metrics):
            return NoTable.UNWANTED
        if len(metrics) > 1 or not transformers.is_replayable(metrics[0]):
            return NoTable.PARSED
        plan: Plan = partial(pipeline.plan, family.header)
        if pipeline.decumulates(metrics[0]):
            return DecumulatedTable(plan, keeps_values=True)
        if family.type == 'histogram' and self._treats_bounds_alike():
            plan = partial(plan_by_copying, plan)
        return Table(plan, keeps_values=keeps_values(metrics[0].name, pipeline.version))

    def _treats_bounds_alike(self) -> bool:
        p = self._pipeline
        singled_out = (*p.exclude_metrics_by_labels, *p.exclude_labels, *p.rename_labels, p.hostname_label)
        return not p.include_labels and BOUND_LABEL not in singled_out
