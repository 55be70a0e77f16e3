import gzip
import zipfile

import numpy as np
import pytest

from gestalt_jax import Paper, load_config
from gestalt_jax.data import batches
from gestalt_jax.data.packing import SentenceLayout
from gestalt_jax.data.text import splitting
from gestalt_jax.data.text.splitting import Cutoff, Role, SentencePreprocessor
from gestalt_jax.data.text.vocabulary import FIRST_TAG, UNKNOWN, Vocabulary
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.pretrained import glove
from gestalt_jax.training import datasets
from gestalt_jax.training.families import registry

WHOLE = Cutoff("characters", 20_000)


def split(paper, cutoff=WHOLE):
    return [(role, "".join(words).strip()) for role, words in splitting.sentences(paper, cutoff)]


def example(paper):
    return SentencePreprocessor(WHOLE)([paper])[0]


def test_abbreviations_do_not_end_a_sentence():
    first = "Smith et al. (2019) and Lee et al. Show in Fig. 3 and Eq. 2, e.g. Here, a gain."
    assert split(Paper("p", abstract=f"{first} It holds.")) == [
        (Role.ABSTRACT, first),
        (Role.ABSTRACT, "It holds."),
    ]


@pytest.mark.parametrize(
    "sentences",
    [
        ["It rains.", "(It seldom snows.)", "We stay in."],
        ["There are two.", "(a) One is red.", "(b) One is not."],
        ["Ice cracks rock.[12]", "So does salt.[3, 4]", "Both are slow."],
        ["It is old (Doe, 1999, p. 4; see Univ. Press) but true.", "We agree."],
        ["They had a name.", "“Brack” meant salt.", "Is it so?", "Yes!"],
        ["See Lemma A.", "It bounds X.", "The rest is in J. R. Doe's book, No. 5."],
        ["We saw Rosa sp. and Acer spp. there.", "mRNA was scarce."],
        ["We met at the cafe\u0301.", "It was shut."],
        ["1. First we count.", "2. Then we add 3.5 more."],
        ["all is lower case.", "it still splits."],
    ],
)
def test_sentences_end_where_a_reader_ends_them(sentences):
    assert [found for _, found in split(Paper("p", body=" ".join(sentences)))] == sentences


def test_splitting_loses_nothing():
    rng = np.random.default_rng(0)
    for _ in range(300):
        text = "".join(rng.choice(list("aB1 .?()[]\n。"), rng.integers(40)))
        assert "".join(splitting.split_sentences(text)) == text


@pytest.mark.parametrize("body", ["Methods\n\nWe wrap\nlines.", "2.1 Methods\nWe wrap\nlines."])
def test_a_heading_is_a_sentence_and_a_wrapped_line_is_not(body):
    heading, sentence = split(Paper("p", body=body))
    assert heading[1].endswith("Methods")
    assert sentence == (Role.BODY_TEXT, "We wrap lines.")


def test_cutoffs_count_from_the_title():
    paper = Paper("p", "Title", "One two. Three four.", "Five six.")
    assert [s for _, s in split(paper, Cutoff("characters", 19))] == ["Title", "One two.", "Three"]
    assert [s for _, s in split(paper, Cutoff("sentences", 2))] == ["Title", "One two."]


def test_endless_sentences_and_words_lose_nothing():
    body = "word " * 2500 + "(" * 3000
    read = example(Paper("p", body=body))
    assert read["lengths"].max() == splitting.MAX_SENTENCE_WORDS
    assert "".join(splitting.tokens(read)) == body.replace(" ", "")


def test_any_code_point_is_read():
    rng = np.random.default_rng(0)
    for limit in (0x100, 0x3000, 0x110000):
        read = example(Paper("p", body="".join(map(chr, rng.integers(limit, size=3000)))))
        assert len(splitting.tokens(read)) == len(splitting.words(read)) == read["lengths"].sum()


def test_a_paper_without_text_is_unreadable():
    assert example(Paper("p", " ", "\n")) == Unreadable("p", "no text")


