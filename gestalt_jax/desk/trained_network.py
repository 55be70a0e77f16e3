"""A run's Flax module with its parameters, its batches, its attention and its activation maps."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from gestalt_jax.data.examples import Example
from gestalt_jax.desk.scoring import Input, Scorer
from gestalt_jax.errors import Unreadable, UserError
from gestalt_jax.models.layers import Tree
from gestalt_jax.reading import sources
from gestalt_jax.training.families.network import NetworkPredictor, one_device_batch
from gestalt_jax.training.run_folder import Run


class TrainedNetwork:
    """`module.apply(variables, batch(paper))` gives the module's named outputs."""

    def __init__(self, run: Run | str | Path) -> None:
        self._scorer = Scorer(run)
        self.run, predictor = self._scorer.run, self._scorer.predictor
        if not isinstance(predictor, NetworkPredictor):
            raise UserError(
                f"{self.run.path} is not one network; name a run of one, such as builtin:han_st, "
                "or one of a run's folds/ or members/"
            )
        self._predictor = predictor

    @property
    def module(self) -> nn.Module:
        return self._predictor.module

    @property
    def variables(self) -> Tree:
        """Assigning to them, or to `params`, changes what this object computes, and not the run."""
        return self._predictor.variables

    @variables.setter
    def variables(self, variables: Tree) -> None:
        if jax.tree.map(np.shape, variables) != jax.tree.map(np.shape, self.variables):
            raise UserError("the new values must have the names and shapes of the network's own")
        self._predictor.variables = variables

    @property
    def params(self) -> Tree:
        return self.variables["params"]

    @params.setter
    def params(self, params: Tree) -> None:
        self.variables = {**self.variables, "params": params}

    def batch(self, *papers: Input) -> dict[str, np.ndarray]:
        """The module's input for these papers, in order."""
        return one_device_batch(self._predictor.network, self._examples(*papers))

    def attention(self, paper: Input) -> list[dict[str, Any]]:
        """For each sentence, or an encoder's chunk: `role`, `weight`, `words` and `word_weights`.

        With structure tags, `tag_weights` are those of the opening and the closing tag. They and
        the `word_weights` add up to 1, as do the sentences' `weight`s.
        """
        return self._explained(paper, "sentences", "has no attention")

    def activation_maps(self, paper: Input) -> np.ndarray:
        """[rows, columns, outputs]: what each region of the sheet adds to each logit."""
        return np.asarray(self._explained(paper, "class_maps", "has no activation maps"))

    def _explained(self, paper: Input, key: str, lack: str) -> Any:
        example, *others = self._examples(paper)
        if others:
            raise UserError(f"{paper} holds several papers; give one")
        if key not in (found := self._predictor.explain(example)):
            raise UserError(f"the network of {self.run.path} {lack}")
        return found[key]

    def _examples(self, *papers: Input) -> list[Example]:
        scorer = self._scorer
        blocks = scorer.examples(sources.unopened(papers, scorer.layout()))
        examples = [each.result for block in blocks for each in block]
        for each in examples:
            if isinstance(each, Unreadable):
                raise UserError(f"{each.id} cannot be read: {each.reason}")
        if not examples:
            raise UserError("no paper was given")
        return examples
