import gzip
import json

import numpy as np
import pytest
from ml_collections import ConfigDict

from gestalt_jax import Paper, PaperBuilder, audit, load_config
from gestalt_jax.evaluation import leakage
from tests.helpers import sample_rows, write_jsonl


def leaks(gestalt, *arguments):
    printed = gestalt("audit", *arguments)
    return [line for line in printed.splitlines() if line.startswith("LEAK")], printed


def in_table(gestalt, path, *flags):
    return leaks(gestalt, "--config=tfidf:accept", f"--config.data.path={path}", *flags)


def test_a_clean_table_is_quiet(tmp_path, gestalt):
    assert not in_table(gestalt, write_jsonl(tmp_path / "t.jsonl", sample_rows(300)))[0]


def test_phrases_length_and_duplicates_are_named_with_examples(tmp_path, gestalt):
    rows = sample_rows(300)
    for row in rows:
        row["body"] = ("Thanks all. " * 30 if row["accepted"] else "") + row["body"]
    rows[9] |= {"title": "Renamed", "abstract": rows[1]["abstract"], "body": rows[1]["body"]}
    (phrase, length, duplicate), printed = in_table(
        gestalt, write_jsonl(tmp_path / "t.jsonl", rows)
    )
    assert '"thanks all"' in phrase
    assert "120 of 120 accepted" in phrase
    assert "length alone" in length
    assert "1 pairs" in duplicate
    assert "sample-0001 (train) and sample-0009 (test)" in printed


def test_an_exact_page_count_is_a_shortcut():
    labels = np.arange(100) % 2
    pages = np.where(labels, 8, np.random.default_rng(0).choice([7, 9], 100))
    assert leakage.shortcut(pages[:, None], labels).suspect
    assert not leakage.shortcut(np.full((100, 1), 8), labels).suspect


@pytest.mark.slow
def test_the_banner_is_flagged_until_it_is_masked(gestalt):
    command = [
        "--config=resnet18",
        "--config.data.options.pdfs=banner",
        "--config.data.options.papers=60",
    ]
    (found,), _ = leaks(gestalt, *command, "--config.data.mask=none")
    assert "page margins alone" in found
    assert not leaks(gestalt, *command)[0]


@pytest.mark.long
def test_real_front_matter_is_flagged(tmp_path, gestalt, corpora):
    with gzip.open(corpora / "iclr2022_fulltext.jsonl.gz") as lines:
        rows = [
            row | {"body": f"{row['front_matter']}\n\n{row['body']}"}
            for row in map(json.loads, lines)
        ]
    table = write_jsonl(tmp_path / "t.jsonl", rows)
    assert "anonymous authors" in in_table(gestalt, table, "--config.data.clean=false")[0][0]


@pytest.mark.long
def test_real_links_and_resubmissions_are_found_and_honest_wording_is_not(gestalt, corpora):
    table = corpora / "iclr_abstracts.jsonl.gz"
    assert any("links" in line for line in in_table(gestalt, table, "--config.data.clean=false")[0])
    (found,), _ = in_table(gestalt, table)
    assert "near-duplicates" in found
    assert int(found.split()[-2]) >= 10


def test_a_title_sends_no_commands_to_the_terminal(tmp_path, gestalt):
    rows = sample_rows(100)
    for row in (rows[0], rows[8]):  # of different splits
        row["title"] = "One title for both \x1b[2J papers"
    table = write_jsonl(tmp_path / "t.jsonl", rows)
    printed = gestalt("audit", "--config=tfidf:accept", f"--config.data.path={table}")
    assert "One title for both [2J" in printed


@pytest.mark.parametrize(
    ("latest", "expected"),
    [
        (None, {}),
        ((0, 0), {"latest versions": False}),
        ((50, 50), {"latest versions": True, "version by class": False}),
        ((100, 100), {"latest versions": True, "version by class": False}),
        ((75, 100), {"latest versions": True, "version by class": True}),
    ],
)
def test_latest_versions_are_flagged_and_so_is_a_gap_between_classes(latest, expected):
    """`latest` is how many of 100 rejected and of 100 accepted papers are not as submitted."""

    class Versioned(PaperBuilder):
        def papers(self, split):
            for index in range(200 if split == "train" else 2):
                is_latest = latest and index // 2 < latest[index % 2]
                version = "latest" if is_latest else "submitted"
                known = version if latest and split == "train" else ""
                yield Paper(f"{split}{index}", "A title", accepted=bool(index % 2), version=known)

    config = load_config("tfidf")
    config.data.builder, config.data.options = Versioned, ConfigDict({"case": str(latest)})
    found = {check.name: check.suspect for check in audit(config).checks if "version" in check.name}
    assert found == expected
