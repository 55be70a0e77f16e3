"""Predict a paper's fate from how it reads and how it looks.

The names below are the public interface; docs/api.md describes them. Each is imported on first
use, because JAX and TFDS take seconds to import.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gestalt_jax import compat, import_times
from gestalt_jax.version import __version__ as __version__

if TYPE_CHECKING:
    from gestalt_jax.arrays.embedding import embed as embed
    from gestalt_jax.arrays.networks import TrainedNetwork as TrainedNetwork
    from gestalt_jax.data.builders.base import PaperBuilder as PaperBuilder
    from gestalt_jax.errors import UserError as UserError
    from gestalt_jax.experiment.audit import audit as audit
    from gestalt_jax.experiment.blending import blend as blend
    from gestalt_jax.experiment.config import load_config as load_config
    from gestalt_jax.experiment.prepared import prepare as prepare
    from gestalt_jax.experiment.sweeping import sweep as sweep
    from gestalt_jax.experiment.training import train as train
    from gestalt_jax.paper import Paper as Paper
    from gestalt_jax.reading.result import Reading as Reading
    from gestalt_jax.reading.sources import read as read
    from gestalt_jax.reports.citations import citations as citations
    from gestalt_jax.reports.comparison import compare as compare
    from gestalt_jax.reports.drawing import enhance as enhance
    from gestalt_jax.reports.drawing import sample as sample
    from gestalt_jax.reports.review import report as report
    from gestalt_jax.runs.run_folder import Run as Run
    from gestalt_jax.runs.run_folder import open_run as open_run
    from gestalt_jax.scoring import Score as Score
    from gestalt_jax.scoring import Scorer as Scorer
    from gestalt_jax.screening.checking import check as check
    from gestalt_jax.screening.evaluation import evaluate as evaluate
    from gestalt_jax.screening.ranking import screen as screen

_MODULE_OF = {
    "Paper": "paper",
    "PaperBuilder": "data.builders.base",
    "Reading": "reading.result",
    "Run": "runs.run_folder",
    "Score": "scoring",
    "Scorer": "scoring",
    "TrainedNetwork": "arrays.networks",
    "UserError": "errors",
    "audit": "experiment.audit",
    "blend": "experiment.blending",
    "check": "screening.checking",
    "citations": "reports.citations",
    "compare": "reports.comparison",
    "embed": "arrays.embedding",
    "enhance": "reports.drawing",
    "evaluate": "screening.evaluation",
    "load_config": "experiment.config",
    "open_run": "runs.run_folder",
    "prepare": "experiment.prepared",
    "read": "reading.sources",
    "report": "reports.review",
    "sample": "reports.drawing",
    "screen": "screening.ranking",
    "sweep": "experiment.sweeping",
    "train": "experiment.training",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"gestalt_jax.{_MODULE_OF[name]}"), name)
    return compat.former_submodule(__name__, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


compat.install()
import_times.record()
