import random
import time

import pytest

from gestalt_jax import Paper, Scorer, open_run
from gestalt_jax.data.builders import synthetic
from gestalt_jax.data.text.cleaning import clean
from gestalt_jax.reading.markup import plain
from tests.helpers import sample_rows, write_jsonl

NOTICES = [
    "Code is available at https://github.com/someone/thing.",
    r"Our code: \url{https://example.org/a.b}",
    "Videos are at thing.github.io.",
    "Code: github.com/someone/thing",
    "See [the demo](http://example.org) for more.",
    "Our code is available at https://anonymous.4open.science/r/thing-1A2B.",
    "Code is available at this https URL.",
    "The code can be found at [URL removed for review].",
    "Code and pretrained models are publicly available.",
    "code will be released.",
    r"\textbf{All code and data will be made public upon acceptance.}",
    "We release our code, data and checkpoints to support future research.",
    "To foster reproducibility, we will open-source everything.",
    "We make the benchmark freely available.",
    "The weights are open-sourced to support the community.",
    "The dataset is hosted on Hugging Face.",
    "Source code is in the supplementary material.",
    "An anonymized repository holds the scripts.",
    "Please visit our project page.",
    "Code coming soon!",
    "Accepted at ICLR 2026.",
    "This paper has been accepted to NeurIPS 2025 as a spotlight.",
    "To appear in the Proceedings of the Conference on Things.",
    "Published as a conference paper at ICLR 2024.",
    "Oral presentation at ICML.",
    "(ICLR 2025 Spotlight)",
    "This is the camera-ready version.",
    "Under review as a conference paper at ICLR 2026.",
    "Paper under double-blind review.",
]
WORK = [
    "We train on publicly available data.",
    "We compare four open-source models with two closed ones.",
    "Labels are rarely available in medicine.",
    "When source code is available, a compiler can check it.",
    "All parameters are shared.",
    "Our corpus has a million functions from GitHub repositories.",
    "We release a benchmark of 90 tasks and show that agents fail on most.",
    "Draft tokens are verified in parallel, with acceptance rates near 0.8.",
    "Speed depends on the acceptance length.",
    "We study link prediction and code generation.",
    "We test on MNIST, SVHN, and CIFAR-10.",
    "We provide an efficient implementation of the estimator.",
    "Speaker anonymization hides who is talking.",
    "We measure bias in peer review at ICLR 2020.",
    "It runs at 3.5 frames/s, e.g. on a phone.",
]


@pytest.mark.parametrize("notice", NOTICES)
def test_a_notice_goes_wherever_it_stands(notice):
    assert clean(f"We rank trees. {notice}") == "We rank trees."
    if notice[-1] in ".!}":
        assert clean(f"We rank trees. {notice} It works.") == "We rank trees. It works."


@pytest.mark.parametrize("sentence", WORK)
def test_a_sentence_about_the_work_stays(sentence):
    assert clean(f"We rank trees. {sentence}") == f"We rank trees. {sentence}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It outperforms all, and our code is public.", "It outperforms all."),
        ("We propose Tool (https://example.org), a parser.", "We propose Tool, a parser."),
        (r"We propose Tool\footnote{See \url{x}.}, a parser.", "We propose Tool, a parser."),
        ("It has no full stop Code is available at www.example.org", "It has no full stop"),
        ("First. Code is public.\n\nSecond.", "First. \n\nSecond."),
    ],
)
def test_only_the_notice_is_taken_from_a_sentence_or_a_paragraph(text, expected):
    assert clean(text) == expected


def test_notices_added_anywhere_change_nothing():
    rng = random.Random(0)
    closed = [notice for notice in NOTICES if notice.endswith(".")]
    for _ in range(200):
        kept = rng.sample(WORK, 4)
        mixed = list(kept)
        for notice in rng.sample(closed, 3):
            mixed.insert(rng.randint(0, len(mixed)), notice)
        assert clean(" ".join(mixed)) == " ".join(kept) == clean(" ".join(kept))


@pytest.mark.parametrize(
    "piece", ["code; ", "\\a ", " ", "(", "we also ", "{", "$", "* ", "a.", "\n"]
)
def test_long_odd_text_takes_little_time(piece):
    start = time.process_time()
    plain(clean("We show code " + piece * (20_000 // len(piece))))
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    "written",
    [
        r"We call it \textbf{F\"{o}o}---a ``new'' $\epsilon$-net~\cite{a}"
        r" for $L_2$ that gains 5\% \& more.",
        "We call it **Föo** — a “new” ϵ‑net for L₂ that gains 5% & more.",
        'We call it {\\em Föo} -- a "new" \\(\\epsilon\\)-net for\n$L_{2}$ that gains $5%$ & more.',
    ],
)
def test_every_way_of_writing_gives_one_plain_text(written):
    assert plain(written) == 'We call it Föo—a "new" ε-net for L2 that gains 5% & more.'


def test_prices_are_not_mathematics():
    assert plain("It costs $5 per run, not $50 per run.") == "It costs $5 per run, not $50 per run."


def leaky_table(path):
    """A quarter of the accepted papers have a link, and a twentieth of the rejected."""
    rng = random.Random(0)
    rows = sample_rows(2000)
    for row in rows:
        if rng.random() < (0.25 if row["accepted"] else 0.05):
            row["abstract"] += f" Code is available at https://github.com/lab/{row['id'][-4:]}."
    return f"--config.data.path={write_jsonl(path, rows)}"


def test_the_audit_flags_an_impure_leak_and_passes_it_once_cleaned(tmp_path, gestalt):
    command = ["audit", "--config=tfidf:accept", leaky_table(tmp_path / "t.jsonl")]
    printed = gestalt(*command, "--config.data.clean=false")
    assert "LEAK  phrases" in printed
    assert "github" in printed
    assert "LEAK  links" in printed
    assert printed.count("Remedy: leave data.clean on") == printed.count("LEAK")
    assert "LEAK" not in gestalt(*command)


def test_cleaning_applies_in_training_and_in_scoring(tmp_path, gestalt, refusal):
    command = ["--config=tfidf:accept", leaky_table(tmp_path / "t.jsonl")]
    paper = synthetic.paper(4, 1)
    linked = Paper("p", paper.title, f"{paper.abstract} {NOTICES[0]}", paper.body)
    for cleaned in (False, True):
        run = tmp_path / str(cleaned)
        gestalt(*command, f"--config.data.clean={cleaned}", f"--workdir={run}")
        before, after = Scorer(run).score(paper, linked)
        assert after.score == before.score if cleaned else after.score > before.score
        assert ("github" in (open_run(run).path / "vocabulary.json").read_text()) != cleaned
    uncleaned = [*command, "--config.data.clean=false", f"--workdir={run}"]
    assert "data.clean is True there, off here" in refusal(*uncleaned)
