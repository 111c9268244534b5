"""Running a model over a file of new rows."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bmfi.audit.feed import FeedCheck
from bmfi.card.model import Model, Scored
from bmfi.core.dataset import Dataset
from bmfi.core.findings import log_findings, settled
from bmfi.core.messages import option, warn
from bmfi.core.table import Column, Table, row_blocks
from bmfi.core.text.spelling import Spelling
from bmfi.feed.quick import decide_quickly
from bmfi.feed.reading import batches_for, trusted_in
from bmfi.stakes.allocation import Allocation
from bmfi.stakes.rule import DecisionRule, Decisions
from bmfi.tables.files.spool import Spool
from bmfi.tables.open import TableLike, open_table
from bmfi.tables.roles import ColumnSpecs
from bmfi.tables.source import ColumnRequest, Source

_BATCH_SCORES = 1 << 19  # This many scores, rows times actions, are computed at once.


@dataclass(frozen=True, eq=False)
class Decided:
    """Some rows: the model's columns, the columns kept as written, and the decisions."""

    table: Table
    kept: list[Column]
    decisions: Decisions


class _Checked(NamedTuple):
    """Some rows that are not yet scored, with their column `unfamiliar`."""

    table: Table
    kept: list[Column]
    unfamiliar: Column


def decided_batches(
    model: Model,
    source: Source,
    keep: Sequence[int] = (),
    with_features: bool = False,
    trust: ColumnSpecs = (),
) -> Iterator[Decided]:
    """Decisions in the file's order, a batch at a time. A broken feed is refused.

    Under limits or budgets, the tables have their columns only if asked `with_features`.
    """
    batches = _small_batches(model, _checked_batches(model, source, keep, trust))
    if model.rule.capped:
        return _decided_together(model, source, batches, with_features)
    return (
        Decided(table, kept, replace(model.decide(table), unfamiliar_column=unfamiliar))
        for table, kept, unfamiliar in batches
    )


def _checked_batches(
    model: Model, source: Source, keep: Sequence[int], trust: ColumnSpecs
) -> Iterator[_Checked]:
    """While the rows so far look broken, they wait in a temporary file.

    Only the last row can tell a broken feed from one that is sorted. So no decision on such rows
    is given out, and yet memory stays flat.
    """
    check = FeedCheck.of(model, trusted_in(source, model, trust))
    as_written = [ColumnRequest(index, "nominal", as_written=True) for index in keep]
    with closing(Spool()) as waiting:
        for table, batch in batches_for(model, source, as_written, check.spellings):
            unfamiliar = check.add(table)
            if check.breakages():
                waiting.add([unfamiliar, *batch.columns, *table.columns], [table.lines])
                continue
            for (flags, *columns), (lines,) in waiting:
                held = replace(table, columns=tuple(columns[len(keep) :]), lines=lines)
                yield _Checked(held, columns[: len(keep)], flags)
            yield _Checked(table, batch.columns, unfamiliar)
    log_findings(settled(check.findings(), source=source.name), source.name)


def _small_batches(model: Model, batches: Iterable[_Checked]) -> Iterator[_Checked]:
    step = _BATCH_SCORES // max(len(model.actions), len(model.classes), 8)
    for table, kept, unfamiliar in batches:
        for part in row_blocks(len(table), step):
            yield _Checked(table.take(part), [c.take(part) for c in kept], unfamiliar.take(part))


class _Claims:
    """Each row's claim on the capped actions: its gains, its price and its part of the rows."""

    def __init__(self, rule: DecisionRule) -> None:
        self._rule, self._parts = rule, rule.parts_in()
        # These grow in place, so that the rows are not held twice to be joined.
        self._gains, self._spend = array("d"), array("d")

    def add(self, table: Table, scored: Scored) -> None:
        rule = self._rule
        if rule.capped:
            self._gains.frombytes(rule.gains(rule.steered(*scored)).tobytes())
        if (prices := rule.spend_in(table)) is not None:
            self._spend.frombytes(prices.astype(float).tobytes())
        if self._parts is not None:
            self._parts.add(table)

    def allocation(self) -> Allocation | None:
        rule = self._rule
        if not rule.capped:
            return None
        gains = np.frombuffer(self._gains).reshape(-1, len(rule.capped))
        return rule.allocate(
            gains, np.frombuffer(self._spend) if rule.budgets else None, self._parts
        )


