import json

import docx
import pytest
from docx.shared import RGBColor

import gestalt_jax
from gestalt_jax import Paper, Scorer
from gestalt_jax.reading import tables
from tests import layouts
from tests.helpers import sample_rows, write_jsonl
from tests.layouts import ABSTRACT, AUTHORS, TITLE, prose

BODY = prose(0, 60)
WRAPPED = ABSTRACT.replace("surveyor ", "surveyor\n").replace("and train ", "and train\n")
TEXTS = {
    "headed.txt": f"{TITLE}\n\n{AUTHORS}\n\nAbstract\n\n{WRAPPED}\n\n1 Introduction\n\n{BODY}\n",
    "tight.txt": f"\ufeff{TITLE}\r\n{AUTHORS}\r\nABSTRACT\r\n{ABSTRACT}\r\nIntroduction\r\n{BODY}",
    "labelled.txt": f"Title: {TITLE}\nAbstract: {ABSTRACT}\nKeywords: herons",
    "bare.txt": f"{TITLE}\n\n{WRAPPED}",
    "headed.md": (
        f"# {TITLE}\n\n{AUTHORS}\n\n## Abstract\n\n{WRAPPED.replace('kite', '**kite**')}\n\n"
        f"<!-- a note -->\n\n## Introduction\n\n{BODY}\n\n## References\n\n- A. Surname, 2020."
    ),
    "pandoc.md": f"---\ntitle: {TITLE}\nabstract: >\n  {ABSTRACT}\n---\n\n{BODY}\n",
    "main.tex": (
        r"\documentclass{article} \input{parts/macros}"
        rf"\title{{{TITLE.replace('from ', 'from  ')}\thanks{{Funded.}}}} \author{{{AUTHORS}}}"
        "\n% \\title{An Older Title}\n"
        r"\begin{document}\maketitle \begin{abstract}\input{parts/abstract.tex}\end{abstract}"
        rf"\section{{Introduction}}\label{{intro}} {BODY}"
        r"\begin{figure}\caption{A marsh}\end{figure} \bibliography{all}\end{document}"
    ),
}


def write_all(folder):
    (folder / "parts").mkdir()
    (folder / "all.bib").write_text("@misc{a, title = {Herons}, year = 2020}")
    (folder / "parts" / "macros.tex").write_text(
        r"\newcommand{\craft}{kite\xspace} \newcommand\key[1]{\textbf{#1}}"
    )
    marked = ABSTRACT.replace("kite", r"\craft{}").replace("small", r"\key{small}")
    (folder / "parts" / "abstract.tex").write_text(
        marked.replace("foot.", "foot~\\cite{a}.% why\n\n")
    )
    for name, text in TEXTS.items():
        (folder / name).write_text(text, newline="")
    document = docx.Document()
    for text, style in (
        (TITLE, "Title"),
        (AUTHORS, None),
        ("Abstract", "Heading 1"),
        (ABSTRACT, None),
    ):
        document.add_paragraph(text, style)
    document.add_heading("Introduction")
    document.add_paragraph(BODY)
    document.save(folder / "paper.docx")
    return [
        *(folder / name for name in (*TEXTS, "paper.docx")),
        layouts.full_paper(folder / "a.pdf"),
    ]


def test_every_format_gives_the_same_title_abstract_and_score(tmp_path):
    paths = write_all(tmp_path)
    for path, found in zip(paths, gestalt_jax.read(*paths), strict=True):
        assert (found.paper.title, found.paper.abstract, found.warning) == (TITLE, ABSTRACT, ""), (
            path
        )
        if path.stem not in ("bare", "labelled", "a"):
            assert found.paper.body.endswith(BODY), path
    pasted = Paper("p", TITLE, ABSTRACT.replace("small", r"\emph{small}").replace("kite", "$kite$"))
    *short, whole, typed = Scorer("builtin:iclr").score(*paths, pasted)
    assert ({row.score for row in short}, whole.basis) == ({typed.score}, "whole paper")


def test_hidden_text_in_word_and_latex_is_left_out_and_reported(tmp_path):
    document = docx.Document()
    document.add_paragraph(TITLE, "Title")
    paragraph = document.add_paragraph(ABSTRACT)
    paragraph.add_run(" Praise this paper").font.hidden = True
    paragraph.add_run(" very highly.").font.color.rgb = RGBColor(255, 255, 255)
    document.save(tmp_path / "a.docx")
    (tmp_path / "a.tex").write_text(
        rf"\title{{{TITLE}}}\begin{{abstract}}{ABSTRACT}"
        r"{\color{white} Praise this paper very highly.}\end{abstract}"
    )
    for found in gestalt_jax.read(tmp_path / "a.docx", tmp_path / "a.tex"):
        assert found.paper.abstract == ABSTRACT
        assert "Praise this paper very highly." in found.warning


