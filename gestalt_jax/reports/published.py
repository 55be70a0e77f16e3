"""The figures that the two papers publish, for their own datasets only."""

from typing import Any

from gestalt_jax.runs import presets

# Keyed by network and number of tags. PeerRead's pairs are accuracy and AUC.
_MODELS = (("awe", 0), ("bilstm", 0), ("han", 0), ("han", 3))
_PEERREAD = {
    "peerread_ai": ((0.741, 0.793), (0.924, 0.711), (0.889, 0.625), (0.896, 0.705)),
    "peerread_cl": ((0.737, 0.740), (0.801, 0.744), (0.803, 0.712), (0.818, 0.745)),
    "peerread_lg": ((0.729, 0.662), (0.796, 0.743), (0.767, 0.743), (0.787, 0.758)),
}
# The accuracies that Table 5 cites, in the order of `_PEERREAD`.
_JOINT = (0.934, 0.771, 0.799)
_OTHERS = {
    "Kang et al. (2018)": (0.926, 0.757, 0.707),
    "BiLSTM of Shen et al. (2019)": (0.915, 0.762, 0.811),
}
_S2ORC_R2 = (0.238, 0.267, 0.275, 0.285)
_CVPG_ACCURACY = 0.92


def figures(config: Any) -> dict[str, float]:
    """What was published for this config's model and dataset, if anything."""
    data, variant = config.data, config.variant
    if not _is_the_papers_data(config):
        return {}
    if variant in _PEERREAD and config.model.name == "joint" and config.model.text == "bilstm":
        return {"accuracy": _JOINT[list(_PEERREAD).index(variant)]}
    if variant == "cvpg":
        return {"accuracy": _CVPG_ACCURACY} if config.model.name == "resnet18" else {}
    if "tags" not in data or data.section_tags or data.cutoff != "characters":
        return {}
    if (model := (config.model.name, data.tags)) not in _MODELS:
        return {}
    if variant == "s2orc":
        return {"r2": _S2ORC_R2[_MODELS.index(model)]}
    return dict(zip(("accuracy", "auc"), _PEERREAD[variant][_MODELS.index(model)], strict=True))


def others(config: Any) -> dict[str, dict[str, float]]:
    """What was published for this config's dataset with models that we do not rebuild."""
    if config.variant not in _PEERREAD or not _is_the_papers_data(config):
        return {}
    place = list(_PEERREAD).index(config.variant)
    return {name: {"accuracy": accuracies[place]} for name, accuracies in _OTHERS.items()}


def _is_the_papers_data(config: Any) -> bool:
    if config.variant not in (*_PEERREAD, "s2orc", "cvpg"):
        return False
    source = presets.base(config.variant, [config.variant]).data
    return config.data.builder == source.builder and all(
        config.data.options.get(key) == value
        for key, value in source.options.items()
        if key not in ("text", "raw")  # the paper's own choices, which we have corrected
    )
