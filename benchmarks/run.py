"""Times ours and a peer in turn, checks that they compute the same, and prints the tables.

python -m benchmarks.run --inputs=inputs.npz [--pdfs=pdfs/] [--abstracts=table.csv] [--only=han]
"""

import argparse
from pathlib import Path

from benchmarks import networks, readers
from benchmarks.work import Inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=Path, required=True, help="from benchmarks.prepare")
    parser.add_argument("--pdfs", type=Path, help="a folder, for the rows on PDFs")
    parser.add_argument("--abstracts", type=Path, help="a table, for the row that scores it")
    parser.add_argument("--only", choices=[*networks.ROWS, *readers.ROWS], action="append")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    inputs = Inputs.load(options.inputs, options.pdfs, options.abstracts)
    needs = {name: "abstracts" if name == "score_abstracts" else "pdfs" for name in readers.ROWS}
    lacking = {name for name, flag in needs.items() if not getattr(options, flag)}
    for name in lacking.intersection(options.only or ()):
        parser.error(f"--only={name} needs --{needs[name]}")
    for kind in (networks, readers):
        if names := [n for n in options.only or kind.ROWS if n in kind.ROWS.keys() - lacking]:
            print(kind.table(names, inputs, options.rounds), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
