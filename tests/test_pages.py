import multiprocessing
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image

from gestalt_jax import Paper, UserError
from gestalt_jax.data.page_grids import GridPreprocessor
from gestalt_jax.reading import isolation
from tests import pdfs

NO_POPPLER = not shutil.which("pdftoppm") and not os.environ.get("CI")
POPPLER = pytest.param("poppler", marks=pytest.mark.skipif(NO_POPPLER, reason="no Poppler"))
RENDERERS = pytest.mark.parametrize("renderer", ["pdfium", POPPLER])


def cells(path, renderer="pdfium", mask="none"):
    """Darkness from 0 to 1, as [page, 220, 170]."""
    sheet = GridPreprocessor(680, 440, renderer, mask).read(path)["sheet"]
    return 1 - sheet.mean(-1).reshape(2, 220, 4, 170).swapaxes(1, 2).reshape(8, 220, 170) / 255


@RENDERERS
def test_pages_go_in_rows_and_missing_ones_are_blank(tmp_path, renderer):
    def shade(canvas, page):
        canvas.setFillGray(page / 10)
        pdfs.black(canvas, page)

    found = cells(pdfs.draw(tmp_path / "a.pdf", shade, 7), renderer)[:, 110, 85]
    np.testing.assert_allclose(found, [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0], atol=0.01)


@RENDERERS
@pytest.mark.parametrize("size", [(595, 842), (792, 612), (14400, 14400), (20, 50)])
def test_any_page_keeps_its_proportions(tmp_path, renderer, size):
    inked = cells(pdfs.draw(tmp_path / "a.pdf", pdfs.black, size=size), renderer)[0] > 0.5
    assert inked.any(0).sum() / inked.any(1).sum() == pytest.approx(size[0] / size[1], rel=0.02)
    assert inked.any(0).all() or inked.any(1).all()


@RENDERERS
def test_rotation_and_crop_box_are_obeyed(tmp_path, renderer):
    def corner(canvas, page):
        canvas.rect(100, 100, 396, 306, fill=1)  # the crop box's lower left quarter

    with pdfium.PdfDocument(pdfs.draw(tmp_path / "a.pdf", corner, size=(1000, 1000))) as document:
        document[0].set_cropbox(100, 100, 892, 712)
        document[0].set_rotation(90)
        document.save(tmp_path / "b.pdf")
    quarters = cells(tmp_path / "b.pdf", renderer)[0].reshape(2, 110, 2, 85).mean((1, 3))
    np.testing.assert_allclose(quarters, [[1, 0], [0, 0]], atol=0.03)


def test_masks(tmp_path):
    path = pdfs.draw(tmp_path / "a.pdf", pdfs.black, 2)
    head_body_foot = {
        mask: cells(path, mask=mask)[:2, [13, 20, 204], 85] for mask in ("banner", "margins")
    }
    assert head_body_foot["banner"].round(2).tolist() == [[0, 1, 1], [1, 1, 1]]
    assert head_body_foot["margins"].round(2).tolist() == [[0, 1, 0], [0, 1, 0]]


@RENDERERS
def test_no_cvf_banner_is_left_and_titles_are_whole(corpora, renderer):
    paths = list(corpora.glob("cvf/*/*.pdf"))
    assert len(paths) == 9
    for path in paths:
        plain, masked = (cells(path, renderer, mask)[0] for mask in ("none", "margins"))
        assert plain[:15].any()
        assert not masked[:22].any()
        np.testing.assert_array_equal(masked[22:190], plain[22:190])


def test_a_ready_sheet_reads_like_its_pdf(tmp_path):
    path = pdfs.draw(tmp_path / "a.pdf", lambda c, page: c.rect(99, 0, 400, 792, fill=1), 7)
    Image.fromarray(GridPreprocessor(680, 440, mask="none").read(path)["sheet"]).save(
        tmp_path / "a.png"
    )
    ready, rendered = (
        GridPreprocessor(224, 224).read(tmp_path / name) for name in ("a.png", "a.pdf")
    )
    assert ready["pages"] == rendered["pages"] == 7
    assert np.abs(ready["sheet"].astype(int) - rendered["sheet"]).mean() < 2


def test_bad_pdfs_are_named_and_cost_only_themselves(tmp_path):
    pdfs.draw(tmp_path / "locked.pdf", pdfs.black, 8, encrypt="secret")
    pdfs.draw(tmp_path / "short.pdf", pdfs.black, 6)
    (tmp_path / "cut.pdf").write_bytes(pdfs.sample(tmp_path / "good.pdf").read_bytes()[:300])
    names = ("locked", "cut", "short", "absent", "good")
    papers = [Paper(name, pdf=tmp_path / f"{name}.pdf") for name in names]
    *bad, good = GridPreprocessor(32, 32, min_pages=7)(papers)
    for found, word in zip(bad, ("encrypted", "damaged", "under 7", "not exist"), strict=True):
        assert word in found.reason
    assert good["sheet"].shape == (32, 32, 3)


def test_a_relative_path_is_read_from_the_current_folder(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.pdf").write_text(name)
        monkeypatch.chdir(tmp_path / name)
        assert isolation.map_files(Path.read_text, [Paper("a", pdf="a.pdf")] * 8) == [name] * 8


def misbehave(path):
    if path.name == "hang":
        time.sleep(600)
    if path.name == "crash":
        os._exit(9)
    return len(bytes(3 << 30)) if path.name == "greedy" else "read"


@pytest.mark.slow
def test_hanging_crashing_and_greedy_readers_are_stopped(tmp_path, monkeypatch):
    names = ("hang", "crash", "greedy", "good")
    for name in names:
        (tmp_path / name).touch()
    monkeypatch.setattr(isolation, "SECONDS", 8)
    hang, crash, greedy, good = isolation.map_files(
        misbehave, [Paper(n, pdf=tmp_path / n) for n in names]
    )
    assert "over 8 s" in hang.reason
    assert "crashed" in crash.reason
    assert "2 GB" in greedy.reason
    assert good == "read"


def test_missing_poppler_says_how_to_install_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="apt-get install poppler-utils"):
        GridPreprocessor(32, 32, "poppler")([])


def test_a_child_process_that_read_pdfs_can_end(tmp_path):
    papers = [Paper("a", pdf=pdfs.sample(tmp_path / "a.pdf"))]
    child = multiprocessing.get_context("spawn").Process(
        target=GridPreprocessor(32, 32), args=[papers]
    )
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0
