"""Every relative link in the Markdown files leads to a file, and to a heading that it has."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("gestalt_jax/**/*.md")])


def rendered(page):
    return MarkdownIt().enable("table").render(page.read_text(encoding="utf-8"))


def anchors(page):
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"<h\d>(.*?)</h\d>", rendered(page))
    return {re.sub(r"<.*?>|&\w+;|[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def broken_links(page):
    for link in re.findall(r'<(?:a href|img src)="(?!\w+:)(.*?)"', rendered(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_missing_files_and_headings_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The paper's `han_st`?\n\n"
        "[a](#the-papers-han_st) [b](page.md#gone) [c](gone.md) [d](https://example.org)\n\n"
        '`[code](gone.py)` <img src="gone.png">\n'
    )
    assert list(broken_links(page)) == ["page.md#gone", "gone.md", "gone.png"]
