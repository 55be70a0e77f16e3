"""python -m studies NAME [FLAG...], which launch/NAME.sh calls."""

import argparse
import sys
from pathlib import Path

from gestalt_jax import UserError, runtime
from gestalt_jax.main import split_overrides
from studies import questions, structure_tags
from studies.study import Study

_EPILOG = (
    "--config.KEY=VALUE goes to every network, and the keys that say where the data is, and "
    "data.max_characters, go to every model. "
    "Finished runs are kept and unfinished ones resumed, so repeat a command to "
    "continue it."
)


def main(name: str, *arguments: str) -> None:
    experiment, is_recipe = (vars(questions) | vars(structure_tags))[name], name == "best"
    parser = argparse.ArgumentParser(f"{name}.sh", description=experiment.__doc__, epilog=_EPILOG)
    add, out = parser.add_argument, Path("runs", "best" if is_recipe else "paper")
    add("--table", default="", metavar="FILE", help="your own, in place of the paper's datasets")
    add("--out", type=Path, default=out, metavar="DIR", help="for the runs (default: %(default)s)")
    add("--seeds", type=seeds, default="0" if is_recipe else "0 1 2", help="default: '%(default)s'")
    add("--format", dest="form", choices=("text", "markdown", "latex", "csv"), default="text")
    add("--glove", default="", metavar="FILE", help="50-wide vectors for the networks of words")
    add("--together", action="store_true", help="train the seeds side by side")
    if is_recipe:
        add("--task", choices=("accept", "citations", "rating", "classes"), default="accept")
        add("--pretrain", default="", metavar="FILE", help="citations, to start an encoder from")
    flags, overrides = split_overrides(arguments)
    experiment(Study(**vars(parser.parse_args(flags)), overrides=overrides))


def seeds(listed: str) -> list[int]:
    return [int(seed) for seed in listed.split() or [""]]


if __name__ == "__main__":
    runtime.exit_on_interrupt()
    runtime.configure()
    try:
        with runtime.notes_on_stderr():
            main(*sys.argv[1:])
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
