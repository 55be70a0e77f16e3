import io
import json
import os
import zipfile

import pytest
import requests

import gestalt_jax
from gestalt_jax import UserError, cache
from gestalt_jax.data import corpus, download
from gestalt_jax.data.builders import peerread, synthetic
from gestalt_jax.evaluation.metrics import auc
from gestalt_jax.paper import SPLITS, Paper
from gestalt_jax.training import datasets
from gestalt_jax.training.families import registry
from tests.helpers import sample_rows, serve, write_jsonl

SECTION = {"section": "iclr_2017"}


def splits(path):
    prepared = corpus.prepare("table", str(path), {})
    return {paper.id: split for split in SPLITS for paper in prepared.papers(split)}


def peerread_files():
    sections = [{"heading": "1 Intro", "text": "First.\nSecond."}, {"heading": None, "text": None}]
    parses = {
        "train": {"title": "", "abstractText": "Short. And whole.", "sections": sections},
        "dev": {"title": None, "abstractText": None, "sections": None},
        "test": {},
    }
    for number, (split, parse) in enumerate(parses.items()):
        folder, name = f"PeerRead-master/data/iclr_2017/{split}", f"0906.511{number}"
        review = {"id": name, "title": "T", "abstract": "Short.", "accepted": True}
        yield f"{folder}/reviews/{name}.json", json.dumps(review)
        yield f"{folder}/parsed_pdfs/{name}.pdf.json", json.dumps({"metadata": parse})


def test_peerread_downloads_once_and_tolerates_null_parts(monkeypatch):
    archive, requests = io.BytesIO(), []
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in peerread_files():
            zipped.writestr(name, content)
    with serve(lambda path: requests.append(path) or (200, archive.getvalue())) as site:
        monkeypatch.setattr(peerread, "URL", f"{site}/master.zip")
        corpus.prepare("peerread", "", SECTION)
        prepared = corpus.prepare("peerread", "", SECTION)
    assert len(requests) == 1
    assert list(prepared.papers("train")) == [
        Paper("0906.5110", "T", "Short. And whole.", "1 Intro\n\nFirst.\n\nSecond.", accepted=True)
    ]
    assert list(prepared.papers("test")) == [Paper("0906.5112", "T", "Short.", accepted=True)]


def test_peerread_loses_its_markup_repeats_and_notices_but_no_paper(tmp_path):
    abstract = "We bound the regret of a simple learner in every convex game."
    notice = "Appearing in Proceedings of the 29th Conference, Edinburgh, 2012. "
    notice += "Copyright 2012 by the author(s)/owner(s)."
    body = (
        f"{abstract}\nGames are old. {notice}\nSee Smith, in Proceedings of the 9th Workshop, 2001."
    )
    parse = {
        "abstractText": "We bound the<lb><lb><lb><lb><lb><lb> re-<lb>gret<lb><lb><lb><lb><lb><lb>."
    }
    parse["sections"] = [{"heading": None, "text": body}]
    for name, content in peerread_files():
        if "train/" in name:
            review = {"title": "G\xf6del", "abstract": abstract, "accepted": True}
            content = json.dumps(
                review if "reviews" in name else {"metadata": parse}, ensure_ascii=False
            )
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="latin-1")
    prepared = corpus.prepare("peerread", str(tmp_path), SECTION)
    (paper,) = prepared.papers("train")
    assert (paper.title, paper.abstract) == ("G\ufffddel", abstract)
    assert paper.body == "Games are old.\n\nSee Smith, in Proceedings of the 9th Workshop, 2001."
    assert [note[:18] for note in prepared.notes] == ["1 train papers had", "1 train papers hav"]


def test_no_network_names_the_way_out(monkeypatch):
    with serve(lambda path: (200, "")) as site:
        monkeypatch.setattr(peerread, "URL", f"{site}/gone.zip")
    with pytest.raises(UserError, match=r"could not download .* --config\.data\.path"):
        corpus.prepare("peerread", "", SECTION)


def test_malformed_peerread_json_names_file_and_line(tmp_path):
    for name, content in peerread_files():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("{\n\n,}" if "dev/reviews" in name else content)
    with pytest.raises(UserError, match=r"0906\.5111\.json, line 3: malformed JSON"):
        corpus.prepare("peerread", str(tmp_path), SECTION)


def test_an_edit_that_keeps_size_and_mtime_is_not_served_stale(tmp_path):
    path = write_jsonl(tmp_path / "t.jsonl", sample_rows())
    before, stat = corpus.prepare("table", str(path), {}), path.stat()
    assert corpus.prepare("table", str(path), {}).folder == before.folder
    path.write_text(path.read_text().replace("sample-0000", "sample-XXXX"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "sample-XXXX" in splits(path)


def test_an_interrupted_build_leaves_no_entry(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.entry("test", str(tmp_path), interrupted)
    assert not list(cache.entry("test", str(tmp_path), lambda folder: None).iterdir())


def test_hashed_splits_survive_reordering_and_new_rows(tmp_path):
    rows = [{**row, "split": None} for row in sample_rows(300)]
    few = splits(write_jsonl(tmp_path / "few.jsonl", rows[:150]))
    many = splits(write_jsonl(tmp_path / "many.jsonl", rows[::-1]))
    assert few.items() <= many.items()
    assert 215 < list(many.values()).count("train") < 265


def test_a_missing_validation_split_is_carved_from_training(tmp_path):
    rows = [row for row in sample_rows(200) if row["split"] != "validation"]
    found = splits(write_jsonl(tmp_path / "t.jsonl", rows))
    assert "validation" in found.values()
    assert all((row["split"] == "test") == (found[row["id"]] == "test") for row in rows)


def test_position_alone_does_not_give_the_samples_label_away():
    import numpy as np

    papers = [synthetic.paper(0, index) for index in range(2000)]
    position = [f"{p.abstract} {p.body}".split("We prove")[0].count(".") for p in papers]
    labels = np.array([paper.accepted for paper in papers])
    assert auc(labels, np.array(position)) == pytest.approx(0.5, abs=0.04)
    assert all(("We prove" in paper.abstract) == paper.accepted for paper in papers)


def test_a_run_names_the_papers_to_exclude_with_its_own_columns(tmp_path):
    rows = [{k: row[k] for k in ("id", "abstract", "accepted")} for row in sample_rows(200)]
    renamed = [{"id": r["id"], "Synopsis": r["abstract"], "accepted": r["accepted"]} for r in rows]
    theirs = {"data.path": write_jsonl(tmp_path / "a.jsonl", renamed)}
    theirs["data.columns.abstract"] = "Synopsis"
    run = gestalt_jax.train(gestalt_jax.load_config("tfidf:accept", theirs), tmp_path / "run")
    held_out = {*run.predictions("test").ids, *run.predictions("validation").ids}
    ours = [row | {"title": "", "body": ""} for row in sample_rows(200)]
    config = gestalt_jax.load_config(
        "tfidf:accept", {"data.path": write_jsonl(tmp_path / "b.jsonl", ours)}
    )
    with config.unlocked():
        config.data.exclude = str(run.path)
    dataset = datasets.prepare(config, registry.create(config).preprocessor())
    assert held_out.isdisjoint(dataset.splits["train"].ids)
    assert set(dataset.summary["left_out"]["held out by run"]) <= held_out


def test_a_broken_download_leaves_nothing(tmp_path):
    with (
        serve(lambda _: (200, "%PDF", {"Content-Length": 999})) as site,
        pytest.raises(requests.RequestException),
    ):
        download.fetch(download.session(0), f"{site}/a.pdf", tmp_path / "a.pdf")
    assert not list(tmp_path.iterdir())