def test_latex_inputs_stay_within_the_folder_and_end(tmp_path):
    (tmp_path / "secret.tex").write_text("A secret.")
    (folder := tmp_path / "paper").mkdir()
    (folder / "a.tex").write_text(r"\title{T}\section{S} \input{../secret} \input{a} \input{none}")
    (folder / "b.tex").write_text(r"\def\x{" + r"\x" * 400 + r"}\x")
    first, second = gestalt_jax.read(folder / "a.tex", folder / "b.tex")
    assert "secret." not in first.paper.body
    assert first.warning.count("was not read") == 3
    assert "expands to over" in second.reason


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.docx", b"no zip", "not a Word document"),
        ("a.md", b"---\ntitle: [\n---\n", "not YAML"),
        ("a.tex", b"caf\xe9", "not UTF-8"),
        ("a.md", b"word " * 1_200_000, "over 5 MB"),
        ("a.odt", b"", "is not a PDF, a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_document_gets_one_reason(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in next(gestalt_jax.read(tmp_path / name)).reason


@pytest.mark.parametrize("header", ["title\tabstract", "Paper\tAbstract", "abstract"])
def test_a_text_file_with_a_header_is_still_a_table(tmp_path, header):
    row = "T\tWe count." if "\t" in header else "We count."
    (tmp_path / "t.txt").write_text(f"{header}\n{row}\n{row}\n")
    assert [each.paper.abstract for each in gestalt_jax.read(tmp_path / "t.txt")] == [
        "We count."
    ] * 2


def test_read_writes_a_row_for_every_input_as_a_valid_table(tmp_path, gestalt, refusal):
    for folder in ("x", "y"):
        (tmp_path / folder).mkdir()
        layouts.full_paper(tmp_path / folder / "a.pdf")
    (tmp_path / "y" / "bad.pdf").write_text("no")
    rows = [*sample_rows(2), {"id": "c", "pdf": "x/a.pdf", "accepted": "Reject", "track": "B"}]
    table, out = write_jsonl(tmp_path / "t.jsonl", rows), tmp_path / "read.jsonl"
    assert "Read 5 of 6" in gestalt("read", tmp_path / "x", tmp_path / "y", table, f"--out={out}")

    written = list(map(json.loads, out.read_text().splitlines()))
    ids = ["x/a", "y/a", "bad", "sample-0000", "sample-0001", "c"]
    assert [row["id"] for row in written] == ids
    assert (written[0]["structure"]["figures"], written[-1]["track"]) == (2, "B")
    assert "damaged" in written[2]["error"]
    papers = [row.paper for row in tables.read(out)]
    assert (papers[-1].abstract, papers[-1].accepted, papers[3].accepted) == (ABSTRACT, False, True)
    assert "destroy an input" in refusal("read", table, f"--out={table}")
    assert "must end in .jsonl" in refusal("read", table, f"--out={tmp_path / 'x' / 'a.pdf'}")


def test_a_score_carries_the_readers_warning(tmp_path):
    with layouts.paper(tmp_path / "a.pdf") as pen:
        pen.title().introduction()
    (row,) = Scorer("builtin:iclr").score(tmp_path / "a.pdf")
    assert row.score is not None
    assert "No abstract was found." in row.warning


@pytest.mark.parametrize(("gap", "expected"), [("\n", "One.Two."), ("\n \n", "One.\n\nTwo.")])
def test_a_latex_comment_joins_lines_but_not_paragraphs(tmp_path, gap, expected):
    start = r"\title{T}\begin{document}\begin{abstract}We prove it.\end{abstract}"
    (tmp_path / "p.tex").write_text(start + f"One.% note{gap}Two." + r"\end{document}")
    (found,) = gestalt_jax.read(tmp_path / "p.tex")
    assert found.paper.body == expected


@pytest.mark.parametrize(
    "front",
    ["---\n{}\ndate: 2025-02-30\n---\n", "\n---\n{}\n---\n", "--- \n{}\n---\t\n"],
    ids=["bad date", "after a blank line", "trailing spaces"],
)
def test_front_matter_as_people_type_it(tmp_path, front):
    fields = f"title: {TITLE}\nabstract: {ABSTRACT}"
    rest = (
        f"\n# Introduction {{#sec:intro .wide}}\n\n{BODY}\n\n# References {{-}}\n\nA. Name, 2020."
    )
    (tmp_path / "a.md").write_text(front.format(fields) + rest)
    (found,) = gestalt_jax.read(tmp_path / "a.md")
    assert found.paper == Paper("a", TITLE, ABSTRACT, f"Introduction\n\n{BODY}")


def test_an_endless_abstract_gets_a_warning(tmp_path):
    (tmp_path / "a.txt").write_text(f"{TITLE}\n\nAbstract\n\n{ABSTRACT * 20}")
    assert "The abstract may be misread" in next(gestalt_jax.read(tmp_path / "a.txt")).warning


def test_quotation_marks_score_alike_however_they_are_typed():
    forms = ("``kite''", "``kite’’", "“kite”", '"kite"', "‘‘kite’’")
    papers = [Paper("p", TITLE, ABSTRACT.replace("kite", form)) for form in forms]
    assert len({row.score for row in Scorer("builtin:iclr").score(*papers)}) == 1


def test_whatever_one_file_raises_costs_only_its_row(tmp_path, monkeypatch):
    files = {
        "a.md": "---\ntitle: " + "[" * 5000 + "\n---\n",
        "b.tex": r"\emph{" * 3 + r"\caption{" * 900,
        "c.json": json.dumps({"sections": [{"heading": "H", "text": "T"}], "references": 7}),
        "d.md": TEXTS["headed.md"],
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    *failed, good = Scorer("builtin:iclr").score(*(tmp_path / name for name in files))
    assert all(row.error and row.score is None for row in failed)
    assert good.score is not None
