import json
import re
import shutil

import pytest

from gestalt_jax import UserError, load_config
from gestalt_jax.data import corpus
from gestalt_jax.data.builders.s2orc import S2orc
from gestalt_jax.paper import SPLITS, Paper
from tests.s2orc_shards import release_2020, release_current, release_v2

OPTIONS = load_config("han:s2orc").data.options.to_dict()
RELEASES = pytest.mark.parametrize("release", [release_2020, release_current, release_v2])


def record(number, **changes):
    usual = {"title": "T", "year": 2005, "fields": ["Physics", "Computer Science"]}
    return {"id": number, **usual, "body": ["One.", "Two."], "cited_by": [], **changes}


PAPERS = [
    record(1, cited_by=[2, 2, 3, 4, 5, 9999]),
    record(2, year=2013),  # the last year of the window
    record(3, year=2014),
    record(4, year=None),
    record(5, fields=None),
    record(6, body=None),
    record(7, body=[]),
    record(8, title=None),
    record(9, year=1999),
    *(record(number, year=2000 + number % 11) for number in range(100, 300)),
]


def prepare(folder, **options):
    prepared = corpus.prepare("s2orc", str(folder), OPTIONS | options)
    return prepared, {paper.id: paper for split in SPLITS for paper in prepared.papers(split)}


@RELEASES
def test_every_release_gives_the_papers_dataset(tmp_path, release):
    prepared, papers = prepare(release(tmp_path / "it's [here]", PAPERS))
    assert set(papers) == {"1", *map(str, range(100, 300))}
    assert papers["1"] == Paper("1", "T", "We study.", "Intro\n\nOne.\n\nTwo.", citations=2)
    assert papers["100"].citations == 0
    assert "2 of 5 citing papers (40.0%) could not be dated" in prepared.notes[1]
    assert 170 <= prepared.size("train") <= 190


@RELEASES
def test_the_first_paragraph_option(tmp_path, release):
    assert prepare(release(tmp_path, PAPERS), text="first_paragraph")[1]["1"].body == "One."


@RELEASES
@pytest.mark.parametrize("missing_bytes", [4, 200])
def test_a_truncated_shard_is_named(tmp_path, release, missing_bytes):
    shard = max(release(tmp_path, PAPERS).rglob("*.gz*"))
    shard.write_bytes(shard.read_bytes()[:-missing_bytes])
    with pytest.raises(UserError, match=re.escape(f"{shard.name} is truncated")):
        prepare(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    shutil.rmtree(release_current(tmp_path, PAPERS) / "citations")
    with pytest.raises(UserError, match="no citations shards"):
        prepare(tmp_path)


def all_papers(folder, scratch, **options):
    builder = S2orc(folder, OPTIONS | {"last_year": 2030} | options, data_dir=scratch)
    return [paper for split in SPLITS for paper in builder.papers(split)]


def test_real_records_of_2020(tmp_path, corpora):
    samples = corpora / "s2orc_samples" / "20200705v1"
    shutil.copy(samples / "metadata_sample.jsonl", tmp_path)
    parses = "".join(path.read_text() for path in samples.glob("*.json"))
    (tmp_path / "pdf_parses_0.jsonl").write_text(parses)
    (paper,) = all_papers(tmp_path, tmp_path)
    assert paper.title.startswith("Distributionally Robust")
    assert "\n\nII. PRELIMINARIES\n\n" in paper.body


def test_real_records_of_the_current_release(tmp_path, corpora):
    download = tmp_path / "download"
    samples = corpora / "s2orc_samples" / "datasets_api"
    shutil.copytree(samples, download, copy_function=shutil.copyfile)
    download.chmod(0o755)
    with (download / "papers-more.jsonl").open("w") as lines:  # the samples share no ids
        for line in (samples / "s2orc-sample.jsonl").read_text().splitlines():
            fields = [{"category": "Computer Science"}]
            row = {"corpusid": json.loads(line)["corpusid"], "year": 2005}
            print(json.dumps(row | {"s2fieldsofstudy": fields}), file=lines)
    papers = all_papers(download, tmp_path)
    assert len(papers) == 2  # the third has no abstract
    assert all(len(paper.title) < 110 and len(paper.body) > 5000 for paper in papers)
