"""What is kept of a paper's file: shared by every command, sealed, and never stale."""

import dataclasses
import hashlib
import pickle
import shutil
import zlib

import pytest

from gestalt_jax import Paper, Scorer, UserError, check, load_config, source_code
from gestalt_jax.data.builders import synthetic
from gestalt_jax.reading import file_cache, formats
from gestalt_jax.reading.sources import with_text
from gestalt_jax.training import datasets
from gestalt_jax.training.families import registry
from tests import layouts
from tests.helpers import write_jsonl


@pytest.fixture(scope="module")
def scorer():
    return Scorer("builtin:iclr")


@pytest.fixture
def entries(tmp_path, monkeypatch):
    """Lists the documents in a cache of this test's own."""
    monkeypatch.setenv("GESTALT_CACHE", str(tmp_path / "cache"))
    return lambda: sorted((tmp_path / "cache" / "files").glob("*/*"))


def states(entries):
    return [(each, each.stat().st_ino, each.stat().st_mtime_ns) for each in entries()]


def test_a_kept_document_comes_back_whole_without_being_read(tmp_path, monkeypatch, entries):
    (tmp_path / "a.md").write_text(f"# {layouts.TITLE}\n\n{layouts.ABSTRACT}\nIt goes on.\n")
    (tmp_path / "a.txt").write_text(f"{layouts.TITLE}\n\n{layouts.ABSTRACT}\n")
    paths = [layouts.full_paper(tmp_path / "a.pdf"), tmp_path / "a.md", tmp_path / "a.txt"]
    expected = list(map(formats.read, paths))
    assert list(map(file_cache.read, paths)) == expected
    monkeypatch.delattr(formats, "document")
    # `asdict` also has the fields that a comparison passes over.
    again = [dataclasses.asdict(file_cache.read(path)) for path in paths]
    assert again == list(map(dataclasses.asdict, expected))
    assert len(entries()) == 3


def test_a_kept_document_is_never_stale(tmp_path, monkeypatch, entries):
    for name, title in (("a.md", "First"), ("a.md", "Other"), ("b.md", "Other")):
        (tmp_path / name).write_text(f"# {title}\n")
        found = file_cache.read(tmp_path / name).document.title
        assert (found.text, found.place.file) == (title, name)
    monkeypatch.setattr(file_cache, "_digest", lambda _: "newer")
    file_cache.read(tmp_path / "b.md")
    assert len(entries()) == 4
    (tmp_path / "a.tex").write_text(
        r"\documentclass{article}\input{b}\begin{document}\end{document}"
    )
    for title in ("First", "Other"):
        (tmp_path / "b.tex").write_text(rf"\title{{{title}}}")
        assert file_cache.read(tmp_path / "a.tex").paper.title == title


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path, monkeypatch, entries):
    path = tmp_path / "a.md"
    path.write_text(f"# {layouts.TITLE}\n\n{layouts.ABSTRACT}\n")
    expected = file_cache.read(path)
    (entry,) = entries()
    good = entry.read_bytes()
    for damage in (b"", good[:-9], good[:40] + bytes(9) + good[49:], pickle.dumps("another")):
        entry.write_bytes(damage)
        assert file_cache.read(path) == expected
        assert len(entry.read_bytes()) == len(good) and entry.read_bytes() != damage
    monkeypatch.setenv("GESTALT_CACHE", str(path))  # a file, in which no folder can be made
    assert file_cache.read(path) == expected


def test_code_that_is_edited_while_it_runs_keeps_nothing(tmp_path, monkeypatch, entries):
    monkeypatch.setattr(source_code, "_STARTED", 0)
    file_cache.read(layouts.full_paper(tmp_path / "a.pdf"))
    assert not entries()


def test_what_came_of_a_failure_to_read_is_not_kept(tmp_path, scorer, entries):
    (tmp_path / "a.pdf").write_text("%PDF-1.4")
    assert next(scorer.score(tmp_path / "a.pdf")).error and check(tmp_path / "a.pdf").errors
    assert not entries()


def test_a_huge_file_is_refused_without_being_hashed(tmp_path, monkeypatch):
    with (tmp_path / "a.md").open("wb") as stream:
        stream.truncate(1 << 30)
    monkeypatch.delattr(file_cache, "_secret")
    with pytest.raises(UserError, match="too long"):
        file_cache.read(tmp_path / "a.md")


def test_an_entry_opens_only_with_the_file_itself(tmp_path, entries):
    path = layouts.full_paper(tmp_path / "a.pdf")
    file_cache.read(path)
    (entry,) = entries()
    sealed, printed = entry.read_bytes(), hashlib.sha256(path.read_bytes())
    assert len(zlib.compress(sealed)) > len(sealed)
    for start in range(32):
        with pytest.raises(zlib.error):
            zlib.decompress(sealed[start:])
    assert file_cache._secret(path) != printed.digest() and entry.name not in printed.hexdigest()


def test_every_command_shares_one_reading(tmp_path, scorer, entries):
    splits = ["train", "validation", "test"] * 2
    paths = [tmp_path / f"{number}.md" for number in range(6)]
    for number, path in enumerate(paths):
        paper = synthetic.paper(1, number)
        path.write_text(f"# {paper.title}\n\n## Abstract\n\n{paper.abstract}\n\n{paper.body}")
    assert with_text([Paper("p", file=path) for path in paths])[0].abstract
    assert len(first := states(entries)) == 6

    assert not any(row.error for row in scorer.score(*paths))
    assert len(check(paths).papers) == 6
    rows = [{"file": p.name, "accepted": n < 3, "split": splits[n]} for n, p in enumerate(paths)]
    settings = {"data.path": str(write_jsonl(tmp_path / "t.jsonl", rows))}
    for name in ("structure", "tfidf"):
        config = load_config(f"{name}:accept", settings)
        prepared = datasets.prepare(config, registry.create(config).preprocessor())
        assert len(prepared.splits["test"]) == 2
    assert states(entries) == first


def test_a_second_run_does_only_what_has_changed(tmp_path, scorer, entries):
    paths = [tmp_path / f"{number}.pdf" for number in range(3)]
    for number, path in enumerate(paths):
        synthetic.write(synthetic.paper(1, number), "layout", path)
    authors = "Ann Reed; Bo Fen; Cy Marsh; Di Moor"  # a set, which each worker orders differently

    def results(**rules):
        return check(paths, authors=authors, **rules).papers, list(scorer.score(*paths))

    before, kept = results(venue="iclr"), states(entries)
    assert len(kept) == 9  # a reading, findings and a score for each
    assert results(venue="iclr") == before and states(entries) == kept

    limited, _ = results(venue="iclr", max_pages=1)
    assert "page_limit" in limited[0].tally() and "page_limit" not in before[0][0].tally()
    assert len(entries()) == 12
    synthetic.write(synthetic.paper(1, 9), "layout", paths[0])
    inspections, rows = results(venue="iclr")
    assert inspections[0].title != before[0][0].title and rows[0].score != before[1][0].score
    assert rows[1:] == before[1][1:] and len(entries()) == 15


def test_a_kept_score_is_not_that_of_a_run_that_has_been_replaced(tmp_path, trained, entries):
    path, scores = layouts.full_paper(tmp_path / "a.pdf"), []
    for papers in (120, 140):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        run = trained("ngram", {"data.options.papers": papers})
        scores += [
            row.score for row in Scorer(shutil.copytree(run.path, tmp_path / "run")).score(path)
        ]
    assert scores[0] != scores[1]
