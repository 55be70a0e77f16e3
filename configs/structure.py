"""A linear model of what is measured in a PDF: pages, figures, equations, references, sections.

gestalt --config=structure            # the synthetic sample
gestalt --config=structure:citations --config.data.path=papers.csv    # with a pdf column
"""

from ml_collections import ConfigDict

from gestalt_jax.training import variants


def get_config(variant: str = "") -> ConfigDict:
    config = variants.base(variant, variants.PAGE_VARIANTS, pdfs=True)
    config.model.name = "structure"
    config.select = "auto"
    return config.lock()
