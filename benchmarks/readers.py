"""Our readers and commands beside what else would do their work."""

from collections.abc import Sequence

import numpy as np

from benchmarks import turns
from benchmarks.work import Inputs
from gestalt_jax.desk import tables

# Our function, the peer's, and how far their checks may differ.
ROWS = {
    "sheets": ("pdfs:sheets", "pdfs:sheets_by_the_papers_recipe", 0.06),
    "text": ("pdfs:text", "pdfs:text_by_pdfium", 0.05),
    "text_pdfminer": ("pdfs:text", "pdfs:text_by_pdfminer", 0.05),
    "report": ("commands:report", "commands:two_imports", 0),
    "score_abstracts": ("commands:score_abstracts", "commands:hash_abstracts", 0),
}


def _compare(name: str, inputs: Inputs, rounds: int) -> list[str]:
    *functions, tolerance = ROWS[name]
    with turns.started([(str(each), inputs) for each in functions]) as sides:
        ours, peer = turns.seconds(sides, rounds).T
        found, expected = (side(turns.check) for side in sides)
        items = sides[0](turns.items)
    if expected is not None:
        np.testing.assert_allclose(found, expected, tolerance, tolerance / 10)
    return [name, f"{np.median(ours) / items:.3g}", turns.spread(peer / ours)]


def table(names: Sequence[str], inputs: Inputs, rounds: int) -> str:
    rows = [_compare(name, inputs, rounds) for name in names]
    return tables.markdown([["Work", "Seconds for one", "Our speed over the peer's"], *rows])
