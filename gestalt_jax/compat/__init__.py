"""Keeps the import paths and names of earlier releases working.

When a public name moves or changes, add it to a table here. Nothing else in the package knows
the former names. All paths are relative to `gestalt_jax`.
"""

import functools
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

# A former module, and the modules in which its names are now looked for, in order.
MOVED = {
    "commands.audit": "experiment.audit",
    "commands.sample": "generative.drawing",
    "config": "experiment.config",
    "data.batches": "data.batching.batches",
    "data.cache": "data.store.cache",
    "data.chunks": "data.text.chunks data.batching.chunk_packing",
    "data.corpus": "data.store.corpus",
    "data.cvf": "data.builders.cvf",
    "data.examples": "data.store.examples",
    "data.glove": "pretrained.glove",
    "data.isolation": "data.pdf.isolation",
    "data.packing": "data.batching.packing",
    "data.pages": "data.pdf.pages",
    "data.pdf_lines": "data.pdf.lines data.pdf.words",
    "data.pdf_text": "data.pdf.extraction",
    "data.s2orc_joins": "data.builders.s2orc_joins",
    "data.synthetic": "data.builders.synthetic",
    "data.synthetic_pdf": "data.builders.synthetic_pdf",
    "data.terms": "data.text.terms",
    "data.text": "data.text.splitting",
    "data.vocabulary": "data.text.vocabulary",
    "evaluation.published": "reports.published",
    "pipelines": "",
    "pipelines.berts": "pretrained.bert_checkpoint",
    "pipelines.cyclegan": "generative.cyclegan",
    "pipelines.datasets": "experiment.datasets",
    "pipelines.encoder": "compat.networks families.encoder",
    "pipelines.encodings": "pretrained.frozen_layers",
    "pipelines.galleries": "reports.galleries",
    "pipelines.inputs": "families.readers",
    "pipelines.joint": "compat.networks families.joint",
    "pipelines.networks": "families.network",
    "pipelines.outcomes": "experiment.outcomes reports.results",
    "pipelines.predictors": "families families.base",
    "pipelines.progan": "generative.progan",
    "pipelines.sheets": "compat.networks families.pages",
    "pipelines.supervised": "families.network_training",
    "pipelines.tfidf": "families.tfidf",
    "pipelines.words": "compat.networks families.words",
    "presets": "experiment.presets compat.presets",
    "runs": "experiment.runs",
}
# Names that are gone or take other arguments. compat/adapters.py has each in its former shape.
ADAPTED = {
    "config": "load parts",
    "data.batches": "collate_chunks collate_sheets",
    "data.chunks": "Layout",
    "evaluation.metrics": "BASELINE_NAMES HEADLINE METRICS baseline intervals measure merit",
    "evaluation.significance": "TEST_NAMES paired",
    "pipelines.inputs": "reader sheet_reader",
    "pipelines.networks": "OUTPUTS",
    "pipelines.words": "is_used",
}
# Functions and dataclasses in which an argument, a field or a batch's key has a new name.
RENAMED = {
    "models.chunks": ("real", "mask", "ChunkNetwork.__call__"),
    "models.progan": ("real", "mask", "minibatch_deviation Critic.__call__"),
    "models.resnet": ("real", "mask", "ConvNorm.__call__ ResNet18.__call__"),
    "training.cycle": ("real", "mask", "query_pool Objective.train_step"),
    "training.loop": ("merit", "selection_score", "Evaluation.__init__"),
    "training.wgan": ("real", "mask", "Objective.train_step"),
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder(importlib.abc.MetaPathFinder):
    """Makes up the modules that are gone, and adds former names to those that remain."""

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        package, _, name = fullname.partition(".")
        if package != "gestalt_jax" or not any(name in each for each in (MOVED, ADAPTED, RENAMED)):
            return None
        spec = importlib.machinery.PathFinder.find_spec(fullname, path)
        if spec and spec.origin:
            spec.loader = _Remaining(fullname, spec.origin)
            return spec
        return importlib.util.spec_from_loader(fullname, _Gone(), is_package=not MOVED[name])


class _Remaining(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        name = _relative(module)
        vars(module)["__getattr__"] = functools.partial(_look_up, name)
        old, new, functions = RENAMED.get(name, ("", "", ""))
        for function in functions.split():
            class_name, _, member = function.rpartition(".")
            owner = getattr(module, class_name) if class_name else module
            setattr(owner, member, _accepting(getattr(owner, member), old, new))
            if member == "__init__":
                setattr(owner, old, property(lambda self, new=new: getattr(self, new)))  # type: ignore[misc]


class _Gone(importlib.abc.Loader):
    def exec_module(self, module: types.ModuleType) -> None:
        name = _relative(module)
        homes = _homes(name)
        if len(homes) == 1 and name not in ADAPTED:
            sys.modules[module.__name__] = homes[0]  # so that setting a constant has its effect
            return
        public = [each for home in homes for each in vars(home) if not each.startswith("_")]
        vars(module)["__all__"] = public + ADAPTED.get(name, "").split()
        vars(module)["__getattr__"] = functools.partial(_look_up, name)


def _relative(module: types.ModuleType) -> str:
    return module.__name__.removeprefix("gestalt_jax.")


def _homes(name: str) -> list[types.ModuleType]:
    return [importlib.import_module(f"gestalt_jax.{home}") for home in MOVED.get(name, "").split()]


def _look_up(name: str, attribute: str) -> Any:
    if attribute in ADAPTED.get(name, "").split():
        return getattr(importlib.import_module("gestalt_jax.compat.adapters"), attribute)
    for home in [] if attribute.startswith("__") else _homes(name):
        if attribute in vars(home):
            return vars(home)[attribute]
    raise AttributeError(f"module 'gestalt_jax.{name}' has no attribute '{attribute}'")


def _accepting(function: Callable[..., Any], old: str, new: str) -> Callable[..., Any]:
    def updated(value: Any) -> Any:
        is_former_batch = isinstance(value, Mapping) and old in value and new not in value
        return {**value, new: value[old]} if is_former_batch else value

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        named = {new if key == old else key: updated(value) for key, value in named.items()}
        return function(*map(updated, arguments), **named)

    return call
