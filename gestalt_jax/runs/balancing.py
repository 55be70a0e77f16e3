"""Which runs' models do not give probabilities at the real class shares, and so are calibrated."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from gestalt_jax.evaluation import cohorts
from gestalt_jax.evaluation.predictions import Predictions
from gestalt_jax.evaluation.scaling import Scaling
from gestalt_jax.runs import settings


def distorts_shares(config: ConfigDict, dataset: Mapping[str, Any]) -> bool:
    if config.task == "classes":
        return config.balance != "none" or bool(dataset.get("is_weighted"))
    # The linear families and blends fit acceptance to the papers as they come.
    if config.task != "accept" or "optimizer" not in config:
        return False
    is_rebalanced = config.balance != "none" and dataset["training_mean"] != 0.5
    return is_rebalanced or bool(settings.second_task(config))


def scaling(
    config: ConfigDict, dataset: Mapping[str, Any], validation: Predictions
) -> Scaling | None:
    """From the model's own scores of the validation papers."""
    if not distorts_shares(config, dataset):
        return None
    weights = np.ones(len(validation.ids)) if validation.weights is None else validation.weights
    if validation.cohorts is not None:  # or it would magnify whatever tells the cohorts apart
        weights = weights * cohorts.class_weights(validation.labels, validation.cohorts)
    return Scaling.fit(validation.labels, validation.scores, weights if weights.any() else None)
