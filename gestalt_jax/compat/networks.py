"""The neural families with the constructors that they had in release 0.1."""

from pathlib import Path

from ml_collections import ConfigDict

from gestalt_jax.experiment.runs import Run
from gestalt_jax.families import encoder, joint, pages, words
from gestalt_jax.families.network import Network


class Words(words.Words):
    def __init__(self, name: str, config: ConfigDict, run: Path) -> None:
        super().__init__(config, run, name)


class Sheets(pages.Pages):
    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)


class Encoder(encoder.Encoder):
    def __init__(self, run: Run) -> None:
        super().__init__(run.config, run.path)
        self.run, self.encoder = run, self.bert


class Joint(joint.Joint):
    def __init__(self, text: Network, image: Network) -> None:
        self.text, self.image = text, image
