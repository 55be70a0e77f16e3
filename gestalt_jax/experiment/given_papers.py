"""Papers that a program holds, as a table, so that they take the same path as any other."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax import cache, files
from gestalt_jax.errors import UserError
from gestalt_jax.experiment.config import overridden
from gestalt_jax.paper import SPLITS, Paper

Papers = Iterable[Paper] | Mapping[str, Iterable[Paper]]  # all together, or by split


def with_papers(config: ConfigDict, papers: Papers) -> ConfigDict:
    """The config with these papers as its table."""
    if config.data.builder != "table" or config.data.path or any(config.data.columns.values()):
        raise UserError(
            f"papers take the place of a table, so load '{config.name}:{config.task}', "
            "without data.path or data.columns"
        )
    splits = papers if isinstance(papers, Mapping) else {"": papers}
    if unknown := set(splits) - {"", *SPLITS}:
        raise UserError(f"there is no split '{min(unknown)}'; choose {', '.join(SPLITS)}")
    rows = [_row(config, paper) | {"split": name} for name, own in splits.items() for paper in own]
    if not rows:
        raise UserError("no paper was given")
    used = [key for key in rows[0] if any(row[key] not in (None, "") for row in rows)]
    text = "".join(json.dumps({key: row[key] for key in used}) + "\n" for row in rows)
    folder = cache.entry(
        "given", text, lambda draft: files.write_text(draft / "papers.jsonl", text)
    )
    return overridden(config, {"data.path": folder / "papers.jsonl"})


def _row(config: ConfigDict, paper: Paper) -> dict[str, object]:
    from gestalt_jax.data.builders import base  # training on prepared data must not import TFDS

    if not isinstance(paper, Paper):
        raise UserError(f"each paper must be a gestalt_jax.Paper, not a {type(paper).__name__}")
    paper = base.decode(
        {
            k: v.encode() if isinstance(v, str) else v
            for k, v in base.encode(base.checked(paper)).items()
        }
    )
    names = ("id", "title", "abstract", "body", "accepted", "citations", "rating")
    row = {name: getattr(paper, name) for name in names} | {"label": paper.class_name}
    paths = {"pdf": paper.pdf, "file": paper.file}
    row |= {name: path and str(Path(path).expanduser().absolute()) for name, path in paths.items()}
    named = {config.data.cohort: paper.cohort, config.data.weight: paper.weight}
    return row | {name: value for name, value in named.items() if name}
