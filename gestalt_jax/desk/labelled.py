"""The papers of a labelled table, each with a run's score."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gestalt_jax import files, workers
from gestalt_jax.data import fingerprints
from gestalt_jax.desk.scoring import Score, Scorer
from gestalt_jax.errors import UserError
from gestalt_jax.reading import ids, sources, tables
from gestalt_jax.reading.tables import Row, TableLayout
from gestalt_jax.terminal import bar


@dataclasses.dataclass(frozen=True)
class Labelled:
    row: Row
    score: Score
    keys: fingerprints.Keys

    def groups(self, column: str) -> list[str]:
        return groups_of(self.row.cells, column)


def groups_of(cells: Mapping[str, Any], column: str) -> list[str]:
    """A paper can be in several, as with HotCRP's list of topics, or "NLP; Vision" in a cell."""
    cell = cells.get(tables.columns.key(column))
    text = tables.cell_text([key for key in cell if cell[key]] if isinstance(cell, dict) else cell)
    names = (tables.cells.group(name.strip()) for name in text.split(";"))
    return list(dict.fromkeys(filter(None, names))) or ["(none)"]


def read(
    table: str | Path, layout: TableLayout, labels: Sequence[str], group: str = "", cohort: str = ""
) -> Iterator[Row]:
    """The rows of a table that must have the first of the `labels`, and the `group` column."""
    path = files.existing(table, "the table")
    survey = tables.survey(path, layout, labels, [group, cohort])
    if labels[0] not in survey.fields:
        raise UserError(
            f"{path} has no '{labels[0]}' column; name it with --column {labels[0]}=NAME "
            f"(it has {tables.columns.listed(survey.header)})"
        )
    if group:
        tables.columns.require(group, survey.header, path)
    sources.report(survey.notes)
    rows = tables.read(
        path, ratings="rating" in labels, cohort=cohort, layout=layout, needed=labels
    )
    return _with_own_ids(rows, ids.Ids(survey.ids))


def _with_own_ids(rows: Iterable[Row], unique: ids.Ids) -> Iterator[Row]:
    for row in rows:
        own = unique.own(row.paper.id, is_stated=bool(row.cells.get("id")))
        yield dataclasses.replace(row, paper=dataclasses.replace(row.paper, id=own))


def scored(scorer: Scorer, rows: Iterable[Row]) -> Iterator[Labelled]:
    """The texts are dropped once they are scored, so that a large table fits in memory."""
    for block in workers.blocks(bar(rows, "Scoring")):
        scores = scorer.score_found(list(map(sources.as_reading, block)))
        for row, score in zip(block, scores, strict=True):
            yield slim(row, score)


def slim(row: Row, score: Score) -> Labelled:
    paper = dataclasses.replace(row.paper, abstract="", body="")
    long = [
        row.cells.get(part) for part in ("abstract", "body")
    ]  # also under their columns' own names
    cells = {key: cell for key, cell in row.cells.items() if cell not in long}
    light = dataclasses.replace(row, paper=paper, cells=cells)
    return Labelled(light, dataclasses.replace(score, cells={}), fingerprints.of(row.paper))