@pytest.mark.parametrize(
    ("tags", "expected"),
    [(3, [2, 8, 3, 4, 9, 5, 6, 10, 7]), (2, [2, 6, 3, 2, 7, 3, 4, 8, 5]), (0, [2, 3, 4])],
)
def test_sentences_are_wrapped_in_their_role(tags, expected):
    read = example(Paper("p", "A", "b", "c"))
    assert Vocabulary.build([read], 100, tags).encode(read).tolist() == expected


def test_text_cannot_forge_a_tag():
    read = example(Paper("p", body="<TITLE> big </TITLE> <ABSTRACT>"))
    ids = Vocabulary.build([read], 100, 3).encode(read)
    assert ids[1:-1].min() >= FIRST_TAG + 6


def test_tags_count_towards_the_vocabulary_and_rare_words_are_unknown():
    read = example(Paper("p", body="a a a b b c"))
    vocabulary = Vocabulary.build([read], 8, 3)
    assert (len(vocabulary), vocabulary.words) == (10, ["a", "b"])
    assert vocabulary.encode(read)[-2] == UNKNOWN


@pytest.mark.parametrize("seed", range(10))
def test_packing_keeps_every_token_in_order(seed):
    rng = np.random.default_rng(seed)
    lengths = [rng.integers(1, rng.choice([5, 400]), rng.integers(1, 60)) for _ in range(3)]
    tokens = [rng.integers(1, 99, each.sum()) for each in lengths]
    layout = SentenceLayout(papers=4, lanes=int(rng.integers(1, 9)), usual_steps=20, usual_slots=5)
    packed = layout.pack(tokens, lengths, layout.shape(lengths))
    for paper, expected in enumerate(tokens):
        slots = np.flatnonzero(packed["paper"] == paper)
        found = [packed["tokens"][packed["sentence"] == slot] for slot in slots]
        assert list(map(len, found)) == lengths[paper].tolist()
        assert np.concatenate(found).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("variant", "path"), [("peerread_iclr", "peerread"), ("accept", "iclr2022_fulltext.jsonl.gz")]
)
@pytest.mark.long
def test_full_texts_pack_densely_in_few_shapes(corpora, variant, path):
    settings = load_config(f"han_st:{variant}", {"data.path": corpora / path})
    training = datasets.prepare(settings, registry.create(settings).preprocessor()).splits["train"]
    lengths = [each["lengths"] + 2 for each in training]
    layout = SentenceLayout.fit(lengths, 4)
    order = batches.epoch_order(training.labels, 0, 0, resample=False)
    groups = batches.Sharding(4, 1, slice(None)).batches(order)
    shapes = [layout.shape([lengths[index] for index in group]) for group in groups]
    assert len(set(shapes)) <= 6
    assert sum(map(sum, lengths)) / sum(steps * layout.lanes for steps, _ in shapes) > 0.8


def test_resampling_keeps_the_smaller_class_and_redraws_the_larger():
    labels = np.array([1] * 5 + [0] * 50)
    first, second = (batches.epoch_order(labels, 0, epoch, resample=True) for epoch in (0, 1))
    assert len(set(first)) == 10
    assert set(first) >= set(range(5))
    assert set(first) != set(second)


def test_glove_is_read_from_text_gzip_and_zip(tmp_path):
    content = "2 2\nthe 1 2\r\n\ncat 3 4\ncat . . 5 6\n"
    (tmp_path / "g.txt").write_text(content)
    (tmp_path / "g.txt.gz").write_bytes(gzip.compress(content.encode()))
    with zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        archive.writestr("glove.6B.2d.txt", content)
    for path in tmp_path.iterdir():
        found = glove.vectors(glove.locate(str(path), 2), {"cat": 7, "dog": 8}, 2)
        assert {row: vector.tolist() for row, vector in found.items()} == {7: [3, 4]}
        with pytest.raises(UserError, match="embedding_size"):
            glove.locate(str(path), 3)
