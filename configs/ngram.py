"""Ridge regressions on words, grammar and characters. builtin:iclr reads abstracts with it.

gestalt --config=ngram                # the synthetic sample
gestalt --config=ngram:accept --config.data.path=papers.csv
launch/build_iclr.sh iclr.jsonl.gz    # with data.cohort and also=rating
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    config = variants.base(variant)
    config.data.max_characters = 20_000 if variant else 1000
    config.data.clean = bool(variant)  # authors add links and notices once a paper is accepted
    config.model.name = "ngram"
    config.model.shares = {"words": 1.0, "shapes": 0.25, "characters": 0.25}
    config.model.penalty = 5.0
    config.model.idf_power = 0.75
    config.model.min_papers = 3  # that an n-gram must occur in
    config.also = ""  # or "rating", to learn it beside the task
    config.also_weight = 0.7  # its share of the target, for papers with both labels
    config.yearly_weight = 0.7  # of a cohort, for each year that it is older than the newest
    return config.lock()
