"""Damaged folders, a full disk, Ctrl-C, and an --out that would destroy something."""

import errno
import shutil
import signal
import time

import pytest

import gestalt_jax
from gestalt_jax import cache, files, load_config
from gestalt_jax.training import checkpoints
from tests import pdfs
from tests.helpers import SMALL, finish, read_csv, sample_rows, saved, start, write_jsonl


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 5])


@pytest.fixture
def table(tmp_path):
    return write_jsonl(tmp_path / "t.jsonl", sample_rows())


@pytest.fixture
def run(tmp_path, trained):
    return shutil.copytree(trained("tfidf").path, tmp_path / "run")


def test_a_truncated_cache_is_made_again(tmp_path, table, monkeypatch):
    monkeypatch.setenv("GESTALT_CACHE", str(tmp_path / "cache"))
    config = load_config("tfidf:accept", {"data.path": table})
    first = gestalt_jax.train(config, tmp_path / "first")
    for number, pattern in enumerate(["examples/*/train/text", "**/*train.array_record*"]):
        truncate(next(cache.root().glob(pattern)))
        assert gestalt_jax.train(config, tmp_path / str(number)).results == first.results


@pytest.mark.parametrize(
    "damage", [truncate, lambda path: path.write_text(""), lambda p: p.unlink()]
)
@pytest.mark.parametrize("name", ["linear.npz", "validation.csv", "vocabulary.json", "config.json"])
def test_a_damaged_run_names_its_file(tmp_path, run, table, refusal, name, damage):
    damage(run / name)
    assert name in refusal("score", run, table, f"--out={tmp_path / 's.csv'}")


def test_whole_lines_missing_from_a_run_are_noticed(tmp_path, run, table, refusal):
    path = run / "validation.csv"
    path.write_text("".join(path.read_text().splitlines(True)[:6]))
    assert "it has 5 papers" in refusal("score", run, table, f"--out={tmp_path / 's.csv'}")


def test_a_run_without_its_weights_has_not_already_finished(run, refusal):
    (run / "linear.npz").unlink()
    assert "linear.npz is missing" in refusal("--config=tfidf", f"--workdir={run}")


def test_out_never_replaces_a_paper_or_a_part_of_a_run(tmp_path, run, table, refusal):
    paper = pdfs.sample(tmp_path / "in" / "a.pdf")
    (tmp_path / "draft.md").write_text("# A draft")
    targets = (paper, tmp_path / "draft.md", run / "config.json", run / "validation.csv")
    before = [path.read_bytes() for path in targets]
    for target in targets:
        for command in (
            ["score", run, paper.parent],
            ["report", paper, f"--run={run}"],
            ["read", paper],
        ):
            assert "--out" in refusal(*command, f"--out={target}")
    assert [path.read_bytes() for path in targets] == before


def test_out_never_replaces_a_table_of_papers_or_good_scores(
    tmp_path, run, table, gestalt, refusal
):
    paper, out = pdfs.sample(tmp_path / "a.pdf"), f"--out={tmp_path / 's.csv'}"
    assert "must end in" in refusal("score", run, paper, f"--out={table}")
    for _ in range(2):
        gestalt("score", run, table, "--keep=title", out)
    assert "does not exist" in refusal("score", run, tmp_path / "mistyped.csv", out)
    assert len(read_csv(tmp_path / "s.csv")) == 60
    assert "no row of" in refusal("score", run, table, tmp_path / "mistyped.csv", out)


def test_a_run_that_failed_early_leaves_its_workdir_free(tmp_path, table, gestalt, refusal):
    foreign = [
        row | {"title": "", "abstract": f"论文{n}", "body": ""}
        for n, row in enumerate(sample_rows())
    ]
    command = ["--config=tfidf:accept", f"--workdir={tmp_path / 'run'}"]
    refusal(*command, f"--config.data.path={write_jsonl(tmp_path / 'other.jsonl', foreign)}")
    assert "English" not in gestalt(*command, f"--config.data.path={table}")


