"""What a command writes never costs the user a file, and no two papers share an id."""

import errno
import json
import os
import tempfile
import zlib
from pathlib import Path

import pytest

import gestalt_jax
from gestalt_jax import Paper, UserError, cache, files, outputs
from gestalt_jax.desk import tables
from tests.helpers import read_csv, sample_rows, write_jsonl
from tests.layouts import ABSTRACT, TITLE

MINE = b"id,decision\n7,accept\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(Path("t.jsonl"), sample_rows(12))
    draft("p.md")


def draft(name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f"# {TITLE}\n\n## Abstract\n\n{ABSTRACT}\n")
    return name


def write(text, path="s.csv", command="score"):
    outputs.claim(path, command).write_text(text)


def contents():
    return {path.name: path.read_text() for path in Path().glob("*.csv")}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("score builtin:iclr t.jsonl", "scores.csv"),
        ("score builtin:iclr t.jsonl --out=decisions.xlsx", "decisions.xlsx"),
        ("check p.md", "findings.csv"),
        ("read p.md", "papers.jsonl"),
        ("report p.md", "p.report.html"),
        ("citations t.jsonl", "citations.png"),
        ("evaluate builtin:iclr t.jsonl --out=.", "scores.csv"),
    ],
)
def test_a_users_file_is_kept_and_a_command_can_be_repeated(gestalt, command, name, monkeypatch):
    said, path = [], Path(name)
    monkeypatch.setattr(outputs._log, "warning", lambda text, *parts: said.append(text % parts))
    path.write_bytes(MINE)
    for _ in range(2):
        gestalt(*command.split())
    (kept,) = Path().rglob("*.kept-*")
    assert kept.read_bytes() == MINE != path.read_bytes()
    assert said == [f"The {name} that was there is kept as {kept.absolute()}"]


def test_only_an_untouched_output_of_the_same_command_is_replaced():
    write("first")
    write("second")
    assert contents() == {"s.csv": "second"}
    Path("s.csv").write_text("second, with notes")
    write("third")
    write("findings", command="check")
    assert contents() == {
        "s.csv": "findings",
        "s.kept-1.csv": "second, with notes",
        "s.kept-2.csv": "third",
    }


def test_an_output_from_another_cache_is_kept_unless_it_is_the_same(tmp_path, monkeypatch):
    write("first")
    for text, place in (("first", "other"), ("second", "p.md")):  # the last cannot be written in
        monkeypatch.setenv("GESTALT_CACHE", str(tmp_path / place))
        write(text)
    assert contents() == {"s.csv": "second", "s.kept-1.csv": "first"}


def test_a_read_only_output_is_kept_and_a_private_one_stays_private():
    write("first")
    Path("s.csv").chmod(0o400)
    write("second")
    assert contents() == {"s.csv": "second", "s.kept-1.csv": "first"}
    assert Path("s.csv").stat().st_mode & 0o777 == 0o600


def test_a_link_is_followed_but_never_to_a_users_file():
    Path("s.csv").symlink_to("real.csv")
    for text in ("first", "second"):
        write(text)
    assert Path("s.csv").is_symlink() and contents() == {"s.csv": "second", "real.csv": "second"}
    Path("real.csv").write_text("notes")
    write("third")
    assert contents() == {"s.csv": "third", "real.csv": "notes", "s.kept-1.csv": "notes"}


def test_a_file_that_is_saved_during_the_work_is_kept():
    with outputs.claim("s.csv", "score").writing() as path:
        path.write_text("ours")
        Path("s.csv").write_text("theirs")
    assert contents() == {"s.csv": "ours", "s.kept-1.csv": "theirs"}


def test_an_earlier_output_among_the_inputs_is_not_read(gestalt, refusal):
    for _ in range(2):
        assert "12 of 12" in gestalt("read", *Path().glob("*.jsonl"))
    # Its papers would not be read again.
    assert "an input" in refusal("read", "papers.jsonl", "p.md")
    for _ in range(2):
        assert "in 1 paper;" in gestalt("check", ".", "--out=findings.json")
        gestalt("score", "builtin:iclr", ".", "--out=scores.json")


def test_an_output_that_is_the_only_input_is_not_replaced(gestalt, refusal):
    gestalt("score", "builtin:iclr", "t.jsonl", "--keep=abstract")
    assert "an input" in refusal("score", "builtin:iclr", "scores.csv")


def test_the_suffix_decides_the_format(gestalt, refusal):
    for name in ("s.csv", "s.json"):
        gestalt("score", "builtin:iclr", "t.jsonl", f"--out={name}")
    rows = json.loads(Path("s.json").read_text())
    assert [row["score"] for row in rows] == [float(r["score"]) for r in read_csv(Path("s.csv"))]
    for command in ("score builtin:iclr", "check", "read", "report", "citations"):
        for name in ("x.docx", "x.csv.gz", "x.txt"):
            assert "must end in" in refusal(*command.split(), "missing.md", f"--out={name}")
    os.mkfifo("pipe.csv")
    assert "a pipe" in refusal("check", "p.md", "--out=pipe.csv")


@pytest.mark.parametrize("suffix", tables.SUFFIXES)
def test_a_full_disk_gives_one_message_for_every_format(suffix, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    out = outputs.claim(f"s{suffix}", "score")
    monkeypatch.setattr(Path, "write_bytes", full)
    monkeypatch.setattr(files, "create_text", full)
    monkeypatch.setattr(tempfile, "tempdir", "nowhere")  # no format may need a second disk
    with pytest.raises(UserError, match=r"the disk that holds .* is full"):
        tables.write_sheet(out, [["id"], ["7"]])
    assert sorted(path.name for path in Path().iterdir()) == ["p.md", "t.jsonl"]


def test_the_cache_gets_no_text_and_no_names(tmp_path, gestalt, monkeypatch):
    monkeypatch.setenv("GESTALT_CACHE", str(tmp_path / "cache"))
    for command in ("score builtin:iclr", "check", "read", "report"):
        gestalt(*command.split(), draft("secret.md"))
    left = [path for path in cache.root().rglob("*") if path.is_file()]
    assert {path.relative_to(cache.root()).parts[0] for path in left} == {"outputs", "files"}
    for path in left:
        kept = path.read_bytes()
        assert b"secret" not in kept and "secret" not in path.name
        is_random = len(zlib.compress(kept)) > len(kept)  # test_file_cache.py has more on these
        assert len(kept) < 200 if path.parent.name == "outputs" else is_random


def ids(*inputs):
    found = [each.id for each in gestalt_jax.Scorer("builtin:iclr").score(*inputs)]
    assert found == [each.id for each in gestalt_jax.check(inputs).papers]
    return found


def test_files_of_one_name_are_told_apart_by_their_paths():
    names = ("a/paper.md", "b/paper.md", "a/x.md", "a/x.txt", "a/only.md")
    assert ids(*map(draft, names)) == ["a/paper", "b/paper", "x.md", "x.txt", "only"]


def test_an_id_that_is_made_up_is_never_a_real_one():
    stated = ["7", "7", "7-2", "", "row-4", "p"]
    write_jsonl(Path("t.jsonl"), [{"id": name, "abstract": ABSTRACT} for name in stated])
    expected = ["p.md", "7", "7-4", "7-2", "row-4-2", "row-4", "p", "7-3"]
    assert ids("p.md", "t.jsonl", Paper("7-3", abstract=ABSTRACT)) == expected
