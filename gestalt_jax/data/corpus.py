"""Prepares a builder's dataset once, and reads it back as `Paper`s."""

import contextlib
import dataclasses
import functools
import hashlib
import importlib
import inspect
import io
import json
import pkgutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from absl import logging

from gestalt_jax import cache, files, source_code, user_code, workers
from gestalt_jax.data import builders
from gestalt_jax.data.builders import base
from gestalt_jax.errors import UserError
from gestalt_jax.paper import SPLITS, Paper, stable_fraction
from gestalt_jax.reading.latex import project
from gestalt_jax.reading.result import Reading
from gestalt_jax.reading.sources import read_files, with_text
from gestalt_jax.terminal import bar

_CHARACTERS = 3000
_NEWER_FIELDS = (
    *("rating", "cohort", "file", "weight", "class_name", "version"),
    *("labels", "columns", "stated"),
)


@dataclasses.dataclass(frozen=True)
class Corpus:
    folder: Path
    builder: type[base.PaperBuilder]
    digest: str  # a hash of the papers' contents, which moving their files does not change
    pdfs: list[str]  # and the documents of other formats that give papers their text
    notes: list[str]
    files: list[str] = dataclasses.field(default_factory=list)  # beside papers' own text
    drawn: list[str] = dataclasses.field(default_factory=list)  # splits that chance has cut
    versions: list[list[str]] = dataclasses.field(default_factory=list)  # the ids of one paper
    moved: dict[str, str] = dataclasses.field(default_factory=dict)  # to join another version

    def papers(self, split: str) -> Iterator[Paper]:
        for home in SPLITS if split in self.moved.values() else [split]:
            source = self._source(home)
            papers = (base.decode(source[index]) for index in range(len(source)))
            yield from (paper for paper in papers if self.moved.get(paper.id, home) == split)

    def size(self, split: str) -> int:
        """Before any paper was moved."""
        return len(self._source(split))

    @functools.cached_property
    def state(self) -> str:
        """Changes with any file that a paper is read from."""
        return cache.digest([cache.fingerprint(map(Path, self._paths)), self.latex])

    @functools.cached_property
    def latex(self) -> str:
        """A hash of every file that the papers' LaTeX projects read, or "" if there is none."""
        projects = [Paper("", file=path) for path in self._paths if project.is_unpacked(Path(path))]
        if not projects:
            return ""
        found = read_files(projects)
        documents = (each.document if isinstance(each, Reading) else None for each in found)
        return cache.digest([each and [n for n in each.inputs if n[1]] for each in documents])

    @property
    def _paths(self) -> list[str]:
        return [*self.pdfs, *filter(None, self.files)]

    def _source(self, split: str) -> Any:
        return self._stored.as_data_source(split)

    @functools.cached_property
    def _stored(self) -> Any:
        return tfds.builder_from_directory(self.folder)


def builder_class(name: str) -> type[base.PaperBuilder]:
    """`data.builder` names a file in builders/, and this is the builder that the file defines."""
    modules = [module.name for module in pkgutil.iter_modules(builders.__path__)]
    if name in modules and (kind := _builder_in(name)):
        return kind
    raise UserError(
        f"unknown data.builder '{name}'; choose {', '.join(filter(_builder_in, modules))}. A run "
        "keeps no copy of a builder of your own, so for that give its config file"
    )


def _builder_in(name: str) -> type[base.PaperBuilder] | None:
    module = importlib.import_module(f"{builders.__name__}.{name}")
    for _, kind in inspect.getmembers(module, inspect.isclass):
        is_own = kind.__module__ == module.__name__ and not inspect.isabstract(kind)
        if is_own and issubclass(kind, base.PaperBuilder):
            return kind
    return None


def prepare(
    builder: str | type[base.PaperBuilder], path: str, options: dict[str, Any], regroup: bool = True
) -> Corpus:
    """Unless told not to `regroup`, it puts the versions of each paper into one split."""
    logging.set_verbosity(logging.ERROR)
    kind = builder_class(builder) if isinstance(builder, str) else builder
    local = files.existing(path, "data.path") if path else None
    sources = kind(local, options, data_dir=cache.root()).sources()
    code = source_code.digests([__name__, kind.__module__])
    key = [str(kind.VERSION), options, cache.fingerprint(sources), code]
    key += [] if user_code.source_file(kind) else [user_code.code_hash(kind)]  # of a notebook
    folder = cache.entry(
        f"papers/{kind.name}", key, lambda draft: _build(kind(local, options, data_dir=draft))
    )
    summary = files.read_json(folder / "corpus.json")
    corpus = Corpus(folder / kind.name / str(kind.VERSION), kind, **summary)
    return _with_versions_together(corpus) if regroup and not kind.is_synthetic else corpus


