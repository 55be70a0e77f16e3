"""What a run uses over many papers: which sections, its tags, and which pages."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gestalt_jax import figures, outputs, workers
from gestalt_jax.desk import effect_rows, explained_papers, padding, tables
from gestalt_jax.desk.cutoffs import Labelled
from gestalt_jax.desk.evaluation import predictions_of
from gestalt_jax.desk.score_jobs import usable_examples
from gestalt_jax.desk.scores import Score
from gestalt_jax.desk.scoring import Scorer
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.evaluation.effects import Effect, Estimate
from gestalt_jax.paper import SPLITS, Paper
from gestalt_jax.reading import sources
from gestalt_jax.reading.result import Reading
from gestalt_jax.reading.tables import Row
from gestalt_jax.reading.tables.columns import listed
from gestalt_jax.terminal import bar, printable
from gestalt_jax.training.families import galleries, inspection
from gestalt_jax.training.families.inspection import UNCHANGED, Inspection, Inspector
from gestalt_jax.training.run_folder import Run

_FORMS = {".tex": "latex", ".md": "markdown"}
_SAME_SCORE = 0.01  # another device or precision moves a score by less
_BASELINES = {
    effect_rows.ATTENTION: "share of the text",
    effect_rows.ACTIVATION: "other classes",
    effect_rows.HAS_PAGE: "other classes",
}


@dataclasses.dataclass(frozen=True)
class Explanation:
    title: str
    ids: list[str]  # of the papers that were explained
    effects: list[Effect]
    left_out: dict[str, list[str]]  # the other papers' ids, by reason
    notes: list[str]
    picture: Path | None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """As in effects.csv."""
        return [each.cells() for each in self.effects]

    def tables(self) -> list[tuple[str, list[list[str]]]]:
        """For people to read: one for each measure that applies, with its title."""
        found = []
        for measure, group in itertools.groupby(self.effects, lambda each: each.measure):
            if own := [each for each in group if each.n]:
                names = ["value", _BASELINES.get(measure, "random removal"), "difference"]
                names = names[: max(len(each.estimates) for each in own)]
                rows = [["part", "n", *names], *(_line(each, len(names)) for each in own)]
                found.append((measure[0].upper() + measure[1:], rows))
        return found


def _line(effect: Effect, figures: int) -> list[str]:
    shown = [*map(_shown, effect.estimates), "", ""][:figures]
    return [
        printable(", ".join(filter(None, [effect.group, effect.part]))),
        f"{effect.n:,}",
        *shown,
    ]


def _shown(estimate: Estimate) -> str:
    interval = "" if estimate.low is None else f" [{estimate.low:z.4f}, {estimate.high:z.4f}]"
    return f"{estimate.value:z.4f}{interval}"


def explain(
    run: Run | str | Path,
    inputs: sources.Input | Sequence[sources.Input] | None = None,
    out: str | Path | None = None,
    *,
    split: str = "",
    target: str = "",
    precision: str = "",
    columns: Mapping[str, str] | None = None,
    encoding: str = "",
    pdfs: str | Path = "",
) -> Explanation:
    """On the `inputs`, or else on the run's test papers. A picture is written beside `out`."""
    if split not in ("", *SPLITS):
        raise UserError(f"there is no split '{split}'; choose {', '.join(SPLITS)}")
    scorer = Scorer(run, precision)
    run, inputs = scorer.run, [inputs] if isinstance(inputs, sources.Input) else list(inputs or ())
    if run.config.model.name == "structure":
        raise UserError(f"{run.path} reads neither text nor pages; its structure.json has weights")
    explained, table, picture = run.for_target(target or run.targets[0]), None, None
    if out:
        table = outputs.claim(
            out, "explain", (*tables.SUFFIXES, *_FORMS), inputs, [run.config.data.path]
        )
        picture = outputs.claim(table.path.with_suffix(".png"), "explain", (), inputs)
        inputs = picture.among(table.among(inputs))
    if inputs:
        papers = explained_papers.given(run, inputs, scorer.layout(columns, encoding, pdfs), split)
    else:
        papers = explained_papers.own(explained, split := split or "test")
    model, read, left_out = _inspected(scorer, papers, precision, explained.task.column)
    if not read:
        causes = "; ".join(f"{len(ids):,}: {why}" for why, ids in list(left_out.items())[:3])
        raise UserError(f"no paper can be explained ({causes or 'there is none in that split'})")

    found = {paper.id: each for paper, each in read}
    rows = [Labelled(Row(paper, None), Score(paper.id, 0.0), ()) for paper, _ in read]
    labelled = predictions_of(model, model.task, rows)
    effects, maps = effect_rows.of_text(model, found, labelled), None
    if read[0][1].class_maps is not None:
        groups = effect_rows.groups(model.task, found, labelled)
        effects += effect_rows.of_pages(model.task, groups)
        maps = galleries.mean_maps(model.task, effect_rows.grids_and_maps(model.task, groups))
    of_target = f" for {model.task.column}" * bool(run.targets[1:])
    if not any(each.n for each in effects):
        raise UserError(f"{run.path} reads no text and has no activation maps{of_target}")

    notes = [*_cautions(model, found, split, is_own=not inputs), *_notes(effects, left_out)]
    title = f"{run.name}{of_target} on {len(found):,} {split or 'given'} papers, with 95% intervals"
    done = Explanation(
        title, list(found), effects, left_out, notes, picture.path if picture else None
    )
    if table and picture:
        _write(table, done)
        with picture.writing() as draft:
            figures.effects(effects, title, maps, draft)
    return done


