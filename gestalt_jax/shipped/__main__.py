"""Makes a finished run a shipped model: python -m gestalt_jax.shipped RUN NAME DATASET_TITLE"""

import shutil
import sys
from pathlib import Path

from gestalt_jax import files
from gestalt_jax.experiment import runs


def ship(run: runs.Run, folder: Path, dataset_title: str) -> None:
    """Copies what scoring needs, without the path of the data on this machine."""
    folder.mkdir(exist_ok=True)
    for path in run.path.glob("[!.]*.*"):
        shutil.copyfile(path, folder / path.name)
    config, manifest = (files.read_json(folder / name) for name in ("config.json", "run.json"))
    config["data"]["path"] = Path(config["data"]["path"]).name
    left_out = {reason: len(ids) for reason, ids in manifest["dataset"]["left_out"].items()}
    manifest["dataset"] |= {"title": dataset_title, "left_out": left_out}
    files.write_json(folder / "config.json", config)
    files.write_json(folder / "run.json", manifest)


if __name__ == "__main__":
    ship(runs.open_run(sys.argv[1]), runs.SHIPPED / sys.argv[2], sys.argv[3])
