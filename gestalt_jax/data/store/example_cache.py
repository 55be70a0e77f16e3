"""Makes a corpus's examples once for each reader, its code and the papers' files."""

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gestalt_jax import cache, files, source_code
from gestalt_jax.data.store import examples
from gestalt_jax.data.store.examples import Examples, Reader
from gestalt_jax.evaluation.task import Task
from gestalt_jax.paper import SPLITS, Paper
from gestalt_jax.progress import bar
from gestalt_jax.reading import stalls

if TYPE_CHECKING:  # training on prepared data must not import TFDS
    from gestalt_jax.data.store.corpus import Corpus

Splits = Mapping[str, Examples]


def reader_code(reader: Reader, task: Task) -> source_code.Digests:
    modules = [examples.__name__, type(task).__module__, *_modules(reader)]
    return source_code.digests([*modules, *source_code.within("gestalt_jax.reading")])


def folder_of(
    papers: "Corpus",
    reader: Reader,
    task: Task,
    known: Splits | None = None,
    give_up: Collection[str] = (),
) -> Path:
    """It holds each split as `examples.write` does. Examples that are `known` are not made again.

    A file may have timed out only because the machine was busy, so each later call tries it again,
    unless all such papers are among those to `give_up`.
    """
    code = [reader_code(reader, task), source_code.reading_libraries()]
    key: Any = (papers.digest, papers.state, reader, task.name, code)
    is_new = not cache.has("examples", key)
    build = functools.partial(_write, papers, reader, task)
    folder = cache.entry("examples", key, functools.partial(build, known or {}))
    while not is_new and (waiting := stalled(folder)) - set(give_up):
        key = (key, "again")
        is_new = not cache.has("examples", key)
        if is_new and _all_stall(papers, reader, waiting):
            break
        done = {split: Examples(folder / split).without(waiting, "") for split in SPLITS}
        folder = cache.entry("examples", key, functools.partial(build, done))
    return folder


def stalled(folder: Path) -> set[str]:
    """The papers whose file timed out, or whose reader was killed."""
    return set(files.read_json(folder / "stalled.json"))


def _write(papers: "Corpus", reader: Reader, task: Task, known: Splits, folder: Path) -> None:
    total = sum(map(papers.size, SPLITS))
    with bar(None, "Preparing", total=total) as progress, stalls.noted() as ids:
        for split in SPLITS:
            read = _reusing(known[split], reader) if known else reader
            examples.write(folder / split, papers.papers(split), read, task, progress)
    files.write_json(folder / "stalled.json", sorted(ids))
    contents = [files.content_hash(Path(pdf)) for pdf in papers.pdfs]
    files.write_json(folder / "pdfs.json", cache.digest(contents))


def _all_stall(papers: "Corpus", reader: Reader, ids: set[str]) -> bool:
    with stalls.noted() as again:
        reader([paper for split in SPLITS for paper in papers.papers(split) if paper.id in ids])
    return again == ids


def _reusing(known: Examples, reader: Reader) -> Reader:
    places = {paper: place for place, paper in enumerate(known.ids)}

    def read(papers: Sequence[Paper]) -> list[Any]:
        made = iter(reader([paper for paper in papers if paper.id not in places]))
        return [known[places[paper.id]] if paper.id in places else next(made) for paper in papers]

    return read


def _modules(reader: Any) -> Iterator[str]:
    """Those that define the reader and the readers within it."""
    if dataclasses.is_dataclass(reader):
        yield type(reader).__module__
        for field in dataclasses.fields(reader):
            yield from _modules(getattr(reader, field.name))
