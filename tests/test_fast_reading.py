"""Each short cut in reading and scoring against its plain form."""

import ctypes
import dataclasses
import functools
import os
import random
import shutil
import zlib

import numpy as np
import pypdfium2 as pdfium
import pytest
from markdown_it import MarkdownIt
from pypdfium2 import raw

from gestalt_jax import Paper, Scorer
from gestalt_jax.data.builders import synthetic
from gestalt_jax.data.text import cleaning, ngrams, whole
from gestalt_jax.desk import score_jobs, scoring
from gestalt_jax.evaluation import calibration
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.reading import heuristics, markdown, markup, tables
from gestalt_jax.reading.pdf import bulk, words
from tests import layouts, pdfs
from tests.helpers import write_jsonl
from tests.test_cleaning import NOTICES, WORK

TEXTS = [
    "We train LLMs quickly (3.5×), don't we?\nYes:\u00a0naïve_bayes…",
    "",
    "?",
    *(synthetic.paper(1, index).abstract for index in range(70)),
]


def jumbles(pieces, count, longest):
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=rng.randint(1, longest))) for _ in range(count)]


@pytest.fixture(scope="module")
def scorer():
    return Scorer("builtin:iclr")


@pytest.mark.parametrize(
    "patterns",
    [cleaning._LINK, cleaning._RELEASE, cleaning._NOTICE, whole._THANKS, whole._APPENDIX],
)
def test_no_match_is_missed_for_want_of_a_clue(patterns):
    sentences = [
        *NOTICES,
        *WORK,
        *("See x.org/a.", "It is on github.com.", "At this URL.", "Code will be shared."),
        *("Videos are in the repo.", "Code is in the supplement.", "Code is attached."),
        *("We provide code.", "We make data public.", "Demo coming.", "Code: soon"),
        *("See our website.", "An anonymous link.", "Upon publication.", "To appear at ICML."),
        *("This paper was withdrawn.", "Oral at ICML.", "Camera-ready.", "Under review."),
        *("ICML 2020", "We are grateful.", "This work was funded.", "Equal contribution."),
        *("a@b.c", "See App. B.", "In the supplementary material.", "We release our code."),
    ]
    # `re` takes these letters for i and s.
    spellings = (str, str.upper, lambda text: text.translate(str.maketrans("iIs", "ıİſ")))
    for alternative in patterns.alternatives:
        alone = type(patterns)()
        alone.alternatives = [alternative]
        texts = [spelt(each) for each in sentences for spelt in spellings]
        expected = [bool(alternative[1].search(text)) for text in texts]
        assert any(expected)
        assert list(map(alone.occur_in, texts)) == expected


def test_cleaning_skips_only_sentences_that_would_stay(monkeypatch):
    pieces = [*NOTICES, *WORK, "Find the results here.", "The data is here.We go on.", " ", "\n\n"]
    texts = jumbles(pieces, 300, 4)
    fast = list(map(cleaning.clean, texts))
    monkeypatch.setattr(cleaning, "_hints", lambda text, among: list(among))
    assert fast == list(map(cleaning.clean, texts)) != texts


def test_a_simple_formula_prints_as_by_the_library():
    pieces = (
        r"x|ab| | |{|}|{ i }|_|^|-|'|[|]|*|~|\alpha|\alpha |\mathbf|\mathbf { x }|\frac {a} { b }"
        r"|\sqrt|\sqrt{ \pi }|\,|\ |\{|\}|\\|\hat{x}|\text{ a b }|\left|\quad |\unknown|\log |\'{e}"
    )
    sources = jumbles(pieces.split("|"), 1000, 6)
    simple = [each for each in sources if markup.simple_formula(each) is not None]
    assert 300 < len(simple) < len(sources)
    for formula in (f"{mark}{each}{mark}" for each in simple for mark in ("$", "$$")):
        assert markup.from_latex(formula) == markup.by_library(formula)


def test_markdown_parses_as_when_every_rule_is_tried_everywhere():
    pieces = "a| | |_| _ |__|*|\\|\\b|$|{|}|^|-|`|[|]|(u)|!|<b>|<|>|&amp;|~|\n|  \n|#|:"
    plain = MarkdownIt("commonmark").enable("table")
    for text in jumbles(pieces.split("|"), 2000, 12):
        assert markdown._parser().render(text) == plain.render(text)


def test_tokens_are_hashed_as_one_by_one():
    for text in TEXTS:
        spellings = [(token, ngrams.shape(token)) for token in ngrams.tokens(text)]
        expected = [[zlib.crc32(each.encode()) for each in pair] for pair in spellings]
        assert ngrams.codes(text).tolist() == expected


def test_a_block_of_texts_has_the_features_of_each(scorer):
    for terms in (view.terms for view in scorer.predictor.model.views.values()):
        for text, (places, counts) in zip(TEXTS, terms.counts(TEXTS), strict=True):
            hashes, expected = np.unique(terms.view.hashes(text), return_counts=True)
            is_known = np.isin(hashes, terms.hashes)
            np.testing.assert_array_equal(terms.hashes[places], hashes[is_known])
            np.testing.assert_array_equal(counts, expected[is_known])


def test_a_percentile_without_weights_is_that_with_equal_ones():
    scores = np.array([0.1, 0.4, 0.4, 0.9])
    counted = Predictions(list("abcd"), np.zeros(4), scores)
    averaged = dataclasses.replace(counted, weights=np.ones(4))
    found = [calibration.percentile(each, s) for each in (counted, averaged) for s in (0, 0.4, 1)]
    assert found == [0, 50, 100] * 2


