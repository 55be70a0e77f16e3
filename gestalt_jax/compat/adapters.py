"""Functions and tables whose shape has changed, in terms of today's."""

import collections
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from gestalt_jax.data.batching import batches, chunk_packing
from gestalt_jax.data.store import corpus
from gestalt_jax.evaluation.tasks import TASKS
from gestalt_jax.experiment import registry
from gestalt_jax.experiment.config import load_config

load = load_config
BASELINE_NAMES, HEADLINE, METRICS, OUTPUTS, TEST_NAMES = (
    {name: getattr(task, field) for name, task in TASKS.items() if name != "classes"}
    for field in ("baseline_name", "headline", "metrics", "outputs", "test_name")
)


def _by_task_name(method: str) -> Callable[..., Any]:
    return lambda task, *arguments, **named: getattr(TASKS[task], method)(*arguments, **named)


baseline, intervals, measure, merit, paired = map(
    _by_task_name, ("baseline", "intervals", "measure", "selection_score", "paired")
)


def _with_real(make_batch: Callable[..., Any]) -> Callable[..., Any]:
    def make(*arguments: Any, **named: Any) -> Any:
        batch = make_batch(*arguments, **named)
        return batch | {"real": batch["mask"]}

    return make


collate_chunks = _with_real(batches.collate_chunks)
collate_sheets = _with_real(batches.collate_sheets)


class Layout(chunk_packing.ChunkLayout):
    pack = _with_real(chunk_packing.ChunkLayout.pack)


class _Builders(collections.UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return self.data[name] and corpus.builder_class(name)


BUILDERS = _Builders()
BUILDERS.data = corpus.BUILDER_CLASSES  # so that adding a builder has its effect


def parts(config: ConfigDict) -> tuple[str, ...]:
    return (config.model.text, "resnet18") if config.model.name == "joint" else (config.model.name,)


def is_used(config: ConfigDict) -> bool:
    return parts(config)[0] in ("awe", "bilstm", "han")


def reader(
    config: ConfigDict, run: Path | None = None, *, keep_short: bool = False, bodies: bool = True
) -> Any:
    return registry.create(config, run).reader(keep_short=keep_short, bodies=bodies)


def sheet_reader(config: ConfigDict, *, keep_short: bool) -> Any:
    name = "cyclegan" if config.model.name == "cyclegan" else "resnet18"
    return registry.create(config, name=name).reader(keep_short=keep_short)
