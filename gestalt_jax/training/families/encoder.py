"""A pretrained BERT over chunks of a paper, with new layers that pool the chunks."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.data import batches, packing
from gestalt_jax.data.examples import Example, Examples, Preprocessor, array_text
from gestalt_jax.data.text.splitting import Role
from gestalt_jax.errors import UserError
from gestalt_jax.models.chunks import ChunkAttentionNetwork
from gestalt_jax.models.layers import Tree
from gestalt_jax.models.precision import resolved
from gestalt_jax.pretrained import bert_checkpoint
from gestalt_jax.pretrained.chunks import (
    EncodingPreprocessor,
    RoundingEncodingPreprocessor,
    TokenPreprocessor,
)
from gestalt_jax.training import checkpoints
from gestalt_jax.training.families.network import Network
from gestalt_jax.training.run_folder import Run, open_run

_MEASURED_PAPERS = 128
_SHARED_WITH_START = ("model.unfrozen_layers", "model.tune_embeddings", "model.hidden_size")


def starting_run(config: ConfigDict, encoder: bert_checkpoint.Pretrained) -> Run | None:
    """The run that `start_from` names, if its network fits this config's."""
    if not config.get("start_from"):  # the joint model has no such key
        return None
    earlier = open_run(config.start_from, "encoder")
    different = [key for key in _SHARED_WITH_START if earlier.config[key] != config[key]]
    if config.model.tune_embeddings and "model.unfrozen_layers" in different:
        different.remove("model.unfrozen_layers")  # it is implied
    if _load_bert(earlier.config, earlier.path).digest != encoder.digest:
        different.append("model.encoder")
    if different:
        raise UserError(f"start_from needs the same {' and '.join(different)} as {earlier.path}")
    return earlier


