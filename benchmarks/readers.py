"""Times our readers and commands beside what else would do their work.

python -m benchmarks.readers --inputs=inputs.npz --pdfs=pdfs/ [--abstracts=table.csv] [--only=text]
"""

import argparse
from pathlib import Path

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


def compare(name: str, inputs: Inputs, rounds: int) -> list[str]:
    *functions, tolerance = ROWS[name]
    with turns.started([(str(each), inputs) for each in functions]) as sides:
        ours, peer = turns.seconds(sides, rounds).T
        found, expected = (side(turns.check) for side in sides)
        items = sides[0](turns.items)
    if expected is not None:
        np.testing.assert_allclose(found, expected, tolerance, tolerance / 10)
    return [name, f"{np.median(ours) / items:.3g}", turns.spread(peer / ours)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, required=True, help="from benchmarks.prepare")
    parser.add_argument("--pdfs", type=Path, required=True, help="a folder")
    parser.add_argument("--abstracts", type=Path, help="a table, for the row that scores it")
    parser.add_argument("--only", choices=ROWS, action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    inputs = Inputs.load(options.inputs, options.pdfs, options.abstracts)
    possible = [name for name in ROWS if inputs.table or name != "score_abstracts"]
    for name in set(options.only or ()) - set(possible):
        parser.error(f"--only={name} needs --abstracts")
    rows = [compare(name, inputs, options.rounds) for name in options.only or possible]
    print(tables.markdown([["Work", "Seconds for one", "Our speed over the peer's"], *rows]))


if __name__ == "__main__":
    main()