def test_text_in_another_language_gets_a_warning(tmp_path, gestalt):
    rows = [
        row | {"title": "", "abstract": "Wir zeigen dieses Ergebnis.", "body": ""}
        for row in sample_rows()
    ]
    path = write_jsonl(tmp_path / "t.jsonl", rows)
    printed = gestalt(
        "--config=tfidf:accept", f"--config.data.path={path}", f"--workdir={tmp_path / 'r'}"
    )
    assert "does not seem to be English" in printed
    assert "no better than its baseline" in printed


def test_a_full_disk_is_named_and_the_old_file_stays(tmp_path, run, table, refusal, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "s.csv").write_text("earlier")
    monkeypatch.setattr(files, "write_rows", full)
    message = refusal("score", run, table, f"--out={tmp_path / 's.csv'}")
    assert f"the disk that holds {tmp_path} is full" in message
    assert (tmp_path / "s.csv").read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


@pytest.mark.slow
@pytest.mark.tiny
def test_a_full_disk_and_a_damaged_checkpoint_in_training(
    tmp_path, table, gestalt, refusal, monkeypatch
):
    def save_until_full(run, step, *rest, save=checkpoints.save_latest):
        if saved(run):
            raise ValueError("RESOURCE_EXHAUSTED: [OS error 28: No space left on device]")
        save(run, step, *rest)

    run = tmp_path / "run"
    command = ["--config=awe:accept", f"--config.data.path={table}", f"--workdir={run}", *SMALL]
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save_latest", save_until_full)
        assert f"the disk that holds {run} is full" in refusal(*command)
    for path in filter(lambda each: each.is_file(), run.glob("checkpoints/latest/**/*")):
        truncate(path)
    assert f"delete {run / 'checkpoints'}" in refusal(*command)
    shutil.rmtree(run / "checkpoints")
    assert "The run is in" in gestalt(*command)


@pytest.mark.slow
@pytest.mark.usefixtures("all_cores")
@pytest.mark.tiny
def test_ctrl_c_ends_the_command_cleanly_at_any_moment(tmp_path, table):
    command = ["--config=awe:accept", f"--config.data.path={table}", f"--workdir={tmp_path / 'r'}"]
    command += [*SMALL, "--config.checkpoint_steps=1", "--config.patience=0"]
    for seconds in (1.5, 2.5, None):
        process = start(*command)
        time.sleep(seconds or 0)
        while not seconds and not saved(tmp_path / "r") and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=20)[0]
        assert process.returncode == 130, printed
        assert "Traceback" not in printed
    printed = finish(start(*command))
    assert "The run is in" in printed
    assert "\r" not in printed  # no progress bar goes to a log
    assert "%|" not in printed


def test_no_command_replaces_what_it_did_not_write(tmp_path, table, gestalt, refusal):
    paper, read, scores = pdfs.sample(tmp_path / "a.pdf"), tmp_path / "r.jsonl", tmp_path / "s.csv"
    gestalt("read", table, f"--out={read}")
    gestalt("score", "builtin:iclr", table, f"--out={scores}")
    (notes := tmp_path / "notes.csv").write_text("day,count\n1,2\n")
    before = {path: path.read_bytes() for path in (table, read, scores, notes)}
    round_about = tmp_path / "new" / ".." / table.name
    for message, *command, out in (
        ("is left as it was", "read", tmp_path / "mistyped.csv", read),
        ("is left as it was", "score", "builtin:iclr", tmp_path / "mistyped.pdf", scores),
        ("must end in", "score", "builtin:iclr", paper, read),
        ("must end in", "report", paper, table),
        ("must end in", "report", paper, notes),
        ("must end in", "report", paper, scores),
        ("an input", "score", "builtin:iclr", table, round_about),
        ("an input", "read", table, round_about),
        ("nothing can be written", "score", "builtin:iclr", table, table / "s.xlsx"),
    ):
        assert message in refusal(*command, f"--out={out}")
    assert {path: path.read_bytes() for path in before} == before
    assert not (tmp_path / "new").exists()


def test_a_tsv_is_written_with_tabs_and_can_be_written_again(tmp_path, table, gestalt):
    for _ in range(2):
        gestalt("score", "builtin:iclr", table, "--keep=title", f"--out={tmp_path / 's.tsv'}")
    assert (tmp_path / "s.tsv").read_text().startswith("id\tscore\terror\t")