def _write(out: outputs.Output, done: Explanation) -> None:
    sheet = [list(done.rows[0]), *([*map(_rounded, row.values())] for row in done.rows)]
    if form := _FORMS.get(out.path.suffix.lower()):
        titled = [(f"{measure}: {done.title}", rows) for measure, rows in done.tables()]
        out.write_text(tables.document(titled, form) + "\n")
    elif tables.is_workbook(out):
        tables.write_workbook(out, {"effects": sheet}, [done.title, *done.notes])
    else:
        tables.write_sheet(out, sheet)


def _rounded(cell: Any) -> Any:
    return round(cell, 6) + 0.0 if isinstance(cell, float) else cell


def _inspected(
    scorer: Scorer, papers: Iterable[Reading | Unreadable], precision: str, target: str
) -> tuple[Run, list[tuple[Paper, Inspection]], dict[str, list[str]]]:
    """The model's run, its papers without their text, and the ids of the others by reason.

    Of a run that has two models, the one that most papers get is explained.
    """
    inspectors: dict[str, Inspector] = {}
    read, left_out = collections.defaultdict(list), collections.defaultdict(list)
    with bar(None, "Explaining") as progress:
        for block in workers.blocks(papers):
            by_basis = collections.defaultdict(list)
            reads_text = scorer.predictor.reads_text
            opened = sources.completed(block, every_pdf=True) if reads_text else block
            for each in padding.as_scored(scorer.run, opened):
                if isinstance(each, Unreadable):
                    left_out[each.reason].append(each.id)
                else:
                    by_basis[scorer.basis(each)].append(each)
            for basis, readings in by_basis.items():
                if basis not in inspectors:
                    inspectors[basis] = _inspector(scorer.on(basis), precision, target)
                examples = usable_examples(inspectors[basis].predictor, readings)
                usable = []
                for reading, example in zip(readings, examples, strict=True):
                    if isinstance(example, Unreadable):
                        left_out[example.reason].append(reading.id)
                    else:
                        usable.append((reading, example))
                for (reading, _), found in zip(
                    usable, inspectors[basis].inspect(usable), strict=True
                ):
                    read[basis].append((dataclasses.replace(reading.paper, body=""), found))
                    progress.update()
    most = max(read, key=lambda basis: len(read[basis]), default="")
    for basis in read.keys() - {most}:
        left_out[f"they get the run's model of the {basis}"] = [p.id for p, _ in read[basis]]
    return scorer.on(most).run.for_target(target), read[most], dict(left_out)


def _inspector(scorer: Scorer, precision: str, target: str) -> Inspector:
    run, predictor = scorer.run, scorer.predictor
    if inspection.has_folds(run):
        predictor = inspection.open_held_out(run, precision)
    return Inspector(predictor, run.targets.index(target))


def _cautions(run: Run, found: effect_rows.Found, split: str, *, is_own: bool) -> Iterator[str]:
    yield from run.shortfalls()
    if run.dataset["synthetic"]:
        yield "This run was trained on the SYNTHETIC sample, and says nothing about real papers."
    if warned := [name for name, each in found.items() if each.warnings]:
        first = f"{warned[0]}: {found[warned[0]].warnings[0]}"
        yield f"'gestalt score' would warn of {len(warned):,} of the papers, such as {first}"
    if split in ("train", "validation"):
        yield f"The run's {split} papers flatter it. Report figures of its test papers."
    elif is_own:
        stored = run.predictions("test").uncalibrated()
        changed = [
            name
            for name, score in zip(stored.ids, stored.scores, strict=True)
            if name in found and np.abs(found[name].scores[UNCHANGED] - score).max() > _SAME_SCORE
        ]
        if changed:
            yield (
                f"Warning: {len(changed):,} papers no longer get the score that the run stored, so "
                f"their text or its reading has changed: {listed(changed)}."
            )


def _notes(effects: Sequence[Effect], left_out: Mapping[str, list[str]]) -> Iterator[str]:
    for reason, ids in left_out.items():
        yield f"Left out {len(ids):,} ({reason}): {listed(ids)}."
    parts: dict[str, dict[str, None]] = collections.defaultdict(dict)
    for each in effects:
        parts[each.note][each.part or each.measure] = None
    yield from (f"{', '.join(names)}: {note}" for note, names in parts.items() if note)