def test_text_objects_are_what_pdfiums_checked_functions_give(tmp_path):
    def paint(canvas, page):
        for line, (font, size, grey) in enumerate([("Times-Bold", 14, 0), ("Courier", 7, 0.6)] * 2):
            canvas.setFont(font, size)
            canvas.setFillGray(grey)
            canvas.drawString(100, 700 - 30 * line, "Some words")

    page = pdfium.PdfDocument(pdfs.draw(tmp_path / "a.pdf", paint))[0]
    found, _ = words.layers(page)[0]
    assert list(found.text) == ["Some", "words"] * 4
    assert (
        list(zip(found.font, found.bold, found.size, found.grey.round(2), strict=True))[::2]
        == [
            ("Times-Bold", True, 14, 0),
            ("Courier", False, 7, 0.6),
        ]
        * 2
    )
    assert found.owner[::2].tolist() == [
        ctypes.addressof(each.raw.contents) for each in page.get_objects()
    ]


def test_workers_give_the_rows_that_one_process_does(tmp_path, monkeypatch, scorer):
    pdf, damaged = layouts.full_paper(tmp_path / "a.pdf"), tmp_path / "damaged.pdf"
    damaged.write_text("no")
    (tmp_path / "title.md").write_text("# Only a Title\n")
    rows = [{"id": f"p{n}", "title": "T", "abstract": a, "area": [n]} for n, a in enumerate(TEXTS)]
    rows[3] |= {"body": layouts.prose(0, 150)}
    rows[4] |= {"pdf": str(pdf)}
    rows[5] |= {"pdf": str(damaged)}
    rows[6] = {"id": "no text", "pdf": str(damaged), "area": "kept"}
    inputs = (write_jsonl(tmp_path / "t.jsonl", rows), pdf, tmp_path / "title.md", tmp_path / "x")
    monkeypatch.setattr(scoring, "_START_WORKERS", 0)
    monkeypatch.setattr(scoring, "_USE_WORKERS", 0)
    monkeypatch.setattr(scoring.workers, "count", lambda: 2)
    found = list(scorer.score(*inputs))
    monkeypatch.setattr(scorer.predictor, "is_portable", False)
    expected = list(scorer.score(*inputs))
    assert found == expected
    assert [row.cells for row in found] == [row.cells for row in expected]
    assert {row.basis for row in found} == {"whole paper", "abstract", ""}


def test_workers_forget_a_run_that_has_been_replaced(tmp_path, trained):
    pdf, scores = layouts.full_paper(tmp_path / "a.pdf"), []
    for papers in (24, 48):
        run = trained("ngram", {"data.options.papers": papers, "data.options.pdfs": "layout"})
        shutil.copytree(run.path, tmp_path / "run", dirs_exist_ok=True)
        (found,), (expected,) = (Scorer(each).score(pdf) for each in (tmp_path / "run", run))
        assert found == expected
        scores.append(found.score)
    assert scores[0] != scores[1]


def crashing(parent, *arguments, predict=score_jobs.predict_rows):
    if os.getpid() != parent:
        os._exit(1)
    return predict(*arguments)


def test_a_worker_that_dies_costs_only_the_file(tmp_path, monkeypatch, scorer):
    pdf = str(pdfs.sample(tmp_path / "a.pdf"))
    papers = [Paper("bare", pdf=pdf), Paper("typed", "T", "Text.", pdf=pdf), Paper("p", "T", "A.")]
    expected = [row.score for row in scorer.score(Paper("typed", "T", "Text."), papers[2])]
    monkeypatch.setattr(score_jobs, "predict_rows", functools.partial(crashing, os.getpid()))
    bare, typed, other = scorer.score(*papers)
    assert bare.error == "the PDF crashed its reader or ran out of memory"
    assert [typed.score, other.score] == pytest.approx(expected)
    assert typed.warning.startswith("Its PDF was not read: the PDF crashed")


def test_the_quick_ways_through_a_text_change_nothing():
    pieces = [*"IVX.a1_ é²`´([])", " et al.", "Reed", " and Fen, ", "2019", "[3]", "19", "7"]
    for text in jumbles(pieces, 3000, 8):
        assert heuristics.only_letters(text) == heuristics._NOT_LETTERS.sub("", text).lower()
        assert heuristics.without_citations(text) == heuristics._CITATION.sub("", text)


def test_calls_in_bulk_give_what_single_calls_do(tmp_path):
    page = pdfium.PdfDocument(layouts.full_paper(tmp_path / "a.pdf"))[0]
    text = page.get_textpage()
    assert words._codes(text).tolist() == [
        raw.FPDFText_GetUnicode(text, index) for index in range(text.count_chars())
    ]
    for count in (0, 1, 512, 1025):
        given = bulk.on(text.raw, np.arange(count))
        left, right, bottom, top = bulk.written(raw.FPDFText_GetCharBox, ctypes.c_double, 4, *given)
        assert list(zip(left, bottom, right, top, strict=True)) == list(
            map(text.get_charbox, range(count))
        )


def test_a_cell_that_says_abstract_is_no_header(tmp_path):
    (tmp_path / "t.csv").write_text("id,score,error,basis\na,0.5,,whole paper\nb,0.1,,abstract\n")
    found = tables.survey(tmp_path / "t.csv")
    assert (found.rows, found.fields) == (2, ["id"])
    (tmp_path / "t.csv").write_text("Status,final\nAbstract,Area,Year\nWe count herons.,AI,2020\n")
    assert tables.survey(tmp_path / "t.csv").fields == ["abstract"]
