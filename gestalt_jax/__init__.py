"""Predict a paper's fate from how it reads and how it looks.

The names below are the public interface; docs/api.md describes them. Each is imported on first
use, because JAX and TFDS take seconds to import.
"""

import importlib
from typing import TYPE_CHECKING, Any

from gestalt_jax import source_code
from gestalt_jax.version import __version__ as __version__

if TYPE_CHECKING:
    from gestalt_jax.data.builders.base import PaperBuilder as PaperBuilder
    from gestalt_jax.desk.checking import check as check
    from gestalt_jax.desk.citations import citations as citations
    from gestalt_jax.desk.comparison import compare as compare
    from gestalt_jax.desk.drawing import enhance as enhance
    from gestalt_jax.desk.drawing import sample as sample
    from gestalt_jax.desk.evaluation import evaluate as evaluate
    from gestalt_jax.desk.explaining import explain as explain
    from gestalt_jax.desk.report import report as report
    from gestalt_jax.desk.representations import TrainedNetwork as TrainedNetwork
    from gestalt_jax.desk.representations import embed as embed
    from gestalt_jax.desk.scores import Score as Score
    from gestalt_jax.desk.scoring import Scorer as Scorer
    from gestalt_jax.desk.screening import screen as screen
    from gestalt_jax.errors import UserError as UserError
    from gestalt_jax.paper import Paper as Paper
    from gestalt_jax.reading.result import Reading as Reading
    from gestalt_jax.reading.sources import read as read
    from gestalt_jax.training.audit import audit as audit
    from gestalt_jax.training.blending import blend as blend
    from gestalt_jax.training.config import load_config as load_config
    from gestalt_jax.training.prepared import prepare as prepare
    from gestalt_jax.training.run import train as train
    from gestalt_jax.training.run_folder import Run as Run
    from gestalt_jax.training.run_folder import open_run as open_run
    from gestalt_jax.training.stored_code import trust as trust
    from gestalt_jax.training.sweeping import sweep as sweep

_MODULE_OF = {
    "Paper": "paper",
    "PaperBuilder": "data.builders.base",
    "Reading": "reading.result",
    "Run": "training.run_folder",
    "Score": "desk.scores",
    "Scorer": "desk.scoring",
    "TrainedNetwork": "desk.representations",
    "UserError": "errors",
    "audit": "training.audit",
    "blend": "training.blending",
    "check": "desk.checking",
    "citations": "desk.citations",
    "compare": "desk.comparison",
    "embed": "desk.representations",
    "enhance": "desk.drawing",
    "evaluate": "desk.evaluation",
    "explain": "desk.explaining",
    "load_config": "training.config",
    "open_run": "training.run_folder",
    "prepare": "training.prepared",
    "read": "reading.sources",
    "report": "desk.report",
    "sample": "desk.drawing",
    "screen": "desk.screening",
    "sweep": "training.sweeping",
    "train": "training.run",
    "trust": "training.stored_code",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _MODULE_OF:
        return getattr(importlib.import_module(f"gestalt_jax.{_MODULE_OF[name]}"), name)
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


source_code.record_imports()