class Encoder(Network):
    title = "How it reads, to a pretrained encoder"
    starts_at_mean = True

    @functools.cached_property
    def bert(self) -> bert_checkpoint.Pretrained:
        return _load_bert(self.config, self.folder)

    def check(self) -> None:
        super().check()
        model, layers = self.config.model, self.bert.shape.num_hidden_layers
        if model.tune_embeddings and model.unfrozen_layers not in (0, layers):
            raise UserError(
                f"model.tune_embeddings trains all {layers} layers; to train only the top "
                f"{model.unfrozen_layers}, set --config.model.tune_embeddings=false"
            )
        if model.encoder_dropout and not (model.tune_embeddings or model.unfrozen_layers):
            raise UserError(
                "model.encoder_dropout acts only in layers that are trained; set it to 0, "
                "or set model.unfrozen_layers or model.tune_embeddings"
            )
        starting_run(self.config, self.bert)

    def preprocessor(self, *, keep_short: bool = False, bodies: bool = True) -> Preprocessor:
        model, data = self.config.model, self.config.data
        limits = (data.chunk_tokens, data.max_characters)
        preprocessor: Preprocessor
        if model.tune_embeddings:
            preprocessor = TokenPreprocessor(self.bert, *limits)
        elif (precision := resolved(self.config.frozen_precision)) == "float32":
            preprocessor = EncodingPreprocessor(self.bert, model.unfrozen_layers, *limits)
        else:
            preprocessor = RoundingEncodingPreprocessor(
                self.bert, model.unfrozen_layers, *limits, precision
            )
        return self.after_cleaning(preprocessor, bodies=bodies)

    def store(self, run: Run, training: Examples) -> None:
        self.bert.save(run.path)

    def module(self, outputs: int, axis: str | None) -> nn.Module:
        model, layers = self.config.model, self.bert.shape.num_hidden_layers
        return ChunkAttentionNetwork(
            self.bert.shape,
            range(0 if model.tune_embeddings else layers - model.unfrozen_layers, layers),
            model.hidden_size,
            model.dropout,
            outputs,
            tune_embeddings=model.tune_embeddings,
            encoder_dropout=model.encoder_dropout,
        )

    def collator(self, typical: Sequence[Example], size: int) -> batches.Collate:
        sizes = [example["sizes"] for example in typical]
        layout = packing.ChunkLayout.fit(sizes, size, self.config.data.chunk_tokens)
        return functools.partial(batches.collate_chunks, layout)

    def pretrained(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        params = dict(variables["params"])
        if earlier := starting_run(self.config, self.bert):
            assert self.folder
            run = Run(self.folder)
            learnt = checkpoints.restore_best(earlier.path)
            head = params["head"]
            if _classes(earlier) == _classes(run):
                head = _transferred_head(learnt["params"]["head"], head)
            return {**learnt, "params": {**learnt["params"], "head": head}}
        if top := params.get("pretrained_layers"):
            layers = self.bert.params["layers"]
            params["pretrained_layers"] = {name: layers[name] for name in top}
        if "pretrained_embeddings" in params:
            params["pretrained_embeddings"] = self.bert.params["embeddings"]
        variables = {**variables, "params": params}
        return {**variables, "moments": self._moments(variables, typical)}

    def _moments(self, variables: Tree, typical: Sequence[Example]) -> Tree:
        """The mean and deviation of a few papers' chunk vectors, which the network standardises."""
        few = typical[:: max(1, len(typical) // _MEASURED_PAPERS)]
        shards = [few[start : start + 8] for start in range(0, len(few), 8)]
        stacked = self.collator(few, 8)(shards, slice(None))
        apply: Any = functools.partial(self.module(0, None).apply, variables)
        encodings = jax.lax.map(lambda batch: apply(batch)["encodings"], stacked)
        of_papers = np.asarray(encodings)[stacked["owner"] < 8]
        return {"centre": of_papers.mean(axis=0), "spread": of_papers.std(axis=0) + 1e-3}

    def evidence(
        self, example: Example, batch: dict[str, np.ndarray], outputs: Tree, variables: Tree
    ) -> dict[str, Any]:
        """The report shades whole chunks, so each is given as a sentence with a single word."""
        shown = array_text(example["text"]).split("\n")
        found = zip(shown, example["roles"], outputs["chunk_attention"].tolist(), strict=False)
        sentences = [
            {"role": Role(role).name, "weight": weight, "words": [chunk], "word_weights": [1.0]}
            for chunk, role, weight in found
        ]
        return {"sentences": sentences}

    def unknown_share(self, example: Example) -> float:
        return bert_checkpoint.unknown_share(self.bert.tokenizer, array_text(example["text"]))


def _classes(run: Run) -> list[str] | None:
    """The names of a user's own classes. A head for them means nothing for any other labels."""
    return run.dataset["classes"] if run.config.task == "classes" else None


def _transferred_head(learnt: Tree, fresh: Tree) -> Tree:
    """Adapts the head to another task: what raised the old score starts out raising the new."""
    kernel = np.asarray(learnt["kernel"])
    if kernel.shape == fresh["kernel"].shape:
        return learnt
    across = kernel * [-0.5, 0.5] if kernel.shape[1] == 1 else np.diff(kernel)
    return {**fresh, "kernel": across.astype(np.float32)}


def _load_bert(config: ConfigDict, run: Path | None = None) -> bert_checkpoint.Pretrained:
    """The run's copy once it has one, and else what `model.encoder` names."""
    saved = run is not None and (run / "encoder").is_dir()
    found = bert_checkpoint.load(str(run / "encoder") if run and saved else config.model.encoder)
    limits = {
        "model.unfrozen_layers": (config.model.unfrozen_layers, 0, found.shape.num_hidden_layers),
        "data.chunk_tokens": (config.data.chunk_tokens, 8, found.shape.max_tokens),
    }
    for key, (value, least, most) in limits.items():
        if not least <= value <= most:
            raise UserError(f"with this encoder, '{key}' must be from {least} to {most}")
    return found
