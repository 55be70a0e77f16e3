"""Ridge regressions on words, grammar and characters. builtin:iclr is a run of this config.

gestalt --config=ngram                # the synthetic sample
gestalt --config=ngram:accept --config.data.path=papers.csv
launch/build_iclr.sh iclr.jsonl.gz    # with data.clean, data.cohort and also=rating
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# fmt: off
SETTINGS = {
    "variant":             ("sample", "peerread", "s2orc", "accept", "citations"),
    "model.name":          "ngram",
    "model.shares":        {"words": 1.0, "shapes": 0.25, "characters": 0.25},
    "model.penalty":       5.0,
    "model.idf_power":     0.75,
    "model.min_papers":    3,  # that an n-gram must occur in
    "data.max_characters": (1000,     20_000,     20_000,  20_000,   20_000),
    "also":                "",  # or "rating", to learn it beside the task
    "also_weight":         0.7,  # its share of the target, for papers with both labels
    "yearly_weight":       0.7,  # of a cohort, for each year that it is older than the newest
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
