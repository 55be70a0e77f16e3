import pytest
from reportlab.pdfbase import pdfmetrics, ttfonts

from gestalt_jax import Paper
from gestalt_jax.data.builders import synthetic
from gestalt_jax.errors import UserError
from gestalt_jax.reading import formats, sources
from tests import pdfs

pdfmetrics.registerFont(ttfonts.TTFont("Vera", "Vera.ttf"))  # it comes with ReportLab
FILLER = ["We fill the page with this line"] * 12
COLUMNS = [
    (
        [
            "Abstract",
            "We study the ﬁtting of hyphen-",
            "ated words in a well-",
            "known state-",
            "of-the-art way.",
            "1 Introduction",
            *FILLER,
            "The left column ends in",
        ],
        ["the right one, as is well-known.", *FILLER, "Page one is over."],
    ),
    (["Page two is here.", *FILLER, "The end."], ["References", "A cited work of the past."]),
]


def review_copy(canvas, page):
    """Writes row by row across both columns, so that the file's order is no help."""
    canvas.setFont("Vera", 9)
    canvas.drawString(60, 760, "Under review as a conference paper at NOWHERE 2030")
    canvas.drawString(300, 40, str(page + 1))
    for row in range(20):
        canvas.drawRightString(52, 600 - 12 * row, str(100 * page + row))
        for left, column in zip((60, 320), COLUMNS[page], strict=True):
            canvas.drawString(left, 600 - 12 * row, column[row] if row < len(column) else "")
    if page == 0:
        canvas.drawString(100, 640, "First Placeholder")
        canvas.drawString(400, 640, "Second Placeholder")
        canvas.setFont("Vera", 7)
        canvas.drawString(60, 100, "Placeholder is the corresponding author.")
        canvas.setFont("Vera", 16)
        canvas.drawCentredString(306, 700, "A Title That Runs")
        canvas.drawCentredString(306, 680, "Over Two Lines*")
        canvas.rotate(90)
        canvas.drawString(300, -25, "arXiv:0000.00000v1 [cs.CL]")


def test_a_two_column_review_copy(tmp_path):
    paper = formats.read(pdfs.draw(tmp_path / "a.pdf", review_copy, 2)).paper
    assert paper.title == "A Title That Runs Over Two Lines"
    assert (
        paper.abstract
        == "We study the fitting of hyphenated words in a well-known state-of-the-art way."
    )
    expected = [*COLUMNS[0][0][5:], *COLUMNS[0][1], *COLUMNS[1][0]]
    assert paper.body.split() == " ".join(expected).split()
    assert paper.body.startswith("1 Introduction\n\n")


def test_a_page_drawn_sideways_reads_the_same(tmp_path):
    def sideways(canvas, page):
        canvas.translate(792, 0)
        canvas.rotate(90)
        review_copy(canvas, page)

    turned = formats.read(pdfs.draw(tmp_path / "a.pdf", sideways, 2, (792, 612))).paper
    assert turned == formats.read(pdfs.draw(tmp_path / "a.pdf", review_copy, 2)).paper


@pytest.mark.parametrize("index", range(4))
def test_the_samples_pdf_gives_back_its_text(tmp_path, index):
    found, written = (
        formats.read(pdfs.sample(tmp_path / "a.pdf", index)).paper,
        synthetic.paper(7, index),
    )
    assert (found.title, found.abstract) == (written.title, written.abstract)
    assert " ".join(found.body.split()).startswith(f"1 Introduction {written.body}")


def test_scans_and_garbage_are_told_so(tmp_path):
    def garbage(canvas, page):
        for row in range(30):
            canvas.drawString(60, 700 - 14 * row, "Xli uymgo fvsar jsb 0,='1]1H>O<G")

    for paint, message in ((pdfs.black, "scan"), (garbage, "garbage")):
        with pytest.raises(UserError, match=message):
            formats.read(pdfs.draw(tmp_path / "a.pdf", paint))


def test_given_text_wins_over_the_pdf(tmp_path):
    path = pdfs.sample(tmp_path / "a.pdf")
    whole = Paper("a", "Mine", "Typed.", pdf=path)
    kept, filled = sources.with_text([whole, Paper("b", "Mine", pdf=path, accepted=True)])
    assert kept == whole
    assert (filled.title, filled.accepted) == ("Mine", True)
    assert filled.abstract == synthetic.paper(7, 0).abstract


def test_real_pdfs(corpora):
    paths = [*corpora.glob("cvf/*/*.pdf"), *sorted(corpora.glob("acl_pdfs/pdfs/*.pdf"))[::10]]
    found = sources.with_text([Paper(path.stem, pdf=path) for path in paths])
    papers = {paper.id: paper for paper in found if isinstance(paper, Paper)}
    whole = [p for p in papers.values() if 8 < len(p.title) < 200 and 150 < len(p.abstract) < 2500]
    assert len(whole) >= 0.9 * len(paths)
    assert papers["Fast_R-CNN"].title == "Fast R-CNN"
    assert not any("Proceedings of" in paper.body for paper in whole)
