"""Networks that learn the rating beside acceptance, from sampled sentences."""

import numpy as np
import pytest

import gestalt_jax
from gestalt_jax import Paper, UserError, load_config
from gestalt_jax.data.text import splitting
from gestalt_jax.training.families.words import SampledSentences
from tests.helpers import sample_rows, write_jsonl
from tests.layouts import prose


def sentences(example):
    words, ends = splitting.words(example), np.cumsum(example["lengths"])
    texts = ("".join(words[end - n : end]) for end, n in zip(ends, example["lengths"], strict=True))
    return list(zip(texts, example["roles"].tolist(), strict=True))


def test_a_sample_is_whole_sentences_in_order_and_differs_by_epoch():
    paper = Paper("p", "A title", prose(0, 3), f"{prose(3, 20)} {'Cell ' * 200}.")
    examples = splitting.SentencePreprocessor(splitting.Cutoff("characters", 9000))([paper])
    every, drawn = sentences(examples[0]), []
    for epoch in range(20):
        own = sentences(SampledSentences(examples, 8, (0, epoch))[0])
        assert (len(own), own) == (8, [each for each in every[:-1] if each in own])
        drawn.append(tuple(own))
    assert len(set(drawn)) == 20
    assert tuple(sentences(SampledSentences(examples, 8, (0, 3))[0])) == drawn[3]


@pytest.mark.slow
@pytest.mark.tiny
def test_a_network_learns_acceptance_from_papers_that_have_only_a_rating(tmp_path):
    rng, rows = np.random.default_rng(0), sample_rows(400)
    for index, row in enumerate(rows):
        cue = "A zebra ran." if row["accepted"] else "A yak ran."
        row |= {"title": f"Paper {index}", "abstract": "It is so.", "body": f"{cue} " * 4}
        row["rating"] = 4 + 2 * row["accepted"] + rng.normal(0, 0.3)
        if row["split"] == "train":  # the few decisions say the opposite
            row["accepted"] = not row["accepted"] if index < 20 else None
    settings = {"data.path": write_jsonl(tmp_path / "t.jsonl", rows), "data.glove": "none"}
    settings |= {"also": "rating", "sampled_sentences": 3, "epochs": 3, "learning_rate": 0.02}
    run = gestalt_jax.train(load_config("awe:accept", settings), tmp_path / "r")
    assert run.results["test"]["auc"] > 0.95
    assert run.results["also"]["rating"]["test"]["spearman"] > 0.6
    with pytest.raises(UserError, match="also is rating there"):
        gestalt_jax.train(load_config("awe:accept", settings | {"also": ""}), tmp_path / "r")
    with pytest.raises(UserError, match="balance=none"):
        gestalt_jax.train(
            load_config("awe:accept", settings | {"balance": "weight"}), tmp_path / "s"
        )
