"""A linear model of what is measured in a PDF: pages, figures, equations, references, sections.

gestalt --config=structure            # the synthetic sample
gestalt --config=structure:citations --config.data.path=papers.csv    # with a pdf column
"""

from ml_collections import ConfigDict

from gestalt_jax.experiment import presets

# fmt: off
SETTINGS = {
    "variant":             ("sample", "cvpg", "accept", "citations"),
    "model.name":          "structure",
    "data.options.papers": (240,      None,   None,     None),
    "data.options.pdfs":   ("layout", None,   None,     None),
    "select":              "auto",
}
# fmt: on


def get_config(variant: str = "") -> ConfigDict:
    return presets.from_table(variant, SETTINGS).lock()