def _with_versions_together(corpus: Corpus) -> Corpus:
    def build(folder: Path) -> None:
        splits = {split: corpus.papers(split) for split in SPLITS}
        files.write_json(folder / "found.json", _find_versions(splits, corpus.drawn))

    code = source_code.digests([__name__, *source_code.within("gestalt_jax.reading")])
    key = [corpus.digest, corpus.state, corpus.drawn, code]
    found = files.read_json(cache.entry("versions", key, build) / "found.json")
    if not found["moved"]:
        return _regrouped(corpus, **found)
    note = f"{len(found['moved']):,} papers were moved to the split of a near-duplicate."
    digest = cache.digest([corpus.digest, found["moved"]])
    return _regrouped(corpus, digest=digest, notes=[*corpus.notes, note], **found)


def _regrouped(corpus: Corpus, **changes: Any) -> Corpus:
    changed = dataclasses.replace(corpus, **changes)
    vars(changed).update(state=corpus.state, latex=corpus.latex)  # of the same files, and costly
    return changed


def _build(builder: base.PaperBuilder) -> None:
    with contextlib.redirect_stdout(io.StringIO()), _without_tfds_bars():
        try:
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )
        except Exception:
            if builder.mistake:  # TFDS changes an exception's message, so raise the original
                raise builder.mistake from None
            raise
    corpus = Corpus(Path(builder.data_dir), type(builder), "", [], [])
    content, pdfs, others = hashlib.sha256(), list[str](), list[str]()
    for split in SPLITS:
        for paper in corpus.papers(split):
            # Releases passed over a `file` column, so beside a paper's own text it does not count.
            needed = "" if paper.abstract or paper.body else paper.file
            pdf = "" if paper.pdf == paper.file != needed else paper.pdf
            record = {**dataclasses.asdict(paper), "split": split, "pdf": bool(pdf)}
            record["file"] = bool(needed) or None
            # Fields newer than release 0.1 count only when set, so that its digests stay the same.
            for name in _NEWER_FIELDS:
                if record[name] in (None, "", {}, ()):
                    del record[name]
            content.update(json.dumps(record).encode())
            pdfs += filter(None, dict.fromkeys([pdf, needed]))
            others += [paper.file] if paper.file != needed else []
    summary = {"digest": content.hexdigest()[:20], "pdfs": pdfs, "notes": builder.notes}
    summary |= {"files": others, "drawn": list(builder.drawn_splits)}
    files.write_json(Path(builder.data_dir_root) / "corpus.json", summary)


@contextlib.contextmanager
def _without_tfds_bars() -> Iterator[None]:
    tfds.disable_progress_bar()
    try:
        yield
    finally:
        tfds.enable_progress_bar()


def _find_versions(splits: Mapping[str, Iterable[Paper]], drawn: Collection[str]) -> dict[str, Any]:
    """The ids of each paper's `versions`, and the new split of those that are `moved`.

    Papers move only between training and the splits that were `drawn` from it by chance.
    """
    from gestalt_jax.evaluation import leakage  # it imports scikit-learn

    found = []
    for split, papers in splits.items():
        for block in workers.blocks(bar(papers, f"Comparing {split}")):
            for bare, read in zip(block, with_text(block), strict=True):
                paper = read if isinstance(read, Paper) else bare
                text = f"{paper.title} {paper.abstract or paper.body}"[:_CHARACTERS]
                found.append((paper.id, split, paper.title, text))
    ids, homes, titles, texts = zip(*found, strict=True)
    groups, moved = leakage.version_groups(titles, texts), dict[str, str]()
    for group in groups:
        movable = [index for index in group if homes[index] in ("train", *drawn)]
        # Chosen by its text, so that sorting or renumbering the rows changes nothing.
        leader = min(movable, key=lambda index: stable_fraction(f"lead {texts[index]}"), default=0)
        moved |= {ids[index]: homes[leader] for index in movable if homes[index] != homes[leader]}
    return {"versions": [[ids[index] for index in group] for group in groups], "moved": moved}