def _decided_together(
    model: Model, source: Source, batches: Iterable[_Checked], with_features: bool
) -> Iterator[Decided]:
    """Two passes, as every row has a say in who gets a capped action.

    Only the rows' claims stay in memory. All else waits in a temporary file.
    """
    with closing(Spool()) as spool:
        claims, kept_count = _Claims(model.rule), 0
        for table, kept, unfamiliar in batches:
            scored = model.scored(table)
            claims.add(table, scored)
            features = table.columns if with_features else ()
            spool.add([unfamiliar, *kept, *features], [table.lines, *scored])
            kept_count = len(kept)
        allocation, start = claims.allocation(), 0
        del claims
        assert allocation is not None
        for (unfamiliar, *columns), (lines, *arrays) in spool:
            part = allocation.take(slice(start, start + len(lines)))
            start += len(lines)
            table = Table(source.name, tuple(columns[kept_count:]), lines, source.line_word)
            decisions = replace(
                model.decisions(Scored(*arrays), part), unfamiliar_column=unfamiliar
            )
            yield Decided(table, columns[:kept_count], decisions)


def _decide_all(model: Model, batches: Iterable[_Checked]) -> Decisions:
    """The decisions for all the rows, as one run. Only their scores are held."""
    claims, parts = _Claims(model.rule), [model.scored(model.empty_table())]
    texts, codes = {"": 0}, [np.zeros(0, np.int32)]
    for table, _, unfamiliar in _small_batches(model, batches):
        parts.append(model.scored(table))
        claims.add(table, parts[-1])
        lookup = [texts.setdefault(text, len(texts)) for text in unfamiliar.labels]
        codes.append(np.array(lookup, np.int32)[unfamiliar.values])

    def joined(arrays: Sequence[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays)

    scored = Scored(*map(joined, zip(*parts, strict=True)))
    del parts
    unfamiliar = Column("unfamiliar", "nominal", joined(codes), tuple(texts))
    return replace(model.decisions(scored, claims.allocation()), unfamiliar_column=unfamiliar)


def predict(
    model: Model,
    data: TableLike | Dataset,
    *,
    spelling: Spelling | None = None,
    trust: ColumnSpecs = (),
) -> Decisions:
    """Decide on each row of a file, a frame, a dataset, a list of dicts, or one dict.

    Columns are matched by name, and no class is needed. Any limits and budgets apply to the rows
    of this one call. A column that looks broken is refused, unless `trust` names it.
    """
    # Trust changes nothing for one row. For more, the general way checks the names in it.
    may_be_quick = spelling is None and (not trust or type(data) is dict)
    if may_be_quick and (quick := decide_quickly(model, data)) is not None:
        decisions = quick
    elif isinstance(data, Dataset):
        check = FeedCheck.of(model, (*data.trusted, *trusted_in(data.header, model, trust)))
        check.spellings.update(data.spellings)
        table = data.table_with(model.settings.per)
        unfamiliar = check.add(table)
        log_findings(settled(check.findings(), source=data.source), data.source)
        decisions = replace(model.decide(table), unfamiliar_column=unfamiliar)
    else:
        with open_table(data, spelling) as source:
            decisions = _decide_all(model, _checked_batches(model, source, (), trust))
    if model.rule.capped and len(decisions.chosen) == 1:
        warn(
            "The model's limits and budgets apply to this one row as if it were all the rows. "
            f"Decide on the rows together, or lift them with {option('limits', {})} and "
            f"{option('budgets', {})}."
        )
    return decisions
